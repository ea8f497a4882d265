"""The promises of docs/accuracy.md, each on every CPU tier. The vector math's error bounds have their own tests."""

import math
import warnings

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from support.cases import Top2
from support.oracle import assert_close, leaves
from support.tiers import GEOMETRIES, copies, threads

import rowwise as rw
from rowwise.ir.dtypes import STORAGE_DTYPES, numpy_dtype


@pytest.fixture(params=GEOMETRIES, ids=str)
def geometry(request):
    with threads(2):
        yield request.param


def normal(geometry, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(1, 1, geometry.shape).astype(dtype)


def repeated(values, dtype, geometry):
    return copies(np.resize(np.array(values, dtype), geometry.shape[geometry.axis]), geometry)


def run(body, geometry, *args, **options):
    return rw.launch(body, *args, axis=geometry.axis, **options)


# Rule 1: NumPy's dtypes and meaning.


def test_ties_and_nan_at_any_column(geometry):
    random, length = np.random.default_rng(0), geometry.shape[geometry.axis]
    for special in (5, -5, np.nan):
        x = random.integers(-2, 3, geometry.shape).astype(np.float32)
        x[random.random(x.shape) < 2 / length] = special
        for name in ("argmax", "argmin", "max", "min", "sum", "nanargmax", "nanmin", "count_nonzero"):
            expected = getattr(np, name)(x, geometry.axis)
            assert_array_equal(getattr(rw, name)(x, geometry.axis), expected, strict=True)


def test_no_floating_point_warnings(geometry):
    x = repeated([0, 1e38, -1e38, np.inf, np.nan], np.float32, geometry)
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        results = run(lambda x: (np.log(x) / x * 1e300, x.astype(int), np.mean(x, where=False)), geometry, x)
        assert np.isnan(results[2]).all()
        assert np.isnan(rw.average(x, geometry.axis, np.zeros_like(x))).all()


# Rule 2: storage dtypes.


@pytest.mark.parametrize("name", STORAGE_DTYPES)
def test_every_storage_dtype_goes_in_and_out(name, geometry):
    x = np.floor(np.abs(normal(geometry)) * 3).astype(numpy_dtype(name))
    same, top, total = run(lambda x: (x, x.max(), x.astype(np.float64).sum()), geometry, x)
    assert (same.dtype, top.dtype, same.tobytes()) == (x.dtype, x.dtype, x.tobytes())
    assert_array_equal(top.astype(float), x.astype(float).max(geometry.axis))
    assert_array_equal(total, x.astype(float).sum(geometry.axis))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_narrow_floats_are_rounded_once(dtype, geometry):
    def body(x):
        return (rw.rms_norm(x * 1e4) + 1000) - 1000 + rw.mean(x)

    x = normal(geometry, dtype)
    wide = run(body, geometry, x.astype(np.float32))
    assert run(body, geometry, x).tobytes() == wide.astype(dtype).tobytes()
    assert_array_equal(run(body, geometry, x, out=np.empty_like(wide)), wide)


# Rule 3: the body is the arithmetic.


def test_arithmetic_has_numpys_bits(geometry):
    def body(x, y):
        return x * y + x, x / y, x / 3, x / 4, (x + 1e4) - 1e4, x * 1e-20 * 1e-20, x.astype(np.float16) + y, x * 0

    for dtype in (np.float32, np.float64):
        x, y = normal(geometry, dtype), normal(geometry, dtype, seed=1)
        for actual, expected in zip(run(body, geometry, x, y), body(x, y), strict=True):
            assert actual.tobytes() == expected.tobytes()


def test_nothing_is_undefined(geometry):
    def check(body, values, dtype, expected):
        result = run(body, geometry, repeated(values, dtype, geometry))
        assert_array_equal(result, repeated(expected, result.dtype, geometry))

    floats = [np.nan, np.inf, -1e30, -1.9, 300.9]
    check(lambda x: x.astype(np.int32), floats, np.float32, [0, 2**31 - 1, -(2**31), -1, 300])
    check(lambda x: x.astype(np.uint8), floats, np.float32, [0, 255, 0, 0, 255])
    check(lambda x: x.astype(np.uint64), floats, np.float64, [0, 2**64 - 1, 0, 0, 300])
    check(lambda x: x // -1 + x // 0 + x % 0, [-(2**63), 5], np.int64, [-(2**63), -5])
    check(lambda x: (1 << x) + (-8 >> x), [2, 32, 99, -1], np.int32, [2, -1, -1, -1])
    check(lambda x: 2**x + (-1) ** x, [-1, -2, 31], np.int32, [-1, 1, 2**31 - 1])
    check(lambda x: x.astype(ml_dtypes.float8_e4m3fn).astype(np.float32), [448, 500], np.float32, [448, np.nan])


# Rule 4: error does not grow with length.


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 2e-6), (np.float64, 4e-15)])
def test_the_bound_on_a_sum(dtype, bound, geometry):
    length = geometry.shape[geometry.axis]
    swamped = np.full(length, 0.49 * np.finfo(dtype).eps)
    swamped[0] = 1
    for row in (swamped, np.full(length, 1 / 3), np.random.default_rng(0).lognormal(0, 3, length)):
        row = row.astype(dtype)
        total = rw.sum(copies(row, geometry), geometry.axis).astype(np.float64)
        assert np.abs(total - math.fsum(row)).max() <= bound * math.fsum(row)


