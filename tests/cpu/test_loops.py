"""Loops in the engine. Each body is written once, with functions that also run on a real row."""

import numpy as np
import pytest
from support.engine import forget, is_fused, planned, tuned
from support.tiers import planned_for

import rowwise as rw
from rowwise import ir
from rowwise.ir.stores import Store, with_element
from rowwise.lang import Row, Traced, rounds
from rowwise.lang.operands import adopt, node_as


def size(x):
    return len(x) if not isinstance(x, Traced) else Traced(x._tape, ir.length(x._extent), "int64", True)


def repeat_while(x, condition, body, initial):
    if isinstance(x, Traced):
        return rounds.repeat_while(x._tape, condition, body, initial)
    count, values = 0, initial
    while condition(count, *values):
        count, values = count + 1, body(count, *values)
    return values


def repeat(x, count, body, initial):
    return repeat_while(x, lambda i, *_: i < count, body, initial)


def stored(row, column, value, predicate=True):
    if not isinstance(row, Traced):
        return np.where((np.arange(len(row)) == column) & predicate, value, row).astype(row.dtype)
    parts = zip((column, value, predicate), ("int64", row.dtype.name, "bool"), strict=True)
    store = Store(*(node_as(adopt(row._tape, part), dtype) for part, dtype in parts))
    return Row(row._tape, with_element(row._node, store, "int32"), row.dtype.name, extent=row._extent)


def longest_run(x):
    def step(i, run, best):
        run = np.where(x[i] > 0, run + 1, 0)
        return run, np.maximum(best, run)

    return repeat(x, size(x), step, [0, 0])[1]


def smoothed(x):
    def step(i, out):
        return [stored(out, i + 1, 0.5 * out[i] + x[i + 1])]

    return repeat(x, size(x) - 1, step, [stored(np.zeros_like(x), 0, x[0])])[0]


def first_crossing(x):
    return repeat_while(x, lambda i, at: (at < size(x) - 1) & (x[at] < 1), lambda i, at: [at + 1], [0])[0]


def collatz(x):
    def step(i, n, steps):
        return np.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1

    return repeat_while(x, lambda i, n, _: n != 1, step, [np.abs(4 * x[0]).astype(np.int64) + 1, 0])[1]


def swaps(x):
    return tuple(repeat(x, np.count_nonzero(x[:5] > 0), lambda i, a, b, last: [b, a, i], [x[0], x[1], -1]))


def clipped(x):
    def step(i, kept, changed):
        still = kept & (np.abs(x - np.mean(x, where=kept)) <= 1.5 * np.max(np.abs(x)) / (i + 1) + 1)
        return still, np.any(still != kept) & np.any(still)

    kept, _ = repeat_while(x, lambda i, _, changed: changed | (i == 0), step, [np.ones_like(x, bool), True])
    return np.sum(x, where=kept), kept


def shrinks(x):
    def step(i, limit, _):
        return limit / 2, np.count_nonzero(np.abs(x) > limit)

    return repeat_while(x, lambda i, _, count: count < 2, step, [x.max() + 9, 0])[0]


def compacts(x):
    def step(i, out, count):
        return stored(out, count, x[i], x[i] > 0), count + (x[i] > 0)

    return tuple(repeat(x, size(x), step, [np.full_like(x, -1), 0]))


def bubbles(x):
    def sweep(i, row):
        def exchange(j, row):
            left, right = row[j], row[j + 1]
            return [stored(stored(row, j, right, right < left), j + 1, left, right < left)]

        return repeat(x, size(x) - 1 - i, exchange, [row])

    return repeat(x, np.count_nonzero(x[:3] > 0), sweep, [x])[0], x + 1


def rotates(x):
    return tuple(repeat(x, 1 + (x[0] > 0) * 2, lambda i, a, b: [np.roll(b, 1) + np.sort(a), a], [x, -x]))


TABLE = np.arange(7.0) ** 2


