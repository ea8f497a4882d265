"""vmap's dimension. To a kernel it is one more axis of rows, so a batch is one call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import torch
from torch import Tensor

from ...compiler.batching import varying_by_row
from ...target.layout import spanned_axes
from .passes import Passes, Seeds
from .tensors import Form, form_of

_waiting: dict[int, Callable[[Sequence[Tensor]], Sequence[Tensor]]] = {}
_tickets = count()


def batched(
    passes: Passes, tensors: Sequence[Tensor], dims: Sequence[int | None], size: int
) -> tuple[Passes, list[Tensor]]:
    """The same call over a batch, which is the first axis of its results. `dims` say where each tensor has it."""
    moved = [tensor if dim is None else tensor.movedim(dim, 0) for tensor, dim in zip(tensors, dims, strict=True)]
    if dims[0] is None:
        moved[0] = moved[0].expand(size, *moved[0].shape)
    places = [place for place, dim in enumerate(dims) if dim is not None]
    slots = tuple(passes.tensor_slots[place] for place in places)
    program = varying_by_row(passes.program, slots)
    ndim = moved[0].ndim - 1
    for place, slot in zip(places, slots, strict=True):
        spanned = spanned_axes(passes.program.inputs[slot].role, ndim, passes.axes)
        own = spanned[len(spanned) - (moved[place].ndim - 1) :]
        every = spanned_axes(program.inputs[slot].role, ndim, passes.axes)
        moved[place] = moved[place][:, *(slice(None) if axis in own else None for axis in every)]
    return replace(passes, program=program, axes=tuple(axis + 1 for axis in passes.axes)), moved


def is_batched_by_autograd(seed: Tensor) -> bool:
    """`is_grads_batched=True` and `vectorize=True` use an older vmap, of which torch.func knows nothing."""
    return form_of([seed]) is Form.TRANSFORMED and torch.func.debug_unwrap(seed, recurse=False) is seed


def one_at_a_time(backward: Callable[[Seeds], Sequence[Tensor]], seeds: Seeds, results: int) -> Sequence[Tensor]:
    """That vmap takes no rule of ours, but it loops over an operator that it does not know."""
    ticket = next(_tickets)
    _waiting[ticket] = lambda member: backward(dict(zip(seeds, member, strict=True)))
    try:
        gradients = _looped_operator(len(seeds), results)(ticket, *seeds.values())
    finally:
        del _waiting[ticket]
    return gradients if results > 1 else [gradients]


@cache
def _looped_operator(seeds: int, results: int) -> Callable[..., Any]:
    """It may neither take nor return a list, so each count of tensors needs its own."""

    def run_waiting(ticket: int, *member: Tensor) -> Any:
        gradients = _waiting[ticket](member)
        return tuple(gradients) if results > 1 else gradients[0]

    name, parameters = f"looped_{next(_tickets)}", "".join(f", Tensor seed{number}" for number in range(seeds))
    torch.library.define(f"rowwise::{name}", f"(int ticket{parameters}) -> ({', '.join(['Tensor'] * results)})")
    torch.library.impl(f"rowwise::{name}", "CompositeImplicitAutograd", run_waiting)
    return getattr(torch.ops.rowwise, name)
