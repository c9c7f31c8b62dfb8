"""The functions. What the kernels do not suit goes to PyTorch, with its results and errors."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gpuwhy.norm import _autograd, _kernels, _library

SMALLEST_EPS = torch.finfo(torch.float32).tiny
PLAIN = (Tensor, nn.Parameter)


def _is_plain(tensor: Tensor) -> bool:
    """A subclass may have no memory of its own, or give operators another meaning."""
    return type(tensor) in PLAIN or torch.compiler.is_compiling()


def is_channels_last(x: Tensor) -> bool:
    # With dynamic shapes, torch.compile can deny that a convolution's output is contiguous.
    return bool(x.stride(1) == 1 or x.is_contiguous(memory_format=_kernels.LAST[x.dim()]))


def _suits(x: Tensor, parameters: tuple[Tensor | None, ...]) -> bool:
    device = x.device
    if not (
        x.dtype in _kernels.TYPES
        and not _autograd.is_transforming()
        and (type(x) in PLAIN or _is_plain(x))
        and _kernels.runs_on(device)
        and is_channels_last(x)
    ):
        return False
    shape, dtype = (x.shape[1],), None
    for tensor in parameters:
        if tensor is None:
            continue
        dtype = dtype or tensor.dtype
        if tensor.dtype is not dtype or tensor.device != device or tensor.shape != shape:
            return False
        if not (tensor.is_contiguous() and (type(tensor) in PLAIN or _is_plain(tensor))):
            return False
    return dtype is None or dtype in _kernels.TYPES


def _suits_batches(x: Tensor, parameters: tuple[Tensor | None, ...]) -> bool:
    return x.dim() == 4 and _suits(x, parameters) and x.numel() > x.shape[1]


def _suits_groups(x: Tensor, groups: int, parameters: tuple[Tensor | None, ...]) -> bool:
    if not (x.dim() in _kernels.LAST and _suits(x, parameters) and groups > 0):
        return False
    samples, channels = x.shape[:2]
    return bool(
        channels % groups == 0 and x.numel() > samples * groups and samples * channels < 1 << 28
    )


def _apply(function: Any, inputs: tuple[Tensor | None, ...], others: tuple[Any, ...]) -> Tensor:
    """`others` have no gradient, and autograd spends time on each argument that it sees."""
    if torch.compiler.is_compiling():
        y: Tensor = function.apply(*inputs, *others)
        return y
    _kernels.keep_clear_of_peers()
    return _autograd.eagerly(function)(*inputs, others)


def finish(y: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    """What the kernels fuse, in PyTorch's own operators."""
    if residual is not None:
        y = y + residual
    return y.relu() if relu else y


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    relu: bool = False,
    residual: Tensor | None = None,
    num_batches_tracked: Tensor | None = None,
) -> Tensor:
    """torch.nn.functional.batch_norm, then adding `residual`, then a ReLU.

    Training adds one to `num_batches_tracked`.
    """
    x, counter = input, num_batches_tracked if training else None
    suits = eps >= SMALLEST_EPS and _suits_batches(x, (weight, bias, running_mean, running_var))
    suits = suits and (running_mean is None) == (running_var is None)
    suits = suits and (training or running_mean is not None)
    if counter is not None and not (
        suits and (counter.dtype, counter.device, counter.numel()) == (torch.int64, x.device, 1)
    ):
        counter.add_(1)
        counter = None
    if not suits:
        y = functional.batch_norm(
            x, running_mean, running_var, weight, bias, training, momentum, eps
        )
    else:
        fused = residual is None or (
            _is_plain(residual)
            and (residual.shape, residual.dtype, residual.device) == (x.shape, x.dtype, x.device)
        )
        state = (running_mean, running_var, counter, training, momentum, eps, relu and fused)
        y = _apply(_autograd.BatchNorm, (x, weight, bias, residual if fused else None), state)
        if fused:
            return y
    return finish(y, residual, relu)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    silu: bool = False,
) -> Tensor:
    """torch.nn.functional.group_norm, then a SiLU. Autocast makes it fp32, as it does PyTorch's."""
    if torch.is_autocast_enabled() and input.device.type == _kernels.DEVICE_TYPE:
        input, weight, bias = (
            each.float() if each is not None and each.dtype in _kernels.TYPES else each
            for each in (input, weight, bias)
        )
    return group_norm_in_its_type(input, num_groups, weight, bias, eps, silu)


def group_norm_in_its_type(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, silu: bool
) -> Tensor:
    if eps >= SMALLEST_EPS and _suits_groups(x, groups, (weight, bias)):
        return _apply(_autograd.GroupNorm, (x, weight, bias), (groups, eps, silu))
    y = functional.group_norm(x, groups, weight, bias, eps)
    return functional.silu(y) if silu else y


def configure(*, persistent: bool | None = None, spare_sms: int = 0) -> None:
    """Sets, for the whole process, how much of the GPU a kernel may wait for.

    With neither, kernels are persistent unless torch.distributed is initialised.
    """
    if persistent is None and spare_sms == 0:
        _kernels.options.choose()
    else:
        _kernels.options.choose(persistent=persistent is None or persistent, spare_sms=spare_sms)


def explain(
    input: Tensor, *, backward: bool = False, residual: bool = False, groups: int = 0
) -> str:
    """How a training pass over that tensor is run on its GPU, and why.

    With `groups`, for group normalisation.
    """
    if not (_suits_groups(input, groups, ()) if groups else _suits_batches(input, ())):
        return "PyTorch runs it: the kernels take channels-last fp32, fp16 or bf16 on a GPU\n"
    address = input.data_ptr() | 16
    samples = input.shape[0] if groups else 1
    problem = _library.Problem(
        input.numel() // input.shape[1] // samples,
        input.shape[1],
        _kernels.TYPES[input.dtype],
        _library.BACKWARD if backward else _library.FORWARD,
        residual,
        address & -address,
        samples,
        groups,
    )
    _kernels.keep_clear_of_peers()
    with torch.cuda.device(input.get_device()):
        return _library.explain(problem, _kernels.options)
