"""Derived gradients against finite differences, in float64."""

import os
from random import Random

import numpy as np
import pytest
import scipy.special
import torch
from support.cases import CASES
from support.gradients import as_leaves, finite_outputs, leaf
from torch.autograd import gradcheck, gradgradcheck

import rowwise as rw
from rowwise.calls import backward
from rowwise.compiler.derivatives import RULES
from rowwise.ir.dtypes import FLOATS
from rowwise.ir.optable import OPS

NO_SLOPE = "argmin argmax count_nonzero nanargmin nanargmax any all sum_int8 argmax_float64 constants"
# Finite differences cannot see through rounding. test_gradients.py has these, and the monoid that is refused.
ELSEWHERE = "integer_arithmetic column_statistics rounded_on_the_way token_stats top_two_margin"
DIFFERENTIABLE = [case for case in CASES if case.name not in f"{NO_SLOPE} {ELSEWHERE}".split()]


@pytest.mark.parametrize(("shape", "axis"), [((3, 6), -1), ((2, 6, 2), 1)])
@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_case(case, shape, axis):
    args = as_leaves(case.inputs(shape, axis)[0])
    assert gradcheck(finite_outputs(case.kernel, axis=axis, **case.options), args, atol=1e-7, rtol=1e-5)


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_second_derivative(case):
    args = as_leaves(case.inputs((2, 6), -1)[0])
    assert gradgradcheck(finite_outputs(case.kernel, axis=-1, **case.options), args, fast_mode=True)


def test_every_floating_op_has_a_rule_for_each_operand():
    floating = {name: op.arity for name, op in OPS.items() if set(op.dtypes) & set(FLOATS) and op.result != "bool"}
    del floating["fma"]  # It is made after any gradient has been taken.
    assert {name: len(rules) for name, rules in RULES.items()} == floating


SPECIAL = {"rsqrt": rw.rsqrt, "erf": rw.erf, "sigmoid": rw.sigmoid, "erfc": scipy.special.erfc, "xlogy": rw.xlogy}
FORMULAS = ["logaddexp", "logaddexp2", "remainder", "fmax", "fmin", "reciprocal", "square", "modf", "frexp", "xlogy"]


@pytest.mark.parametrize("name", sorted({*RULES, *FORMULAS} - {"where", "cast", "narrow", "reinterpret"}))
def test_op(name):
    function = SPECIAL.get(name) or getattr(np, name)
    count = getattr(function, "nin", 2 if name == "xlogy" else 1)
    first, second = torch.linspace(0.11, 0.93, 8, dtype=torch.float64), torch.rand(8, dtype=torch.float64) + 0.1
    if name == "arccosh":
        first += 1
    elif name not in ("sqrt", "rsqrt", "log", "log2", "log10", "power", "xlogy"):
        first[::2] *= -1
        second[::3] *= -1
    args = [each.requires_grad_() for each in (first, second)[:count]]
    assert gradcheck(finite_outputs(rw.kernel(lambda *xs: function(*xs))), args, atol=1e-8, rtol=1e-6)


def every_role(x, other, weight: rw.PerColumn, offset: rw.PerRow, scale):
    y = np.tanh(x * weight + other) * scale
    return {"y": y / np.sum(y * y + offset**2), "top": np.max(y) * offset}


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize(
    ("axis", "other", "weight", "offset"),
    [
        (-1, (2, 3, 4), (4,), (2, 3)),
        (-1, (4,), (1,), (3,)),
        (-1, (2, 3, 1), (4,), (2, 1)),
        (1, (2, 1, 4), (3,), ()),
        (0, (1, 1, 1), (2,), (3, 4)),
        ((2, 0), (1, 3, 4), (2, 4), (3,)),
        ((1, 2), (3, 1), (3, 1), (2,)),
        (None, (2, 3, 1), (4,), ()),
    ],
)
def test_every_role_and_broadcast(axis, other, weight, offset, keepdims):
    args = leaf(2, 3, 4), leaf(*other), leaf(*weight), leaf(*offset), leaf()
    assert gradcheck(finite_outputs(rw.kernel(every_role), axis=axis, keepdims=keepdims), args, fast_mode=True)


