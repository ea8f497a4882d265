"""The passes of a call as one differentiable function, to autograd and to the transforms of torch.func."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .batching import batched, is_batched_by_autograd, one_at_a_time
from .passes import Passes, Seeds
from .tensors import Form, form_of, refuse_forward_mode


def run(passes: Passes, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The outputs, for tensors of any form."""
    # Beneath a transform other tensors may require grad than seem to, so nothing is saved: `backward` recomputes.
    if form_of(tensors) is not Form.TRANSFORMED:
        passes = wanting_gradients(passes, tensors)
        if not passes.wanted:
            return _forward(passes, tensors)
    return Rowwise.apply(passes, *tensors)[: len(passes.program.outputs)]


def wanting_gradients(passes: Passes, tensors: Sequence[Tensor]) -> Passes:
    needs = [torch.is_grad_enabled() and tensor.requires_grad for tensor in tensors]
    return replace(passes, wanted=passes.wanted_of(tensors, needs))


def _forward(passes: Passes, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if form_of(tensors) is Form.OPAQUE:
        from . import operators

        return operators.forward(passes, tensors)
    return passes.forward(tensors)


def _backward(
    passes: Passes, tensors: Sequence[Tensor], saved: Sequence[Tensor], needs: Sequence[bool], seeds: Seeds
) -> Sequence[Tensor]:
    form = form_of([*tensors, *seeds.values()])
    if form is Form.TRANSFORMED and any(map(is_batched_by_autograd, seeds.values())):
        return one_at_a_time(partial(_backward, passes, tensors, saved, needs), seeds, sum(needs))
    if form is Form.TRANSFORMED or torch.is_grad_enabled():
        return passes.backward(
            tensors, (), needs, seeds, run
        )  # To a second derivative, saved values would be constants.
    if form is Form.OPAQUE:
        from . import operators

        return operators.backward(passes, tensors, saved, needs, seeds)
    return passes.backward(tensors, saved, needs, seeds)


class Rowwise(torch.autograd.Function):
    """Takes the passes and the tensors. Gives the outputs, then the values that are saved."""

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, ...]:
        return tuple(_forward(inputs[0], inputs[1:]))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.passes, *tensors = inputs
        saved = output[len(ctx.passes.program.outputs) :]
        ctx.mark_non_differentiable(*saved)
        ctx.save_for_backward(*tensors, *saved)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        held, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        given = {position: seed for position, seed in enumerate(seeds) if seed is not None}
        gradients = iter(_backward(ctx.passes, held[: len(needs)], held[len(needs) :], needs, given))
        return None, *(next(gradients) if is_needed else None for is_needed in needs)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], passes: Passes, *tensors: Tensor) -> tuple[Any, int]:
        return tuple(run(*batched(passes, tensors, in_dims[1:], info.batch_size))), 0

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        refuse_forward_mode()


# `apply` asks for the signature on every call.
Rowwise.forward.__signature__ = inspect.signature(Rowwise.forward)  # type: ignore[attr-defined]
