"""A call whose rows' ends make no difference runs as one long row, and gives the same bits."""

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import planned
from support.tiers import threads

import rowwise as rw


@rw.kernel
def scaled(x, y, factor):
    return x * factor + y, x < y


def is_one_row(kernel, *args, **options):
    return planned(kernel, *args, **options).tables.header["row_count"] == 1


def values(*shape, dtype="float32"):
    return (np.random.default_rng(shape).normal(size=shape) * 50).astype(dtype)


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2)], ids=str)
@pytest.mark.parametrize(
    ("view", "other_view", "is_joined"),
    [
        (lambda x: x, lambda y: y, True),
        (lambda x: x.T, lambda y: y.T, True),
        (lambda x: x[::-1, ::-1, ::-1], lambda y: y, True),
        (lambda x: x[..., ::2], lambda y: y[:1, :1, :1], True),
        (lambda x: x, np.asfortranarray, False),
        (lambda x: x, lambda y: y[:, :1], False),
        (lambda x: x[:, 1:], lambda y: y[:, 1:], False),
    ],
)
def test_an_elementwise_body(view, other_view, is_joined, axis):
    x, y = view(values(14, 14, 14)), other_view(values(14, 14, 14)[::-1].copy())
    assert is_one_row(scaled, x, y, 0.5, axis=axis) == is_joined
    assert_same_bits(scaled(x, y, 0.5, axis=axis), (x * 0.5 + y, x < y))


@pytest.mark.parametrize(
    "body", [lambda x: x + len(x), lambda x: x + np.arange(len(x)), lambda x: x[::-1] + x, lambda x: x - x.max()]
)
def test_a_body_that_knows_its_row_keeps_it(body):
    x = values(300, 7)
    assert_same_bits(rw.kernel(body)(x), np.array([body(row) for row in x]))


def test_threads_share_the_row():
    x, y = values(20_001, 5), values(5, 20_001).reshape(-1, 5)
    with threads(3):
        assert_same_bits(scaled(x, y, 0.5), (x * 0.5 + y, x < y))


def test_shapes_that_vary():
    for rows in range(400, 440):
        x = values(rows, 3 + rows % 4)
        assert_same_bits(scaled(x, -x, 0.5), (x * 0.5 - x, x < -x))
        column = values(3 * rows, 1)
        assert_same_bits(rw.max(column, axis=1), column[:, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8", "bool"])
@pytest.mark.parametrize(
    "name",
    ["sum", "mean", "max", "any", "argmin", "min_and_max", "count_nonzero", "prod", "nanprod", "mean_of_squares"],
)
def test_rows_of_one_column_give_the_bits_that_they_give_among_few(name, dtype):
    function, x = getattr(rw, name), values(2**15 + 3, 1, dtype=dtype)
    if x.dtype.kind == "f":
        x[:5, 0] = np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max
    assert is_one_row(function, x, axis=1)
    for keepdims in (False, True):
        found, expected = (function(each, axis=1, keepdims=keepdims) for each in (x, x[:200]))
        assert_same_bits(tuple(each[:200] for each in found) if isinstance(found, tuple) else found[:200], expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8", "bool"])
@pytest.mark.parametrize("name", ["sort", "argsort", "top_k", "move_median", "median"])
def test_one_column_is_in_order_already(name, dtype):
    function, x = getattr(rw, name), values(2**16 + 6, 1, dtype=dtype)[::2]
    if x.dtype.kind == "f":
        x[:5, 0] = np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max
    args = (1,) if name in ("top_k", "move_median") else ()
    assert is_one_row(function, x, *args, axis=1)
    found, few = (function(each, *args, axis=1) for each in (x, x[:200]))
    if name == "top_k":
        assert not found.indices.any()
        found, few = found.values, few.values
    assert_same_bits(found[:200], few)
    np.testing.assert_array_equal(found.reshape(x.shape), np.zeros(x.shape) if name == "argsort" else x)


@pytest.mark.parametrize(
    "body",
    [
        lambda x, table: np.sort(np.concatenate([x, -x]))[:1],
        lambda x, table: np.sort(x)[0] + table[np.argsort(x)],
        lambda x, table: np.cumsum(np.concatenate([x > 0, x < 9]))[1:],
        lambda x, table: np.roll(np.sort(x), 1) + np.cumsum(x > 0),
    ],
)
def test_rows_of_one_column_that_make_longer_ones(body):
    x, table = values(2**15 + 3, 1), np.float32([5, 6, 7])
    found = rw.launch(lambda row: body(row, table), x)
    np.testing.assert_array_equal(found[::97], [body(row, table) for row in x[::97]])


def test_rows_of_one_column_with_arguments_of_every_role():
    @rw.kernel
    def total(x, weight: rw.PerColumn, shift: rw.PerRow):
        return (x * weight).sum() + shift, x * len(x)

    x, weight, shift = values(30, 1, 70), np.float32([3]), values(30, 70)
    assert is_one_row(total, x, weight, shift, axis=1)
    assert_same_bits(total(x, weight, shift, axis=1), (x[:, 0] * 3 + shift, x))


def test_rows_of_one_column_are_still_checked():
    x = values(5000, 1)
    x[4321] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        rw.nanargmax(x, axis=1)
