"""torchvision's residual blocks, with each ReLU and the sum fused into the norm before them.

Tools that split or shard a model look for the classes' names.
"""

import copy
from typing import Any

from torch import Tensor, nn
from torchvision.models import resnet

from gpuwhy.norm._fusing import can_fuse
from gpuwhy.norm._module import BatchNorm2d

_OF_TWO = {"bn1": BatchNorm2d, "bn2": BatchNorm2d, "relu": nn.ReLU}
_OF_THREE = _OF_TWO | {"bn3": BatchNorm2d}


def _finish(block: Any, norm: nn.Module, y: Tensor, x: Tensor) -> Any:
    shortcut = x if block.downsample is None else block.downsample(x)
    return norm(y, shortcut if shortcut.dtype is y.dtype else shortcut.to(y.dtype), relu=True)


def _as(kind: type, block: nn.Module) -> nn.Module:
    plain = copy.copy(block)
    plain.__class__ = kind
    return plain


class BasicBlock(resnet.BasicBlock):
    def forward(self, x: Tensor) -> Any:
        if not can_fuse(self, x, _OF_TWO):
            return super().forward(x)
        y = self.bn1(self.conv1(x), relu=True)
        return _finish(self, self.bn2, self.conv2(y), x)

    def __prepare_scriptable__(self) -> nn.Module:
        return _as(resnet.BasicBlock, self)


class Bottleneck(resnet.Bottleneck):
    def forward(self, x: Tensor) -> Any:
        if not can_fuse(self, x, _OF_THREE):
            return super().forward(x)
        y = self.bn1(self.conv1(x), relu=True)
        y = self.bn2(self.conv2(y), relu=True)
        return _finish(self, self.bn3, self.conv3(y), x)

    def __prepare_scriptable__(self) -> nn.Module:
        return _as(resnet.Bottleneck, self)
