"""Rows whose length depends on the data."""

from functools import partial
from itertools import chain, product

import numpy as np
import pytest
from support.row_by_row import assert_as_numpy, gappy

import rowwise as rw
from rowwise.lang import selections

REDUCTIONS = (
    "sum prod mean var std min max argmin argmax any all ptp count_nonzero average nansum nanmean nanvar nanmax "
    "nanargmin"
)


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


def reduced(reduction, x):
    return reduction(x[~(x <= 0)])


@pytest.mark.parametrize(("length", "dtype"), [(0, "float64"), (1, "float32"), (9, "int8"), (40, "float64")])
@pytest.mark.parametrize("name", REDUCTIONS.split())
def test_a_reduction_sees_only_the_elements(name, length, dtype):
    assert_as_numpy(partial(reduced, getattr(np, name)), gappy(length, dtype))


BODIES = {
    "log of the positive": lambda x, y: np.log(x[x > 0]).sum(),
    "one mask for two rows": lambda x, y: x[x > 0] @ y[x > 0],
    "a selection of a selection": lambda x, y: x[x > 0][y[x > 0] < 1].mean(),
    "two masks": lambda x, y: (x[x > 0] - y[y > 0]).sum(),
    "two masks that agree": lambda x, y: (x[x > 0] * y[x[::-1] > 0]).argmax(),
    "a selection of one broadcasts": lambda x, y: (y - x[x == 2]).max(),
    "a fixed row meets a selection": lambda x, y: x[x > 3] + np.array([1.0, 2.0]),
    "a mask from another selection": lambda x, y: x[x > 0][y[x[::-1] > 0] > 0].sum(),
    "a selection as a whole row's mask": lambda x, y: y[x[(x < 4) | (rw.index(x) == 0)] > 2].sum(),
    "a row of one": lambda x, y: (x[x > 0] * y[:1]).sum(),
    "where and clip": lambda x, y: np.where(x[y > 0] > 0, np.clip(y[y > 0], 1, 2), -1).sum(),
    "a norm": lambda x, y: np.linalg.norm(x[x > 0]),
    "indices": lambda x, y: y[(x[x > 0] * 2).astype(int)].sum(),
    "built-ins": lambda x, y: (rw.softmax(x[x > 0]) * rw.index(x[x > 0])).sum() + rw.layer_norm(y[y > 0]).max(),
}


@pytest.mark.parametrize(("length", "order"), [(1, "C"), (7, "F"), (50, "C")])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_gives_what_numpy_does(name, length, order):
    assert_as_numpy(BODIES[name], gappy(length), gappy(length, seed=1), order=order)


def shown(make, x, y):
    """A row of any length up to 120, as one that can be returned."""
    row = make(x, y)
    out = np.full_like(row, 77, shape=120)
    out[: row.size] = row
    return out, row.size


def at(x):
    """A per-row integer from -8 to 8."""
    return np.nan_to_num(x[0] * 2, neginf=0).astype(int)


