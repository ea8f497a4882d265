"""Calling a kernel: axes, argument roles, the structure of results, and `out=`."""

from __future__ import annotations

import pickle
import sys
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowwise as rw

X = np.random.default_rng(0).normal(size=(3, 4, 5))
Pair = namedtuple("Pair", "total centred")


@rw.kernel
def centre(x):
    """Subtracts the mean."""
    return x - x.mean()


@rw.kernel
def pair(x):
    return Pair(x.sum(), x - x.mean())


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 0), (1, 2), (0, 1, 2), (), None, np.int64(1)])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_axes(axis, keepdims, order):
    total, centred = pair(np.asarray(X, order=order), axis=axis, keepdims=keepdims)
    assert_allclose(total, X.sum(axis, keepdims=keepdims), strict=True)
    assert_allclose(centred, X - X.mean(axis, keepdims=True), strict=True)
    assert centred.flags[f"{order}_CONTIGUOUS"]


@pytest.mark.parametrize("axis", [(0, 2), (2, 0)])
@pytest.mark.parametrize("order", "CF")
def test_a_row_over_several_axes_is_their_c_order_flattening(axis, order):
    column, rolled = rw.launch(lambda x: (x.argmax(), np.roll(x, 1)), np.asarray(X, order=order), axis=axis)
    rows = X.transpose(1, 0, 2).reshape(4, 15)
    assert_array_equal(column, rows.argmax(1))
    assert_array_equal(rolled, np.roll(rows, 1, 1).reshape(4, 3, 5).transpose(1, 0, 2))


def test_results_keep_the_structure_that_the_body_returns():
    assert type(pair(X)) is Pair
    assert type(rw.launch(lambda x: (x.max(),), X)) is tuple
    named = rw.launch(lambda x: {"z": x.max(), "a": 7, 3: x > 0}, X)
    assert list(named) == ["z", "a", 3]
    assert_array_equal(named["a"], np.full((3, 4), 7), strict=True)


def test_results_are_fresh_plain_and_native():
    assert not np.shares_memory(rw.launch(lambda x: x, X), X)
    assert centre(X.astype(">f8")).dtype.isnative
    assert type(centre([[1, 2], [3, 5]])) is np.ndarray
    assert type(rw.launch(np.sum, [1, 2])) is np.int64
    first, second = rw.launch(lambda x: (x + 1, x + 1), X)
    assert not np.shares_memory(first, second)
    assert_array_equal(first, second)


def test_num_phases_names_the_shape_of_the_body():
    assert_allclose(rw.launch[1](lambda x: (x - x.mean()).max(), X), centre(X).max(-1))
    for num_phases in (2, 9):
        assert_array_equal(rw.launch[num_phases](centre.body, X), centre(X))
    assert centre.explain(X).num_phases == 2


def test_a_kernel_looks_like_its_body_and_pickles():
    assert (centre.__name__, centre.__doc__) == ("centre", "Subtracts the mean.")
    assert_allclose(centre.body(X[0, 0]), centre(X)[0, 0])
    assert pickle.loads(pickle.dumps(centre)) is centre
    assert pickle.loads(pickle.dumps(rw.softmax)) is rw.softmax


@pytest.mark.parametrize("shape", [(3, 4, 5), (4, 5), (4, 1), (3, 1, 5), (1, 1, 1)])
def test_an_array_is_broadcast_to_the_primary(shape):
    y = np.random.default_rng(1).normal(size=shape)
    dot, total = rw.launch(lambda x, y: (x @ y, y.sum()), X, y, axis=1)
    assert_allclose(dot, (X * y).sum(1))
    assert_allclose(total, np.broadcast_to(y, X.shape).sum(1))


