"""The normalisation library, from PyTorch and from C++."""

import csv
import functools
import json
import re
import shutil
import subprocess
import sys

import pytest
from harness import (
    ALONE,
    GPUWHY,
    OUTPUT,
    PROGRAMS,
    ROOT,
    SCRATCH,
    UNLOCKED,
    Job,
    Recording,
    figure,
    need,
    python,
)

PACKAGE = {"PYTHONPATH": str(ROOT / "python")}
# Each is one process, so that a fault in one spoils no other.
PROCESSES = [
    ["known_troubles", "bad_arguments", "same_bits", "random_layers", "larger_than_the_chip"],
    ["drop_in", "second_derivative", "cuda_graph", "busy_streams", "over_two_billion_elements"],
    ["compiled", "groups_under_every_meeting"],
]


def benchmark(name, *arguments, env=None):
    """It takes the GPU's lock by itself, and alone only while it times."""
    command = [sys.executable, ROOT / "bench" / f"{name}.py", *arguments]
    return Job(name, command, gpu=UNLOCKED, timeout=300, env=PACKAGE | (env or {}))


@pytest.fixture(scope="module")
def jobs(request):
    """Starts what the selected tests need, side by side."""
    need("torch")
    selected = " ".join(item.name for item in request.session.items)
    started = {}
    if "test_sweep" in selected:
        limits = ["--seconds", "40", "--compile-seconds", "35", "--plans", "24"]
        threads = {"TORCHINDUCTOR_COMPILE_THREADS": "6"}
        started["sweep"] = benchmark("norm_sweep", OUTPUT / "norm_sweep", *limits, env=threads)
    if "test_transformations" in selected:
        tests = sorted((ROOT / "tests" / "e2e").glob("test_norm_*.py"))
        command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "--tb=short", *tests]
        started["transformations"] = Job("norm-transformations", command, timeout=240)
    for checks in PROCESSES:
        if checks := [name for name in checks if f"[{name}]" in selected]:
            job = Job(f"norm-{checks[0]}", python("norm_checks.py", *checks), env=PACKAGE)
            started |= dict.fromkeys(checks, job)
    return started


@functools.cache
def cpp_user():
    folder = SCRATCH / "norm_user"
    prefix = f"-DCMAKE_PREFIX_PATH={GPUWHY.parents[1]}"
    for arguments in (["-S", PROGRAMS / "norm_user", "-B", folder, prefix], ["--build", folder]):
        done = subprocess.run(["cmake", *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder / "norm_user"


@pytest.mark.parametrize("check", sum(PROCESSES, []))
def test_pytorch(jobs, check):
    job = jobs[check].wait(None)
    assert f"passed {check} " in job.out, job.err.partition(f"FAILED {check}")[2][:2000] or job.err


def test_transformations(jobs):
    job = jobs["transformations"].wait(None)
    figure("norm transformations", job.out.strip().rpartition("\n")[2])
    assert job.process.returncode == 0, job.out[-4000:] + job.err[-1000:]


def test_cpp_package():
    assert Job("norm-cpp", [cpp_user()], timeout=20).wait().out.count("passed") >= 8


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_sanitizer(tool):
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("needs compute-sanitizer")
    command = [sanitizer, "--tool", tool, "--error-exitcode", "1", cpp_user()]
    job = Job(f"norm-{tool}", command, timeout=25).wait()
    assert job.out.count("passed") >= 8 and "0 errors" in job.out, job.out[-2000:]


def test_counters_show_the_second_read():
    options = ["--launch-count", "3", "--metrics", "dram__bytes_read.sum"]
    command = [cpp_user(), "both"]
    run = Recording("norm-reads", command, *options, probe="all", gpu=ALONE, timeout=10).wait()
    query = "SELECT value FROM metrics WHERE name = 'dram__bytes_read.sum' ORDER BY measurement_id"
    persistent, *two_passes = (value / 1e6 for (value,) in run.rows(query))
    figure("norm DRAM reads", f"{persistent:.1f} MB persistent, {sum(two_passes):.1f} two-pass")
    assert persistent < 1.1 * 256 * 2048 * 49 * 2 / 1e6 and persistent < sum(two_passes)


def test_sweep_agrees_on_every_shape_and_plan(jobs):
    lines = jobs["sweep"].wait().out.splitlines()
    for index, line in enumerate(line for line in lines if ":" in line):
        figure(f"norm sweep {index}", line)
    with open(OUTPUT / "norm_sweep" / "gpuwhy.csv") as table:
        names = tuple(row["name"] for row in csv.DictReader(table))
    assert any(re.search(r"over (\d+) of \1 shapes", line) for line in lines), "out of time"
    # Results stay under 8, where a step of bf16 is 1/32.
    errors = [float(line.split()[-1]) for line in lines if line.startswith(names)]
    with open(OUTPUT / "norm_sweep" / "plans.jsonl") as log:
        errors += [json.loads(line)["error"] for line in log]
    assert errors and all(error <= 1 / 32 for error in errors)


# These run one at a time: together with the sweep, they would not fit in 80 GB.
def test_resnet_learns_alike():
    need("torchvision")
    losses, *times = map(json.loads, benchmark("norm_resnet").wait().out.splitlines())
    theirs, ours = losses["loss"]["pytorch"], losses["loss"]["gpuwhy"]
    gap = max(abs(a - b) for a, b in zip(theirs, ours, strict=True))
    figure("norm ResNet-50 loss", f"{ours[0]} to {ours[-1]}, within {gap:.4f} of PyTorch's")
    for each in times:
        figure(f"norm ResNet-50 ms, batch {each['batch']}", str(each["step_ms"]))
    assert ours[-1] < ours[0] / 2 and gap < 0.02 * ours[0]


def test_host_time_is_no_more_than_pytorchs():
    rows = [json.loads(line) for line in benchmark("norm_host").wait().out.splitlines()]
    for row in rows:
        figure(f"norm host us, {row['layer']}", str(row))
    assert rows and all(row["ratio"] <= 1 for row in rows)


def test_group_shapes_agree():
    job = benchmark("norm_groups", env={"TORCHINDUCTOR_COMPILE_THREADS": "12"})
    rows = [json.loads(line) for line in job.wait().out.splitlines()]
    shapes = [row for row in rows if "shape" in row]
    for index, row in enumerate(row for row in rows if "shape" not in row):
        figure(f"norm groups {index}", str(row))
    assert len(shapes) >= 2 * 30 and all(row["error"] < 0.01 for row in rows if "error" in row)
    need("diffusers")
    assert "decoder" in rows[-1]
