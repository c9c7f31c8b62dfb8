"""diffusers' residual block, with each SiLU fused into the group norm before it.

Its layers and its code stay as they are. The code only runs on a view of the block, in which the
norms apply the SiLU and the activation lets images pass.
"""

from typing import Any

import torch
from diffusers.models import resnet
from torch import Tensor, nn
from torch.nn import functional

from gpuwhy.norm._functional import group_norm_in_its_type, is_channels_last
from gpuwhy.norm._fusing import can_fuse
from gpuwhy.norm._groups import GroupNorm

_LAYERS = {"norm1": GroupNorm, "norm2": GroupNorm, "nonlinearity": nn.SiLU}


def _norm_and_silu(norm: GroupNorm, x: Tensor, convolution: nn.Module) -> Tensor:
    """The convolution would copy images into its own layout, and round autocast's fp32 back."""
    if not is_channels_last(x):
        weight = getattr(convolution, "base_layer", convolution)._parameters.get("weight")
        if weight is not None and weight.dim() == 4 and weight.stride(1) == 1:
            x = x.contiguous(memory_format=torch.channels_last)
    return group_norm_in_its_type(x, norm.num_groups, norm.weight, norm.bias, norm.eps, True)


class _FusedView:
    def __init__(self, block: Any) -> None:
        self.block = block

    def __getattr__(self, name: str) -> Any:
        return getattr(self.block, name)

    def norm1(self, x: Tensor) -> Tensor:
        return _norm_and_silu(self.block.norm1, x, self.block.conv1)

    def norm2(self, x: Tensor) -> Tensor:
        return _norm_and_silu(self.block.norm2, x, self.block.conv2)

    def nonlinearity(self, x: Tensor) -> Tensor:
        """It also gets the embedding of the time."""
        return x if x.dim() == 4 else functional.silu(x)


class ResnetBlock2D(resnet.ResnetBlock2D):
    """Tools that split or shard a model look for this name."""

    def forward(self, input_tensor: Tensor, *arguments: Any, **keywords: Any) -> Any:
        # Other kinds of embedding scale between the norm and the SiLU.
        fuses = self.time_embedding_norm in ("default", "group")
        fuses = fuses and can_fuse(self, input_tensor, _LAYERS)
        block = _FusedView(self) if fuses else self
        return resnet.ResnetBlock2D.forward(block, input_tensor, *arguments, **keywords)
