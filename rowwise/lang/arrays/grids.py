"""Grids: strided views of a memory, of any number of dimensions, and how they are taken apart and put together.

An operation cuts its operands into pieces along one *long axis*, or into single elements if they are small, runs the
1-D operation on each, and assembles the results.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..dimensions import rank_of
from ..monoids import as_dtype
from ..operands import aligned, extent_of, name_of, real_array, traced, type_of
from ..promotion import promote
from ..real_arrays import current
from ..selections import is_selection
from ..sharing import may_share
from ..tape import Tape, fault, untraceable
from ..values import Row, Traced
from .memory import MOST_PIECES, SMALL, Memory, Run, Selections, counting, fresh

# The size, in a grid's shape, of an axis whose length depends on the data. Its stride is 0.
RAGGED = 2**31 - 1

Shape = tuple[int, ...]


class Grid(NamedTuple):
    memory: Memory
    ghost: np.ndarray  # A view of the memory's. Its shape and strides are the grid's.
    shift: Traced | None = None  # A per-row int64 that is added to every address, as `table[i]` has.

    @property
    def tape(self) -> Tape:
        return self.memory.tape

    @property
    def shape(self) -> Shape:
        return self.ghost.shape

    @property
    def ndim(self) -> int:
        return self.ghost.ndim

    @property
    def start(self) -> int:
        return self.ghost.ctypes.data - self.memory.ghost.ctypes.data

    @property
    def run(self) -> Run:
        """Of a grid of one dimension."""
        return Run(self.start, self.ghost.strides[0], self.shape[0])

    def viewed(self, function: Callable[..., np.ndarray], *args: Any, **kwargs: Any) -> "Grid":
        """`function` is one of NumPy's that returns a view."""
        try:
            return self._replace(ghost=function(self.ghost, *args, **kwargs))
        except (ValueError, IndexError) as error:
            raise mismatch(type(error), str(error), self.shape) from None

    def with_ndim(self, ndim: int) -> "Grid":
        return self._replace(ghost=self.ghost[(None,) * (ndim - self.ndim) + (...,)])

    def broadcast_to(self, shape: Shape) -> "Grid":
        if RAGGED in shape and RAGGED not in self.shape:
            broadcast_shape(self.shape, shape)
        return self.viewed(np.broadcast_to, shape)

    def pieces(self, axis: int | None) -> np.ndarray:
        """An object array of the rows along `axis`, where it has size 1; or, for None, of the elements."""
        shape = tuple(1 if each == axis else size for each, size in enumerate(self.shape))
        check_count(shape, self.shape)
        starts = self.start + sum(map(operator.mul, np.indices(shape, sparse=True), self.ghost.strides))
        flat = np.broadcast_to(starts, shape).ravel().tolist()
        read = {start: self._piece(start, axis) for start in dict.fromkeys(flat)}
        return objects(map(read.get, flat), shape)

    def _piece(self, start: int, axis: int | None) -> Traced:
        memory = self.memory
        if isinstance(memory, Selections):
            return fresh(memory.rows[start])
        if axis is None or self.shape[axis] == RAGGED:
            return memory.element(start) if self.shift is None else memory.at(self.shift + start)
        run = Run(start, self.ghost.strides[axis], self.shape[axis])
        if self.shift is None:
            return memory.line(run)
        return memory.at(self.shift + start + run.step * counting(self.tape, run.size))

    def like(self, other: "Grid") -> "Grid":
        """The view that `other` is of its memory, of this grid's."""
        ghost = np.lib.stride_tricks.as_strided(self.memory.ghost[other.start :], other.shape, other.ghost.strides)
        return self._replace(ghost=ghost)


def objects(values: Iterable[Any], shape: Shape) -> np.ndarray:
    return np.fromiter(values, object, math.prod(shape)).reshape(shape)


def spelled(shape: Shape) -> str:
    return str(shape).replace(str(RAGGED), "?")


def mismatch(kind: type[Exception], message: str, *shapes: Shape) -> Exception:
    """NumPy's error, unless it may come only from not knowing a length."""
    if any(RAGGED in shape for shape in shapes):
        return untraceable(
            f"the length of an axis depends on the data, so this cannot be traced: {message}".replace(str(RAGGED), "?")
        )
    return fault(kind, message)


def check_count(pieces: Shape, shape: Shape) -> None:
    if math.prod(pieces) > MOST_PIECES:
        raise untraceable(
            f"an array of shape {spelled(shape)} is too large for this operation in a body, which would cut it into "
            f"more than {MOST_PIECES} rows: do that step with NumPy outside the body, or give the call more row axes"
        )


def broadcast_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        message = f"operands could not be broadcast together with shapes {' '.join(map(spelled, shapes))}"
        raise mismatch(ValueError, message, *shapes) from None


