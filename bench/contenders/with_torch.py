"""PyTorch, eager and through `torch.compile`."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from ..cases import Case
from . import Call
from .formulas import Array, Formulas


class Torch(Formulas):
    xp = torch

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.to(dtype)

    def pick(self, x: Array, index: Array, axis: int) -> Array:
        return x.gather(axis, index.unsqueeze(axis)).squeeze(axis)

    def softmax(self, x: Array, axis: int) -> Array:
        return torch.softmax(x, axis)

    def logsumexp(self, x: Array, axis: int) -> Array:
        return torch.logsumexp(x, axis)

    def layer_norm(self, x: Array, weight: Array, bias: Array, axis: int) -> Array:
        if axis != -1:
            return super().layer_norm(x, weight, bias, axis)
        return functional.layer_norm(x, weight.shape, weight, bias, 1e-5)

    def rms_norm(self, x: Array, weight: Array, axis: int) -> Array:
        return functional.rms_norm(x, weight.shape, weight, 1e-6) if axis == -1 else super().rms_norm(x, weight, axis)

    def cross_entropy(self, logits: Array, labels: Array, axis: int) -> Array:
        # Its float16 form overflows on long rows.
        return functional.cross_entropy(self.widened(logits), labels, reduction="none").to(logits.dtype)

    def var(self, x: Array, axis: int) -> Array:
        return x.var(axis, correction=0)

    def nanstd(self, x: Array, axis: int) -> Array:
        return (x - x.nanmean(axis, keepdim=True)).square().nanmean(axis).sqrt()


def eager(case: Case) -> partial:
    torch.set_grad_enabled(False)
    return Torch().bind(case, [torch.from_numpy(each) for each in case.inputs()])


def compiled(case: Case) -> Call:
    call = eager(case)
    # After a few shapes of one function it would give up compiling, and run eagerly.
    torch.compiler.reset()
    return partial(torch.compile(call.func, fullgraph=True, dynamic=False), *call.args, **call.keywords)
