"""Reductions whose answer fits the dtype, though a sum or a product on the way does not.

`support/hard_cases.py` has the float32 built-ins, for every tier of both targets.
"""

import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from support.engine import planned

import rowwise as rw

# Each with the power to which scaling the row scales the result.
BODIES = {
    "mean": (np.mean, 1),
    "nanmean": (np.nanmean, 1),
    "mean of a selection": (lambda x: x[x > 0].mean(), 1),
    "average": (lambda x: np.average(x, weights=np.sign(x) + 2), 1),
    "std": (lambda x: np.std(x, ddof=1), 1),
    "nanstd": (np.nanstd, 1),
    "std about zero": (lambda x: np.std(x, mean=0), 1),
    "z-score": (lambda x: (x / 4 - x.mean() / 4) / x.std(), 0),
    "standardize": (rw.standardize, 0),
    "layer_norm": (lambda x: rw.layer_norm(x, eps=0), 0),
    "rms_norm": (lambda x: rw.rms_norm(x, eps=0), 0),
    **{f"normalize {p}": (lambda x, p=p: rw.normalize(x, p), 0) for p in (1, 2, 3, np.inf)},
}


def ordinary(dtype, length):
    return np.random.default_rng(0).uniform(-0.5, 1, (21, length)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BODIES)
def test_a_huge_row_gives_what_an_ordinary_one_does_and_leaves_its_neighbours_alone(name, dtype):
    body, power = BODIES[name]
    kernel, huge = rw.kernel(lambda x: body(x)), dtype(2.0 ** (np.finfo(dtype).maxexp - 1))
    for x in ordinary(dtype, 19), ordinary(dtype, 150), np.asfortranarray(ordinary(dtype, 150)):
        expected = kernel(x)
        x[3] *= huge
        actual = kernel(x)
        np.testing.assert_allclose(actual[3] / huge**power, expected[3], rtol=8 * np.finfo(dtype).eps)
        np.testing.assert_array_equal(np.delete(actual, 3, 0), np.delete(expected, 3, 0))


@pytest.mark.parametrize("length", [19, 150])
def test_a_whole_step_rescues_a_row_in_place(length):
    kernel, x = rw.kernel(lambda x: rw.layer_norm(x) + x.mean() / x.max()), ordinary(np.float32, length)
    x[17] *= 3e38
    expected = kernel(x)
    np.testing.assert_allclose(expected, kernel(x.astype(np.float64)), atol=1e-6)
    kernel.compile(x)
    assert planned(kernel, x).code.variant.whole
    np.testing.assert_array_equal(kernel(x, out=x), expected)


def test_squares_that_overflow_when_their_mean_does_not():
    x = np.zeros(1000, np.float32)
    x[5] = 1e20
    np.testing.assert_allclose([rw.mean_of_squares(x), rw.var(x)], [1e37, 0.999e37], rtol=1e-6)


def test_what_does_not_fit_is_infinite_and_nan_stays():
    assert rw.var(np.float32([3e38, -3e38])) == rw.vector_norm(np.float32([3e38, 3e38])) == np.inf
    assert rw.mean([np.inf, 1.0]) == rw.prod([1e200, 1e200, 0.5]) == rw.prod([np.inf, 1e-300, 1e-300]) == np.inf
    assert np.isnan([rw.mean([np.inf, -np.inf]), rw.std([np.inf, 1]), rw.mean([np.nan, 1]), rw.prod([0, np.inf])]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_of_any_magnitudes(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(1)
    powers = np.sort(rng.integers(1, info.maxexp, (200, 20)))
    shifts = rng.integers(info.minexp - info.nmant - 2, info.maxexp, (200, 1))
    x = np.ldexp(0.5, np.hstack([powers, shifts, 2 - powers])).astype(dtype)
    x[::2] = -x[::2, ::-1]
    exact = [math.prod(map(Fraction, row.tolist())) for row in x]
    expected = [
        float(each) if abs(each) < Fraction(float(info.max)) else np.inf * (1 if each > 0 else -1) for each in exact
    ]
    np.testing.assert_array_equal(rw.prod(x, -1), np.array(expected, dtype))
    near_one = rng.uniform(-1.9, 1.9, 30).astype(dtype)
    wide = np.concatenate([np.full(300, 2.0**100), near_one, np.full(300, 2.0**-100)], dtype=dtype)
    np.testing.assert_allclose(rw.prod(wide), near_one.prod(), rtol=30 * info.eps)
    assert rw.prod(np.arange(400, dtype=dtype)) == 0
    assert rw.nanprod(np.array([2, 0.5] * 2000 + [np.nan], dtype)) == 1


@pytest.mark.parametrize("builtin", [rw.mean, rw.std, rw.vector_norm, rw.layer_norm, rw.rms_norm, rw.prod])
def test_dask_keeps_the_axis_chunked(builtin):
    x = ordinary(np.float32, 40)[:3]
    x[1] = (
        np.repeat([2.0**100, 2.0**-100], 20)
        if builtin is rw.prod
        else x[1] * (5e37 if builtin is rw.vector_norm else 3e38)
    )
    chunked = da.from_array(x, chunks=(3, 15))
    assert any("stays chunked" in note for note in builtin.explain(chunked, axis=-1).notes)
    expected = builtin(x, axis=-1)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(builtin(chunked, axis=-1).compute(scheduler="sync"), expected, rtol=1e-5, atol=1e-6)


def test_bodies_still_run_on_a_real_row():
    x = np.float32([3e38, -3e38])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            [rw.layer_norm.body(x), rw.rms_norm.body(x), rw.normalize.body(x, 1) * 2], [[1, -1]] * 3, 1e-6
        )
