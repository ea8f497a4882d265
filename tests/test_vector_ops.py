"""Every op of the SIMD headers but the vector math, against NumPy, on every ISA."""

import math
from fractions import Fraction
from functools import cache, partial
from itertools import product

import numpy as np
import pytest
import scipy.special
from support.vector_harness import Harness, available_isas, elementwise
from support.vector_math import BOUNDS

from rowwise.ir.dtypes import (
    COMPUTE_DTYPE_OF,
    COMPUTE_DTYPES,
    FLOATS,
    NARROW_FLOATS,
    NARROW_INTEGERS,
    SHORT_NAME,
    lane_bytes,
    numpy_dtype,
)
from rowwise.ir.optable import OPS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT_OR_LIBM = [name for name in OPS if name not in BOUNDS]
STORED_NARROW = ("bool", *NARROW_FLOATS, *NARROW_INTEGERS)
CONSTANT_DIVISORS = (1, 7, 100, 2**31 - 1)
PACKED_OPS = ("maximum", "minimum", "left_shift", "right_shift", "absolute", "quotient")
PAIRINGS = ("even_lanes", "odd_lanes", "interleave_low", "interleave_high")


def targets(op, dtype):
    return {
        "cast": COMPUTE_DTYPES,
        "reinterpret": [("int" if dtype in FLOATS else "float") + dtype[-2:]],
        "narrow": NARROW_FLOATS if dtype in FLOATS else NARROW_INTEGERS,
    }.get(op.name, [dtype])


def variants(op):
    return [(dtype, target) for dtype in op.dtypes for target in targets(op, dtype)]


def signature(op, dtype, target):
    operands = ["bool", dtype, dtype] if op.name == "where" else [dtype] * op.arity
    return operands, "bool" if op.result == "bool" else COMPUTE_DTYPE_OF[target]


def op_cases():
    for op in map(OPS.get, EXACT_OR_LIBM):
        for dtype, target in variants(op):
            fields = {"t": SHORT_NAME[dtype], "to": SHORT_NAME[target], "f": "f" * (dtype == "float32")}
            code = elementwise(partial(op.c.format, **fields), *signature(op, dtype, target))
            yield f"{op.name}_{dtype}_{target}", code
    for divisor in CONSTANT_DIVISORS:
        for dtype, t in (("int32", "i32"), ("uint32", "u32")):
            yield f"by_{divisor}_{dtype}", f"store_{t}(out, floor_divide_{t}(load_{t}(in), splat_{t}({divisor})))"


def movement_cases():
    for name, (sign, bits) in product(PACKED_OPS, product("iu", (8, 16))):
        first, second = (f"load_u{bits}_ru{bits}((const char *)in + {at} * RW_REGISTER_BYTES)" for at in (0, 1))
        more = {"absolute": "", "quotient": ", 7"}.get(name, f", {second}")
        result = f"{name}_r{'u' if name == 'left_shift' else sign}{bits}({first}{more})"
        yield f"packed_{name}_{sign}{bits}", f"store_i32(out, (vi32){result})"
    for dtype in COMPUTE_DTYPES:
        t, count = SHORT_NAME[dtype], "broadcast_i32(in)[0]"
        yield f"load_first_{dtype}", f"store_{t}(out, load_first_{t}(in + 4, {count}))"
        yield f"store_first_{dtype}", f"store_first_{t}(out, load_{t}(in + 4), {count})"
        yield f"misaligned_{dtype}", f"store_{t}(out + 1, load_{t}(in + 1))"
        yield f"bypass_{dtype}", f"bypass_{t}(out, load_{t}(in)); bypass_fence()"
        yield f"broadcast_{dtype}", f"store_{t}(out, broadcast_{t}(in))"
        for name in PAIRINGS:
            yield f"{name}_{dtype}", elementwise(f"{name}_{t}({{}}, {{}})".format, [dtype] * 2, dtype)
    for dtype in STORED_NARROW:
        stored, t = SHORT_NAME[dtype], SHORT_NAME[COMPUTE_DTYPE_OF[dtype]]
        yield f"widen_{dtype}", f"store_{t}(out, widen_{stored}(in))"
        yield f"pack_{dtype}", f"pack_{stored}(out, load_{t}(in))"
    yield "load_first_bytes", "store_i32(out, load_first_bytes(in + 4, broadcast_i32(in)[0]))"
    yield "store_first_bytes", "store_first_bytes(out, load_i32(in + 4), broadcast_i32(in)[0])"
    for bits in (16, 32, 64):
        yield f"swap_bytes_{bits}", f"store_i32(out, swap_bytes_{bits}(load_i32(in)))"
    for bits in (32, 64):
        copy_in = f"vi{bits} rows[RW_LANES]; memcpy(rows, in, sizeof rows)"
        yield f"transpose_{bits}", f"{copy_in}; transpose_{bits}(rows); memcpy(out, rows, sizeof rows)"
        yield f"iota_{bits}", f"store_i{bits}(out, iota_i{bits}(*(const i{bits} *)in))"
    yield "permute", elementwise("permute_32({}, {})".format, ["int32"] * 2, "int32")
    yield "permute2", elementwise("permute2_32({}, {}, {})".format, ["int32"] * 3, "int32")
    yield "first_lanes", "store_bool(out, first_lanes(*(const i64 *)in))"
    yield "any_all", "out[0] = any_lane(load_bool(in)); out[1] = all_lanes(load_bool(in))"


