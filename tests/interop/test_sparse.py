"""SciPy's sparse matrices, against the dense matrix."""

import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support.groups import listed

import rowwise as rw

RNG = np.random.default_rng(0)
A = sp.csr_array(np.array([[0, 2.0, 0, -1], [0, 0, 0, 0], [3, 1, 4, 1]]))


@st.composite
def matrices(draw):
    """With empty and full rows, and stored zeros. The entries of a row are in any order, and may repeat."""
    rows, columns = draw(st.sampled_from([(1, 1), (3, 2), (6, 7), (5, 70)]))
    entries = st.lists(st.tuples(st.integers(0, columns - 1), st.integers(-3, 3)), max_size=2 * columns)
    full = st.just([(column, 1 + column % 3) for column in range(columns)])
    listed_rows = draw(st.lists(entries | full, min_size=rows, max_size=rows))
    indices, values = np.array([each for row in listed_rows for each in row], int).reshape(-1, 2).T
    kind = draw(st.sampled_from([sp.csr_array, sp.csr_matrix]))
    matrix = kind((values / 2, indices, np.cumsum([0, *map(len, listed_rows)])), shape=(rows, columns))
    return matrix.T if draw(st.booleans()) else matrix


def spread(x):
    return x.max() - x.min(), np.abs(x - x.mean()).sum() / len(x), (x == 0).sum(), np.exp(x).prod()


def picked(x):
    return x[0] + x[-1], x[x > 0].sum(), (x * np.arange(len(x))).sum()


def summary(x):
    return np.array([x.min(), x.mean(), x.max()])


def log_counts(x):
    return np.log1p(np.abs(x) / np.abs(x).sum() * 100)


def above_the_mean(x):
    return np.where(x > x.mean(), x, 0), x.std()


PER_ROW = [rw.sum, rw.mean, rw.var, rw.prod, rw.max, rw.nanmin, rw.ptp, rw.any, rw.all, rw.count_nonzero, rw.logsumexp]
PER_ROW += [
    rw.argmax,
    rw.argmin,
    rw.nanargmax,
    rw.vector_norm,
    rw.min_and_max,
    *map(rw.kernel, [spread, picked, summary]),
]
PER_ELEMENT = [rw.normalize, rw.rms_norm, *map(rw.kernel, [log_counts, above_the_mean])]


@pytest.mark.parametrize("kernel", PER_ROW + PER_ELEMENT, ids=lambda each: each.__name__)
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(matrix=matrices(), axis=st.sampled_from([0, 1]))
def test_it_is_the_dense_answer(kernel, matrix, axis):
    before = [each.copy() for each in (matrix.data, matrix.indices, matrix.indptr)]
    results, dense = kernel(matrix, axis=axis), matrix.toarray()
    assert all(map(np.array_equal, before, (matrix.data, matrix.indices, matrix.indptr)))
    for result, expected in zip(listed(results), listed(kernel(dense, axis=axis)), strict=True):
        if sp.issparse(result):
            assert type(result) is type(matrix)
            # Implicit zeros stay zero even where a row's total is.
            result, expected = (
                np.where(dense.any(axis, keepdims=True), each, 0) for each in (result.toarray(), expected)
            )
        assert (type(result), result.dtype, result.shape) == (np.ndarray, expected.dtype, expected.shape)
        np.testing.assert_allclose(result, expected, rtol=1e-12, atol=1e-12)


def test_a_result_has_the_pattern_but_shares_none_of_it():
    result = rw.launch(log_counts, A)
    assert np.array_equal(result.indices, A.indices)
    assert not np.shares_memory(result.indices, A.indices)
    assert not result.toarray()[1].any()


def test_argmax_takes_a_stored_zero_before_an_implicit_one():
    matrix = sp.csr_array(([0.0, -1, -1, 0], [0, 1, 0, 2], [0, 2, 4]), shape=(2, 4))
    np.testing.assert_array_equal(rw.argmax(matrix, axis=1), [0, 1])


@pytest.mark.parametrize("kernel", [rw.sum, rw.var, rw.argmin])
@pytest.mark.parametrize("make", [sp.csr_array, sp.csc_array, sp.coo_array, lambda a: sp.csr_array(a.toarray()[0])])
@pytest.mark.parametrize("options", [{}, {"keepdims": True}, {"axis": -1, "keepdims": True}])
def test_all_axes_and_keepdims(kernel, make, options):
    matrix = make(A.astype(np.int32))
    np.testing.assert_allclose(kernel(matrix, **options), kernel(matrix.toarray(), **options), strict=True)


@rw.kernel
def cosine(x, y):
    return (x * y).sum() / (np.linalg.norm(x) * np.linalg.norm(y) + 1)


