"""Rows whose length depends on the data."""

from functools import partial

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
