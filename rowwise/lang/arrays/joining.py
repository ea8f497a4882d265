"""The functions that make an array of several, or of parts of one."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..creation import extent_for
from ..dimensions import rank_of
from ..operands import SCALAR, check_cast, dtype_name, make, name_of, node_as, refuse_out
from ..subsets import Subset
from ..tape import Tape, fault
from ..values import Traced
from .array import grids_of, value_of
from .elementwise import each_element
from .grids import (
    RAGGED,
    Grid,
    along,
    assembled,
    check_count,
    checked_axis,
    concatenated,
    flattened,
    grid_of,
    long_axis,
    objects,
    stacked,
)
from .memory import counting
from .shaping import fixed_grid, sizes_of
from .tables import any_rank, n_d


def _parts(arrays: Sequence[Any], dtype: Any = None) -> list[Grid]:
    grids = grids_of(*arrays)
    if dtype is None:
        return grids
    for grid in grids:
        check_cast(grid.memory.dtype, dtype_name(dtype), ": convert the parts with .astype")
    return grids_of(*(value_of(grid).astype(dtype) for grid in grids))


@n_d(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0, out: Any = None, *, dtype: Any = None) -> Any:
    refuse_out(out)
    return value_of(stacked(_parts(arrays, dtype), axis))


@n_d(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    refuse_out(out)
    grids = _parts(arrays, dtype)
    return value_of(concatenated([*map(flattened, grids)], 0) if axis is None else concatenated(grids, axis))


@n_d(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return _concatenate([arr, values], axis)


def _stacker(widen: Callable[[np.ndarray], np.ndarray], axis: int) -> Callable[..., Any]:
    def stack(tup: Sequence[Any], *, dtype: Any = None) -> Any:
        grids = [grid.viewed(widen) for grid in _parts(tup, dtype)]
        return value_of(concatenated(grids, min(axis, grids[0].ndim - 1)))

    return stack


n_d(np.hstack)(_stacker(np.atleast_1d, 1))
any_rank(np.vstack)(_stacker(np.atleast_2d, 0))
any_rank(np.dstack)(_stacker(np.atleast_3d, 2))
any_rank(np.column_stack)(_stacker(lambda ghost: ghost if ghost.ndim > 1 else np.atleast_2d(ghost).T, 1))


@any_rank(np.block)
def _block(arrays: Any) -> Any:
    def depth(value: Any) -> int:
        return 1 + depth(value[0]) if type(value) is list else 0

    def leaves(value: Any) -> list[Any]:
        return [leaf for each in value for leaf in leaves(each)] if type(value) is list else [value]

    grids = grids_of(*leaves(arrays))
    ndim, remaining = max(depth(arrays), *(grid.ndim for grid in grids)), iter(grids)

    def built(value: Any, level: int) -> Grid:
        if (type(value) is list) != (level > 0):
            raise fault(ValueError, "the lists of np.block must all be nested to one depth")
        return (
            concatenated([built(each, level - 1) for each in value], -level)
            if level
            else next(remaining).with_ndim(ndim)
        )

    return value_of(built(arrays, depth(arrays)))


@n_d("full")
def filled(tape: Tape, shape: Sequence[Any], fill: Any, dtype: Any = None) -> Any:
    """`np.full`. One of the sizes may depend on the data."""
    name = grid_of(tape, fill).memory.dtype if dtype is None else dtype_name(dtype)
    extents = [extent_for(tape, size) for size in shape]
    sizes = tuple(RAGGED if isinstance(each, Subset) else tape.assumptions.fixed(each) for each in extents)
    axis = long_axis(sizes)
    counts = tuple(1 if each == axis else size for each, size in enumerate(sizes))
    check_count(counts, sizes)
    zero = make(tape, node_as(False, name), name, SCALAR if axis is None else extents[axis])
    array = value_of(assembled(objects([zero] * math.prod(counts), counts), axis))
    return each_element(lambda model, value: np.full_like(model, value, name), array, fill)


def _filled_like(fill: Any, a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    a = value_of(grids_of(a, fill)[0])
    shape = a.shape if shape is None else shape if rank_of(shape) else [shape]
    return filled(a._tape, shape, fill, a.dtype if dtype is None else dtype)


n_d(np.zeros_like, np.empty_like)(partial(_filled_like, False))
n_d(np.ones_like)(partial(_filled_like, True))
n_d(np.full_like)(lambda a, fill_value, *args, **kwargs: _filled_like(fill_value, a, *args, **kwargs))


@n_d("array")
def _array(tape: Tape, value: Any, dtype: Any, copy: Any, ndmin: int) -> Any:
    grid = grid_of(tape, value)
    array = value_of(grid.with_ndim(max(grid.ndim, ndmin)))
    if dtype is not None and dtype_name(dtype) != name_of(array):
        return array.astype(dtype)
    return array.copy() if copy and isinstance(value, Traced) else array


@n_d(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = sizes_of(reps)
    grid = grids_of(A)[0].with_ndim(max(len(counts), rank_of(A)))
    for axis, count in enumerate(counts, grid.ndim - len(counts)):
        grid = (
            concatenated([grid] * count, axis)
            if count
            else grid.viewed(operator.getitem, (slice(None),) * axis + (slice(0),))
        )
    return value_of(grid).copy()


@n_d(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    grid = fixed_grid(a, "np.repeat")
    if axis is None:
        return np.repeat(value_of(flattened(grid)), repeats)
    return np.take(value_of(grid), np.repeat(np.arange(grid.shape[checked_axis(axis, grid.ndim)]), repeats), axis)


@n_d(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    grid = fixed_grid(arr, "np.delete")
    grid, axis = (flattened(grid), 0) if axis is None else (grid, checked_axis(axis, grid.ndim))
    array = value_of(grid)
    if type(obj) is tuple and len(obj) == 1 and rank_of(obj[0]):
        (obj,) = obj  # As np.where(mask) gives it. That counts as 2-D, so it comes here even for a row.
    if not isinstance(obj, Traced):
        return np.take(array, np.delete(np.arange(grid.shape[axis]), obj), axis)
    positions = counting(grid.tape, grid.shape[axis])
    if obj.ndim:
        is_gone = obj if name_of(obj) == "bool" else np.isin(positions, positions[obj])
        return array[(slice(None),) * axis + (~is_gone,)]
    return np.take(array, positions[:-1] + (positions[:-1] >= positions[obj]), axis)


@n_d(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    (grid,) = grids_of(a)
    if axis is None:
        return np.roll(value_of(flattened(grid)), shift).reshape(sizes_of(grid.shape))
    shifts, axes = (list(each) if rank_of(each) else [each] for each in (shift, axis))
    count = max(len(shifts), len(axes))
    for by, own in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        own = checked_axis(own, grid.ndim)
        if isinstance(by, Traced) or grid.shape[own] == max(grid.shape):
            grid = along(lambda row, by=by: np.roll(row, by), own, grid)
        else:
            (grid,) = grids_of(np.take(value_of(grid), np.roll(np.arange(grid.shape[own]), by), own))
    return value_of(grid)


@any_rank(np.meshgrid)
def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise fault(ValueError, "indexing must be 'xy' or 'ij'")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    pairs = zip(grids_of(*xi), axes, strict=True)
    lines = [value_of(grid).reshape([-1 if each == axis else 1 for each in range(len(xi))]) for grid, axis in pairs]
    return tuple(each.copy() for each in (lines if sparse else np.broadcast_arrays(*lines)))


@any_rank(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    v = value_of(fixed_grid(v, "np.diag"))
    if v.ndim not in (1, 2):
        raise fault(ValueError, "np.diag takes an array of one or two dimensions")
    if v.ndim == 2:
        return np.diagonal(v, k)
    zeros = np.zeros(abs(k), v.dtype)
    columns = np.hstack([zeros, v] if k > 0 else [v, zeros]) if k else v
    return np.where(np.eye(len(columns), k=k, dtype=bool), columns, v.dtype.type(0))


@any_rank(np.tril)
def _tril(m: Any, k: int = 0) -> Any:
    m = value_of(fixed_grid(m, "np.tril"))
    return np.where(_triangle(m, k), m, m.dtype.type(0))


@any_rank(np.triu)
def _triu(m: Any, k: int = 0) -> Any:
    m = value_of(fixed_grid(m, "np.triu"))
    return np.where(_triangle(m, k - 1), m.dtype.type(0), m)


@any_rank(np.vander)
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = x.astype(np.promote_types(x.dtype, int))
    powers = [np.ones_like(x)]
    for _ in range(1, operator.index(x.shape[0] if N is None else N)):
        powers.append(powers[-1] * x)
    return np.stack(powers if increasing else powers[::-1], 1)


def _triangle(like: Any, k: int) -> np.ndarray:
    rows, columns = sizes_of(like.shape[-2:])
    return np.tri(rows, columns, k, dtype=bool)
