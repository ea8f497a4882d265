"""Dask arrays on the local schedulers: right answers for any chunking, and the graph that gives them."""

import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import scipy.special
from support import workloads
from support.cases import CASES
from support.oracle import assert_close, leaves

import rowwise as rw

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

detrend = rw.kernel(workloads.detrend)
READS_OTHER_COLUMNS = {
    "smoothing",
    "rms_norm_rope",
    "norm_rope",
    "mirrored_cache",
    "permuted",
    "differences",
    "longer_output",
}


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def untouchable(shape, chunks):
    def fail(chunk):
        raise AssertionError("a chunk was computed")

    return da.ones(shape, chunks=chunks).map_blocks(fail, meta=np.ones((0,) * len(shape)))


def computed(lazy):
    """The values, which must be what the lazy arrays promised."""
    (result,) = dask.compute(lazy)
    for promised, actual in zip(leaves(lazy), leaves(result), strict=True):
        assert (promised.shape, promised.dtype) == (actual.shape, actual.dtype)
    return result


def chunked(chunks):
    """Runs a case with the primary in `chunks`, its first other array chunked differently, and the rest in NumPy."""

    def run(kernel, primary, *others, **options):
        others = [da.from_array(each, 7) if isinstance(each, np.ndarray) else each for each in others[:1]] + [
            *others[1:]
        ]
        return computed(kernel(da.from_array(primary, chunks), *others, **options))

    return run


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize(
    ("shape", "axis", "chunks"),
    [((5, 70), 1, (3, -1)), ((5, 70), 1, (3, (33, 0, 1, 36))), ((38, 2, 5), 0, (4, 2, 5))],
    ids=["whole rows", "uneven and empty chunks", "two levels of joins"],
)
def test_every_case(case, shape, axis, chunks):
    case.check(shape, axis, run=chunked(chunks))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_only_a_body_that_reads_other_columns_gathers_its_rows(case):
    primary, *others = case.inputs((4, 40))[0]
    result = case.kernel(da.from_array(primary, (4, 10)), *others, axis=-1, **case.options)
    layers = [name for each in leaves(result) for name in each.dask.layers]
    assert any("rechunk" in name for name in layers) == (case.name in READS_OTHER_COLUMNS)


