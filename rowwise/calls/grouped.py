"""A call with `offsets=` or `by=`: its arrays lined up with the groups, and its programs."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import bad_call
from ..ir.program import Program, Role
from ..target.ragged import Programs, RaggedRequest, Runs
from ..target.request import Result
from .arguments import Argument
from .bodiless import GivenPrograms
from .call import Call
from .group_programs import Shape, programs_for
from .groups import Groups
from .shapes import check_shape, named_axes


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
        return _with_given_programs(call, groups, call.traces.programs, read)
    arguments, arrays = call.broadcast(call.arguments, read)
    shape, inputs = tuple(arrays[0].shape), [each for each in arguments if each.role]
    axes = named_axes(call.options.axis, len(shape))
    if len(axes) != 1:
        message = f"groups lie along one axis, but axis={call.options.axis!r} names {len(axes)} of an array of {shape}"
        raise bad_call(ValueError, f"{message}: give an axis, or reshape the array")
    groups.check_size(shape[axes[0]], axes[0])
    # A number that the body turns out to need as a value leaves the inputs, so these are not found by position.
    lined_up = {
        (each.name, each.origin): _lined_up(each, array, shape, axes[0], len(groups), not call.traces.broadcasting)
        for each, array in zip(inputs, arrays, strict=True)
    }
    dense = call.with_options(offsets=None, by=None, out=None, axis=-1)
    dense = Call(call.body, call.traces.for_groups, dense.args, dense.kwargs, call.action)
    # Without those options, the same arguments have other origins.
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

    programs, model = programs_for(groups, traced)
    inputs = inputs_by_length[programs.shortest[-1]]
    return GroupedCall(dense, groups, axes[0], programs, model, inputs, [*map(array_of, inputs)])


def _with_given_programs(
    call: Call, groups: Groups, programs: Programs, read: Callable[[Argument], Any]
) -> GroupedCall:
    model = programs.programs[0]
    inputs = [each._replace(role=own.role) for each, own in zip(call.arguments, model.inputs, strict=False)]
    return GroupedCall(call, groups, call.options.axis, programs, model, inputs, [*map(read, inputs)])


def _lined_up(argument: Argument, array: Any, primary: Shape, axis: int, count: int, strict: bool) -> Any:
    role, shape, after = argument.role, tuple(array.shape), (1,) * (len(primary) - axis - 1)
    if role is Role.PER_ROW:
        wanted = (*primary[:axis], count, *primary[axis + 1 :])
        pairs = zip(reversed(shape), reversed(wanted), strict=False)
        broadcasts = len(shape) <= len(wanted) and all(size in (1, full) for size, full in pairs)
        is_list_of_groups = shape == (count,) and bool(after) and count > 1  # NumPy would put it along the last axis.
        if broadcasts == is_list_of_groups:
            message = f"{argument.name!r} is rw.PerRow, so it must have one value for each group, in the shape {wanted}"
            advice = ", which could lie along the groups or the last axis: give it every axis" if broadcasts else ""
            raise bad_call(ValueError, f"{message}, but has shape {shape}{advice}")
        shape += after if is_list_of_groups else ()
    elif role is Role.ELEMENT or role is Role.PER_COLUMN:
        check_shape(argument.name, role, shape, primary, (axis,), strict)
        shape += after if role is Role.PER_COLUMN else ()
    else:
        return array
    shape = (1,) * (len(primary) - len(shape)) + shape
    return array if shape == tuple(array.shape) else array.reshape(shape)
