"""NumPy's, SciPy's and pandas' functions in a body give what the originals give: values, dtypes and errors."""

import warnings

import numpy as np
import pytest
from support.library_cases import CASES, awkward
from support.turns import by_turns

import rowwise as rw

VARIATIONS = [(9, "float32"), (9, "int16"), (3, "float64"), (2, "float64"), (1, "float64")]


def leaves(result):
    return list(result) if isinstance(result, tuple) else [result]


def original(body, *row):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return leaves(body(*(each.copy() for each in row)))
        except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
            return error


def assert_as_original(body, *arrays):
    kernel, tolerance = rw.kernel(body), 2e-5 if arrays[0].dtype == np.float32 else 1e-9
    wanted = [original(body, *row) for row in zip(*arrays, strict=True)]
    good = [number for number, each in enumerate(wanted) if isinstance(each, list)]
    for number in set(range(len(wanted))) - set(good):
        with pytest.raises(type(wanted[number])):
            kernel(*(array[number : number + 1] for array in arrays))
    if good:
        found = leaves(kernel(*(array[good] for array in arrays)))
        for place, (mine, *theirs) in enumerate(zip(found, *(wanted[number] for number in good), strict=True)):
            np.testing.assert_allclose(mine, theirs, tolerance, tolerance, err_msg=f"result {place}", strict=True)


def on_selections(body):
    def padded(value):
        if not np.ndim(value):
            return value, 0
        out = np.zeros(90, value.dtype)
        out[: len(value)] = value
        return out, len(value)

    def selecting(x, y, keep):
        return tuple(part for value in leaves(body(x[keep], y[keep])) for part in padded(value))

    return selecting


@pytest.mark.parametrize("name", CASES)
def test_on_rows_of_float64(name):
    assert_as_original(CASES[name], *awkward(9, "float64"))


@pytest.mark.parametrize(
    ("name", "length", "dtype"),
    [(name, *each) for turn, name in enumerate(CASES) for each in by_turns(VARIATIONS, turn)],
)
def test_on_short_rows_and_other_dtypes(name, length, dtype):
    assert_as_original(CASES[name], *awkward(length, dtype))


DIFFERENT_WHEN_EMPTY = ("mode", "softmax", "detrend", "signal.convolve", "cityblock")  # docs/functions.md says how.


@pytest.mark.parametrize("name", CASES)
def test_on_selections(name):
    """The elements that are left out are NaN, which must reach no result."""
    x, y = awkward(9, "float64")
    keep = np.random.default_rng(1).random(x.shape) < 0.8
    keep[9] = np.arange(9) % 4 == 1
    if name not in DIFFERENT_WHEN_EMPTY:
        keep[8] = False
    assert_as_original(on_selections(CASES[name]), np.where(keep, x, np.nan), np.where(keep, y, np.nan), keep)
