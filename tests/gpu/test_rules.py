"""The promises about results that the GPU keeps in ways of its own."""

import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import special
from support.gpu import arrays, bodies
from support.gpu.bodies import assert_all_close
from support.oracle import assert_close

import rowwise as rw
from rowwise.gpu import plan


def random(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


class PlainSum(rw.ReduceOp):
    def identity(self, dtype):
        return (0.0,)

    def lift(self, x, index):
        return (x,)

    def join(self, a, b):
        return (a[0] + b[0],)


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 2e-6), (np.float64, 4e-15)])
def test_error_does_not_grow_with_length(placement, dtype, bound):
    """The blocks are small, so that a thread adds thousands of values. One after another, they would be off by 1e-5."""
    length = 300_001 if placement.row_in == "device memory" else 200
    lopsided = np.full(length, np.finfo(dtype).eps / 4)
    lopsided[0] = 1
    x = placement.arrange(np.array([np.full(length, 0.1), lopsided], dtype))
    for result in rw.launch(lambda row: (np.sum(row), row.reduce(PlainSum())[0]), x, target="gpu"):
        np.testing.assert_allclose(result.astype(np.float64), [math.fsum(row) for row in x], rtol=bound)


def test_a_call_repeats_bit_for_bit_and_every_lane_has_the_same_total(placement):
    @rw.kernel
    def spread(x):
        return np.zeros_like(x) + x.reduce(rw.Welford()).m2

    x = placement.arrange(random(6, 200, dtype=np.float64) * 1e3 + 1e5)
    first, second = spread(x, target="gpu"), spread(x, target="gpu")
    assert_close(first[:, 0], x.var(-1) * 200, ulps=1000)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, np.broadcast_to(first[:, :1], x.shape))


def test_the_users_product_and_sum_are_not_contracted(gpu):
    a = np.full((1, 64), 1 + 2.0**-12, np.float32)
    result = rw.launch(lambda a, c: a * a + c, a, -(a * a), target="gpu")
    assert not result.any()


def test_an_index_out_of_range_touches_no_memory(placement):
    @rw.kernel
    def picks(x, counts, column: rw.PerRow):
        cached = x.cache(lambda tile, index: tile * 2, shared=True)
        return x[column], counts[column], cached.load(column), rw.cross_entropy(x, column)

    x, counts = placement.arrange(random(8, 200)), placement.arrange(np.arange(1, 1601, dtype=np.int32).reshape(8, 200))
    columns = np.array([5, -1, -200, 200, -201, 2**40, -(2**63), 2**63 - 1])
    value, count, doubled, loss = picks(x, counts, columns, target="gpu")
    np.testing.assert_array_equal(value, [x[0, 5], x[1, -1], x[2, 0], *[np.nan] * 5])
    np.testing.assert_array_equal(count, [6, 400, 401, 0, 0, 0, 0, 0])
    np.testing.assert_array_equal(doubled, value * 2)
    assert np.isnan(loss).tolist() == [False] + [True] * 7


def test_nanargmax_of_only_nan_is_minus_one(placement):
    x = np.full((4, 200), np.nan, np.float32)
    x[1, 77] = -np.inf
    assert rw.nanargmax(placement.arrange(x), axis=-1, target="gpu").tolist() == [-1, 77, -1, -1]


def test_empty_rows_and_no_rows(gpu):
    out = np.full(2, 7.0)
    assert rw.sum(np.empty((2, 0)), axis=1, out=out, target="gpu") is out
    assert out.tolist() == [0, 0]
    assert rw.logsumexp(np.empty(0, np.float32), target="gpu") == -np.inf
    assert np.isnan(rw.cross_entropy(np.empty((2, 0), np.float32), [0, 1], target="gpu")).all()
    assert rw.softmax(np.empty((0, 5), np.float32), target="gpu").shape == (0, 5)
    assert rw.standardize(np.empty((3, 0), np.float32), target="gpu").shape == (3, 0)
    with pytest.raises(ValueError, match=r"empty|zero-size"):
        rw.max(np.empty((2, 0)), axis=1, target="gpu")


def test_scalars_lists_and_unusual_arrays(gpu, tmp_path):
    assert type(rw.sum([1, 2, 3], target="gpu")) is np.int64
    assert rw.sum(np.float32(2.5), target="gpu") == 2.5
    x = random(5, 40)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    np.save(tmp_path / "x.npy", x)
    for each in (misaligned, np.load(tmp_path / "x.npy", mmap_mode="r"), x.astype(">f4")):
        result = rw.softmax(each, target="gpu")
        assert (type(result), result.dtype) == (np.ndarray, np.float32)
        assert_close(result, special.softmax(x.astype(np.float64), -1))


