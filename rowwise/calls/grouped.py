"""A call with `offsets=` or `by=`: its arrays lined up with the groups, and a program for each length."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import TraceError, bad_call
from ..ir.extent import PRIMARY, size_of
from ..ir.program import LONG_ROW, Output, Program, Role
from ..target.ragged import Programs, RaggedRequest, Runs
from ..target.request import Result
from .arguments import Argument
from .bodiless import GivenPrograms
from .call import Call
from .groups import Groups
from .outputs import with_flat_outputs
from .own_lengths import follows_the_primary
from .shapes import check_shape, named_axes

Shape = tuple[int, ...]


class GroupedCall(NamedTuple):
    dense: Call  # The same call with no groups and no `out=`, in which what was per column is per element.
    groups: Groups
    axis: int
    programs: Programs  # Their outputs are flat.
    model: Program  # One of them, as it was traced.
    inputs: list[Argument]
    # Those with rows have as many axes as the primary, of size 1 where they are broadcast. If they are per row, the
    # groups' axis is in the place of the grouped one.
    arrays: list[Any]

    def request(self, runs: Runs) -> RaggedRequest:
        return RaggedRequest(self.programs, runs, self.arrays, self.axis)

    def origin_of(self, argument: Argument) -> int:
        if argument.origin is None:
            raise bad_call(TypeError, f"with these groups, pass {argument.name!r}: its default cannot be grouped")
        return argument.origin

    def dense_call(self, values: Sequence[Any], axis: int) -> Call:
        no_keepdims = {"keepdims": False} if "keepdims" in self.dense.binding.option_origins else {}
        return self.dense.with_values(values).with_options(axis=axis, **no_keepdims)

    def flattened(self, results: Sequence[Any], axis: int) -> list[Any]:
        """The results of a dense call along that axis, as the flat programs would give them."""
        flat = []
        for result, output in zip(results, self.model.outputs, strict=True):
            if output.shape:
                for place in range(axis + output.inner_axis, axis + len(output.shape) - 1):
                    result = result.swapaxes(place, place + 1)
                after = result.shape[axis + len(output.shape) :]
                result = result.reshape((*result.shape[:axis], math.prod(output.shape), *after))
            flat.append(result)
        return flat


def trace_groups(
    call: Call, read: Callable[[Argument], Any], dtype_of: Callable[[Any], np.dtype] = lambda array: array.dtype
) -> GroupedCall:
    """`read` gives a run-time argument's array, of any library. The adapter for groups has made `by=` a `Groups`."""
    groups: Groups = call.options.by if call.options.offsets is None else call.options.offsets
    if isinstance(call.traces, GivenPrograms):
        programs = call.traces.programs
        inputs = [
            each._replace(role=own.role) for each, own in zip(call.arguments, programs.programs[0].inputs, strict=False)
        ]
        return GroupedCall(
            call, groups, call.options.axis, programs, programs.programs[0], inputs, [*map(read, inputs)]
        )
    arguments, arrays = call.broadcast(call.arguments, read)
    shape, inputs = tuple(arrays[0].shape), [each for each in arguments if each.role]
    axes = named_axes(call.options.axis, len(shape))
    if len(axes) != 1:
        message = f"groups lie along one axis, but axis={call.options.axis!r} names {len(axes)} of an array of {shape}"
        raise bad_call(ValueError, f"{message}: give an axis, or reshape the array")
    groups.check_size(shape[axes[0]], axes[0])
    lined_up = {
        (each.name, each.origin): _lined_up(each, array, shape, axes[0], len(groups), not call.traces.broadcasting)
        for each, array in zip(inputs, arrays, strict=True)
    }
    dense = call.with_options(offsets=None, by=None, out=None, axis=-1)
    dense = Call(call.body, call.traces.for_groups, dense.args, dense.kwargs, call.action)
    given = dict(zip(((each.name, each.origin) for each in dense.arguments), arguments, strict=True))

    def array_of(argument: Argument) -> Any:
        own = given[argument.name, argument.origin]
        return lined_up[own.name, own.origin]

    inputs_by_length: dict[int, list[Argument]] = {}

    def traced(length: int) -> Program:
        def outline(argument: Argument) -> Result:
            array = array_of(argument)
            own = {Role.ELEMENT: (length,), Role.WHOLE: tuple(array.shape)}.get(argument.role, ())  # type: ignore[arg-type]
            return Result(own, (0,) * len(own), dtype_of(array))

        found = dense.trace(outline)
        inputs_by_length[length] = found.inputs
        return found.program

    programs, model = _programs(traced, groups)
    inputs = inputs_by_length[programs.shortest[-1]]
    return GroupedCall(dense, groups, axes[0], programs, model, inputs, [*map(array_of, inputs)])


