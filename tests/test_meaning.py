"""Python that could mean something else when it is traced: each body gives the right value, or says that it cannot."""

import collections.abc
import contextlib
import copy
import datetime
import itertools
import logging
import numbers
import os
import queue
import random
import re
import secrets
import threading
import time

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_array_equal
from support.row_by_row import unrolled

import rowwise as rw
from rowwise import TraceError

X = np.arange(1.0, 9.0).reshape(2, 4)
GENERATOR, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
COUNT, SEEN = itertools.count(), []


def assert_refused(body, advice, *args, line=0):
    """On every call, with a line of the body."""
    for _ in range(2):
        with pytest.raises(TraceError, match=advice) as raised:
            rw.launch(body, X, *args)
        assert f"{__file__}:{body.__code__.co_firstlineno + line}" in str(raised.value)


def assert_as_on_real_rows(body, *args):
    assert_array_equal(rw.launch(body, X, *args), [body(row, *args) for row in X])


# Random numbers, clocks, and bodies that change what they read.


@pytest.mark.parametrize(
    "body",
    [
        lambda r: r + np.random.normal(size=len(r)),
        lambda r: r * (np.random.rand() < 1e-9),
        lambda r: r[GENERATOR.integers(0, len(r), len(r))].mean(),
        lambda r: r * (GENERATOR.random() < 1e-9),
        lambda r: r + GENERATOR.spawn(1)[0].random(),
        lambda r: r + LEGACY.randn(),
        lambda r: r * random.choice([-1, 1]),
        lambda r: r + PYTHONS.gauss(0, 1),
        lambda r: r + scipy.stats.norm.rvs(size=4),
        lambda r: r * scipy.stats.bernoulli(1e-9).rvs(),
        lambda r: r + scipy.stats.norm.rvs(random_state=GENERATOR),
        lambda r: r + np.random.default_rng().normal(),
        lambda r: r + np.random.default_rng(None).integers(9),
        lambda r, seed=None: r + np.random.RandomState(seed).rand(),
        lambda r: r + np.random.Generator(np.random.PCG64()).random(),
        lambda r: r + random.Random().random(),
        lambda r: r + random.SystemRandom().random(),
        lambda r: r + secrets.randbelow(1000),
        lambda r: r + os.urandom(1)[0],
    ],
)
def test_a_random_draw_is_refused(body):
    assert_refused(body, "random numbers.*pass them in")


@pytest.mark.parametrize("generator", [GENERATOR, LEGACY, PYTHONS, np.random])
def test_a_draw_from_an_argument_is_refused(generator):
    assert_refused(lambda r, rng: r * (rng.random() < 1e-9), "random numbers", generator)


def reseeding(r):
    np.random.seed(3)
    return r + np.random.normal(size=3).sum()


@pytest.mark.parametrize(
    "body",
    [
        lambda r: r + np.random.default_rng(0).normal(size=len(r)),
        lambda r, seed=7: r[np.random.RandomState(seed).permutation(4)],
        lambda r: r + random.Random(1).random(),
        lambda r: r + scipy.stats.norm.rvs(size=4, random_state=5),
        lambda r, noisy=False: r + GENERATOR.normal() + np.random.default_rng().normal() if noisy else r,
        lambda r: SEEN.append(time.perf_counter()) or r,
        lambda r: next(COUNT) * 0 + r,
        reseeding,
    ],
)
def test_what_is_the_same_for_every_row_stays_legal(body):
    assert_as_on_real_rows(body)


def test_another_thread_may_draw_meanwhile():
    def body(r):
        requests.put(True)
        answers.get(timeout=30)
        return r

    def draw():
        while requests.get():
            answers.put(np.random.random())

    requests, answers = queue.Queue(), queue.Queue()
    threading.Thread(target=draw, daemon=True).start()
    assert_as_on_real_rows(body)
    requests.put(False)


@pytest.mark.parametrize(
    "body",
    [lambda r: r + time.time(), lambda r: r + time.monotonic_ns(), lambda r: r + datetime.datetime.now().timestamp()],
)
def test_a_clock_is_refused(body):
    assert_refused(body, "clock")


