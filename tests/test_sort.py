"""Sorting, top-k and searching."""

from math import inf, isnan, nan

import numpy as np
import pytest
from support.row_by_row import assert_as_numpy, gappy

import rowwise as rw
from rowwise.lang.sorting import in_order


@pytest.mark.parametrize("length", [0, 1, 5, 100])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint32", "int64", "uint64", "bool"])
def test_a_sort_is_stable_in_both_directions(dtype, order, length):
    x = np.random.default_rng(0).integers(-4, 5, (37, length)).astype(dtype, order=order)
    if x.dtype.kind == "f":
        x[x == 4], x[x == -4], x[x == 1] = np.nan, -np.nan, -0.0
    up, columns, down, back = rw.launch(lambda r: (np.sort(r), np.argsort(r), *in_order(r, descending=True)), x)
    np.testing.assert_array_equal(up, np.sort(x), strict=True)
    np.testing.assert_array_equal(columns, np.argsort(x, stable=True), strict=True)
    np.testing.assert_array_equal(down, up[:, ::-1])
    np.testing.assert_array_equal(back, length - 1 - np.argsort(x[:, ::-1], stable=True)[:, ::-1])


def downwards(x):
    """By methods, which take the keyword in a body whatever the version of NumPy."""
    ordered, parted = x.copy(), x.copy()
    ordered.sort(descending=True)
    parted.partition(2, descending=True)
    return ordered, x.argsort(stable=True, descending=True), parted[2], x[x.argpartition(2, descending=True)[2]]


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint64", "bool"])
def test_a_descending_sort_keeps_nan_last_and_ties_in_order(dtype):
    x = gappy(9, "int8").astype(dtype) if dtype == "uint64" else gappy(9, dtype)
    columns = np.array([sorted(range(9), key=lambda at: (isnan(row[at]), -row[at])) for row in x.tolist()])
    values = np.take_along_axis(x, columns, -1)
    for actual, expected in zip(rw.launch(downwards, x), (values, columns, values[:, 2], values[:, 2]), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.6.0", reason="NumPy has no descending=")
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_descending_is_as_in_numpy(dtype):
    def body(x):
        return (
            np.argsort(x, stable=True, descending=True),
            np.partition(x, 2, descending=True)[2],
            np.sort(x.reshape(2, -1), 0, descending=True),
            np.sort(x[~(x < 0)], descending=True)[:2].sum(),
        )

    assert assert_as_numpy(body, gappy(8, dtype))


def test_the_rules_for_nan_and_ties():
    assert rw.argsort([2, -nan, -inf, nan, 1]).tolist() == [2, 4, 0, 1, 3]
    assert rw.top_k([inf, nan, 8, inf, -2], 2).indices.tolist() == [1, 0]
    assert rw.top_k([inf, nan, 8, inf, -2], 2, largest=False).indices.tolist() == [4, 2]


def test_no_axis_flattens():
    x = np.asfortranarray(gappy(5))
    np.testing.assert_array_equal(rw.sort(x, None), np.sort(x, None), strict=True)
    np.testing.assert_array_equal(rw.argsort(a=x, axis=None), np.argsort(x, None, stable=True), strict=True)


@pytest.mark.parametrize(("k", "error"), [(-1, ValueError), (5, ValueError), (2.0, TypeError), (True, TypeError)])
def test_a_bad_k_is_refused(k, error):
    with pytest.raises(error, match=r"k must be (an int|from 0 to the length of the row, which is 4)"):
        rw.top_k(np.ones((2, 4)), k)


def in_place(x, y):
    y.sort()
    kept = x[x > 0]
    kept.sort()
    return y, (kept * rw.index(kept)).sum()


def stably(x):
    return np.argsort(x, stable=True)


LONG_TABLE = np.linspace(-3, 3, 49)
BODIES = {
    "in place": in_place,
    "positions in a selection": lambda x, y: (stably(x[y > 0]) * rw.index(x[y > 0])).sum(),
    "padding ties with the largest": lambda x, y: stably(np.full_like(x, 127)[y > 0]).max(),
    "both ends": lambda x, y: (np.sort(x)[:2], np.sort(y)[-2:], stably(x)[::-1][:3]),
    "partition": lambda x, y: (np.partition(x, 2)[2], x[np.argpartition(x, -2)[-2]], np.partition(y, [1, 3])[1:4:2]),
    "kth for each row": lambda x, y: np.partition(x, (y > 0).sum())[(y > 0).sum()],
    "along": lambda x, y: np.take_along_axis(y, x.argsort(kind="stable"), axis=0),
    "search a row": lambda x, y: (np.searchsorted(np.sort(x), y), np.sort(x).searchsorted(y[0], "right")),
    "search with a sorter": lambda x, y: np.searchsorted(x, y, "right", stably(x)),
    "search a selection": lambda x, y: np.searchsorted(np.sort(x[x > 0]), y),
    "search a table": lambda x, y: (np.searchsorted([-1, 0, 0, 2.5], x, "right"), np.searchsorted(LONG_TABLE, y)),
    "search for one value": lambda x, y: np.searchsorted(LONG_TABLE, x[1]),
}


@pytest.mark.parametrize(("length", "dtype", "order"), [(8, "float32", "F"), (50, "float64", "C"), (6, "int8", "C")])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_gives_what_numpy_does(name, length, dtype, order):
    assert assert_as_numpy(BODIES[name], gappy(length, dtype), gappy(length, dtype)[::-1], order=order)


def test_top_k_of_a_selection_or_with_k_for_each_row():
    x = gappy(9, "int8")[2:3]
    best, total = rw.launch(lambda x: (rw.top_k(x[x > 1], 2).values, rw.top_k(x, (x > 3).sum()).values.sum()), x)
    assert (best.tolist(), total.tolist()) == (np.sort(x)[:, :-3:-1].tolist(), [x[x > 3].sum()])
    with pytest.raises(ValueError, match="k must be from 0"):
        rw.launch(lambda x: rw.top_k(x[x < 0], 1), x)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("length", [37, 1001, 70_003])
def test_keys_that_lie_close_together_at_any_offset(dtype, length):
    """A row is counted or sorted, by how far apart its keys are. Its last element alone may decide that."""
    info, rng = np.iinfo(dtype), np.random.default_rng(length)
    for spread in (0, 5, length - 1, length, 2**16 - 1, 2**16, 2**30):
        steps = rng.integers(0, spread // 2 + 1, (3, length)).astype(dtype)
        steps[:, 0], steps[:, -1] = 0, spread
        x = steps + np.array([[info.min], [(info.min + info.max) // 2 - spread // 2], [info.max - spread]], dtype)
        up, values, down = rw.launch(lambda r: (np.argsort(r), *in_order(r, descending=True)), x)
        np.testing.assert_array_equal(up, np.argsort(x, stable=True))
        np.testing.assert_array_equal(down, np.argsort(~x, stable=True))
        np.testing.assert_array_equal(values, np.sort(x)[:, ::-1])
