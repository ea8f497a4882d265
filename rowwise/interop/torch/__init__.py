"""Calls with PyTorch tensors.

tensors     views tensors as arrays
autograd    records a call for autograd, or for a graph
passes      runs the forward and backward programs of such a call
operators   are those two passes as operators of torch.library
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from ...calls.arguments import is_on_gpu
from ...calls.written import Written
from ...errors import bad_call
from ...target.context import Context
from .autograd import run_recorded
from .tensors import as_array, as_tensor, mark_written

_PLAIN = (Tensor, torch.nn.Parameter)
_ARRAYS = (np.ndarray, np.generic)
_CONTAINERS = (tuple, list, dict)


def run_call(written: Written) -> Any:
    tensors = [value for value in _leaves(written.values) if isinstance(value, Tensor)]
    _refuse_transforms(tensors)
    records = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    has_no_data = any(type(each) in (FakeTensor, FunctionalTensor) or each.is_meta for each in tensors)
    if records or has_no_data:
        return run_recorded(written, records, as_operator=has_no_data)
    if _uses_gpu(written):
        from .. import cuda

        return cuda.run_call(written)
    return _run_on_host(written)


def explain_call(written: Written) -> Context:
    if _uses_gpu(written):
        from .. import cuda

        return cuda.explain_call(written)
    viewed = _viewed(written)
    return written.kernel.explain(*viewed.args, **viewed.kwargs)


def compile_call(written: Written) -> None:
    if _uses_gpu(written):
        from .. import cuda

        return cuda.compile_call(written)
    viewed = _viewed(written)
    return written.kernel.compile(*viewed.args, **viewed.kwargs)


def _refuse_transforms(tensors: list[Tensor]) -> None:
    """Reading the tensors' memory would drop what these attach to them."""
    if torch._C._are_functorch_transforms_active():
        advice = "use torch.autograd for gradients; a kernel needs no vmap, as it runs over every row"
        raise bad_call(NotImplementedError, f"rowwise does not support the transforms of torch.func: {advice}")
    if torch._C._is_tracing():
        raise bad_call(NotImplementedError, "torch.jit.trace cannot record a kernel: use torch.compile")
    if forward_ad._current_level >= 0 and any(forward_ad.unpack_dual(each).tangent is not None for each in tensors):
        raise bad_call(NotImplementedError, "rowwise has no forward-mode derivatives: use backward()")


def _uses_gpu(written: Written) -> bool:
    # A plain tensor's DLPack device takes microseconds to find.
    return any(value.is_cuda if type(value) in _PLAIN else is_on_gpu(value) for value in written.values)


def _leaves(values: tuple[Any, ...]) -> list[Any]:
    """The values of a call, with those inside `out=`."""
    leaves: list[Any] = []
    for value in values:
        if isinstance(value, _CONTAINERS):
            leaves += value.values() if isinstance(value, dict) else value
        else:
            leaves.append(value)
    return leaves


def _mapped(value: Any, kinds: Any, convert: Any) -> Any:
    """`value`, converted if it is of these kinds. In a container, its items are."""
    if isinstance(value, kinds):
        return convert(value)
    if isinstance(value, dict):
        return {key: _mapped(item, kinds, convert) for key, item in value.items()}
    if isinstance(value, _CONTAINERS) and any(isinstance(item, kinds) for item in value):
        items = [_mapped(item, kinds, convert) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def _viewed(written: Written) -> Written:
    return written.with_values([_mapped(value, Tensor, as_array) for value in written.values])


def _run_on_host(written: Written) -> Any:
    viewed = _viewed(written)
    results = written.kernel(*viewed.args, **viewed.kwargs)
    primary = written.args[0] if written.args else written.traces.parameters.bind((), written.kwargs).inputs[0].value
    wraps = isinstance(primary, Tensor)
    # What was passed as `out=` is itself returned, be it an array or a container.
    for own, seen in zip(written.values, viewed.values, strict=True):
        if seen is results:
            _mapped(own, Tensor, mark_written)
            return own
    if isinstance(results, _ARRAYS):
        return as_tensor(results) if wraps else results
    owners = dict(zip(map(id, _leaves(viewed.values)), _leaves(written.values), strict=True))

    def returned(result: Any) -> Any:
        if id(result) in owners:
            return _mapped(owners[id(result)], Tensor, mark_written)
        return as_tensor(result) if wraps else result

    return _mapped(results, _ARRAYS, returned)
