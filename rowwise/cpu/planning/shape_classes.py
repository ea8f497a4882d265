"""Plans that serve a class of shapes: arrays that are laid out alike, with a range of row counts and of row lengths.

Such a plan keeps its code, tiling and scratch, and the engine rewrites the rest before each call. Sizes and strides
come from the call's arrays, by the rules here. Every other number that depends on the length is linear in it, so the
engine finds those, and their slopes, by comparing the tables for two lengths.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ... import ir
from ...ir.extent import PRIMARY, Expression, Extent, size_of
from ...ir.program import Role
from ...target.layout import Dim, Operand, Strided
from ..codegen.code import Code
from .planner import Planner
from .problem import Problem
from .tables import Tables

Addresses = Callable[[Any], int]


class DimRule(NamedTuple):
    entry: int  # In the table of dims.
    axes: int  # Its size is the product of these axes of the primary, one bit for each. With none, it stays.
    array: int  # Its stride is that of this array's `axis`. With -1, it stays.
    axis: int


class SizeRule(NamedTuple):
    """An axis of a result: the product of `axes`, if there are any, or else `offset + slope * length`."""

    result: int
    axis: int
    axes: int
    offset: int = 1
    slope: int = 0


class ShapeClass(NamedTuple):
    row_counts: range
    lengths: range
    row_axes: int
    column_axes: int
    segment_axes: int
    dims: list[DimRule]
    sizes: list[SizeRule]  # Each result's, from its innermost axis out.
    tables: list[Tables]  # For the shortest length and, if there is one, the next.
    seconds: float  # For the longest.


def class_of(planner: Planner, arrays: Sequence[Strided], code: Code, address: Addresses) -> ShapeClass | None:
    """`arrays` are the arguments of a call that has no `out=`."""
    problem, program = planner.problem, planner.program
    if any(each.extent != PRIMARY for each in program.inputs[: program.argument_count]):
        return None
    if any(each.shape for each in program.outputs) or any(0 in each.shape for each in problem.request.results):
        return None
    layout, near = problem.layout, alike_lengths(planner, code)
    only = range(layout.length, layout.length + 1)
    for lengths in (near, only) if len(near) > 2 else (only,):
        longest = copy.copy(planner)
        longest.problem = with_length(problem, lengths[-1])
        tiling, seconds = longest.tiling(code), longest.seconds(code)
        if tiling.chunk or tiling.bypasses or seconds > problem.tuning.longest_class_seconds:
            continue
        capacity, sampled = longest.problem.longest_phase(code), (*lengths[:2], *lengths[2:][-1:])
        samples = [Tables(with_length(problem, each), code, tiling, address, False, capacity) for each in sampled]
        if len(lengths) == 1 or are_linear(samples, len(lengths) - 1):
            segment = _merged_axes(problem, [Dim(problem.segment, 0)], layout.row_axes)[0]
            rules = list(_dim_rules(problem, samples[0], arrays)), list(_size_rules(problem))
            axes = _bits(layout.kept_axes), _bits(layout.axes), segment
            return ShapeClass(octave(layout.row_count), lengths, *axes, *rules, samples[:2], seconds)
    return None


def _bits(axes: Sequence[int]) -> int:
    return sum(1 << axis for axis in axes)


def octave(count: int) -> range:
    most = 1 << (count - 1).bit_length()
    return range(most // 2 + 1, most + 1)


def _extents(problem: Problem) -> list[Extent | None]:
    """Of each operand; None if its columns are not the call's."""
    program = problem.request.program
    arguments = program.inputs[: program.argument_count]
    inputs = [PRIMARY if each.role in (Role.ELEMENT, Role.PER_COLUMN) else None for each in arguments]
    return [
        *inputs,
        *[None] * len(program.captured),
        *(each.extent if each.per_element else None for each in program.outputs),
    ]