def long_axis(shape: Shape, grids: Iterable[Grid] = ()) -> int | None:
    """The axis along which to cut, or None for a small array. Unless it is much shorter, one that is cut already."""
    if 0 in shape:
        return shape.index(0)
    if math.prod(shape) <= SMALL:
        return None
    cut = {
        axis + len(shape) - grid.ndim
        for grid in grids
        for axis, stride in enumerate(grid.ghost.strides)
        if abs(stride) == 1 and grid.shape[axis] > 1 and grid.memory.pieces and grid.memory.pieces[0].ndim
    }
    return max(range(len(shape)), key=lambda axis: (shape[axis] * (2 if axis in cut else 1), axis))


def assembled(pieces: np.ndarray, axis: int | None) -> Grid:
    """The inverse of `Grid.pieces`. The pieces are promoted and broadcast."""
    if not pieces.size:
        raise untraceable("this array has no elements, and a body cannot tell its dtype: test for an empty one first")
    values: list[Any] = list(pieces.flat)
    tape = values[0]._tape
    dtype = promote(*map(type_of, values)).dtype
    extent, lined_up = aligned(tape, [each if name_of(each) == dtype else as_dtype(each, dtype) for each in values])
    values = [*lined_up]
    if axis is None:
        memory = Memory(tape, [*map(fresh, values)])
        return Grid(memory, memory.ghost.reshape(pieces.shape))
    rows = [Row(tape, each._node, dtype, extent=extent) for each in values]
    others = pieces.shape[:axis] + pieces.shape[axis + 1 :]
    if is_selection(rows[0]):
        return _ragged(rows, others, axis)
    memory = Memory(tape, rows)
    return Grid(memory, np.moveaxis(memory.ghost.reshape(*others, len(rows[0])), -1, axis))


def _ragged(rows: list[Row], others: Shape, axis: int) -> Grid:
    memory = Selections(rows)
    ghost = np.lib.stride_tricks.as_strided(
        one := memory.ghost.reshape(*others, 1), (*others, RAGGED), (*one.strides[:-1], 0)
    )
    return Grid(memory, np.moveaxis(ghost, -1, axis))


def grid_of(tape: Tape, value: Any) -> Grid:
    """Anything that `np.asarray` takes. The grid of a traced value shares its memory."""
    if isinstance(value := current(tape, value), Traced):
        if value._tape is tape and hasattr(type(value), "_grid"):
            return value._grid
        value = traced(tape, value)
        if is_selection(value):
            return _ragged([value], (), 0)
        memory = Memory(tape, value if isinstance(value, Row) else [value])
        return Grid(memory, memory.ghost.reshape(memory.size if value.ndim else ()))
    if holds_traced(value):
        return stacked([grid_of(tape, each) for each in value], 0)
    array = real_array(value)
    memory = Memory(tape, array.flatten() if array.size <= SMALL else array.ravel())
    return Grid(memory, memory.ghost.reshape(array.shape))


def holds_traced(value: Any) -> bool:
    return isinstance(value, Traced) or (isinstance(value, list | tuple) and any(map(holds_traced, value)))


def stacked(grids: Sequence[Grid], axis: int) -> Grid:
    if len({grid.shape for grid in grids}) > 1:
        raise mismatch(ValueError, "all input arrays must have the same shape", *(grid.shape for grid in grids))
    return concatenated([grid.viewed(np.expand_dims, axis) for grid in grids], axis)


def concatenated(grids: Sequence[Grid], axis: int) -> Grid:
    shapes = [grid.shape for grid in grids]
    axis = checked_axis(axis, len(shapes[0]))
    if len({(len(shape), shape[:axis] + shape[axis + 1 :]) for shape in shapes}) > 1:
        message = f"arrays of shapes {' '.join(map(spelled, shapes))} must match except along axis {axis}"
        raise mismatch(ValueError, message, *shapes)
    sizes = [shape[axis] for shape in shapes]
    shape = (*shapes[0][:axis], min(sum(sizes), RAGGED), *shapes[0][axis + 1 :])
    # Joining rows end to end costs a choice among them at every column, so another axis is better if it will do.
    others = (*shape[:axis], 1, *shape[axis + 1 :])
    is_across = 1 < max(others) >= math.prod(shape) / MOST_PIECES and shape[axis] < 4 * max(others)
    along = long_axis(shape, grids)
    if along == axis and is_across and 0 not in shape:
        along = others.index(max(others))
    if along != axis or max(sizes) == 1 == max(others):
        check_count(shape if along in (None, axis) else shape[:along] + shape[along + 1 :], shape)
        along = None if along == axis else along
        return assembled(np.concatenate([grid.pieces(along) for grid in grids], axis), along)
    parts = [grid.pieces(axis) for grid in grids]
    return assembled(objects(map(np.hstack, zip(*(each.flat for each in parts), strict=True)), others), axis)


