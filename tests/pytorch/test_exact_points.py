"""First and second derivatives at the points where a formula takes a branch. Finite differences cannot see those."""

import math

import numpy as np
import pytest
import torch
from support.exact_points import NO_SLOPE, TABLE, WEIGHTS
from support.oracle import leaves

import rowwise as rw
from rowwise.compiler.derivatives import RULES
from rowwise.dispatch.kernels import Builtin
from rowwise.lang.ufuncs import SPECIAL, UFUNCS
from rowwise.lang.values import OVERLOADS


def derivatives(function, points):
    """The value, gradient and Hessian at each point, from one call that has a row for each row of a Hessian."""
    count, arguments, length = points.shape
    size = arguments * length
    x = points.flatten(1).repeat_interleave(size, 0).requires_grad_()
    outputs = [each for each in leaves(function(*x.split(length, 1))) if each.is_floating_point()]
    terms = torch.cat([each * torch.tensor(WEIGHTS[: each.shape[1]]) for each in outputs], 1)
    gradient = slope(terms.sum(), x)
    hessian = slope(gradient.view(count, size, size).diagonal(0, 1, 2).sum(), x)
    return (
        terms[::size].detach().numpy(),
        gradient[::size].detach().numpy(),
        hessian.detach().view(count, size, size).numpy(),
    )


def slope(total, x):
    if not total.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(total, x, create_graph=True, materialize_grads=True)[0]


@pytest.mark.parametrize("key", TABLE)
def test_first_and_second_derivatives(key):
    body, reference, points, stated, shape = TABLE[key]
    rows = torch.tensor(points, dtype=torch.float64).view(len(points), *shape)
    kernel = rw.kernel(body)
    found = derivatives(lambda *args: kernel(*args, keepdims=True), rows)
    wanted = derivatives(reference, rows)
    tolerance = 1e-6 if "float32" in key or "float8" in key else 1e-12
    wrong, checked = [], 0
    for point, values, *mine, _, first, second in zip(points, *found, *wanted, strict=True):
        if point not in stated and np.isnan(values).any():
            continue
        for order, actual, expected in zip((1, 2), mine, stated.get(point, (first, second)), strict=True):
            if expected is None or (order == 2 and point not in stated and np.isinf(values).any()):
                continue
            scale = np.max(np.abs(expected), where=np.isfinite(expected), initial=1)
            if not np.allclose(actual, expected, 0, tolerance * scale, equal_nan=point in stated):
                wrong.append(f"derivative {order} at {point}: {actual.tolist()}, not {np.asarray(expected).tolist()}")
            checked += 1
    assert not wrong, "\n".join(wrong)
    assert checked


def test_the_table_has_every_op_function_and_built_in():
    functions = {function.__name__ for function in OVERLOADS if not isinstance(function, str)}
    public = {name: getattr(rw, name) for name in rw.__all__}
    builtins = {name for name, each in public.items() if isinstance(each, Builtin)}
    monoids = {name for name, each in public.items() if isinstance(each, type) and rw.ReduceOp in each.__mro__[1:]}
    ops = set(RULES) - {"cast", "narrow", "reinterpret"}  # Those are what `astype` is made of.
    names = {*ops, *UFUNCS, *SPECIAL, *functions, *builtins, *monoids, "stop_gradient"}
    assert {key.split()[0] for key in TABLE} | set(NO_SLOPE.split()) == names


@pytest.mark.parametrize("name", NO_SLOPE.split())
def test_what_the_table_excuses_takes_or_gives_no_float(name):
    function = getattr(np, name)
    if isinstance(function, np.ufunc):
        assert not any("d" in takes and "d" in gives for takes, gives in (loop.split("->") for loop in function.types))
    elif name.endswith("packbits"):
        with pytest.raises(TypeError):
            function(np.ones(2))
    else:
        assert (
            np.asarray(function(np.ones(2), *[1] * (name in ("isclose", "argpartition", "searchsorted")))).dtype.kind
            != "f"
        )


TINY = 1 / (1 + math.exp(20))
CURVE = TINY * (1 - TINY) * np.array([[1, -1], [-1, 1]])
# The body, and its gradient and Hessian at [20, 0].
TAILS = {
    "cross_entropy": (lambda z: rw.cross_entropy(z, 0), [-TINY, TINY], CURVE),
    "cross_entropy of the unlikely class": (lambda z: rw.cross_entropy(z, 1), [1, -1], CURVE),
    "log_softmax at a column": (lambda z: rw.log_softmax(z)[0], [TINY, -TINY], -CURVE),
    "log_softmax under a mask": (lambda z: np.sum(rw.log_softmax(z), where=z > 0), [TINY, -TINY], -CURVE),
    "logaddexp": (lambda z: np.logaddexp(z[0], z[1]), [1, TINY], CURVE),
    "sigmoid": (lambda z: rw.sigmoid(z[0] - z[1]), [TINY, -TINY], -CURVE),
    "tanh": (lambda z: np.tanh((z[0] - z[1]) / 2) / 2, [TINY, -TINY], -CURVE),
}


@pytest.mark.parametrize("name", TAILS)
def test_a_tiny_slope_does_not_cancel_in_float32(name):
    body, first, second = TAILS[name]
    _, gradient, hessian = derivatives(lambda z: rw.launch(body, z, keepdims=True), torch.tensor([[[20.0, 0.0]]]))
    np.testing.assert_allclose(gradient[0], first, rtol=1e-5)
    np.testing.assert_allclose(hessian[0], second, rtol=1e-5)
