#!/usr/bin/env python3
"""Batch normalisation beside a plain copy, PyTorch, torch.compile and our own two passes.

Each is a CUDA graph, replayed in turns with a cold L2. FOLDER gets one CSV file for each, so that
`gpuwhy diff FOLDER/best_peer.csv FOLDER/gpuwhy.csv` draws the result. With --plans, the scheduler's
other candidates are timed too, into FOLDER/plans.jsonl. It fits an H100's 80 GB.
"""

import argparse
import functools
import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from gpuwhy import norm
from gpuwhy.norm import _kernels, _library
from norm_plans import DIRECTIONS, try_plans
from norm_timing import ColdTimer, distance, gpu_lock
from torch.nn import functional

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
BATCHES = (8, 16, 32, 64, 128, 256)
VARIANTS = (
    "copy",
    "pytorch",
    "compile",
    "two_pass",
    "gpuwhy",
    "best_peer",
    "evaluate",
    "residual",
    "same_type",
)


class Shape(NamedTuple):
    n: int
    c: int
    side: int
    type: str = "fp16"

    @property
    def elements(self) -> int:
        return self.n * self.c * self.side**2

    @property
    def bytes(self) -> int:
        return self.elements * (4 if self.type == "fp32" else 2)

    def __str__(self) -> str:
        return f"{self.type} {self.n}x{self.c}x{self.side}x{self.side}"


def all_shapes() -> list[Shape]:
    """Those that torch.compile should get come first."""
    shapes = [Shape(512, 64, 8, "fp32"), Shape(256, 2048, 7), Shape(8, 72, 7), Shape(128, 200, 14)]
    shapes += [Shape(256, 512, 28), Shape(256, 40, 7), Shape(256, 256, 14), Shape(256, 64, 112)]
    shapes += [Shape(256, 2048, 7, "bf16"), Shape(128, 256, 14, "fp32")]
    resnet = {112: [64], 56: [64, 128, 256], 28: [128, 256, 512], 14: [256, 512, 1024]}
    resnext = {112: [64], 56: [128, 256], 28: [256, 512], 14: [512, 1024]}
    for n, layers in ((256, resnet | {7: [512, 2048]}), (128, resnext | {7: [1024, 2048]})):
        shapes += [Shape(n, c, side) for side, widths in layers.items() for c in widths]
    # TIMM: each channel count with each number of rows that its batches and sides give.
    images = {n * side**2: (n, side) for n in BATCHES for side in (7, 14, 28, 56, 112)}
    for c in (24, 40, 48, 56, 72, 152, 184, 200, 368):
        shapes += [Shape(n, c, side) for _, (n, side) in sorted(images.items())]
    return list(dict.fromkeys(shapes))


def drawn_shapes(seed: int, count: int = 40) -> list[Shape]:
    """Of 20 to 50 MB, to report on shapes that the scheduler was not fitted to."""
    chooser, fitted = random.Random(seed), all_shapes()
    shapes: list[Shape] = []
    while len(shapes) < count:
        shape = Shape(chooser.randint(8, 256), 8 * chooser.randint(3, 256), chooser.randint(7, 112))
        if 20e6 <= shape.bytes <= 50e6 and shape not in fitted + shapes:
            shapes.append(shape)
    return shapes


@functools.cache
def noise(type_name: str) -> Any:
    most = max(shape.elements for shape in all_shapes() if shape.type == type_name)
    return torch.randn(2, most, device="cuda", dtype=TYPES[type_name])


def by_pytorch(x: Any, mean: Any, variance: Any, weight: Any, bias: Any) -> Any:
    return functional.batch_norm(x, mean, variance, weight, bias, True)


class Layer:
    def __init__(self, shape: Shape) -> None:
        sizes = (shape.n, shape.side, shape.side, shape.c)
        self.x, self.grad = (
            row[: shape.elements].view(sizes).permute(0, 3, 1, 2) for row in noise(shape.type)
        )
        self.weight, self.bias, self.mean, self.variance = (
            torch.rand(shape.c, device="cuda") for _ in range(4)
        )
        self.statistics = self._forward()[1]

    def _forward(self, training: bool = True) -> Any:
        state = (self.mean, self.variance, None, training, 0.1, 1e-5, False)
        return _kernels.native().batch_norm(self.x, self.weight, self.bias, None, *state)

    def variations(self) -> dict[str, Callable[[], Any]]:
        """Of the forward pass. With a residual and a ReLU, it moves three tensors."""
        parameters = (self.mean, self.variance, self.weight, self.bias)
        same_type = [each.to(self.x.dtype) for each in parameters]
        run = functools.partial(norm.batch_norm, self.x, training=True)
        return {
            "residual": functools.partial(run, *parameters, relu=True, residual=self.grad),
            "same_type": functools.partial(run, *same_type),
            "evaluate": lambda: self._forward(training=False)[0],
        }

    def ours(self, direction: str) -> Any:
        if direction == "forward":
            return self._forward()[0]
        tensors = (self.x, self.weight, self.bias, None, self.grad, self.statistics)
        return _kernels.native().batch_norm_backward(*tensors, True, False)[0]

    def in_two_passes(self, direction: str) -> Any:
        _kernels.options.choose(meeting=_library.TWO_PASS)
        result = self.ours(direction)
        _kernels.options.choose()
        return result

    def peer(self, function: Callable[..., Any]) -> dict[str, Callable[[], Any]]:
        """By direction, each already run once."""
        x, weight, bias = (t.detach().requires_grad_() for t in (self.x, self.weight, self.bias))
        forward = functools.partial(function, x, self.mean, self.variance, weight, bias)
        # With running statistics of its own, since autograd objects to their changing later.
        y = function(x, self.mean.clone(), self.variance.clone(), weight, bias)

        def backward() -> Any:
            return torch.autograd.grad(y, (x, weight, bias), self.grad, retain_graph=True)[0]

        backward()
        return {"forward": forward, "backward": backward}


