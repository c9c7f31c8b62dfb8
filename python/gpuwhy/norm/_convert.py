"""Puts our layers into a model."""

import importlib
from typing import TypeVar

from torch import nn

from gpuwhy.norm._groups import GroupNorm
from gpuwhy.norm._module import BatchNorm2d, keep_whole_in_fx

Model = TypeVar("Model", bound=nn.Module)
_OURS = {nn.BatchNorm2d: BatchNorm2d, nn.GroupNorm: GroupNorm}
_BLOCKS = {
    ("diffusers.models.resnet", "ResnetBlock2D"): "gpuwhy.norm._diffusers",
    ("torchvision.models.resnet", "BasicBlock"): "gpuwhy.norm._torchvision",
    ("torchvision.models.resnet", "Bottleneck"): "gpuwhy.norm._torchvision",
}


def convert(model: Model) -> Model:
    """Turns each torch.nn.BatchNorm2d and GroupNorm into ours, in place, and returns the model.

    Parameters, buffers and hooks stay the same objects. Subclasses are left alone.
    """
    for module in model.modules():
        kind = type(module)
        if kind in _OURS:
            module.__class__ = _OURS[kind]
            keep_whole_in_fx(module)
        elif fused := _BLOCKS.get((kind.__module__, kind.__name__)):
            module.__class__ = getattr(importlib.import_module(fused), kind.__name__)
    return model
