"""Misuse raises an error that gives the user's line, the fault, and what to write instead."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import rowwise as rw

needs_long_double = pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="it is float64 here")
X = np.arange(300.0).reshape(3, 100)


class Total(rw.ReduceOp):
    def __init__(self, **methods):
        vars(self).update(methods)

    def identity(self, dtype):
        return (0,)

    def lift(self, x, index):
        return (x,)

    def join(self, a, b):
        return (a[0] + b[0],)


IN_A_BODY = [
    (lambda x: 0 < x < 1, ValueError, "ambiguous"),
    (lambda x: x[:: x.argmax()].sum(), rw.TraceError, "step"),
    (lambda x: x[: x.sum()].sum(), TypeError, "integers"),
    (lambda x: np.zeros_like(x, shape=x.sum().astype(int)).sum(), rw.TraceError, "Give it a limit"),
    (lambda x: np.argwhere(x > 0) + 1, rw.TraceError, "flatnonzero"),
    (lambda x: scipy.special.airy(x), rw.TraceError, "airy.*outside the body"),
    (lambda x: np.fft.fft(x), rw.TraceError, "np.fft.fft"),
    (lambda x: x[x > 0], rw.TraceError, "pad it"),
    (lambda x: np.where(x > 0), rw.TraceError, "pad it"),
    (lambda x: x[:, 0], rw.TraceError, "one dimension"),
    (lambda x: x.sum()[0], rw.TraceError, "one number"),
    (lambda x: x.sum(axis=1), rw.TraceError, "pass it to the call"),
    (lambda x: rw.softmax(x, axis=1), rw.TraceError, "leave out axis"),
    (lambda x: np.modf(x, out=(None, x)), rw.TraceError, "assign the result"),
    (lambda x: np.exp(x, out=rw.index(x)), TypeError, "in place"),
    (lambda x: np.exp(x, out=x, where=x), TypeError, "!= 0"),
    (lambda x: np.pad(x, 1, "linear_ramp"), rw.TraceError, "mode= of np.pad"),
    (lambda x: np.logaddexp.reduce(x), rw.TraceError, "rw.ReduceOp"),
    (lambda x: f"{x} has the mean {x.mean():.2f}", rw.TraceError, "returns text"),
    (lambda x: np.sqrt(x, where=x > 0), rw.TraceError, "np.where"),
    (lambda x: np.zeros_like(x, subok=False), rw.TraceError, "zeros_like.*subok"),
    (lambda x: np.spacing(x.astype(np.float16)), rw.TraceError, "float32"),
    (lambda x: x * 1j, TypeError, "complex"),
    pytest.param(lambda x: x.astype(np.longdouble), TypeError, "float64", marks=needs_long_double),
    (lambda x: x & 1, TypeError, "integers"),
    (lambda x: -(x > 0), TypeError, "~"),
    (lambda x: np.sum(x, where=x), TypeError, "!= 0"),
    (lambda x: rw.index(x).__iadd__(0.5), TypeError, "in place"),
    (lambda x: x.astype(np.uint8) + 300, OverflowError, "astype"),
    (lambda x: rw.index(x) ** -1, ValueError, "float"),
    (lambda x: x + x[1:], ValueError, "99 and 100"),
    (lambda x: x @ x[:1], ValueError, "one length"),
    (lambda x: np.max(x, where=x > 0), ValueError, "initial="),
    (lambda x: x[:0].max(), ValueError, "zero-size"),
    (lambda x: x[100], IndexError, "out of bounds"),
    (lambda x: x[:5][5], IndexError, "out of bounds"),
    (lambda x: x[x.sum()], IndexError, "astype"),
    (lambda x: x.emit(x), rw.TraceError, "elementwise"),
    (lambda x: rw.once((x.sum(), x)), rw.TraceError, "per-row"),
    (lambda x: rw.reduce(x, rw.ReduceSum()) + 1, rw.TraceError, "pjoin"),
    (lambda x: rw.reduce(x, rw.ArgMax()).index, rw.TraceError, "pjoin"),
    (lambda x: rw.reduce(x, Total())[0], rw.TraceError, "pjoin"),
    (lambda x: x.emit(rw.reduce(x, Total())), rw.TraceError, "pjoin"),
    (lambda x: rw.pjoin(x.sum()), rw.TraceError, "joined already"),
    (lambda x: x.reduce(rw.ReduceSum), rw.TraceError, r"ReduceSum\(\)"),
    (lambda x: x.reduce(rw.ReduceOp()), rw.TraceError, "must define identity"),
    (lambda x: x.reduce(Total(identity=lambda dtype: 0)), rw.TraceError, r"\(value,\)"),
    (lambda x: x.reduce(Total(lift=lambda x, index: (x, x))), rw.TraceError, "2 fields"),
    (lambda x: x.reduce(Total(join=lambda a, b: (a[0] + b[0] * x[0],))), rw.TraceError, "lift or finish"),
    (lambda x: x.reduce(Total(join=lambda a, b: (x[a[0].astype(int)],))), rw.TraceError, "running state"),
    (lambda x: x.reduce(Total(accumulate=lambda s, x, index: ((s[0] + x).sum(),))), rw.TraceError, "running state"),
    (lambda x: rw.strided_load(x, 0, x.argmax()), rw.TraceError, "static"),
    (lambda x: rw.index(x.sum()), rw.TraceError, "per-element"),
]


@pytest.mark.parametrize(("body", "error", "advice"), IN_A_BODY)
def test_a_fault_in_a_body(body, error, advice):
    with pytest.raises(error, match=advice) as raised:
        rw.launch(body, X)
    assert f"{__file__}:{body.__code__.co_firstlineno}" in str(raised.value)


def per_column(x, w: rw.PerColumn):
    return x * w


def per_row(x, s: rw.PerRow):
    return x * s


IN_A_CALL = [
    (lambda: rw.launch[1](lambda x: x, X), rw.TraceError, r"num_phases.*launch\[2\]"),
    (lambda: rw.launch[2](lambda x: x.sum(), X), rw.TraceError, r"num_phases.*launch\[1\]"),
    (lambda: rw.launch[0], ValueError, "num_phases"),
    (lambda: rw.launch(X, X), TypeError, "function of one row"),
    (lambda: rw.launch(lambda x: None, X), rw.TraceError, "returns None"),
    (lambda: rw.launch(lambda x: (), X), rw.TraceError, "returns nothing"),
    (lambda: rw.launch(lambda x: (x, (x, x)), X), rw.TraceError, "flat"),
    (lambda: rw.launch(lambda x: rw.reduce(x, rw.ReduceSum()), X), rw.TraceError, "pjoin"),
    (lambda: rw.launch(lambda x: x[1:], X, axis=None), rw.TraceError, "exactly one axis"),
    (lambda: rw.launch(lambda x: x, X, 1), TypeError, "too many"),
    (lambda: rw.launch(lambda x, axis: x, X, axis=0), TypeError, "by position"),
    (lambda: rw.launch(lambda x, y: x, X, {1, 2}), TypeError, "part of a trace"),
    (lambda: rw.launch(lambda x, y: x, X[:2], X), ValueError, "must broadcast"),
    (lambda: rw.launch(lambda x, y: x, X, X[0], axis=0), ValueError, "PerColumn.*PerRow"),
    (lambda: rw.launch(per_column, X, np.ones(3)), ValueError, r"'w'.*\(100,\)"),
    (lambda: rw.launch(per_row, X, np.ones(100)), ValueError, r"'s'.*\(3,\)"),
    (lambda: rw.sum(X, axis=2), np.exceptions.AxisError, "from -2 to 1"),
    (lambda: rw.sum(X, axis=(1, -1)), ValueError, "twice"),
    (lambda: rw.sum(X, axis=1.0), TypeError, "axis must be"),
    (lambda: rw.sum(X, target="tpu"), ValueError, "'cpu', 'gpu' or None"),
    (lambda: rw.sum(X, dim="time"), TypeError, "xarray"),
    (lambda: rw.softmax(X, keepdims=True), TypeError, "not a reduction"),
    (lambda: rw.average(X, weights=X[0]), TypeError, "axis must be given"),
    (lambda: rw.cross_entropy(X, np.zeros(3)), TypeError, "integer class numbers"),
    (lambda: rw.quantize(X, np.int16), TypeError, "int8 or float8"),
    (lambda: rw.rms_norm_rope(X[:, 1:], None, 1.0, 0.0), ValueError, "even"),
    (lambda: rw.sum(np.ma.masked_less(X, 3)), TypeError, "where="),
    (lambda: rw.average(X, weights=np.ma.masked_less(X, 3)), TypeError, "where="),
    (lambda: rw.average(X, 1, scipy.sparse.csr_array(X)), TypeError, "toarray"),
    (lambda: rw.sum(X * 1j), TypeError, "imaginary"),
    (lambda: rw.launch(lambda x, y: x * y, X, 1j), TypeError, "imaginary"),
    (lambda: rw.sum(X.astype(object)), TypeError, "object"),
    pytest.param(lambda: rw.sum(X.astype(np.longdouble)), TypeError, "float64", marks=needs_long_double),
    (lambda: rw.max(np.zeros(3, "datetime64[s]")), TypeError, "int64"),
    (lambda: rw.max(["a", "b"]), TypeError, "not on"),
]


@pytest.mark.parametrize(("call", "error", "advice"), IN_A_CALL)
def test_a_fault_in_a_call(call, error, advice):
    with pytest.raises(error, match=advice) as raised:
        call()
    assert f"{__file__}:{call.__code__.co_firstlineno}" in str(raised.value)


def test_a_traced_value_cannot_outlive_or_leave_its_trace():
    kept = []
    rw.launch(lambda x: kept.append(x) or x, X)
    with pytest.raises(rw.TraceError, match="has ended"):
        kept[0] + 1
    with pytest.raises(rw.TraceError, match="trace"):
        rw.launch(lambda x: x + kept[0], X)
    with pytest.raises(rw.TraceError, match="as an argument"):
        rw.launch(lambda x: rw.launch(lambda y: y + x.sum(), X[0]), X)


def test_a_kernel_works_after_a_failed_trace():
    kernel = rw.kernel(lambda x, fails: x[x > 0] if fails else x + 1)
    with pytest.raises(rw.TraceError):
        kernel(X, True)
    np.testing.assert_array_equal(kernel(X, False), X + 1)
