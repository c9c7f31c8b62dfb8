#!/usr/bin/env python3
"""Holds `gpuwhy memory` against PyTorch's peak, the driver's figure and a search for the largest
batch. It needs the GPU to itself. overhead.py times the recording of tensors.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

WORKLOAD = Path(__file__).with_name("memory_workload.py")
BATCHES = {"resnet50": 8, "transformer": 8, "mlp": 4096}


def output_of(*command: object) -> Any:
    words = [str(word) for word in command]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuwhy")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--cupti", default="")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the recordings")
    parser.add_argument("--no-cudnn", action="store_true")
    arguments = parser.parse_args()
    program = [arguments.python, WORKLOAD, *["--no-cudnn"] * arguments.no_cudnn]
    with tempfile.TemporaryDirectory() as scratch:
        for model, batch in BATCHES.items():
            folder = (arguments.keep or Path(scratch)) / model
            run = [arguments.gpuwhy, "run", "-f", "-o", folder, "--cupti", arguments.cupti]
            own = output_of(*run, "--", *program, model, batch)
            ours = output_of(arguments.gpuwhy, "memory", folder, "--json")
            found = output_of(*program, model, batch, "--search")["largest"]
            print(
                f"{model}: peak x{ours['peak_allocated_bytes'] / own['peak']:.4f} of PyTorch's, "
                f"account x{ours['peak']['process_bytes'] / own['used']:.4f} of the driver's, "
                f"largest batch {int(batch * ours['largest_batch_scale'])} against {found} "
                f"(batch seen: {ours['batch']}; {own})",
                flush=True,
            )


if __name__ == "__main__":
    main()
