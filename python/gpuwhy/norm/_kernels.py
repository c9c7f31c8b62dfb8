"""The library's two calls on tensors, and as operators that torch.compile can place in a graph.

Callers have checked devices, types and sizes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpuwhy.norm import _library

DEVICE_TYPE = "cuda"
TYPES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}
LAST = torch.channels_last

options = _library.Options()
_workspace_bytes: dict[tuple[int, int], int] = {}


def _address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else int(tensor.data_ptr())


def _launch(
    function: Callable[[_library.Layer, Any, _library.Options], None],
    call: _library.Forward | _library.Backward,
    x: Tensor,
    parameters: tuple[Tensor | None, ...],  # Weight, bias, and any others of their type.
    statistics: Tensor,
    training: bool,
    relu: bool,
) -> None:
    device, channels = x.get_device(), x.shape[1]
    if device >= 0 and device != torch._C._cuda_getDevice():
        with torch.cuda.device(device):
            return _launch(function, call, x, parameters, statistics, training, relu)
    size = _workspace_bytes.get((device, channels))
    if size is None:
        size = _workspace_bytes[device, channels] = _library.workspace_bytes(channels)
    workspace = x.new_empty(size, dtype=torch.uint8)
    layer = _library.Layer(
        x.numel() // channels,
        channels,
        TYPES[x.dtype],
        next((TYPES[tensor.dtype] for tensor in parameters if tensor is not None), 0),
        training,
        relu,
        x.data_ptr(),
        _address(parameters[0]),
        _address(parameters[1]),
        statistics.data_ptr(),
        statistics.data_ptr() + 4 * channels,
        workspace.data_ptr(),
        size,
        torch._C._cuda_getCurrentRawStream(device) if device >= 0 else None,
    )
    function(layer, call, options)


def _forward_results(x: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    statistics = x.new_empty((2, x.shape[1]), dtype=torch.float32)
    return torch.empty_like(x, memory_format=LAST), statistics


def forward(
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
    x = x.contiguous(memory_format=LAST)
    residual = None if residual is None else residual.contiguous(memory_format=LAST)
    y, statistics = _forward_results(x)
    addresses = map(_address, (y, residual, running_mean, running_var, batches_seen))
    call = _library.Forward(*addresses, momentum, eps)
    _launch(_library.forward, call, x, (weight, bias, running_mean), statistics, training, relu)
    return y, statistics


def _backward_results(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, output: Tensor | None, *_: Any
) -> list[Tensor]:
    results = [torch.empty_like(x, memory_format=LAST)]
    results += [torch.empty_like(tensor) for tensor in (weight, bias) if tensor is not None]
    return results if output is None else [*results, torch.empty_like(x, memory_format=LAST)]


def backward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output: Tensor | None,
    grad: Tensor,
    statistics: Tensor,
    training: bool,
    relu: bool,
) -> list[Tensor]:
    """The gradients of x, and of the weight, bias and residual where those have one.

    `output` is given where a ReLU followed a residual.
    """
    x, grad = x.contiguous(memory_format=LAST), grad.contiguous(memory_format=LAST)
    output = None if output is None else output.contiguous(memory_format=LAST)
    results = _backward_results(x, weight, bias, output)
    call = _library.Backward(
        grad.data_ptr(),
        results[0].data_ptr(),
        None if weight is None else results[1].data_ptr(),
        None if bias is None else results[1 if weight is None else 2].data_ptr(),
        _address(output),
        None if output is None else results[-1].data_ptr(),
    )
    _launch(_library.backward, call, x, (weight, bias), statistics, training, relu)
    return results


forward_operator = torch.library.custom_op(
    "gpuwhy::batch_norm", forward, mutates_args=("running_mean", "running_var", "batches_seen")
)
forward_operator.register_fake(_forward_results)
backward_operator = torch.library.custom_op(
    "gpuwhy::batch_norm_backward", backward, mutates_args=()
)
backward_operator.register_fake(_backward_results)
