"""From a call to its passes, for one that autograd records, that is transformed, or that a graph is being made of."""

import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from ...calls.arguments import Argument
from ...calls.call import Call, Onward, TracedCall
from ...calls.outputs import flatten_out
from ...calls.shapes import row_length
from ...compiler.lengths import for_length
from ...errors import TraceError, bad_call
from ...ir.dtypes import COMPUTE_DTYPE_OF, NARROW_FLOATS
from ...ir.extent import PRIMARY
from ...ir.program import Program, Role
from ...recent import Recent
from ...target.request import Result, make_request
from . import recorded
from .autograd import Rowwise, run, wanting_gradients
from .passes import Passes
from .tensors import USUAL_TYPES, Described, Form, tensors_in

# What a body is traced with in place of a size that depends on data.
SOME_SIZE = 1024
_PLAIN = (int, float, bool, str, type(None))

# Recent calls, and where their tensors were among the values. Finding the passes takes 50 microseconds.
_recent: Recent[Any, tuple[Passes, list[int]]] = Recent(256, weigh=lambda known: known[0].program.nbytes)


def run_traced(call: Call, onward: Onward, form: Form, records: bool, widens: bool) -> Any:
    """`records` says that autograd does, and `widens` that narrow floats come out as float32."""
    values = call.values
    key = form is Form.PLAIN and call_key(call)
    if key and (known := _recent.get((key, records, widens))):
        passes, places = known
        tensors = [values[place] for place in places]
        results = Rowwise.apply(passes, *tensors) if records else passes.forward(tensors)
        if records and not widens and not tensors[0].is_cpu:
            recorded.remember(call, passes, places)
        return passes.pack(results)

    _check_arguments(call, records)
    traced = traced_call(call)
    program, inputs, arrays, axes, keepdims, outs = traced
    outlines = _outlines(arrays)
    length = row_length(outlines[0].shape, axes)
    program = for_length(program, length)
    if form is not Form.PLAIN:
        make_request(program, outlines, axes)  # Raises now what the real arrays would.
        _tie_own_sizes(program, arrays, axes)
        _tie_length(program, row_length(arrays[0].shape, axes))
    constants = tuple(map(_constant, inputs, arrays))
    program = _widened(program) if widens else program
    passes = Passes(call.name, program, constants, axes, length, keepdims, call.options.target, onward)
    tensors = [array.tensor for array in arrays if isinstance(array, Described)]
    results = run(passes, tensors)
    if call.out is not None:  # A graph's operators write to no argument, so `out=` is a copy there.
        traced.request([Described(out) if isinstance(out, Tensor) else out for out in outs])
        shaped = flatten_out(passes.pack(results), program)
        return program.structure.pack(
            [new if out is None else out.copy_(new) for new, out in zip(shaped, outs, strict=True)]
        )
    if key and (written := _places(inputs, arrays)) is not None:
        _recent.put((key, records, widens), (wanting_gradients(passes, tensors), written))
    return passes.pack(results)


def call_key(call: Call) -> tuple[Any, ...] | None:
    """Equal for calls that the same passes serve. None for one whose values are not all real tensors or plain."""
    key: list[Any] = [weakref.ref(call.traces), *call.kwargs]
    for value in call.values:
        if type(value) in USUAL_TYPES and value.layout is torch.strided and not value.is_nested:
            key.append((value.shape, value.dtype, value.requires_grad))
        elif _is_plain(value):
            key.append((repr(value),))
        else:
            return None
    return tuple(key)


def _is_plain(value: Any) -> bool:
    items = value if type(value) is tuple else (value,)
    return all(type(item) in _PLAIN or isinstance(item, torch.dtype) for item in items)


def _places(inputs: Sequence[Argument], arrays: Sequence[Any]) -> list[int] | None:
    """Of the tensors among a call's values. None if one is a default or a view, or another input could change."""
    places = []
    for argument, array in zip(inputs, arrays, strict=True):
        if isinstance(array, Described) and array.tensor is argument.value and argument.origin is not None:
            places.append(argument.origin)
        elif not _is_plain(argument.value):
            return None
    return places


