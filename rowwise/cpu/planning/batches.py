"""Plans for ragged rows. Groups of one length are copied side by side into a *batch*, which runs as a dense array.

A group's bits are those of a dense row of its length, since its lanes run the same way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...ir.extent import size_of
from ...ir.program import Program, Role
from ...target.layout import Operand
from ...target.request import Request, Result, make_request
from .. import engine
from ..codegen.code import Code
from ..tuning import Batching
from .planner import Planner
from .problem import round_up
from .shape_classes import Addresses, alike_lengths, are_linear, with_length
from .tables import Tables

WITH_ROWS = (Role.ELEMENT, Role.PER_ROW)


class Windows(NamedTuple):
    """A thread claims the groups that start within `columns`, in `rows` of the rows that the other axes make."""

    columns: int
    rows: int
    group_columns: int  # What a group counts for besides its own, so that empty ones are shared out too.
    longest_batched: int  # A longer group shares a batch with no other.


def windows_of(columns: int, groups: int, rows: int, is_tiled: bool, tuning: Batching) -> Windows:
    """`is_tiled` says that the next row lies nearer in memory than the next column."""
    whole = columns + groups * tuning.group_columns + 1
    together = min(rows, tuning.tiled_rows if is_tiled else max(tuning.window_elements // whole, 1))
    width = max(tuning.window_elements // together, tuning.fewest_window_columns)
    return Windows(width, together, tuning.group_columns, tuning.longest_batched)


def batch_rows(longest: int, rows: int, is_tiled: bool, tuning: Batching) -> int:
    """An odd number of vectors where they lie side by side, so that a row's columns do not evict one another."""
    if not is_tiled and longest > tuning.longest_across:
        return tuning.batch_elements // longest if longest <= tuning.longest_batched else 1
    elements = tuning.tiled_batch_elements if is_tiled and rows > tuning.few_rows else tuning.batch_elements
    most = min(elements // max(longest, 1) // 32 * 32 + 16, tuning.tiled_rows if is_tiled else tuning.most_short_rows)
    return most if longest <= tuning.longest_batched else min(most, max(rows, 2))


def batch_request(program: Program, arrays: Sequence[Result], rows: int, length: int, across: bool) -> Request:
    def packed(role: Role, array: Result) -> Result:
        size = array.dtype.itemsize
        if role is Role.ELEMENT:
            return Result((rows, length), (size, rows * size) if across else (length * size, size), array.dtype)
        return Result((rows,), (size,), array.dtype) if role is Role.PER_ROW else array

    return make_request(program, [packed(each.role, array) for each, array in zip(program.inputs, arrays)], (1,))  # noqa: B905


def outline(array: np.ndarray) -> Result:
    return Result(array.shape, array.strides, array.dtype)


def tables_of_class(planner: Planner, code: Code, address: Addresses) -> tuple[range, list[Tables]] | None:
    """Tables for the first two of the lengths that one plan can serve, up to the planner's own."""
    problem, lengths = planner.problem, alike_lengths(planner, code)
    if len(lengths) < 3 or lengths[-1] != problem.layout.length:
        return None
    tiling, capacity = planner.tiling(code), problem.longest_phase(code)
    sampled = (with_length(problem, each) for each in (*lengths[:2], lengths[-1]))
    samples = [Tables(each, code, tiling, address, False, capacity) for each in sampled]
    return (lengths, samples[:2]) if are_linear(samples, len(lengths) - 1) else None


def places_in_batch(request: Request, arguments: int) -> tuple[list[tuple[int, int, int]], int]:
    """The strides and the place of each argument and result that has rows, and the bytes that they all take."""
    program, layout = request.program, request.layout
    inputs = zip(program.inputs[:arguments], request.inputs, strict=False)
    arrays: list[tuple[Operand, int]] = [
        (operand, layout.length if each.role is Role.ELEMENT else 1)
        for each, operand in inputs
        if each.role in WITH_ROWS
    ]
    outputs = zip(program.outputs, request.outputs, strict=True)
    arrays += [(operand, size_of(each.extent, layout.length) if each.per_element else 1) for each, operand in outputs]
    places, used = [], 0
    for operand, columns in arrays:
        places.append((operand.rows[0].stride, operand.columns[0].stride, used))
        used += round_up(layout.row_count * columns * operand.dtype.itemsize, engine.LINE) + engine.LINE
    return places, used
