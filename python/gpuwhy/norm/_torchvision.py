"""torchvision's residual blocks, with each ReLU and the sum fused into the norm before them.

Tools that split or shard a model look for the classes' names. TorchScript compiles only the
last branches, and cannot call a base class.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import resnet

from gpuwhy.norm._fusing import can_fuse
from gpuwhy.norm._module import BatchNorm2d

_OF_TWO = {"bn1": BatchNorm2d, "bn2": BatchNorm2d, "relu": nn.ReLU}
_OF_THREE = _OF_TWO | {"bn3": BatchNorm2d}


def _finish(block: Any, norm: nn.Module, y: Tensor, x: Tensor) -> Any:
    shortcut = x if block.downsample is None else block.downsample(x)
    return norm(y, shortcut if shortcut.dtype is y.dtype else shortcut.to(y.dtype), relu=True)


class BasicBlock(resnet.BasicBlock):
    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            if not can_fuse(self, x, _OF_TWO):
                return resnet.BasicBlock.forward(self, x)
            y = self.bn1(self.conv1(x), relu=True)
            return _finish(self, self.bn2, self.conv2(y), x)
        else:
            y = self.relu(self.bn1(self.conv1(x)))
            y = self.bn2(self.conv2(y))
            y += x if self.downsample is None else self.downsample(x)
            return self.relu(y)


class Bottleneck(resnet.Bottleneck):
    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            if not can_fuse(self, x, _OF_THREE):
                return resnet.Bottleneck.forward(self, x)
            y = self.bn1(self.conv1(x), relu=True)
            y = self.bn2(self.conv2(y), relu=True)
            return _finish(self, self.bn3, self.conv3(y), x)
        else:
            y = self.relu(self.bn1(self.conv1(x)))
            y = self.relu(self.bn2(self.conv2(y)))
            y = self.bn3(self.conv3(y))
            y += x if self.downsample is None else self.downsample(x)
            return self.relu(y)
