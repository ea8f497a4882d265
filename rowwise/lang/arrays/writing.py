"""Assigning to an N-d array. Every write ends as one to a row, which sees to the cast, the predicate and any slices."""

import operator
from typing import Any

import numpy as np

from ..dimensions import rank_of
from ..tape import fault, untraceable
from .array import check_writable, value_of
from .grids import RAGGED, Grid, flattened, grid_of, is_one_run, long_axis, mismatch, objects, spelled
from .indexing import ALL, Selected, check_cuts, element_addresses, is_mask, parts_of, select
from .memory import SMALL, Selections
from .tables import n_d


@n_d("setitem")
def _setitem(array: Any, key: Any, value: Any) -> None:
    grid = grid_of(array._tape, array)
    check_writable(grid)
    parts = parts_of(grid.tape, key, grid.shape)
    if len(parts) == 1 and is_mask(parts[0]):
        return _write_masked(grid, parts[0], value)
    check_cuts(selected := select(grid, parts))
    if selected.arrays:
        return _write_picked(selected, value)
    if len(selected.cuts) > 1:
        raise untraceable("in a body, only one axis of an assignment can have a traced mask or slice: use np.where")
    return (
        _write_lines(selected.grid, *selected.cuts.popitem(), value) if selected.cuts else _write(selected.grid, value)
    )


def _fitted(target: Grid, value: Any, shape: tuple[int, ...]) -> Grid:
    """`value` with as many axes as `shape`, to which it must broadcast. -1 stands for any size."""
    source = grid_of(target.tape, value)
    while source.ndim > len(shape) and source.shape[0] == 1:
        source = source.viewed(operator.getitem, (0, ...))
    source = source.with_ndim(max(len(shape), source.ndim))
    if source.ndim > len(shape) or any(
        full != -1 and own not in (1, full) for own, full in zip(source.shape, shape, strict=True)
    ):
        message = f"could not broadcast an array of shape {spelled(source.shape)} into shape {spelled(shape)}"
        raise mismatch(ValueError, message, source.shape, shape)
    return source


def _write(target: Grid, value: Any) -> None:
    memory, order = target.memory, np.argsort([-stride for stride in target.ghost.strides], kind="stable")
    in_order = target.viewed(np.transpose, order)
    if isinstance(memory, Selections):
        ragged = target.shape.index(RAGGED)
        return _write_lines(target, ragged, ALL, value)
    if target.shift is None and target.ghost.size == memory.size > 1 and is_one_run(in_order) and not in_order.start:
        return _write_all(target, order, value)
    if (axis := long_axis(target.shape, [target])) is not None or target.ndim == 1:
        return _write_lines(target, axis or 0, ALL, value)
    elements = (
        np.broadcast_to(_fitted(target, value, target.shape).pieces(None), target.shape) if rank_of(value) else None
    )
    for index in np.ndindex(target.shape):
        address = target.viewed(operator.getitem, (*index, ...)).start + (0 if target.shift is None else target.shift)
        memory.row[address] = value if elements is None else elements[index]
    return None


def _write_all(target: Grid, order: np.ndarray, value: Any) -> None:
    memory = target.memory
    if not rank_of(value):
        memory.row[...] = value
        return
    source = flattened(_fitted(target, value, target.shape).broadcast_to(target.shape).viewed(np.transpose, order))
    memory.row[...] = row = value_of(source)
    if memory.row._node is row._node and source.memory.pieces and source.run == (0, 1, source.memory.size):
        memory.hold(source.memory.pieces)


def _write_lines(target: Grid, axis: int, part: Any, value: Any) -> None:
    counts = tuple(1 if each == axis else size for each, size in enumerate(target.shape))
    if not rank_of(value):
        sources = np.broadcast_to(objects([value], ()), counts)
    elif isinstance(part, slice) or rank_of(part):
        source = _fitted(target, value, (*counts[:axis], -1, *counts[axis + 1 :]))
        sources = np.broadcast_to(source.pieces(None if source.shape[axis] == 1 else axis), counts)
    else:
        source = _fitted(target, value, counts[:axis] + counts[axis + 1 :])
        sources = np.broadcast_to(np.expand_dims(source.pieces(None), axis), counts)
    for index in np.ndindex(counts):
        value_of(target.viewed(operator.getitem, (*index[:axis], ALL, *index[axis + 1 :])))[part] = sources[index]


def _write_masked(target: Grid, mask: Any, value: Any) -> None:
    if rank_of(value) > 1:
        raise fault(TypeError, "what is assigned through a mask must have one dimension, or none")
    if not rank_of(value):
        everywhere = value_of(target).copy()
        everywhere[...] = value
        return _write(target, np.where(mask, everywhere, value_of(target)))
    flat = value_of(flattened(target)).copy()
    flat[mask.ravel()] = value
    return _write(target, flat.reshape(target.shape))


def _write_picked(selected: Selected, value: Any) -> None:
    grid, addresses = selected.grid, element_addresses(selected)
    shape = grid_of(grid.tape, addresses).shape
    if rank_of(value):
        source = _fitted(grid, value, shape)
        value = value_of(flattened(source if source.shape == shape else source.broadcast_to(shape)))
    if isinstance(addresses, np.ndarray) and addresses.size <= SMALL:
        values = [*value] if rank_of(value) else [value] * addresses.size
        for address, each in zip(addresses.ravel().tolist(), values, strict=True):
            grid.memory.row[address] = each
    else:
        grid.memory.row[addresses.ravel()] = value


@n_d(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if wrap or a.ndim != 2:
        raise untraceable("in a body, np.fill_diagonal takes a matrix, and no wrap=")
    count = min(a.shape)
    a[np.arange(count), np.arange(count)] = val if not rank_of(val) else np.take(val, np.arange(count), mode="wrap")


@n_d("fill")
def _fill(array: Any, value: Any) -> None:
    if rank_of(value):
        raise fault(ValueError, "setting an array element with a sequence: fill takes one number")
    array[...] = value
