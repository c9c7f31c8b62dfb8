"""Builds the programs in graphics_programs/, for the tests with a GPU and those without."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAMS = Path(__file__).parent / "graphics_programs"
LIBRARIES = {"vulkan": ["-lvulkan"], "opengl": ["-lEGL", "-lOpenGL"]}


def build_programs(folder):
    """Leaves ./vulkan and ./opengl there, which must also run there."""
    commands = [
        ["c++", "-std=c++20", "-g", PROGRAMS / f"{api}_frames.cpp", "-o", api, *libraries]
        for api, libraries in LIBRARIES.items()
    ]
    for stage, name in [("vert", "VERTEX"), ("frag", "FRAGMENT"), ("comp", "COMPUTE")]:
        shader = ["-S", stage, f"-D{name}", PROGRAMS / "work.glsl", "-o", f"{stage}.spv"]
        commands.append(["glslangValidator", "--quiet", "-V", *shader])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda command: subprocess.run(command, cwd=folder, check=True), commands))


def fitted_sizes(folder, api, host_us, side=256):
    """The arguments after FRAMES that give each pass 1.5 ms. Data-centre GPUs draw with few SMs."""
    frames, rounds = 30, 200
    command = [f"./{api}", "none", *map(str, (frames, side, rounds, 0))]
    own = json.loads(subprocess.check_output(command, cwd=folder, timeout=20))
    draws, computes = (
        max(1, round(rounds * frames * 1.5e6 / own.get(name, own["scene"])))
        for name in ("scene", "blur")
    )
    return [str(size) for size in (side, draws, host_us, computes)]


def source_of(finding):
    location = finding["location"]
    return Path(location["file"]).read_text().splitlines()[location["line"] - 1]


def time_by_label(answer):
    times = {}
    for kernel in answer["kernels"]:
        label = kernel["name"].split(":")[0]
        times[label] = times.get(label, 0) + kernel["time_ns"]
    return times
