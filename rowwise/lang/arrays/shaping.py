"""The functions that give another view of the same elements, and the shapes of a body's arguments and results."""

import inspect
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ..dimensions import rank_of
from ..sizes import static_extent
from ..tape import fault, untraceable
from ..values import Row, Traced
from .array import Array, grids_of, value_of
from .grids import RAGGED, Grid, along, checked_axes, checked_axis, flattened, grid_of, is_one_run, long_axis
from .tables import ANY_RANK, N_D, any_rank, n_d


def _view(function: Callable[..., np.ndarray], *args: Any, **kwargs: Any) -> Any:
    array, *others = (bound := inspect.signature(function).bind(*args, **kwargs)).args
    return value_of(grids_of(array)[0].viewed(function, *others, **bound.kwargs))


for _function in (np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.expand_dims, np.matrix_transpose):
    ANY_RANK[_function] = partial(_view, _function)
ANY_RANK[np.linalg.matrix_transpose] = ANY_RANK[np.matrix_transpose]


def fixed_grid(value: Any, function: str) -> Grid:
    (grid,) = grids_of(value)
    if RAGGED in grid.shape:
        raise untraceable(f"{function} needs an array of a fixed shape, but this one's length depends on the data")
    return grid


@any_rank(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    """A selection stays a row, even if it has one element. As a number, that would broadcast alike."""
    return value_of(grids_of(a)[0].viewed(np.squeeze, axis))


@any_rank(np.atleast_2d)
def _atleast_2d(*arys: Any) -> Any:
    arrays = tuple(value_of(grid.viewed(np.atleast_2d)) for grid in grids_of(*arys))
    return arrays if len(arrays) > 1 else arrays[0]


@n_d(np.atleast_1d)
def _atleast_1d(*arys: Any) -> Any:
    arrays = tuple(value_of(grid.viewed(np.atleast_1d)) for grid in grids_of(*arys))
    return arrays if len(arrays) > 1 else arrays[0]


@any_rank(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    return value_of(fixed_grid(array, "np.broadcast_to").broadcast_to(sizes_of(shape)))


@any_rank(np.broadcast_arrays)
def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    grids = [fixed_grid(value_of(grid), "np.broadcast_arrays") for grid in grids_of(*args)]
    shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    return tuple(value_of(grid if grid.shape == shape else grid.broadcast_to(shape)) for grid in grids)


@any_rank(sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False) -> Any:
    grid = fixed_grid(x, "sliding_window_view")
    return value_of(grid.viewed(sliding_window_view, sizes_of(window_shape), axis))


@any_rank(np.diagonal)
def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return value_of(fixed_grid(a, "np.diagonal").viewed(np.diagonal, offset, axis1, axis2))


@any_rank(np.rot90)
def _rot90(m: Any, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Any:
    return value_of(fixed_grid(m, "np.rot90").viewed(np.rot90, k, axes))


@n_d(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = checked_axes(axis, rank_of(m))
    return value_of(grids_of(m)[0])[tuple(slice(None, None, -1 if each in axes else 1) for each in range(rank_of(m)))]


any_rank(np.flipud)(lambda m: np.flip(m, 0))
any_rank(np.fliplr)(lambda m: np.flip(m, 1))


def static_if_known(value: Any) -> Any:
    """A length is traced, but an array's shape is part of the trace anyway."""
    is_known = isinstance(value, Traced) and (extent := static_extent(value)) is not None
    return value._tape.assumptions.fixed(extent) if is_known else value


def sizes_of(shape: Any) -> tuple[int, ...]:
    return tuple(operator.index(static_if_known(size)) for size in (shape if rank_of(shape) else [shape]))


@n_d(np.ravel)
def _ravel(a: Any, order: str = "C") -> Any:
    return _reshape(a, -1, order)


@any_rank(np.reshape)
def _reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    if order not in ("C", "F", None):
        raise untraceable(f"a traced array has no order in memory for order={order!r} to follow: write 'C' or 'F'")
    (grid,) = grids_of(a)
    sizes = _ragged_sizes(grid, shape) if RAGGED in grid.shape else sizes_of(shape)
    grid = (
        _reshaped(grid.viewed(np.transpose), sizes[::-1]).viewed(np.transpose)
        if order == "F"
        else _reshaped(grid, sizes)
    )
    return value_of(grid).copy() if copy else value_of(grid)


def _ragged_sizes(grid: Grid, shape: Any) -> tuple[int, ...]:
    length = grid.memory.length  # type: ignore[attr-defined]
    sizes = shape if rank_of(shape) else [shape]
    return sizes_of([-1 if isinstance(each, Traced) and each._node is length._node else each for each in sizes])


def _reshaped(grid: Grid, sizes: tuple[int, ...]) -> Grid:
    if RAGGED in grid.shape and sizes == (-1,):
        return flattened(grid)
    shape = grid._replace(ghost=np.broadcast_to(np.int8(0), grid.shape)).viewed(np.reshape, sizes).shape
    if (_is_split_of(grid.shape, shape) or is_one_run(grid)) and (RAGGED not in grid.shape or RAGGED in shape):
        return grid.viewed(np.reshape, shape)
    if RAGGED in grid.shape:
        raise untraceable("the length of this array depends on the data, so it can only gain or lose axes of size 1")
    return flattened(grid).viewed(np.reshape, shape)


def _is_split_of(old: tuple[int, ...], new: tuple[int, ...]) -> bool:
    """Whether every new axis lies within an old one, which any strides allow."""
    return {math.prod(old[:end]) for end in range(len(old) + 1)} <= {
        math.prod(new[:end]) for end in range(len(new) + 1)
    }


def _split(function: Callable[..., list[Any]], ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    (grid,) = grids_of(ary)
    if grid.shape[checked_axis(axis, grid.ndim)] == RAGGED:
        fixed_grid(ary, "np.split")
    try:
        return [value_of(grid._replace(ghost=each)) for each in function(grid.ghost, indices_or_sections, axis)]
    except ValueError as error:
        raise fault(ValueError, str(error)) from None


N_D[np.split], N_D[np.array_split] = partial(_split, np.split), partial(_split, np.array_split)
any_rank(np.vsplit)(lambda ary, indices_or_sections: _split(np.split, ary, indices_or_sections))
any_rank(np.hsplit)(lambda ary, indices_or_sections: np.split(ary, indices_or_sections, min(ary.ndim - 1, 1)))


@n_d(np.size)
def _size(a: Any, axis: Any = None) -> Any:
    a = value_of(grids_of(a)[0])
    return math.prod(a.shape[each] for each in checked_axes(axis, a.ndim))


@any_rank(np.apply_along_axis)
def _apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    (grid,) = grids_of(arr)
    return value_of(along(lambda row: func1d(row, *args, **kwargs), checked_axis(axis, grid.ndim), grid))


n_d("tolist")(lambda array: [each.tolist() for each in array])
n_d("item")(lambda array, *index: array[index].item() if len(index) > 1 else array.ravel().item(*index))


@n_d("like real")
def like_real(row: Row, root: np.ndarray, view: np.ndarray) -> Any:
    """What a real array is of the contiguous one whose memory it shares, of the row that now stands for that."""
    start = (view.ctypes.data - root.ctypes.data) // root.itemsize
    strides = [stride // root.itemsize for stride in view.strides]
    return value_of(
        grid_of(row._tape, row).viewed(
            lambda ghost: as_strided(ghost[start:], view.shape, np.multiply(strides, ghost.strides[0]))
        )
    )


@n_d("result")
def as_result(array: Array) -> tuple[Row, int]:
    """Its elements as one row, and the axis along which they run there. The others count in C order."""
    grid = array._grid
    axis = None if is_one_run(grid) and RAGGED not in grid.shape else long_axis(grid.shape, [grid])
    axis = grid.ndim - 1 if axis is None else axis
    return value_of(flattened(grid.viewed(np.moveaxis, axis, -1))), axis
