"""The short path for a call on GPU tensors that autograd records, and that repeats an earlier one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...calls.bodiless import replay_around
from ...calls.call import Call
from .autograd import Rowwise
from .passes import Passes

Forward = Callable[[Sequence[Any]], Sequence[Tensor]]  # Takes the run-time inputs.

# PyTorch has no public way to ask. Without this one, every call takes the long way.
_is_transforming = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)


def remember(call: Call, passes: Passes, places: list[int]) -> None:
    """`places` are those of the tensors among the call's values. The forward pass has just run on them."""
    # The pass saw them with nothing being recorded.
    inputs = passes.inputs([call.values[place].detach() for place in places])
    options = {"axis": passes.axes, "keepdims": passes.keepdims, "target": passes.target}
    # One result, which needs no reshaping and no container.
    is_bare = passes.program.structure.container is None and not passes.program.outputs[0].shape
    run = partial(_run, passes, places, is_bare)
    replay_around(call, run, passes.forward_program, passes.length, inputs, **options)


def _run(passes: Passes, places: list[int], is_bare: bool, forward: Forward, values: Sequence[Any]) -> Any:
    if _is_transforming():
        return None
    results = RowwiseReplay.apply((passes, forward), *map(values.__getitem__, places))
    return results[0] if is_bare else passes.pack(results)


class RowwiseReplay(torch.autograd.Function):
    """As `Rowwise`, in the form that torch.func refuses. PyTorch then binds no signature on each call."""

    @staticmethod
    def forward(ctx: Any, known: tuple[Passes, Forward], *tensors: Tensor) -> tuple[Tensor, ...]:
        passes, forward = known
        results, count = forward(passes.inputs(tensors)), len(passes.program.outputs)
        ctx.passes = passes
        ctx.save_for_backward(*tensors, *results[count:])
        ctx.set_materialize_grads(False)
        return tuple(results[:count])

    backward = staticmethod(Rowwise.backward)