def looks_up(x):
    table = TABLE if not isinstance(x, Traced) else adopt(x._tape, TABLE)
    return repeat(x, 7, lambda i, total: [total + table[i] * table[(x[-1 - i % 2] > 0) + 2]], [0.0])[0]


BODIES = [longest_run, smoothed, first_crossing, collatz, swaps, clipped, shrinks, compacts, bubbles, rotates, looks_up]


def halves(rows, length, dtype="float64"):
    """Sums of these are exact, in whatever order."""
    return (np.random.default_rng(length).integers(-6, 7, (rows, length)) / 2).astype(dtype)


def results(value):
    return value if isinstance(value, tuple) else (value,)


def by_rows(body, x):
    return [np.array(each) for each in zip(*(results(body(row)) for row in x), strict=True)]


def assert_same(actual, expected):
    for got, wanted in zip(results(actual), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("body", BODIES)
def test_every_layout_gives_what_python_does(body, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    kernel = forget(rw.kernel(body))
    for x in halves(37, 5), halves(21, 45, "float32"), halves(1, 40):
        expected = by_rows(body, x)
        for laid_out in x, np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x.astype(x.dtype.newbyteorder()):
            assert_same(kernel(laid_out), expected)
        with planned_for(3):
            assert_same(kernel(x), expected)
        with tuned(kernel, most_walked_bytes=0):
            assert_same(kernel(x), expected)
            assert_same(kernel(np.asfortranarray(x)), expected)


@pytest.mark.parametrize("most_walked_bytes", [0, 2**20])
def test_fused_loops_give_the_same(most_walked_bytes):
    def all_of(x):
        return tuple(each for body in BODIES for each in results(body(x)))

    kernel, x = rw.kernel(all_of), halves(37, 45, "float64" if most_walked_bytes else "float32")
    expected = by_rows(all_of, x)
    with tuned(kernel, most_walked_bytes=most_walked_bytes):
        kernel.compile(x)
        assert is_fused(kernel, x)
        assert planned(kernel, x).code.walked
        for laid_out in x, np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2]:
            assert_same(kernel(laid_out), expected)
        assert_same(kernel(x[:1]), [each[:1] for each in expected])


@pytest.mark.parametrize("length", [7, 45])
def test_a_loop_of_folds_can_be_in_a_whole_step(length):
    kernel, x = rw.kernel(shrinks), halves(37, length)
    kernel.compile(x)
    assert planned(kernel, x).code.variant.whole
    assert_same(kernel(x), by_rows(shrinks, x))


def test_only_a_row_that_goes_round_can_fail_a_check():
    kernel = rw.kernel(lambda x: rounds.repeat(x[0].astype(int), lambda i, total: [total + x[i]], [0.0])[0])
    np.testing.assert_array_equal(kernel(np.array([[3.0, 1, 1], [0, 5, 5], [1, 2, 2]])), [5, 0, 1])
    with pytest.raises(IndexError, match="out of bounds"):
        kernel(np.array([[3.0, 1, 1], [1e15, 1, 1]]))
    searches = rw.kernel(lambda x: repeat_while(x, lambda i, at: x[at] < 1, lambda i, at: [at + 1], [0])[0])
    np.testing.assert_array_equal(searches(np.eye(3)), [0, 1, 2])
    with pytest.raises(IndexError, match="out of bounds"):
        searches(np.eye(3)[:, :2])


def test_scratch_is_a_few_rows_worth():
    kernel = rw.kernel(smoothed)

    def scratch(rows, length, order):
        return planned(kernel, np.empty((rows, length), order=order)).tables.header["scratch_bytes"]

    for order in "CF":
        assert scratch(2, 2**22, order) < 3 * 8 * 2**22
        assert scratch(2**17, 1000, order) < 2**24


def test_rows_of_no_columns():
    np.testing.assert_array_equal(rw.kernel(longest_run)(np.empty((3, 0))), [0, 0, 0])
