"""Geometry: how each operand's memory maps to rows and columns, whatever its shape and strides."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..ir.extent import PRIMARY, Extent, size_of
from ..ir.program import Role

# Of windows that slide over an image, the next is as near as the next column, and a small one's own runs are short.
# Across windows, a maximum of 6x6 bytes is 20 times as quick as along them, and one of 15x15 floats ties.
SMALL_WINDOW_BYTES = 1024


class Strided(Protocol):
    """What rowwise needs to know of an array in order to plan a call. Strides are in bytes."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...


class Dim(NamedTuple):
    size: int
    stride: int  # In bytes; 0 where the operand is broadcast.


class Operand(NamedTuple):
    """An array as rows and columns. Each is numbered in C order over its dims, of which there is at least one."""

    dtype: np.dtype
    rows: tuple[Dim, ...]
    columns: tuple[Dim, ...]


def merge_dims(dims: Iterable[Dim]) -> tuple[Dim, ...]:
    """The fewest dims that visit the same addresses in the same order."""
    merged: list[Dim] = []
    for dim in dims:
        if dim.size == 1:
            continue
        if merged and merged[-1].stride == dim.size * dim.stride:
            dim = Dim(merged.pop().size * dim.size, dim.stride)
        merged.append(dim)
    return tuple(merged) or (Dim(1, 0),)


def spanned_axes(role: Role, ndim: int, axes: tuple[int, ...]) -> tuple[int, ...]:
    """The primary's axes that an argument of this role is broadcast to, where `axes` are reduced."""
    if role is Role.ELEMENT:
        return tuple(range(ndim))
    if role is Role.PER_ROW:
        return tuple(axis for axis in range(ndim) if axis not in axes)
    return axes if role is Role.PER_COLUMN else ()


def memory_order(array: Strided) -> list[int]:
    """The axes from the outermost in memory to the innermost. One whose stride says nothing keeps its place."""
    order = list(range(len(array.shape)))
    telling = [axis for axis in order if array.shape[axis] > 1 and array.strides[axis]]
    for place, axis in zip(telling, sorted(telling, key=lambda axis: -abs(array.strides[axis])), strict=True):
        order[place] = axis
    return order


class Layout:
    """The rows and columns of one call."""

    def __init__(self, primary: Strided, axes: tuple[int, ...], columns_in_any_order: bool) -> None:
        self.shape = primary.shape
        self.axes = axes
        self.order = memory_order(primary)
        self.kept_axes = spanned_axes(Role.PER_ROW, len(self.shape), axes)
        # Rows are independent, so they are always visited in memory order.
        self.row_axes = [axis for axis in self.order if axis not in axes]
        self.column_axes = [axis for axis in self.order if axis in axes] if columns_in_any_order else list(axes)
        self.row_count = math.prod(self.shape[axis] for axis in self.kept_axes)
        self.length = math.prod(self.shape[axis] for axis in axes)
        self.rows_are_adjacent = self._rows_are_adjacent(primary)

    def _rows_are_adjacent(self, primary: Strided) -> bool:
        """Whether the next row lies nearer than the next column. The number of rows has no say, as it would in bits."""
        columns = merge_dims(Dim(self.shape[a], primary.strides[a]) for a in self.column_axes)
        column_stride = abs(columns[-1].stride)
        row_strides = [abs(primary.strides[axis]) for axis in self.kept_axes if primary.strides[axis]]
        slides = len(columns) > 1 and all(abs(each.stride) in row_strides for each in columns)
        if slides and self.length * primary.dtype.itemsize <= SMALL_WINDOW_BYTES:
            return True
        return column_stride > primary.dtype.itemsize and min(row_strides, default=column_stride) < column_stride

    def as_one_row(self) -> "Layout":
        """The same elements, in memory order."""
        whole = copy.copy(self)
        whole.axes, whole.kept_axes, whole.row_axes, whole.column_axes = tuple(sorted(self.order)), (), [], self.order
        whole.row_count, whole.length, whole.rows_are_adjacent = 1, self.row_count * self.length, False
        return whole

    def resized_to(self, extent: Extent) -> int | None:
        """The columns of an extent, unless they are as many as the primary's."""
        return None if extent == PRIMARY or (size := size_of(extent, self.length)) == self.length else size

    def table(self, array: Strided) -> Operand:
        """An array that every row reads whole."""
        return Operand(array.dtype, (Dim(self.row_count, 0),), merge_dims(map(Dim, array.shape, array.strides)))

    def operand(self, array: Strided, axes: Sequence[int], extent: Extent = PRIMARY) -> Operand:
        """`array`, whose dims are the last of `axes`. With another extent than the primary's, it has one column dim."""
        length = self.resized_to(extent)
        dims = zip(reversed(axes), reversed(array.shape), reversed(array.strides), strict=False)
        strides = {axis: stride for axis, size, stride in dims if size != 1}
        rows = [Dim(self.shape[axis], strides.get(axis, 0)) for axis in self.row_axes]
        sizes = self.shape if length is None else [length] * len(self.shape)
        columns = [Dim(sizes[axis], strides.get(axis, 0)) for axis in self.column_axes]
        return Operand(array.dtype, merge_dims(rows), merge_dims(columns))
