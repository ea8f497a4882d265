"""A call that is spelled like a recent one skips the dispatcher. It must never get that call's answer by mistake."""

import itertools
from typing import NamedTuple
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget
from support.oracle import leaves

import rowwise as rw
from rowwise.dispatch.kernels import Kernel

X = np.arange(1, 37, dtype=np.float32).reshape(6, 6) ** 1.5


@rw.kernel
def scaled(x, factor=2.0, offset=1.0):
    return x * factor + offset - x[0]


@rw.kernel
def static_scaled(x, factor: rw.Static):
    return x * factor


@rw.kernel
def chosen(x, how):
    """Its result shows both the type and the value of `how`."""
    return x.sum() + sum(map(ord, repr(how)))


@rw.kernel
def with_roles(x, column: rw.PerColumn, row: rw.PerRow):
    return x * column + row


class Both(NamedTuple):
    total: np.ndarray
    reverse: np.ndarray


@rw.kernel
def both(x):
    return Both(x.sum(), x[::-1])


def call(*args, **kwargs):
    return args, kwargs


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def types_in(result):
    return [type(result), *map(type, leaves(result))]


WIDE = np.tile(X, 2)
SCALARS = [0.0, -0.0, 3.5, np.nan, 1e300, 3, True, np.float32(0.1), np.float64(0.1), np.float16(7), np.int8(-3)]
SCALARS += [np.uint64(2**63), np.True_, ml_dtypes.bfloat16(1.5), np.array(2.5), np.array(2.5, ">f4"), np.array(4)]
# Within a family, the calls are as alike as calls can be, and differ in what they return.
FAMILIES = {
    "values": (scaled, [call(X), call(X + 1), call(unaligned(-X)), call(X.tolist())]),
    "dtypes": (scaled, [call(X.view(dtype)) for dtype in ("f4", ">f4", "i4", "u4", ">i4")]),
    "strides": (scaled, [call(each) for each in (X, X.T, X[::-1], X[:, ::-1], WIDE[:, ::2], WIDE[:, 3:9])]),
    "shapes": (
        scaled,
        [call(each) for each in (X, X[:5], X[:, :5], X[None], X.ravel(), X[:0], X[0, 0], 2.0, 3.0, 4, 5)],
    ),
    "scalars": (scaled, [call(X, each, -0.0) for each in SCALARS]),
    "keywords": (
        scaled,
        [call(X, 3.0), call(X, offset=3.0), call(X, factor=3.0, offset=5.0), call(X, offset=3.0, factor=5.0)],
    ),
    "static floats": (
        static_scaled,
        [call(X, each) for each in (0.0, -0.0, 2.0, np.nan, np.float32(3), np.float32(4))],
    ),
    "static arrays": (static_scaled, [call(X, each) for each in (X[0], X[1], np.array(2.0), np.array(3.0))]),
    "static values": (chosen, [call(X, each) for each in (1, True, 0, -1, 2**64, 2**65, None, "a", "b", float, int)]),
    "static tuples": (
        chosen,
        [call(X, each) for each in ((), ((),), (1, (2,)), ((1,), 2), (0.5,), (1.5,), (np.int8(1),), (np.int8(2),))],
    ),
    "static dtypes": (
        rw.sum,
        [call(X, 0, each) for each in (None, "f8", "i4", np.float16, np.dtype("f8"), np.dtype("i8"))],
    ),
    "axes": (
        rw.sum,
        [call(X, axis=each) for each in (0, 1, None, (0,), (), np.int64(0), np.int64(1), np.array(0), np.array(1))],
    ),
    "keepdims": (rw.sum, [call(X, 0, keepdims=each) for each in (False, True, np.False_, np.True_)]),
    "roles": (
        with_roles,
        [call(X, *pair) for pair in itertools.product((X[0], X[:, 1], 2.0, 3.0), (X[1], 1, 2, 0.5, 1.5))],
    ),
    "broadcast primary": (rw.logsumexp, [call(a, b=X) for a in (X[0] / 9, X[1] / 9, 1.0, 2.0, 1, 2)]),
    "weights": (rw.average, [call(X, axes, each) for axes in ((0, 1), (1, 0)) for each in (X, X + 5)]),
    "options": (rw.var, [call(X, ddof=each) for each in (0, 1, 0.5, 1.5)]),
    "structures": (both, [call(X), call(-X), call(X[0]), call(X[1])]),
}


