import pytest
from conftest import DATA
from written_traces import Trace

RESNET = DATA / "resnet18_fp32.json.gz"
MNIST = DATA / "mnist_8_workers.json.gz"


def answers(gpuwhy, path, *questions):
    diagnosis = gpuwhy.json("explain", path, *(f"--what-if={each}" for each in questions))
    return diagnosis, diagnosis["what_if"]


def test_a_gpu_bound_run_gains_from_kernels_and_not_from_launches(gpuwhy):
    diagnosis, (kernels, launches) = answers(gpuwhy, RESNET, "kernels=2x", "launches=free")
    assert kernels["saving_ns"] == pytest.approx(diagnosis["kernel_time_ns"] / 2, rel=0.03)
    assert launches["saving_ns"] < 0.02 * diagnosis["wall_ns"]


def test_a_host_bound_run_gains_from_kernels_only_once_the_host_is_gone(gpuwhy):
    diagnosis, (_, kernels) = answers(gpuwhy, MNIST, "host=free", "kernels=2x")
    assert kernels["saving_ns"] < 0.01 * diagnosis["kernel_time_ns"]
    assert kernels["then_saving_ns"] == pytest.approx(diagnosis["kernel_time_ns"] / 2, rel=0.03)


def test_a_range_that_is_gone_saves_its_time_less_the_cost_of_recording_it(gpuwhy):
    """The trace has 38.4 ms in Optimizer.step."""
    _, (gone,) = answers(gpuwhy, MNIST, "range:Optimizer.step=gone")
    assert 25e6 < gone["saving_ns"] < 38.4e6


def test_counters_alone_give_the_plain_sum(gpuwhy):
    """Nsight Compute timed the naive transpose at 494 µs."""
    _, (faster,) = answers(gpuwhy, DATA / "cases.raw.csv.xz", "kernel:transpose_naive=2x")
    assert faster["saving_ns"] == pytest.approx(247e3, rel=0.01)


def test_a_slower_kernel_costs(gpuwhy):
    text = gpuwhy("explain", "--what-if", "kernels=0.5x", RESNET).stdout
    assert "What if kernels=0.5x\n   Costs " in text


@pytest.mark.parametrize(
    "path, question, cause",
    [
        (RESNET, "kernels", "expected WHAT=CHANGE"),
        (RESNET, "kernel=2x", "kernel:NAME"),
        (RESNET, "syncs:all=gone", "one of"),
        (RESNET, "kernels=2", "such as 2x"),
        (RESNET, "kernels=nanx", "such as 2x"),
        (RESNET, "kernels=-2x", "such as 2x"),
        (RESNET, "syncs=hidden", "can be hidden"),
        (RESNET, "kernel:absent=2x", 'no kernel has "absent"'),
        (RESNET, "communication=gone", "has no communication"),
        (DATA / "cases.raw.csv.xz", "syncs=gone", "needs a timeline"),
    ],
)
def test_a_bad_question_gets_one_line(gpuwhy, path, question, cause):
    done = gpuwhy("explain", path, "--what-if", question, code=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_no_range_reaches_the_whole_step(gpuwhy):
    trace = Trace()
    for _ in range(20):
        trace.call("cudaMalloc", 20_000)
        trace.kernel("tiny", 2)
        trace.call("cudaFree", 20_000)
    found = gpuwhy.json("explain", trace.write(gpuwhy.folder / "trace.json"))
    assert found["findings"][0]["rule"] == "allocation-in-loop"
    assert found["findings"][0]["saving_high_ns"] < found["baseline_ns"]
