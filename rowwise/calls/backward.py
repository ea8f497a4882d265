"""Running a backward pass on any library's arrays: which of its programs runs on what, and along which axes.

`compiler/gradient.py` derives the programs. The library says how one runs, and adds up what comes back.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..compiler.gradient import Backward
from ..ir.program import Input, Program, Role
from ..target.layout import spanned_axes
from .shapes import is_one, resized, row_length

# Terms that are stored before they are summed come in this many blocks of rows, unless those would be tiny.
BLOCKS, SMALLEST_BLOCK = 16, 2**18

# Takes a program, its inputs, the axes to reduce and the length of a row. Gives the program's results.
Run = Callable[[Program, list[Any], tuple[int, ...], int], Sequence[Any]]


class Frame:
    """The axes of a call, and where each kind of input lies along them."""

    def __init__(self, shape: Sequence[int], axes: tuple[int, ...]) -> None:
        self.shape, self.axes = tuple(shape), axes
        self.kept = spanned_axes(Role.PER_ROW, len(shape), axes)

    def sizes(self, value: Any, role: Role) -> list[int]:
        """The shape of an input, with a 1 for each of the primary's axes that it lacks."""
        sizes = [1] * len(self.shape)
        for axis, size in zip(
            reversed(spanned_axes(role, len(self.shape), self.axes)), reversed(value.shape), strict=False
        ):
            sizes[axis] = size
        return sizes

    def summed_axes(self, value: Any, slot: Input) -> tuple[int, ...]:
        if slot.role in (Role.PER_ROW, Role.SCALAR, Role.WHOLE):
            return ()
        pairs = zip(self.sizes(value, slot.role), resized(self.shape, self.axes, slot.extent), strict=True)
        return tuple(axis for axis, (size, full) in enumerate(pairs) if is_one(size) and not is_one(full))

    def cut(self, value: Any, role: Role, axis: int | None, rows: slice) -> Any:
        """The part of an input that goes with some rows."""
        spanned = spanned_axes(role, len(self.shape), self.axes)
        if axis is None or axis not in spanned or self.sizes(value, role)[axis] == 1:
            return value
        return value[(..., rows, *(slice(None) for each in spanned if each > axis))]


class Terms(NamedTuple):
    """What one block of rows adds to a gradient, whose shape is `Frame.sizes` of its input.

    A table's gradient is flat instead, and each of the `values` is just added there at its place in `columns`.
    """

    slot: int
    place: tuple[slice, ...]  # The part of the gradient that they go to, summed along the axes where its size is 1.
    values: Any
    columns: Any  # If not None, each value is first added at this column of its row, in zeros of `shape`.
    shape: tuple[int, ...]


def whole_gradients(backward: Backward, frame: Frame, length: int, inputs: list[Any], run: Run) -> dict[int, Any]:
    """By slot, all but those of `backward.block_slots`. A per-row or scalar input's has a term for every row."""
    slots, results = backward.rows.inputs, run(backward.rows, inputs, frame.axes, length)
    found = dict(zip(backward.row_slots, results, strict=False))
    values = [*inputs, *results]
    for sums in backward.sums:
        roles = (slots[place].role if place < len(inputs) else Role.PER_ROW for place in sums.reads)
        reads = [values[p].reshape(frame.sizes(values[p], r)) for p, r in zip(sums.reads, roles, strict=True)]
        totals = run(sums.program, [values[0], *reads], sums.axes, row_length(frame.shape, sums.axes))
        found.update(zip(sums.slots, totals, strict=True))
    return found


def terms_by_block(backward: Backward, frame: Frame, length: int, inputs: list[Any], run: Run) -> Iterator[Terms]:
    """Those of `backward.block_slots`."""
    slots = backward.blocks.inputs
    axis = max(frame.kept, key=frame.shape.__getitem__, default=None)
    count = 1 if axis is None else frame.shape[axis]
    blocks = min(math.prod(frame.shape) // SMALLEST_BLOCK + 1, BLOCKS)
    step = max(-(-count // blocks), 1)
    for start in range(0, count, step):
        rows = slice(start, start + step)
        block = [frame.cut(value, slot.role, axis, rows) for value, slot in zip(inputs, slots, strict=False)]
        results = iter(run(backward.blocks, block, frame.axes, length))
        for slot, is_scattered in backward.block_slots:
            sizes = frame.sizes(inputs[slot], slots[slot].role)
            place = tuple(rows if each == axis and size != 1 else slice(None) for each, size in enumerate(sizes))
            values, columns = next(results), next(results) if is_scattered else None
            yield Terms(slot, place, values, columns, resized(block[0].shape, frame.axes, slots[slot].extent))