def traced_call(call: Call) -> TracedCall:
    """Its arrays are `Described` tensors, or NumPy's."""

    def read(argument: Argument) -> Any:
        if argument.origin is not None and isinstance(own := call.values[argument.origin], SymFloat):
            # The product stays symbolic, where a constructor would tie the graph to this one value.
            return Described(torch.ones((), dtype=torch.float64, device="cpu").mul(own))
        return Described(argument.value) if isinstance(argument.value, Tensor) else argument.as_numpy()

    return call.with_values(map(_example, call.values)).trace(read, _outlines)


def _example(number: Any) -> Any:
    """A symbol's value in the call being traced. None if that depends on data."""
    return number.node.hint if isinstance(number, SymInt | SymFloat) else number


def _outlines(arrays: Sequence[Any]) -> list[Result]:
    """The inputs with numbers for sizes. If one depends on data, shapes can be compared only when the graph runs."""
    shapes = [tuple(map(_example, array.shape)) for array in arrays]
    if any(None in shape for shape in shapes):
        primary = tuple(SOME_SIZE if size is None else size for size in shapes[0])
        shapes = [primary, *((1,) * len(shape) for shape in shapes[1:])]
    return [Result(shape, (0,) * len(shape), array.dtype) for shape, array in zip(shapes, arrays, strict=True)]


def _tie_own_sizes(program: Program, arrays: Sequence[Any], axes: tuple[int, ...]) -> None:
    """A table's shape, and the length of a row that is not the primary's, are part of the trace."""
    for slot, array in zip(program.inputs, arrays, strict=False):
        if slot.extent != PRIMARY:
            for size in array.shape if slot.shape else [array.shape[axes[0] - len(arrays[0].shape)]]:
                int(size)


def _tie_length(program: Program, length: Any) -> None:
    if program.length is not None and isinstance(length, SymInt):
        if _example(length) is None:
            message = "the body needs its row's length as a number, but in this graph the length depends on data"
            raise bad_call(TraceError, f"{message}: pass the whole rows and the mask, and reduce with where=")
        int(length)  # This ties the graph to it.


def _check_arguments(call: Call, records: bool) -> None:
    primary, *others = call.with_values(map(_example, call.values)).arguments
    if records and call.out is not None:
        advice = "leave it out, or call under torch.no_grad()"
        raise bad_call(RuntimeError, f"out= does not support autograd, but a tensor requires grad: {advice}")
    if not isinstance(primary.value, Tensor):
        message = f"the primary, {primary.name!r}, is not a tensor, so PyTorch could not follow the result"
        raise bad_call(TypeError, f"{message}: convert it with torch.as_tensor, or detach the other arguments")
    for argument in others:
        own = None if argument.origin is None else call.values[argument.origin]
        if isinstance(own, SymInt | SymFloat) and argument.value is None:
            message = f"{argument.name!r} is a number that depends on data, which a graph does not have yet"
            raise bad_call(TypeError, f"{message}: pass the tensor, not its .item()")
        if argument.role is None and isinstance(own, SymFloat):
            float(own)  # It is part of the trace, and this ties the graph to its value too.
        elif (argument.role is None or isinstance(own, list | tuple)) and tensors_in([own]):
            message = f"{argument.name!r} is static or a sequence, so autograd cannot follow its tensors"
            raise bad_call(TypeError, f"{message}: pass each tensor as an argument of its own")


def _constant(argument: Argument, array: Any) -> Any:
    """An input that is no tensor. It is copied, since nothing would tell autograd of a change before `backward`."""
    if isinstance(array, Described):
        return None
    if argument.is_weak:
        return argument.value
    if argument.role is Role.WHOLE:
        return array.copy()
    return np.array(array[tuple(slice(None) if stride else slice(1) for stride in array.strides)])


def _widened(program: Program) -> Program:
    """A narrow float is computed in float32 anyway, so this copies no input: it only leaves out a rounding."""

    def widen() -> Program:
        outputs = (
            o._replace(dtype=COMPUTE_DTYPE_OF[o.dtype]) if o.dtype in NARROW_FLOATS else o for o in program.outputs
        )
        return replace(program, outputs=tuple(outputs))

    return program.derive("widened", widen)
