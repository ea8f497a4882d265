"""Arrays such as `x[x > 0]`, whose sizes along some axes are not known until they are computed. Dask says NaN."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ... import ir
from ...calls.arguments import Argument
from ...calls.call import Call, TracedCall
from ...compiler.derivatives import Term, fold_of
from ...compiler.lengths import for_length
from ...errors import bad_call
from ...ir.extent import PRIMARY
from ...ir.program import LONG_ROW, Check, Program
from ...target.layout import spanned_axes

# What stands in for an unknown size while a body is first traced, and in `explain`.
GUESS = 64
ADVICE = "call .compute_chunk_sizes() on it first"


def is_unknown(size: float) -> bool:
    return math.isnan(size)


def guessed(sizes: tuple[int, ...], guess: int = GUESS) -> tuple[int, ...]:
    return tuple(guess if is_unknown(size) else size for size in sizes)


def refuse(reason: str) -> NoReturn:
    raise bad_call(ValueError, f"a Dask array's chunk sizes are unknown, but {reason}: {ADVICE}")


@dataclass(frozen=True)
class _Guessed:
    array: Any
    shape: tuple[int, ...]
    dtype: np.dtype

    def broadcast_to(self, shape: tuple[int, ...]) -> NoReturn:
        refuse("the primary must be broadcast to another argument")

    def transpose(self, axes: list[int]) -> "_Guessed":
        return _Guessed(self.array.transpose(axes), tuple(self.shape[axis] for axis in axes), self.dtype)


def trace(call: Call, read: Callable[[Argument], Any]) -> TracedCall:
    """If the rows' length is unknown, the program counts their columns."""
    try:
        traced = _trace(call, read, GUESS)
    except (ValueError, IndexError) as error:
        error.add_note(f"A Dask array's chunk sizes are unknown, so {GUESS} stood in for its size: {ADVICE}.")
        raise
    _check_pairing(traced)
    if not any(is_unknown(traced.arrays[0].shape[axis]) for axis in traced.axes):
        return traced
    if for_length(traced.program, GUESS).length is not None:
        refuse("the body slices its row, or needs its length while it is traced")
    # The rows may need 64-bit counts. Only now is it known that the body builds nothing of the length it is given.
    program = _trace(call, read, LONG_ROW).program
    return traced._replace(program=program.derive("counting", lambda: _counting(program)))


def _trace(call: Call, read: Callable[[Argument], Any], guess: int) -> TracedCall:
    def read_with_guess(argument: Argument) -> _Guessed:
        array = read(argument)
        return _Guessed(array, guessed(array.shape, guess), array.dtype)

    traced = call.trace(read_with_guess)
    return traced._replace(arrays=[each.array for each in traced.arrays])


def _check_pairing(traced: TracedCall) -> None:
    """Nothing can be rechunked along an axis of unknown size, so chunks are paired as they are."""
    primary = traced.arrays[0]
    for argument, array, slot in zip(traced.inputs, traced.arrays, traced.program.inputs, strict=False):
        spanned = spanned_axes(slot.role, primary.ndim, traced.axes)
        for dim, axis in zip(reversed(range(array.ndim)), reversed(spanned), strict=False):
            unknown = is_unknown(array.shape[dim]), is_unknown(primary.shape[axis])
            is_paired = all(unknown) and array.numblocks[dim] == primary.numblocks[axis]
            if any(unknown) and array.shape[dim] != 1 and not is_paired:
                refuse(f"{argument.name!r} is not chunked like the primary along axis {axis}")


def _counting(program: Program) -> Program:
    """`program`, with a count of the columns in place of the row's length."""
    count = fold_of("add", Term(ir.constant(1, "int64")), PRIMARY).node
    roots = ir.rewrite(program.roots, lambda node: ir.cast(count, node.dtype) if isinstance(node, ir.Length) else node)
    counting = program.with_roots(roots)
    if program.empty_error is None:
        return counting
    is_empty = ir.apply("equal", count, ir.constant(0, "int64"))
    return replace(counting, checks=(Check(is_empty, ValueError, program.empty_error), *counting.checks))
