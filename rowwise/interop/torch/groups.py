"""Groups of tensors that autograd, a transform or a graph must see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...calls.arguments import Argument
from ...calls.call import Call, Onward
from ...calls.groups import CAPTURE_REFUSED
from ...errors import bad_call
from ..groups.buckets import Library, run_in_buckets
from .tensors import checked_dtype, tensors_in


class _Torch(Library):
    def dtype_of(self, array: Any) -> np.dtype:
        return checked_dtype(array) if isinstance(array, Tensor) else array.dtype

    def positions(self, values: np.ndarray, like: Any) -> Tensor:
        return torch.as_tensor(values, device=like.device)

    def take(self, array: Tensor, positions: Tensor, axis: int) -> Tensor:
        return array.index_select(axis, positions)

    def split(self, array: Tensor, sizes: Sequence[int], axis: int) -> Sequence[Tensor]:
        return torch.split(array, list(sizes), axis)

    def full(self, shape: tuple[int, ...], value: float, like: Tensor) -> Tensor:
        return like.new_full(shape, value)

    def broadcast(self, array: Any, shape: tuple[int, ...]) -> Tensor:
        return (array if isinstance(array, Tensor) else torch.tensor(array)).broadcast_to(shape)


def _read(argument: Argument) -> Any:
    if isinstance(argument.value, Tensor):
        return argument.value
    return torch.tensor(argument.as_numpy()) if argument.origin == 0 else argument.as_numpy()


def run(call: Call, run_dense: Onward) -> Any:
    if any(each.is_cuda for each in tensors_in(call.values)) and torch.cuda.is_current_stream_capturing():
        raise bad_call(RuntimeError, CAPTURE_REFUSED)
    return run_in_buckets(call, run_dense, _Torch(_read, torch))
