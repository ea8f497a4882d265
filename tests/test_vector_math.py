"""The vector math of the SIMD headers keeps its error bounds on every ISA."""

from functools import cache

import numpy as np
import pytest
import scipy.special
from support.vector_harness import Harness, available_isas
from support.vector_math import BOUNDS, CASES, inputs, reference, ulp_errors


@pytest.fixture(scope="module", params=available_isas(), ids=lambda isa: isa.name)
def harness(request, tmp_path_factory):
    return Harness(request.param, CASES, tmp_path_factory.mktemp("vector_math"))


@cache
def problem(name, dtype):
    x = inputs(dtype, 40_000, np.random.default_rng(0))
    return x, reference(name, x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", BOUNDS)
def test_error_is_within_the_bound(harness, name, dtype):
    x, exact = problem(name, dtype)
    errors = ulp_errors(harness.map(f"{name}_{dtype}", [x], dtype), exact)
    assert errors.max() <= BOUNDS[name], f"at {x[errors.argmax()]!r}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("exp", [0, -0.0, -np.inf, -1e4, -1e30], [1, 1, 0, 0, 0]),
        ("expm1", [-np.inf, -50], [-1, -1]),
        ("log", [1], [0]),
        ("tanh", [np.inf, 30, -30], [1, 1, -1]),
        ("erf", [np.inf, 7, -7], [1, 1, -1]),
        ("sigmoid", [0, np.inf, -np.inf], [0.5, 1, 0]),
        ("rsqrt", [1, 4, np.inf], [1, 0.5, 0]),
    ],
)
def test_values_that_formulas_rely_on_are_exact(harness, name, x, expected, dtype):
    assert harness.map(f"{name}_{dtype}", [np.array(x, dtype)], dtype).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["tanh", "erf", "sigmoid"])
def test_bounded_functions_stay_in_range(harness, name, dtype):
    assert np.nanmax(abs(harness.map(f"{name}_{dtype}", [problem(name, dtype)[0]], dtype))) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exp_has_the_same_bits_beside_an_extreme_lane(harness, dtype):
    x = problem("exp", dtype)[0]
    x = x[~np.isnan(x)]
    beside_extremes = np.column_stack([x, np.full_like(x, 1e4)]).ravel()
    alone = harness.map(f"exp_{dtype}", [x], dtype)
    assert np.array_equal(harness.map(f"exp_{dtype}", [beside_extremes], dtype)[::2], alone)


def test_the_erf_reference_agrees_with_scipy():
    x, exact = problem("erf", "float64")
    assert ulp_errors(scipy.special.erf(x), exact).max() < 4


def test_the_error_measure_sees_each_kind_of_fault():
    actual = np.array([1 + 2.0**-22, 2.0**-148, -0.0, np.nan, 1, 3e38, np.inf, np.inf, np.nan], np.float32)
    exact = np.array([1, 0, 0, 1, np.nan, np.inf, 3e38, 1e39, np.nan])
    assert ulp_errors(actual, exact).tolist() == [2, 2, np.inf, np.inf, np.inf, np.inf, np.inf, 0, 0]
