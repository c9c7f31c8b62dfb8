"""The C interface of libgpuwhy_norm.so. The structures are those of norm/include/gpuwhy."""

import ctypes
import functools
from ctypes import byref, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from gpuwhy._install import Error, library_path

FORWARD, BACKWARD, EVALUATION = range(3)
NO_MEETING, CLUSTER, GRID, GRID_TWO_LEVEL, TWO_PASS = range(5)
ANY = -1
STREAMS = 32  # Among the cache hints.


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Layer(ctypes.Structure):
    _fields_ = _fields(
        (c_int64, "rows"),
        (c_int, "channels type parameter_type training relu"),
        (c_void_p, "input weight bias mean inverse_std workspace"),
        (c_size_t, "workspace_bytes"),
        (c_void_p, "stream"),
    )


class Forward(ctypes.Structure):
    _fields_ = _fields(
        (c_void_p, "output residual running_mean running_variance batches_seen"),
        (c_float, "momentum epsilon"),
    )


class Backward(ctypes.Structure):
    _fields_ = _fields(
        (c_void_p, "grad_output grad_input grad_weight grad_bias output grad_residual")
    )


class Options(ctypes.Structure):
    _fields_ = _fields(
        (c_int, "persistent spare_sms meeting lanes parts depth register_batches cache_hints")
    )

    def __init__(self, **choices: int) -> None:
        super().__init__(1, 0, ANY, ANY, ANY, ANY, ANY, ANY)
        for name, value in choices.items():
            setattr(self, name, value)


class Problem(ctypes.Structure):
    _fields_ = _fields((c_int64, "rows"), (c_int, "channels type direction residual alignment"))


class Plan(ctypes.Structure):
    _fields_ = _fields(
        (c_int, "meeting access_bytes lanes thread_rows tiles tiles_at_once waves parts part_rows"),
        (c_int, "batches register_batches shared_batches depth cache_hints shared_bytes"),
        (c_int, "streamed_batches"),
        (c_double, "reread_share estimate_ns"),
    )


@functools.cache
def _load() -> ctypes.CDLL:
    path = library_path("libgpuwhy_norm.so")
    library = ctypes.CDLL(str(path))
    structures = (Layer, Forward, Backward, Options, Problem, Plan)
    if library.gpuwhy_norm_structure_bytes() != sum(map(ctypes.sizeof, structures)):
        raise Error(f"{path} is from another version of gpuwhy")
    for name in ("workspace_bytes", "forward", "backward", "plans", "explain"):
        getattr(library, f"gpuwhy_norm_{name}").restype = c_char_p
    return library


def _check(error: bytes | None) -> None:
    if error is not None:
        raise Error(f"gpuwhy.norm: {error.decode()}")


def workspace_bytes(channels: int) -> int:
    size = c_size_t()
    _check(_load().gpuwhy_norm_workspace_bytes(channels, byref(size)))
    return size.value


def forward(layer: Layer, call: Forward, options: Options) -> None:
    _check(_load().gpuwhy_norm_forward(byref(layer), byref(call), byref(options)))


def backward(layer: Layer, call: Backward, options: Options) -> None:
    _check(_load().gpuwhy_norm_backward(byref(layer), byref(call), byref(options)))


def plans(problem: Problem, options: Options, most: int = 4096) -> list[Plan]:
    """The fastest by estimate first."""
    found, count = (Plan * most)(), c_size_t(most)
    _check(_load().gpuwhy_norm_plans(byref(problem), byref(options), found, byref(count)))
    return list(found[: count.value])


def explain(problem: Problem, options: Options) -> str:
    text = c_char_p()
    _check(_load().gpuwhy_norm_explain(byref(problem), byref(options), byref(text)))
    return (text.value or b"").decode()
