"""Loads and stores of every storage dtype in every layout. Each is tested alone, so that two faults cannot cancel."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import caches_of
from support.guarded import Guarded
from support.oracle import is_float

import rowwise as rw
from rowwise.cpu import target
from rowwise.ir.dtypes import COMPUTE_DTYPE_OF, STORAGE_DTYPES

NATIVE = [np.dtype(getattr(ml_dtypes, name, name)) for name in STORAGE_DTYPES]
DTYPES = NATIVE + [dtype.newbyteorder() for dtype in NATIVE if dtype.itemsize > 1]
# The strides, in items, of an array of rows and columns.
LAYOUTS = {
    "C": lambda rows, columns: (columns, 1),
    "F": lambda rows, columns: (1, rows),
    "padded C": lambda rows, columns: (columns + 3, 1),
    "padded F": lambda rows, columns: (1, rows + 1),
    "odd": lambda rows, columns: (3 * columns + 2, 3),
    "every other column": lambda rows, columns: (2 * columns + 1, 2),
    "reversed columns": lambda rows, columns: (columns, -1),
    "reversed F": lambda rows, columns: (-1, -rows),
}
PLACES = [("end", 0), ("start", 0), ("end", 1), ("start", 3), ("end", 0)]

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name + "-swapped" * (not dtype.isnative))


@pytest.fixture(autouse=True)
def rows_stay_rows(monkeypatch):
    """A copy of contiguous rows would run as one row, and meet neither transposition nor the ends of rows."""
    monkeypatch.setattr(target, "as_one_row", lambda request, tuning: request)


@rw.kernel
def copy(x):
    return x


@rw.kernel
def second(x, y):
    return y


@rw.kernel
def per_row(x, value: rw.PerRow):
    return value


@rw.kernel
def per_column(x, value: rw.PerColumn):
    return value


@rw.kernel
def gathered(x, columns):
    return x[columns]


def random_values(shape, dtype):
    """Any bit pattern of the dtype, as stored and as widened."""
    dtype, random = np.dtype(dtype), np.random.default_rng(shape)
    bits = random.integers(0, 2 if dtype.name == "bool" else 256, (*shape, dtype.itemsize), np.uint8)
    native = bits.view(dtype.newbyteorder("="))[..., 0]
    wide = COMPUTE_DTYPE_OF[dtype.name].replace("int", "uint") if dtype.name in ("uint8", "uint16") else None
    with np.errstate(invalid="ignore"):
        return native, native.astype(wide or COMPUTE_DTYPE_OF[dtype.name])


def as_bytes(array):
    return array.view(f"u{array.itemsize}")


def stored(native, dtype, strides, place):
    array = Guarded(native.shape, dtype, strides, *place).array
    as_bytes(array)[...] = as_bytes(native) if dtype.isnative else as_bytes(native).byteswap()
    return array


def read_back(array):
    bits = as_bytes(array).copy()
    return (bits if array.dtype.isnative else bits.byteswap()).view(array.dtype.newbyteorder("="))


def check_load_and_store(shape, dtype, strides, place, axis=-1):
    native, wide = random_values(shape, dtype)
    where = f"shape {shape}, strides {strides}, at {place}"
    assert_same_bits(copy(stored(native, dtype, strides, place), out=np.empty_like(wide), axis=axis), wide, where)
    out = Guarded(shape, dtype, strides, *place)
    copy(wide, out=out.array, axis=axis)
    assert_same_bits(read_back(out.array), native, where)
    assert out.only_the_array_was_written(), where


@every_dtype
def test_short_rows_of_every_length(dtype):
    # 48 rows end in a whole vector on every ISA, so the transposition itself meets the guard page.
    for length, rows in itertools.product(range(1, 34), (48, 53)):
        check_load_and_store((rows, length), dtype, (length, 1), ("end", 0))
        check_load_and_store((rows, length), dtype, (length + rows % 2, 1), PLACES[1 + length % 3])


@every_dtype
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(dtype, layout):
    shapes = [(1, 1), (1, 47), (47, 1), (2, 3), (16, 16), (35, 7), (7, 35), (33, 65), (3, 1100), (1100, 3), (70, 130)]
    for shape, place in zip(shapes, itertools.cycle(PLACES)):
        check_load_and_store(shape, dtype, LAYOUTS[layout](*shape), place)


@every_dtype
@pytest.mark.parametrize("layout", ["C", "F", "padded C", "padded F"])
def test_stores_that_bypass_the_cache(dtype, layout, tmp_path):
    with caches_of(copy, tmp_path, (4, 8, 16)):
        for shape, place in zip([(3001, 7), (37, 1031), (1031, 300), (2, 9001)], PLACES, strict=False):
            check_load_and_store(shape, dtype, LAYOUTS[layout](*shape), place)
            native, _ = random_values(shape, dtype)
            out = Guarded(shape, dtype, LAYOUTS[layout](*shape), *place)
            copy(stored(native, dtype, LAYOUTS[layout](*shape), place), out=out.array)
            assert_same_bits(read_back(out.array), native)
            assert out.only_the_array_was_written()


@every_dtype
@pytest.mark.parametrize("axis", [0, 1, 3, (0, 2), (1, 3), (2, 3), None], ids=str)
def test_axes_that_do_not_merge(dtype, axis):
    check_load_and_store((3, 5, 4, 19), dtype, (-600, 21, 131, 1), ("end", 0), axis)
    check_load_and_store((3, 18, 4, 2), dtype, (37, 2, -120, 500), ("start", 1), axis)


@every_dtype
@pytest.mark.parametrize("step", [1, -1, 2])
def test_columns_that_come_in_short_runs(dtype, step):
    for run, place in zip((2, 3, 5, 7, 16, 17, 41), itertools.cycle(PLACES)):
        pitch = abs(step) * run + 1
        check_load_and_store((3, 411, run), dtype, (411 * pitch + 5, pitch, step), place, None)
        check_load_and_store((5, 37, run), dtype, (37 * pitch + 5, -pitch, step), place, (1, 2))


@every_dtype
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(37, 5), (19, 70)], ids=str)
def test_operands_that_are_not_full_arrays(dtype, order, shape):
    x = np.zeros(shape, np.float32, order)
    rows, columns = shape

    def loaded(kernel, operand_shape, strides, result_shape=shape):
        native, wide = random_values(operand_shape, dtype)
        operand = stored(native, dtype, strides, ("end", 0))
        result = kernel(x, operand, out=np.empty(result_shape, wide.dtype))
        assert_same_bits(result, np.broadcast_to(wide, result_shape), f"{kernel} of {operand_shape}")

    for step in (1, -3):
        loaded(second, (rows, 1), (step, 1))
        loaded(second, (1, columns), (1, step))
        loaded(per_column, (columns,), (step,))
        loaded(per_row, (rows,), (step,), (rows,))
    loaded(second, (1, 1), (1, 1))

    native, wide = random_values((rows,), dtype)
    for step in (1, 2, -1):
        out = Guarded((rows,), dtype, (step,))
        per_row(x, wide, out=out.array)
        assert_same_bits(read_back(out.array), native)
        assert out.only_the_array_was_written()


@every_dtype
@pytest.mark.parametrize("layout", ["C", "F", "reversed columns"])
def test_reads_at_computed_columns(dtype, layout):
    for shape in ((21, 5), (3, 301)):
        native, wide = random_values(shape, dtype)
        columns = np.random.default_rng(0).integers(-shape[1], shape[1], shape)
        result = gathered(stored(native, dtype, LAYOUTS[layout](*shape), ("end", 0)), columns, out=np.empty_like(wide))
        assert_same_bits(result, np.take_along_axis(wide, columns, 1))


@pytest.mark.parametrize("dtype", [dtype for dtype in NATIVE if is_float(dtype) or dtype.kind == "i"], ids=str)
def test_a_stride_that_is_not_a_whole_number_of_items(dtype):
    native, wide = random_values((20, 41), dtype)
    records = np.zeros(native.shape, [("flag", "u1"), ("value", dtype)])
    copy(wide, out=records["value"])
    assert_same_bits(records["value"], native)
    assert not records["flag"].any()
    assert_same_bits(copy(records["value"], out=np.empty_like(wide)), wide)


def test_any_byte_but_zero_is_true():
    x = np.arange(256, dtype=np.uint8).reshape(4, 64).view(bool)
    assert copy(x).view(np.uint8).ravel().tolist() == [0] + [1] * 255
    assert rw.sum(x, axis=0).tolist() == [3] + [4] * 63