@pytest.fixture(scope="module", params=available_isas(), ids=lambda isa: isa.name)
def harness(request, tmp_path_factory):
    return Harness(request.param, dict([*op_cases(), *movement_cases()]), tmp_path_factory.mktemp("vector_ops"))


def to_lanes(values):
    return -values.astype(np.int32) if values.dtype == bool else values


def lane_dtype(dtype):
    return "int32" if dtype == "bool" else dtype


def random_values(dtype, *shape, seed=0):
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    return np.frombuffer(rng.bytes(math.prod(shape) * lane_bytes(dtype)), dtype).reshape(shape)


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        info = np.finfo(dtype)
        sizes = [0, 0.5, 1, 1.5, 2.5, np.inf, np.nan, info.max, info.smallest_subnormal]
        sizes = np.array(sizes + [2.0**power for power in (23, 24, 31, 32, 52, 53, 63, 64)], dtype)
        sizes = np.concatenate([sizes, np.nextafter(sizes, 0), np.nextafter(sizes, np.inf)])
        return np.concatenate([sizes, -sizes])
    # The last two round differently to float32 if they go by way of float64.
    sizes = [0, 1, 2, 3, 7, 31, 32, 33, 63, 64, 65, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63]
    sizes = np.array([*sizes, 2**60 + 2**36 + 1, 2**60 + 3 * 2**36 - 1], np.uint64)
    return np.concatenate([sizes, -sizes]).astype(dtype)


def rounding_boundaries(dtype):
    """Every value of a narrow float, every tie between two, and the float32s next to those."""
    values = np.unique(all_values(dtype).astype(np.float32))
    values = values[np.isfinite(values)].astype(np.float64)
    ties = np.append((values[1:] + values[:-1]) / 2, 1.5 * values[-1] - values[-2] / 2).astype(np.float32)
    nans = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32).view(np.float32)
    return np.concatenate([values.astype(np.float32), ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), nans])


def all_values(dtype):
    size = numpy_dtype(dtype).itemsize
    return np.arange(256**size).astype(f"u{size}").view(numpy_dtype(dtype))


@cache
def operands_of(*dtypes):
    """All pairs of edge values, then random bits, then random values of every size and of small size."""
    grids = np.meshgrid(*map(edge_values, dtypes))
    operands = []
    for seed, (dtype, grid) in enumerate(zip(dtypes, grids, strict=True)):
        rng = np.random.default_rng(seed)
        spread = np.concatenate([rng.normal(size=500) * 2 ** rng.uniform(-4, 62, 500), rng.normal(size=500) * 20])
        spread = spread if dtype in FLOATS else spread.astype(np.int64)
        operands.append(np.concatenate([grid.ravel(), random_values(dtype, 500, seed=seed), spread.astype(dtype)]))
    return operands


def saturate(x, target):
    info = np.iinfo(target)
    return np.array([0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()], target)


def integer_power(base, exponent):
    negative = np.where(base == 1, 1, np.where(base == -1, 1 - 2 * (exponent % 2), 0)).astype(base.dtype)
    return np.where(exponent < 0, negative, base ** np.maximum(exponent, 0))


def expected_result(name, operands, target):
    x = operands[0]
    if name == "cast":
        return saturate(x, target) if x.dtype.kind == "f" and "int" in target else x.astype(target)
    if name == "reinterpret":
        return x.view(target)
    if name == "narrow":
        return x.astype(numpy_dtype(target)).astype(x.dtype)
    function = {"integer_power": integer_power, "erfc": scipy.special.erfc, "overflowed": np.isinf}.get(name)
    return (function or getattr(np, name))(*operands)


def assert_same(actual, expected, case=""):
    """Bit for bit, but for the sign and payload of a NaN."""
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    differs = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    assert not differs.any(), f"{case}: {actual[differs][:4]} for {expected[differs][:4]} at {np.argwhere(differs)[:4]}"


@pytest.mark.parametrize("dtype", FLOATS)
def test_fma_rounds_once_unless_the_processor_has_none(harness, dtype):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 200)).astype(dtype)
    lost = [Fraction(float(x)) * Fraction(float(y)) - Fraction(float(x * y)) for x, y in zip(a, b, strict=True)]
    actual = harness.map(f"fma_{dtype}_{dtype}", [a, b, -(a * b)], dtype)
    assert actual.tolist() == ([0] * len(a) if harness.name == "baseline" else lost)


