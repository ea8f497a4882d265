"""The shortcuts that steps take with `exp`, extremes and long variances change no answer."""

import itertools

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, only_one_op_steps
from support.tiers import threads

import rowwise as rw
from rowwise.cpu.tuning import TUNING

FLOATS = [np.float32, np.float64]
TALL, LONG = TUNING.longest_two_passes_across + 1, TUNING.longest_two_passes + 1


@pytest.mark.parametrize("dtype", FLOATS)
def test_exp_has_the_same_bits_before_and_after_a_lane_that_needs_its_guards(dtype):
    edge = np.log(np.finfo(dtype).max)
    x = np.concatenate([np.linspace(-0.94, 0.94, 3001), np.linspace(-1.2, 1.2, 3001)]).astype(dtype) * edge
    exp = rw.kernel(lambda row: np.exp(row))
    assert_same_bits(exp(x), exp(np.append(dtype(-np.inf), x))[1:])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(exp(x), np.exp(x), 4 * np.finfo(dtype).eps, np.finfo(dtype).smallest_subnormal)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("spacing", [1, 16])
def test_extremes_among_zeros_infinities_and_nans(dtype, spacing):
    """At a spacing of 16 they meet in one lane."""
    rows = np.array(list(itertools.product([-0.0, 0.0, np.nan, -np.nan, np.inf, -np.inf, 1], repeat=4)), dtype)
    x = np.repeat(rows, spacing, 1)
    for name in ("argmax", "argmin", "nanmax", "nanmin"):
        np.testing.assert_array_equal(getattr(rw, name)(x, 1), getattr(np, name)(x, 1), name)
    has_nan = np.isnan(x).any(1)
    assert all(np.isnan(each(x, 1)[has_nan]).all() for each in (rw.softmax, rw.log_softmax, rw.logsumexp))


def test_only_named_functions_fuse_a_product_with_its_addition():
    a, b = np.float32([[-(1 + 2**-11), 1 + 2**-12]]), np.float32([[1, 1 + 2**-12]])
    assert rw.kernel(lambda a, b: np.sum(a * b))(a, b) == 0
    assert "fma_f32" in rw.kernel(lambda a, b: a @ b).explain(a, b).source


def hard_rows(length, dtype):
    noise, eps = np.random.default_rng(0).normal(size=length), np.finfo(dtype).eps
    columns = np.arange(length)
    rows = [noise, 1 / eps + columns % 4, 1e3 + noise, columns, np.cumsum(noise), noise + 1e4 * (columns == 0)]
    return np.array([*rows, noise + 1e3 * (columns % 128 == 0), noise * np.sqrt(np.finfo(dtype).max) / 2], dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("length", "order"), [(TALL, "F"), (100_003, "F"), (LONG, "C")])
def test_a_variance_in_one_pass(length, order, dtype):
    x = np.asarray(hard_rows(length, dtype), order=order)
    scale = 2.0 ** np.ceil(np.log2(abs(x).max(1, keepdims=True).astype(float)))
    expected = np.ascontiguousarray((x - x[:, 1:2]) / scale, float).std(1) * scale[:, 0]
    assert rw.std.explain(x, 1).num_phases == 1
    np.testing.assert_allclose(rw.std(x, 1), expected, 8 * np.finfo(dtype).eps)


def test_a_variance_in_one_pass_of_rows_that_begin_with_an_outlier():
    x = np.random.default_rng(0).standard_normal((TALL, 5000), np.float32)
    x[0] = np.logspace(3, 6, 5000)
    np.testing.assert_allclose(rw.var(x, 0), x.var(0, float), 1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_variance_in_one_pass_of_rows_that_do_not_vary_or_are_not_finite(dtype):
    largest = np.finfo(dtype).max * dtype(0.9)
    x = np.tile(np.array([1e7 / 3, largest, 0, 0, 0, largest], dtype), (TALL + 5, 1))
    x[3, 2:5], x[::2, 5] = (np.nan, np.inf, -np.inf), -largest
    np.testing.assert_array_equal(rw.var(x, 0), [0, 0, np.nan, np.nan, np.nan, np.inf])
    np.testing.assert_allclose(rw.std(x, 0)[5], largest, 1e-6)


def test_a_variance_in_one_pass_has_the_same_bits_however_it_runs(monkeypatch):
    kernel = rw.kernel(lambda row: (np.var(row), np.mean(row), np.std(row[:3])))
    x = np.random.default_rng(0).normal(5, size=(20_001, 37)).astype(np.float32)
    with monkeypatch.context() as unfused, only_one_op_steps(kernel), threads(1):
        unfused.setenv("ROWWISE_JIT", "off")
        expected = kernel(x, axis=0)
    np.testing.assert_allclose(expected, [x.var(0, float), x.mean(0, float), x[:3].std(0, float)], 1e-6)
    forget(kernel).compile(x, axis=0)
    for count in (1, 3):
        with threads(count):
            assert_same_bits(kernel(x, axis=0), expected)
            assert_same_bits(kernel(x[:, :5].copy(), axis=0), tuple(each[:5] for each in expected))