def checked_axis(axis: Any, ndim: int) -> int:
    if not -ndim <= (axis := operator.index(axis)) < ndim:
        raise fault(np.exceptions.AxisError, f"axis {axis} is out of bounds for array of dimension {ndim}")
    return axis % ndim


def checked_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    found = range(ndim) if axes is None else [checked_axis(each, ndim) for each in (axes if rank_of(axes) else [axes])]
    if len(set(found)) < len(found):
        raise fault(ValueError, "duplicate value in 'axis'")
    return tuple(found)


def flattened(grid: Grid) -> Grid:
    """In C order. It is a view where that can be."""
    if RAGGED in grid.shape:
        if grid.ghost.size == RAGGED:
            return grid.viewed(np.squeeze)
        if grid.shape[-1] != RAGGED:
            raise untraceable("this array's rows would interleave, and their length depends on the data: index it")
        return grid_of(grid.tape, np.hstack(list(grid.pieces(grid.ndim - 1).flat)))
    if is_one_run(grid):
        return grid.viewed(np.reshape, -1)
    axis = long_axis(grid.shape, [grid])
    if axis is None or math.prod(grid.shape[axis + 1 :]) == 1:
        return assembled(grid.pieces(axis), axis).viewed(np.reshape, -1)
    if grid.shape[-1] * 4 > grid.shape[axis] and math.prod(grid.shape[:-1]) <= SMALL and not grid.memory.pieces:
        return assembled(grid.pieces(grid.ndim - 1), grid.ndim - 1).viewed(np.reshape, -1)
    position = counting(grid.tape, grid.ghost.size)
    address: Any = grid.start + (0 if grid.shift is None else grid.shift)
    for size, stride in zip(grid.shape[::-1], grid.ghost.strides[::-1], strict=True):
        position, within = divmod(position, size)
        address = address + within * stride
    row: Any = grid.memory.at(address)
    if grid.memory.pieces:  # NumPy would have laid these out otherwise, and might give a view.
        may_share(row, grid.memory.row)
    return grid_of(grid.tape, row)


def is_one_run(grid: Grid) -> bool:
    """Whether its elements, in C order, are evenly spaced."""
    dims = [(size, stride) for size, stride in zip(grid.shape, grid.ghost.strides, strict=True) if size != 1]
    return 0 in grid.shape or all(outer[1] == size * stride for outer, (size, stride) in pairwise(dims))


def mapped(function: Callable[..., Any], grids: Sequence[Grid]) -> Any:
    """The grid, or the tuple of grids, that an elementwise function of traced values gives."""
    shape = broadcast_shape(*(grid.shape for grid in grids))
    first = grids[0]
    if (
        len(grids) == 1
        and SMALL < first.memory.size == first.ghost.size
        and not first.memory.pieces
        and first.shift is None
    ):
        results = function(fresh(first.memory.row))  # All of a long row, in whatever order: no need to cut it.
        if isinstance(results, tuple):
            return tuple(grid_of(first.tape, each).like(first) for each in results)
        return grid_of(first.tape, results).like(first)

    axis = long_axis(shape, grids)
    counts = tuple(1 if each == axis else size for each, size in enumerate(shape))
    check_count(counts, shape)
    padded = (grid.with_ndim(len(shape)) for grid in grids)
    operands = [grid.pieces(None if axis is None or grid.shape[axis] == 1 else axis) for grid in padded]
    results = list(map(function, *(np.broadcast_to(each, counts).flat for each in operands)))
    if results and isinstance(results[0], tuple):
        return tuple(assembled(objects(each, counts), axis) for each in zip(*results, strict=True))
    return assembled(objects(results, counts), axis)


def along(function: Callable[..., Any], axis: int, *grids: Grid) -> Grid:
    """`function` of each row along an axis, of grids that have one shape. What it gives takes the axis's place."""
    lines = [grid.pieces(axis) for grid in grids]
    tape, counts = grids[0].tape, lines[0].shape
    results = list(map(function, *(each.flat for each in lines)))
    if all(isinstance(each, Traced) and each.ndim == 0 for each in results):
        return assembled(objects(results, counts), None).viewed(np.squeeze, axis)
    if all(isinstance(each, Row) and extent_of(each) == extent_of(results[0]) for each in results):
        return assembled(objects(results, counts), axis)
    whole = stacked([grid_of(tape, each) for each in results], 0)
    others, own = counts[:axis] + counts[axis + 1 :], whole.ndim - 1
    whole = whole.viewed(np.reshape, others + whole.shape[1:])
    return whole.viewed(np.moveaxis, range(len(others), len(others) + own), range(axis, axis + own))