@pytest.mark.parametrize(("shape", "axis"), [((3_000_001,), 0), ((1_000_001, 3), 0), ((150_001, 20), 0)])
def test_the_bound_on_a_long_sum(shape, axis):
    total = rw.sum(np.full(shape, 0.1, np.float32), axis)
    assert np.abs(total / (shape[axis] * float(np.float32(0.1))) - 1).max() <= 2e-6


# Rule 5: vector math.


def test_vector_math_reaches_every_tier(geometry):
    def body(x):
        return np.exp(-x), np.expm1(x), np.log(x), np.log1p(x), np.tanh(x), rw.erf(x), rw.sigmoid(-x), rw.rsqrt(x)

    row = np.float32([1e-42, 1e-5, 0.7, 80, np.inf, np.nan])
    for actual, expected in zip(
        run(body, geometry, repeated(row, np.float32, geometry)), body(row.astype(float)), strict=True
    ):
        np.testing.assert_allclose(actual, repeated(expected, float, geometry), 3 * 2.0**-23, 3 * 2.0**-149)


# Rule 6: the same bits.


@rw.kernel
def statistics(x):
    return x.sum(), x.var(), rw.softmax(x), x.reduce(rw.OnlineLogSumExp()), x.reduce(Top2())


def bits(results, pick=lambda result: result):
    return [pick(result).tobytes() for result in leaves(results)]


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_the_same_bits_whatever_the_thread_count(geometry):
    x, seen = normal(geometry), []
    for count in (1, 2, 3):
        with threads(count):
            seen.append(bits(statistics(x, axis=geometry.axis)))
    assert seen[0] == seen[1] == seen[2]


def test_the_same_bits_whatever_the_other_rows_and_the_alignment(geometry):
    x, axis = normal(geometry), geometry.axis
    expected = bits(statistics(x, axis=axis, keepdims=True))
    other = 0 if axis == x.ndim - 1 else x.ndim - 1
    crowd = np.concatenate([normal(geometry, seed=1).take([0] * 5, other), x, x], other)
    own = np.arange(5, 5 + x.shape[other])
    assert bits(statistics(crowd, axis=axis, keepdims=True), lambda result: result.take(own, other)) == expected
    for offset in (1, 4, 20):
        assert bits(statistics(moved(x, offset), axis=axis, keepdims=True)) == expected


# Rule 7: any array that NumPy can make.


def moved(x, offset):
    copy = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + offset), offset)
    copy[...] = x
    return copy


def spaced(x, steps):
    holder = np.full([size * abs(step) for size, step in zip(x.shape, steps, strict=False)], np.nan, x.dtype)
    view = holder[tuple(slice(None, None, step) for step in steps[: x.ndim])]
    view[...] = x
    return view


