"""A program's first pass, where it is the only step."""

import json

import pytest
from found_loops import MS, loops_of, medians_ms
from simulated_jobs import AUTOGRAD, GEMM, NORM
from written_traces import Trace, model


def first_pass(in_each_layer_us):
    """Eight layers of 2 ms. The third loads kernels for 400 ms, and the fifth imports for 200."""
    trace = Trace()
    trace.kernel("sm90_xmma_fprop_implicit_gemm_embedding", 300)
    for layer in range(8):
        with trace.range("route"):
            trace.host += in_each_layer_us
        for number, kernel in enumerate(model(2000, 512, layers=2)):
            if (layer, number) == (2, 1):
                trace.host = max(trace.host, trace.gpu)
                trace.call("cuModuleLoadData", 400_000)
                trace.call("cudaMalloc", 5000)
            if (layer, number) == (4, 2):
                trace.host = max(trace.host, trace.gpu) + 200_000
            trace.kernel(*kernel)
        trace.kernel("gelu_kernel", 40)
    trace.kernel("ampere_sgemm_32x32_head", 100)
    trace.download(8, 2)
    return trace


def test_a_first_pass_is_judged_without_what_it_pays_once(gpuwhy):
    loops, found = loops_of(gpuwhy, first_pass(0))
    kernels_ms = 0.3 + 8 * 2.04 + 0.1
    assert medians_ms(loops) == {"inference": kernels_ms}
    assert found["ledger"]["time_ns"] == pytest.approx(kernels_ms * MS, rel=0.01)
    assert found["ledger"]["entries"][0]["kind"] == "gemm"
    parts_ms = {part["part"]: part["time_ns"] / MS for part in found["warm_up"]["parts"]}
    expected_ms = {"module_loading": 400, "rest": 200, "allocation": 5}
    assert {part: parts_ms[part] for part in expected_ms} == pytest.approx(expected_ms, rel=0.01)
    assert sum(found["phases"].values()) == found["wall_ns"]
    assert found["findings"] == []
    assert any("200 ms is host code" in note for note in found["notes"])


def test_first_passes_are_compared_without_what_they_pay_once(gpuwhy, tmp_path):
    cold = first_pass(0).write(tmp_path / "cold.json")
    assert "Mean step 16.7 ms → 16.7 ms" in gpuwhy("diff", cold, cold).stdout


def marked_pass(load_us):
    """40 products of 1 ms, then 100 kernels of 1 µs. A launch takes the host 200 µs."""
    trace = Trace()
    with trace.range("ProfilerStep#0"):
        for number in range(140):
            if number in (20, 39) and load_us:
                trace.call("cuModuleLoadData", load_us)
            trace.host += 195
            trace.kernel(*((GEMM, 1000) if number < 40 else (NORM, 1)))
        trace.sync()
    return trace


def test_a_first_pass_is_limited_by_what_limits_a_warm_one(gpuwhy):
    found = loops_of(gpuwhy, marked_pass(100_000), "--what-if", "kernel:gemm=1.25x")[1]
    assert found["ledger"]["time_ns"] == pytest.approx(40.3 * MS, rel=0.01)
    first = found["ledger"]["entries"][0]
    assert (first["kind"], first["time_ns"]) == ("gemm", pytest.approx(40 * MS, rel=0.03))
    assert found["what_if"][0]["step_saving_ns"] == pytest.approx(8 * MS, rel=0.03)


def test_a_first_pass_is_not_judged_against_a_warm_one(gpuwhy, tmp_path):
    cold = marked_pass(100_000).write(tmp_path / "cold.json")
    warm = marked_pass(0).write(tmp_path / "warm.json")
    for pair in ((cold, warm), (warm, cold)):
        assert "first step" in gpuwhy("diff", *pair, "--fail-on-regression", code=3).stdout


def launches(host_us, load_us, kernel_us=1, count=50):
    trace = Trace()
    with trace.range("ProfilerStep#0"):
        for number in range(count):
            if number == count // 2 and load_us:
                trace.call("cuModuleLoadData", load_us)
            trace.host += host_us - 5
            trace.kernel(GEMM, kernel_us if number < count // 2 else 1)
        trace.sync()
    return trace


def test_a_stall_beside_a_busy_gpu_is_not_in_the_ledger(gpuwhy):
    trace = launches(200, 100_000, kernel_us=350, count=200)
    found = loops_of(gpuwhy, trace)[1]
    ledger = found["ledger"]
    assert ledger["time_ns"] == found["steps"]["mean_ns"]
    times = {entry["kind"]: entry["time_ns"] for entry in ledger["entries"]}
    assert times["launching"] == pytest.approx(200 * 0.2 * MS, rel=0.02)
    assert "compiling" not in times


def test_two_first_passes_are_judged_whatever_share_their_loading_has(gpuwhy, tmp_path):
    pair = [launches(us, 3000).write(tmp_path / f"{us}.json") for us in (200, 1000)]
    gpuwhy("diff", *pair, "--fail-on-regression", code=1)


def test_loading_on_another_thread_takes_nothing_from_the_pass(gpuwhy):
    trace = launches(200, 0, kernel_us=150, count=500)
    trace.add("cuda_runtime", "cuModuleLoadData", 2000, 80_000, AUTOGRAD, correlation=9999)
    first = loops_of(gpuwhy, trace)[1]["ledger"]["entries"][0]
    assert (first["kind"], first["time_ns"]) == ("launching", pytest.approx(100 * MS, rel=0.02))


def test_a_pause_that_a_first_pass_repeats_is_a_finding(gpuwhy):
    first = loops_of(gpuwhy, first_pass(12_000))[1]["findings"][0]
    # The GPU works for 2 ms of each pause.
    assert first["rule"] == "host-hotspot" and first["title"].endswith("route")
    assert first["step_saving_ns"] == pytest.approx(8 * 10 * MS, rel=0.1)


def test_a_ranks_ledger_has_none_of_another_ranks_stall(gpuwhy):
    for rank, (before, after) in enumerate([(40, 0), (20, 20)]):
        trace = Trace()
        with trace.range("ProfilerStep#0"):
            for number in range(before + after):
                if after and number == before:
                    trace.host = trace.gpu
                    trace.call("cuModuleLoadData", 80_000)
                trace.kernel(GEMM, 1000)
            trace.sync()
        for event in trace.events:
            event["pid"] += rank
            event["args"] |= {"device": rank} if event["tid"] == 7 else {}
        job = {"rank": rank, "world_size": 2, "backend": "nccl"}
        content = {"schemaVersion": 1, "distributedInfo": job, "traceEvents": trace.events}
        (gpuwhy.folder / f"rank{rank}.json").write_text(json.dumps(content))
    first = gpuwhy.json("explain", "rank0.json", "rank1.json")["ledger"]["entries"][0]
    assert (first["kind"], first["time_ns"]) == ("gemm", pytest.approx(40 * MS, rel=0.02))
