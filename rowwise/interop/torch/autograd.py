"""A call that autograd records, or that a graph is being made of."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from ...calls import host
from ...calls.arguments import Argument, Call, row_length
from ...calls.written import Written
from ...errors import bad_call
from ...ir.program import Program
from ...recent import Recent
from ...target.request import make_request
from .passes import Frame, Passes
from .tensors import Described

_PLAIN = (int, float, bool, str, type(None))


class _Example(NamedTuple):
    """An input with symbolic sizes, at the values that they have in the call being traced."""

    shape: tuple[int, ...]
    dtype: np.dtype
    strides: tuple[int, ...] = ()


# Recent calls, and where their tensors were among the values. Binding and finding the program take 50 microseconds.
_recent: Recent[Any, tuple[Passes, list[int]]] = Recent(256)


def run_recorded(written: Written, records: bool, as_operator: bool) -> Any:
    values = written.values
    key = None if as_operator else _key(written)
    if key and (known := _recent.get(key)):
        passes, places = known
        return passes.program.structure.pack(_Recorded.apply(passes, passes, *[values[each] for each in places]))

    call = _bound(written, records)
    inputs = [_input(argument, written) for argument in call.inputs]
    arrays: list[Any] = [each if isinstance(each, Described) else np.asarray(each) for each in inputs]
    examples = [_Example(tuple(map(_example, each.shape)), each.dtype) for each in arrays] if as_operator else arrays
    program, axes = written.traces.program(written.body, call, examples)
    length = row_length(examples[0].shape, axes)
    if as_operator and program.length is not None:
        torch._check(row_length(arrays[0].shape, axes) == length)

    frame = Frame(arrays[0].shape, axes)
    tensors = {slot: each.tensor for slot, each in enumerate(inputs) if isinstance(each, Described)}
    wanted = tuple(
        (slot, frame.summed_axes(tensor, program.inputs[slot]))
        for slot, tensor in tensors.items()
        if records and tensor.requires_grad
    )
    constants = tuple(None if slot in tensors else each for slot, each in enumerate(inputs))
    passes = Passes(program, wanted, constants, axes, length, bool(call.options.keepdims), call.options.target)
    origins = [argument.origin for slot, argument in enumerate(call.inputs) if slot in tensors]
    places = [origin for origin in origins if origin is not None]
    # Unless a tensor is a default, or binding has replaced it with a view.
    if key and [id(values[place]) for place in places] == [*map(id, tensors.values())]:
        _recent.put(key, (passes, places))
    runner: Any = passes
    if as_operator:
        from .operators import Operators

        runner = Operators(passes, getattr(written.body, "__name__", "body"))
    results = _Recorded.apply(passes, runner, *tensors.values()) if wanted else runner.forward([*tensors.values()])
    if call.options.out is None:
        return program.structure.pack(results)
    return _copied_out(results, call, program, arrays, axes)


def _key(written: Written) -> tuple[Any, ...] | None:
    """Equal for calls that the same passes serve. None for one whose values are not all tensors or plain."""
    key: list[Any] = [written.traces, *written.kwargs]
    for value in written.values:
        if isinstance(value, Tensor) and value.layout is torch.strided and not value.is_nested:
            key.append((value.shape, value.dtype, value.requires_grad))
        elif type(value) in _PLAIN or (type(value) is tuple and all(type(item) in _PLAIN for item in value)):
            key.append((repr(value),))
        else:
            return None
    return tuple(key)


def _example(number: Any) -> Any:
    return number.node.hint if isinstance(number, SymInt | SymFloat) else number


def _bound(written: Written, records: bool) -> Call:
    values = [Described(value) if isinstance(value, Tensor) else _example(value) for value in written.values]
    described = written.with_values(values)
    call = written.bind(described.args, described.kwargs)
    primary = call.arguments[0]
    if call.options.dim is not None:
        raise bad_call(TypeError, "dim= names a dimension of an xarray DataArray: for other arrays use axis=")
    if records and call.options.out is not None:
        advice = "leave it out, or call under torch.no_grad()"
        raise bad_call(RuntimeError, f"out= does not support autograd, but a tensor requires grad: {advice}")
    if not isinstance(primary.value, Described):
        message = f"the primary, {primary.name!r}, is not a tensor, so the result could carry no gradient"
        raise bad_call(TypeError, f"{message}: convert it with torch.as_tensor, or detach the other arguments")
    for argument in call.arguments:
        own = None if argument.origin is None else written.values[argument.origin]
        if argument.role is None and isinstance(own, SymFloat):
            float(own)  # It is part of the trace, and this ties the graph to its value too.
        elif (argument.role is None or isinstance(own, list | tuple)) and _holds_tensor(own):
            message = f"{argument.name!r} is static or a sequence, so autograd cannot follow its tensors"
            raise bad_call(TypeError, f"{message}: pass each tensor as an argument of its own")
    return call


def _holds_tensor(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_tensor, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Tensor)


def _input(argument: Argument, written: Written) -> Any:
    value = argument.value
    if argument.origin is not None and isinstance(own := written.values[argument.origin], SymFloat):
        # The product stays symbolic, where a constructor would tie the graph to this one value.
        return Described(torch.ones((), dtype=torch.float64, device="cpu").mul(own))
    if isinstance(value, Tensor):  # A parameter's default.
        return Described(value)
    return value if isinstance(value, Described | float) else host.as_numpy(value, argument.name)


def _copied_out(results: Any, call: Call, program: Program, arrays: list[Any], axes: tuple[int, ...]) -> Any:
    """A graph's operators write to no argument, so `out=` is a copy there."""
    out = call.options.out
    outs = [Described(each) if isinstance(each, Tensor) else each for each in host.flatten_out(out, program)]
    make_request(program, arrays, axes, bool(call.options.keepdims), outs)
    pairs = zip(results, outs, strict=True)
    return program.structure.pack([result if own is None else own.tensor.copy_(result) for result, own in pairs])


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
