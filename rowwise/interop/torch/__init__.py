"""Calls with PyTorch tensors.

tensors     views tensors as arrays
autograd    records a call for autograd, or for a graph
passes      runs the forward and backward programs of such a call
operators   are those two passes as operators of torch.library
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from ...calls.arguments import is_on_gpu
from ...calls.call import Action, Call, Onward
from ...calls.outputs import map_outputs
from ...errors import bad_call
from .autograd import run_recorded
from .tensors import CONTAINERS, as_array, as_tensor, mark_written, tensors_in

_PLAIN = (Tensor, torch.nn.Parameter)


def adapt(call: Call, onward: Onward) -> Any:
    if call.action is Action.RUN:
        tensors = tensors_in(call.values)
        _refuse_transforms(tensors)
        records = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        has_no_data = any(type(each) in (FakeTensor, FunctionalTensor) or each.is_meta for each in tensors)
        if records or has_no_data:
            # The passes are calls on tensors too, which autograd records for a second derivative.
            return run_recorded(call, partial(adapt, onward=onward), records, as_operator=has_no_data)
    # A plain tensor's DLPack device takes microseconds to find.
    if any(value.is_cuda if type(value) in _PLAIN else is_on_gpu(value) for value in call.values):
        return onward(call)
    results = onward(call.with_values(map(_viewed, call.values)))
    if call.action is Action.RUN:
        for out in tensors_in([call.out]):
            mark_written(out)
    wraps = isinstance(call.primary, Tensor)
    return call.wrapped(results, lambda result, _: as_tensor(result) if wraps else result)


def _refuse_transforms(tensors: list[Tensor]) -> None:
    """Reading the tensors' memory would drop what these attach to them."""
    if torch._C._are_functorch_transforms_active():
        advice = "use torch.autograd for gradients; a kernel needs no vmap, as it runs over every row"
        raise bad_call(NotImplementedError, f"rowwise does not support the transforms of torch.func: {advice}")
    if torch._C._is_tracing():
        raise bad_call(NotImplementedError, "torch.jit.trace cannot record a kernel: use torch.compile")
    if forward_ad._current_level >= 0 and any(forward_ad.unpack_dual(each).tangent is not None for each in tensors):
        raise bad_call(NotImplementedError, "rowwise has no forward-mode derivatives: use backward()")


def _viewed(value: Any) -> Any:
    """`value` with arrays in place of its tensors."""
    if isinstance(value, Tensor):
        return as_array(value)
    return (
        map_outputs(lambda item, _: _viewed(item), value)
        if isinstance(value, CONTAINERS) and tensors_in([value])
        else value
    )
