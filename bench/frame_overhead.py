#!/usr/bin/env python3
"""What recording adds to a frame of Vulkan and of OpenGL, in turns with the bare program.

It needs a C++ compiler, glslangValidator, and the headers and loaders of Vulkan and EGL.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
from graphics import build_programs, fitted_sizes


def frame_ns(command: list[str], folder: str) -> float:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=True, timeout=20
    )
    return float(json.loads(done.stdout)["frame"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuwhy", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        build_programs(folder)
        for api in ("vulkan", "opengl"):
            run = [str(arguments.gpuwhy.resolve()), "run", "-f", "-o", "rec", "--trace", api, "--"]
            limits = {"GPU": fitted_sizes(folder, api, host_us=0), "CPU": ["32", "1", "2000"]}
            for limit, sizes in limits.items():
                bare = [f"./{api}", "none", "150", *sizes]
                pairs = [
                    (frame_ns(bare, folder), frame_ns([*run, *bare], folder))
                    for _ in range(arguments.rounds)
                ]
                ratios = sorted(recorded / alone for alone, recorded in pairs)
                print(
                    f"{api}, limited by the {limit}: "
                    f"{statistics.median(alone for alone, _ in pairs) / 1e6:.2f} ms, "
                    f"x{statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
                )


if __name__ == "__main__":
    main()
