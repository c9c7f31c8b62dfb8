"""Trains a model for bench/memory.py, and prints what PyTorch and the driver say of memory."""

import argparse
import gc
import json
import time
from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[int], None]


class Transformer(nn.Module):
    def __init__(self, width: int = 512, words: int = 16_000) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width)
        layer = nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 6)
        self.head = nn.Linear(width, words)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            return self.head(self.layers(self.embed(tokens))).flatten(0, 1)


def training_step(name: str) -> Step:
    torch.set_default_device("cuda")
    if name == "resnet50":
        import torchvision

        model, shape, kind = torchvision.models.resnet50(), [3, 224, 224], torch.float32
    elif name == "transformer":
        model, shape, kind = Transformer(), [256], torch.long
    else:
        layers = [layer for _ in range(8) for layer in (nn.Linear(2048, 2048), nn.GELU())]
        model, shape, kind = nn.Sequential(*layers), [2048], torch.float32
    torch.set_default_device(None)
    optimizer = torch.optim.AdamW(model.parameters())

    def step(batch: int) -> None:
        optimizer.zero_grad()
        logits = model(torch.zeros(batch, *shape, dtype=kind, device="cuda"))
        labels = torch.zeros(len(logits), dtype=torch.long, device="cuda")
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()

    return step


def fits(step: Step, batch: int) -> bool:
    gc.collect()
    torch.cuda.empty_cache()
    try:
        for _ in range(2):
            step(batch)
    except torch.cuda.OutOfMemoryError:
        return False
    return True


def search(step: Step, low: int) -> int:
    high = 2 * low
    while fits(step, high):
        low, high = high, 2 * high
    while high - low > max(1, low // 50):
        middle = (low + high) // 2
        low, high = (middle, high) if fits(step, middle) else (low, middle)
    return low


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["resnet50", "transformer", "mlp"])
    parser.add_argument("batch", type=int)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--search", action="store_true", help="for the largest batch instead")
    parser.add_argument("--no-cudnn", action="store_true")
    arguments = parser.parse_args()
    torch.backends.cudnn.enabled = not arguments.no_cudnn
    torch.set_float32_matmul_precision("high")
    step = training_step(arguments.model)
    if arguments.search:
        print(json.dumps({"largest": search(step, arguments.batch)}))
        return
    for _ in range(arguments.steps):
        step(arguments.batch)
    torch.cuda.synchronize()
    time.sleep(0.4)  # For a reading of NVML's.
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"peak": torch.cuda.max_memory_allocated(), "used": total - free}))


if __name__ == "__main__":
    main()
