"""Options, conversions and arguments that could be misread: each gives the right value, or says that it cannot."""

import warnings
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowwise as rw

X = np.arange(1.0, 9.0).reshape(2, 4)


# NumPy's spellings. test_keywords.py has the rest.


def test_dtype_is_that_of_a_ufunc_s_result():
    x = np.float32([0.25, 2, -3])
    assert rw.launch(lambda r: np.greater(r, 0.5, dtype=bool), x).tolist() == [False, True, False]
    total = rw.launch(lambda r: np.vecdot(r, r, dtype=np.float64), x)
    assert (total, total.dtype) == (13.0625, np.float64)


def test_several_operands_and_lists():
    assert_array_equal(rw.launch(lambda r: np.atleast_1d(r.min(), r.max()), X), [[[1], [5]], [[4], [8]]])
    assert_array_equal(rw.launch(lambda r: np.isclose(r, [1, 2, 3, 4]), X), [[True] * 4, [False] * 4])


# Rounding.


def nearest(value, dtype):
    """By exact arithmetic, since ml_dtypes itself goes through float32."""
    exact, bits = Fraction(value), ml_dtypes.finfo(dtype).nmant
    step = Fraction(2) ** (abs(int(exact * 2**64)).bit_length() - 65 - bits)
    return float(round(exact / step) * step)


def beside_ties(source, target):
    """Values just below, at and just above the points half way between neighbours of `target`."""
    half = 2 ** (ml_dtypes.finfo(target).nmant + 1)
    if source == "float64":
        values = [(half + odd) / half + hair for odd in (1, 3) for hair in (-(2.0**-40), 0, 2.0**-40)]
    else:
        top = np.iinfo(source).max.bit_length()
        values = [
            2**size // half * (half + odd) + hair for size in (26, top - 1) for odd in (1, 3) for hair in (-1, 0, 1)
        ]
    return np.array(values + [-each for each in values if source[0] != "u"], source)


def in_place(r, dtype):
    total = np.zeros_like(r, dtype)
    total += r
    return total


@pytest.mark.parametrize(
    ("source", "target"),
    [("float64", each) for each in (np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn)]
    + [(each, to) for each in ("int32", "uint32", "int64", "uint64") for to in (ml_dtypes.bfloat16, np.float32)],
)
def test_a_value_is_rounded_once(source, target):
    x = beside_ties(source, target)
    results = [
        rw.launch(lambda r: r.astype(target), x),
        rw.launch(lambda r: r, x, out=np.empty(len(x), target)),
        rw.launch(lambda r: np.full_like(r.astype(target), r), x),
        rw.launch(lambda r: np.concatenate([r], dtype=target), x),
        rw.launch(lambda r: np.positive(r, out=np.zeros_like(r, target)), x),
        rw.sum(x[:, None], axis=1, dtype=target),
        *([rw.launch(in_place, x, target)] if source == "float64" else []),
    ]
    assert_array_equal(np.float64(results), [[nearest(each, target) for each in x.tolist()]] * len(results))


def test_rounding_once_keeps_the_ends_of_the_range():
    x = np.array([1 + 2**-8 + 2**-40, np.inf, -1e300, np.nan, -1e-300, 0])
    result = rw.launch(lambda r: r.astype(ml_dtypes.bfloat16), x).astype(np.float64)
    assert_array_equal(result, [1.0078125, np.inf, -np.inf, np.nan, 0, 0])
    assert np.signbit(result[4:]).tolist() == [True, False]


# Arrays that mean more than their numbers. These stand in for astropy's Quantity and CCDData.


class Quantity(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class Image:
    def __init__(self, mask):
        self.mask = mask

    def __array__(self, dtype=None, copy=None):
        return X[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda q: rw.sum(q),
        lambda q: rw.sum([q, q]),
        lambda q: rw.launch(lambda a, b: a + b, X, q),
        lambda q: rw.launch(lambda a: a + q, X),
    ],
)
def test_an_array_with_its_own_rules_warns(call):
    with pytest.warns(RuntimeWarning, match="Quantity.*units") as caught:
        call(X[0].view(Quantity))
    assert {each.filename for each in caught} == {__file__}


def test_a_mask_is_never_ignored():
    for masked in (Image([False, True, False, False]), [[np.ma.masked_less(X[0], 2)]]):
        with pytest.raises(TypeError, match="mask"):
            rw.mean(masked)
        with pytest.raises(TypeError, match="mask"):
            rw.launch(lambda r: r * masked, X)  # noqa: B023
    with warnings.catch_warnings(action="error"):
        assert rw.mean(Image(None)) == rw.mean(Image(np.zeros(4, bool))) == rw.mean(X[0].view(np.memmap)) == 2.5


# Arguments in another library's order.


@pytest.mark.parametrize(
    "call",
    [
        lambda: rw.rms_norm(X, (4,)),
        lambda: rw.layer_norm(X, [4]),
        lambda: rw.layer_norm(X, (4,), X[0], X[0]),
        lambda: rw.layer_norm(X, X.shape),
        lambda: rw.rms_norm(X, (2,), axis=0),
        lambda: rw.launch(lambda r: rw.rms_norm(r, r.shape), X),
    ],
)
def test_a_shape_is_no_weight(call):
    with pytest.raises(ValueError, match="is a shape"):
        call()


def test_class_weights_are_no_ignore_index():
    with pytest.raises(TypeError, match=r"weight\[labels\]"):
        rw.cross_entropy(X, [0, 1], np.ones(4))


@pytest.mark.parametrize(
    ("builtin", "args", "meant", "word"),
    [
        (rw.standardize, (0,), {"ddof": 0}, "ddof"),
        (rw.standardize, (1,), {"ddof": 1}, "ddof"),
        (rw.normalize, (2, 0), {"eps": 0}, "eps"),
        (rw.logsumexp, (1, True), {"axis": 1, "b": True}, "keepdims"),
        (rw.rms_norm, (4,), {"weight": 4}, "normalized_shape"),
    ],
)
def test_an_argument_in_another_library_s_place_warns_once(builtin, args, meant, word):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for x in (np.tile(X, (7, 1)), np.tile(X, (9, 1))):
            assert_array_equal(builtin(x, *args), builtin(x, **meant))
    (warning,) = caught
    assert word in str(warning.message)
    assert warning.filename == __file__


def test_what_is_no_mix_up():
    with warnings.catch_warnings(action="error"):
        assert_allclose(rw.rms_norm(X, (4, 4, 4, 4)), rw.rms_norm(X, (4.0,)))
        assert_allclose(rw.rms_norm(X, (3,)), rw.rms_norm(X) * 3)
        assert_allclose(rw.normalize(X, 2, 1e-9), rw.normalize(X))
        assert_allclose(rw.standardize(X, 1, axis=0), rw.standardize(X, ddof=1, axis=0))
