"""Each kind of event, against what programs/features.cu is written to do."""

import subprocess

import pytest
from harness import ALONE, GPUWHY, Job, Recording, build, figure, gpuwhy_json

CAPTURED_RANGES = """
    SELECT w.name, r.depth, r.name, count(*) FROM work w
    LEFT JOIN capture_ranges r USING (capture_id) WHERE w.in_graph GROUP BY 1, 2, 3 ORDER BY 1, 2"""


@pytest.fixture(scope="module")
def runs():
    features = build("features.cu")
    profiler_api = ["--capture-range", "cudaProfilerApi"]
    cases = {
        "all-calls": ["plain", "--all-calls"],
        "never-started": ["plain", *profiler_api],
        "nvtx-capture": ["nvtx", "--capture-range", "nvtx", "--nvtx-capture", "solve@physics"],
        "graph-late": ["graph", *profiler_api],
    } | {mode: [mode] for mode in ("plain", "copies", "streams", "nvtx", "graph", "blocking-copy")}
    started = {
        name: Recording(name, [features, case[0]], *case[1:]) for name, case in cases.items()
    }
    return started | {"bare": Job("plain-bare", [features, "plain"])}


def test_output_and_exit_code_are_unchanged(runs):
    assert runs["plain"].wait(7).out == runs["bare"].wait(7).out
    assert runs["plain"].out.startswith(f"{10 * 24 * 256 * 2}\n")
    assert runs["plain"].diagnosis["lost_events"] == 0
    assert runs["plain"].notices == {}


def test_kernels_have_their_shape_and_their_call(runs):
    plain = runs["plain"].wait(7)
    registers = max(int(plain.out.splitlines()[1]), 16)  # A thread is given at least 16.
    assert plain.rows(
        """SELECT c.name, grid_x, grid_y, grid_z, block_x, block_y, block_z, registers_per_thread,
                  static_shared_bytes, dynamic_shared_bytes
           FROM work w JOIN kernels k ON k.id = kernel_id JOIN calls c ON c.id = call_id"""
    ) == [("cudaLaunchKernel", 4, 3, 2, 32, 8, 1, registers, 1024, 2048)] * 10  # fmt: skip


def test_device_properties(runs):
    name, sm_count = runs["plain"].wait(7).out.splitlines()[2:]
    assert (name, int(sm_count)) in runs["plain"].rows("SELECT name, sm_count FROM devices")


def test_calls_that_do_no_work_are_recorded_on_request(runs):
    query = "SELECT count(*) FROM calls WHERE name = 'cudaGetDevice'"
    assert runs["plain"].wait(7).rows(query) == [(0,)]
    assert runs["all-calls"].wait(7).rows(query) == [(7,)]
    launches = "SELECT count(*) FROM calls WHERE kind = 'launch'"
    assert runs["all-calls"].rows(launches) == runs["plain"].rows(launches) == [(10,)]


def test_copies_memsets_and_allocations(runs):
    copies = runs["copies"].wait()
    assert copies.rows("SELECT direction, source, destination, bytes FROM copies ORDER BY 4") == [
        ("host_to_device", "pageable", "device", 1 << 20),
        ("device_to_host", "device", "pinned", 2 << 20),
        ("device_to_device", "device", "device", 3 << 20),
    ]
    assert copies.rows("SELECT bytes FROM work WHERE kind = 'memset'") == [(4 << 20,)]
    assert copies.rows(
        "SELECT memory, bytes, released FROM allocations WHERE bytes >= 1e6 ORDER BY time_ns"
    ) == [("pinned", 2 << 20, 0), ("device", 8 << 20, 0), ("device", 8 << 20, 1)]


def test_threads_streams_and_waits(runs):
    streams = runs["streams"].wait()
    assert streams.rows(
        """SELECT s.kind, count(*), count(DISTINCT thread_id) FROM work w
           JOIN calls c ON c.id = call_id JOIN streams s ON s.id = w.stream_id
           WHERE w.name = 'second' GROUP BY s.id"""
    ) == [("non_blocking", 500, 1)] * 4  # fmt: skip
    assert streams.rows(
        """SELECT kind, count(DISTINCT thread_id), count(DISTINCT stream_id), count(DISTINCT event)
           FROM calls WHERE kind IN ('stream_sync', 'stream_wait') GROUP BY 1 ORDER BY 1"""
    ) == [("stream_sync", 4, 4, 0), ("stream_wait", 4, 4, 1)]


def test_nvtx(runs):
    query = """SELECT name, domain, kind, process_wide, unclosed, count(*) FROM ranges
               GROUP BY 1 ORDER BY 1"""
    assert runs["nvtx"].wait().rows(query) == [
        ("across threads", None, "annotation", 1, 0, 1),
        ("before cuda", None, "annotation", 0, 0, 1),
        ("solve", "physics", "annotation", 0, 0, 3),
        ("wide mark", None, "mark", 0, 0, 1),
    ]


def test_capture_by_nvtx_range(runs):
    assert runs["nvtx-capture"].wait().launches() == {"second": 3}


@pytest.mark.parametrize(("name", "launches"), [("graph", 9), ("graph-late", 5)])
def test_graph_nodes_keep_the_ranges_of_their_capture(runs, name, launches):
    graph = runs[name].wait()
    assert graph.launches() == {"first": launches, "second": launches}
    assert graph.rows(CAPTURED_RANGES) == [
        ("first", 0, "model", launches),
        ("second", 0, "model", launches),
        ("second", 1, "head", launches),
    ]


def test_a_capture_that_never_starts_is_named(runs):
    assert "capture-never-started" in runs["never-started"].wait(7).notices


def test_a_blocking_copy_is_not_blamed_for_the_kernel_before_it(runs):
    diagnosis = runs["blocking-copy"].wait().diagnosis
    assert diagnosis["kernel_time_ns"] >= 0.399e9
    assert [note for note in diagnosis["notes"] if "cudaMemcpy" in note], diagnosis["notes"]
    assert "pageable-copy" not in [finding["rule"] for finding in diagnosis["findings"]]


def test_stats_names_the_kernel(runs):
    folder = runs["plain"].wait(7).folder
    assert "shaped" in str(gpuwhy_json("stats", folder))
    assert "shaped" in subprocess.check_output([GPUWHY, "stats", folder], text=True)


@pytest.fixture(scope="module")
def ticking():
    """Alone, as beside dozens of starting programs a context can take longer than any delay."""
    command = [build("features.cu"), "ticking"]
    return Recording("ticking", command, "--delay", "2", "--duration", "1", gpu=ALONE).wait()


def test_delay_and_duration(ticking):
    ((count, seconds),) = ticking.rows(
        "SELECT count(*), (max(start_ns) - min(start_ns)) / 1e9 FROM calls WHERE kind = 'launch'"
    )  # fmt: skip
    figure("delay 2 s, duration 1 s", f"{count} launches 10 ms apart, over {seconds} s")
    assert 30 <= count <= 101 and seconds <= 1


def test_nvml_series(ticking):
    rows = ticking.rows(
        """SELECT name, count(*), max(value) FROM counters c
           JOIN counter_samples ON counter_id = c.id GROUP BY 1"""
    )  # fmt: skip
    figure("nvml", " ".join(f"{name}={peak:.3g}({count})" for name, count, peak in rows))
    peaks = {name: peak for name, count, peak in rows if count >= 5}
    assert 1e8 < peaks["sm_clock"] < 5e9
    assert 1 < peaks["power"] < 2000
    assert "throttle_reasons" in peaks
