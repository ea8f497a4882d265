"""Checks of a kernel's gradients, which both targets' tests share."""

import numpy as np
import torch
from torch.nn import functional

import rowwise as rw

from .oracle import is_float, leaves


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=torch.float64).to(dtype).requires_grad_()


def as_leaves(args, dtype=torch.float64):
    """A case's arguments, with every array a tensor, and every floating one a leaf."""

    def converted(value):
        if not isinstance(value, np.ndarray):
            return value
        if is_float(value.dtype):
            return torch.tensor(value.astype(np.float64)).to(dtype).requires_grad_()
        return torch.tensor(value)

    return [converted(value) for value in args]


def finite_outputs(kernel, **options):
    """The kernel's floating outputs as a tuple, with 0 for what is not finite, as a loss would mask it."""

    def run(*args):
        outputs = (each for each in leaves(kernel(*args, **options)) if each.is_floating_point())
        return tuple(torch.where(each.isfinite(), each, 0) for each in outputs)

    return run


def gradients(function, *args):
    """Those of the leaves among `args`, for gradients of the outputs that depend on their shapes alone."""
    outputs = [each for each in leaves(function(*args)) if each.requires_grad]
    random = torch.Generator().manual_seed(1)
    seeds = [torch.randint(-8, 9, each.shape, generator=random).to(each) / 4 for each in outputs]
    return torch.autograd.grad(outputs, [each for each in args if getattr(each, "requires_grad", False)], seeds)


def assert_same(actual, expected, tolerance=1e-12):
    """Lists of finite tensors agree, to a tolerance that is scaled to each."""
    for mine, theirs in zip(actual, expected, strict=True):
        assert mine.shape == theirs.shape
        scale = theirs.abs().max().item() if theirs.numel() else 0
        torch.testing.assert_close(mine.double(), theirs.double(), rtol=0, atol=tolerance * scale)


def _cross_entropy(x, labels):
    return functional.cross_entropy(x.flatten(0, -2), labels.flatten(), reduction="none").view(labels.shape)


def _rope(x, weight, cos, sin):
    h = functional.rms_norm(x, weight.shape, weight, 1e-6)
    first, second = h.chunk(2, -1)
    return h * cos + torch.cat([-second, first], -1) * sin


# By the built-in's name: its further arguments (per element, column or label), and PyTorch's form on the last axis.
COUNTERPARTS = {
    "softmax": ("", lambda x: x.softmax(-1)),
    "log_softmax": ("", lambda x: x.log_softmax(-1)),
    "cross_entropy": ("l", _cross_entropy),
    "layer_norm": ("cc", lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias)),
    "rms_norm": ("c", lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6)),
    "rms_norm_rope": ("cee", _rope),
    "max": ("", lambda x: x.amax(-1)),
    "var": ("", lambda x: x.var(-1, correction=0)),
}


def check_against_pytorch(name, shape, axis, dtype=torch.float32, tolerance=4e-6, **options):
    """A built-in's gradients in `dtype` are PyTorch's in float64."""
    roles, counterpart = COUNTERPARTS[name]
    length, kept = shape[axis], shape[:axis] + shape[axis + 1 :]
    args = [
        torch.randint(length, kept) if role == "l" else leaf(*(shape if role == "e" else [length]), dtype=dtype)
        for role in "e" + roles
    ]

    def expected(*args):
        moved = (each.movedim(axis, -1) if role == "e" else each for each, role in zip(args, "e" + roles, strict=True))
        result = counterpart(*moved)
        return result.movedim(-1, axis) if result.ndim == len(shape) else result

    found = gradients(lambda *args: getattr(rw, name)(*args, axis=axis, **options), *args)
    assert {each.dtype for each in found} == {dtype}
    wide = [each.detach().double().requires_grad_() if each.requires_grad else each for each in args]
    assert_same(found, gradients(expected, *wide), tolerance)
