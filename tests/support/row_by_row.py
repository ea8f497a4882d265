"""Comparing a kernel with its body, run by NumPy on one row at a time."""

import linecache
import textwrap
import warnings
from types import FunctionType

import numpy as np
import pytest

import rowwise as rw

ROW_ERRORS = (ValueError, IndexError, OverflowError, ZeroDivisionError)


def _on_one_row(body, row):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            result = body(*(each.copy() for each in row))
        except ROW_ERRORS as error:
            return error
    return result if isinstance(result, tuple) else (result,)


def assert_as_numpy(body, *arrays, order="C", rtol=1e-5, any_error=False):
    """The rows that NumPy accepts give its values and dtypes, and the first that it does not raises the same error.

    With `any_error` it may be another, since a fault that needs no data is found before an earlier one that does.
    """
    kernel = rw.kernel(body)
    results = [_on_one_row(body, row) for row in zip(*arrays, strict=True)]
    is_good = np.array([isinstance(each, tuple) for each in results])
    if not is_good.all():
        bad = is_good.argmin()
        with pytest.raises(ROW_ERRORS if any_error else type(results[bad])):
            kernel(*(array[bad : bad + 1] for array in arrays))
    if is_good.any():
        actual = kernel(*(np.asarray(array[is_good], order=order) for array in arrays))
        expected = map(np.array, zip(*(each for each in results if isinstance(each, tuple)), strict=True))
        for got, wanted in zip(actual if isinstance(actual, tuple) else (actual,), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=rtol, strict=True)
    return int(is_good.sum())


def gappy(length, dtype="float64", seed=0, rows=12):
    """Small multiples of a half, with ties. One row has nothing positive, one nothing else, and one a single such."""
    values = np.random.default_rng(seed).integers(-8, 9, (rows, length)) / (2 if "float" in dtype else 1)
    values[1], values[2], values[3] = -abs(values[1]), abs(values[2]) + 1, -abs(values[3])
    values[3, length // 2 :][:1] = 2
    if "float" in dtype:
        values[4, ::3], values[5, 1::4] = np.nan, -np.inf
    return values.astype(dtype)


def body_from(parameters, *lines):
    """A function with these lines, whose source can be found as that of a notebook's cell can."""
    source = f"def body({parameters}):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    filename, namespace = f"<body {hash(source):x}>", {"np": np, "rw": rw}
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace)
    return namespace["body"]


def unrolled(body):
    """The same function with no source. It runs as it is, so Python goes through its loops."""
    code = body.__code__.replace(co_filename="<no source>", co_name="unrolled")  # Code of one name would be equal.
    return FunctionType(code, body.__globals__, closure=body.__closure__)
