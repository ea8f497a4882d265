"""Every ufunc, operator and conversion against NumPy: result dtypes for all operands, and values at the edges."""

import itertools
import operator
import sys

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import rowwise as rw
from rowwise.ir.dtypes import STORAGE_DTYPES, numpy_dtype
from rowwise.ir.program import Input, Role
from rowwise.lang.trace import trace
from rowwise.lang.ufuncs import SPECIAL, UFUNCS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Promotion follows these versions whichever are installed, so older ones cannot be its oracle.
needs_recent_promotion = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.4.0" or np.lib.NumpyVersion(ml_dtypes.__version__) < "0.7.0",
    reason="the oracle is NumPy 2.4 with ml_dtypes 0.7",
)

NUMPY_UFUNCS = sorted({getattr(np, name).__name__ for name in UFUNCS if name != "clip"})
NUMPY_DTYPES = [name for name in STORAGE_DTYPES if name not in ("bfloat16", "float8_e4m3fn")]


def edge_values(name):
    dtype = numpy_dtype(name)
    if name == "bool":
        return np.array([False, True])
    if "int" in name:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 8, 31, 32, 64, 100, info.max - 1, info.max, -1, -2, -7, -100, info.min + 1, info.min]
        return np.array([value for value in values if value >= info.min], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1.5, 2.5, 3, 20.25, 300, np.inf, float(info.max), float(info.smallest_subnormal)]
    return np.array([*sizes, *(-np.array(sizes)), np.nan]).astype(dtype)


def every_pair(*names):
    return [grid.ravel() for grid in np.meshgrid(*map(edge_values, names))]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_same(actual, expected, ulps=0):
    assert actual.dtype == expected.dtype
    if "float" not in actual.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    info = ml_dtypes.finfo(actual.dtype)
    tolerances = ulps * float(info.eps), ulps * float(info.smallest_subnormal)
    np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), *tolerances)


def traced_dtypes(function, operands):
    """Without running anything, since there are thousands of combinations."""
    args = [Input(Role.ELEMENT, each) if isinstance(each, str) else each for each in operands]
    try:
        return [output.dtype for output in trace(function, tuple(args), {}, 2).outputs]
    except TypeError:
        return TypeError


def numpy_dtypes(function, operands):
    try:
        result = function(*(np.ones(2, numpy_dtype(each)) if isinstance(each, str) else each for each in operands))
    except TypeError:
        return TypeError
    return [each.dtype.name for each in as_tuple(result)]


def test_every_real_valued_ufunc_of_numpy_is_there():
    ufuncs = {each.__name__ for each in vars(np).values() if isinstance(each, np.ufunc) and not each.signature}
    assert ufuncs - set(UFUNCS) == {"isnat"}


@needs_recent_promotion
@pytest.mark.parametrize("name", NUMPY_UFUNCS)
def test_result_dtypes(name):
    ufunc = getattr(np, name)
    for operands in itertools.product([*NUMPY_DTYPES, True, 1, 1.5], repeat=ufunc.nin):
        # NumPy scales a Python int as a float16 for some exponents' dtypes; rowwise always as a float64.
        if any(isinstance(each, str) for each in operands) and (name, type(operands[0])) != ("ldexp", int):
            try:
                assert traced_dtypes(ufunc, operands) == numpy_dtypes(ufunc, operands), operands
            except rw.TraceError:
                assert (name, numpy_dtypes(ufunc, operands)) in (("nextafter", ["float16"]), ("spacing", ["float16"]))


@needs_recent_promotion
@pytest.mark.parametrize("narrow", ["bfloat16", "float8_e4m3fn"])
def test_result_dtypes_with_ml_dtypes(narrow):
    for function in (np.multiply, np.maximum, np.divide, lambda a, b: np.where(a > 0, a, b)):
        for other in (*STORAGE_DTYPES, True, 1, 1.5):
            assert traced_dtypes(function, (narrow, other)) == numpy_dtypes(function, (narrow, other)), other


@needs_recent_promotion
@pytest.mark.parametrize("name", NUMPY_UFUNCS)
def test_values_at_the_edges(name):
    ufunc = getattr(np, name)
    for dtype in ("bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"):
        dtypes = (dtype, "int32") if name == "ldexp" else (dtype,) * ufunc.nin
        operands, results = every_pair(*dtypes), numpy_dtypes(ufunc, dtypes)
        if results is TypeError or "float16" in results:
            continue
        if name == "power" and dtype.startswith("int"):
            operands[1] = np.maximum(operands[1], 0)
        if name == "frexp" and sys.platform == "win32":  # There NumPy gives an infinity or a NaN the exponent -1.
            operands = [each[np.isfinite(each)] for each in operands]
        if name in ("gcd", "lcm", "reciprocal") and "float" not in dtype:
            # NumPy's answer for the most negative integer, or for 1 / 0, depends on the platform.
            operands = [np.where((each == 0) | (np.abs(each) < 0), np.ones_like(each), each) for each in operands]
        for actual, expected in zip(
            as_tuple(rw.launch(ufunc_body(ufunc), *operands)), as_tuple(ufunc(*operands)), strict=True
        ):
            assert_same(actual, expected, ulps=0 if name in EXACT else 6)


