"""The layers of batch normalisation.

PyTorch and its libraries replace or fold whatever is a _BatchNorm, and take it to hold nothing but
a normalisation. So no layer that is one holds a ReLU: that belongs to a FusedNorm2d around it.
"""

import abc
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional

from gpuwhy._install import Error
from gpuwhy.norm._functional import batch_norm, finish

# A FusedNorm2d's child, which its state dict does not name. Distributed checkpoints and FSDP allow
# for that under this name only: under another they load the weights or the optimiser, but not both.
_CHILD = "_checkpoint_wrapped_module"
_LEARNT = frozenset(("weight", "bias"))
_HELD = frozenset(("running_mean", "running_var", "num_batches_tracked"))
# What a FusedNorm2d reads from, and writes to, the layer inside.
_NORM_ATTRIBUTES = frozenset(
    (*_LEARNT, *_HELD)
    + ("num_features", "eps", "momentum", "affine", "track_running_stats")
    + ("reset_parameters", "reset_running_stats")
)


def keep_whole_in_fx(module: nn.Module) -> None:
    """fx traces into an object from outside torch.nn, which would fix its mode for good."""
    module.__module__ = "torch.nn"


class PlainBatchNorm2d(nn.BatchNorm2d):
    """torch.nn.BatchNorm2d on our kernels. Only a caller can ask it for more."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        keep_whole_in_fx(self)

    def _tensors(self) -> tuple[Any, ...]:
        """Module.__getattr__ takes a microsecond each. Pruning and FSDP move them elsewhere."""
        learnt, held = self._parameters, self._buffers
        if not torch.compiler.is_compiling() and learnt.keys() >= _LEARNT and held.keys() >= _HELD:
            statistics = (held["running_mean"], held["running_var"], held["num_batches_tracked"])
            return learnt["weight"], learnt["bias"], statistics
        statistics = (self.running_mean, self.running_var, self.num_batches_tracked)
        return self.weight, self.bias, statistics

    def forward(self, input: Tensor, residual: Tensor | None = None, relu: bool = False) -> Tensor:
        self._check_input_dim(input)
        if torch.jit.is_scripting():
            weight, bias = self.weight, self.bias
            held = (self.running_mean, self.running_var, self.num_batches_tracked)
        else:
            weight, bias, held = self._tensors()
        counter: Tensor | None = None
        running_mean: Tensor | None = None
        running_var: Tensor | None = None
        if self.training and self.track_running_stats:
            counter = held[2]
        if not self.training or self.track_running_stats:
            running_mean, running_var = held[0], held[1]
        if self.momentum is None:
            momentum = 0.0 if counter is None else 1 / (float(counter) + 1)
        else:
            momentum = float(self.momentum)
        training = self.training or (running_mean is None and running_var is None)
        state = (running_mean, running_var, weight, bias, training, momentum, self.eps)
        if torch.jit.is_scripting():
            if counter is not None:
                counter.add_(1)
            return finish(functional.batch_norm(input, *state), residual, relu)
        else:  # TorchScript does not compile this branch.
            return batch_norm(
                input, *state, relu=relu, residual=residual, num_batches_tracked=counter
            )


class BatchNorm2d(PlainBatchNorm2d, metaclass=abc.ABCMeta):
    """torch.nn.BatchNorm2d, which can also add a residual. With a ReLU it becomes a FusedNorm2d."""

    __jit_unused_properties__ = ["relu"]

    def __init__(self, *arguments: Any, relu: bool = False, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.relu = relu

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        keep_whole_in_fx(self)
        self.relu = self.__dict__.pop("relu", False)

    @property
    def relu(self) -> bool:
        return False

    @relu.setter
    def relu(self, wanted: bool) -> None:
        if not wanted:
            return
        if type(self) is not BatchNorm2d:
            raise TypeError(
                f"{type(self).__name__} would lose its ReLU wherever batch norms are replaced: "
                "derive it from gpuwhy.norm.FusedNorm2d"
            )
        norm = PlainBatchNorm2d.__new__(PlainBatchNorm2d)
        norm.__dict__, self.__dict__ = self.__dict__, {}
        self.__class__ = FusedNorm2d
        self._hold(norm, True)


class _FusedEps(float):
    """A number that tensors refuse. Folding a layer into a convolution adds it to the variance."""

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> NoReturn:
        raise Error(
            "gpuwhy.norm: folding this layer would drop its ReLU or residual. "
            "Fold `layer.norm`, and set that to torch.nn.Identity()"
        )


def _rename(state: dict[str, Any], old: str, new: str) -> None:
    for key in [key for key in state if key.startswith(old)]:
        state[new + key.removeprefix(old)] = state.pop(key)


def _flatten_keys(_: nn.Module, state: dict[str, Any], prefix: str, __: Any) -> None:
    _rename(state, f"{prefix}{_CHILD}.", prefix)


@BatchNorm2d.register
class FusedNorm2d(nn.Module):
    """relu(self.norm(x) + residual), in one kernel for as long as `norm` is not replaced.

    It has the arguments, attributes and state dict of torch.nn.BatchNorm2d.
    """

    def __init__(self, *arguments: Any, relu: bool = False, **keywords: Any) -> None:
        self._hold(PlainBatchNorm2d(*arguments, **keywords), relu)

    def _hold(self, norm: nn.Module, relu: bool) -> None:
        super().__init__()
        self.norm, self.relu, self.training = norm, bool(relu), norm.training
        self.register_state_dict_post_hook(_flatten_keys)
        keep_whole_in_fx(self)

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        if not torch.jit.is_scripting():
            norm = self._modules[_CHILD]
            if isinstance(norm, PlainBatchNorm2d) and not norm._forward_hooks:
                return norm(input, residual=residual, relu=self.relu)
        return finish(self._checkpoint_wrapped_module(input), residual, self.relu)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.norm!r}, relu={self.relu})"

    def __getattr__(self, name: str) -> Any:
        if name not in _NORM_ATTRIBUTES:
            return super().__getattr__(_CHILD if name == "norm" else name)
        value = getattr(self.norm, name)
        return _FusedEps(value) if name == "eps" else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _NORM_ATTRIBUTES:
            super().__setattr__(_CHILD if name == "norm" else name, value)
            if name == "training":
                self.norm.training = value
        elif name in self.norm._parameters:  # functional_call puts plain tensors here.
            self.norm._parameters[name] = value
        else:
            setattr(self.norm, name, float(value) if name == "eps" else value)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        _flatten_keys(self, state, prefix, None)  # A captured graph saves the long names.
        _rename(state, prefix, f"{prefix}{_CHILD}.")
        super()._load_from_state_dict(state, prefix, *others)
