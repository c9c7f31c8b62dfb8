"""The native functions on tensors, and the same as operators that torch.compile can place.

Callers have checked devices, types and sizes.
"""

import ctypes
import functools
import warnings
from types import SimpleNamespace
from typing import Any, List  # noqa: UP035

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.function import BackwardCFunction

from gpuwhy._install import Error
from gpuwhy.norm import _library

DEVICE_TYPE = "cuda"
TYPES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}
LAST = {4: torch.channels_last, 5: torch.channels_last_3d}

Tensors = List[Tensor]  # noqa: UP006, since PyTorch 2.5 reads no other spelling.

options = _library.Options()  # Read at each launch.


@functools.cache
def _opens(device: torch.device) -> bool:
    if device.type != DEVICE_TYPE:
        return False
    with torch.cuda.device(-1 if device.index is None else device.index):
        reason = _library.why_unusable()
    if reason:
        warnings.warn(f"gpuwhy.norm leaves its layers to PyTorch: {reason}", stacklevel=1)
    return not reason


@torch.compiler.assume_constant_result
def runs_on(device: torch.device) -> Any:
    """The GPU or its driver may be too old, or not NVIDIA's."""
    return _opens(device)


def keep_clear_of_peers() -> None:
    """A grid that needs every SM never starts beside a receive that waits for its result."""
    if not options.chosen and torch.distributed.is_available():
        options.persistent = not torch.distributed.is_initialized()


def device_functions() -> dict[str, Any]:
    return {
        "stream_of": torch._C._cuda_getCurrentRawStream,
        "exchange_device": torch._C._cuda_exchangeDevice,
        "restore_device": torch._C._cuda_maybeExchangeDevice,
        "allocate": torch._C._cuda_cudaCachingAllocator_raw_alloc,
        "release": torch._C._cuda_cudaCachingAllocator_raw_delete,
    }


@functools.cache
def native() -> SimpleNamespace:
    """The functions of norm/src/torch/binding.cpp, which call these and nothing else."""
    torch_c = torch._C
    names = SimpleNamespace(
        none=None,
        error=Error,
        options=ctypes.addressof(options),
        tensor=Tensor,
        types=tuple(TYPES),
        as_floats={"dtype": torch.float32},
        formats=tuple({"memory_format": format} for format in LAST.values()),
        empty_like=torch.empty_like,
        new_empty=Tensor.new_empty,
        contiguous=Tensor.contiguous,
        has_storage=torch_c._has_storage,
        node=BackwardCFunction,
        python_backward=BackwardCFunction.apply,
        forward_level=functools.partial(getattr, forward_ad, "_current_level"),
        transformations=(
            torch.is_grad_enabled,
            torch_c._are_functorch_transforms_active,
            torch_c._is_tracing,
            torch_c._len_torch_dispatch_stack,
            functools.partial(
                torch_c._dispatch_tls_is_dispatch_key_included, torch_c.DispatchKey.PreDispatch
            ),
        ),
        **device_functions(),
    )
    _library.load().gpuwhy_norm_bind(ctypes.py_object(names))
    return names


def _like(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=LAST[x.dim()])


def _present(*tensors: Tensor | None) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]


@torch.library.custom_op(
    "gpuwhy::batch_norm", mutates_args=("running_mean", "running_var", "batches_seen")
)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    batches_seen: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    relu: bool,
) -> tuple[Tensor, Tensor]:
    """The output, and the mean and inverse standard deviation that were used, as two rows."""
    tensors = (x, weight, bias, residual, running_mean, running_var, batches_seen)
    keep_clear_of_peers()
    y, statistics = native().batch_norm(*tensors, training, momentum, eps, relu)
    return y, statistics


@batch_norm.register_fake
def _(x: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return _like(x), x.new_empty((2, x.shape[1]), dtype=torch.float32)


@torch.library.custom_op("gpuwhy::batch_norm_backward", mutates_args=())
def batch_norm_backward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output: Tensor | None,
    grad: Tensor,
    statistics: Tensor,
    training: bool,
    relu: bool,
) -> Tensors:
    """The gradients of x, and of the weight, bias and residual where those have one.

    `output` is given where a ReLU followed a residual.
    """
    tensors = (x, weight, bias, output, grad, statistics)
    return _present(*native().batch_norm_backward(*tensors, training, relu))


@batch_norm_backward.register_fake
def _(x: Tensor, weight: Any, bias: Any, output: Any, *_: Any) -> list[Tensor]:
    results = [_like(x), *map(torch.empty_like, _present(weight, bias))]
    return results if output is None else [*results, _like(x)]


@torch.library.custom_op("gpuwhy::group_norm", mutates_args=())
def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float, silu: bool
) -> tuple[Tensor, Tensor]:
    """The output, and each sample's and group's mean and inverse standard deviation."""
    keep_clear_of_peers()
    y, statistics = native().group_norm(x, weight, bias, groups, eps, silu)
    return y, statistics


@group_norm.register_fake
def _(x: Tensor, weight: Any, bias: Any, groups: int, *_: Any) -> tuple[Tensor, Tensor]:
    return _like(x), x.new_empty((2, x.shape[0], groups), dtype=torch.float32)


@torch.library.custom_op("gpuwhy::group_norm_backward", mutates_args=())
def group_norm_backward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    grad: Tensor,
    statistics: Tensor,
    silu: bool,
    of_parameters: bool,
) -> Tensors:
    """The gradient of x and, if asked, those of the weight and bias where there are any."""
    tensors = (x, weight, bias, grad, statistics)
    return _present(*native().group_norm_backward(*tensors, silu, of_parameters))


@group_norm_backward.register_fake
def _(
    x: Tensor, weight: Any, bias: Any, grad: Any, statistics: Any, silu: bool, of_parameters: bool
) -> list[Tensor]:
    return [_like(x), *map(torch.empty_like, _present(weight, bias) if of_parameters else [])]
