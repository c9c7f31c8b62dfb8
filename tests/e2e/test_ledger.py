"""The ledger. The figures of other people's profiles were summed with Python's standard library."""

import pytest
from conftest import ROOT
from simulated_jobs import GEMM, NORM
from written_traces import Trace


@pytest.fixture
def real(gpuwhy, shared_profiles):
    folder = shared_profiles.parent / "faults" / "real"
    return lambda name: gpuwhy.json("explain", folder / f"{name}.json.gz")


def test_preprocessing_and_attention_by_hand_are_found(real):
    found = real("timesformer_h100")
    host, attention = found["ledger"]["entries"][:2]
    assert (host["name"], host["location"]["line"]) == ("preprocess", 129)
    assert host["time_ns"] == pytest.approx(217e6, rel=0.01)
    assert attention["kind"] == "unfused-attention"
    rules = [finding["rule"] for finding in found["findings"]]
    assert rules == ["host-hotspot", "unfused-attention", "misaligned-shape"]
    assert found["findings"][0]["saving_is_bound"]
    assert found["findings"][0]["saving_ns"] < 217e6
    assert "8x12x3137x3137" in " ".join(found["findings"][1]["evidence"])
    assert found["findings"][1]["saving_high_ns"] < 1.1 * attention["time_ns"]


def test_an_eager_model_is_told_to_fuse(real):
    found = real("qwen_eager_h100")
    first = found["findings"][0]
    assert first["rule"] == "unfused-pointwise"
    assert first["step_saving_ns"] < 0.63 * found["steps"]["gpu_busy_ns"]


def test_entries_sum_to_the_step_and_no_floor_is_above_its_time(gpuwhy, shared_profiles):
    paths = [
        *shared_profiles.glob("public/kineto/*.gz"),
        *shared_profiles.glob("public/nsys/*.sqlite"),
    ]
    ledgers = [gpuwhy.json("explain", path)["ledger"] for path in paths]
    assert len([ledger for ledger in ledgers if ledger]) >= 10
    for path, ledger in zip(paths, ledgers, strict=True):
        entries = ledger["entries"] if ledger else []
        assert not ledger or abs(sum(e["time_ns"] for e in entries) - ledger["time_ns"]) <= len(
            entries
        )
        assert all((e["floor_ns"] or 0) <= e["time_ns"] + 1 for e in entries), path
        assert all(e["share"] < 0.02 for e in entries if e["kind"] == "unknown"), path


def test_an_amd_trace_is_not_told_to_probe(gpuwhy, shared_profiles):
    found = gpuwhy("explain", shared_profiles.parent / "faults/real/sglang_prefill_mi300.json.gz")
    assert "--probe" not in found.stdout


def entries_of(gpuwhy, trace):
    found = gpuwhy.json("explain", trace.write(gpuwhy.folder / "trace.json"))
    return found, {entry["kind"]: entry for entry in found["ledger"]["entries"]}


def test_a_busy_gpu_that_nobody_waits_for_has_the_step(gpuwhy):
    """The host stays a little ahead, and is still busy when the GPU has ended."""
    trace = Trace()
    for _ in range(20):
        for kernel in (GEMM, NORM):
            trace.kernel(kernel, 2000)
            trace.call("cudaMalloc", 1900)
    trace.call("cudaMalloc", 50_000)
    found, _ = entries_of(gpuwhy, trace)
    assert [entry["time_ns"] for entry in found["ledger"]["entries"][:2]] == pytest.approx(
        [2e6] * 2, rel=0.05
    )


def test_what_a_free_takes_after_its_wait_is_its_own(gpuwhy):
    trace = Trace()
    for _ in range(20):
        trace.kernel(GEMM, 1000)
        trace.kernel(NORM, 100)
        trace.call("cudaFreeHost", trace.gpu - trace.host + 700)
    _, entries = entries_of(gpuwhy, trace)
    assert entries["other-calls"]["name"] == "cudaFreeHost"
    assert entries["other-calls"]["time_ns"] == pytest.approx(700e3, rel=0.05)


@pytest.mark.parametrize(
    ("stalls", "starves"), [((2, 6, 17, 18), False), ((3, 7, 11, 15, 19), True)]
)
def test_few_short_waits_show_busy_workers_only_by_their_rhythm(gpuwhy, stalls, starves):
    trace = Trace()
    for step in range(20):
        with trace.range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"):
            trace.host += 900 if step in stalls else 40
        for kernel in (GEMM, *[NORM] * 30):
            trace.host += 40
            trace.kernel(kernel, 3)
    found, entries = entries_of(gpuwhy, trace)
    assert ("input-starvation" in [finding["rule"] for finding in found["findings"]]) == starves
    assert starves or entries["input"]["time_ns"] <= 900e3 * len(stalls) / 18


def test_a_launch_has_its_own_line_and_not_its_kernels(gpuwhy):
    source = (ROOT / "examples/demo.cu").read_text().splitlines()
    entries = gpuwhy.json("explain", ROOT / "examples/demo-recording")["ledger"]["entries"]
    lines = [
        source[each["location"]["line"] - 1] for each in entries if each["name"] == "transpose"
    ]
    assert [line.strip()[:12] for line in lines] == ["transpose<<<"]
