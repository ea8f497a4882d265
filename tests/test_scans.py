"""Scans and moving windows, against NumPy, pandas, Bottleneck and plain loops."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from bottleneck import slow
from support.row_by_row import assert_as_numpy, gappy
from support.tiers import threads
from support.turns import by_turns

import rowwise as rw

LAYOUTS = [(1, "C"), (7, "C"), (33, "C"), (203, "C"), (50, "F")]
WINDOWS = "sum mean var std min max argmin argmax median rank".split()  # noqa: SIM905


def samples(dtype):
    return [np.asarray(gappy(length, dtype, rows=19), order=order) for length, order in LAYOUTS]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "uint32", "int64", "bool"])
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "nancumsum", "nancumprod", "cummax", "cummin"])
def test_running_totals_are_numpys(name, dtype):
    reference = {"cummax": np.maximum.accumulate, "cummin": np.minimum.accumulate}.get(name) or getattr(np, name)
    for x in samples(dtype):
        with np.errstate(all="ignore"):
            wide = reference(x.astype(float) if x.dtype.kind == "f" else x, axis=-1)
            np.testing.assert_array_equal(
                getattr(rw, name)(x, -1), wide.astype(reference(x[:1, :1]).dtype), strict=True
            )


def test_without_an_axis_numpys_functions_flatten():
    assert rw.cumsum([[1, 2], [3, 4]]).tolist() == [1, 3, 6, 10]
    assert rw.cumsum(np.ones((3, 0)), 1).shape == (3, 0)


@pytest.mark.parametrize(
    "name",
    "add multiply subtract maximum fmax fmin logaddexp logical_or logical_and logical_xor".split(),  # noqa: SIM905
)
def test_accumulate_in_a_body(name):
    ufunc = getattr(np, name)
    assert_as_numpy(lambda x: (ufunc.accumulate(x), ufunc.accumulate(x[x > 0])[-1:].sum()), gappy(40))


def test_bitwise_accumulate():
    assert_as_numpy(lambda x: (np.bitwise_xor.accumulate(x), np.bitwise_and.accumulate(x)), gappy(40, "int16"))


def test_a_running_sum_keeps_its_digits_and_never_falls():
    assert rw.cumsum(np.full(6000, 0.5, np.float16))[-1] == 3000
    x = np.exp(np.random.default_rng(0).normal(0, 20, (5, 3000))).astype(np.float32)
    np.testing.assert_array_equal(rw.cumsum(x, 1), np.cumsum(x, 1, float).astype(np.float32))


def test_logcumsumexp():
    for x in [
        *samples("float64"),
        np.array([[-np.inf, -np.inf, 1000, 0, np.inf, np.inf, 1], [0, -50, -50, 1, 1, 1, 1]]),
    ]:
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(rw.logcumsumexp(x), np.logaddexp.accumulate(x, -1), 1e-12)


@pytest.mark.parametrize("limit", [None, 1, 3])
def test_filling_is_pandas(limit):
    for x in samples("float32"):
        x[abs(x) < 2.5] = np.nan
        np.testing.assert_array_equal(rw.ffill(x, limit), pd.DataFrame(x).ffill(axis=1, limit=limit))
        np.testing.assert_array_equal(rw.bfill(x, limit), pd.DataFrame(x).bfill(axis=1, limit=limit))


@pytest.mark.parametrize("ignore_na", [False, True])
@pytest.mark.parametrize("adjust", [False, True])
def test_ewm_mean_is_pandas(adjust, ignore_na):
    for x, alpha in zip(samples("float64"), (0.3, 1.0, 0.1, 0.3, 0.9), strict=True):
        x[abs(x) < 1.5] = np.nan
        expected = pd.DataFrame(x.T).ewm(alpha=alpha, adjust=adjust, ignore_na=ignore_na).mean().T
        np.testing.assert_allclose(rw.ewm_mean(x, alpha, adjust=adjust, ignore_na=ignore_na), expected, 1e-10, 1e-12)


@pytest.mark.parametrize("reverse", [False, True])
def test_linear_recurrence(reverse):
    for b in samples("float32"):
        b, a = np.nan_to_num(b, neginf=0), np.cos(np.arange(b.size, dtype=np.float32)).reshape(b.shape)
        for factors, terms in ((a, b), (0.5, b), (a, 2.0), (a[0], b)):
            expected, y = np.empty(b.shape), 0.0
            for i in range(b.shape[1])[:: -1 if reverse else 1]:
                y = expected[:, i] = (
                    np.broadcast_to(factors, b.shape)[:, i].astype(float) * y + np.broadcast_to(terms, b.shape)[:, i]
                )
            np.testing.assert_array_equal(
                rw.linear_recurrence(factors, terms, reverse=reverse), np.float32(expected), strict=True
            )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for turn, name in enumerate(WINDOWS)
        for dtype in ["float64", *by_turns(["float32", "int32"], turn)]
    ],
)
def test_windows_are_bottlenecks(name, dtype):
    for x in samples(dtype):
        x = np.nan_to_num(x, nan=np.nan, neginf=-9)
        for window, least in {(1, None), (3, 1), (16, 9), (min(150, x.shape[1]), 2), (x.shape[1], None)}:
            if max(window, least or 0) <= min(x.shape[1], window):
                found, expected = (getattr(each, f"move_{name}")(x, window, least) for each in (rw, slow))
                np.testing.assert_allclose(found, expected, 1e-5, 1e-5, strict=True, err_msg=f"window {window}")


def test_a_window_forgets_what_has_left_it():
    np.testing.assert_allclose(rw.move_var([4e15, 1, 2, 3, 3, 3], 3, ddof=1)[3:], [1, 1 / 3, 0], 1e-15)
    assert rw.move_mean([0.3, 0.6, 0, 0, 0], 2)[3:].tolist() == [0, 0]
    assert rw.move_sum([np.inf, 1, 2, 3], 2)[1:].tolist() == [np.inf, 3, 5]
    x = np.random.default_rng(0).normal(size=500)
    np.testing.assert_allclose(rw.move_std(x + 1e9, 50), rw.move_std((x + 1e9) - 1e9, 50), 1e-12)


class Digits(rw.ReduceOp):
    """The number that a run of decimal digits spells. Its join does not commute."""

    def identity(self, dtype):
        return 0, 1

    def lift(self, x, index):
        return x, 10

    def join(self, a, b):
        return a[0] * b[1] + b[0], a[1] * b[1]

    def finish(self, state):
        return state[0]


@pytest.mark.parametrize("jit", ["off", "eager"])
def test_one_monoid_serves_as_a_scan_and_a_window(jit, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", jit)
    kernel = rw.kernel(lambda x: (x.scan(Digits()), x.scan(Digits(), reverse=True), x.moving(Digits(), 3)))
    expected = [[1, 12, 123, 1234, 12345], [12345, 2345, 345, 45, 5], [1, 12, 123, 234, 345]]
    assert [each.tolist() for each in kernel(np.arange(1, 6))] == expected
    x = np.random.default_rng(0).integers(0, 10, (20, 100))
    np.testing.assert_array_equal(kernel(x)[2][:, 2:], 100 * x[:, :-2] + 10 * x[:, 1:-1] + x[:, 2:])


def test_supplied_monoids_scan_and_move():
    def body(x):
        return (
            x.scan(rw.ReduceSum(), lambda tile, index: tile * index),
            x.moving(rw.ReduceMax(), 2),
            x.scan(rw.ArgMax()).index,
            x.moving(rw.Welford(), 2).mean,
        )

    expected = [[0, 1, 9, 12], [3, 3, 4, 4], [0, 0, 2, 2], [3, 2, 2.5, 2.5]]
    assert [each.tolist() for each in rw.launch(body, [3.0, 1, 4, 1])] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, out: rw.move_sum(x, 0, out=out), "window must be from 1 to the length"),
        (lambda x, out: rw.move_median(x, 5, out=out), "window must be from 1 to the length of the row, which is 4"),
        (lambda x, out: rw.move_max(x, 2, 3, out=out), "min_count must be from 1 to the window"),
        (lambda x, out: rw.ewm_mean(x, 1.5, out=out), "alpha must be above 0, and at most 1"),
        (lambda x, out: rw.ffill(x, -1, out=out), "limit must be"),
    ],
)
def test_a_bad_option_is_named_before_anything_is_written(call, message):
    out = np.zeros((2, 4))
    with pytest.raises(ValueError, match=message):
        call(np.ones((2, 4)), out)
    assert not out.any()


def _misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "float64"])
@pytest.mark.parametrize("shape", [(1, 40_003), (7, 333), (2, 3, 401)], ids=str)
def test_a_scan_within_the_callers_arrays_touches_only_its_rows(shape, dtype, count):
    wider = np.random.default_rng(0).integers(0, 1000, (*shape[:-1], shape[-1] + 9)).astype(dtype)
    kept = wider.copy()
    for x in (wider[..., 2:-7], wider[::-1, ..., 9:], _misaligned(wider[..., 9:])):
        for ours, theirs in [(rw.cumsum, np.cumsum), (rw.cummax, np.maximum.accumulate)]:
            expected = theirs(x, axis=-1)
            around = np.full(wider.shape, 7, expected.dtype)
            own = x.astype(expected.dtype)
            with threads(count):
                np.testing.assert_array_equal(ours(x, -1), expected, strict=True)
                np.testing.assert_array_equal(ours(x, -1, out=around[..., 4:-5]), expected)
                np.testing.assert_array_equal(ours(x, -1, out=_misaligned(own)), expected)
                np.testing.assert_array_equal(ours(own, -1, out=own), expected)
            assert (np.delete(around, np.s_[4:-5], -1) == 7).all()
    np.testing.assert_array_equal(wider, kept)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: np.cumsum(x) - np.maximum.accumulate(x),
        lambda x: np.cumsum(np.cumsum(x)) + x,
        lambda x: (np.cumsum(x), np.minimum.accumulate(x), x + 1),
        lambda x: np.cumsum(x) - np.sort(x),
        lambda x: np.cumsum(x)[1:],
        lambda x: np.cumsum(x[::-1]) + np.cumsum(x)[-1],
        lambda x: np.cumsum(x) - np.cumsum(np.concatenate([x, x])).max(),
    ],
)
def test_a_scan_overwrites_no_row_that_is_still_wanted(body):
    x = gappy(203, "int64")
    assert_as_numpy(body, x)
    rw.kernel(body).compile(x)
    assert_as_numpy(body, x)


@pytest.mark.parametrize("width", [2, 3, 7])
def test_a_few_adjacent_rows_give_the_bits_of_many(width):
    x = np.random.default_rng(0).normal(size=(301, 40))
    x[::17, ::2] = np.nan
    few = x[:, :width].copy()
    for function in (rw.nancumsum, rw.ffill, rw.argsort, partial(rw.move_std, window=5, min_count=2)):
        np.testing.assert_array_equal(function(few, axis=0), function(x, axis=0)[:, :width])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("window", [2, 8, 9, 16, 17, 40])
@pytest.mark.parametrize("name", ["sum", "var", "max", "argmin"])
def test_windows_on_either_side_of_narrow(name, window):
    """The lengths end a row at the start, in the middle and at the end of a run."""
    for length in (window, window + 1, 3 * window - 3, 3 * window - 2, 131):
        x = np.random.default_rng(length).integers(-9, 9, (7, length)) / 2
        x[1, length // 2], x[2, ::3], x[3, 1:-1] = np.nan, np.nan, np.nan
        for least in (None, 1):
            found, expected = (getattr(each, f"move_{name}")(x, window, least) for each in (rw, slow))
            np.testing.assert_allclose(found, expected, 1e-12, 1e-12, strict=True)


@pytest.mark.parametrize("least", [None, 2])
@pytest.mark.parametrize("window", [5, 30])
def test_no_kind_of_window_keeps_a_trace_or_minds_an_offset(window, least):
    x = np.random.default_rng(0).integers(-999, 999, 200) / 64
    np.testing.assert_allclose(rw.move_var(x + 1e12, window, least), rw.move_var(x, window, least), 1e-13)
    for column, value in product(range(40, 40 + window), (1e200, np.inf)):
        spoiled, others = np.where(np.arange(200) == column, value, x), np.r_[:column, column + window : 200]
        for function in (rw.move_mean, rw.move_var):
            np.testing.assert_array_equal(function(spoiled, window, least)[others], function(x, window, least)[others])
