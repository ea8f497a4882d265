"""The vector math of the SIMD headers keeps its error bounds on every ISA."""

from functools import cache

import numpy as np
import pytest
import scipy.special
from support.vector_harness import Harness, available_isas
from support.vector_math import BOUNDS, CASES, operands_for, reference, ulp_errors


@pytest.fixture(scope="module", params=available_isas(), ids=lambda isa: isa.name)
def harness(request, tmp_path_factory):
    return Harness(request.param, CASES, tmp_path_factory.mktemp("vector_math"))


@cache
def problem(name, dtype):
    operands = operands_for(name, dtype, 40_000, np.random.default_rng(0))
    return operands, reference(name, operands)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", BOUNDS)
def test_error_is_within_the_bound(harness, name, dtype):
    operands, exact = problem(name, dtype)
    errors = ulp_errors(harness.map(f"{name}_{dtype}", operands, dtype), exact)
    assert errors.max() <= BOUNDS[name], f"at {[operand[errors.argmax()] for operand in operands]}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("exp", [0, -0.0, -np.inf, -1e4, -1e30], [1, 1, 0, 0, 0]),
        ("expm1", [-np.inf, -50], [-1, -1]),
        ("log", [1], [0]),
        ("cos", [0, 1e-10], [1, 1]),
        ("cosh", [0, 1e-10], [1, 1]),
        ("tanh", [np.inf, 30, -30], [1, 1, -1]),
        ("erf", [np.inf, 7, -7], [1, 1, -1]),
        ("sigmoid", [0, np.inf, -np.inf], [0.5, 1, 0]),
        ("cbrt", [27, -1000, 0.125, np.inf], [3, -10, 0.5, np.inf]),
        ("arccos", [1], [0]),
        ("rsqrt", [1, 4, np.inf], [1, 0.5, 0]),
    ],
)
def test_values_that_formulas_rely_on_are_exact(harness, name, x, expected, dtype):
    assert harness.map(f"{name}_{dtype}", [np.array(x, dtype)], dtype).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_bounded_functions_stay_in_range(harness, name, dtype):
    assert np.nanmax(abs(harness.map(f"{name}_{dtype}", problem(name, dtype)[0], dtype))) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exp_of_a_negative_number_is_at_most_one(harness, dtype):
    (x,), _ = problem("exp", dtype)
    assert harness.map(f"exp_{dtype}", [x[x < 0]], dtype).max() == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_of_two_and_their_logarithms_are_exact(harness, dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers, exponents = np.ldexp(1.0, exponents).astype(dtype), exponents.astype(dtype)
    assert np.array_equal(harness.map(f"exp2_{dtype}", [exponents], dtype), powers)
    assert np.array_equal(harness.map(f"power_{dtype}", [np.full_like(powers, 2), exponents], dtype), powers)
    assert np.array_equal(harness.map(f"log2_{dtype}", [powers], dtype), exponents)


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 37), ("float64", 307)])
def test_log10_of_a_power_of_ten_is_an_integer(harness, dtype, largest):
    exponents = list(range(-largest, largest + 1))
    powers = np.array([float(f"1e{exponent}") for exponent in exponents], dtype)
    assert harness.map(f"log10_{dtype}", [powers], dtype).tolist() == exponents


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_integer_powers_and_roots_are_exact(harness, dtype):
    end = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, y, x**y) for x in range(-3000, 3000) for y in range(54) if abs(x**y) <= end]
    cases += [(x**y, 1 / y, x) for x in range(3000) for y in (2, 4, 8) if x**y <= end]
    x, y, expected = np.array(cases, dtype).T
    assert np.array_equal(harness.map(f"power_{dtype}", [x, y], dtype), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "exp2", "sin", "cos", "tan", "sinh", "cosh", "power", "hypot"])
def test_a_lane_has_the_same_bits_beside_an_extreme_one(harness, name, dtype):
    operands, _ = problem(name, dtype)
    beside_extremes = [np.column_stack([x, np.full_like(x, np.finfo(dtype).max)]).ravel() for x in operands]
    alone = harness.map(f"{name}_{dtype}", operands, dtype)
    assert np.array_equal(harness.map(f"{name}_{dtype}", beside_extremes, dtype)[::2], alone, equal_nan=True)


def test_the_erf_reference_agrees_with_scipy():
    (x,), exact = problem("erf", "float64")
    assert ulp_errors(scipy.special.erf(x), exact).max() < 4


def test_the_error_measure_sees_each_kind_of_fault():
    actual = np.array([1 + 2.0**-22, 2.0**-148, -0.0, np.nan, 1, 3e38, np.inf, np.inf, np.nan], np.float32)
    exact = np.array([1, 0, 0, 1, np.nan, np.inf, 3e38, 1e39, np.nan])
    assert ulp_errors(actual, exact).tolist() == [2, 2, np.inf, np.inf, np.inf, np.inf, np.inf, 0, 0]