EXACT = """add subtract multiply divide floor_divide remainder fmod divmod negative positive absolute fabs sign sqrt
square reciprocal rint floor ceil trunc maximum minimum fmax fmin copysign nextafter spacing modf frexp ldexp heaviside
""".split()  # noqa: SIM905


def ufunc_body(ufunc):
    return lambda *operands: ufunc(*operands)


def test_ldexp_rounds_once_into_the_subnormals():
    for dtype, exponents in ((np.float32, range(-290, 290, 3)), (np.float64, range(-2200, 2200, 7))):
        x, n = np.meshgrid([*edge_values(np.dtype(dtype).name), 1.4999999, 0.75], exponents)
        assert_same(rw.launch(ufunc_body(np.ldexp), x.astype(dtype), n), np.ldexp(x.astype(dtype), n))


@pytest.mark.parametrize("name", sorted(set(SPECIAL) - {"rsqrt"}))
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_ufuncs_of_scipy(name, dtype):
    ufunc = getattr(scipy.special, name)
    operands = every_pair(*[dtype] * ufunc.nin)
    expected = ufunc(*(each.astype(np.float64) for each in operands)).astype(dtype)
    assert_same(rw.launch(ufunc_body(ufunc), *operands), expected, ulps=8 if name != "erfc" else 200)


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (rw.rsqrt, lambda x: 1 / np.sqrt(x)),
        (rw.erf, scipy.special.erf),
        (rw.sigmoid, scipy.special.expit),
        (lambda x: rw.xlogy(x, x), lambda x: scipy.special.xlogy(x, x)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_our_four_functions_work_traced_and_on_real_rows(ours, reference, dtype):
    x = edge_values(dtype)
    expected = reference(x.astype(np.float64)).astype(dtype if "float" in dtype else "float64")
    assert_same(rw.launch(ours, x), expected, ulps=6)
    assert_same(ours(x), expected, ulps=6)


BINARY_OPERATORS = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor lt le gt ge eq ne"


@pytest.mark.parametrize("name", BINARY_OPERATORS.split())
def test_operators_on_either_side(name):
    function, x = getattr(operator, name), np.arange(1, 7, dtype=np.int16)

    def body(x):
        return function(x, 3), function(3, x), function(np.int32(3), x), function(np.arange(6), x), function(x, x.max())

    for actual, expected in zip(rw.launch(body, x), body(x), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("exponent", [0, 1, 2, 2.0, 3, 4, 7, 8, 9, -1, -2, -3, 0.5, 1.5])
def test_static_powers(exponent):
    x = np.float32([0, 0.3, 1, 2.5, 1e4, -0.7, -3, np.inf, np.nan])
    assert_same(rw.launch(lambda x: x**exponent, x), (x.astype(np.float64) ** exponent).astype(np.float32), ulps=4)


def test_integers_compare_exactly_across_signs_and_ranges():
    def body(a, b):
        return a < b, a <= b, a == b, a != b, a > b, b >= a, a < 2**70, b > -1, b == -100, a.astype(np.int8) >= 200

    for signed in ("int64", "int8"):
        operands = every_pair(signed, "uint64")
        np.testing.assert_array_equal(rw.launch(body, *operands), body(*operands))


def test_a_column_number_compares_exactly_with_any_int64():
    def body(x, limit: rw.PerRow):
        return rw.index(x) < limit, rw.index(x) == limit, rw.index(x) >= 2**40

    limits = np.array([3, 2**32 + 3, -(2**32) + 3, 2**31, 2**63 - 1, -(2**63)])
    actual = rw.launch(body, np.zeros((6, 5)), limits)
    np.testing.assert_array_equal(np.stack(actual, 1), [body(np.zeros(5), limit) for limit in limits])


@pytest.mark.parametrize("source", STORAGE_DTYPES)
def test_astype(source):
    x = edge_values(source)
    results = rw.launch(lambda x: {name: x.astype(name) for name in STORAGE_DTYPES}, x)
    for target, actual in results.items():
        if "float" in source and "int" in target:
            info = np.iinfo(target)
            values = np.nan_to_num(x.astype(np.float64))
            expected = np.array([min(max(int(value), info.min), info.max) for value in values], target)
        else:
            narrow = ("bfloat16", "float8_e4m3fn")
            through = x.astype(np.float32) if (source in narrow or target in narrow) and target != "bool" else x
            expected = through.astype(numpy_dtype(target))
        assert_same(actual, expected)


def test_float64_rounds_to_float16_in_one_step():
    ties = (np.arange(2048, 2060) + 0.5) / 2048
    x = np.concatenate([ties * (1 + 1e-12), ties * (1 - 1e-12), (ties * 2 - 1 / 2048) * (1 + 1e-12), [65519.9999999]])
    x = np.concatenate([x, 1 + 2.0**-11 + np.array([1e-12, 0, -1e-12])])
    assert (x.astype(np.float32).astype(np.float16) != x.astype(np.float16)).any()
    assert_same(rw.launch(lambda x: x.astype(np.float16), x), x.astype(np.float16))
