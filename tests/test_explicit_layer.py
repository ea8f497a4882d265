"""The explicit layer, the supplied monoids, users' own, and `check_monoid`."""

from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import Census, Top2
from support.engine import caches_of, tuned
from support.row_by_row import unrolled
from support.tiers import planned_for

import rowwise as rw
from rowwise.ir.program import Input, Role
from rowwise.lang import monoids
from rowwise.lang.trace import trace

X = np.random.default_rng(0).normal(size=(5, 70)).astype(np.float32)
SUPPLIED = [rw.ReduceSum, rw.ReduceProduct, rw.ReduceMax, rw.ReduceMin, rw.MinMax, rw.ArgMax, rw.ArgMin]
SUPPLIED += [rw.OnlineLogSumExp, rw.Welford]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint64", "bool"])
@pytest.mark.parametrize(
    ("explicit", "numpy"),
    [
        (lambda x: x.emit(x.reduce(rw.ReduceSum())), np.sum),
        (lambda x: rw.once(rw.pjoin(rw.reduce(x, rw.ReduceMax()))), np.max),
        (lambda x: x.reduce(rw.ReduceMax(), lambda tile, index: tile * index), lambda x: np.max(x * rw.index(x))),
        (lambda x: x.reduce(rw.ArgMin()).index, np.argmin),
        (lambda x: x.elementwise(lambda tile, index: tile / x.reduce(rw.ReduceMin())), lambda x: x / x.min()),
        (lambda x: rw.strided_load(x, rw.index(x), 1), lambda x: x),
    ],
)
def test_both_spellings_build_the_same_ir(explicit, numpy, dtype):
    first, second = (trace(lambda x, f=f: f(x), (Input(Role.ELEMENT, dtype),), {}, 9) for f in (explicit, numpy))
    assert first.outputs == second.outputs