def test_a_date_does_not_stand_still(monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    kernel = rw.kernel(lambda r: SEEN.append(time.gmtime()) or r)
    counts = []
    for now[0] in (0, 0.5, 86400):
        kernel(X)
        counts.append(len(SEEN))
    assert counts[0] == counts[1] < counts[2]


def test_a_body_that_changes_what_it_reads_is_refused():
    count, queue = 0, [1, 2, 3, 4, 5]

    def numbered(r):
        nonlocal count
        count += 1
        return r * count

    assert_refused(numbered, "through count.*changes something", line=3)
    assert_refused(lambda r: r * queue.pop(), "changes something")
    assert_refused(lambda r: r * next(COUNT), "changes something")
    assert_refused(lambda r: SEEN.append(1) or r * len(SEEN), "changes something")


def test_a_counter_is_refused_although_it_starts_evenly():
    turns, waiting, count = itertools.cycle([1, 1, 1, 5]), [1, 1, 1, 5] * 2, [0]

    def warming_up(r):
        count[0] += 1
        return r * (count[0] // 4)

    assert_refused(lambda r: r * next(turns), "changes something")
    assert_refused(lambda r: r * waiting.pop(0), "changes something")
    assert_refused(warming_up, "changes something", line=2)


# Handlers.


def broad(r, risky):
    try:
        return risky(r)
    except Exception:
        return np.nan


def bare(r, risky):
    try:
        return risky(r)
    except:  # noqa: E722
        return np.nan


def broad_first(r, risky):
    try:
        try:
            return risky(r)
        except (KeyError, BaseException):
            return np.nan
    except OSError:
        return 0


def named_elsewhere(r, risky):
    with contextlib.suppress(Exception):
        return risky(r)
    return np.nan


def finishing(r, risky):
    try:
        risky(r)
    finally:
        return np.nan  # noqa: B012


def converting(r, risky):
    try:
        try:
            return risky(r)
        except Exception as error:
            raise ValueError from error
    except ValueError:
        return np.nan


@pytest.mark.parametrize("body", [broad, bare, broad_first, named_elsewhere, finishing, converting])
@pytest.mark.parametrize(
    ("risky", "error"),
    [
        (lambda r: np.linalg.eigvals(r), TraceError),
        (lambda r: len(f"{r.sum():.2f}"), TraceError),
        (lambda r: r.argmax() in {r[0]: 1.0}, TraceError),
        (lambda r: r.sum().is_integer(), TraceError),
        (lambda r: float(str(r[0])), TraceError),
        (lambda r: rw.softmax(r, target="cpu"), TraceError),
        (lambda r: abs(r * 1j), TypeError),
    ],
)
def test_a_broad_handler_does_not_catch_a_refusal(body, risky, error):
    with pytest.raises(error, match=f"{re.escape(__file__)}:{risky.__code__.co_firstlineno}"):
        rw.launch(body, X, risky)


def named(r):
    try:
        return float(r[0])
    except rw.TraceError:
        return r[0]


def named_second(r):
    kinds = (KeyError, TraceError)
    try:
        with np.errstate(all="ignore"):
            try:
                return float(r[0])
            except ValueError:
                return 0
    except OSError:
        return 1
    except kinds as error:
        return r[0] * bool(error)
    except Exception:
        return 2


def suppressed(r):
    with contextlib.suppress(rw.TraceError):
        return float(r[0])
    return r[0]


def numpys_own_error(r):
    try:
        return r + r[1:]
    except Exception:
        return r[0]


def logging_a_number(r):
    logging.StreamHandler().emit(logging.makeLogRecord({"msg": "%f", "args": (r[0],)}))
    return r[0]


@pytest.mark.parametrize("body", [named, named_second, suppressed, numpys_own_error, logging_a_number])
def test_what_a_handler_may_catch(body):
    assert_as_on_real_rows(body)


def test_a_handler_for_a_run_time_zero_is_not_skipped():
    def body(r, s):
        try:
            factor = 1 / s
        except ZeroDivisionError:
            factor = 0.0
        return r * factor

    assert_as_on_real_rows(body, 2.0)
    assert_as_on_real_rows(body, 0.0)


# Tests of a value's type.

KINDS = [float, int, bool, np.ndarray, np.generic, np.floating, np.float32, np.integer, numbers.Real, numbers.Integral]
KINDS += [collections.abc.Iterable, collections.abc.Sized, collections.abc.Hashable, (list, tuple)]


@pytest.mark.parametrize("scale", [3.0, np.float32(3), np.int8(3)])
def test_isinstance_answers_as_for_real_values(scale):
    def body(r, s):
        values = r, r > 0, r.sum(), r.argmax(), r.any(), s, s * 2, s > 0
        answers = [isinstance(value, kind) for value in values for kind in KINDS]
        return np.array(answers + [test(value) for value in values for test in (np.isscalar, np.iterable)])

    assert_array_equal(rw.launch(body, X[0], scale), body(X[0], scale))


def matching(r, s):
    match s:
        case float():
            return r * s
    return r


@pytest.mark.parametrize(
    "body",
    [
        lambda r, s: r * s if isinstance(s, float) else r,
        lambda r, s: r * s if s.__class__ is float else r,
        lambda r, s: r if type(s) is tuple or hasattr(s, "__len__") or hasattr(r, "clamp") else r * s,
        lambda r, s, n=2: r * s if type(n) is int else r,
        lambda r, s: copy.deepcopy(r) * copy.copy(s),
        matching,
    ],
)
def test_a_test_of_a_type_takes_the_right_arm(body):
    assert_array_equal(rw.launch(body, X, 3.0), X * 3)


@pytest.mark.parametrize(
    "body",
    [
        lambda r, s: r * s if type(s) is float else r,
        lambda r, s: r * s if type(s) in (int, float) else r,
        lambda r, s: r * s if type(s).__name__ == "float" else r,
        lambda r, s: r * s if type(r) == np.ndarray else r,  # noqa: E721
        lambda r, s: r * s if (lambda value: type(value) is float)(s) else r,
        lambda r, s: r if hasattr(s, "__iter__") else r * s,
        lambda r, s: r if hasattr(s, "shape") else r * s,
        lambda r, s: r * s if type(r[0]) is np.float64 else r,
    ],
)
def test_type_and_hasattr_answer_as_for_real_values_and_never_wrongly_without_source(body):
    assert_as_on_real_rows(body, 3.0)
    with contextlib.suppress(TraceError):
        assert_as_on_real_rows(unrolled(body), 3.0)


def test_a_type_may_be_printed():
    def body(r, s):
        kind = type(s)
        print(kind, f"{type(r).__name__} {s}", np.ndarray)
        return r.astype(float) * s

    assert_as_on_real_rows(body, 3.0)


def test_a_value_s_text_is_not_its_number():
    assert_refused(lambda r: r * 2 if str(r[0]) == "1.0" else r, "text")
    assert_refused(lambda r: r * 2 if f"{r[0]}" != "nan" else r, "text")
    assert_as_on_real_rows(lambda r, s: r * s if str(s) == "3.0" else r, 3.0)
    assert_as_on_real_rows(lambda r, s: r if str(s) == "auto" else r * s, 3.0)


def test_nan_is_not_told_by_identity():
    kernel = rw.kernel(lambda r, s: r if s is np.nan else r * s)
    assert_array_equal(kernel(X, 3.0), X * 3)
    with pytest.raises(TraceError, match="isnan"):
        kernel(X, np.nan)


def as_floats(r):
    if isinstance(r, np.ndarray):
        r = np.asarray(r, dtype=float)
    return r / 3


def spread(r, s):
    if isinstance(s, int | float):
        s = np.full(len(r), s)
    return r * s + s.sum()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
@pytest.mark.parametrize("body", [spread, lambda r, s: as_floats(r) * s])
def test_a_value_may_be_converted_after_a_test_of_its_type(body, dtype):
    x = X.astype(dtype)
    assert_array_equal(rw.launch(body, x, 2.5), np.array([body(row, 2.5) for row in x]), strict=True)


def test_a_body_that_could_tell_runs_with_the_real_numpy():
    def body(r, module):
        if not isinstance(r, np.ndarray):
            r = np.asarray(r)
        return r * 2 if module is np else r

    assert_as_on_real_rows(body, np)
