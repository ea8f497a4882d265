"""Steps that build their own trees give the bits of one-op steps, and keep within their arrays."""

import itertools
from functools import partial

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import caches_of, forget, only_one_op_steps, planned
from support.guarded import Guarded, guarded_copy
from support.tiers import threads

import rowwise as rw
from rowwise.cpu import engine
from rowwise.cpu.planning.tiling import Prefetch
from rowwise.cpu.tuning import TUNING

LANES, LEAF = engine.lanes(), engine.leaf_columns(False, engine.lanes())
SHORT_LENGTHS = [1, 2, 7, 8, 9, 12, 13, 16, 17, 24, 25, 32]
LONG_LENGTHS = [33, *(leaves * LEAF + step for leaves in (1, 2, 3, 7) for step in (-1, 0, 1))]
TINY_CACHES = (1, 4, 16)


@pytest.fixture(autouse=True)
def _fusing_at_once(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")


@rw.kernel
def mixed(x, y, weight: rw.PerColumn, scale: rw.PerRow, label: rw.PerRow):
    """Three phases, a strip, a gather with its check, and results of every kind and width."""
    e = np.exp(x - x.max()) * weight
    total = e.sum() * scale
    wide = np.sum(y.astype(np.float64) * rw.index(y) / 3)
    return e / total + y, wide - x, x > y, np.argmax(e), total - x[label], 2.5


@rw.kernel
def turned(x):
    return np.roll(x, 1) * np.sum(x[::-1] * x), np.full_like(x, 3)


def normal(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def arguments(x, y=None):
    *rows, length = x.shape
    labels = np.random.default_rng(0).integers(-length, length, rows)
    others = normal(x.shape, 1) if y is None else y, normal(length, 2), normal(rows, 3), labels
    return x, *map(guarded_copy, others)


def check(kernel, calls, monkeypatch, **options):
    """Returns how each call was run, once its results have been compared."""
    with monkeypatch.context() as unfused, only_one_op_steps(kernel):
        unfused.setenv("ROWWISE_JIT", "off")
        expected = [kernel(*args, **options) for args in calls]
        assert planned(kernel, *calls[0], **options).code.runs_op_by_op
    plans = []
    for args, results, guard in zip(calls, expected, itertools.cycle(["end", "start"])):
        outs = [
            Guarded(each.shape, each.dtype, [step // each.itemsize for step in each.strides], guard) for each in results
        ]
        where, out = f"shape {args[0].shape}, strides {args[0].strides}", tuple(each.array for each in outs)
        assert_same_bits(kernel(*args, out=out, **options), results, where)
        assert all(each.only_the_array_was_written() for each in outs), where
        plans.append(planned(kernel, *args, out=out, **options))
    return plans


def check_whole(kernel, calls, monkeypatch):
    plans = check(kernel, calls, monkeypatch)
    assert [each.code.variant.whole for each in plans] == [True] * len(calls)
    return plans


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("lengths", [SHORT_LENGTHS, LONG_LENGTHS], ids=["short", "row"])
def test_lengths_and_row_counts(lengths, count, monkeypatch):
    shapes = itertools.product((2, 3, LANES - 1, LANES, 2 * LANES + 1, 53 * LANES + 5), lengths)
    calls = [arguments(guarded_copy(normal(shape))) for shape in shapes if np.prod(shape) < 30_000]
    with threads(count):
        plans = check_whole(mixed, calls, monkeypatch)
    assert any(1 < each.tiling.group < each.tiling.rows for each in plans)


def test_the_longest_whole_row_and_the_next(monkeypatch):
    kernel = rw.kernel(lambda x: (np.sum(x * (x - x.mean())),))
    calls = [(guarded_copy(normal((2, TUNING.longest_whole_row + step))),) for step in (-1, 0, 1)]
    with threads(1):
        assert [each.code.variant.whole for each in check(kernel, calls, monkeypatch)] == [True, True, False]


@pytest.mark.parametrize("length", [5, 19, 70])
def test_layouts(length, monkeypatch):
    shape = (3, 210, length)
    layouts = [((400 * length, length + 3, 1), 0), ((500 * length, -length, 1), 0), ((210 * length, length, 1), 1)]
    if length <= TUNING.short_row:
        layouts += [(each, 0) for each in ((length, 3 * length, 1), (210 * length, length, -1), (9000, 2 * length, 2))]
    calls = []
    for strides, gap in layouts:
        x = Guarded(shape, np.float32, strides, gap=gap).array
        x[...] = normal(shape)
        calls.append(arguments(x))
    calls += [arguments(normal(shape), normal(each)) for each in ((3, 210, 1), (length,))]
    calls.append(arguments(np.broadcast_to(normal(length), shape)))
    with threads(2):
        check_whole(mixed, calls, monkeypatch)


def test_column_maps_in_short_rows(monkeypatch):
    check_whole(turned, [(guarded_copy(normal((300, length))),) for length in (2, 13)], monkeypatch)


def rows_of_a_large_call(length):
    return TUNING.large_call // length + LANES + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", range(2, TUNING.longest_dealt_row + 1))
def test_a_step_that_transposes_its_own_rows(length, dtype, monkeypatch):
    kernel = rw.kernel(lambda x: (x * rw.index(x) - np.sum(x), np.argmax(x)))
    calls = [(guarded_copy(normal((rows_of_a_large_call(length) + more, length)).astype(dtype)),) for more in (0, 3)]
    with threads(2):
        plans = check_whole(kernel, calls, monkeypatch)
    assert [(each.code.variant.length, each.code.variant.dealt) for each in plans] == [(length, {0, 1})] * 2


def test_such_a_step_leaves_other_arrays_to_the_engine(tmp_path, monkeypatch):
    shape = rows_of_a_large_call(10), 10
    calls = [arguments(guarded_copy(normal(shape)), y) for y in (None, normal((shape[0], 1)))]
    calls.append(arguments(normal((shape[0], 12))[:, :10]))
    with caches_of(mixed, tmp_path, TINY_CACHES), threads(1):
        plans = check_whole(mixed, calls, monkeypatch)
    assert [each.code.variant.dealt & {0, 1} for each in plans] == [{0, 1}, {0}, {1}]
    check_whole(turned, [calls[0][:1]], monkeypatch)


def test_such_a_step_may_write_over_its_input():
    x = normal((rows_of_a_large_call(7), 7))
    expected = [rw.softmax(each) for each in np.array_split(x, 4)]
    assert rw.softmax(x, out=x) is x
    assert planned(rw.softmax, x, out=x).code.variant.dealt
    assert_same_bits(x, np.concatenate(expected))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("length", [100, 128, 301])
def test_a_step_that_follows_column_maps_along_rows(length, dtype, monkeypatch):
    @rw.kernel
    def rotated(x, weight: rw.PerColumn):
        h, e, half = x / np.max(x) * weight, np.exp(x), len(x) // 2
        return np.concatenate([-h[half:], h[:half]]) + rw.index(x), np.concatenate([e[half:], x[:half]]) + e / e.sum()

    x = guarded_copy(normal((rows_of_a_large_call(length), length)).astype(dtype))
    spread = rw.kernel(lambda x, y: (np.concatenate([x, y * np.ones_like(x)]),))
    check(spread, [(x, guarded_copy(x[:, :1]))], monkeypatch)
    (plan,) = check_whole(rotated, [(x, guarded_copy(normal(length)))], monkeypatch)
    assert plan.code.variant.length == length


@pytest.mark.parametrize(("width", "is_cut"), [(32, False), (64, True)])
def test_no_piece_reads_beyond_a_shorter_row(width, is_cut, monkeypatch):
    x, y = (guarded_copy(normal((rows_of_a_large_call(64), each))) for each in (64, width))
    (plan,) = check(rw.kernel(lambda x, y: (np.concatenate([x, y]),)), [(x, y)], monkeypatch)
    assert plan.code.variant.whole == is_cut


def test_no_piece_reads_beyond_a_row_that_shared_ones_follow(monkeypatch):
    @rw.kernel
    def extended(x, y, weight: rw.PerColumn):
        return (np.concatenate([x, y, weight, weight]),)

    x = guarded_copy(normal((rows_of_a_large_call(64), 64)))
    check(extended, [(x, y, normal(64)) for y in (x, guarded_copy(x[:, :1]))], monkeypatch)


def test_results_past_the_cache_and_rows_that_are_not_staged(tmp_path, monkeypatch):
    calls = [arguments(guarded_copy(normal(shape))) for shape in ((1003, 8), (1003, 13), (37, 301), (3, 5001))]
    with caches_of(mixed, tmp_path, TINY_CACHES), threads(1):
        plans = check_whole(mixed, calls, monkeypatch)
    assert all(each.tables.header["bypasses"] for each in plans)
    assert {each.code.variant.staged for each in plans} == {False, True}


@pytest.mark.parametrize("length", [5, 70])
def test_a_label_out_of_range_is_refused_in_any_row(length):
    args = arguments(guarded_copy(normal((2 * LANES + 3, length))))
    forget(mixed)(*args)
    assert planned(mixed, *args).code.variant.whole
    for row, label in itertools.product((0, LANES + 1, -1), (length, -length - 1, 2**62, -(2**63))):
        labels = args[-1].copy()
        labels[row] = label
        with pytest.raises(IndexError):
            mixed(*args[:-1], labels)


@pytest.mark.parametrize("length", [5, 70])
def test_no_rows(length):
    args = arguments(normal((4, length)))
    none = [each if each.shape == (length,) else each[:0] for each in args]
    assert [each.shape for each in forget(mixed)(*none)] == [(0, length)] * 3 + [(0,)] * 3


def test_a_step_across_rows_joins_its_own_leaves(tmp_path, monkeypatch):
    kernel = rw.kernel(lambda x: (np.sum(x * x), np.argmax(x)))
    lengths = [
        leaves * engine.leaf_columns(True, LANES) + step for leaves in (1, 2, 3, 7, 16, 37) for step in (-1, 0, 1)
    ]
    calls = [(guarded_copy(normal(shape)),) for shape in itertools.product(lengths, (3, 2 * LANES + 1))]
    across = partial(check, kernel, calls, monkeypatch, axis=0)
    plans = across()
    with caches_of(kernel, tmp_path, TINY_CACHES):
        plans += across()
    assert not any(each.code.variant.whole for each in plans)
    assert plans[-1].tiling.prefetch is Prefetch.IN_STEPS
    assert plans[-1].tiling.columns < lengths[-1]
