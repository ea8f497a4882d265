"""Tensors as the rest of rowwise reads them: as NumPy arrays over the same memory, or by their geometry alone."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from ...cpu.engine.tensors import array_at
from ...errors import bad_call
from ...ir.dtypes import STORAGE_DTYPES, numpy_dtype
from .watchers import is_making_graph, may_have_tangents

NUMPY_DTYPES = {getattr(torch, name): numpy_dtype(name) for name in STORAGE_DTYPES}
# Only NumPy's own dtypes can be exchanged, so these travel as integers of their size.
_CARRIERS = {torch.bfloat16: torch.int16, torch.float8_e4m3fn: torch.int8}
_CARRIED = {NUMPY_DTYPES[dtype]: dtype for dtype in _CARRIERS}
USUAL_TYPES = (Tensor, torch.nn.Parameter)
CONTAINERS = (tuple, list, dict)


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    """Those inside containers, such as `out=`, included."""
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif isinstance(value, CONTAINERS):
            tensors += tensors_in(value.values() if isinstance(value, dict) else value)
    return tensors


def checked_dtype(tensor: Tensor) -> np.dtype:
    if tensor.dtype not in NUMPY_DTYPES or tensor.layout is not torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else f"{tensor.layout} {tensor.dtype}"
        message = f"rowwise works on dense tensors of bools, integers and real floats, not on a {kind} tensor"
        raise bad_call(TypeError, f"{message}: convert it with .to_dense() or .float()")
    return NUMPY_DTYPES[tensor.dtype]


class Form(IntEnum):
    """How tensors must be handled. Of several, the greatest decides."""

    PLAIN = 0  # Their memory can be read.
    OPAQUE = 1  # Only an operator gets at their values: they are fake, or wrap others, or a graph is being made.
    TRANSFORMED = 2  # They belong to a transform such as vmap, which only an autograd.Function can look beneath.


def form_of(tensors: Iterable[Tensor]) -> Form:
    if torch.jit.is_tracing():
        raise bad_call(NotImplementedError, "torch.jit.trace cannot record a kernel: use torch.compile")
    return max([Form.OPAQUE if is_making_graph() else Form.PLAIN, *map(_form_of, tensors)])


def _form_of(tensor: Tensor) -> Form:
    kind = type(tensor)
    if kind is not Tensor and kind.__torch_dispatch__ is not Tensor.__torch_dispatch__:
        if any(base.__name__ == "DTensor" for base in kind.__mro__):
            advice = "pass its .to_local() if each shard holds whole rows, and otherwise its .full_tensor()"
            raise bad_call(TypeError, f"a DTensor's values are spread over several processes: {advice}")
        return Form.OPAQUE
    try:
        address = tensor.data_ptr()
    except RuntimeError:
        checked_dtype(tensor)  # A sparse tensor has no address either.
        return Form.TRANSFORMED
    if may_have_tangents() and forward_ad.unpack_dual(tensor).tangent is not None:
        refuse_forward_mode()
    return Form.OPAQUE if tensor.is_meta or _lacks_memory(tensor, address) else Form.PLAIN


def refuse_forward_mode() -> NoReturn:
    advice = "use backward(), or torch.func's vjp and jacrev; a Hessian is jacrev(jacrev(f))"
    raise bad_call(NotImplementedError, f"rowwise has no forward-mode derivatives: {advice}")


def _lacks_memory(tensor: Tensor, address: int) -> bool:
    return address <= tensor.storage_offset() * tensor.itemsize and tensor.numel() > 0


def address_of(tensor: Tensor) -> int:
    address = tensor.data_ptr()
    # Reading address 0 would end the process, or on a GPU spoil the CUDA context for the rest of it.
    if _lacks_memory(tensor, address):
        message = f"a {type(tensor).__name__} has no memory of its own, as when it wraps others or was sharded away"
        raise bad_call(ValueError, f"{message}: pass the plain tensor that holds its values")
    return address


def as_array(tensor: Tensor) -> np.ndarray:
    """It copies only a tensor whose negation is pending. `Tensor.numpy` would forbid the resizing that FSDP needs."""
    dtype = checked_dtype(tensor)
    if not tensor.is_cpu:
        raise bad_call(ValueError, f"rowwise runs on CPU and CUDA tensors, not on {tensor.device}")
    if tensor.is_neg():  # Under a transform, resolving would wrap any tensor.
        tensor = tensor.resolve_neg()
    return array_at(address_of(tensor), tensor, dtype)


def as_tensor(result: np.ndarray | np.generic) -> Tensor:
    array = np.asarray(result)
    if dtype := _CARRIED.get(array.dtype):
        return torch.from_numpy(array.view(NUMPY_DTYPES[_CARRIERS[dtype]])).view(dtype)
    return torch.from_numpy(array)


def mark_written(out: Tensor) -> Tensor:
    """So that autograd refuses a backward pass which saved the old values."""
    if not out.is_inference():
        torch.autograd.graph.increment_version(out)
    return out


class Described:
    """A tensor's geometry, in NumPy's terms. The tensor may be a fake one, with symbolic sizes.

    A built-in broadcasts and transposes its arguments before it is traced. Here, autograd sees it do so.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.dtype, self.shape = tensor, checked_dtype(tensor), tuple(tensor.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride * self.dtype.itemsize for stride in self.tensor.stride())

    def broadcast_to(self, shape: tuple[int, ...]) -> "Described":
        return Described(self.tensor.expand(shape))

    def transpose(self, axes: Any) -> "Described":
        return Described(self.tensor.permute(*map(int, axes)))