def test_every_per_element_value_is_a_row():
    seen = []

    def body(row, weight: rw.PerColumn):
        cache = row.cache(lambda tile, index: seen.extend([tile, index]) or tile, shared=True)
        assert isinstance(cache, rw.RowCache)
        assert cache.shared
        assert not isinstance(row.sum(), rw.Row)
        seen.extend([row, weight, cache, row > 0, np.zeros_like(row), row[1:], cache.load(rw.index(row) // 2)])
        return cache

    assert_array_equal(rw.launch(body, X, X[0]), X)
    assert [isinstance(value, rw.Row) for value in seen] == [True] * 9


def test_terminals_broadcast_and_keep_structures():
    def body(row):
        constant, top = row.elementwise(lambda tile, index: (2, tile.max()))
        return constant, top, *row.emit((1.5, row.reduce(rw.ReduceSum(), lambda tile, index: 1)))

    expected = np.full(X.shape, 2), np.broadcast_to(X.max(1, keepdims=True), X.shape), np.full(5, 1.5), np.full(5, 70)
    for actual, wanted in zip(rw.launch(body, X), expected, strict=True):
        assert_array_equal(actual, wanted, strict=True)


def test_a_cache_gives_its_value_at_any_column():
    def body(row):
        cache = row[1:].cache(lambda tile, index: np.exp(tile) + index)
        return cache.load(3), cache.recompute(3), cache.load(cache.argmax()), cache[::2], cache.load([2, 1])

    values = np.exp(X[:, 1:]) + np.arange(69)
    expected = values[:, 3], values[:, 3], values.max(1), values[:, ::2], values[:, [2, 1]]
    for actual, wanted in zip(rw.launch(body, X), expected, strict=True):
        assert_allclose(actual, wanted, rtol=1e-6)
    with pytest.raises(IndexError):
        rw.launch(lambda row: row.cache(lambda tile, index: tile).load(rw.index(row) + 1), X)


def diffuse(row, steps):
    for _ in range(steps):
        heat, index = row.cache(lambda tile, index: tile), rw.index(row)
        row = (heat.load(np.maximum(index - 1, 0)) + heat + heat.load(np.minimum(index + 1, len(row) - 1))) / 3
    return row


@pytest.mark.parametrize(("length", "steps"), [(50, 40), (3_000_000, 2)])
def test_a_chain_of_loads_at_neighbouring_columns(length, steps):
    expected = x = np.random.default_rng(0).random((1, length))
    for _ in range(steps):
        padded = np.pad(expected, ((0, 0), (1, 1)), "edge")
        expected = (padded[:, :-2] + expected + padded[:, 2:]) / 3
    assert_allclose(rw.launch(diffuse, x, steps), expected, rtol=1e-13)


def test_a_chain_of_loads_that_is_too_long_to_recompute_is_refused():
    too_long_to_store, kernel = np.broadcast_to(1.0, (1, 10**8)), rw.kernel(unrolled(diffuse))
    refusal = r"passes the limit.*loop around.*test_explicit_layer\.py"
    with tuned(kernel, spilled_rows=0), pytest.raises(rw.TraceError, match=refusal):
        kernel.explain(too_long_to_store, 40)


def test_that_chain_is_staged_where_only_a_narrow_block_fits(tmp_path):
    kernel = rw.kernel(diffuse)
    with caches_of(kernel, tmp_path, (32, 1024, 2**16)), planned_for(2):
        assert kernel.explain(np.zeros((1000, 600)), 40, axis=0).cached


def test_strided_load():
    def body(row):
        columns = rw.index(row[:20])
        return tuple(rw.strided_load(row, columns, stride) for stride in (0, 1, 3, -2))

    for actual, real, stride in zip(rw.launch(body, X), body(X[0]), (0, 1, 3, -2), strict=True):
        assert_array_equal(actual, X[:, np.arange(20) * stride])
        assert_array_equal(actual[0], real)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint32"])
def test_the_supplied_monoids_finish_to_named_values(dtype):
    x = np.abs(X * 9).astype(dtype)
    wide, floating = x.astype(np.float64), dtype if "float" in dtype else "float64"
    extremes, best, moments = (
        rw.launch(lambda x, op: x.reduce(op), x, op()) for op in (rw.MinMax, rw.ArgMax, rw.Welford)
    )
    for actual, expected in (
        (extremes.min, x.min(1)),
        (extremes.max, x.max(1)),
        (best.value, x.max(1)),
        (best.index, x.argmax(1)),
        (moments.count, np.full(5, 70)),
        (moments.mean, wide.mean(1).astype(floating)),
        (moments.m2, (wide.var(1) * 70).astype(floating)),
        (rw.launch(lambda x: x.reduce(rw.OnlineLogSumExp()), x), np.log(np.exp(wide).sum(1)).astype(floating)),
    ):
        assert_allclose(actual, expected, rtol=4 * np.finfo(floating).eps, strict=True)


def test_the_supplied_monoids_on_empty_rows():
    empty = np.empty((2, 0))
    results = rw.launch(lambda x: (x.reduce(rw.OnlineLogSumExp()), *x.reduce(rw.Welford())), empty)
    assert_array_equal(np.array(results)[:, 0], [-np.inf, 0, np.nan, 0])
    with pytest.raises(ValueError, match="empty row"):
        rw.launch(lambda x: x.reduce(rw.ArgMax()), empty)


Fields = namedtuple("Fields", "plain fixed counted late")


class Promoted(rw.ReduceOp):
    def __init__(self, power):
        self.power = power

    def identity(self, dtype):
        assert dtype == np.float32
        return Fields(0, np.float64(0), 0, 0.0)

    def lift(self, x, index):
        return Fields(x**self.power, x, 1, 0.0)

    def join(self, a, b):
        # `late` is the sum of the products of all pairs, and meets a float32 only here.
        return Fields(a.plain + b.plain, a.fixed + b.fixed, a.counted + b.counted, a.late + b.late + a.plain * b.plain)


@pytest.mark.parametrize("power", [2, 4])
def test_a_fields_dtype_is_the_promotion_of_what_it_is_given(power):
    fields = rw.launch(lambda x: x.reduce(Promoted(power)), X)
    assert [field.dtype for field in fields] == [np.float32, np.float64, np.int64, np.float32]
    terms = X.astype(np.float64) ** power
    assert_allclose(fields.late, (terms.sum(1) ** 2 - (terms**2).sum(1)) / 2, rtol=1e-5)
    assert_array_equal(fields.counted, 70)


def test_a_monoid_may_accumulate_without_lift_and_use_other_values():
    class Above(rw.ReduceOp):
        def __init__(self, level):
            self.level = level

        def identity(self, dtype):
            return (0,)

        def accumulate(self, state, x, index):
            return (state[0] + (x > self.level),)

        def join(self, a, b):
            return (a[0] + b[0],)

    (count,) = rw.launch(lambda x: x.reduce(Above(x.mean())), X)
    assert_array_equal(count, (X.mean(1, keepdims=True) < X).sum(1), strict=True)


def test_a_supplied_monoid_can_be_subclassed():
    class SumOfSquares(rw.ReduceSum):
        def lift(self, x, index):
            return super().lift(x * x, index)

    x = np.full((2, 50), 100, np.int8)
    assert_array_equal(rw.launch(lambda x: x.reduce(SumOfSquares()), x), [500_000] * 2, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("monoid", [*SUPPLIED, Top2, Census, monoids.NanMax, monoids.NanArgMin])
def test_lawful_monoids_pass_check_monoid(monoid, dtype):
    rw.testing.check_monoid(monoid(), dtype, trials=30)


@pytest.mark.parametrize(
    ("methods", "law"),
    [
        ({"identity": lambda self, dtype: (1.0,)}, "beside itself"),
        ({"join": lambda self, a, b: (np.maximum(a[0], b[0]),)}, "not neutral"),
        ({"join": lambda self, a, b: (np.where(a[0] == 0, b[0], a[0]),)}, "not commutative"),
        ({"join": lambda self, a, b: (a[0] + b[0] + (a[0] * b[0]) ** 2,)}, "not associative"),
        ({"accumulate": lambda self, state, x, index: (state[0] + 2 * x,)}, "accumulate disagrees"),
    ],
)
def test_check_monoid_names_the_law_that_fails(methods, law):
    with pytest.raises(AssertionError, match=f"Broken: .*{law}"):
        rw.testing.check_monoid(type("Broken", (rw.ReduceSum,), methods)())
