"""Calls with PyTorch tensors.

tensors     tells which tensors can be read, and views those as arrays
watchers    knows what PyTorch is doing meanwhile: tracing, profiling, autocasting
dtypes      is where PyTorch's dtypes differ from NumPy's: under autocast, and in promotion
repeats     is the short path, for a plain call that is like a recent one
recorded    is the short path for a call on GPU tensors that autograd records
tracing     finds the passes of a call that cannot just be handed on
passes      runs the forward and backward programs of such a call
autograd    makes those one function to autograd and torch.func, and `batching` adds vmap's dimension to them
groups      takes a call with `offsets=` or `by=` that cannot just be handed on
operators   are the two passes as operators of torch.library, for graphs

A call on plain tensors imports no private name of PyTorch's, and works without those that it looks for.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...calls.arguments import is_on_gpu
from ...calls.call import Action, Call, Onward
from ...calls.outputs import map_outputs
from ...errors import bad_call
from . import repeats
from .dtypes import autocast_widens, warn_of_promotion
from .tensors import CONTAINERS, USUAL_TYPES, Form, as_array, as_tensor, form_of, mark_written, tensors_in
from .tracing import run_traced
from .watchers import profiled


def adapt(call: Call, onward: Onward) -> Any:
    if call.kwargs and isinstance(call.primary, Tensor):
        call = _in_our_words(call)
        replays = call.traces.gpu_replays if call.action is Action.RUN else None
        if replays and (results := replays.run(call.traces, call.body, call.args, call.kwargs)) is not None:
            return results
    if call.action is not Action.RUN:
        return _hand_on(call, onward)
    tensors = tensors_in(call.values)
    form, widens = form_of(tensors), autocast_widens(call)
    records = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    if call.is_grouped:
        from . import groups

        run_plain = partial(_hand_on, onward=onward) if form is Form.PLAIN and not widens else None
        if run_plain and not records:
            return run_plain(call)
        return groups.run(call, partial(adapt, onward=onward), run_plain)
    if records or widens or form is not Form.PLAIN:
        results = run_traced(call, onward, form, records, widens)
    else:
        with profiled(call.name):
            results = _hand_on(call, onward)
    warn_of_promotion(call, results)
    return results


def _in_our_words(call: Call) -> Call:
    for theirs, ours in repeats.OUR_WORDS.items():
        if theirs in call.binding.option_origins:
            if ours in call.binding.option_origins:
                raise bad_call(ValueError, f"give {theirs}= or {ours}=, not both")
            value = call.kwargs[theirs]
            # To PyTorch, no dimensions means all of them.
            call = call.with_keyword(ours, None if isinstance(value, tuple | list) and not value else value, theirs)
    return call


def _hand_on(call: Call, onward: Onward) -> Any:
    # A tensor's DLPack device takes microseconds to find.
    if any(value.is_cuda if type(value) in USUAL_TYPES else is_on_gpu(value) for value in call.values):
        return onward(call)
    call.traces.tensor_repeats = repeats.run
    results = onward(call.with_values(map(_viewed, call.values)))
    if call.out is not None and call.action is Action.RUN:
        for out in tensors_in([call.out]):
            mark_written(out)
    wraps = isinstance(call.primary, Tensor)
    return call.wrapped(results, lambda result, _: as_tensor(result) if wraps else result)


def _viewed(value: Any) -> Any:
    """`value` with arrays in place of its tensors."""
    if isinstance(value, Tensor):
        return as_array(value)
    if isinstance(value, CONTAINERS) and tensors_in([value]):
        return map_outputs(lambda item, _: _viewed(item), value)
    return value