def test_out_may_overlap_be_strided_or_be_byte_swapped(gpu):
    a = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
    rw.sum(a, axis=0, out=a[1], target="gpu")
    assert a.tolist() == [[1, 2, 3], [5, 7, 9]]
    base = np.zeros((3, 4), ">f8")
    rw.launch(lambda row: row - row.min(), a, out=base[::-1, ::2].T, target="gpu")
    assert base.T.tolist() == [[2, 1, 0], [0, 0, 0], [4, 2, 0], [0, 0, 0]]


def test_narrow_storage_on_every_tier(placement):
    @rw.kernel
    def mixed(x, flags, small):
        return x - np.max(x, where=flags, initial=0), flags ^ (small > 0), np.sum(small), small + small

    x, flags = random(16, 208, dtype=ml_dtypes.float8_e4m3fn), random(16, 208) > 0
    small = (random(16, 208) * 100).astype(np.int16)
    results = mixed(*map(placement.arrange, (x, flags, small)), target="gpu")
    wide = x.astype(np.float32)
    shifted = (wide - np.max(wide, -1, where=flags, initial=0, keepdims=True)).astype(x.dtype)
    for result, expected in zip(results, (shifted, flags ^ (small > 0), small.sum(-1), small + small), strict=True):
        assert result.dtype == expected.dtype
        np.testing.assert_array_equal(result.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_the_maximum_of_halves_is_found_at_any_column_and_so_is_nan(gpu, dtype):
    """They are compared in pairs, by an instruction that only a real GPU runs."""
    x = -np.abs(random(2, 67, 67, dtype=dtype)) - dtype(1)
    x[0][np.diag_indices(67)], x[1][np.diag_indices(67)] = -0.5, np.nan
    assert "rw::largest" in rw.max.explain(x, -1, target="gpu").source.rpartition("__global__")[2]
    np.testing.assert_array_equal(rw.max(x, -1, target="gpu").astype(np.float32), [[-0.5] * 67, [np.nan] * 67])


def test_64_bit_columns(placement, monkeypatch):
    monkeypatch.setattr(plan, "LONG_ROW", 0)
    given = placement.arrange(random(4, 203)), np.ones(203, np.float32), np.arange(4)
    assert "using Column = i64" in bodies.normalising.explain(*given, target="gpu").source
    assert_all_close(bodies.normalising(*given, target="gpu"), bodies.expected_normalising(*given))


def test_offsets_past_32_bits(gpu, stand_in):
    if stand_in:
        pytest.skip("takes the shim many minutes")
    x = np.zeros((3, 2**31 + 5), np.int8)
    x[2, -2] = 1
    assert rw.argmax(x, axis=1, target="gpu").tolist() == [0, 0, 2**31 + 3]
    assert rw.argmax(x, target="gpu") == x.size - 2


@rw.kernel
def weighted(x, other):
    total = np.sum(x * other)
    return total, np.argmax(x), x - total + rw.index(x)


@st.composite
def views(draw, shape):
    """An array of small whole numbers, whose axes lie in any order, with any steps, some of them broadcast."""
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1, 0])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    sizes = [max(abs(steps[axis]) * shape[axis], 1) for axis in order]
    base = np.random.default_rng(len(sizes)).integers(-9, 9, sizes).astype(np.float32).transpose(np.argsort(order))
    return np.broadcast_to(base[tuple(slice(None, None, step or None) for step in steps)], shape)


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_strides_and_axes(gpu, stand_in, data):
    shape = tuple(data.draw(st.lists(st.sampled_from([1, 2, 3, 4, 8, 12, 37]), min_size=1, max_size=4)))
    axes = tuple(sorted(data.draw(st.sets(st.integers(0, len(shape) - 1)))))
    x, other = data.draw(views(shape)), data.draw(views(shape))
    if data.draw(st.booleans(), "in place"):
        library = arrays.library("interface", real=stand_in is None)
        results = [library.get(each) for each in weighted(library.put(x), library.put(other), axis=axes, keepdims=True)]
    else:
        results = weighted(x, other, axis=axes, keepdims=True, target="gpu")

    total = (x * other).sum(axes, keepdims=True)
    row_shape = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    columns = np.arange(math.prod(row_shape)).reshape(row_shape)
    first = np.where(x == x.max(axes, keepdims=True), columns, columns.size).min(axes, keepdims=True)
    for result, expected in zip(results, (total, first, x - total + columns), strict=True):
        np.testing.assert_array_equal(result, expected)
