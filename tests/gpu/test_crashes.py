"""Killed programs and full disks."""

import os
import signal
import subprocess
import time

import pytest
from harness import SCRATCH, Recording, build, figure

# Launches of the slow ones fill the GPU's queue, so the program blocks with seconds of work ahead.
KERNEL_MICROSECONDS = {"fast": 0, "slow": 20_000}
CASES = [(speed, victim) for speed in KERNEL_MICROSECONDS for victim in ("program", "both")]


def start_endless(name, speed):
    return Recording(name, [build("storm.cu"), "endless", KERNEL_MICROSECONDS[speed]], timeout=40)


@pytest.mark.parametrize(("speed", "victim"), CASES)
def test_sigkill_loses_at_most_the_last_second(speed, victim):
    recorded = start_endless(f"kill-{speed}-{victim}", speed).wait_for("finished")
    time.sleep(1.7)
    program = int(recorded.out.split()[1])
    killed_at = time.monotonic()
    if victim == "both":
        recorded.signal_all(signal.SIGKILL)
    else:
        os.kill(program, signal.SIGKILL)
    recorded.wait(-signal.SIGKILL)

    kept = recorded.diagnosis["kernel_launches"]
    progress = [line.split()[1:] for line in recorded.out.splitlines()[1:-1]]
    missing_since = [float(at) for finished, at in progress if int(finished) > kept]
    missing_s = killed_at - min([killed_at, *missing_since])
    figure(f"kill {victim}, {speed} kernels", f"{kept} kept, last {missing_s:.2f} s missing")
    assert kept > 0 and missing_s <= 1


@pytest.mark.parametrize("speed", KERNEL_MICROSECONDS)
def test_ctrl_c_prints_the_diagnosis(speed):
    recorded = start_endless(f"ctrl-c-{speed}", speed).wait_for("finished")
    time.sleep(1)
    recorded.signal_all(signal.SIGINT)
    assert "GPU busy" in recorded.wait(-signal.SIGINT).err
    kept = recorded.diagnosis["kernel_launches"]
    figure(f"ctrl-c, {speed} kernels", f"the diagnosis of {kept} kernels was printed")
    assert kept > 0


@pytest.fixture
def small_disk():
    folder = SCRATCH / "small-disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("may not mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_ends_the_recording_and_not_the_program(small_disk):
    command = [build("storm.cu"), "count", 300_000]
    recorded = Recording("full-disk", command, folder=small_disk / "recording").wait()
    assert recorded.out.endswith("done 0\n")
    assert "No space left" in recorded.err
    kept = recorded.diagnosis["kernel_launches"]
    figure("full disk", f"the program ended well; {kept} of 300000 kernels kept")
    assert kept < 300_000
