#!/usr/bin/env python3
"""Trains ResNet-50 with PyTorch's batch normalisation and with ours, from one seed.

Prints JSON: the two loss curves on a fixed set of random images, then the time of a step with a
CUDA graph and without. Channels-last, fp16 autocast. Needs a GPU, PyTorch and torchvision.
"""

import argparse
import copy
import functools
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from gpuwhy import norm
from norm_timing import gpu_lock

LOSS_SCALE = 128


def batch_of(size: int, side: int) -> tuple[Any, Any]:
    images = torch.randn(size, side, side, 3, device="cuda").permute(0, 3, 1, 2)
    return images, torch.randint(10, (size,), device="cuda")


def trainer(model: Any) -> Callable[[Any, Any], Any]:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.003 / LOSS_SCALE, momentum=0.9, fused=True)

    def step(images: Any, labels: Any) -> Any:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        (loss * LOSS_SCALE).backward()
        optimiser.step()
        return loss.detach()

    return step


def step_ms(step: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3 / 3


def time_steps(steps: dict[str, Callable[[Any, Any], Any]], size: int) -> dict[str, float]:
    with gpu_lock(alone=False):
        batch = batch_of(size, 224)
        ways: dict[str, Callable[[], Any]] = {}
        for name, step in steps.items():
            step(*batch)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                step(*batch)
            ways[name] = functools.partial(step, *batch)
            ways[f"{name} with a graph"] = graph.replay
        for way in ways.values():
            way()
    with gpu_lock(alone=True):
        rounds = [
            {name: step_ms(way) for name, way in ways.items()}
            for _ in range(7 if size > 64 else 15)
        ]
    return {name: round(statistics.median(r[name] for r in rounds), 2) for name in ways}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--batch", type=int, nargs="*", default=[32, 256], help="of the timed steps"
    )
    parser.add_argument("--steps", type=int, default=40, help="of the loss curves")
    arguments = parser.parse_args()

    with gpu_lock(alone=False):
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.manual_seed(0)
        # Without that start, two runs of PyTorch itself drift apart within a few steps.
        plain = torchvision.models.resnet50(zero_init_residual=True)
        plain = plain.to("cuda", memory_format=torch.channels_last)
        steps = {"pytorch": trainer(plain), "gpuwhy": trainer(norm.convert(copy.deepcopy(plain)))}
        batches = [batch_of(32, 96) for _ in range(2)]
        curves = {
            name: [round(float(step(*batches[i % 2])), 4) for i in range(arguments.steps)]
            for name, step in steps.items()
        }
        print(json.dumps({"loss": curves}), flush=True)
    for size in arguments.batch:
        print(json.dumps({"batch": size, "step_ms": time_steps(steps, size)}), flush=True)


if __name__ == "__main__":
    main()