@rw.kernel
def located(x, weight: rw.PerColumn, column: rw.PerRow):
    return np.argmax(x), np.argmin(x), rw.index(x) * weight, x[column], x * np.linspace(0, 1, len(x)) / x.size


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [(0, 2), (2, 1), None])
@pytest.mark.parametrize("chunks", [(2, 3, 4), (2, -1, -1), (-1, -1, 3)])
@pytest.mark.parametrize("order", "CF")
def test_columns_are_numbered_over_the_whole_of_several_axes(order, chunks, axis, keepdims):
    x = np.round(normal(5, 6, 7)).astype(np.float64, order=order)  # With ties, so that the order of columns matters.
    axes = sorted(axis or range(3))
    weight = normal(*(x.shape[each] for each in axes))
    column = np.random.default_rng(1).integers(-30, 30, x.sum(axis).shape)
    lazy = da.from_array(x, chunks).map_blocks(np.asarray, order=order)
    result = computed(located(lazy, weight, column, axis=axis, keepdims=keepdims))
    for actual, expected in zip(result, located(x, weight, column, axis=axis, keepdims=keepdims), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_row_beyond_32_bit_columns():
    x = da.zeros((2**20, 2**12), chunks=((2**20 - 2, 2), (2**12 - 3, 3)), dtype=bool)
    corner = rw.launch(rw.index, x, axis=None)[-2:, -3:]
    np.testing.assert_array_equal(corner.compute(), 2**32 - np.array([[2**12], [0]]) - [3, 2, 1])


def test_a_captured_table_is_looked_up_without_gathering_rows():
    table, codes = normal(9), np.random.default_rng(0).integers(0, 9, (3, 40))

    def decoded(row):
        values = rw.strided_load(table, row, 1)
        return values - values.max()

    result = rw.launch(decoded, da.from_array(codes, 10))
    assert result.chunks[1] == (10,) * 4
    assert_close(computed(result), table[codes] - table[codes].max(1, keepdims=True))


def test_broadcast_arguments_and_scalars():
    x, area, scale = normal(6, 8, 10), normal(8, 1), normal(6, 1, 10)
    body = rw.kernel(lambda x, area, scale, shift, gain: np.sum(x * area * scale + shift) * gain)
    result = body(da.from_array(x, 3), da.from_array(area, 5), scale, da.from_array(x).max(), 0.5, axis=(1, 2))
    assert_close(computed(result), np.sum(x.astype(float) * area * scale + x.max(), (1, 2)) * 0.5)


def test_a_numpy_primary_takes_the_chunks_of_a_dask_argument():
    x, weight = normal(4, 30), normal(30)
    result = rw.rms_norm(x, da.from_array(weight, 10))
    assert result.chunks == ((4,), (10, 10, 10))
    assert_close(computed(result), rw.rms_norm(x, weight))


def test_builtins_broadcast_and_transpose_lazily():
    rw.logsumexp(untouchable((6,), 2), axis=1, b=untouchable((4, 6), 2))
    rw.average(untouchable((4, 6, 2), 2), axis=(1, 0), weights=untouchable((6, 4), 2))
    a, b = normal(6), np.abs(normal(4, 6))
    result = rw.logsumexp(da.from_array(a, 2), axis=1, b=da.from_array(b, 3))
    assert_close(computed(result), scipy.special.logsumexp(a.astype(float), axis=1, b=b))


@pytest.mark.parametrize(("shape", "chunks"), [((3, 0), (2, (0, 0))), ((0, 6), (-1, 2)), ((0, 0), -1), ((), ())])
def test_empty_and_zero_dimensional_arrays(shape, chunks):
    x = da.ones(shape, chunks=chunks)
    for kernel in (rw.sum, rw.softmax, rw.kernel(lambda row: np.take(row, rw.index(row) // 2))):
        np.testing.assert_array_equal(computed(kernel(x, axis=-1)), kernel(np.ones(shape), axis=-1), strict=True)


def test_a_call_and_its_explanation_compute_nothing():
    x, t = untouchable((40, 6), (10, 3)), untouchable((40,), 10)
    slope, anomaly = detrend(x, t, axis=0)
    assert (slope.chunks, anomaly.chunks) == (((3, 3),), x.chunks)
    context = detrend.explain(x, t, axis=0)
    assert (context.num_phases, context.block_size) == (3, 1)
    assert "stays chunked" in str(context)
    assert "whole rows" in str(rw.kernel(lambda row: np.diff(row)).explain(x, axis=0))
    assert "__global__" in detrend.explain(x, t, axis=0, target="gpu").source


def test_compiling_leaves_code_in_the_disk_cache_and_keeps_the_bits(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWWISE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ROWWISE_JIT", "auto")
    kernel, x = rw.kernel(lambda row: (row * 1.625 + 3) / np.sum(row * row + 0.375)), da.from_array(normal(4, 90), 40)
    before = kernel(x).compute()
    kernel.compile(x)
    assert any(path.is_file() for path in tmp_path.rglob("*"))
    np.testing.assert_array_equal(kernel(x).compute(), before)


@pytest.mark.parametrize("chunks", [(2, 4), (2, -1)])
def test_faults_in_the_data_are_raised_on_compute(chunks):
    x = da.from_array(np.where(np.arange(4)[:, None] == 3, np.nan, normal(4, 12)), chunks)
    with pytest.raises(ValueError, match="All-NaN"):
        rw.nanargmax(x, axis=1).compute()
    with pytest.raises(IndexError, match="out of bounds"):
        rw.cross_entropy(x, np.array([0, 1, 12, 3])).compute()
    with pytest.raises(IndexError, match="out of bounds"):
        rw.launch(lambda row, at: row - row[at], x, np.int64(-13)).compute()
    with pytest.raises(TypeError, match="declares the dtype float32 has a chunk of float64"):
        rw.sum(x.map_blocks(np.float64, meta=x._meta)).compute()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rw.softmax(x, out=np.empty(x.shape)), TypeError, "takes no out="),
        (lambda x: rw.sum(x, dim="time"), TypeError, "use axis="),
        (lambda x: rw.argmax(x[x > 0]), ValueError, "compute_chunk_sizes"),
        (lambda x: rw.sum(da.ma.masked_less(x, 0)), TypeError, "masked array"),
        (lambda x: rw.sum(x.astype(complex)), TypeError, "real and imaginary"),
        (lambda x: rw.max(x[:, :0], axis=1), ValueError, "zero-size"),
        (lambda x: rw.rms_norm(x, x[0, :5]), ValueError, "rw.PerColumn"),
    ],
)
def test_a_bad_call_is_refused_at_once(call, error, message):
    with pytest.raises(error, match=message):
        call(untouchable((4, 6), 2))


NAMES = """
import dask.array as da, numpy as np, rowwise as rw
x = da.ones((8, 8), chunks=4)
names = [rw.layer_norm(x, np.arange(8.0)).name, rw.launch(lambda row: np.argmax(row * np.arange(8)), x).name]
"""


def test_keys_are_the_same_in_every_process():
    there = subprocess.run([sys.executable, "-c", f"{NAMES}print(*names)"], capture_output=True, text=True, check=True)
    exec(NAMES, here := {})
    assert there.stdout.split() == here["names"]


def test_different_calls_have_different_keys():
    x = da.ones((8, 8), chunks=4)
    results = [rw.launch(lambda row, by: row.sum() * by, x, by) for by in (1, 2, 2.0, 3.0)]
    results += [rw.launch(lambda row, window=window: row @ np.array(window), x) for window in [(1,) * 8, (2,) * 8]]
    results += [rw.sum(x, axis=0), rw.sum(x, axis=1), rw.sum(x.rechunk(2), axis=1)]
    assert len({result.name for result in results}) == len(results)


def test_a_graph_pickles_without_the_body_or_its_plans():
    def long_chain(row):
        for _ in range(600):
            row = row + 1
        return row - row.mean()

    x = np.arange(12.0)
    result = rw.launch(long_chain, da.from_array(x, 4))
    size = len(pickle.dumps(result))
    result.compute()
    assert len(pickle.dumps(result)) <= size * 1.1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).compute(), x - x.mean())