@pytest.mark.parametrize("name", [name for name in EXACT_OR_LIBM if name != "fma"])
def test_op_matches_numpy(harness, name):
    op = OPS[name]
    for dtype, target in variants(op):
        case = f"{name}_{dtype}_{target}"
        operand_dtypes, result_dtype = signature(op, dtype, target)
        operands = operands_of(*operand_dtypes)
        if target in NARROW_FLOATS:
            operands = [np.concatenate([operands[0], rounding_boundaries(target)])]
        if name == "overflowed":
            operands = [operands[0][~np.isnan(operands[0])]]
        if op.c.startswith("lanewise") or name == "fmod":
            # Math libraries disagree about signalling NaNs.
            operands = [operand * 1 for operand in operands]
        actual = harness.map(case, list(map(to_lanes, operands)), lane_dtype(result_dtype))
        expected = to_lanes(expected_result(name, operands, target))
        if op.c.startswith("lanewise"):
            info = np.finfo(dtype)
            tolerance = (1000 if name == "erfc" else 8) * info.eps
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=info.smallest_normal, err_msg=case)
        elif name in ("maximum", "minimum"):
            # NumPy leaves open which of two zeros wins.
            np.testing.assert_array_equal(actual, expected, err_msg=case, strict=True)
        else:
            assert_same(actual, expected, case)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_division_is_exact_beside_every_multiple(harness, dtype):
    rng, bits = np.random.default_rng(0), min(np.iinfo(dtype).bits, 49)
    sizes = rng.uniform(0, bits, 30_000)
    divisors, quotients = ((2**each * rng.choice([-1, 1], len(each))).astype(int) for each in (sizes, bits - sizes))
    a, b = (divisors * quotients + rng.integers(-1, 2, len(sizes))).astype(dtype), divisors.astype(dtype)
    for name in ("floor_divide", "remainder"):
        assert_same(harness.map(f"{name}_{dtype}_{dtype}", [a, b], dtype), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
@pytest.mark.parametrize("divisor", CONSTANT_DIVISORS)
def test_division_by_a_constant(harness, dtype, divisor):
    a = np.concatenate([operands_of(dtype)[0], np.arange(-300, 300).astype(dtype)])
    assert_same(harness.map(f"by_{divisor}_{dtype}", [a], dtype), a // divisor)


@pytest.mark.parametrize("name", PACKED_OPS)
@pytest.mark.parametrize("dtype", NARROW_INTEGERS)
def test_ops_on_packed_lanes(harness, name, dtype):
    count = 4 * harness.lanes // np.dtype(dtype).itemsize
    a, b = (each.astype(dtype).reshape(-1, count) for each in (np.arange(2**16), np.arange(2**16) // 256 - 100))
    expected = {"absolute": np.abs(a), "quotient": a // 7}[name] if name in PACKED_OPS[-2:] else getattr(np, name)(a, b)
    assert_same(harness.records(f"packed_{name}_{SHORT_NAME[dtype]}", [a, b], dtype, count), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_fmod_is_exact_beside_every_multiple(harness, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    # In order of size, so that whole vectors have quotients that are small enough to need no library.
    quotients = np.floor(2 ** np.linspace(-1, info.nmant + 3, 60_000)) * rng.choice([-1, 1], 60_000)
    exponents = rng.choice([info.minexp - 9, info.minexp, -3, 0, info.maxexp - info.nmant - 8], 60_000)
    b = np.ldexp(rng.uniform(1, 2, 60_000) * rng.choice([-1, 1], 60_000), exponents).astype(dtype)
    multiples = (b * quotients).astype(dtype)
    for a in (multiples, np.nextafter(multiples, 0), np.nextafter(multiples, np.inf), multiples * info.dtype.type(1.1)):
        assert_same(harness.map(f"fmod_{dtype}_{dtype}", [a, b], dtype), np.fmod(a, b))


@pytest.mark.parametrize("dtype", STORED_NARROW)
def test_widening_every_stored_value(harness, dtype):
    stored, wide = all_values(dtype), COMPUTE_DTYPE_OF[dtype]
    expected = to_lanes(stored.view(np.uint8) != 0) if dtype == "bool" else stored.astype(wide)
    assert_same(harness.map(f"widen_{dtype}", [stored.view(f"u{stored.itemsize}")], lane_dtype(wide)), expected)


@pytest.mark.parametrize("dtype", STORED_NARROW)
def test_packing_rounds_to_even_or_wraps(harness, dtype):
    (values,) = operands_of(COMPUTE_DTYPE_OF[dtype])
    if dtype in NARROW_FLOATS:
        values = np.concatenate([values, rounding_boundaries(dtype)])
    stored = numpy_dtype(dtype)
    assert_same(harness.map(f"pack_{dtype}", [to_lanes(values)], stored), values.astype(stored))


@pytest.mark.parametrize("dtype", COMPUTE_DTYPES)
def test_partial_accesses_stop_at_their_count(harness, dtype):
    values = to_lanes(random_values(dtype, 1, harness.lanes))
    for count in range(harness.lanes + 1):
        header = np.array([[count]], np.int32)
        loaded = harness.records(f"load_first_{dtype}", [header, values[:, :count]], values.dtype, harness.lanes)
        assert_same(loaded, np.pad(values[:, :count], [(0, 0), (0, harness.lanes - count)]))
        assert_same(harness.records(f"store_first_{dtype}", [header, values], values.dtype, count), values[:, :count])


def test_partial_accesses_of_bytes_stop_at_their_count(harness):
    size = 4 * harness.lanes
    values = np.arange(200, 200 - size, -1, dtype=np.uint8)[None]
    for count in range(size // 2 + 1):
        header = np.array([[count]], np.int32)
        loaded = harness.records("load_first_bytes", [header, values[:, :count]], np.uint8, size)
        assert_same(loaded, np.pad(values[:, :count], [(0, 0), (0, size - count)]))
        assert_same(harness.records("store_first_bytes", [header, values], np.uint8, count), values[:, :count])


@pytest.mark.parametrize("dtype", COMPUTE_DTYPES)
def test_whole_accesses(harness, dtype):
    values = to_lanes(random_values(dtype, 20, harness.lanes))
    assert_same(harness.records(f"bypass_{dtype}", [values], values.dtype, harness.lanes), values)
    broadcast = harness.records(f"broadcast_{dtype}", [values[:, :1]], values.dtype, harness.lanes)
    assert_same(broadcast, values[:, :1].repeat(harness.lanes, axis=1))
    padded = np.pad(values.view(np.uint8), [(0, 0), (1, 2)])
    assert_same(harness.records(f"misaligned_{dtype}", [padded], np.uint8, padded.shape[1]), padded)


@pytest.mark.parametrize("dtype", COMPUTE_DTYPES)
def test_pairing_lanes(harness, dtype):
    both = to_lanes(random_values(dtype, 20, 2 * harness.lanes))
    even, odd = both[:, ::2].copy(), both[:, 1::2].copy()
    low, high = (half.copy() for half in np.hsplit(both, 2))
    cases = [([low, high], even), ([low, high], odd), ([even, odd], low), ([even, odd], high)]
    for name, (operands, expected) in zip(PAIRINGS, cases, strict=True):
        assert_same(harness.records(f"{name}_{dtype}", operands, both.dtype, harness.lanes), expected, name)


@pytest.mark.parametrize("bits", [32, 64])
def test_transpose(harness, bits):
    square = random_values(f"int{bits}", harness.lanes, harness.lanes)
    transposed = harness.records(f"transpose_{bits}", [square.reshape(1, -1)], square.dtype, square.size)
    assert_same(transposed.reshape(square.shape), square.T)


@pytest.mark.parametrize(("case", "sources"), [("permute", 1), ("permute2", 2)])
def test_permutes_wrap_their_indices(harness, case, sources):
    values = random_values("int32", 50, sources * harness.lanes)
    indices = random_values("int32", 50, harness.lanes, seed=1)
    expected = np.take_along_axis(values, indices % values.shape[1], axis=1)
    assert_same(harness.records(case, [values, indices], np.int32, harness.lanes), expected)


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_swapping_bytes(harness, bits):
    values = random_values("int32", 64)
    expected = values.view(f"u{bits // 8}").byteswap().view(np.int32)
    assert_same(harness.map(f"swap_bytes_{bits}", [values], np.int32), expected)


@pytest.mark.parametrize("bits", [32, 64])
def test_iota_wraps(harness, bits):
    starts = edge_values(f"int{bits}")[:, None]
    expected = starts + np.arange(harness.lanes, dtype=starts.dtype)
    assert_same(harness.records(f"iota_{bits}", [starts], starts.dtype, harness.lanes), expected)


def test_first_lanes_takes_any_count(harness):
    counts = np.concatenate([edge_values("int64"), np.arange(-2, 20)])[:, None]
    expected = to_lanes(np.arange(harness.lanes) < counts)
    assert_same(harness.records("first_lanes", [counts], np.int32, harness.lanes), expected)


def test_any_and_all_see_every_lane(harness):
    one_or_none = np.eye(harness.lanes + 1, harness.lanes, dtype=bool)
    masks = np.vstack([one_or_none, ~one_or_none])
    expected = np.column_stack([masks.any(axis=1), masks.all(axis=1)])
    assert_same(harness.records("any_all", [to_lanes(masks)], bool, 2), expected)
