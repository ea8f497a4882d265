"""A program for each length that the groups have, and the shape of each output that they must all agree on."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..errors import TraceError, bad_call
from ..ir.extent import PRIMARY, size_of
from ..ir.program import LONG_ROW, Output, Program
from ..target.ragged import Programs
from .groups import Groups
from .outputs import with_flat_outputs
from .own_lengths import follows_the_primary

Shape = tuple[int, ...]
Trace = Callable[[int], Program]  # Given a row's length.


class Served(NamedTuple):
    program: Program
    lengths: list[int]  # Those that occur, from the shortest.


def programs_for(groups: Groups, trace: Trace) -> tuple[Programs, Program]:
    """Also the last of them as it was traced, before its outputs were flattened."""
    lengths = groups.lengths or [max(groups.size, 1)]
    has_empty = lengths[0] == 0 and len(lengths) > 1
    lengths = lengths[1:] if has_empty else lengths
    served = _serving(trace, lengths)
    if len({each.program.argument_count for each in served}) > 1:  # A number has turned out to be needed as a value.
        served = _serving(trace, lengths)
    shapes, model = _shapes(served, trace), served[-1].program
    if has_empty and any(shape is not None for shape in shapes):  # Otherwise an empty group has nothing to give.
        served.insert(0, Served(trace(0), [0]))
        shapes = _shapes(served, trace)
    programs = tuple(with_flat_outputs(each.program) for each in served)
    return Programs(tuple(each.lengths[0] for each in served), programs, shapes), model


def lengths_served(programs: Programs) -> list[range] | None:
    """For each program, the lengths that other groups may have and share it. None if that takes more than a range."""
    if programs.shortest[-1] >= LONG_ROW:
        return None
    served: list[range] = []
    for program, next_shortest in zip(programs.programs, (*programs.shortest[1:], LONG_ROW), strict=True):
        extents = (each.extent for each in program.outputs if each.per_element and program.length is None)
        if program.lengths.others or not all(each == PRIMARY or isinstance(each, int) for each in extents):
            return None
        shortest = programs.shortest[len(served)] if served else program.lengths.shortest
        served.append(range(shortest, min(program.lengths.longest + 1, next_shortest)))
    return served


def _serving(trace: Trace, lengths: list[int]) -> list[Served]:
    served, first = [], 0
    while first < len(lengths):
        program = trace(lengths[first])
        longest = min(program.lengths.longest, LONG_ROW - 1 if lengths[first] < LONG_ROW else 2**63)
        stop = bisect_right(lengths, longest)
        if program.lengths.others:
            stop = next((at for at in range(first + 1, stop) if lengths[at] not in program.lengths), stop)
        served.append(Served(program, lengths[first:stop]))
        first = stop
    return served


def _shapes(served: Sequence[Served], trace: Trace) -> tuple[Shape | None, ...]:
    first, lengths = served[0]
    for program, own in served:
        if _form(program) != _form(first):
            message = f"the body returns other kinds of value for a group of {own[0]} than for one of {lengths[0]}"
            raise bad_call(TraceError, f"{message}: return the same number of values, of the same dtypes, for each")
    shapes = []
    for position in range(len(first.outputs)):
        possible = [_possible_shapes(program, program.outputs[position], own) for program, own in served]
        if not (agreed := set.intersection(*possible)):
            message = "with groups, an output must have a value for each element, or as many values for every group"
            advice = "keep the length, as np.diff(x, prepend=x[:1]) does, or pad or reduce the result"
            raise bad_call(TraceError, f"{message}, but the length of output {position} follows neither rule: {advice}")
        if len(agreed) > 1:  # There is just one length, and the output has that.
            agreed = {None} if follows_the_primary(first, lengths[0], trace)[position] else agreed - {None}
        shapes.append(agreed.pop())
    return tuple(shapes)


def _form(program: Program) -> Any:
    return program.structure, [(each.dtype, each.per_element, each.inner_axis) for each in program.outputs]


def _possible_shapes(program: Program, output: Output, lengths: list[int]) -> set[Shape | None]:
    """None stands for a value for each element. A trace that is tied to one length may fit both that and a shape."""
    if not output.per_element:
        return {()}
    is_tied, is_constant = program.length is not None, isinstance(output.extent, int)
    possible: set[Shape | None] = set()
    if is_tied or is_constant:
        possible.add(output.shape or (size_of(output.extent, lengths[0]),))
    is_as_long = output.extent == PRIMARY or all(size_of(output.extent, length) == length for length in lengths)
    if is_as_long and (is_tied or not is_constant) and not output.shape:
        possible.add(None)
    return possible
