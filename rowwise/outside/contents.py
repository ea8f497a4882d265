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


def keeps_beside(value: Any, name: str) -> bool:
    """Whether this attribute of a tensor or a table is no part of its values."""
    reader = reader_for(value)
    return (reader is _of_table and name == "attrs") or (reader is _of_tensor and name == "grad" and value.is_leaf)


def bytes_in(read: Hashable) -> int:
    """Of what a reader has given."""
    if type(read) is tuple:
        return sum(map(bytes_in, read))
    return len(read) if isinstance(read, bytes | str) else 0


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
    dtypes = list(table.dtypes) if table.ndim == 2 else [table.dtype]
    row_bytes = sum(getattr(dtype, "itemsize", 8) for dtype in dtypes)
    is_large = len(table) > SAMPLED_ELEMENTS and len(table) * row_bytes > MAX_COMPARED_BYTES
    rows = table.iloc[_sample(len(table))] if is_large else table
    # As one array, columns of several dtypes would have an object made for each element.
    if table.ndim == 2 and len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype):
        return table.shape, _of_array(rows.to_numpy()), *map(_of_column, rows.axes)
    columns = [rows] if table.ndim == 1 else [column for _, column in rows.items()]
    return table.shape, *map(_of_column, (*columns, *rows.axes))


def _of_column(column: Any) -> Hashable:
    """Or of an index."""
    if type(column).__name__ == "MultiIndex":
        return *map(_of_array, column.codes), *map(_of_column, column.levels)
    if type(column).__name__ == "RangeIndex":
        return column.start, column.stop, column.step
    if isinstance(column.dtype, np.dtype):
        return _of_array(column.to_numpy())
    values = column.array
    if hasattr(values, "categories"):
        return values.ordered, _of_array(values.codes), _of_column(values.categories)
    return column.dtype, _of_array(getattr(values, "asi8", values))  # Times are read as numbers.
