"""torchvision's residual blocks, whose ReLUs and sums `convert` fuses."""

import copy

import pytest
from norm_kernels import DEVICE, cases, close, reloaded, torch
from norm_kernels import launches as launches

# isort: split
from gpuwhy import norm
from torch import nn

resnet = pytest.importorskip("torchvision.models.resnet")


def pair():
    shortcut = nn.Sequential(nn.Conv2d(8, 16, 1, 2), nn.BatchNorm2d(16))
    theirs = nn.Sequential(resnet.BasicBlock(8, 8), resnet.Bottleneck(8, 4, 2, shortcut))
    theirs.to(DEVICE, memory_format=torch.channels_last)
    return theirs, norm.convert(copy.deepcopy(theirs))


def images():
    torch.manual_seed(1)
    return torch.randn(3, 6, 6, 8, device=DEVICE).permute(0, 3, 1, 2)


def hooked(model):
    model[0].relu.register_forward_hook(lambda _, inputs, y: y + 1)
    model[1].bn3.register_forward_hook(lambda _, inputs, y: y - 1)
    return model


def with_another_activation(model):
    model[1].relu = nn.Tanh()
    return model


CHANGES = {
    "none": lambda model: model,
    "evaluating": nn.Module.eval,
    "hooked": hooked,
    "another activation": with_another_activation,
    "synchronised": lambda model: nn.SyncBatchNorm.convert_sync_batchnorm(model).eval(),
    "pickled": lambda model: reloaded(
        torch.save, lambda f: torch.load(f, weights_only=False), model
    ),
    "fx": torch.fx.symbolic_trace,
    "scripted": torch.jit.script,
    "exported": lambda model: torch.export.export(model, (images(),)).module(),
    "compiled": lambda model: torch.compile(model, backend="aot_eager", fullgraph=True),
}


@cases("change", CHANGES)
def test_results_gradients_and_state_are_pytorchs(change):
    results = []
    for model in map(CHANGES[change], pair()):
        y = model(images())
        y.square().sum().backward()
        results.append((y, [each.grad for each in model.parameters()], model.state_dict()))
    close(*results, atol=1e-3)


def test_no_relu_or_sum_is_left_to_pytorch(launches):
    _, ours = pair()
    torch.jit.script(ours)  # It can write into the model.
    with torch.profiler.profile() as profile:
        ours(images())
    assert not {"aten::relu_", "aten::relu", "aten::add"} & {e.name for e in profile.events()}
    assert len(launches) == 6
