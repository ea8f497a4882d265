"""Indexing an N-d array, with NumPy's rules. Any index may be traced, and so may be out of range."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from ..dimensions import rank_of
from ..monoids import as_dtype
from ..operands import extent_of, make, name_of, node_as, position_node, refuse_out, tape_of
from ..promotion import is_integer
from ..tape import Tape, fault, untraceable
from ..values import Traced
from .array import grids_of, value_of
from .elementwise import each_element
from .grids import RAGGED, Grid, along, checked_axis, flattened, grid_of, holds_traced, long_axis, stacked
from .memory import SMALL
from .shaping import fixed_grid, sizes_of, static_if_known
from .tables import any_rank, n_d

ALL = slice(None)


class Selected(NamedTuple):
    """A key, of which all that gives a view has been applied. The rest goes by the axes of that view."""

    grid: Grid
    arrays: dict[int, Any]  # Integer arrays, real or traced.
    comes_first: bool  # Whether their common shape goes first in the result, as it does if the key has them apart.
    cuts: dict[int, Any]  # What only a row can take: a traced mask or slice, or any index of a selection.


def is_mask(part: Any) -> bool:
    return isinstance(part, Traced) and name_of(part) == "bool"


def parts_of(tape: Tape, key: Any, shape: tuple[int, ...]) -> list[Any]:
    """One for each axis, and None for each new one. Only a traced mask may span several."""
    parts: list[Any] = []
    given = [_part(tape, each) for each in (key if isinstance(key, tuple) else (key,))]
    spans = [0 if each is None or each is ... else each.ndim if _is_boolean(each) else 1 for each in given]
    if sum(spans) > len(shape) or sum(each is ... for each in given) > 1:
        raise fault(IndexError, f"too many indices for an array of {len(shape)} dimensions")
    axis, missing = 0, [ALL] * (len(shape) - sum(spans))
    for part, span in zip(given, spans, strict=True):
        if part is ...:
            parts, axis, missing = parts + missing, axis + len(missing), []
            continue
        if _is_boolean(part):
            own, wanted = grid_of(tape, part).shape, shape[axis : axis + span]
            if own != wanted and RAGGED not in own + wanted:
                raise fault(IndexError, f"a mask of shape {own} does not match axes of shape {wanted}")
        parts += np.nonzero(part) if _is_boolean(part) and not is_mask(part) else [part]
        axis += span
    return parts + missing


def _is_boolean(part: Any) -> bool:
    return isinstance(part, Traced | np.ndarray) and name_of(part) == "bool"


def _part(tape: Tape, part: Any) -> Any:
    if part is None or part is ...:
        return part
    if isinstance(part, slice):
        return slice(*map(static_if_known, (part.start, part.stop, part.step)))
    part = value_of(grid_of(tape, part)) if holds_traced(part) and rank_of(part) else static_if_known(part)
    if not isinstance(part, Traced):
        part = np.asarray(part) if np.size(part) or isinstance(part, np.ndarray) else np.empty(0, np.int64)
    if name_of(part) == "bool" and not part.ndim:
        raise untraceable("one bool as an index would add a dimension: convert it with int()")
    if name_of(part) != "bool" and not is_integer(name_of(part)):
        raise fault(IndexError, f"an index must be an integer, not {name_of(part)}: convert it with .astype")
    return part if isinstance(part, Traced) or part.ndim else int(part)


def select(grid: Grid, parts: list[Any]) -> Selected:
    if any(is_mask(part) and part.ndim > 1 for part in parts):
        raise untraceable("in a body, a mask of several dimensions must be the whole index: reshape both arrays")
    indices = [place for place, part in enumerate(parts) if part is not None and not isinstance(part, slice)]
    sizes, arrays, cuts, computed = iter(grid.shape), {}, {}, []
    basic: list[Any] = []
    axis = 0  # In the view.
    for part in parts:
        size = 1 if part is None else next(sizes)
        if (
            isinstance(part, slice)
            and not tape_of(part.start, part.stop, part.step)
            and (size != RAGGED or part == ALL)
        ):
            basic.append(part)
        elif size == RAGGED or isinstance(part, slice) or is_mask(part):
            cuts[axis] = part
            basic.append(ALL)
        elif rank_of(part):
            arrays[axis] = part
            basic.append(ALL)
        elif isinstance(part, Traced):
            computed.append((part, len(basic) - sum(each is None for each in basic)))
            basic.append(0)
        else:
            basic.append(part)
        axis += not isinstance(basic[-1], int)
    if computed and RAGGED in grid.shape:
        raise untraceable("the length of this array depends on the data, so an index of another axis cannot")
    view = grid.viewed(operator.getitem, (*basic, ...))
    if computed:
        view = view._replace(shift=addresses_of(grid, {own: part for part, own in computed}))
    return Selected(view, arrays, bool(indices) and indices[-1] - indices[0] >= len(indices), cuts)


def addresses_of(grid: Grid, indices: dict[int, Any]) -> Any:
    """How far these indices move from the grid's start. Where one is out of range, that is beyond its memory."""
    beyond = 2**61

    def term(index: Any, size: int, stride: int) -> Any:
        index = make(grid.tape, position_node(index), "int64", extent_of(index))
        index = np.where(index < 0, index + size, index)
        outside = as_dtype(index, "uint64") >= size
        message = "an index is out of bounds for its axis. In a body, both arms of np.where are evaluated: clip it"
        grid.tape.check(outside.any()._node, IndexError, message, is_shown=True)
        return np.where(outside, beyond // len(indices), index * stride)

    total = 0 if grid.shift is None else np.minimum(grid.shift, beyond)
    for axis, index in indices.items():
        size, stride = grid.shape[axis], grid.ghost.strides[axis]
        if not isinstance(index, Traced):
            total = total + _in_range(index, size) * stride
        elif index.ndim > 1:
            total = total + each_element(lambda piece, size=size, stride=stride: term(piece, size, stride), index)
        else:
            total = total + term(index, size, stride)
    return total


def _in_range(index: np.ndarray, size: int) -> np.ndarray:
    if index.size and not -size <= index.min() <= index.max() < size:
        raise fault(IndexError, f"an index is out of bounds for an axis of size {size}")
    return index.astype(np.int64) % max(size, 1)


def element_addresses(selected: Selected) -> Any:
    """Of every element that index arrays pick, in the result's shape. It is a real array if nothing is traced."""
    grid, arrays, comes_first, _ = selected
    if RAGGED in grid.shape:
        raise untraceable(
            "the length of this array depends on the data, so only one other axis can have an index array"
        )
    try:
        picked = addresses_of(grid, arrays)
    except ValueError as error:
        raise fault(IndexError, f"the index arrays do not match: {error}") from None
    others = [axis for axis in range(grid.ndim) if axis not in arrays]
    before = 0 if comes_first else min(arrays)
    steps = np.indices([grid.shape[axis] for axis in others], sparse=True)
    within = np.asarray(
        grid.start + sum(each * grid.ghost.strides[axis] for each, axis in zip(steps, others, strict=True))
    )
    within = np.expand_dims(within, tuple(range(before, before + picked.ndim)))
    return picked[(..., *[None] * (len(others) - before))] + within


def _gathered(selected: Selected) -> Grid:
    grid, arrays, comes_first, _ = selected
    (axis, index), *more = arrays.items()
    long = long_axis(grid.shape, [grid])
    if not more and not isinstance(index, Traced) and index.ndim == 1 and 0 < len(index) <= SMALL and axis != long:
        lines = [grid.viewed(operator.getitem, (*[ALL] * axis, each, ...)) for each in index.tolist()]
        return stacked(lines, 0 if comes_first else axis)
    addresses = element_addresses(selected)
    if isinstance(addresses, Traced):
        return grid_of(grid.tape, each_element(grid.memory.at, addresses))
    if 0 < addresses.size <= SMALL:
        flat = grid_of(grid.tape, [*map(grid.memory.element, addresses.ravel().tolist())])
    else:
        flat = grid_of(grid.tape, grid.memory.at(value_of(grid_of(grid.tape, addresses.ravel()))))
    return flat.viewed(np.reshape, addresses.shape)


def check_cuts(selected: Selected) -> None:
    picks = [part for part in selected.cuts.values() if not isinstance(part, slice) and rank_of(part)]
    if (selected.cuts and selected.arrays) or len(picks) > 1 or (picks and selected.comes_first):
        raise untraceable("in a body, a traced mask or slice goes only with slices and numbers: index in two steps")


@n_d("getitem")
def _getitem(array: Any, key: Any) -> Any:
    (grid,) = grids_of(array, *filter(tape_of, key if isinstance(key, tuple) else [key]))[:1]
    parts = parts_of(grid.tape, key, grid.shape)
    if len(parts) == 1 and is_mask(parts[0]):
        return value_of(flattened(grid))[parts[0].ravel()]
    check_cuts(selected := select(grid, parts))
    grid = _gathered(selected) if selected.arrays else selected.grid
    for axis, part in reversed(selected.cuts.items()):
        grid = along(operator.itemgetter(part), axis, grid)
    return value_of(grid)


@n_d("looked up")
def looked_up(table: Any, key: Any) -> Any:
    """`table[key]`, for a real array and a key that has a traced value in it."""
    parts = key if isinstance(key, tuple) else (key,)
    tape = tape_of(
        *(each for part in parts for each in ((part.start, part.stop) if isinstance(part, slice) else [part]))
    )
    assert tape is not None
    return _getitem(value_of(grid_of(tape, table)), key)


@n_d(np.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    refuse_out(out)
    grid = grids_of(a, indices)[0]
    grid, axis = (flattened(grid), 0) if axis is None else (grid, checked_axis(axis, grid.ndim))
    if mode not in ("raise", "clip", "wrap"):
        raise fault(ValueError, f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    index = value_of(grids_of(a, indices)[1]) if holds_traced(indices) else np.asarray(indices)
    index = index.astype(np.int64) if name_of(index) == "bool" else index
    if mode != "raise":
        size = value_of(grid).shape[axis]
        index = np.clip(index, 0, size - 1) if mode == "clip" else index % size
    return _getitem(value_of(grid), (*[ALL] * axis, index)).copy()


@n_d(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    grid, index = grids_of(arr, indices)
    if axis is None:
        return _take(arr, indices)
    if grid.ndim != index.ndim:
        raise fault(ValueError, "the indices and the array must have the same number of dimensions")
    key = list(np.indices(fixed_grid(value_of(grid), "np.take_along_axis").shape, sparse=True))
    key[checked_axis(axis, grid.ndim)] = value_of(index)
    return _getitem(value_of(grid), tuple(key))


@any_rank(np.unravel_index)
def _unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    sizes = sizes_of(shape)
    if not is_integer(name_of(indices)):
        raise fault(TypeError, "only int indices are permitted")
    rest, found = indices.astype(np.int64), []
    outside = np.any((rest < 0) | (rest >= math.prod(sizes)))
    rest._tape.check(node_as(outside, "bool"), ValueError, f"an index is out of bounds for an array of shape {sizes}")
    for size in sizes[::-1] if order == "C" else sizes:
        rest, within = divmod(rest, size)
        found.append(within)
    return tuple(found[::-1] if order == "C" else found)