def in_records(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "reversed": lambda x: spaced(x, (-1, -1, -1)),
    "spaced": lambda x: spaced(x, (2, -3, 2)),
    "Fortran": np.asfortranarray,
    "misaligned": lambda x: moved(x, 1),
    "odd strides": in_records,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


def scaled_and_located(x, y):
    return (x - y.mean()) / np.abs(x).max() + x[::-1], x.argmin()


def expected_scaled_and_located(x, y, axis):
    x, y = x.astype(np.float64), y.astype(np.float64)
    return (x - y.mean(axis, keepdims=True)) / np.abs(x).max(axis, keepdims=True) + np.flip(x, axis), x.argmin(axis)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_any_layout_of_inputs_and_outputs(layout, dtype, geometry):
    x, y, arrange = normal(geometry, dtype), normal(geometry, dtype, seed=1), LAYOUTS[layout]
    expected = expected_scaled_and_located(x, y, geometry.axis)
    out = arrange(np.zeros_like(x)), arrange(np.zeros(expected[1].shape))
    for args, given in (((arrange(x), y), None), ((x, arrange(y)), out)):
        for actual, wanted in zip(run(scaled_and_located, geometry, *args, out=given), expected, strict=True):
            assert_close(actual, wanted)


def test_broadcast_read_only_and_memory_mapped(geometry, tmp_path):
    x = normal(geometry)
    np.save(tmp_path / "x.npy", x)
    stretched = [np.broadcast_to(x.take([0], axis), x.shape) for axis in range(x.ndim)]
    for array in (np.load(tmp_path / "x.npy", mmap_mode="r"), *stretched):
        results = run(scaled_and_located, geometry, array, x)
        for actual, wanted in zip(results, expected_scaled_and_located(array, x, geometry.axis), strict=True):
            assert type(actual) is np.ndarray
            assert_close(actual, wanted)


@pytest.mark.parametrize(
    ("shape", "axis"), [((0, 5), 1), ((0, 50), 1), ((5, 0), 1), ((5, 0), 0), ((0, 0), 0), ((), None)]
)
def test_empty_and_zero_dimensional(shape, axis):
    x = np.ones(shape, np.float32)
    doubled, total = rw.launch(lambda x: (x * 2 - x.sum(), x.sum() + 1), x, axis=axis)
    assert_array_equal(doubled, x * 2 - x.sum(axis, keepdims=True), strict=True)
    assert_array_equal(total, x.sum(axis) + 1, strict=True)


@pytest.mark.parametrize(
    "body",
    [rw.softmax, rw.layer_norm, lambda x: x[::-1] - x.mean(), lambda x: x - x[0], lambda x: x[rw.index(x) // 2]],
    ids=["softmax", "layer_norm", "reversed", "first", "gathered"],
)
def test_out_may_be_the_input(body, geometry):
    x, kernel = normal(geometry), body if hasattr(body, "explain") else rw.kernel(body)
    expected = kernel(x, axis=geometry.axis)
    assert_array_equal(kernel(x, axis=geometry.axis, out=x), expected)


def test_outputs_may_overlap_inputs_in_any_way(geometry):
    def body(x, y):
        return y - x.mean(), x + y

    x, y = normal(geometry), normal(geometry, seed=1)
    expected = run(body, geometry, x, y)
    for arrange in (lambda x, y: (x, y), lambda x, y: (y, x), lambda x, y: (np.flip(x), np.flip(y))):
        inputs = x.copy(), y.copy()
        assert_array_equal(run(body, geometry, *inputs, out=arrange(*inputs)), expected)
    line = np.append(x, np.float32(0))
    shifted = run(body, geometry, line[:-1].reshape(x.shape), y, out=(line[1:].reshape(x.shape), None))
    assert_array_equal(shifted, expected)


# Rule 8: refuse rather than misread. The inputs that are refused are in test_misuse.py.


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_a_bad_out_is_refused_before_anything_is_written(geometry):
    x = normal(geometry)
    good, read_only = np.full_like(x, 7), np.zeros_like(x)
    read_only.flags.writeable = False
    for bad, error, message in (
        (read_only, ValueError, "read-only"),
        (as_strided(np.zeros(x.size, x.dtype), x.shape, (0,) * x.ndim), ValueError, "overlaps itself"),
        (np.flip(good), ValueError, "overlap"),
        (np.zeros(x.size + 1), ValueError, "shape"),
        (np.zeros(x.shape, int), TypeError, "same_kind"),
        (np.zeros(x.shape, complex), TypeError, "complex"),
        (np.ma.zeros(x.shape), TypeError, "masked"),
        ([0.0], TypeError, "NumPy arrays"),
    ):
        with pytest.raises(error, match=message):
            run(lambda x: (x + 1, x - 1), geometry, x, out=(good, bad))
        assert (good == 7).all()
    with pytest.raises(TypeError, match="tuple of 2"):
        run(lambda x: (x + 1, x - 1), geometry, x, out=good)


def test_a_warm_call_checks_out_again(geometry):
    kernel, x = rw.kernel(lambda x: (x[::-1], x + 1)), normal(geometry)
    first, second = np.empty_like(x), np.empty_like(x)
    expected = [each.copy() for each in kernel(x, axis=geometry.axis, out=(first, second))]
    with pytest.raises(ValueError, match="overlap"):
        kernel(x, axis=geometry.axis, out=(first, first))
    second.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernel(x, axis=geometry.axis, out=(first, second))
    assert_array_equal(kernel(x, axis=geometry.axis, out=(x, first)), expected)


# Rule 9: an index is never trusted.


@rw.kernel
def pick(x, column: rw.PerRow):
    return x[column]


@rw.kernel
def shuffle(x, columns):
    return (x + 1)[columns]


def test_an_index_wraps_once_and_is_otherwise_refused(geometry):
    x, axis = normal(geometry), geometry.axis
    length = x.shape[axis]
    per_row, per_element = np.full(x.sum(axis).shape, -length), np.full(x.shape, -1)
    assert_array_equal(pick(x, per_row, axis=axis), x.take(0, axis))
    assert_array_equal(shuffle(x, per_element, axis=axis), np.take_along_axis(x + 1, per_element, axis))
    for kernel, columns in ((pick, per_row), (shuffle, per_element)):
        for bad in (length, -length - 1, 2**32, 2**62, -(2**63), np.uint64(2**64 - 1)):
            broken = np.zeros(columns.shape, type(bad))
            broken.flat[-1] = bad
            with pytest.raises(IndexError, match=f"{__file__}.*out of bounds"):
                kernel(x, broken, axis=axis)


def test_an_empty_row_has_no_element_to_take():
    for body in (
        lambda x: x[0],
        lambda x: x[-1],
        lambda x: np.take(x, 0, mode="clip"),
        lambda x: x.take(3, mode="wrap"),
    ):
        with pytest.raises(IndexError):
            rw.launch(body, np.empty((3, 0)))


def test_a_row_of_only_nan_has_no_nanargmax(geometry):
    x = normal(geometry)
    np.moveaxis(x, geometry.axis, -1)[(-1,) * (x.ndim - 1)] = np.nan
    with pytest.raises(ValueError, match="All-NaN"):
        rw.nanargmax(x, geometry.axis)
