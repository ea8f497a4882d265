"""Arrow's and polars' columns, against Python's lists."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rowwise as rw

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")

ROWS = st.lists(st.none() | st.lists(st.none() | st.integers(-9, 9), max_size=40), min_size=1, max_size=12)


@rw.kernel
def total_and_running(x):
    return x.sum(), np.cumsum(x)


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, pa.list_view])
@pytest.mark.parametrize("values", [pa.float64(), pa.int32()])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(chunks=st.lists(st.tuples(ROWS, st.integers(0, 2)), min_size=1, max_size=3))
def test_lists_are_ragged_rows(kind, values, chunks):
    arrays = [pa.array([*rows, [7]], kind(values))[start : len(rows)] for rows, start in chunks]
    column = pa.chunked_array(arrays) if len(arrays) > 1 else arrays[0]
    rows = [np.array(each or [], float) for each in column.to_pylist()]
    totals, running = total_and_running(column)
    np.testing.assert_array_equal(totals, [each.sum() for each in rows])
    assert isinstance(totals, np.ndarray)
    assert len(running) == len(rows)
    for result, row in zip(running.to_pylist(), rows, strict=True):
        np.testing.assert_array_equal(result, np.cumsum(row))


def test_a_null_list_is_empty_even_if_it_spans_values():
    lists = pa.ListArray.from_arrays([0, 2, 3], [1.0, 2, 4], mask=pa.array([True, False]))
    np.testing.assert_array_equal(rw.sum(lists, axis=-1), [0, 4])
    np.testing.assert_array_equal(rw.sum(pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), axis=-1), [3, 0])


@pytest.mark.parametrize("make", [pa.array, lambda values: pa.chunked_array([values[:1], values[1:]]), pl.Series])
def test_numbers_give_numpy_results(make):
    assert rw.sum(make([1.0, 2, 4])) == 7
    np.testing.assert_array_equal(rw.cumsum(make([1, 2, None])), np.array([1, 3, np.nan]), strict=True)
    assert rw.nansum(make([True, None, True])) == 2


def test_fixed_size_lists_are_dense_rows_in_place():
    dense = np.arange(12.0).reshape(4, 3)
    lists = pa.FixedSizeListArray.from_arrays(dense.ravel(), 3)[1:]
    np.testing.assert_array_equal(rw.softmax(lists, axis=-1), rw.softmax(dense[1:], axis=-1), strict=True)
    np.testing.assert_array_equal(rw.sum(pl.Series(dense), axis=0), dense.sum(0), strict=True)


def test_polars_lists_come_back_as_polars():
    series = pl.Series("prices", [[1.0, 2], [], [4]])
    totals, running = total_and_running(series)
    np.testing.assert_array_equal(totals, np.array([3.0, 0, 4]), strict=True)
    assert running.equals(pl.Series("prices", [[1.0, 3], [], [4]]), check_names=True)
    assert rw.sum(series) == 7


def test_other_arguments():
    lists = pa.array([[1.0, 2], [4]])
    np.testing.assert_allclose(rw.average(lists, -1, pa.array([[3.0, 1], [2]])), [1.25, 4])
    np.testing.assert_allclose(rw.cross_entropy(lists, pa.array([1, 0])), [np.log1p(np.exp(-1)), 0])
    with pytest.raises(ValueError, match="as long as the primary's"):
        rw.average(lists, -1, pa.array([[3.0], [1, 2]]))
    with pytest.raises(TypeError, match=r"rw\.PerRow"):
        rw.launch(lambda x, y: x * y, lists, np.ones(3))
    with pytest.raises(ValueError, match="axis=-1"):
        rw.sum(lists, axis=0)


@pytest.mark.parametrize("kind", [pa.list_(pa.int64()), pa.list_(pa.int64(), 2)])
@pytest.mark.parametrize("make", [lambda lists: lists, lambda lists: pa.chunked_array([lists]), pl.Series])
def test_without_an_axis_a_scan_runs_over_all_values(kind, make):
    np.testing.assert_array_equal(rw.cumsum(make(pa.array([[1, 2], [4, 8]], kind))), [1, 3, 7, 15])


def test_refusals():
    with pytest.raises(TypeError, match="lists of lists"):
        rw.sum(pa.array([[[1, 2], [3, 4]]], pa.list_(pa.list_(pa.int64(), 2))), axis=-1)
    with pytest.raises(ValueError, match="no offsets= or by="):
        rw.sum(pa.array([[1, 2], []]), by=[0, 1])
    with pytest.raises(TypeError, match="array or a list of labels"):
        rw.sum(pl.Series([1, 2]), by=pl.col("key"))
    for lazy in (pl.col("price"), pl.LazyFrame({"price": [1]})):
        with pytest.raises(TypeError, match="pass a column"):
            rw.sum(lazy)
    with pytest.raises(rw.TraceError, match="neither rule"):
        rw.launch(lambda x: x[:2], pa.chunked_array([[[1.0]], [[2.0, 3, 4]]]))


NAMES = ["c", "a", None, "c", "b"]


@pytest.mark.parametrize(
    "labels",
    [
        pa.array(NAMES),
        pa.array(NAMES).dictionary_encode(),
        pa.chunked_array([pa.array(each).dictionary_encode() for each in (NAMES[:2], NAMES[2:])]),
        pa.chunked_array([[9, 1], [None, 9, 5]]),
        pa.array([9.0, 1, np.nan, 9, 5]),
        pa.array([2**60 + 2, 2**60, None, 2**60 + 2, 2**60 + 1]).dictionary_encode(null_encoding="encode"),
        pa.DictionaryArray.from_arrays([3, 0, 1, 3, 2], ["low", None, "middle", "high"], ordered=True),
        [2**60 + 2, 2**60, np.nan, 2**60 + 2, 2**60 + 1],
        pl.Series(NAMES),
        pl.Series(NAMES, dtype=pl.Categorical),
        pl.Series([9.0, 1, np.nan, 9, 5]),
        pl.Series([9, 1, None, 9, 5]),
    ],
)
def test_labels(labels):
    np.testing.assert_array_equal(rw.sum(pl.Series([1, 2, 4, 8, 16]), by=labels), [2, 16, 9])
