"""Scans, windows and plain Python along a chunked axis."""

import dask
import dask.array as da
import numpy as np
import pytest
from support.plain_bodies import BODIES

import rowwise as rw

X = np.random.default_rng(0).normal(size=(6, 41))
GAPPY = np.where(X < -0.3, np.nan, X)
CALLS = {
    **{name: (getattr(rw, name), X) for name in ("cumsum", "cumprod", "cummax", "cummin")},
    **{name: (getattr(rw, name), GAPPY) for name in ("nancumsum", "nancumprod", "ffill", "bfill")},
    "integers": (rw.cumsum, (X * 9).astype(np.int8)),
    "a limit": (rw.ffill, GAPPY, 2),
    "ewm_mean": (rw.ewm_mean, GAPPY, 0.3),
    "recurrence": (rw.linear_recurrence, X, X[::-1]),
    "between folds": (rw.kernel(lambda x: np.cumsum(np.cumsum(x - x.mean()) / np.cumsum(x).max())), X),
    "in reverse": (rw.kernel(lambda x: rw.linear_recurrence(0.5, x, reverse=True)), X),
    **{name: (getattr(rw, name), GAPPY, 7, 2) for name in rw.__all__ if name.startswith("move_")},
    "a window of one": (rw.move_sum, X, 1),
    "a window of the row": (rw.move_mean, X, 41),
}


@pytest.mark.parametrize(("axis", "chunks"), [(1, (4, (9, 1, 2, 19, 10))), (0, (11, 6))])
@pytest.mark.parametrize("name", CALLS)
def test_the_axis_stays_chunked(name, axis, chunks):
    kernel, *args = CALLS[name]
    args = [each.T if axis == 0 and isinstance(each, np.ndarray) else each for each in args]
    lazy = da.from_array(args[0], chunks)
    result, expected = kernel(lazy, *args[1:], axis=axis), kernel(*args, axis=axis)
    assert "stays chunked" in str(kernel.explain(lazy, *args[1:], axis=axis))
    assert (result.chunks, result.dtype) == (lazy.chunks, expected.dtype)
    np.testing.assert_allclose(result.compute(scheduler="sync"), expected, rtol=1e-11, atol=1e-12, strict=True)


def test_a_window_reads_only_the_chunks_that_it_reaches():
    def spoiled(chunk, block_id):
        assert block_id[0] > 1
        return chunk

    lazy = da.from_array(X[0], 10).map_blocks(spoiled, meta=X[0])
    np.testing.assert_allclose(rw.move_mean(lazy, 5)[30:].compute(), rw.move_mean(X[0], 5)[30:])


def test_an_empty_chunk():
    np.testing.assert_allclose(rw.cumsum(da.from_array(X[0], ((20, 0, 21),))).compute(), np.cumsum(X[0]))


@pytest.mark.parametrize("name", sorted(BODIES.keys() - {"raises"}))
def test_a_plain_body_on_chunks(name):
    kernel, x = rw.kernel(BODIES[name]), np.abs(X[:, :17]).round(1) + 0.25
    found, expected = dask.compute(kernel(da.from_array(x, (4, 9))), scheduler="sync")[0], kernel(x)
    for pair in zip(*((each if isinstance(each, tuple) else [each]) for each in (found, expected)), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-9, strict=True)
