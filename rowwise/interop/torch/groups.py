"""Groups of tensors that autograd, a transform or a graph must see."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...calls.arguments import Argument
from ...calls.bodiless import run_on_groups
from ...calls.call import Call, Onward
from ...calls.grouped import GroupedCall, trace_groups
from ...calls.groups import CAPTURE_REFUSED
from ...compiler.gradient import Backward, gradient_of, is_differentiable
from ...compiler.lengths import is_plain
from ...errors import bad_call
from ...ir.program import LONG_ROW, Program, Structure
from ...target.ragged import Programs
from ..groups.buckets import Library, flat_results
from ..groups.results import finished
from .tensors import Form, checked_dtype, form_of, tensors_in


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


def run(call: Call, run_dense: Onward, run_plain: Onward | None) -> Any:
    """`run_plain` takes a call that records nothing. It is None unless autograd alone is watching."""
    if any(each.is_cuda for each in tensors_in(call.values)) and torch.cuda.is_current_stream_capturing():
        raise bad_call(RuntimeError, CAPTURE_REFUSED)
    library = _Torch(_read, torch)
    grouped = trace_groups(call, library.read, library.dtype_of)
    in_buckets = partial(flat_results, run_dense=run_dense, library=library)
    if run_plain and (backward := _backward_of(grouped)):
        passes = _Passes(grouped, backward, partial(run_on_groups, run_plain, target=call.options.target), in_buckets)
        return finished(call, grouped.model, grouped.axis, _Fused.apply(passes, *grouped.arrays))
    return finished(call, grouped.model, grouped.axis, in_buckets(grouped))


def _backward_of(grouped: GroupedCall) -> Callable[[tuple[int, ...]], Backward] | None:
    """By the outputs that have a gradient. None unless one program gives every gradient, at any length."""
    program, *others = grouped.programs.programs
    if others or not is_plain(program) or grouped.groups.size >= LONG_ROW:
        return None
    wanted = tuple((slot, ()) for slot, each in enumerate(grouped.arrays) if getattr(each, "requires_grad", False))
    backward = partial(gradient_of(program, wanted).backward, uses_saved=False)
    with suppress(NotImplementedError):
        if not backward(
            tuple(p for p, each in enumerate(program.outputs) if is_differentiable(each.dtype))
        ).block_slots:
            return backward
    return None


class _Passes(NamedTuple):
    grouped: GroupedCall
    backward: Callable[[tuple[int, ...]], Backward]
    run: Callable[..., Sequence[Tensor]]
    in_buckets: Callable[[GroupedCall], list[Tensor]]

    def on_groups(self, program: Program, shapes: Sequence[Any], inputs: Sequence[Any]) -> Sequence[Tensor]:
        programs = Programs((0,), (program,), tuple(shapes))
        return self.run(programs, inputs, axis=self.grouped.axis, by=self.grouped.groups)


class _Fused(torch.autograd.Function):
    """The backward pass is one more ragged call. To be differentiated in turn, it is made of buckets instead."""

    @staticmethod
    def forward(ctx: Any, passes: _Passes, *inputs: Any) -> tuple[Tensor, ...]:
        ctx.passes, programs = passes, passes.grouped.programs
        ctx.save_for_backward(*tensors_in(inputs))  # Autograd then sees whether they change meanwhile.
        ctx.runs = passes.grouped.groups.runs  # The labels may change before the backward pass.
        ctx.set_materialize_grads(False)
        program = programs.programs[0]
        as_tuple = program.derive("as a tuple", lambda: replace(program, structure=Structure(tuple)))
        return tuple(passes.on_groups(as_tuple, programs.shapes, inputs))

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        passes, _ = ctx.passes, ctx.saved_tensors
        inputs, seeds = passes.grouped.arrays, {at: each for at, each in enumerate(given) if each is not None}
        if seeds and (torch.is_grad_enabled() or form_of(seeds.values()) is not Form.PLAIN):
            return None, *_differentiably(passes, ctx.needs_input_grad[1:], seeds)
        rows, slots, *_ = passes.backward(tuple(seeds))
        shapes = [None if each.per_element else () for each in rows.outputs]
        found = (
            dict(zip(slots, passes.on_groups(rows, shapes, [*inputs, *seeds.values()]), strict=True)) if slots else {}
        )
        runs, axis = ctx.runs, passes.grouped.axis
        for slot, shape in zip(slots, shapes, strict=True):
            if shape is None and runs.offsets[-1] < passes.grouped.groups.size:
                found[slot][(*(slice(None),) * axis, runs.columns(runs.group_count, None))] = 0
        return None, *(
            found[slot].sum_to_size(each.shape).to(each.device, each.dtype) if slot in found else None
            for slot, each in enumerate(inputs)
        )


def _differentiably(passes: _Passes, needs: Sequence[bool], seeds: dict[int, Tensor]) -> list[Tensor | None]:
    """Views stand for the inputs, so that one which is given twice, or made from another, gets only its own part."""
    with torch.enable_grad():
        inputs = [
            each.view_as(each) if wanted else each for each, wanted in zip(passes.grouped.arrays, needs, strict=True)
        ]
        results = passes.in_buckets(passes.grouped._replace(arrays=inputs))
    outputs, wanted = [results[at] for at in seeds], [*compress(inputs, needs)]
    found = iter(torch.autograd.grad(outputs, wanted, [*seeds.values()], create_graph=True, allow_unused=True))
    return [next(found) if each else None for each in needs]
