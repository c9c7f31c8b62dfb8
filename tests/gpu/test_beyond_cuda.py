"""Vulkan, OpenGL and OpenACC on a real GPU."""

import functools
import json
import shutil
import subprocess
import sys

import pytest
from harness import ALONE, ROOT, SCRATCH, Job, Recording, figure

sys.path.append(str(ROOT / "tests" / "e2e"))
from graphics import build_programs, fitted_sizes, source_of, time_by_label

APIS = ["vulkan", "opengl"]


@pytest.fixture(scope="module")
def programs():
    if not shutil.which("glslangValidator"):
        pytest.skip("needs glslangValidator, and the headers and loaders of Vulkan and EGL")
    build_programs(SCRATCH)


@functools.cache
def sizes_for(api):
    return fitted_sizes(SCRATCH, api, host_us=1000)


def draw(api, fault):
    command = [SCRATCH / api, fault, 300, *sizes_for(api)]
    options = ("--trace", api, "--stacks", "on")
    return Recording(f"{api}-{fault}", command, *options, gpu=ALONE, timeout=10).wait()


@pytest.mark.parametrize("api", APIS)
def test_passes_take_what_the_program_measures(programs, api):
    run = draw(api, "none")
    own = json.loads(run.out)
    ratios = {name: ns / own[name] for name, ns in time_by_label(run.diagnosis).items()}
    figure(f"{api} passes", f"{ratios} of its own timestamps, in frames of {own['frame']} ns")
    assert list(ratios.values()) == pytest.approx([1, 1], rel=0.05)
    assert run.diagnosis["findings"] == []


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("fault", "rule"), [("read-back", "needless-sync"), ("compile", "recompilation")]
)
def test_a_fault_is_found_first(programs, api, fault, rule):
    assert draw(api, fault).diagnosis["findings"][0]["rule"] == rule


def test_a_solver_with_no_data_region():
    solver = SCRATCH / "jacobi"
    build = ["gcc", "-g", "-O2", "-fopenacc", "-foffload=nvptx-none", "-fcf-protection=none"]
    build += ["-no-pie", ROOT / "tests/e2e/host_programs/jacobi.c", "-o", solver]
    if subprocess.run(build, env={"PATH": "/usr/bin:/bin"}).returncode != 0:
        pytest.skip("needs gcc-offload-nvptx")
    sizes = (2048, 500)
    plain, fixed = (
        Job(f"jacobi-{m}", [solver, m, *sizes], gpu=ALONE).wait() for m in ("plain", "fixed")
    )
    measured = float(plain.out) / float(fixed.out)
    first = (
        Recording("jacobi", [solver, "plain", *sizes], gpu=ALONE).wait().diagnosis["findings"][0]
    )
    figure("openacc", f"predicted {first['speed_up']:.1f}x, measured {measured:.1f}x")
    assert first["rule"] == "repeated-transfer"
    assert source_of(first).startswith("#pragma acc parallel")
    assert first["speed_up"] == pytest.approx(measured, rel=0.2)
