"""Steps on bytes and 16-bit integers compute in lanes of that width where they can, and give NumPy's results."""

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import caches_of
from support.guarded import Guarded, guarded_copy
from support.tiers import threads

import rowwise as rw

INTEGERS = ("uint8", "int8", "uint16", "int16")


def arithmetic(x, y):
    return (
        x + y,
        x * y - 3,
        -x,
        ~x ^ y,
        np.abs(x),
        np.maximum(x - y, y),
        np.minimum(x, 9),
        np.where(x < y, x & 5, y | 2),
    )


def comparisons(x, y):
    return x == y, x <= y, x + y > 100, (x * y).astype(bool), (x != 7) + x, x.astype(np.int8) < 0


def quotients_and_shifts(x, y):
    return x // 7, x % 7, x // 1, x // 127, x % 100, x // 4, x << 3, x << y, x >> y, x >> (y & 15)


def logic(x, y):
    return x + y, x * y, ~x, x ^ y, x == y, x < y, np.where(x, y, ~y), x.astype(np.uint8) * 255


def widening(x, y):
    total = x.astype(np.int16) + y
    return (total // 2).astype(x.dtype), total, total.astype(np.uint8) > 9, np.abs(total).astype(np.int8) >> 1


def beyond_the_lanes(x, y):
    return (x.astype(np.int32) + y) > 200, x + y


def mixed_signs(x, y):
    return x < y.astype(np.int8), x + y


def extremes(x):
    return x.max(), x.min(), x.any(), x.all(), (x > 100).any(), (~x).max()


def values(shape, dtype, seed=0):
    size = np.dtype(dtype).itemsize
    bits = np.random.default_rng(seed).integers(0, 2 if dtype == "bool" else 256, (*shape, size), np.uint8)
    return bits.view(dtype)[..., 0]


def pairs(dtype):
    """Every two bytes; of wider integers, every value beside an edge case or a random one."""
    if np.dtype(dtype).itemsize == 1:
        return (np.indices((256, 256)) % (2 if dtype == "bool" else 256)).astype(dtype)
    x, y = np.arange(2**16).astype(dtype).reshape(256, 256), values((256, 256), dtype).copy()
    y[:, ::2] = np.random.default_rng(1).choice([*range(-2, 19), 2**15 - 1, 2**15], (256, 128)).astype(dtype)
    return x, y


def checked(kernel, *args, is_packed=True, **options):
    kernel.compile(*args, **options)
    assert ("const ru" in kernel.explain(*args, **options).source) == is_packed
    return kernel(*args, **options)


@pytest.mark.parametrize(
    ("body", "dtype"),
    [(body, dtype) for body in (arithmetic, comparisons, quotients_and_shifts) for dtype in INTEGERS]
    + [(logic, "bool"), (widening, "uint8"), (widening, "int8")],
)
def test_every_op_gives_numpys_result(body, dtype):
    x, y = pairs(dtype)
    assert_same_bits(checked(rw.kernel(body), x, y), body(x, y))


@pytest.mark.parametrize("body", [beyond_the_lanes, mixed_signs])
def test_values_that_do_not_fit_stay_in_wide_lanes(body):
    x, y = pairs("uint8")
    assert_same_bits(checked(rw.kernel(body), x, y, is_packed=False), body(x, y))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("order", "CF")
def test_lines_of_any_length_in_place(dtype, order):
    kernel = rw.kernel(lambda x: x * 3 + 1)
    for length in (*range(33, 36), 63, 64, 65, 127, 128, 129, 1000):
        shape, strides = ((37, length), (length + 3, 1)) if order == "C" else ((length, 37), (1, length + 3))
        x, guarded = values(shape, dtype), Guarded(shape, dtype, strides)
        guarded.array[...] = x
        checked(kernel, guarded.array, out=guarded.array)
        assert_same_bits(guarded.array, x * 3 + 1)
        assert guarded.only_the_array_was_written()


@pytest.mark.parametrize("gap", [0, 1])
def test_results_that_bypass_the_cache(gap, tmp_path):
    kernel = rw.kernel(lambda x: x + 1)
    with caches_of(kernel, tmp_path, (4, 8, 16)):
        for length in (2**19, 2**19 + 5):
            x, out = values((length,), "uint8"), Guarded((length,), "uint8", (1,), "start", gap)
            assert_same_bits(checked(kernel, x, out=out.array), x + 1)
            assert out.only_the_array_was_written()


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_value_for_a_whole_row_may_or_may_not_fit(dtype):
    @rw.kernel
    def above(x, limit: rw.PerRow):
        return x > limit, x - x.min()

    x = values((40, 100), dtype)
    for limits in (np.arange(40) * 3, np.arange(40) * 9 - 40, np.where(np.arange(40) == 39, 256, 5)):
        expected = x > limits[:, None], x - x.min(1, keepdims=True)
        assert_same_bits(checked(above, x, limits.astype(np.int32)), expected)


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_folds_find_an_extreme_wherever_it_lies(dtype):
    kernel = rw.kernel(extremes)
    odd_ones = (False, True) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for (rows, length), odd in [(shape, odd) for shape in ((70, 67), (131, 130), (67, 4)) for odd in odd_ones]:
        x = np.full((rows, length), not odd) if dtype == "bool" else (values((rows, length), dtype) & 63) + 1
        x[np.arange(length) % rows, np.arange(length)] = odd
        for each in map(guarded_copy, (x, np.asfortranarray(x))):
            found = checked(kernel, each, is_packed=length > 32 or not each.flags.c_contiguous)
            assert_same_bits(found, tuple(map(np.array, zip(*map(extremes, x), strict=True))))


@pytest.mark.parametrize(("shape", "axis"), [((1, 300_007), 1), ((5003, 70), 0), ((41, 9001), 0)])
def test_folds_of_many_tiles_on_threads(shape, axis):
    kernel = rw.kernel(lambda x: (x.min(), x.max()))
    x = (np.random.default_rng(0).normal(size=shape) * 20).astype(np.int8)
    with threads(3):
        assert_same_bits(checked(kernel, x, axis=axis), (x.min(axis), x.max(axis)))
