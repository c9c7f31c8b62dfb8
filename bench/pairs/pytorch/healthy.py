"""Programs without a fault, each of which does something that a rule looks for."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from .program import Steps, mlp, program, replayed_as_graph


@program(steps=6)
def transformer_training(_: bool) -> Steps:
    """Mixed precision, with many short kernels among the long ones."""
    with torch.device("cuda"):
        layers = (nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True) for _ in range(2))
        model = nn.Sequential(*layers)
        tokens = torch.randn(16, 1024, 2048)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    while True:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss


@program(steps=25)
def fed_loader(_: bool) -> Steps:
    """Workers keep up, and the uploads are small and pinned."""
    table = nn.Embedding(1000, 4096, device="cuda", dtype=torch.bfloat16)
    model = nn.Sequential(table, mlp(4096, 6, torch.bfloat16)).requires_grad_(False)
    rows = TensorDataset(torch.randint(0, 1000, (1, 1024)).expand(100_000, -1))
    for (tokens,) in DataLoader(rows, 8, num_workers=4, pin_memory=True):
        yield model(tokens.cuda(non_blocking=True))


@program(steps=100)
def graph_replay(_: bool) -> Steps:
    """Short kernels, already in a graph."""
    model = mlp(1024, 32, torch.half).requires_grad_(False)
    batch = torch.randn(2048, 1024, device="cuda", dtype=torch.half)
    yield from replayed_as_graph(model, batch)
