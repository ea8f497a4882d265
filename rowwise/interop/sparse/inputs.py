"""The arrays that a program over stored values reads: one value for each stored entry, or for each row."""

from collections.abc import Sequence

import numpy as np

from ...calls.call import TracedCall
from ...calls.shapes import resized, row_length
from ...calls.targets import target_named
from ...compiler.sparse import FILLS, Source, SparseProgram
from ...errors import TraceError, bad_call
from ...ir.program import Input, Program, Role
from ...target import Target
from ...target.request import make_request
from .matrices import Stored


def inputs_of(rewritten: SparseProgram, traced: TracedCall, stored: Stored, target: Target) -> list[np.ndarray]:
    dense = _dense_results(rewritten, traced, target)
    _check_that_zeros_cancel(rewritten, dense)

    def array_of(source: Source, declared: Input) -> np.ndarray:
        match source.kind:
            case "stored":
                return stored.values[source.number]
            case "columns":
                return stored.columns.astype(declared.dtype, copy=False)
            case "length":
                return np.asarray(row_length(traced.arrays[0].shape, traced.axes), declared.dtype)
            case "argument":
                return _argument(traced, source.number)
            case "dense" if declared.role is Role.PER_ROW:
                return dense[source.number].reshape(-1)
        return _at_stored_entries(dense[source.number], stored, traced.axes)

    arrays = [array_of(*each) for each in zip(rewritten.sources, rewritten.stored.inputs, strict=True)]
    _check_doubts(rewritten.doubts, arrays)
    return arrays


def _argument(traced: TracedCall, slot: int) -> np.ndarray:
    """A number, a table, or what has one value for each row."""
    array, role = [*traced.arrays, *traced.program.captured][slot], traced.program.inputs[slot].role
    if role is Role.ELEMENT and slot < len(traced.arrays):
        first_column = tuple(slice(1 if axis in traced.axes else None) for axis in range(traced.arrays[0].ndim))
        array = _with_every_row(traced, slot)[first_column]
    return array if role is Role.SCALAR else array.reshape(-1)


def _with_every_row(traced: TracedCall, slot: int) -> np.ndarray:
    shape = resized(traced.arrays[0].shape, traced.axes, traced.program.inputs[slot].extent)
    return np.broadcast_to(traced.arrays[slot], shape)


def _at_stored_entries(dense: np.ndarray, stored: Stored, axes: tuple[int, ...]) -> np.ndarray:
    rows = dense.reshape(1, -1) if len(axes) == dense.ndim else np.moveaxis(dense, axes[0], 1)
    numbers = np.repeat(np.arange(len(rows)), np.diff(stored.offsets)) if len(rows) > 1 else 0
    return rows[numbers, stored.columns]


def _dense_results(rewritten: SparseProgram, traced: TracedCall, target: Target) -> Sequence[np.ndarray]:
    """They have just one row, unless a dense argument has a value for every element."""
    if not rewritten.dense.outputs:
        return []
    roles, arrays = [each.role for each in traced.inputs], list(traced.arrays)
    per_element = [slot for slot, role in enumerate(roles) if role is Role.ELEMENT]
    for slot in per_element:
        arrays[slot] = _with_every_row(traced, slot)
    if not any(all(arrays[slot].strides) for slot in per_element):
        first_row = tuple(slice(None if axis in traced.axes else 1) for axis in range(arrays[0].ndim))
        for slot, role in enumerate(roles):
            if role is Role.ELEMENT:
                arrays[slot] = arrays[slot][first_row]
            elif role is Role.PER_ROW and arrays[slot].ndim:
                arrays[slot] = arrays[slot][:1]
    return _run(target, rewritten.dense, arrays, traced.axes)


def _run(target: Target, program: Program, arrays: list[np.ndarray], axes: tuple[int, ...]) -> Sequence[np.ndarray]:
    request = make_request(program, arrays, axes)
    return target.plan(request).run(arrays, [None] * len(request.results))


def _check_doubts(doubts: Program, arrays: Sequence[np.ndarray]) -> None:
    """On the CPU, for one made-up row. As a check among the real rows, the GPU would blank them and not raise."""
    if not doubts.outputs:
        return
    shapes = {Role.ELEMENT: (1,), Role.PER_ROW: ()}
    one_row = [
        np.zeros(shapes[each.role], array.dtype) if each.role in shapes else array
        for each, array in zip(doubts.inputs, arrays, strict=True)
    ]
    if any(_run(target_named("cpu"), doubts, one_row, (0,))):
        raise bad_call(TraceError, FILLS)


def _check_that_zeros_cancel(rewritten: SparseProgram, dense: Sequence[np.ndarray]) -> None:
    def values(slot: int) -> np.ndarray:
        source = rewritten.sources[slot]
        return dense[source.number] if source.kind == "dense" else np.zeros(1)  # Column numbers are finite, from 0.

    are_finite = all(np.isfinite(values(slot)).all() for slot in rewritten.factors)
    if not are_finite or not all((np.abs(values(slot)) > 0).all() for slot in rewritten.divisors):
        message = "a sparse matrix's zeros would be multiplied by NaN or infinity, or divided by 0 or NaN"
        raise bad_call(ValueError, f"{message}: replace those values of the dense argument, or use .toarray()")
