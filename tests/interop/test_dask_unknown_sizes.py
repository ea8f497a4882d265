"""Dask arrays such as `x[x > 0]`, whose chunk sizes are not known until they are computed."""

import numpy as np
import pytest
from support.oracle import assert_close, leaves

import rowwise as rw

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X = np.random.default_rng(0).normal(size=(12, 20))
ROWS = np.arange(12) % 5 != 1
COLUMNS = (np.arange(20) % 3 != 1) & (np.arange(20) // 5 != 2)  # A chunk of five is left empty.
WEIGHT = np.arange(1.0, 21)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def selected(rows, columns, chunks=(4, 5)):
    """The same selection from a Dask array and from NumPy's."""
    lazy, known = da.from_array(X, chunks), X
    if rows:
        lazy, known = lazy[da.from_array(ROWS, chunks[0])], known[ROWS]
    if columns:
        lazy, known = lazy[:, da.from_array(COLUMNS, chunks[1])], known[:, COLUMNS]
    assert np.isnan(lazy.size)
    return lazy, known


def assert_agrees(lazy, known):
    for result, expected in zip(dask.compute(*leaves(lazy)), leaves(known), strict=True):
        assert result.dtype == expected.dtype
        assert_close(result, expected, floor=1)


@rw.kernel
def counted(x):
    return np.var(x, ddof=1), np.mean(x > 0), x - np.mean(x)


@pytest.mark.parametrize("kernel", [rw.min, rw.mean, rw.var, rw.softmax, rw.logsumexp, rw.nanstd, counted], ids=repr)
def test_what_a_mask_leaves(kernel):
    x = da.from_array(X, (4, 5))
    assert_agrees(kernel(x[x > 0]), kernel(X.ravel()[X.ravel() > 0]))


@pytest.mark.parametrize("chunks", [(4, 5), (4, 20), (12, 20)])
@pytest.mark.parametrize(("rows", "columns"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_any_axes(axis, rows, columns, chunks):
    lazy, known = selected(rows, columns, chunks)
    assert_agrees(counted(lazy, axis=axis, keepdims=rows), counted(known, axis=axis, keepdims=rows))


def test_an_unknown_number_of_rows_suits_any_body():
    lazy, known = selected(rows=True, columns=False)
    for body in (lambda x, w: (np.argmax(x * w), x[3] * w), lambda x, w: np.diff(x * w)):
        assert_agrees(rw.launch(body, lazy, WEIGHT), rw.launch(body, known, WEIGHT))


def test_whole_rows_have_column_numbers():
    lazy, known = selected(rows=False, columns=True, chunks=(4, 20))
    assert_agrees(rw.argmax(lazy, axis=1), rw.argmax(known, axis=1))


def test_other_arguments_that_are_selected_alike():
    @rw.kernel
    def body(x, y, w: rw.PerColumn, r: rw.PerRow, one):
        return np.sum(x * w * y) * r, x * one + r

    lazy, known = selected(rows=True, columns=True)
    w, r = da.from_array(WEIGHT, 5)[da.from_array(COLUMNS, 5)], lazy.sum(1)
    assert_agrees(body(lazy, lazy + 1, w, r, [2.0]), body(known, known + 1, WEIGHT[COLUMNS], known.sum(1), [2.0]))
    assert_agrees(rw.average(lazy, weights=lazy**2), rw.average(known, weights=known**2))


@pytest.mark.parametrize("chunks", [5, 20])
def test_nothing_left(chunks):
    x = da.from_array(WEIGHT, chunks)
    assert rw.sum(x[x < 0]).compute() == 0
    assert np.isnan(rw.mean(x[x < 0]).compute())
    with pytest.raises(ValueError, match="zero-size"):
        rw.min(x[x < 0]).compute()


@pytest.mark.parametrize("least", [1, 4])
def test_chunks_that_turn_out_not_to_match(least):
    x = da.from_array(WEIGHT, 5)
    with pytest.raises(ValueError, match="one mask"):
        rw.launch(np.add, x[x > 0], x[x > least]).compute()


@pytest.mark.parametrize(
    "call",
    [
        rw.argmax,
        rw.kernel(lambda x: x[0]),
        rw.kernel(lambda x: np.diff(x)),
        rw.kernel(lambda x: x * rw.index(x)),
        rw.kernel(lambda x: x * np.arange(len(x))),
        rw.kernel(lambda x: x * WEIGHT),
        lambda x: rw.rms_norm(x, WEIGHT),
        lambda x: rw.rms_norm(x, np.ones(64)),
        lambda x: rw.rms_norm(np.ones(64), x),
        lambda x: rw.logsumexp(x, b=np.ones((2, 1))),
    ],
)
def test_what_needs_the_sizes_is_refused_at_once(call):
    x = da.from_array(WEIGHT, 5)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        call(x[x > 0])


def test_explain():
    assert "stays chunked" in str(rw.softmax.explain(selected(rows=True, columns=True)[0], axis=1))
