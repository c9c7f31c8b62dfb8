"""What users call. What the kernels do not suit goes to PyTorch, with its results and errors."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from gpuwhy.norm import _autograd, _kernels, _library

Model = TypeVar("Model", bound=nn.Module)


def _suits(x: Tensor, parameters: tuple[Tensor | None, ...]) -> bool:
    if not (
        x.device.type == _kernels.DEVICE_TYPE
        and x.dtype in _kernels.TYPES
        and x.dim() == 4
        and x.numel() > x.shape[1]
        and not torch._C._are_functorch_transforms_active()
        # With dynamic shapes, torch.compile can deny that a convolution's output is contiguous.
        and (x.stride(1) == 1 or x.is_contiguous(memory_format=torch.channels_last))
        and (torch.compiler.is_compiling() or (type(x) is Tensor and not torch.jit.is_tracing()))
    ):
        return False
    device, shape, dtype = x.device, (x.shape[1],), None
    for tensor in parameters:
        if tensor is None:
            continue
        dtype = dtype or tensor.dtype
        if tensor.dtype != dtype or tensor.device != device or tensor.shape != shape:
            return False
        if not tensor.is_contiguous():
            return False
    return dtype is None or dtype in _kernels.TYPES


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
    suits = _suits(x, (weight, bias, running_mean, running_var))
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
            (residual.shape, residual.dtype, residual.device) == (x.shape, x.dtype, x.device)
        )
        tensors = (x, weight, bias, residual if fused else None, running_mean, running_var, counter)
        compiling = torch.compiler.is_compiling()
        apply = _autograd.BatchNorm.apply if compiling else _autograd.apply_eagerly
        y = apply(*tensors, training, momentum, eps, relu and fused)
        if fused:
            return y
    if residual is not None:
        y = y + residual
    return y.relu() if relu else y


class BatchNorm2d(nn.BatchNorm2d):
    """torch.nn.BatchNorm2d, which can also add a residual and apply a ReLU."""

    relu = False

    def __init__(self, *arguments: Any, relu: bool = False, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.relu = relu

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}{', relu=True' if self.relu else ''}"

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        self._check_input_dim(input)
        tracking = self.training and self.track_running_stats
        counter = self.num_batches_tracked if tracking else None
        momentum = self.momentum
        if momentum is None:
            momentum = 0.0 if counter is None else 1 / (float(counter) + 1)
        running_mean, running_var = self.running_mean, self.running_var
        if self.training and not tracking:
            running_mean = running_var = None
        return batch_norm(
            input,
            running_mean,
            running_var,
            self.weight,
            self.bias,
            self.training or (running_mean is None and running_var is None),
            momentum,
            self.eps,
            relu=self.relu,
            residual=residual,
            num_batches_tracked=counter,
        )


def convert(model: Model) -> Model:
    """Turns each torch.nn.BatchNorm2d into ours, in place, and returns the model.

    Parameters, buffers and hooks stay the same objects. Subclasses are left alone.
    """
    for module in model.modules():
        if type(module) is nn.BatchNorm2d:
            module.__class__ = BatchNorm2d
    return model


def configure(*, persistent: bool = True, spare_sms: int = 0) -> None:
    """Sets, for the whole process, how much of the GPU a kernel may wait for."""
    _kernels.options = _library.Options(persistent=persistent, spare_sms=spare_sms)


def explain(input: Tensor, *, backward: bool = False, residual: bool = False) -> str:
    """How a training pass over that tensor is run on its GPU, and why."""
    if not _suits(input, ()):
        return "PyTorch runs it: the kernels take channels-last fp32, fp16 or bf16 on a GPU\n"
    address = input.data_ptr() | 16
    problem = _library.Problem(
        input.numel() // input.shape[1],
        input.shape[1],
        _kernels.TYPES[input.dtype],
        _library.BACKWARD if backward else _library.FORWARD,
        residual,
        address & -address,
    )
    with torch.cuda.device(input.get_device()):
        return _library.explain(problem, _kernels.options)
