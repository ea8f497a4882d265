"""Inputs that the obvious algorithms get wrong, each as a kind: a row of any length, and its exact answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

import rowwise as rw

from .oracle import leaves
from .tiers import Geometry, copies

INF, NAN = np.inf, np.nan


@dataclass(frozen=True)
class HardCase:
    name: str
    kernel: Callable
    row: Callable  # Of the length, which is at least 4.
    answer: Callable  # Of the row as it is stored, widened to float64. A tuple for several outputs.
    dtype: object = np.float32
    options: dict = field(default_factory=dict)
    rtol: float = 2e-6  # For each element by itself, so a 0 must be exact.
    atol: float = 0.0

    def __str__(self):
        return self.name

    def array(self, shape, axis):
        return copies(np.asarray(self.row(shape[axis])).astype(self.dtype), Geometry("", shape, axis % len(shape)))

    def explain(self, shape, axis=-1, **launch):
        return self.kernel.explain(self.array(shape, axis), axis=axis, **self.options, **launch)

    def check(self, shape, axis=-1, run=None, **launch):
        """Runs the kernel with the `launch` options, or `run(kernel, x, **options)`, and checks every row."""
        x, options = self.array(shape, axis), {"axis": axis, **self.options, **launch}
        result = run(self.kernel, x, **options) if run else self.kernel(x, **options)
        row = np.moveaxis(x, axis, -1).reshape(-1, shape[axis])[0].astype(np.float64)
        for actual, expected in zip(leaves(result), leaves(self.answer(row)), strict=True):
            actual = np.moveaxis(actual, axis, -1) if np.ndim(expected) else actual
            expected = np.broadcast_to(expected, np.shape(actual))
            np.testing.assert_allclose(np.asarray(actual, np.float64), expected, self.rtol, self.atol)


def _full(value):
    return lambda length: np.full(length, value)


def _steps(offset):
    return lambda length: offset + np.arange(length) % 4


def _first(values, rest):
    return lambda length: np.concatenate([values, np.full(length - len(values), rest)])


def _last(rest, values):
    return lambda length: np.concatenate([np.full(length - len(values), rest), values])


def _middle(rest, value):
    """`value` at two columns, so that the first must win."""
    return lambda length: np.where(np.isin(np.arange(length), (length // 2, length - 1)), value, rest)


def _signs(size):
    return lambda length: np.where(np.arange(length) % 2, -size, size)


def _reciprocals(length):
    """Huge numbers, and then as many tiny ones."""
    return np.repeat([2.0**100, 1, 2.0**-100], [length // 2, length % 2, length // 2])


def _is(value):
    return lambda row: value


def _small(row):
    return row - row[0]


def _layer_norm(row):
    return (_small(row) - _small(row).mean()) / np.sqrt(_small(row).var() + 1e-5)


def _tail(row):
    """log(sum(exp(row))), for a row whose first element is 0 and dwarfs the rest."""
    return np.log1p(math.fsum(np.exp(row[1:])))


def _hypot(row):
    return math.hypot(*row)


@rw.kernel
def _scaled_softmax(x):
    return rw.softmax(x * 1.7e14)


@rw.kernel
def _first_class_loss(x):
    return rw.cross_entropy(x, 0)


@rw.kernel
def _online_logsumexp(x):
    return x.reduce(rw.OnlineLogSumExp())


@rw.kernel
def _welford_variance(x):
    moments = x.reduce(rw.Welford())
    return moments.m2 / moments.count


@rw.kernel
def _masked_variance(x):
    return np.var(x, where=x > 0)


def _rms_norm_of_bfloat16(multiply_before_cast):
    """A row and a weight for which rounding once and rounding twice differ, and that answer."""

    def rounded(values):
        return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16).astype(np.float64)

    def answer(row):
        normed = row / np.sqrt(np.mean(row * row) + 0.3)
        once, twice = rounded(normed * 1.0703125), rounded(rounded(normed) * 1.0703125)
        assert (once != twice).all()
        return once if multiply_before_cast else twice

    kernel = rw.kernel(lambda x: rw.rms_norm(x, np.full_like(x, 1.0703125), 0.3, 0, multiply_before_cast))
    return kernel, _full(1), answer, ml_dtypes.bfloat16


HARD_CASES = [
    HardCase("mean of ones", rw.mean, _full(1), _is(1), rtol=0),
    HardCase("sum of tenths", rw.sum, _full(0.1), math.fsum),
    HardCase("float64 sum of tenths", rw.sum, _full(0.1), math.fsum, np.float64, rtol=4e-15),
    HardCase("std of a constant", rw.std, _full(100), _is(0)),
    HardCase("std of an inexact constant", rw.std, _full(1e7 / 3), _is(0)),
    HardCase("var far from zero", rw.var, _steps(1e7), lambda row: _small(row).var()),
    HardCase("float64 var far from zero", rw.var, _steps(4e15), lambda row: _small(row).var(), np.float64, rtol=1e-13),
    HardCase("nanvar far from zero", rw.nanvar, lambda n: [*_steps(1e7)(n - 1), NAN], lambda r: _small(r[:-1]).var()),
    HardCase("masked var far from zero", _masked_variance, lambda n: [-1, *_steps(1e7)(n - 1)], lambda r: r[1:].var()),
    HardCase("Welford far from zero", _welford_variance, _steps(1e7), lambda row: _small(row).var()),
    HardCase("var that overflows", rw.var, _first([1e30, -1e30], 3e30), _is(INF)),
    HardCase("layer_norm far from zero", rw.layer_norm, _steps(40000), _layer_norm, atol=1e-6),
    HardCase("layer_norm of a constant", rw.layer_norm, _full(1e7 / 3), np.zeros_like),
    HardCase("float16 layer_norm, tiny eps", rw.layer_norm, _full(3.3), np.zeros_like, np.float16, {"eps": 1e-12}),
    HardCase("softmax of zeros", rw.softmax, _full(0), lambda row: row + 1 / len(row)),
    HardCase("softmax after a mask", rw.softmax, _last(-INF, [0, 0]), lambda row: np.where(row == 0, 0.5, 0)),
    HardCase("softmax of only a mask", rw.softmax, _full(-INF), lambda row: np.full_like(row, NAN)),
    HardCase("softmax with a NaN", rw.softmax, _middle(1, NAN), lambda row: np.full_like(row, NAN)),
    HardCase("softmax of a product", _scaled_softmax, _first([0.3, -0.7, 0.9], 0.1), lambda row: row == row.max()),
    HardCase("log_softmax of the winner", rw.log_softmax, _first([0], -20), lambda row: row - _tail(row), rtol=4e-6),
    HardCase("cross_entropy of the winner", _first_class_loss, _first([0], -30), _tail, rtol=4e-6),
    HardCase("float16 cross_entropy", _first_class_loss, _full(2), lambda r: math.log(len(r)), np.float16, rtol=5e-4),
    *(
        case
        for name, kernel in (("logsumexp", rw.logsumexp), ("OnlineLogSumExp", _online_logsumexp))
        for case in (
            HardCase(f"float16 {name}", kernel, _full(0), lambda row: math.log(len(row)), np.float16, rtol=5e-4),
            HardCase(f"{name} of a tiny tail", kernel, _first([0], -40), _tail, np.float64, rtol=1e-14),
            HardCase(f"{name} of only -inf", kernel, _full(-INF), _is(-INF)),
            HardCase(f"{name} of inf", kernel, _middle(0, INF), _is(INF)),
            HardCase(f"{name} of inf and NaN", kernel, _first([INF, NAN], 0), _is(NAN)),
        )
    ),
    *(
        case
        for size, dtype in ((1e20, np.float32), (1e-30, np.float32), (1e200, np.float64), (1e-200, np.float64))
        for row in [_first([3 * size, 4 * size], size / 100)]
        for case in (
            HardCase(f"vector_norm near {size}", rw.vector_norm, row, _hypot, dtype),
            HardCase(f"normalize near {size}", rw.normalize, row, lambda row: row / _hypot(row), dtype, {"eps": 0.0}),
        )
    ),
    HardCase("normalize past the largest float", rw.normalize, _full(3e38), lambda row: row / _hypot(row)),
    HardCase(
        "1-normalize past the largest float", rw.normalize, _full(3e38), lambda r: r / r.sum(), options={"ord": 1}
    ),
    HardCase("mean past the largest float", rw.mean, _full(3e38), np.mean),
    HardCase("mean that overflows both ways", rw.mean, lambda n: np.where(np.arange(n) % 4, 3e38, -3e38), np.mean),
    HardCase("var whose squares overflow", rw.var, _signs(1.5e19), np.var),
    HardCase("std whose squares overflow", rw.std, _signs(4e30), np.std),
    HardCase("layer_norm whose deviations overflow", rw.layer_norm, _first([-3e38], 3e38), _layer_norm, rtol=4e-6),
    HardCase("layer_norm of a huge constant", rw.layer_norm, _full(3e38), np.zeros_like),
    HardCase("rms_norm whose squares overflow", rw.rms_norm, _signs(4e30), np.sign),
    HardCase("prod of a zero and much else", rw.prod, lambda n: np.arange(n) * 1e10, _is(0)),
    HardCase("prod whose lanes overflow", rw.prod, _reciprocals, _is(1), rtol=0),
    HardCase("3-norm near 1e20", rw.vector_norm, _last(0, [1e20]), np.max, options={"ord": 3}),
    HardCase("max with a NaN", rw.max, lambda n: np.where(np.arange(n) == n // 3, NAN, 1), _is(NAN)),
    HardCase("min with a last NaN", rw.min, _last(1, [NAN]), _is(NAN)),
    HardCase("max of only -inf", rw.max, _full(-INF), _is(-INF)),
    HardCase("argmax above -inf", rw.argmax, _last(-INF, [-3.4e38]), lambda row: len(row) - 1, rtol=0),
    HardCase("argmax of only -inf", rw.argmax, _full(-INF), _is(0)),
    HardCase("argmax of a tie", rw.argmax, _middle(0, 1), lambda row: len(row) // 2, rtol=0),
    HardCase("argmax of two NaN", rw.argmax, _middle(INF, NAN), lambda row: len(row) // 2, rtol=0),
    HardCase("argmin of two NaN", rw.argmin, _middle(-INF, NAN), lambda row: len(row) // 2, rtol=0),
    HardCase("nanargmax of -inf", rw.nanargmax, _middle(NAN, -INF), lambda row: len(row) // 2, rtol=0),
    HardCase("nanmax of only NaN", rw.nanmax, _full(NAN), _is(NAN)),
    HardCase("sum of subnormals", rw.sum, _full(1e-40), math.fsum),
    HardCase("int32 sum", rw.sum, _full(2**31 - 1), math.fsum, np.int32, rtol=0),
    HardCase("byte-swapped sum", rw.sum, _steps(1), math.fsum, ">f4", rtol=0),
    HardCase("quantize of zeros", rw.quantize, _full(0), lambda row: (row, 1), options={"dtype": np.int8}),
    HardCase("bfloat16 rms_norm, one rounding", *_rms_norm_of_bfloat16(True), rtol=0),
    HardCase("bfloat16 rms_norm, two roundings", *_rms_norm_of_bfloat16(False), rtol=0),
]
