"""When a body is traced again, and when one trace serves."""

import re
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.row_by_row import unrolled

import rowwise as rw
from rowwise import ir
from rowwise.ir.program import LONG_ROW, Input, Role
from rowwise.lang import tape
from rowwise.lang.trace import trace

X = np.arange(12.0).reshape(3, 4)
FACTOR = 2


def counted(body):
    """A kernel of `body`, and a list that grows by one with each trace."""
    traces = []

    def counting(x, *args):
        traces.append(None)
        return body(x, *args)

    return rw.kernel(counting), traces


@pytest.mark.parametrize("kind", [float, np.float32, np.int64, np.array])
def test_a_run_time_value_never_retraces(kind):
    kernel, traces = counted(lambda x, scale: x * scale)
    for value in range(20):
        assert_array_equal(kernel(X, kind(value)), X * value)
    assert len(traces) == 1


def test_a_static_value_goes_by_type_and_value():
    kernel, traces = counted(lambda x, value: x + len(repr(value)))
    values = [1, True, "1", None, (1,), (True,), (1.0,), (-0.0,), (0.0,), np.dtype("f4"), np.float32, abs]
    for value in values * 2:
        assert_array_equal(kernel(X, value), X + len(repr(value)))
    assert len(traces) == len(values)


class PowerSum(rw.ReduceSum):
    def __init__(self, power):
        self.power = power

    def finish(self, state):
        return state[0] ** self.power


def test_a_monoid_argument_goes_by_class_and_attributes():
    kernel, traces = counted(lambda x, op: x.reduce(op))
    for power in (1, 2, 1, 2):
        assert_array_equal(kernel(X, PowerSum(power)), X.sum(1) ** power)
    assert len(traces) == 2
    op = PowerSum(1)
    for op.power in (1, 1, 1, 3):
        assert_array_equal(kernel(X, op), X.sum(1) ** op.power)
    op.unhashable = set()
    assert_array_equal(kernel(X, op), X.sum(1) ** 3)


def test_a_static_container_is_read_on_every_call():
    @rw.kernel
    def pick(x, columns: rw.Static):
        return x[columns]

    for columns in ([0, 1], np.array([0, 1])):
        for first in (0, 0, 3):
            columns[0] = first
            assert_array_equal(pick(X, columns), X[:, columns])


def test_a_kernel_is_inlined_after_warm_calls_with_other_kinds_of_argument():
    for weight in (None, 2.0, 3):
        expected = rw.rms_norm(X, weight)
        assert_array_equal(rw.rms_norm(X, weight), expected)
    assert_array_equal(rw.launch(lambda x: rw.rms_norm(x, x * 0 + 3), X), expected)