@pytest.fixture(autouse=True)
def _no_dispatching_to_fuse(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


@pytest.mark.filterwarnings("ignore:the body is traced again")
@pytest.mark.parametrize("family", FAMILIES)
def test_no_call_gets_the_answer_of_a_similar_one(family):
    kernel, calls = FAMILIES[family]
    expected = [forget(kernel)(*args, **kwargs) for args, kwargs in calls]
    for order in itertools.permutations(range(len(calls)), 2):
        for number in (*order, order[1]):
            args, kwargs = calls[number]
            result = kernel(*args, **kwargs)
            assert types_in(result) == types_in(expected[number])
            assert_same_bits(result, expected[number], f"call {number} of {order}")


@mock.patch.object(Kernel, "_dispatch", autospec=True, side_effect=Kernel._dispatch)
def test_a_repeated_call_is_not_dispatched(dispatches):
    forget(scaled)
    for factor in (1.0, 2.0, 3.0):
        x = X + factor
        np.testing.assert_array_equal(scaled(x, factor, offset=0.0, out=np.empty_like(X)), x * factor - x[:, :1])
    assert dispatches.call_count == 1


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "f2"])
def test_out_is_the_one_given_this_time(dtype):
    expected = scaled(X).astype(dtype)
    for order in "CCFFC":
        out = np.zeros(X.shape, dtype, order)
        assert scaled(X, out=out) is out
        np.testing.assert_array_equal(out, expected)
    assert scaled(X, out=None) is not out


@pytest.mark.parametrize("shift", [-6, -1, 0, 1, 35])
def test_an_out_that_overlaps_only_this_time(shift):
    expected = both(X)
    both(X.copy(), out=(np.empty(6, np.float32), np.empty_like(X)))
    memory = np.zeros(3 * X.size, np.float32)
    x, out = (memory[start : start + X.size].reshape(X.shape) for start in (X.size, X.size + shift))
    x[...] = X
    assert_same_bits(both(x, out=(np.empty(6, np.float32), out)), expected)
    x[...] = X
    assert_same_bits(both(x, out=(x[5], np.empty_like(X))), expected)


@pytest.mark.parametrize("out_first", [False, True])
def test_an_out_that_is_one_input_and_then_another(out_first):
    kernel = rw.kernel(lambda x, y: (x - x.mean() + y[::-1], x * 2))

    def call(x, y, out):
        kwargs = {"out": (out, np.empty_like(X)), "x": x, "y": y}
        return kernel(**dict(kwargs.items() if out_first else reversed(kwargs.items())))[0]

    expected = kernel(X, X + 1)[0]
    for overwritten in (0, 0, 1, 1, 2, 0):
        arrays = X.copy(), X + 1, np.empty_like(X)
        assert_same_bits(call(*arrays[:2], arrays[overwritten]), expected)


def test_a_repeated_call_in_place_is_not_dispatched():
    x = X.copy()
    rw.softmax(x, out=x)
    x[...] = X
    with mock.patch.object(Kernel, "_dispatch", side_effect=AssertionError):
        assert rw.softmax(x, out=x) is x
    assert_same_bits(x, rw.softmax(X))


def test_an_out_that_overlaps_a_default():
    default = X[0].copy()
    kernel = rw.kernel(lambda x, weight=default: x * weight[::-1])
    expected = kernel(X[1], out=np.empty(6, np.float32))
    assert_same_bits(kernel(X[1], out=default), expected)


def test_an_out_that_is_refused_only_this_time():
    totals, out = np.zeros(6, np.float32), np.zeros_like(X)
    both(X, out=(totals.copy(), out.copy()))
    with pytest.raises(ValueError, match="overlap"):
        both(X, out=(out[2], out))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        both(X, out=(totals, out))
    assert not out.any()
    assert not totals.any()


def test_a_subclass_is_not_taken_for_a_plain_array():
    scaled(X)
    with pytest.raises(TypeError, match="masked"):
        scaled(np.ma.masked_greater(X, 3))


def test_an_index_is_checked_on_every_call():
    labels = np.arange(6)
    expected = rw.cross_entropy(X, labels)
    with pytest.raises(IndexError):
        rw.cross_entropy(X, labels + 1)
    assert_same_bits(rw.cross_entropy(X, labels), expected)


def test_a_rebound_variable_is_seen():
    shift = 1
    kernel = rw.kernel(lambda x: x + shift)
    for shift in (1, 1, 2, 2.5, 1):
        np.testing.assert_array_equal(kernel(X), X + shift)


def test_calls_too_large_to_remember():
    def deep(ndim, last):
        return X[0, :last].reshape((1,) * (ndim - 1) + (last,))

    total = rw.kernel(lambda *rows: sum(rows))
    for count, ndim, last in itertools.product((2, 30, 60), (1, 60), (5, 6, 5)):
        assert_same_bits(total(*[deep(ndim, last)] * count), sum([deep(ndim, last)] * count))
