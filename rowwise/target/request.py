"""A request: a program, and the geometry of the arrays that it is to run on. Every target starts from one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import TraceError, bad_call
from ..ir.dtypes import NARROW_FLOATS, numpy_dtype, storage_name
from ..ir.extent import size_of
from ..ir.program import Input, Output, Program, Role
from ..lang.trace import cast_output
from .layout import Dim, Layout, Operand, Strided, merge_dims, spanned_axes


class Result(NamedTuple):
    """An output array: the caller's `out=`, or the dense one to allocate. Strides are in bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Request:
    program: Program  # Its outputs have the dtypes of the results.
    layout: Layout
    inputs: tuple[Operand, ...]  # One for each of the program's slots, its captured arrays included.
    outputs: tuple[Operand, ...]
    results: tuple[Result, ...]


def make_request(
    program: Program,
    inputs: Sequence[Strided],
    axes: tuple[int, ...],
    keepdims: bool = False,
    outs: Sequence[Strided | None] | None = None,
) -> Request:
    """`inputs` are the run-time arguments, whose shapes suit their roles. `axes` are sorted and not negative."""
    layout = Layout(inputs[0], axes, program.ignores_column_order)
    if layout.length == 0 and program.empty_error:
        raise bad_call(ValueError, program.empty_error)
    slots, ndim = zip(inputs, program.inputs, strict=False), len(layout.shape)
    operands = [
        layout.table(array) if slot.shape else layout.operand(array, spanned_axes(slot.role, ndim, axes), slot.extent)
        for array, slot in slots
    ]
    operands += map(layout.table, program.captured)

    outputs, results = [], []
    for output, out in zip(program.outputs, outs or [None] * len(program.outputs), strict=True):
        spanned = tuple(range(ndim)) if output.per_element or keepdims else layout.kept_axes
        result = _fresh_result(output, layout, spanned)
        if out is not None:
            check_out(out, result)
            result = Result(out.shape, out.strides, out.dtype)
        results.append(result)
        outputs.append(
            _n_d_operand(result, output, layout) if output.shape else layout.operand(result, spanned, output.extent)
        )
    program = _storing_as(without_tables(program), tuple(storage_name(result.dtype) for result in results))
    return Request(program, layout, tuple(operands), tuple(outputs), tuple(results))


def only_axis(axes: tuple[int, ...], output: Output, length: int = 0) -> int:
    """The reduced axis, whose place an output of another shape takes."""
    if len(axes) != 1:
        what = (
            f"shape {output.shape}"
            if output.shape
            else f"{size_of(output.extent, length)} columns from rows of {length}"
        )
        message = f"an output of {what} needs exactly one axis, not {axes}"
        raise bad_call(TraceError, f"{message}: reshape the array so that a row is one axis")
    return axes[0]


def _n_d_operand(result: Result, output: Output, layout: Layout) -> Operand:
    axis, count = layout.axes[0], len(output.shape)
    shape, strides = (each[:axis] + each[axis + count :] for each in result[:2])
    columns = (Dim(output.shape[each], result.strides[axis + each]) for each in output.axes_in_order)
    rows = layout.operand(Result(shape, strides, result.dtype), layout.kept_axes)
    return rows._replace(columns=merge_dims(columns))


def _fresh_result(output: Output, layout: Layout, spanned: tuple[int, ...]) -> Result:
    sizes = {axis: layout.shape[axis] if output.per_element or axis not in layout.axes else 1 for axis in spanned}
    if (columns := layout.resized_to(output.extent)) is not None:
        sizes[only_axis(layout.axes, output, layout.length)] = columns
    dtype = numpy_dtype(output.dtype)
    strides, stride = {}, dtype.itemsize
    for axis in reversed(layout.order):
        strides[axis] = stride
        stride *= max(sizes.get(axis, 1), 1)
    flat = Result(tuple(sizes[axis] for axis in spanned), tuple(strides[axis] for axis in spanned), dtype)
    return with_own_axes(flat, output, only_axis(layout.axes, output)) if output.shape else flat


def with_own_axes(flat: Result, output: Output, axis: int) -> Result:
    """The same memory, with the axes of an N-d output in the place of the one that holds its columns."""
    own, stride = {}, flat.strides[axis]
    for each in reversed(output.axes_in_order):
        own[each], stride = stride, stride * output.shape[each]
    shape = (*flat.shape[:axis], *output.shape, *flat.shape[axis + 1 :])
    strides = (*flat.strides[:axis], *(own[each] for each in sorted(own)), *flat.strides[axis + 1 :])
    return Result(shape, strides, flat.dtype)


def check_out(out: Strided, result: Result) -> None:
    if out.shape != result.shape:
        raise bad_call(ValueError, f"out= has shape {out.shape}, but the result has shape {result.shape}")
    # ml_dtypes' own casting table is not by kind, so every float stands in as float32.
    source, target = ("float32" if (name := storage_name(a.dtype)) in NARROW_FLOATS else name for a in (result, out))
    if not np.can_cast(source, target, "same_kind"):
        message = f"the result is {result.dtype}, which does not cast to out='s {out.dtype} by the rule 'same_kind'"
        raise bad_call(TypeError, f"{message}: use .astype in the body")
    if _overlaps_itself(out):
        raise bad_call(ValueError, "out= overlaps itself: its strides send several elements to the same memory")


def _overlaps_itself(array: Strided) -> bool:
    if 0 in array.shape:
        return False
    extent = array.dtype.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < extent:
            return True
        extent += stride * (size - 1)
    return False


def without_tables(program: Program) -> Program:
    """To a target, a table is a per-column input with an extent of its own, as a captured array is."""
    if not any(each.shape for each in program.inputs):
        return program
    inputs = tuple(Input(Role.PER_COLUMN, *each[1:4]) if each.shape else each for each in program.inputs)
    return program.derive("without tables", lambda: replace(program, inputs=inputs))


def _storing_as(program: Program, dtypes: tuple[str, ...]) -> Program:
    if dtypes == tuple(output.dtype for output in program.outputs):
        return program
    return program.derive(
        ("storing as", dtypes), lambda: replace(program, outputs=tuple(map(cast_output, program.outputs, dtypes)))
    )
