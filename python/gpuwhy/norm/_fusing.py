"""When a block's layers may be run as one."""

from typing import Any

from torch import Tensor, fx, nn
from torch.nn.modules import module as everywhere


def can_fuse(block: nn.Module, x: Tensor, kinds: dict[str, type]) -> bool:
    """Whether the named layers are of exactly those types, and nothing watches them."""
    if isinstance(x, fx.Proxy) or x.dim() != 4:
        return False
    if everywhere._global_forward_pre_hooks or everywhere._global_forward_hooks:
        return False
    if everywhere._global_backward_pre_hooks or everywhere._global_backward_hooks:
        return False
    return all(_is_untouched(block._modules.get(name), kind) for name, kind in kinds.items())


def _is_untouched(layer: Any, kind: Any) -> bool:
    """Offloading, for one, gives a layer a `forward` of its own."""
    return type(layer) is kind and not (
        "forward" in layer.__dict__
        or layer._forward_pre_hooks
        or layer._forward_hooks
        or layer._backward_pre_hooks
        or layer._backward_hooks
    )
