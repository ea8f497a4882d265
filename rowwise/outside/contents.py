"""The values in an array, a tensor or a table, in a form that can be kept and compared."""

import array
import ctypes
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .libraries import package_of

# Every call reads up to this much of an array. Of a larger array, only a sample is read.
MAX_COMPARED_BYTES = 1 << 20
SAMPLED_ELEMENTS = 1024

Reader = Callable[[Any], Hashable]
GEOMETRY = frozenset({"dtype", "itemsize", "nbytes", "ndim", "shape", "size"})


def reader_for(value: Any) -> Reader | None:
    """What reads the contents of values of this kind. None if it is no array."""
    kind = type(value)
    if issubclass(kind, np.ndarray | np.void | bytearray | memoryview | array.array):
        return _of_array
    if (torch := sys.modules.get("torch")) and issubclass(kind, getattr(torch, "Tensor", ())):
        return _of_tensor
    if package_of(kind) == "pandas" and hasattr(kind, "iloc"):
        return _of_table
    return None


def geometry(value: Any) -> Hashable:
    return value.shape, value.dtype


def is_sampled(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.nbytes > MAX_COMPARED_BYTES


def bytes_kept_alive(value: Any) -> int:
    while issubclass(type(value), np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    if reader_for(value) is _of_tensor:
        return int(value.numel() * value.element_size())
    return value.nbytes if issubclass(type(value), np.ndarray) else 0


def _of_array(values: Any) -> Hashable:
    values = np.asarray(values)
    shape, dtype = values.shape, values.dtype
    if values.nbytes > MAX_COMPARED_BYTES:
        values = values.flat[_sample(values.size)]
    # An object array's bytes are addresses, which other objects may come to have.
    return shape, dtype, repr(values.tolist()) if dtype.hasobject else values.tobytes()


def _sample(count: int) -> np.ndarray:
    return np.arange(SAMPLED_ELEMENTS) * (count - 1) // (SAMPLED_ELEMENTS - 1)


def _of_tensor(tensor: Any) -> Hashable:
    torch = sys.modules["torch"]
    wants_gradient = tensor.requires_grad and torch.is_grad_enabled()
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout is not torch.strided:
        return wants_gradient, _version(tensor)
    described = wants_gradient, tensor.shape, tensor.stride(), tensor.dtype
    if not (tensor.is_cpu and tensor.numel() and tensor.untyped_storage().nbytes()):
        return *described, tensor.data_ptr(), _version(tensor)
    # The version does not count writes through `.data`. Unlike `.numpy()`, an address leaves the storage resizable.
    count = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    width = tensor.element_size()
    if count * width <= MAX_COMPARED_BYTES:
        return *described, ctypes.string_at(tensor.data_ptr(), count * width)
    memory = (ctypes.c_char * (count * width)).from_address(tensor.data_ptr())
    return *described, _version(tensor), _of_array(np.frombuffer(memory, f"V{width}"))


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _of_table(table: Any) -> Hashable:
    rows = table.iloc[_sample(len(table))] if table.size * 8 > MAX_COMPARED_BYTES else table
    return table.shape, *(_of_array(each.to_numpy()) for each in (rows, *rows.axes))
