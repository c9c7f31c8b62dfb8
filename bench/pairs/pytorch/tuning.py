"""The pairs that the rules and models may be tuned on."""

import torch
import torch.nn.functional as F
import torchvision
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from .program import Steps, mlp, program, replayed_as_graph


class Digits(Dataset):
    def __init__(self) -> None:
        self.pixels = torch.randint(0, 255, (1000, 28, 28), dtype=torch.uint8).numpy()
        self.prepare = transforms.Compose(
            [transforms.RandomRotation(10), transforms.ToTensor(), transforms.Normalize(0.13, 0.31)]
        )

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, i: int) -> tuple[torch.Tensor, int]:
        return self.prepare(Image.fromarray(self.pixels[i % 1000])), i % 10


def train_on_digits(workers: int) -> Steps:
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10)),
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for data, target in DataLoader(Digits(), 64, num_workers=workers, pin_memory=True):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(data.cuda()), target.cuda())
        loss.backward()
        optimizer.step()
        yield loss


@program(steps=40, lead_in=4)
def one_worker(fixed: bool) -> Steps:
    return train_on_digits(8 if fixed else 1)


@program(steps=25, lead_in=2)
def no_workers(fixed: bool) -> Steps:
    return train_on_digits(8 if fixed else 0)


@program(steps=8)
def nchw_inference(fixed: bool) -> Steps:
    layout = torch.channels_last if fixed else torch.contiguous_format
    with torch.device("cuda"):
        model = torchvision.models.resnet18().half().eval().requires_grad_(False)
        images = torch.randn(256, 3, 224, 224, dtype=torch.half)
    model, images = model.to(memory_format=layout), images.to(memory_format=layout)
    while True:
        yield model(images)


@program(steps=8)
def fp32_mlp(fixed: bool) -> Steps:
    model = mlp(2048, 4).requires_grad_(False)
    batch = torch.randn(16384, 2048, device="cuda")
    while True:
        with torch.autocast("cuda", torch.bfloat16, enabled=fixed):
            output = model(batch)
        yield output


@program(steps=12)
def gradient_norms(fixed: bool) -> Steps:
    """Logs the norm of each gradient: at once as a number, or as a tensor to read later."""
    model = mlp(2048, 12, torch.bfloat16)
    batch = torch.randn(12288, 2048, device="cuda", dtype=torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    log = {}
    while True:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        for name, parameter in model.named_parameters():
            norm = parameter.grad.norm()
            log[name] = norm if fixed else norm.item()
        optimizer.step()
        yield loss


def transformer(width: int, layers: int) -> nn.Module:
    with torch.device("cuda"):
        stack = [
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0.0, batch_first=True)
            for _ in range(layers)
        ]
    return nn.Sequential(*stack)


@program(steps=20)
def eager_decoder(fixed: bool) -> Steps:
    """A few tokens at a time through many layers. The fix replays a graph."""
    model = transformer(768, 12).half().requires_grad_(False)
    tokens = torch.randn(1, 8, 768, device="cuda", dtype=torch.half)
    while not fixed:
        yield model(tokens)
    yield from replayed_as_graph(model, tokens)


@program(steps=6)
def nchw_training(fixed: bool) -> Steps:
    layout = torch.channels_last if fixed else torch.contiguous_format
    with torch.device("cuda"):
        model = torchvision.models.vgg11_bn().features.to(memory_format=layout)
        images = torch.randn(64, 3, 224, 224).to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    while True:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(images).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss


@program(steps=4, lead_in=1)
def fp32_transformer(fixed: bool) -> Steps:
    model = transformer(2048, 1)
    tokens = torch.randn(32, 256, 2048, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    while True:
        with torch.autocast("cuda", torch.bfloat16, enabled=fixed):
            loss = (model(tokens) - tokens).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss
