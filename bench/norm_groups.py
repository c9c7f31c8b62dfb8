#!/usr/bin/env python3
"""Group normalisation with a SiLU beside a copy, PyTorch and torch.compile, in fp16.

The shapes are those of Stable Diffusion's UNets and VAE at 512 and 1024 pixels. Each way is a CUDA
graph, replayed in turns with a cold L2. Prints a line of JSON for each shape and direction, then
summaries, and with diffusers installed, a VAE decoder before and after `convert`.
"""

import argparse
import copy
import functools
import importlib.util
import json
import statistics
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import torch
from gpuwhy import norm
from gpuwhy.norm import _kernels, _library
from norm_plans import DIRECTIONS, try_plans
from norm_timing import ColdTimer, distance, gpu_lock
from torch.nn import functional

GROUPS = 32
# Channels by side. A UNet gets two samples, with the prompt and without.
UNETS = {
    128: (320, 640, 960),
    64: (320, 640, 960, 1280, 1920),
    32: (320, 640, 960, 1280, 1920, 2560),
    16: (640, 1280, 1920, 2560),
    8: (1280, 2560),
}
VAE = {1024: (128, 256), 512: (128, 256, 512), 256: (128, 256, 512), 128: (256, 512), 64: (512,)}
SHAPES = [
    (samples, channels, side)
    for samples, model in ((1, VAE), (2, UNETS))
    for side, widths in model.items()
    for channels in widths
]


def by_pytorch(x: Any, weight: Any, bias: Any) -> Any:
    return functional.silu(functional.group_norm(x, GROUPS, weight, bias))


def by_gpuwhy(x: Any, weight: Any, bias: Any) -> Any:
    return norm.group_norm(x, GROUPS, weight, bias, silu=True)


def images(samples: int, channels: int, side: int) -> Any:
    values = torch.randn(samples, side, side, channels, device="cuda", dtype=torch.float16)
    return values.permute(0, 3, 1, 2)


def relative_error(found: Any, expected: Any) -> float:
    return distance(found, expected) / float(expected.detach().abs().max())


def works_for(shape: tuple[int, int, int], ways: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By direction and then by way, each already run once."""
    x, grad = images(*shape), images(*shape)
    parameters = torch.rand(2, shape[1], device="cuda", dtype=torch.float16)
    tensors = [each.detach().requires_grad_() for each in (x, *parameters)]

    def backward(y: Any) -> Any:
        return torch.autograd.grad(y, tensors, grad, retain_graph=True)[0]

    # Backward reads two tensors and writes one, as a sum does.
    works = {"forward": {"copy": x.neg}, "backward": {"copy": functools.partial(x.add, grad)}}
    for name, way in ways.items():
        works["forward"][name] = functools.partial(way, *tensors)
        works["backward"][name] = functools.partial(backward, way(*tensors))
        works["backward"][name]()
    return works


def time_shape(
    timer: ColdTimer, shape: tuple[int, int, int], ways: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    with gpu_lock(alone=False):
        works = works_for(shape, ways)
    for direction, by_way in works.items():
        with gpu_lock(alone=True):
            captured = {name: timer.capture(work) for name, work in by_way.items()}
            times = timer.medians_us([graph for graph, _ in captured.values()], 15)
        yield {
            "shape": shape,
            "direction": direction,
            "mb": shape[0] * shape[1] * shape[2] ** 2 * 2 / 1e6,
            **{f"{name}_us": round(time, 1) for name, time in zip(by_way, times, strict=True)},
            "error": relative_error(captured["gpuwhy"][1], captured["pytorch"][1]),
        }


def time_plans(timer: ColdTimer, shape: tuple[int, int, int], log: TextIO) -> None:
    samples, channels, side = shape
    kind = _kernels.TYPES[torch.float16]
    with gpu_lock(alone=True):
        for direction, by_way in works_for(shape, {"gpuwhy": by_gpuwhy}).items():
            sizes = (side**2, channels, kind, DIRECTIONS.index(direction), 0, 16, samples, GROUPS)
            try_plans(timer, _library.Problem(*sizes), by_way["gpuwhy"], 96, log)


def summary(rows: list[dict[str, Any]]) -> dict[str, Any]:
    gains = [min(row["pytorch_us"], row["compile_us"]) / row["gpuwhy_us"] for row in rows]

    def worst_over_a_copy(low: float, high: float) -> Any:
        return max(round(r["gpuwhy_us"] / r["copy_us"], 2) for r in rows if low <= r["mb"] < high)

    return {
        "direction": rows[0]["direction"],
        "speedup": round(statistics.geometric_mean(gains), 2),
        "least_speedup": round(min(gains), 2),
        "over_a_copy_10_to_50_mb": worst_over_a_copy(10, 50),
        "over_a_copy_above": worst_over_a_copy(50, 1e9),
    }


def time_decoder(timer: ColdTimer) -> dict[str, Any]:
    from diffusers.models.autoencoders.vae import Decoder

    blocks = ("UpDecoderBlock2D",) * 4
    plain = Decoder(4, 3, up_block_types=blocks, block_out_channels=(128, 256, 512, 512))
    plain = plain.to("cuda", torch.float16, memory_format=torch.channels_last).eval()
    latents = images(1, 4, 128)
    works: list[Callable[[], Any]] = [
        functools.partial(model, latents) for model in (plain, norm.convert(copy.deepcopy(plain)))
    ]
    with torch.no_grad(), gpu_lock(alone=True):
        expected, found = (work() for work in works)
        before, after = timer.medians_us([timer.capture(work)[0] for work in works], 5)
    times = {"pytorch_ms": round(before / 1e3, 2), "gpuwhy_ms": round(after / 1e3, 2)}
    return {"decoder": "1024 x 1024", **times, "error": relative_error(found, expected)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", metavar="FILE", help="times other plans instead, into that file")
    if plans := parser.parse_args().plans:
        timer = ColdTimer()
        with open(plans, "w") as log:
            for shape in SHAPES:
                time_plans(timer, shape, log)
        return
    torch._dynamo.config.cache_size_limit = 256
    torch._functorch.config.donated_buffer = False  # It forbids running backward twice.
    compiled = torch.compile(by_pytorch, dynamic=False)
    ways = {"pytorch": by_pytorch, "compile": compiled, "gpuwhy": by_gpuwhy}
    timer, rows = ColdTimer(), []
    for shape in SHAPES:
        for row in time_shape(timer, shape, ways):
            rows.append(row)
            print(json.dumps(row), flush=True)
    for direction in DIRECTIONS:
        print(json.dumps(summary([row for row in rows if row["direction"] == direction])))
    if importlib.util.find_spec("diffusers"):
        print(json.dumps(time_decoder(timer)))


if __name__ == "__main__":
    main()