def compile_some(shapes: list[Shape], seconds: float) -> dict[Shape, Callable[..., Any]]:
    torch._dynamo.config.cache_size_limit = 256
    torch._functorch.config.donated_buffer = False  # It forbids running backward twice.
    function = torch.compile(by_pytorch, dynamic=False)
    compiled = {}
    deadline = time.monotonic() + seconds
    for shape in shapes:
        if time.monotonic() >= deadline:
            break
        try:
            with gpu_lock(alone=False):
                Layer(shape).peer(function)
        except RuntimeError as error:
            print(f"torch.compile failed, so it is left out from {shape} on: {error}")
            break
        compiled[shape] = function
    return compiled


def compare(
    timer: ColdTimer, shape: Shape, compiled: Callable[..., Any] | None
) -> Iterator[tuple[str, dict[str, float]]]:
    layer = Layer(shape)
    peers = {"pytorch": layer.peer(by_pytorch)}
    if compiled:
        peers["compile"] = layer.peer(compiled)
    for direction in DIRECTIONS:
        works = {name: peer[direction] for name, peer in peers.items()}
        works["gpuwhy"] = functools.partial(layer.ours, direction)
        works["two_pass"] = functools.partial(layer.in_two_passes, direction)
        # Backward reads two tensors and writes one, as a sum does.
        add = functools.partial(torch.add, layer.x, layer.grad)
        works["copy"] = layer.x.clone if direction == "forward" else add
        if direction == "forward":
            works |= layer.variations()
            works["negate"] = layer.x.neg  # The driver's own copy is slow at some sizes.
        captured = {name: timer.capture(work) for name, work in works.items()}
        times_us = timer.medians_us([graph for graph, _ in captured.values()], 15)
        row = dict(zip(works, times_us, strict=True))
        row["copy"] = min(row["copy"], row.pop("negate", row["copy"]))
        row["best_peer"] = min(row[name] for name in peers)
        row["error"] = distance(captured["gpuwhy"][1], captured["pytorch"][1])
        del captured
        yield direction, row


def problem_of(shape: Shape, direction: str) -> _library.Problem:
    kind, rows = _kernels.TYPES[TYPES[shape.type]], shape.elements // shape.c
    return _library.Problem(rows, shape.c, kind, DIRECTIONS.index(direction), 0, 16, 1)


def summarise(results: list[tuple[Shape, str, dict[str, float]]], planned: int) -> None:
    for direction in DIRECTIONS:
        rows = [(shape, row) for shape, which, row in results if which == direction]
        gains = [row["best_peer"] / row["gpuwhy"] for _, row in rows]
        print(
            f"{direction}: {statistics.geometric_mean(gains):.2f}x the best peer over {len(rows)}"
            f" of {planned} shapes"
            f" ({sum('compile' in row for _, row in rows)} with torch.compile),"
            f" {min(gains):.2f}x at worst"
        )
        for label, low, high in (("20 to 50 MB", 20e6, 50 << 20), ("larger", 50 << 20, 1e15)):
            if costs := {s: r["gpuwhy"] / r["copy"] for s, r in rows if low <= s.bytes < high}:
                worst = max(costs, key=costs.__getitem__)
                print(
                    f"  {label}, {len(costs)} shapes: {min(costs.values()):.3f} to"
                    f" {costs[worst]:.3f}x a copy's time, at {worst}",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of timing, at most")
    parser.add_argument("--compile-seconds", type=float, default=600, help="then skips the rest")
    parser.add_argument("--plans", type=int, default=0, metavar="MOST", help="for each shape")
    parser.add_argument("--draw", type=int, metavar="SEED", help="times random shapes instead")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    chosen = all_shapes() if arguments.draw is None else drawn_shapes(arguments.draw)
    # The largest first, so that the others fit into the memory that PyTorch keeps from it.
    shapes = sorted(chosen, key=lambda shape: -shape.bytes)
    with gpu_lock(alone=False):
        timer = ColdTimer()
        for shape in shapes:  # Loads cuDNN's kernels.
            Layer(shape).peer(by_pytorch)
    compiled = compile_some(chosen, arguments.compile_seconds)

    files = {name: (arguments.folder / f"{name}.csv").open("w", 1) for name in VARIANTS}
    for file in files.values():
        print("name,time_us,bytes", file=file)
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    print(f"{'us':32}", *(f"{name:>9}" for name in VARIANTS), "    error")
    with gpu_lock(alone=True):
        deadline = time.monotonic() + arguments.seconds
        results = []
        for shape in (shape for shape in shapes if time.monotonic() < deadline):
            for direction, row in compare(timer, shape, compiled.get(shape)):
                results.append((shape, direction, row))
                name, moved = f"{direction} {shape}", shape.bytes * (2 + (direction == "backward"))
                for variant in row.keys() & files.keys():
                    print(f"{name},{row[variant]:.2f},{moved}", file=files[variant])
                cells = (f"{row[name]:9.1f}" if name in row else " " * 9 for name in VARIANTS)
                print(f"{name:32}", *cells, f"{row['error']:9.1e}", flush=True)
        summarise(results, len(shapes))
        with (arguments.folder / "plans.jsonl").open("w") as log:
            for shape, direction in itertools.product(shapes, DIRECTIONS):
                if arguments.plans and time.monotonic() < deadline:
                    work = functools.partial(Layer(shape).ours, direction)
                    try_plans(timer, problem_of(shape, direction), work, arguments.plans, log)


if __name__ == "__main__":
    main()