def alike_lengths(planner: Planner, code: Code) -> range:
    """Those near this one that have the same trace and code, and in which the same dims merge."""
    problem, program = planner.problem, planner.program
    served, near = program.lengths, octave(problem.layout.length)
    lengths = range(max(near.start, served.shortest), min(near.stop, served.longest + 1))
    counts = (node.extent for node in code.constants if isinstance(node, ir.Length))
    varying = [each for each in (*counts, *code.extents, *_extents(problem)) if isinstance(each, Expression)]
    is_linear = all(term is None and times > 0 for each in varying for term, times in each.terms)
    if served.others or not is_linear or any(len(each.columns) > 1 for each in problem.operands):
        return range(0)
    if any(size_of(each, lengths[0]) < 2 for each in _extents(problem) if isinstance(each, Expression)):
        return range(0)
    ends = (with_length(problem, each).request for each in (lengths[0], lengths[-1]))
    is_alike = all(Planner(each, problem.machine, problem.tuning).variant == planner.variant for each in ends)
    return lengths if is_alike else range(0)


def with_length(problem: Problem, length: int) -> Problem:
    """It keeps every decision, and every stride."""

    def resized(operand: Operand, extent: Extent | None) -> Operand:
        if extent is None or length == problem.layout.length:
            return operand
        return operand._replace(columns=(operand.columns[0]._replace(size=size_of(extent, length)),))

    other, request = copy.copy(problem), problem.request
    other.layout, other.operands = copy.copy(problem.layout), tuple(map(resized, problem.operands, _extents(problem)))
    other.layout.length, count = length, len(request.inputs)
    other.request = replace(request, layout=other.layout, inputs=other.operands[:count], outputs=other.operands[count:])
    return other


def _numbers(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        return [number for each in (value.values() if isinstance(value, dict) else value) for number in _numbers(each)]
    return [value]


def are_linear(samples: list[Tables], steps: int) -> bool:
    """The samples are for the shortest length, the next, and that many steps on."""
    numbers = [_numbers([table for name, table in vars(each).items() if name[0] != "_"]) for each in samples]
    if len(set(map(len, numbers))) > 1:
        return False
    return all(last - first == steps * (second - first) for first, second, last in zip(*numbers, strict=True))


def _merged_axes(problem: Problem, dims: Sequence[Dim], axes: Sequence[int]) -> list[int]:
    """For each of the innermost dims that `axes` were merged into, those axes."""
    shape, merged = problem.layout.shape, []
    left = [axis for axis in axes if shape[axis] > 1]
    for dim in reversed(dims):
        size, own = 1, []
        while size < dim.size:
            own.append(left.pop())
            size *= shape[own[-1]]
        merged.append(_bits(own))
    return merged[::-1]


def _dim_rules(problem: Problem, tables: Tables, arguments: Sequence[Strided]) -> Iterator[DimRule]:
    layout, request, extents = problem.layout, problem.request, _extents(problem)
    arrays = [*arguments, *[None] * len(request.program.captured), *request.results]
    for port in (each for each in tables.ports if each["array"] >= 0):
        number, operand = port["array"], problem.operands[port["array"]]
        rows = _merged_axes(problem, operand.rows, layout.row_axes)
        # A lone dim of columns follows from the length.
        columns = (
            [0]
            if len(operand.columns) == 1 or extents[number] is None
            else _merged_axes(problem, operand.columns, layout.column_axes)
        )
        for entries, merged in ((port["row_dims"], rows), (port["column_dims"], columns)):
            for entry, axes in zip(range(entries["first"], entries["stop"]), merged, strict=True):
                array, stride = arrays[number], tables.dims[entry].stride
                if array is None or not stride:
                    yield DimRule(entry, axes, -1, -1)
                else:
                    dims = zip(array.shape, array.strides, strict=True)
                    yield DimRule(entry, axes, number, [size > 1 and step == stride for size, step in dims].index(True))


def _size_rules(problem: Problem) -> Iterator[SizeRule]:
    layout, request = problem.layout, problem.request
    for number, (output, result) in enumerate(zip(request.program.outputs, request.results, strict=True)):
        spanned = range(len(layout.shape)) if len(result.shape) == len(layout.shape) else layout.kept_axes
        for axis in (each for each in reversed(layout.order) if each in spanned):
            if axis in layout.kept_axes or (output.per_element and output.extent == PRIMARY):
                yield SizeRule(number, spanned.index(axis), 1 << axis)
            else:
                size, longer = (size_of(output.extent, layout.length + more) for more in (0, 1))
                line = (size - (longer - size) * layout.length, longer - size) if output.per_element else ()
                yield SizeRule(number, spanned.index(axis), 0, *line)