def _lined_up(argument: Argument, array: Any, primary: Shape, axis: int, count: int, strict: bool) -> Any:
    role, shape, after = argument.role, tuple(array.shape), (1,) * (len(primary) - axis - 1)
    if role is Role.PER_ROW:
        wanted = (*primary[:axis], count, *primary[axis + 1 :])
        pairs = zip(reversed(shape), reversed(wanted), strict=False)
        broadcasts = len(shape) <= len(wanted) and all(size in (1, full) for size, full in pairs)
        is_of_groups = shape == (count,) and bool(after) and count > 1
        if broadcasts == is_of_groups:
            message = f"{argument.name!r} is rw.PerRow, so it must have one value for each group, in the shape {wanted}"
            raise bad_call(ValueError, f"{message}, but has shape {shape}")
        shape += after * is_of_groups
    elif role is Role.ELEMENT or role is Role.PER_COLUMN:
        check_shape(argument.name, role, shape, primary, (axis,), strict)
        shape += after * (role is Role.PER_COLUMN)
    else:
        return array
    shape = (1,) * (len(primary) - len(shape)) + shape
    return array if shape == tuple(array.shape) else array.reshape(shape)


def _programs(trace: Callable[[int], Program], groups: Groups) -> tuple[Programs, Program]:
    lengths = groups.lengths or [max(groups.size, 1)]
    has_empty = lengths[0] == 0 and len(lengths) > 1
    served = _serving(trace, lengths[has_empty:])
    if len({program.argument_count for program, _ in served}) > 1:  # A number has turned out to be needed as a value.
        served = _serving(trace, lengths[has_empty:])
    shapes, model = _shapes(served, trace), served[-1][0]
    if has_empty and any(shape is not None for shape in shapes):
        served.insert(0, (trace(0), [0]))
        shapes = _shapes(served, trace)
    programs = tuple(with_flat_outputs(program) for program, _ in served)
    return Programs(tuple(own[0] for _, own in served), programs, shapes), model


def _serving(trace: Callable[[int], Program], lengths: list[int]) -> list[tuple[Program, list[int]]]:
    """Programs, each with a run of the lengths."""
    served, first = [], 0
    while first < len(lengths):
        program = trace(lengths[first])
        longest = min(program.lengths.longest, LONG_ROW - 1 if lengths[first] < LONG_ROW else 2**63)
        stop = bisect_right(lengths, longest)
        if program.lengths.others:
            stop = next((at for at in range(first + 1, stop) if lengths[at] not in program.lengths), stop)
        served.append((program, lengths[first:stop]))
        first = stop
    return served


def _shapes(served: Sequence[tuple[Program, list[int]]], trace: Callable[[int], Program]) -> tuple[Shape | None, ...]:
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
    if not output.per_element:
        return {()}
    is_tied, is_constant, possible = program.length is not None, isinstance(output.extent, int), set[Shape | None]()
    if is_tied or is_constant:
        possible.add(output.shape or (size_of(output.extent, lengths[0]),))
    is_as_long = output.extent == PRIMARY or all(size_of(output.extent, length) == length for length in lengths)
    if is_as_long and (is_tied or not is_constant) and not output.shape:
        possible.add(None)
    return possible
