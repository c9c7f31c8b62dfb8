"""Folders of made-up traces: cycles, hosts' clocks and missing ranks."""

import json

import pytest
from conftest import DATA

STEPS, WORK_US, LATE_US, TRANSFER_US = 10, 10_000, 5_000, 2_000


def write_job(folder, ranks=4, ahead_us=0, start_us=1.7e15, late_on_host=False):
    """Each step computes, then reduces. Rank 2 is late. Rank r is r * ahead_us ahead."""
    folder.mkdir(exist_ok=True)
    for rank in range(ranks):
        events, now = [], start_us + rank * ahead_us
        for step in range(STEPS):
            late_us = LATE_US if rank == 2 else 0
            host_us = late_us if late_on_host else 0
            work_us = WORK_US + late_us - host_us
            step_us = 20 + WORK_US + LATE_US + TRANSFER_US + 10
            first, second = {"correlation": 2 * step + 1}, {"correlation": 2 * step + 2}
            gpu = {"device": rank, "stream": 7}
            waiting_us = step_us - 30 - host_us - work_us
            for category, name, start, duration, args in [
                ("user_annotation", f"ProfilerStep#{step}", -host_us, step_us, {}),
                ("cuda_runtime", "cudaLaunchKernel", 5, 5, first),
                ("cuda_runtime", "cudaLaunchKernel", 12, 5, second),
                ("cuda_runtime", "cudaDeviceSynchronize", 18, step_us - host_us - 23, {}),
                ("kernel", "compute", 20, work_us, first | gpu),
                ("kernel", "ncclDevKernel_AllReduce_Sum", 20 + work_us, waiting_us, second | gpu),
            ]:
                event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9}
                events.append(event | {"ts": now + host_us + start, "dur": duration, "args": args})
            now += step_us
        trace = {"distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": events}
        (folder / f"w{rank}.{start_us:.0f}.json").write_text(json.dumps(trace))
    return folder


def findings_of(gpuwhy, *inputs):
    return {finding["rule"]: finding for finding in gpuwhy.json("explain", *inputs)["findings"]}


def test_the_cycles_of_a_process_are_one_process(gpuwhy, tmp_path):
    for start_us in (1.7e15, 1.7e15 + 5e6):
        write_job(tmp_path / "job", start_us=start_us)
    rows = gpuwhy.json("stats", "job", "--report", "ranks")["ranks"]
    assert [(row["rank"], row["matched"]) for row in rows] == [(r, 2 * STEPS) for r in range(4)]
    text = gpuwhy("explain", "job").stdout
    assert "Steady step 17.0 ms (x20)" in text and "4 GPUs" in text
    saving_ns = findings_of(gpuwhy, "job")["straggler"]["saving_ns"]
    assert saving_ns == pytest.approx(2 * STEPS * LATE_US * 1000, rel=0.15)


def test_the_time_between_cycles_is_no_part_of_a_stragglers_lateness(gpuwhy, tmp_path):
    def straggler(folder, starts_us):
        for start_us in starts_us:
            write_job(tmp_path / folder, start_us=start_us, late_on_host=True)
        return findings_of(gpuwhy, folder)["straggler"]

    once, twice = straggler("once", [1.7e15]), straggler("twice", [1.7e15, 1.7e15 + 5e6])
    assert once["saving_ns"] == pytest.approx(STEPS * LATE_US * 1000, rel=0.15)
    assert twice["saving_ns"] == pytest.approx(2 * once["saving_ns"], rel=0.01)
    assert "its GPU is idle for 101 ms" in " ".join(twice["evidence"])


@pytest.mark.parametrize("ahead_us", [3_000, 200_000, -3_000_000])
def test_the_hosts_clocks_change_no_finding(gpuwhy, tmp_path, ahead_us):
    level = findings_of(gpuwhy, write_job(tmp_path / "level"))
    apart = findings_of(gpuwhy, write_job(tmp_path / "apart", ahead_us=ahead_us))
    assert list(apart) == list(level) and next(iter(level)) == "straggler"
    for rule, finding in level.items():
        assert apart[rule]["saving_ns"] == pytest.approx(finding["saving_ns"], rel=0.01)
    rows = gpuwhy.json("stats", "apart", "--report", "ranks")["ranks"]
    assert [row["clock_ahead_ns"] for row in rows] == [r * ahead_us * 1000 for r in range(4)]
    assert "separate runs" not in gpuwhy("explain", "apart").stdout


def test_a_wait_for_missing_ranks_is_not_promised_as_a_saving(gpuwhy, tmp_path):
    files = sorted(write_job(tmp_path / "job").iterdir())
    some = findings_of(gpuwhy, *files[:2])["exposed-communication"]
    assert some["saving_low_ns"] == 0
    assert "lacks at least 2 of the job's ranks" in " ".join(some["evidence"])
    assert findings_of(gpuwhy, *files)["exposed-communication"]["saving_low_ns"] > 0


@pytest.mark.parametrize("size", [600_000, 700_000, 800_000])
def test_a_cut_trace_promises_no_more_than_the_fix_gave(gpuwhy, tmp_path, size):
    whole = (DATA / "mnist_1_worker.json.gz").read_bytes()
    (tmp_path / "cut.json.gz").write_bytes(whole[:size])
    first = gpuwhy.json("explain", "cut.json.gz")["findings"][0]
    assert first["rule"] == "input-starvation" and first["saving_low_ns"] == 0
    assert first["speed_up"] < 4.5 * 1.2  # Measured with more workers.


def test_a_trace_of_the_cpu_alone_says_what_to_turn_on(gpuwhy, tmp_path):
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 5, "dur": 9}
    (tmp_path / "cpu.json").write_text(json.dumps({"traceEvents": [event]}))
    assert "ProfilerActivity.CUDA" in gpuwhy("explain", "cpu.json").stdout


@pytest.mark.parametrize(
    "summary",
    [
        "==1== Profiling result:\n"
        "Type Time(%) Time Calls Avg Min Max Name\n"
        "GPU activities: 98.00% 980.00ms 200 4.9000ms 4.9000ms 4.9000ms [CUDA memcpy HtoD]\n"
        "2.00% 20.000ms 100 200.00us 190.00us 210.00us add(float*)\n",
        "Time (%) Total Time (ns) Count Avg (ns) Operation\n"
        "63.3 620,000,000 200 3,100,000.0 [CUDA memcpy Host-to-Device]\n"
        "36.7 360,000,000 100 3,600,000.0 [CUDA memcpy Device-to-Host]\n"
        "Time (%) Total Time (ns) Instances Avg (ns) Name\n"
        "100.0 20,000,000 100 200,000.0 add(float *)\n",
    ],
)
def test_a_summary_of_mostly_copies_says_so(gpuwhy, summary):
    text = gpuwhy("explain", "-", input=summary).stdout
    assert "20.0 ms in all.\nCopies and memsets took 980 ms." in text
    assert "Copies and memsets take 98% of" in text