@pytest.mark.parametrize(
    "other",
    [RNG.normal(size=4), RNG.normal(size=(3, 1)), RNG.normal(size=(3, 4)), 2 * A, sp.csc_array(np.eye(3, 4))],
    ids=["per column", "per row", "dense", "same pattern", "other pattern"],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_other_arguments(other, axis):
    dense = other.toarray() if sp.issparse(other) else np.broadcast_to(other, A.shape)
    other = other if sp.issparse(other) else np.atleast_2d(other)
    np.testing.assert_allclose(cosine(A, other, axis=axis), cosine(A.toarray(), dense, axis=axis))
    scaled = rw.launch(lambda x, y: x * y, A, other, axis=axis)
    np.testing.assert_allclose(scaled.toarray(), A.toarray() * dense)


def test_weights_tables_and_numbers():
    weights, captured = RNG.random(4), RNG.random(5)
    np.testing.assert_allclose(rw.average(A, 1, weights), np.average(A.toarray(), 1, weights))
    np.testing.assert_allclose(rw.rms_norm(A, weights).toarray(), rw.rms_norm(A.toarray(), weights))
    np.testing.assert_allclose(rw.cross_entropy(A, [1, 2, 3]), rw.cross_entropy(A.toarray(), [1, 2, 3]))
    looked_up = rw.kernel(lambda x: np.take(captured, np.abs(x).astype(int)).sum())
    np.testing.assert_allclose(looked_up(A), looked_up(A.toarray()))
    clipped = rw.kernel(lambda x, low: np.maximum(x, low))
    np.testing.assert_array_equal(clipped(A, -0.5).toarray(), np.maximum(A.toarray(), -0.5))
    with pytest.raises(rw.TraceError, match="fill"):
        clipped(A, 0.5)
    with pytest.raises(ValueError, match="NaN or infinity"):
        cosine(A, np.array([np.inf, 1, 1, 1]))


@pytest.mark.parametrize(
    "kernel",
    [
        rw.softmax,
        rw.standardize,
        rw.median,
        rw.cumsum,
        rw.sort,
        *map(rw.kernel, [np.exp, np.diff, lambda x: x[:2].sum()]),
    ],
)
def test_what_would_fill_the_zeros_or_needs_them_in_order_is_refused(kernel):
    with pytest.raises(rw.TraceError, match="offsets="):
        kernel(A, axis=1)


@pytest.mark.parametrize(
    ("name", "at", "value"), [("indices", 0, 4), ("indices", 1, -1), ("indptr", 1, 5), ("indptr", 3, 9)]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_damaged_matrix_is_refused(name, at, value, axis):
    matrix = A.copy()
    getattr(matrix, name)[at] = value
    with pytest.raises(ValueError, match="damaged"):
        rw.sum(matrix, axis=axis)


@pytest.mark.parametrize(("form", "name"), [("coo", "row"), ("coo", "col"), ("bsr", "indices"), ("bsr", "indptr")])
def test_a_damaged_matrix_of_another_format_is_refused(form, name):
    matrix = A.asformat(form, copy=True)
    getattr(matrix, name)[1] = 99
    with pytest.raises(ValueError, match="damaged"):
        rw.sum(matrix, axis=1)


@pytest.mark.parametrize("form", ["coo", "bsr", "lil", "dok", "dia"])
def test_other_formats_are_kept(form):
    result = rw.launch(np.abs, A.asformat(form))
    assert result.format == form
    np.testing.assert_array_equal(result.toarray(), np.abs(A.toarray()))


def test_dtypes_of_sparse_results():
    np.testing.assert_array_equal(rw.launch(lambda x: x > 0, A).toarray(), A.toarray() > 0, strict=True)
    with pytest.raises(rw.TraceError, match="fill"):
        rw.launch(lambda x: x >= 0, A)
    with pytest.raises(TypeError, match="cannot hold float16"):
        rw.launch(lambda x: x.astype(np.float16), A)


def test_a_row_that_stores_nothing_is_still_checked():
    @rw.kernel
    def shares(x):
        if x.sum() == 0:
            raise ValueError("no counts")
        return x / x.sum()

    np.testing.assert_allclose(shares(A[[0, 2]]).toarray(), shares(A[[0, 2]].toarray()))
    with pytest.raises(ValueError, match="no counts"):
        shares(A)
    with pytest.raises(rw.TraceError, match="fill"):
        rw.launch(lambda x, low: np.maximum(x, low), sp.csr_array((2, 3)), 0.5)


@pytest.mark.parametrize("body", [lambda x, w: x * np.log(x + w), lambda x, w: x / (x + w + 1)])
def test_zeros_that_a_finite_argument_would_make_nan_are_not_kept(body):
    weights = np.array([-1.0, 2, 3, 4])
    assert np.isnan(rw.launch(body, A.toarray(), weights)[0, 0])
    with pytest.raises(rw.TraceError, match="fill"):
        rw.launch(body, A, weights)


@pytest.mark.parametrize(
    "body", [lambda x, w: x / (x + w), lambda x, w: x * (x - w / (x.max() + 9)), lambda x, w: x / (w * (x.max() + 9))]
)
def test_zeros_that_no_finite_argument_changes_are_kept(body):
    weights = np.array([5.0, 2, 3, 4])
    np.testing.assert_allclose(rw.launch(body, A, weights).toarray(), rw.launch(body, A.toarray(), weights))


def test_a_dense_argument_with_a_length_of_its_own():
    other = RNG.normal(size=(3, 7))
    for each in (other, other[0]):
        result = rw.launch(lambda x, y: x.sum() * y.max(), A, each)
        np.testing.assert_allclose(result, A.sum(1) * each.max(-1))


def test_memory_follows_the_stored_values():
    columns = RNG.integers(0, 10**10, 1000)
    matrix = sp.csr_array((np.ones(1000), columns, np.arange(1001)), shape=(1000, 10**10))
    rw.var(A, axis=1)
    tracemalloc.start()
    with warnings.catch_warnings(action="error"):
        variance, first = rw.var(matrix, axis=1), rw.argmax(matrix, axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(variance, 1e-10 - 1e-20)
    np.testing.assert_array_equal(first, columns)
    assert peak < 10 << 20