MOVES = {
    "slices": lambda x, w, i: (x * w)[1:4] * x[3:],
    "strides": lambda x, w, i: (x * w)[::2] * (x + w)[::-2],
    "roll": lambda x, w, i: np.roll(x * w, 2) * x,
    "repeats": lambda x, w, i: np.concatenate([x * w, x[2:] ** 2, (x * w)[::-1]]),
    "one column": lambda x, w, i: (x * w)[2:3] * x,
    "per-row index": lambda x, w, i: (x * w)[np.max(i)] * x,
    "per-element index": lambda x, w, i: (x * w)[i] * w,
    "index of a slice": lambda x, w, i: np.take((x * w)[1:], i[:3], mode="wrap"),
    "position": lambda x, w, i: np.sum(x * w * rw.index(x)),
    "captured": lambda x, w, i: np.sin(x * w * np.arange(6.0)),
    "kept": lambda x, w, i: np.sum(x * w, keepdims=True),
}


@pytest.mark.parametrize(("shape", "axis"), [((6,), 0), ((6, 3), 0), ((2, 2, 6), 2)])
@pytest.mark.parametrize("name", MOVES)
def test_other_columns(name, shape, axis):
    kernel = rw.kernel(MOVES[name])
    along = [6 if each == axis else 1 for each in range(len(shape))]
    args = leaf(*shape), leaf(*along), torch.randint(-6, 6, shape)
    assert gradcheck(finite_outputs(kernel, axis=axis), args)
    assert gradgradcheck(finite_outputs(kernel, axis=axis), args, fast_mode=True)


def test_indexing_a_row_of_two_axes():
    def body(x, w: rw.PerColumn, i):
        return (x * w)[i] + np.roll(x * w, 1) + x[4]

    args = leaf(2, 4, 3), leaf(2, 3), torch.randint(6, (2, 4, 3))
    assert gradcheck(finite_outputs(rw.kernel(body), axis=(0, 2)), args)


def test_built_ins_that_broadcast_or_transpose_their_arguments():
    assert gradcheck(lambda a, b: rw.logsumexp(a, -1, b * b), (leaf(4), leaf(3, 4)))
    assert gradcheck(lambda a, w: rw.average(a, (2, 0), w * w), (leaf(2, 3, 4), leaf(4, 2)))


def test_zeros_in_a_product():
    x = torch.tensor([[2, 3, 4], [0, 3, 4], [0, 0, 4], [0, 0, 0]], dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: rw.prod(x, -1), [x])
    assert gradgradcheck(lambda x: rw.prod(x, -1), [x])


def test_second_derivative_where_the_first_is_zero():
    x, seed = (torch.zeros(2, 3, dtype=torch.float64, requires_grad=True) for _ in range(2))
    assert gradgradcheck(rw.kernel(lambda x: x * x + np.sin(x)), [x], [seed])


STEPS = [
    lambda a, b, i: a * np.tanh(b),
    lambda a, b, i: np.where(a > b, np.sin(a), b / 2),
    lambda a, b, i: a - np.mean(b, where=i >= 0),
    lambda a, b, i: a * np.max(b) + np.std(a + rw.index(a)),
    lambda a, b, i: rw.softmax(a) + b,
    lambda a, b, i: np.roll(a, 2) + b[::-1],
    lambda a, b, i: np.concatenate([a[1::2], b[:2] * a[3:4], [np.sum(b[2:])]]),
    lambda a, b, i: a[i] * b[np.argmin(i)],
    lambda a, b, i: a.cache(lambda tile, _: np.cos(tile)).load(i) + b,
    lambda a, b, i: np.diff(a * b, prepend=b[0]),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWWISE_TEST_EXAMPLES", "300")) // 25))
def test_a_random_body(seed, monkeypatch):
    monkeypatch.setattr(backward, "SMALLEST_BLOCK", 1)
    random = Random(seed)
    recipe = tuple((random.choice(STEPS), random.randrange(3 + step), random.randrange(3)) for step in range(4))

    def body(x, y, w: rw.PerColumn, r: rw.PerRow, i):
        values = [x, y * r, w]
        for step, first, second in recipe:
            values.append(step(values[first], values[-1 - second], i))
        return values[-1], values[-2][1:], np.sum(values[-3])

    kept, axis = [random.randint(1, 3), random.randint(1, 3)], random.randrange(3)
    shape = [*kept[:axis], 6, *kept[axis:]]
    y, r = (leaf(*(random.choice([1, size]) for size in sizes)) for sizes in (shape, kept))
    args = leaf(*shape), y, leaf(6), r, torch.randint(-6, 6, shape)
    function = finite_outputs(rw.kernel(body), axis=axis, keepdims=random.random() < 0.5)
    assert gradcheck(function, args, fast_mode=True, atol=1e-6, rtol=1e-5)
