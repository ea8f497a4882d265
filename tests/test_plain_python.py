"""Branches, loops and Python's built-ins in a body give what Python gives, row by row."""

import math
import os
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.special
from support.plain_bodies import BODIES
from support.row_by_row import assert_as_numpy, body_from, gappy
from support.turns import by_turns

import rowwise as rw
from rowwise import ir

X = np.array([[1.0, -2, 3, 0], [-1, 0.5, 2, 8]])
LONG = np.arange(60.0).reshape(3, 20) % 7 - 2


@pytest.mark.parametrize("name", BODIES)
def test_with_no_compiler(name, monkeypatch):
    """The shortest rows have their loops unrolled, and the longest share a trace with those before them."""
    monkeypatch.setenv("ROWWISE_JIT", "off")
    for length, order in ((3, "C"), (12, "F"), (37, "C")):
        assert assert_as_numpy(BODIES[name], gappy(length), order=order, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "order"), [(name, order) for turn, name in enumerate(BODIES) for order in by_turns("CF", turn)]
)
def test_fused(name, order, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")
    assert assert_as_numpy(BODIES[name], gappy(41, seed=1, rows=37), order=order, rtol=1e-9)


def size_of_trace(body, length):
    return len(ir.walk(rw.kernel(body)._request((np.ones((2, length)),), {}).program.roots))


@pytest.mark.parametrize(
    "name", ["longest_run", "smoothed", "inversions", "run_lengths", "counted_while", "edit_distance"]
)
def test_a_trace_does_not_grow_with_the_row(name):
    assert size_of_trace(BODIES[name], 100) == size_of_trace(BODIES[name], 100_000) < 400


def test_a_row_does_not_depend_on_its_neighbours():
    kernel, x = rw.kernel(BODIES["newton"]), gappy(50, rows=40)
    assert kernel(x).tolist() == [kernel(row) for row in x]


def test_a_raise_keeps_its_class_message_and_line():
    class TooLow(Exception):
        def __init__(self, limit):
            super().__init__(f"under {limit}")

    def checked(x):
        if x[0] < 0:
            raise TooLow(0)
        return x.sum()

    assert rw.launch(checked, X[:1]) == [2]
    with pytest.raises(TooLow, match="under 0") as caught:
        rw.launch(checked, X)
    assert f"{__file__}:{checked.__code__.co_firstlineno + 2}" in caught.value.__notes__[0]


def test_an_int_that_does_not_fit_widens_the_other_arm():
    result = rw.launch(lambda x: x[0] if x[1] > 0 else -9999, np.uint8([[3, 1], [3, 0]]))
    assert result.tolist() == [3, -9999]


def test_a_write_leaves_the_callers_array_alone():
    x = X.copy()
    rw.launch(BODIES["insertion_sort"], x)
    assert x.tolist() == X.tolist()


def test_a_number_that_static_code_needs_keys_the_trace():
    kernel = rw.kernel(lambda x, width, gain: x * np.kaiser(len(x), width) * gain)
    for width, gain in ((2.0, 1.0), (5.0, 1.0), (2.0, 3.0), (np.float64(7), 2.0)):
        np.testing.assert_allclose(kernel(X, width, gain), X * np.kaiser(4, width) * gain)


def test_a_kernel_is_a_method_only_if_it_takes_self():
    class Model:
        plain = rw.kernel(lambda x: x.sum())

        def __init__(self, limit):
            self.limit = limit

        @rw.kernel
        def above(self, x):
            return sum(1 for value in x if value > self.limit)

    model = Model(0)
    assert (model.above(X).tolist(), Model(2).above(X, axis=0).tolist()) == ([2, 3], [0, 0, 1, 1])
    model.limit = 2.5
    assert (model.above(X).tolist(), model.plain(X).tolist()) == ([1, 1], [2, 9.5])


def test_type_tests_see_what_a_value_stands_for():
    def asks(x, scale):
        kinds = type(scale) is float, type(x) is np.ndarray, hasattr(scale, "__len__"), isinstance([v for v in x], list)  # noqa: C416
        return sum(2**place for place, holds in enumerate(kinds) if holds)

    assert rw.launch(asks, LONG, 2.0).tolist() == [asks(LONG[0], 2.0)] * 3 == [11] * 3


REFUSED = {
    "never ends": ["while True:", "    x = x + 1"],
    "100,000 rounds": ["i = 0", "while i >= 0:", "    i += 1", "return x"],
    "limit of 24": ["def halved(v):", "    return v if v < 1 else halved(v / 2)", "return halved(x[0])"],
    "from outside the body": ["rw.kept[0] = x[0]", "return x"],
    "for only some rows": ["seen = set()", "if x[0] > 0:", "    seen.add(1)", "return len(seen)"],
    "or in a loop": ["g, t = np.random.default_rng(0), 0", "while t < x[0]:", "    t += g.random()", "return t"],
    "has a key for only some": ["d = {}", "if x[0] > 0:", "    d['a'] = 1", "return len(d)"],
    "text does not hold": ["return len(str(x[0]))"],
    "only numbers": ["return len([(v, v) for v in x[x > 0]])"],
    "length depends on the data": ["return np.array([v for v in x if v > 0])"],
    "different shapes": ["return np.outer(x, x) if x[0] > 0 else x"],
    "returns None for some rows": ["if x[0] > 0:", "    return 1"],
    "passes 64 bits": ["n = 1", "for v in x[x < 9]:", "    n = n * 1000 + int(v)", "return n"],
    "undefined where there is a NaN": ["return sorted(np.sqrt(x))[0]"],
    "order of a set": ["return next(v for v in set(x))"],
    "no floating-point errors": [
        *("try:", "    with np.errstate(all='raise'):", "        return np.log(x).sum()"),
        *("except FloatingPointError:", "    return 0"),
    ],
    "depends on the path": [
        *("total, n = 0.0, 0", "for v in x[x > 99]:", "    total, n = total + v, n + 1"),
        *("try:", "    return total / n", "except ZeroDivisionError:", "    return 0"),
    ],
    "cannot be used in a body": ["try:", "    return np.fft.rfft(x)", "except Exception:", "    return 0"],
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_traced_faithfully_is_refused(reason, monkeypatch):
    monkeypatch.setattr(rw, "kept", np.zeros(2), raising=False)
    with pytest.raises(rw.TraceError, match=reason) as caught:
        rw.launch(body_from("x", *REFUSED[reason]), LONG)
    assert "<body " in str(caught.value) or reason.endswith("rows") or reason == "different shapes"
    assert not rw.kept.any()


def test_static_recursion_may_go_deeper_than_the_interpreter():
    def repeated(x, times=200):
        return x if times == 0 else repeated(x + 1, times - 1)

    assert rw.launch(repeated, X).tolist() == (X + 200).tolist()


def test_a_function_with_no_source_is_traced_as_it_is_and_says_so():
    namespace = {}
    exec("def plain(x): return x.sum()\ndef branching(x): return 1 if x[0] else 0", namespace)
    assert rw.launch(namespace["plain"], X).tolist() == [2, 9.5]
    with pytest.raises(rw.TraceError, match="source cannot be found"):
        rw.launch(namespace["branching"], X)


def test_a_file_that_is_edited_after_import_is_not_believed(tmp_path):
    source = "import rowwise as rw\n{}def sign(x):\n    return 1 if x[0] > {} else -1\n"
    (tmp_path / "early.py").write_text(source.format("@rw.kernel\n", 0))
    (tmp_path / "late.py").write_text(source.format("", 0))
    early, late = source.format("@rw.kernel\n", 99), source.format("", 99)
    edit = f"open('early.py', 'w').write({early!r}); open('late.py', 'w').write({late!r})"
    script = f"import early, late, rowwise as rw; {edit}; print(early.sign([1.0])); rw.launch(late.sign, [1.0])"
    env = os.environ | {"PYTHONSAFEPATH": ""}
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ended.stdout == "1\n"
    assert "source cannot be found" in ended.stderr


def test_a_pickle_carries_the_source_to_a_process_that_lacks_it():
    cloudpickle = pytest.importorskip("cloudpickle")
    helper = body_from("v", "return v if v > 0 else 0.0")
    body = body_from("x", "return sum(helper(v) for v in x)")
    body.__globals__["helper"] = helper
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([[1.0, -2, 3]]))"
    ended = subprocess.run(
        [sys.executable, "-c", script], input=cloudpickle.dumps(rw.kernel(body)), capture_output=True
    )
    assert ended.stdout == b"[4.]\n", ended.stderr.decode()
    assert pickle.loads(cloudpickle.dumps(rw.kernel(body)))(X).tolist() == [4, 10.5]


def test_round_is_pythons_own_for_a_python_float():
    values = [
        2.675,
        0.285,
        1.005,
        -2.5e-2,
        1e300,
        0.125,
        math.inf,
        *(random.Random(0).randrange(10**5) / 1000 for _ in range(500)),
    ]
    assert rw.launch(lambda x: round(float(x[0]), 2), np.array(values)[:, None]).tolist() == [
        round(v, 2) for v in values
    ]


def test_a_warning_that_the_body_makes_an_error_reaches_its_handler():
    def careful(x):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                if x[0] < 0:
                    warnings.warn("negative", stacklevel=1)
            except UserWarning:
                return 0.0
        return x[0]

    assert rw.launch(careful, X).tolist() == [1, 0]


TABLE = np.arange(300.0).reshape(3, 100)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: max(x.sum(), 0),
        lambda x: math.sqrt(x.sum()),
        lambda x: round(x.sum()),
        lambda x: np.asarray(x),
        lambda x: np.array([x.min(), x.max()]),
        lambda x: np.float32(x.sum()),
        lambda x: np.float64(x),
        lambda x: TABLE[0][x.argmax()],
        lambda x: scipy.special.logsumexp(x),
        lambda x: x.cumsum(),
        lambda x: np.add.accumulate(x),
        lambda x: x.reshape(10, 10),
        lambda x: np.exp(x, out=np.empty(100)),
        lambda x: x.T @ x,
        lambda x: sum(x),
        lambda x: x @ np.eye(100),
        lambda x: x + TABLE,
    ],
)
def test_one_line_of_plain_python(body):
    assert assert_as_numpy(body, TABLE / 7) == 3


def test_a_long_static_loop_runs_as_plain_python():
    def body(x):
        total = 0
        for step in range(150_000):
            total += step % 3
        return x * total

    assert rw.launch(body, [1.0]).tolist() == [150_000]
