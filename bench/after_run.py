"""How long `gpuwhy run` takes once the program has ended, beside another build. Needs no GPU.

    cuobjdump -xelf sm_90 /path/to/libcudnn_engines_precompiled.so
    build/venv/bin/python bench/after_run.py build/bin/gpuwhy OTHER/bin/gpuwhy *.cubin

The recorded "program" only copies a made-up recording of a training loop into place. What follows
is all that a real run does: disassembly, the diagnosis and the page.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from training_recording import write_recording


def seconds_after_run(gpuwhy: str, recording: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        command = [gpuwhy, "run", "-o", str(out), "--", "cp", "-r", f"{recording}/.", str(out)]
        start = time.perf_counter()
        run = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if not out.with_suffix(".html").exists():
            raise SystemExit(f"{gpuwhy} wrote no page:\n{run.stderr}")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuwhy")
    parser.add_argument("other")
    parser.add_argument("cubins", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    builds = [args.gpuwhy, args.other]
    with tempfile.TemporaryDirectory() as folder:
        write_recording(Path(folder), args.cubins)
        rounds = [[seconds_after_run(b, Path(folder)) for b in builds] for _ in range(args.rounds)]
    for i, build in enumerate(builds):
        print(f"{build}: {statistics.median(each[i] for each in rounds):.1f} s")
    print(f"the first over the second: {statistics.median(a / b for a, b in rounds):.2f}")


if __name__ == "__main__":
    main()