ROWS = {
    "itself": lambda x, y: x[y > 0],
    "first and last": lambda x, y: np.stack([x[y > 0][0], x[y > 0][-1]]),
    "second and last but one": lambda x, y: np.stack([x[y > 0][1], x[y > 0][-2]]),
    "a per-row index": lambda x, y: np.stack([y[y > 0][at(x) // 3]]),
    "a row of indices": lambda x, y: x[y > 0][[0, -1, 1, 0]],
    "take, clipped": lambda x, y: np.take(x[y > 0], rw.index(x) - 2, mode="clip"),
    "take, wrapped": lambda x, y: np.take(x[y > 0], rw.index(x) - 2, mode="wrap"),
    "its own positions": lambda x, y: y[y > 0][np.flatnonzero(x[y > 0] > 0)],
    "positions that may be beyond it": lambda x, y: y[: abs(at(x))][np.flatnonzero(x > 3)],
    "a static mask": lambda x, y: x[y > 0][:3][np.array([True, False, True])],
    "a window": lambda x, y: y[at(x) : at(x) + 3],
    "a strided window": lambda x, y: y[at(x) - 2 : at(x) + 1 : 2],
    "a trailing window": lambda x, y: y[np.maximum(x.argmin() - 2, 0) : x.argmin() + 1],
    "a window that may be long": lambda x, y: y[np.maximum(at(x) - 2, 0) : at(x) + 1],
    "a slice of a slice": lambda x, y: y[at(x) :][1 : at(y)][::-1],
    "diff": lambda x, y: np.diff(x[y > 0]),
    "diff twice": lambda x, y: np.diff(x[at(y) :], 2, prepend=0),
    "a stencil": lambda x, y: (k := y[y > 0])[2:] - 2 * k[1:-1] + k[:-2],
    "roll": lambda x, y: np.roll(x[y > 0], 2) + np.roll(x[y > 0], at(x)),
    "flip": lambda x, y: np.flip(x[y > 0]) - x[y > 0],
    "concatenate": lambda x, y: np.concatenate([[1], x[x > 0], y[:2], y[y < 0]]),
    "append": lambda x, y: np.append(x[x > 0], y[0]),
    "hstack": lambda x, y: np.hstack([y[0], x[at(x) :], 3]),
    "delete one": lambda x, y: np.delete(x[y > 0], 1),
    "delete the largest": lambda x, y: np.delete(y, y.argmax()),
    "delete several": lambda x, y: np.delete(x, np.where(y > 0)),
    "delete a mask": lambda x, y: np.delete(x, y > 0),
    "delete a slice": lambda x, y: np.delete(x[y > 0], slice(1, None, 2)),
    "insert": lambda x, y: np.insert(x[y > 0], 0, 5),
    "insert at a per-row position": lambda x, y: np.insert(y, at(x), x[:2]),
    "compress": lambda x, y: np.compress(y[:3] > 0, x),
    "extract": lambda x, y: np.extract(y, x),
    "trim_zeros": lambda x, y: np.trim_zeros(x * (y > 2)),
    "trim_zeros in front": lambda x, y: np.trim_zeros((y > 2)[x > 0], "f"),
    "nonzero": lambda x, y: (x > 0).nonzero()[0],
    "where as an index": lambda x, y: y[np.where(x > 0)],
    "argwhere": lambda x, y: np.append(np.argwhere(x > 0)[1:, 0], np.argwhere(y > 0)[-1]),
    "runs": lambda x, y: np.diff(np.flatnonzero(np.concatenate(([True], (x[1:] > 0) != (x[:-1] > 0), [True]))))[::2],
    "unique": lambda x, y: np.unique(x),
    "unique, with every NaN": lambda x, y: np.concatenate(np.unique_counts(x)),
    "unique's indices": lambda x, y: np.concatenate(np.unique(x, True, True)[1:]),
    "packbits": lambda x, y: np.packbits(x[y > 0] > 0),
    "unpackbits": lambda x, y: np.unpackbits(rw.index(x).astype(np.uint8)[:9][y[:9] > 0], bitorder="little"),
    "as long as another": lambda x, y: np.ones_like(x, shape=x[y > 0].size) * x[y > 0],
}


@pytest.mark.parametrize(("length", "order"), [(1, "C"), (7, "F"), (50, "C")])
@pytest.mark.parametrize("name", ROWS)
def test_a_row_is_what_numpy_makes(name, length, order):
    assert_as_numpy(partial(shown, ROWS[name]), gappy(length), gappy(length, seed=1), order=order)


@pytest.mark.parametrize("length", [0, 6, 35])
@pytest.mark.parametrize("step", [None, 3, -1, -2])
@pytest.mark.parametrize("is_selected", [False, True])
def test_every_slice_reads_and_writes_as_numpys(is_selected, step, length):
    def body(x, bounds):
        results = []
        low, high = (np.sum(bounds, where=rw.index(bounds) == each) for each in (0, 1))
        for start, stop in [*product([None, 2, -3, low], [None, 4, -1, high]), (10**30, low), (high, -(10**30))]:
            row = x[x > -2] if is_selected else x.copy()
            part = row[start:stop:step]
            results.append(((part * (rw.index(part) + 1)).sum(), part.size))
            row[start:stop:step] = rw.index(part) + 9
            results.append(((row * (rw.index(row) + 1)).sum(),))
        return tuple(chain(*results))

    assert assert_as_numpy(body, gappy(length, "int32", rows=40), gappy(length, "int64", 1, rows=40)) == 40


class WeightedByPosition(rw.ReduceOp):
    def identity(self, dtype):
        return 0.0, 0

    def lift(self, x, index):
        return x * index, 1

    def join(self, a, b):
        return a[0] + b[0], a[1] + b[1]


def test_any_monoid_skips_what_is_absent_and_counts_within_the_selection():
    x = gappy(37)[2:]

    def body(x):
        kept = x[x > 0]
        return *kept.reduce(WeightedByPosition()), kept.reduce(rw.Welford()).mean, kept.reduce(rw.MinMax()).min

    kept = [row[row > 0] for row in x]
    expected = [(row @ np.arange(len(row)), len(row), row.mean(), row.min()) for row in kept]
    np.testing.assert_allclose(np.transpose(rw.kernel(body)(x)), expected)


def test_a_selection_cannot_be_returned():
    with pytest.raises(rw.TraceError, match="pad it"):
        rw.kernel(lambda x: x[x > 0])(gappy(5))


def test_code_that_expects_a_fixed_length_is_refused():
    with pytest.raises(rw.TraceError, match="depends on the data"):
        rw.kernel(lambda x: x[x > 0]._extent)(gappy(5))


def test_the_count_is_the_sum_of_the_mask():
    def body(x):
        assert selections.count_of(x[x > 0])._node is (x > 0).sum()._node
        return x

    rw.kernel(body)(gappy(5))


@pytest.mark.parametrize("arms", [lambda x: (x[x > 0], x[x < 0]), lambda x: (x[x > 0], x[1:]), lambda x: (x[:2], x)])
def test_rows_of_two_lengths_merge(arms):
    x = gappy(9, "int32")

    def body(x):
        return selections.compacted(selections.merged(x[0] > 0, *arms(x)), 99)

    expected = [[*arms(row)[int(row[0] <= 0)], *[99] * 9][:9] for row in x]
    np.testing.assert_array_equal(rw.kernel(body)(x), expected)
