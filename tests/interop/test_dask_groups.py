"""Groups along a chunked axis."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import groups
from support.groups import KERNELS, assert_as_looped, listed, members_of, offsets_of

import rowwise as rw

da = pytest.importorskip("dask.array")
RNG = np.random.default_rng(0)


def computed(results):
    lazy = listed(results)
    values = da.compute(*lazy, scheduler="sync")
    assert [(each.shape, each.dtype) for each in lazy] == [(each.shape, each.dtype) for each in values]
    return values


@pytest.mark.parametrize("body", [groups.moments, groups.ranks, groups.table])
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(sizes=st.lists(st.integers(0, 30), min_size=1, max_size=8), axis=st.integers(0, 1), missing=st.integers(0, 2))
def test_it_agrees_with_a_loop(body, sizes, axis, missing):
    sizes = [max(size, body is groups.table) for size in [*sizes, 0, 2, 0]]
    x = np.moveaxis(RNG.normal(size=(sum(sizes), 5)), 0, axis)
    lazy, offsets = da.from_array(x, {axis: 13, 1 - axis: 3}), offsets_of(sizes)
    assert_as_looped(body, computed(KERNELS[body](lazy, axis=axis, offsets=offsets)), x, members_of(offsets), axis)
    labels = RNG.permutation(np.repeat(np.arange(len(sizes), dtype=float), sizes))
    labels[: min(missing, len(labels) - 1)] = np.nan
    members = [np.flatnonzero(labels == each) for each in np.unique(labels[~np.isnan(labels)])]
    assert_as_looped(body, computed(KERNELS[body](lazy, axis=axis, by=da.from_array(labels, 7))), x, members, axis)


@rw.kernel
def with_roles(x, column: rw.PerColumn, group: rw.PerRow, table: rw.Whole, scale):
    return (x * column).sum() * group + table.sum() * scale


def test_roles_and_pickling():
    arguments = RNG.normal(size=(40, 2)), RNG.normal(size=40), RNG.normal(size=3), RNG.normal(size=(2, 3)), 0.5
    options = {"axis": 0, "offsets": [0, 3, 8, 40]}
    lazy = with_roles(da.from_array(arguments[0], (10, 1)), *arguments[1:], **options)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(lazy)).compute(), with_roles(*arguments, **options))


def test_nothing_is_computed_by_the_call_and_no_chunk_outgrows_the_input():
    sizes = []

    def noted(chunk):
        sizes.append(chunk.size)
        return chunk

    x = da.ones(1000, chunks=100).map_blocks(noted, meta=np.empty(0))
    result = rw.standardize(x, by=np.minimum(np.arange(1000) % 50, 20))
    assert not sizes
    assert result.chunks == x.chunks
    assert "21 groups" in rw.sum.explain(x, by=np.minimum(np.arange(1000) % 50, 20)).notes[-1]
    with pytest.raises(ValueError, match="a group is empty"):
        rw.max(x, offsets=[0, 0, 1000])
