"""Rows of unequal length: which columns each has, and the programs that serve them. Each such row is a *group*."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import bad_call
from ..ir.dtypes import numpy_dtype
from ..ir.program import Output, Program, Role
from .layout import memory_order
from .request import Result

# A call with more is not remembered, which would keep them alive. A body that is traced for each length has hundreds.
MOST_PROGRAMS = 8


class Runs(NamedTuple):
    """Group `i` has the columns `order[offsets[i]:offsets[i + 1]]`. Those past the last offset are in none."""

    offsets: np.ndarray  # Contiguous int64, as `order` is.
    order: np.ndarray | None  # None stands for 0, 1, 2 and so on.
    lengths: list[int]  # Those that occur, from the shortest.
    counts: list[int]  # The groups of each.

    @property
    def group_count(self) -> int:
        return len(self.offsets) - 1

    def columns(self, first: int, stop: int | None) -> slice | np.ndarray:
        """Of some consecutive groups. With no `stop`, also those that are in none."""
        span = slice(self.offsets[first], None if stop is None else self.offsets[stop])
        return span if self.order is None else self.order[span]


class Programs(NamedTuple):
    """One body's programs, which differ only in the lengths that they serve."""

    shortest: tuple[int, ...]  # Each serves the groups from this length up to the next one's.
    programs: tuple[Program, ...]
    # For each output: None if it has a value for each element, or else the shape of what each group gives.
    shapes: tuple[tuple[int, ...] | None, ...]

    @property
    def outputs(self) -> Sequence[Output]:
        return self.programs[-1].outputs

    def serving(self, length: int) -> Program | None:
        """None for an empty group, if that has nothing to give."""
        if not length and all(shape is None for shape in self.shapes):
            return None
        program = self.programs[bisect_right(self.shortest, length) - 1]
        if not length and program.empty_error:
            raise bad_call(ValueError, f"a group is empty: {program.empty_error}")
        return program


class RaggedRequest(NamedTuple):
    programs: Programs
    runs: Runs
    # The arguments. Those that have rows broadcast to the primary or, if they are per row, to `shape_of` that role.
    arrays: Sequence[Any]
    axis: int

    @property
    def roles(self) -> list[Role]:
        return [each.role for each in self.programs.programs[0].inputs[: len(self.arrays)]]

    def shape_of(self, role: Role) -> tuple[int, ...] | None:
        """Per-row values have the groups' axis in the place of the grouped one. Other roles have no rows."""
        shape = tuple(self.arrays[0].shape)
        per_row = (*shape[: self.axis], self.runs.group_count, *shape[self.axis + 1 :])
        return {Role.ELEMENT: shape, Role.PER_ROW: per_row}.get(role)

    def results(self) -> list[Result]:
        """Dense, in the primary's order. Several values for each group lie along one more axis, after the groups'."""
        results, axis = [], self.axis
        for output, own in zip(self.programs.outputs, self.programs.shapes, strict=True):
            shape = list(self.shape_of(Role.ELEMENT if own is None else Role.PER_ROW) or ())
            dtype, order = numpy_dtype(output.dtype), memory_order(self.arrays[0])
            if own:
                shape.insert(axis + 1, math.prod(own))
                order = [new for old in order for new in ((axis, axis + 1) if old == axis else (old + (old > axis),))]
            strides, stride = [0] * len(shape), dtype.itemsize
            for each in reversed(order):
                strides[each], stride = stride, stride * max(shape[each], 1)
            results.append(Result(tuple(shape), tuple(strides), dtype))
        return results

    @property
    def note(self) -> str:
        lengths = self.runs.lengths or [0]
        return f"{self.runs.group_count} groups, of {lengths[0]} to {lengths[-1]} columns; this is how the longest run"


def blank(dtype: np.dtype) -> float:
    """A per-element output's value at a column that is in no group."""
    return 0 if dtype.kind in "biu" else np.nan