def test_per_column_and_per_row():
    def body(x, w: rw.PerColumn, *, offset: rw.PerRow | None = None):
        return x * w if offset is None else x * w + offset

    w, offset = np.arange(4.0), np.arange(15.0).reshape(3, 5)
    assert_array_equal(rw.launch(body, X, w, axis=1), X * w[:, None])
    assert_array_equal(rw.launch(body, X, w, offset=offset, axis=1), X * w[:, None] + offset[:, None])
    assert_array_equal(rw.launch(body, X, offset=offset[0], w=list(w), axis=1), X * w[:, None] + offset[0])
    assert_array_equal(rw.launch(body, X, offset, offset=w, axis=(2, 0)), X * offset[:, None] + w[:, None])
    assert_array_equal(rw.launch(body, X, 2.0, offset=3, axis=1), X * 2 + 3)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_annotations_that_name_what_only_a_type_checker_imports():
    namespace = {"rw": rw}
    source = "def body(x: NDArray, scale: rw.PerRow, shift: PerRow | None) -> NDArray: return x * scale + shift"
    exec(compile(source, "<body>", "exec", dont_inherit=True), namespace)
    x, each = np.ones((2, 2)), np.array([1.0, 2.0])
    assert rw.kernel(namespace["body"])(x, each, each).tolist() == [[2, 2], [4, 4]]


def test_annotations_as_objects_and_under_other_names():
    def body(x, w, n):
        return x * w * len(range(int(n)))

    for written in ({"w": rw.PerColumn | None, "n": rw.Static}, {"w": "Optional[PerColumn]", "n": "Static"}):
        body.__annotations__ = written
        assert_array_equal(rw.kernel(body)(X, np.arange(3.0), 2.0, axis=0), X * np.arange(3.0)[:, None, None] * 2)


def test_defaults_keywords_and_starred_arguments():
    def body(x, *others, scale=2.0, shift=X, **named):
        return (x + sum(others) - named["y"]) * scale + shift

    assert_allclose(rw.launch(body, X, X, 1.0, y=X * 3), (1 - X) * 2 + X)
    assert_allclose(rw.launch(body, X, y=1.0, scale=3.0, shift=0), (X - 1) * 3)
    assert_array_equal(rw.kernel(lambda x, y: x - y)(y=X, x=2 * X), X)


def test_a_bodys_own_axis_goes_by_position():
    assert_allclose(rw.launch(lambda x, axis, target: x.sum() * axis + target, X, 3, 1.0, axis=0), X.sum(0) * 3 + 1)


def test_static_arguments_steer_python():
    def body(x, rounds, mode, function, dtype, pair):
        for _ in range(rounds):
            x = function(x) if mode == "apply" else x + pair[1]
        return x.astype(dtype)

    assert_allclose(rw.launch(body, X, 2, "apply", np.abs, np.float32, None), np.abs(X).astype(np.float32), strict=True)
    assert_array_equal(rw.launch(body, X, 1, "add", None, np.dtype(int), (0, 9)), (X + 9).astype(int), strict=True)


def test_out_has_the_structure_of_the_result_and_is_returned():
    out = Pair(np.empty((3, 4)), np.empty((5, 4, 3), np.float32).T)
    assert pair(X, out=out) is out
    assert_allclose(out.total, X.sum(-1))
    assert_array_equal(out.centred, centre(X).astype(np.float32))
    named = {"low": np.empty((3, 4, 1)), "high": np.empty((3, 4, 1))}
    assert rw.launch(lambda x: {"high": x.max(), "low": x.min()}, X, out=named, keepdims=True) is named
    assert_array_equal(named["low"], X.min(-1, keepdims=True))
    scalar = np.empty(())
    assert rw.max(X, out=scalar) is scalar
    assert scalar == X.max()


def test_out_casts_what_the_result_would_be():
    small = np.int8([[100, -100]])
    assert rw.launch(lambda x: x + x, small, out=np.empty((1, 2), np.int64)).tolist() == [[-56, 56]]
    assert rw.launch(lambda x: x > 0, small, out=np.empty((1, 2), np.float16)).tolist() == [[1, 0]]
    third = rw.launch(lambda x: (x / 3).astype(np.float16), [1.0], out=np.empty(1))
    assert third == np.float16(1 / 3)
