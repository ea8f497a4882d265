"""A call that autograd records, or that a graph is being made of."""

from typing import Any

import torch
from torch import SymFloat, SymInt, Tensor

from ...calls.arguments import Argument
from ...calls.backward import Frame
from ...calls.call import Call, Onward
from ...calls.shapes import row_length
from ...compiler.lengths import for_length
from ...errors import bad_call
from ...recent import Recent
from ...target.request import Result
from .passes import Passes
from .tensors import Described, tensors_in

_PLAIN = (int, float, bool, str, type(None))

# Recent calls, and where their tensors were among the values. Binding and finding the program take 50 microseconds.
_recent: Recent[Any, tuple[Passes, list[int]]] = Recent(256)


def run_recorded(call: Call, onward: Onward, records: bool, as_operator: bool) -> Any:
    values = call.values
    key = None if as_operator else _key(call)
    if key and (known := _recent.get(key)):
        passes, places = known
        return passes.program.structure.pack(_Recorded.apply(passes, passes, *[values[each] for each in places]))

    examples = call.with_values(map(_example, values))
    _check_arguments(examples, values, records)
    traced = examples.trace(lambda argument: _input(argument, values), _outline)
    program, inputs, arrays, axes, keepdims, _ = traced
    length = row_length(_outline(arrays[0]).shape, axes)
    program = for_length(program, length)
    if as_operator and program.length is not None:
        torch._check(row_length(arrays[0].shape, axes) == length)

    frame = Frame(arrays[0].shape, axes)
    tensors = {slot: each.tensor for slot, each in enumerate(arrays) if isinstance(each, Described)}
    wanted = tuple(
        (slot, frame.summed_axes(tensor, program.inputs[slot]))
        for slot, tensor in tensors.items()
        if records and tensor.requires_grad
    )
    constants = tuple(
        None if slot in tensors else argument.value if argument.is_weak else arrays[slot]
        for slot, argument in enumerate(inputs)
    )
    passes = Passes(program, wanted, constants, axes, length, keepdims, call.options.target, onward)
    origins = [inputs[slot].origin for slot in tensors]
    places = [origin for origin in origins if origin is not None]
    # Unless a tensor is a default, or broadcasting has replaced it with a view.
    if key and [id(values[place]) for place in places] == [*map(id, tensors.values())]:
        _recent.put(key, (passes, places))
    runner: Any = passes
    if as_operator:
        from .operators import Operators

        runner = Operators(passes, call.name)
    results = _Recorded.apply(passes, runner, *tensors.values()) if wanted else runner.forward([*tensors.values()])
    if call.out is not None:  # A graph's operators write to no argument, so `out=` is a copy there.
        traced.request([Described(out) if isinstance(out, Tensor) else out for out in traced.outs])
        results = [new if out is None else out.copy_(new) for new, out in zip(results, traced.outs, strict=True)]
    return program.structure.pack(results)


def _key(call: Call) -> tuple[Any, ...] | None:
    """Equal for calls that the same passes serve. None for one whose values are not all tensors or plain."""
    key: list[Any] = [call.traces, *call.kwargs]
    for value in call.values:
        if isinstance(value, Tensor) and value.layout is torch.strided and not value.is_nested:
            key.append((value.shape, value.dtype, value.requires_grad))
        elif type(value) in _PLAIN or (type(value) is tuple and all(type(item) in _PLAIN for item in value)):
            key.append((repr(value),))
        else:
            return None
    return tuple(key)


def _example(number: Any) -> Any:
    return number.node.hint if isinstance(number, SymInt | SymFloat) else number


def _outline(array: Any) -> Result:
    """An input whose sizes may be symbolic, at the values that they have in the call being traced."""
    return Result(tuple(map(_example, array.shape)), (), array.dtype)


def _check_arguments(call: Call, values: tuple[Any, ...], records: bool) -> None:
    """`call` has examples in place of the symbols among `values`."""
    primary = call.arguments[0]
    if records and call.out is not None:
        advice = "leave it out, or call under torch.no_grad()"
        raise bad_call(RuntimeError, f"out= does not support autograd, but a tensor requires grad: {advice}")
    if not isinstance(primary.value, Tensor):
        message = f"the primary, {primary.name!r}, is not a tensor, so the result could carry no gradient"
        raise bad_call(TypeError, f"{message}: convert it with torch.as_tensor, or detach the other arguments")
    for argument in call.arguments:
        own = None if argument.origin is None else values[argument.origin]
        if argument.role is None and isinstance(own, SymFloat):
            float(own)  # It is part of the trace, and this ties the graph to its value too.
        elif (argument.role is None or isinstance(own, list | tuple)) and tensors_in([own]):
            message = f"{argument.name!r} is static or a sequence, so autograd cannot follow its tensors"
            raise bad_call(TypeError, f"{message}: pass each tensor as an argument of its own")


def _input(argument: Argument, values: tuple[Any, ...]) -> Any:
    if argument.origin is not None and isinstance(own := values[argument.origin], SymFloat):
        # The product stays symbolic, where a constructor would tie the graph to this one value.
        return Described(torch.ones((), dtype=torch.float64, device="cpu").mul(own))
    return Described(argument.value) if isinstance(argument.value, Tensor) else argument.as_numpy()


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, passes: Passes, runner: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        results, count = runner.forward(tensors), len(passes.program.outputs)
        ctx.passes, ctx.runner, ctx.tensor_count = passes, runner, len(tensors)
        ctx.save_for_backward(*tensors, *results[count:])
        ctx.set_materialize_grads(False)
        return tuple(results[:count])

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        held, count = ctx.saved_tensors, ctx.tensor_count
        # To a second derivative, saved values would be constants.
        saved = () if torch.is_grad_enabled() else held[count:]
        given = {position: seed for position, seed in enumerate(seeds) if seed is not None}
        gradients = iter(ctx.runner.backward(held[:count], saved, tuple(given), [*given.values()]))
        return tuple(next(gradients) if is_wanted else None for is_wanted in ctx.needs_input_grad)
