"""What steps use where it lies: narrow dtypes, the spans of column maps, and an `out=` that is an input."""

import itertools
from contextlib import nullcontext

import ml_dtypes
import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import caches_of, forget, no_whole_steps, planned
from support.guarded import Guarded, guarded_copy
from support.tiers import threads

import rowwise as rw
from rowwise.cpu import target
from rowwise.ir.dtypes import COMPUTE_DTYPE_OF, NUMBERS, STORAGE_DTYPES

NARROW = [np.dtype(getattr(ml_dtypes, name, name)) for name in STORAGE_DTYPES if name not in NUMBERS]
PLACES = [("end", 0), ("start", 0), ("end", 1), ("start", 2), ("start", 20)]
TINY_CACHES = (1, 4, 16)

every_narrow_dtype = pytest.mark.parametrize("dtype", NARROW, ids=str)


@pytest.fixture(autouse=True)
def _fusing_at_once(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")


@rw.kernel
def copy(x):
    return x


@rw.kernel
def copy_both(x, y):
    return x, y


def random_values(shape, dtype):
    """Any bit pattern of the dtype, as stored and as widened."""
    bits = np.random.default_rng(shape).integers(0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), np.uint8)
    narrow = bits.view(dtype)[..., 0]
    with np.errstate(invalid="ignore"):
        return narrow, narrow.astype("uint32" if dtype.kind == "u" else COMPUTE_DTYPE_OF[dtype.name])


@every_narrow_dtype
@pytest.mark.parametrize("way", ["whole", "along", "across"])
def test_narrow_loads_and_stores(dtype, way):
    """One pair of arrays is widened and another narrowed, so that two faults cannot cancel."""
    axis = 0 if way == "across" else 1
    with no_whole_steps(copy_both) if way == "along" else nullcontext(forget(copy_both)):
        for length, place in zip([*range(33, 50), 1031], itertools.cycle(PLACES)):
            narrow, wide = random_values((3, length), dtype)
            narrowed = Guarded(narrow.shape, dtype, (length + length % 3, 1), *place)
            args, out = (guarded_copy(narrow, *place), wide), (np.empty_like(wide), narrowed.array)
            assert_same_bits(copy_both(*args, out=out, axis=axis), (wide, narrow), f"length {length} at {place}")
            assert narrowed.only_the_array_was_written()
            variant = planned(copy_both, *args, out=out, axis=axis).code.variant
            assert variant.narrow >= {0, 3}
            assert (variant.whole, variant.across) == (way == "whole", way == "across")


@every_narrow_dtype
def test_narrow_stores_that_bypass_the_cache(dtype, tmp_path):
    with caches_of(copy, tmp_path, TINY_CACHES), threads(1):
        for length, place in itertools.product((1024, 1031), PLACES):
            narrow, wide = random_values((67, length), dtype)
            out = Guarded(narrow.shape, dtype, (length, 1), *place)
            assert_same_bits(copy(wide, out=out.array), narrow, f"length {length} at {place}")
            assert out.only_the_array_was_written()
            code, _, tables = planned(copy, wide, out=out.array)
            assert 1 in code.variant.narrow
            assert tables.header["bypasses"]


def rotated(x, weight):
    half = len(x) // 2
    return x.max() * x + np.concatenate([-x[half:], x[:half]]) * weight


def reversed_and_rolled(x, weight):
    """Two phases read the reversed copy, and only the second is cut."""
    return x[::-1] * x[::-1].max() + np.roll(x, 40) * weight


@pytest.mark.parametrize("jit", ["off", "eager"])
@pytest.mark.parametrize("body", [rotated, reversed_and_rolled])
def test_tiles_that_end_with_a_span(body, jit, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", jit)
    kernel, random = rw.kernel(body), np.random.default_rng(0)
    contiguous = [random.random(shape, np.float32) for shape in ((5, 128), (300, 83), (1, 2**16 + 6))]
    # Its blocks are not evenly spaced, so they are copied although each row is contiguous.
    transposed = random.random((3, 50, 128), np.float32).transpose(1, 0, 2)
    for caches in nullcontext(forget(kernel)), caches_of(kernel, tmp_path, TINY_CACHES):
        with caches, threads(2):
            for x in map(guarded_copy, [*contiguous, transposed]):
                weight = random.random(x.shape[-1]).astype(np.float32)[::-1]
                assert_same_bits(kernel(x, weight), np.apply_along_axis(body, -1, x, weight), f"shape {x.shape}")
                assert planned(kernel, x, weight).tables.cuts


def swapped(x, y):
    """Each result overwrites what the other is computed from."""
    return y * x.max(), x - y


@pytest.mark.parametrize("jit", ["off", "eager"])
@pytest.mark.parametrize(("shape", "axis"), [((37, 301), 1), ((37, 301), 0), ((1, 2**16 + 6), 1)], ids=str)
def test_only_fused_steps_write_straight_to_an_input(shape, axis, jit, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", jit)
    made, make = [], target.Tables
    monkeypatch.setattr(target, "Tables", lambda *args: made.append(make(*args)) or made[-1])
    x, y = map(guarded_copy, np.random.default_rng(0).random((2, *shape), np.float32))
    expected = y * x.max(axis, keepdims=True), x - y
    with threads(2):
        forget(rw.kernel(swapped))(x, y, out=(x, y), axis=axis)
    assert_same_bits((x, y), expected)
    (tables,) = made
    assert [port["is_direct"] for port in tables.ports if port["array"] >= 2] == [jit == "eager"] * 2