def test_tasks_run_on_one_thread_and_restore_the_setting(monkeypatch):
    from rowwise.cpu import target

    threads, original, before = [], target.plan, rw.get_num_threads()
    monkeypatch.setattr(target, "plan", lambda *args: threads.append(rw.get_num_threads()) or original(*args))
    rw.set_num_threads(2)
    try:
        rw.softmax(da.ones((4, 8), chunks=4)).compute(scheduler="threads")
        rw.softmax(da.ones((4, 8), chunks=4)).compute()
        assert set(threads) == {1}
        assert rw.get_num_threads() == 2
    finally:
        rw.set_num_threads(before)


class Store:
    """An array in a file, as far as Dask can tell, that counts how often each chunk is read."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim = values, values.shape, values.dtype, values.ndim
        self.reads = Counter()

    def __getitem__(self, key):
        if self.values[key].size:
            self.reads[key[0].start] += 1
        return self.values[key]


def _delayed(x):
    return da.concatenate([da.from_delayed(part, (10, 6), x.dtype) for part in map(dask.delayed(np.copy), x.blocks)])


@pytest.mark.parametrize(
    ("source", "chunk_size", "reads"),
    [
        (lambda x: x, "128MiB", 1),
        (lambda x: x, "100B", 3),
        (lambda x: da.concatenate([x[:20], x[20:]]) + 0, "100B", 3),
        (lambda x: x.persist(), "100B", 1),
        (lambda x: x.rechunk(20), "100B", 1),
        (_delayed, "100B", 1),
    ],
    ids=["small", "large", "concatenated", "persisted", "rechunked", "delayed"],
)
def test_only_large_rows_that_are_simply_read_are_read_again_in_each_pass(source, chunk_size, reads):
    store, t = Store(normal(40, 6)), np.arange(40, dtype=np.float32)
    with dask.config.set({"array.chunk-size": chunk_size}):
        anomaly = detrend(source(da.from_array(store, (10, 6), name=False)), t, axis=0)[1]
    assert_close(anomaly.compute(), detrend(store.values, t, axis=0)[1])
    assert store.reads == dict.fromkeys(range(0, 40, 10), reads)


def test_random_chunks_are_the_same_in_each_pass():
    x = da.random.default_rng(0).normal(size=(40, 6), chunks=(10, 6))
    with dask.config.set({"array.chunk-size": "100B"}):
        result = rw.softmax(x, axis=0)
    assert_close(result.compute(), scipy.special.softmax(x.compute(), axis=0))
