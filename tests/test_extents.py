"""Slices, shifts and concatenations are traced once for all lengths, and no trace serves a length that it cannot."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.engine import planned
from support.guarded import guarded_copy

import rowwise as rw
from rowwise.cpu.codegen.steps import WholeStep
from rowwise.ir.extent import PRIMARY, Assumptions, size_of, spelled

REARRANGEMENTS = {
    "diff": np.diff,
    "second diff": lambda x: np.diff(x, 2),
    "diff of the same length": lambda x: np.diff(x, prepend=x[0]),
    "slices": lambda x: x[2:] - 2 * x[1:-1] + x[:-2],
    "the first few": lambda x: x[:3].sum() + x[-3:].max(),
    "every third": lambda x: x[1::3],
    "flip": lambda x: x * np.flip(x),
    "roll": lambda x: np.roll(x, 1) + np.roll(x, -2),
    "shift": lambda x: np.concatenate([[0], x[:-1]]) * x,
    "twice as long": lambda x: np.hstack([x, x[::-1]])[3:],
    "mean of steps": lambda x: np.mean(np.diff(x)) + np.diff(x)[-1] + np.diff(x).argmax(),
    "column numbers": lambda x: rw.index(x)[::-2] + rw.index(x[::2]),
}
ONLY_SHIFTS = {"diff", "second diff", "slices", "the first few", "mean of steps", "column numbers"}


def counted(body):
    traces = []
    return rw.kernel(lambda x: traces.append(None) or body(x)), traces


def rows_of(length, count=2):
    return np.random.default_rng(length).integers(-9, 10, (count, length)).astype(np.float64)


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_one_trace_serves_every_length(name):
    body = REARRANGEMENTS[name]
    kernel, traces = counted(body)
    for length in (40, 3, 4, 5, 17, 33, 600, 1001):
        x = rows_of(length)
        assert_array_equal(kernel(x), [body(row) for row in x])
        assert_array_equal(kernel(x.T.copy(), axis=0).T, [body(row) for row in x])
    assert len(traces) == 1


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_every_length_has_the_same_steps(name):
    kernel = rw.kernel(REARRANGEMENTS[name])
    for lengths in ((8, 21), (100, 777)):
        first, second = (planned(kernel, rows_of(length, 64)).code.fused for length in lengths)
        assert [step.key for step in first] == [step.key for step in second]
        assert isinstance(first[0], WholeStep) == (lengths == (8, 21) or name in ONLY_SHIFTS)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_a_whole_step_shifts_rows_in_place_and_rolls_a_weight(dtype, monkeypatch):
    def body(x, weight: rw.PerColumn):
        return (x[2:] - x[:-2]) * np.roll(weight, 40)[2:], x[1:].max()

    monkeypatch.setenv("ROWWISE_JIT", "eager")
    kernel = rw.kernel(body)
    for length in (200, 2, 77):
        x = guarded_copy(rows_of(length, 40).astype(dtype))
        for result, expected in zip(kernel(x, x[0]), zip(*(body(row, x[0]) for row in x), strict=True), strict=True):
            assert_array_equal(result, expected)
        assert planned(kernel, x, x[0]).code.variant.whole


def test_halves_are_traced_again_when_the_length_turns_odd():
    kernel, traces = counted(lambda x: x[::2] + x[1::2])
    for length in (10, 20, 4):
        assert_array_equal(kernel(x := rows_of(length)), x[:, ::2] + x[:, 1::2])
    assert len(traces) == 1
    with pytest.raises(ValueError, match="lengths 4 and 5 could not be broadcast"):
        kernel(rows_of(9))
    assert_array_equal(kernel(x := rows_of(3)), x[:, ::2] + x[:, 1::2])


def test_a_slice_that_turns_out_empty_or_short_raises_as_numpy_does():
    largest_step, third = rw.kernel(lambda x: np.diff(x).max()), rw.kernel(lambda x: x[1:][2])
    assert largest_step([1, 4, 5]) == 3
    assert third([1, 2, 3, 4]) == 4
    with pytest.raises(ValueError, match="zero-size"):
        largest_step([1])
    with pytest.raises(IndexError, match="out of bounds"):
        third([1, 2, 3])


def test_a_slice_that_leaves_every_column_needs_no_single_axis():
    x, first = np.arange(24.0).reshape(2, 3, 4), rw.kernel(lambda x: x[:12])
    first(np.arange(20.0))
    assert_array_equal(first(x, axis=(1, 2)), x)
    with pytest.raises(rw.TraceError, match="exactly one axis"):
        first(x, axis=None)


def test_an_output_that_is_as_long_as_the_row_does_not_overwrite_it_early():
    for body in (lambda x, y: (y[:4], x * 2), lambda x, y: (np.concatenate([y[::2], y[1::2]]), x * 2)):
        x = np.arange(4.0)[None]
        assert rw.launch(body, x, x + 100, out=(x, None))[1].tolist() == [[0, 2, 4, 6]]


def test_strided_slices_of_strided_slices_settle_for_one_length():
    def shuffled(x):
        for _ in range(20):
            x = np.concatenate([x[::2], x[1::2]])
        return x

    kernel, traces = counted(shuffled)
    for length in (52, 256, 53, 52):
        assert_array_equal(kernel(x := rows_of(length)), [shuffled(row) for row in x])
    assert len(traces) == 3


@pytest.mark.parametrize("step", [2**31, -(2**70)])
def test_a_step_beyond_any_row(step):
    assert rw.launch(lambda x: rw.index(x)[::step], rows_of(5)).tolist() == [[0 if step > 0 else 4]] * 2


BOUNDS = st.none() | st.integers(-7, 7)
MOVES = st.one_of(
    st.builds(lambda *key: f"a[slice{key}]", BOUNDS, BOUNDS, st.sampled_from([None, 1, 2, 3, -1, -2])),
    st.builds("np.roll(a, {})".format, st.integers(-5, 5)),
    st.builds("np.concatenate([a[{}:], x[::-1], a[:{}]])".format, st.integers(-3, 3), st.integers(-3, 3)),
    st.sampled_from(["np.diff(a)", "a + rw.index(a)", "a / 3", "np.diff(a / 3)", "a[::2] * a[1::2]", "a + x[:1]"]),
)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(MOVES, min_size=1, max_size=4), st.permutations([0, 1, 2, 3, 4, 5, 7, 8, 11, 14, 15, 36]))
def test_a_trace_made_for_one_length_is_right_for_all_that_it_is_used_for(moves, lengths):
    lines = ["def body(x):", "a = x", *(f"a = {move}" for move in moves), "return a"]
    exec("\n    ".join(lines), namespace := {"np": np, "rw": rw})
    body = namespace["body"]
    kernel = rw.kernel(body)
    for x in (rows_of(length, 1) for length in lengths):
        try:
            expected = body(x[0])
        except ValueError:
            with pytest.raises(ValueError, match="broadcast"):
                kernel(x)
        else:
            assert_array_equal(kernel(x)[0], expected, strict=True)


def test_the_arithmetic_of_extents_is_that_of_integers():
    def formulas(n):
        return (n - 3) // 2 * 3 + n, (5 - (n + 1) // 2 * 2) // 3, (n * 4 + 6) // 2 - n - n, -((n + 7) // 4 // 2)

    for length, (position, extent) in itertools.product(range(30), enumerate(formulas(PRIMARY))):
        assert size_of(extent, length) == formulas(length)[position]
        assert eval(spelled(extent, "n").replace("/", "//"), {"n": length}) == formulas(length)[position]
    assert formulas(PRIMARY)[2] == 3


def test_each_answer_narrows_the_lengths_to_those_that_agree():
    for example, question in itertools.product(range(12), ["is_less", "are_equal"]):
        for first, second in ((PRIMARY * 3 - 10, PRIMARY), (7, PRIMARY), (PRIMARY // 2 * 2, PRIMARY)):
            assumptions = Assumptions(example)
            answer = getattr(assumptions, question)(first, second)
            served = [length for length in range(40) if length in assumptions.lengths]
            assert example in served
            assert {getattr(Assumptions(length), question)(first, second) for length in served} == {answer}