def test_many_retraces_warn_once():
    kernel, _ = counted(lambda x, n: x + n)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(40):
            kernel(X, n)
    (warning,) = caught
    assert "np.int64" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize(
    ("body", "is_tied"),
    [
        (lambda x: x - x.mean() + x.var() + x.argmax() + rw.index(x), False),
        (lambda x: x[0] + x[-1] + x[rw.index(x) // 2] + np.take(x, 9, mode="clip"), False),
        (lambda x: rw.layer_norm(rw.softmax(x), x) + rw.cross_entropy(x, 1), False),
        (lambda x: x - x.max(keepdims=True) + x @ x + x.ndim, False),
        (lambda x: np.float32(2) * x + np.array(3) * np.where(x > 1, x, 0).clip(1, 2), False),
        (lambda x: x / len(x), False),
        (lambda x: x / x.size, False),
        (lambda x: x / x.shape[0], False),
        (lambda x: x[1:], False),
        (lambda x: x * np.hanning(len(x)), True),
        (lambda x: x[len(x) // 2 :], False),
    ],
)
def test_what_ties_a_trace_to_a_length(body, is_tied):
    kernel, traces = counted(body)
    for length in (4, 7, 100, 4):
        x = np.arange(float(length))
        assert_allclose(kernel(x), body(x))
    assert len(traces) == (3 if is_tied else 1)


def test_rebinding_a_global_or_a_closure_variable_retraces(monkeypatch):
    offset = 1
    kernel = rw.kernel(lambda x: x * FACTOR + offset)
    assert_array_equal(kernel(X), X * 2 + 1)
    offset = np.arange(4.0)
    assert_array_equal(kernel(X), X * 2 + offset)
    monkeypatch.setitem(globals(), "FACTOR", 2.5)
    assert_array_equal(kernel(X), X * 2.5 + offset)


def test_a_lambda_made_again_shares_its_trace_unless_its_variables_differ():
    traces = []
    for shift in (1, 1, 1, 2):
        assert_array_equal(rw.launch(lambda x: traces.append(None) or x + shift, X), X + shift)  # noqa: B023
    assert len(traces) == 2


def test_counts_and_columns_widen_for_the_longest_rows():
    def lane_dtypes(length):
        program = trace(lambda x: (x.argmax(), np.count_nonzero(x)), (Input(Role.ELEMENT, "float32"),), {}, length)
        return {node.dtype for node in ir.walk(program.roots) if isinstance(node, ir.Index | ir.State)} - {"float32"}

    assert (lane_dtypes(LONG_ROW - 1), lane_dtypes(LONG_ROW)) == ({"int32"}, {"int64"})


def test_threads_trace_at_once():
    together = threading.Barrier(4)

    def work(number):
        def body(x):
            y = x[1:] * np.full(3, number)
            together.wait(30)
            return y - y.mean() if number % 2 else y.sum()

        return rw.launch(body, X)

    with ThreadPoolExecutor(4) as pool:
        for number, result in enumerate(pool.map(work, range(4))):
            y = X[:, 1:] * number
            assert_allclose(result, y - y.mean(1, keepdims=True) if number % 2 else y.sum(1))


def test_a_body_of_thousands_of_steps():
    def body(x):
        for step in range(2000):
            x = x * 0.999 + step % 3
        return x[1:] - x[x.argmax()]

    assert_allclose(rw.launch(body, X), [body(row) for row in X])


@pytest.mark.parametrize("step", [lambda x: x - x.mean(), lambda x: x * x[0], lambda x: x + x[::-1]])
def test_the_work_of_tracing_is_linear_in_the_steps(step, monkeypatch):
    def operations(steps):
        def body(x):
            for _ in range(steps):
                x = step(x)
            return x

        charges = []
        monkeypatch.setattr(tape.Tape, "charge", lambda self, count=1: charges.append(count))
        trace(body, (Input(Role.ELEMENT, "float32"),), {}, 9)
        return sum(charges)

    assert operations(200) < 2.1 * operations(100)


def endless(x):
    while True:
        x = x + 1


def endless_recursion(x):
    return endless_recursion(x + 1)


def ever_wider(x):
    while True:
        x = np.concatenate([x, x[::-1]])[1:]


def ever_more_constants(x):
    for step in range(10**9):
        x = x + np.full(len(x), step)


def test_an_endless_body_stops_at_the_limit():
    with pytest.raises(rw.TraceError, match=rf"{re.escape(__file__)}:\d+: this loop never ends"):
        rw.launch(endless, X)
    with pytest.raises(rw.TraceError, match="limit of 120,000 operations"):
        rw.launch(unrolled(endless), X)
    with pytest.raises(rw.TraceError, match="recurses"):
        rw.launch(endless_recursion, X)


@pytest.mark.parametrize("body", [endless, ever_wider, ever_more_constants])
def test_the_limit_bounds_memory(body, monkeypatch):
    monkeypatch.setattr(tape, "MAX_OPERATIONS", 2000)
    monkeypatch.setattr(tape, "MAX_CAPTURED_BYTES", 2 << 20)
    x = np.zeros(5000)
    tracemalloc.start()
    try:
        with pytest.raises(rw.TraceError, match="limit"):
            rw.launch(unrolled(body), x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * 3000
