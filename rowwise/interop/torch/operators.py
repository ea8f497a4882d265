"""The two passes of a call as operators, which is how a graph holds them without looking inside.

An operator's arguments are plain data, so it finds its passes by name. A graph is good only in its own process.
"""

from collections.abc import Hashable, Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

from ...calls.fingerprint import argument_key
from ...target.request import make_request
from .passes import Passes
from .tensors import Described

_names: dict[Hashable, str] = {}
_by_name: dict[str, Passes] = {}
_numbers = count()


class Operators:
    """Has the methods of `Passes`."""

    def __init__(self, passes: Passes, body_name: str) -> None:
        options = passes.axes, passes.keepdims, passes.wanted
        key = (passes.program, passes.target, options, argument_key(passes.constants))
        # Inductor's disk cache goes by the text of a graph, so the name must tell all that shapes the results.
        outputs = [(each.dtype, each.per_element, each.extent) for each in passes.gradient.forward.outputs]
        constants = [place for place, constant in enumerate(passes.constants) if constant is not None]
        self._name = _names.setdefault(key, f"{body_name} {next(_numbers)} {outputs} {options} {constants}")
        _by_name.setdefault(self._name, passes)

    def forward(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return _forward(self._name, list(tensors))

    def backward(
        self, tensors: Sequence[Tensor], saved: Sequence[Tensor], given: tuple[int, ...], seeds: Sequence[Tensor]
    ) -> list[Tensor]:
        return _backward(self._name, list(tensors), list(saved), list(given), list(seeds))


def _passes(name: str) -> Passes:
    if name not in _by_name:
        raise RuntimeError("this graph calls a rowwise kernel that another process traced: trace it again in this one")
    return _by_name[name]


@torch.library.custom_op("rowwise::forward", mutates_args=())
def _forward(name: str, tensors: list[Tensor]) -> list[Tensor]:
    return list(_passes(name).forward(tensors))


@_forward.register_fake
def _forward_results(name: str, tensors: list[Tensor]) -> list[Tensor]:
    passes = _passes(name)
    inputs = [
        each if isinstance(each, Described) else np.asarray(each) for each in passes.inputs([*map(Described, tensors)])
    ]
    request = make_request(passes.gradient.forward, inputs, passes.axes, passes.keepdims)
    return [
        tensors[0].new_empty_strided(
            shape, [stride // dtype.itemsize for stride in strides], dtype=getattr(torch, dtype.name)
        )
        for shape, strides, dtype in request.results
    ]


@torch.library.custom_op("rowwise::backward", mutates_args=())
def _backward(
    name: str, tensors: list[Tensor], saved: list[Tensor], given: list[int], seeds: list[Tensor]
) -> list[Tensor]:
    passes = _passes(name)
    gradients = passes.backward(tensors, saved, tuple(given), seeds)
    return [_laid_out_like(*pair) for pair in zip(_wanted(passes, tensors), gradients, strict=True)]


@_backward.register_fake
def _backward_results(
    name: str, tensors: list[Tensor], saved: list[Tensor], given: list[int], seeds: list[Tensor]
) -> list[Tensor]:
    return [torch.empty_like(tensor) for tensor in _wanted(_passes(name), tensors)]


def _wanted(passes: Passes, tensors: list[Tensor]) -> list[Tensor]:
    inputs = passes.inputs(tensors)
    return [inputs[slot] for slot, _ in passes.wanted]


def _laid_out_like(tensor: Tensor, gradient: Tensor) -> Tensor:
    """A compiled graph relies on the strides that were promised."""
    promised = torch.empty_like(tensor, device="meta").stride()
    if all(size == 1 or a == b for size, a, b in zip(tensor.shape, gradient.stride(), promised, strict=True)):
        return gradient
    return torch.empty_like(tensor).copy_(gradient)
