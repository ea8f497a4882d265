"""Every op of the table, and every conversion, as the CUDA headers spell it, on awkward values."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

from rowwise import ir
from rowwise.gpu import nvrtc, target
from rowwise.ir.dtypes import COMPUTE_DTYPES, FLOATS, NARROW_FLOATS, NARROW_INTEGERS, numpy_dtype
from rowwise.ir.optable import OPS
from rowwise.ir.program import Input, Output, Program, Role
from rowwise.target.request import make_request

CONVERSIONS = ("cast", "reinterpret", "narrow")


def awkward(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        limits = np.finfo(dtype)
        sizes = [0, limits.smallest_subnormal, 1e-9, 0.3, 0.5, 1, 1.5, 2.5, 20, 88.5, 100, 2**31, 2**32, 2**63, 2**64]
        return np.array(
            [np.nan, *(sign * size for size in (*sizes, limits.max, np.inf) for sign in (1.0, -1.0))], dtype
        )
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 12, 31, 32, 63, 64, 70_000, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


def run(outputs, *inputs, dtypes=None):
    slots = tuple(Input(Role.ELEMENT, array.dtype.name) for array in inputs)
    stored = dtypes or [node.dtype for node in outputs]
    program = Program(slots, tuple(Output(node, dtype, True) for node, dtype in zip(outputs, stored, strict=True)))
    request = make_request(program, inputs, (0,))
    # The shim builds with another compiler, so see that NVRTC takes it too.
    assert nvrtc.cuda_core().Program(target.explain(request).source, "c++", nvrtc.options("sm_80")).compile("cubin")
    return target.plan(request).run(inputs, [None] * len(outputs))


def integer_power(base, exponent):
    exact = [
        pow(int(a), int(b) % 2**64, 2**64) if b >= 0 or a in (1, -1) else 0 for a, b in zip(base, exponent, strict=True)
    ]
    return np.array(exact, np.uint64).astype(base.dtype)


def gcd(a, b):
    return np.array([math.gcd(int(x), int(y)) for x, y in zip(a, b, strict=True)], np.uint64).astype(a.dtype)


REFERENCES = {
    "integer_power": integer_power,
    "gcd": gcd,
    "fma": np.add,  # Its first factor is 1.
    "overflowed": lambda a: ~np.isfinite(a),
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sigmoid": lambda a: np.exp(-np.logaddexp(0, -a.astype(np.longdouble))),
    "erf": special.erf,
    "erfc": special.erfc,
}


@pytest.mark.parametrize("dtype", COMPUTE_DTYPES)
def test_every_op(gpu, dtype):
    a, b = np.array(list(itertools.product(awkward(dtype), repeat=2))).T.copy()
    condition = np.arange(len(a)) % 3 == 0
    loads, arrays = [ir.Load(0, dtype), ir.Load(1, dtype)], [a, b]
    ops = [op for op in OPS.values() if dtype in op.dtypes and op.name not in CONVERSIONS]
    first = {"where": [ir.Load(2, "bool")], "fma": [ir.constant(1, dtype)]}
    nodes = [ir.apply(op.name, *first.get(op.name, []), *loads[: op.arity]) for op in ops]
    for op, result in zip(ops, run(nodes, a, b, condition), strict=True):
        reference = REFERENCES.get(op.name) or getattr(np, op.name)
        approximate = dtype in FLOATS and op.cost > 10 and op.name != "nextafter"
        operands = [each.astype(np.float64) if approximate else each for each in arrays[: op.arity]]
        with np.errstate(all="ignore"):
            expected = reference(*[condition] * (op.name == "where"), *operands).astype(result.dtype)
        if approximate:
            # Rule for the vector math: 3 ULP. The platform's rarer functions promise 5 or better.
            limits, ulps = np.finfo(dtype), 3 if op.cost < 100 else 8
            bounds = {"rtol": ulps * limits.eps, "atol": ulps * limits.smallest_subnormal}
            np.testing.assert_allclose(result, expected, **bounds, err_msg=op.name)
        else:
            np.testing.assert_array_equal(result, expected, op.name)


@pytest.mark.parametrize("dtype", COMPUTE_DTYPES)
def test_casts_truncate_saturate_and_wrap(gpu, dtype):
    values, others = awkward(dtype), [other for other in COMPUTE_DTYPES if other != dtype]
    results = run([ir.cast(ir.Load(0, dtype), other) for other in others], values)
    for other, result in zip(others, results, strict=True):
        if dtype in FLOATS and "int" in other:
            low, high = np.iinfo(other).min, np.iinfo(other).max
            expected = [0 if math.isnan(value) else int(min(max(value, low), high)) for value in values.tolist()]
            assert result.tolist() == expected
        else:
            with np.errstate(over="ignore"):
                np.testing.assert_array_equal(result, values.astype(other))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_narrow_floats_load_exactly_and_round_to_even(gpu, dtype):
    narrow = numpy_dtype(dtype)
    every = np.arange(256**narrow.itemsize, dtype=f"u{narrow.itemsize}").view(narrow)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(run([ir.Load(0, "float32")], every)[0], wide)
        ordered = np.unique(wide[np.isfinite(wide)]).astype(np.float64)
        ordered = np.append(ordered, 2 * ordered[-1] - ordered[-2])
        ties = ((ordered[1:] + ordered[:-1]) / 2).astype(np.float32)
        values = np.concatenate([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), awkward("float32")])
        expected = values.astype(narrow).astype(np.float32)
    load = ir.Load(0, "float32")
    for result in run([load, ir.apply("narrow", load, to=dtype)], values, dtypes=[dtype, "float32"]):
        np.testing.assert_array_equal(result.astype(np.float32), expected)
        np.testing.assert_array_equal(
            np.signbit(result.astype(np.float32)[expected == 0]), np.signbit(values[expected == 0])
        )


@pytest.mark.parametrize("dtype", NARROW_INTEGERS)
def test_narrow_integers_wrap(gpu, dtype):
    values = np.arange(-70_001, 70_000, 37, dtype=np.int32)
    load, narrowed = ir.Load(0, "int32"), values.astype(dtype)
    nodes = [load, ir.apply("narrow", load, to=dtype), ir.Load(1, "int32")]
    for result in run(nodes, values, narrowed, dtypes=[dtype, "int32", "int32"]):
        np.testing.assert_array_equal(result, narrowed)


def test_bits_are_kept_and_any_byte_but_zero_is_true(gpu):
    floats, flags = awkward("float32"), (np.arange(35, dtype=np.uint8) * 7).view(bool)
    word, flag = run([ir.apply("reinterpret", ir.Load(0, "float32"), to="int32"), ir.Load(1, "bool")], floats, flags)
    np.testing.assert_array_equal(word, floats.view(np.int32))
    assert flag.view(np.uint8).tolist() == [0] + [1] * 34
