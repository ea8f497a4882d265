"""Tensors as the rest of rowwise reads them: as NumPy arrays over the same memory, or by their geometry alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import bad_call
from ...ir.dtypes import STORAGE_DTYPES, numpy_dtype

_NUMPY_DTYPES = {getattr(torch, name): numpy_dtype(name) for name in STORAGE_DTYPES}
# PyTorch converts only NumPy's own dtypes, so these travel as integers of their size.
_CARRIERS = {torch.bfloat16: torch.int16, torch.float8_e4m3fn: torch.int8}
_CARRIED = {_NUMPY_DTYPES[dtype]: dtype for dtype in _CARRIERS}
CONTAINERS = (tuple, list, dict)


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    """Those inside containers, such as `out=`, included."""
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif isinstance(value, CONTAINERS):
            tensors += tensors_in(value.values() if isinstance(value, dict) else value)
    return tensors


def checked_dtype(tensor: Tensor) -> np.dtype:
    if tensor.dtype not in _NUMPY_DTYPES or tensor.layout is not torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else f"{tensor.layout} {tensor.dtype}"
        message = f"rowwise works on dense tensors of bools, integers and real floats, not on a {kind} tensor"
        raise bad_call(TypeError, f"{message}: convert it with .to_dense() or .float()")
    return _NUMPY_DTYPES[tensor.dtype]


def as_array(tensor: Tensor) -> np.ndarray:
    dtype = checked_dtype(tensor)
    if not tensor.is_cpu:
        raise bad_call(ValueError, f"rowwise runs on CPU and CUDA tensors, not on {tensor.device}")
    carrier = _CARRIERS.get(tensor.dtype)
    if carrier:
        return tensor.view(carrier).numpy().view(dtype)
    # Forcing takes a microsecond. It detaches, and copies only a tensor whose negation is still pending.
    return tensor.numpy(force=tensor.is_neg() or (tensor.requires_grad and torch.is_grad_enabled()))


def as_tensor(result: np.ndarray | np.generic) -> Tensor:
    array = np.asarray(result)
    if dtype := _CARRIED.get(array.dtype):
        return torch.from_numpy(array.view(_NUMPY_DTYPES[_CARRIERS[dtype]])).view(dtype)
    return torch.from_numpy(array)


def mark_written(out: Tensor) -> Tensor:
    """So that autograd refuses a backward pass which saved the old values."""
    if not out.is_inference():
        torch.autograd.graph.increment_version(out)
    return out


class Described:
    """A tensor's geometry, in NumPy's terms. The tensor may be a fake one, with symbolic sizes.

    A built-in broadcasts and transposes its arguments before it is traced. Here, autograd sees it do so.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.dtype, self.shape = tensor, checked_dtype(tensor), tuple(tensor.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride * self.dtype.itemsize for stride in self.tensor.stride())

    def broadcast_to(self, shape: tuple[int, ...]) -> "Described":
        return Described(self.tensor.expand(shape))

    def transpose(self, axes: Any) -> "Described":
        return Described(self.tensor.permute(*map(int, axes)))
