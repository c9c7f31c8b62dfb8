"""One variant's process in overhead.py: takes a turn for each line that comes over its socket."""

import os
import socket
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from transformers import GPT2Config, GPT2LMHeadModel

Step = Callable[[], None]


def resnet50_training() -> Step:
    with torch.device("cuda"):
        model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(128, 3, 224, 224).to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step() -> None:
        with torch.autocast("cuda"):
            loss = model(images).float().square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def gpt2_decoding() -> Step:
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).half().eval()
        tokens = torch.randint(0, 999, (1, 16))

    def step() -> None:
        with torch.no_grad():
            model(tokens).logits[0, -1].argmax().item()

    return step


def time_ms(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def main(address: str, core: str, profiler: str) -> None:
    workloads = [(resnet50_training(), 3), (gpt2_decoding(), 9)]

    def turn() -> list[float]:
        return [statistics.median(time_ms(step) for _ in range(count)) for step, count in workloads]

    turn()
    if profiler == "torch.profiler":
        running = torch.profiler.profile()
        running.start()
    elif profiler == "memory history":
        torch.cuda.memory._record_memory_history()
    # Cores differ in speed from minute to minute, so every variant's main thread gets the same one.
    os.sched_setaffinity(0, {int(core)})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        for _ in connection.makefile():
            connection.sendall((" ".join(map(str, turn())) + "\n").encode())
    os._exit(0)  # torch.profiler would take a minute to digest its events.


if __name__ == "__main__":
    main(*sys.argv[1:])
