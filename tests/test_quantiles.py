"""Medians and quantiles, in bodies and as built-ins."""

from math import inf, nan

import numpy as np
import pytest
from support.row_by_row import assert_as_numpy, gappy

import rowwise as rw
from rowwise.lang.quantiles import POSITIONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


def finite(length, dtype="float64"):
    """Between an infinity and its neighbour, NumPy's quantiles are NaN."""
    x = gappy(length, dtype)
    return np.where(np.isinf(x), 3, x)


@pytest.mark.parametrize("method", POSITIONS)
@pytest.mark.parametrize("name", ["quantile", "nanpercentile"])
def test_every_method_gives_numpys_bits(name, method):
    q = np.array([0, 0.1, 0.25, 1 / 3, 0.5, 0.7, 0.975, 1]) * (1 if name == "quantile" else 100)
    for length, dtype in ((1, "float64"), (10, "float64"), (11, "float64"), (12, "int16")):
        x = finite(length, dtype)
        expected = getattr(np, name)(x, q, axis=1, method=method)
        np.testing.assert_array_equal(getattr(rw, name)(x, q, axis=1, method=method), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint64"])
@pytest.mark.parametrize(
    "q", [0.3, 1, np.float32(0.3), np.float64(0.3), [0.5], [0, 1], [[0.1, 0.2], [0.3, 1]]], ids=str
)
def test_dtypes_and_shapes_are_numpys(q, dtype):
    x = np.random.default_rng(0).uniform(0, 100, (3, 4, 5)).astype(dtype)
    for options in ({}, {"axis": 1}, {"axis": (0, 2), "keepdims": True}):
        expected = np.quantile(x, q, **options)
        np.testing.assert_allclose(rw.quantile(x, q, **options), expected, 2e-3, strict=True)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda: rw.nanmedian(np.float16([49152, nan, 57344])), 53248),
        (lambda: rw.median(np.float32([3e38, 3e38])), np.float32(3e38)),
        (lambda: rw.quantile([-1.5e308, 1.5e308], [0.5, 1]), [0, 1.5e308]),
        (lambda: rw.quantile([7, inf, 2], [0.25, 0.5, 0.75, 1]), [4.5, 7, inf, inf]),
        (lambda: rw.quantile([-inf, 1, -inf], [0, 0.25, 0.75, 1]), [-inf, -inf, -inf, 1]),
        (lambda: rw.quantile([-inf, inf], [0, 0.5, 1]), [-inf, nan, inf]),
        (lambda: rw.quantile(np.int8([-100, 120]), 0.25), -45),
        (lambda: rw.quantile([True, False], 0.25), 0.25),
        (lambda: rw.median(np.ones((2, 0)), 1), [nan, nan]),
        (lambda: rw.nanquantile([[nan, nan], [1, nan]], 0.5, 1), [nan, 1]),
        (lambda: rw.quantile(np.ones((2, 3)), [], 1).shape, (0, 2)),
    ],
)
def test_extreme_values(result, expected):
    np.testing.assert_array_equal(result(), expected)


BODIES = {
    "medians": lambda x, y: (np.median(x), np.nanmedian(x), np.nanmedian(abs(x - np.nanmedian(x)))),
    "of a selection": lambda x, y: (np.median(x[y > 0]), np.nanmedian(x[y > 0])),
    "an empty selection raises": lambda x, y: np.percentile(x[x > 0], 20),
    "unpacked": lambda x, y: np.subtract(*np.nanpercentile(x, [75, 25])),
    "many": lambda x, y: np.nanquantile(x, np.linspace(0, 1, 12), method="weibull"),
    "q for each row": lambda x, y: np.quantile(x, np.nanmax(y) / 3),
    "q for each column": lambda x, y: np.nanquantile(x, abs(np.nan_to_num(y)) / 9),
    "a list of traced q": lambda x, y: np.quantile(x, [0.5, np.mean(y > 0)], method="nearest"),
    "weights": lambda x, y: np.quantile(x, [0, 0.3, 1], weights=y, method="inverted_cdf"),
    "weights and NaN": lambda x, y: np.nanquantile(x, 0.6, weights=1 + (y > 0), method="inverted_cdf"),
    "weighted selection": lambda x, y: np.quantile(x[y > 0], 0.4, weights=y[y > 0], method="inverted_cdf"),
    "built-ins": lambda x, y: rw.quantile(x, [0.2, 0.4]) + rw.nanmedian(x),
}


@pytest.mark.parametrize(("length", "dtype", "order"), [(7, "float32", "F"), (50, "float64", "C"), (6, "int8", "C")])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_gives_what_numpy_does(name, length, dtype, order):
    assert assert_as_numpy(BODIES[name], finite(length, dtype), finite(length, dtype)[::-1], order=order)


def test_a_long_list_of_q_is_taken_in_parts():
    x, q = finite(30), np.linspace(0, 100, 101)
    out = np.empty((101, 12))
    assert rw.nanpercentile(x, q, 1, out) is out
    np.testing.assert_array_equal(out, np.nanpercentile(x, q, 1))


@pytest.mark.parametrize("q", [-0.1, 101, nan, np.float32(200), np.array(-1.0), [50, 100.5]], ids=str)
def test_a_bad_q_is_refused_before_anything_is_written(q):
    x, out = np.ones((3, 4)), np.zeros((*np.shape(q), 3))
    with pytest.raises(ValueError, match=r"q is out of range.*\[0, 100\]"):
        rw.percentile(x, q, axis=1, out=out)
    assert not out.any()


def test_q_is_a_run_time_number():
    x, traces = finite(9), []

    @rw.kernel
    def quantile(x, q):
        traces.append(q)
        return np.nanquantile(x, q)

    for q in (0.1, 0.6):
        np.testing.assert_array_equal(quantile(x, q), np.nanquantile(x, q, 1))
    assert len(traces) == 1
    with pytest.raises(ValueError, match=r"\[0, 1\]"):
        quantile(x, 1.5)
