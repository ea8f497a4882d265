"""The ufuncs that are not ops of the IR, as formulas over nodes of one compute dtype."""

import math

import numpy as np

from .. import ir
from ..ir import Node
from ..ir.dtypes import FLOATS, NARROW_INTEGERS
from .build import FALSE, TRUE, cast, clamp, differentiated_as, known, op, stop_gradient, where, with_slope

# Up to this exponent, products stay within 4 machine epsilons.
MAX_PRODUCT_POWER = 8

_BITS_OF = {"float32": "int32", "float64": "int64"}


def isnan(x: Node) -> Node:
    return op("not_equal", x, x) if x.dtype in FLOATS else FALSE


def isinf(x: Node) -> Node:
    return op("equal", op("absolute", x), math.inf) if x.dtype in FLOATS else FALSE


def isfinite(x: Node) -> Node:
    return op("less", op("absolute", x), math.inf) if x.dtype in FLOATS else TRUE


def signbit(x: Node) -> Node:
    return op("less", _bits(x), 0)


def _bits(x: Node) -> Node:
    return ir.apply("reinterpret", x, to=_BITS_OF[x.dtype])


def sign(x: Node) -> Node:
    if x.dtype not in FLOATS:
        return op("subtract", cast(op("less", 0, x), x.dtype), cast(op("less", x, 0), x.dtype))
    return stop_gradient(where(op("less", 0, x), 1, where(op("less", x, 0), -1, op("absolute", x))))


def fmax(a: Node, b: Node) -> Node:
    return where(op("bitwise_or", op("less_equal", b, a), isnan(b)), a, b)


def fmin(a: Node, b: Node) -> Node:
    return where(op("bitwise_or", op("less_equal", a, b), isnan(b)), a, b)


def heaviside(x: Node, at_zero: Node) -> Node:
    return where(op("less", 0, x), 1, where(op("less", x, 0), 0, where(isnan(x), stop_gradient(x), at_zero)))


def _gap(a: Node, b: Node) -> Node:
    """-|a - b|, which is 0 for two equal infinities."""
    return where(op("equal", a, b), 0, op("negative", op("absolute", op("subtract", a, b))))


def _shares(a: Node, b: Node, log_of_base: float) -> Node:
    """The model of `logaddexp`. Two equal infinities are a tie."""
    lead = op("subtract", a, b)
    lead = op("multiply", differentiated_as(where(op("equal", a, b), 0, lead), lead), log_of_base)
    return op("add", with_slope(a, op("sigmoid", lead)), with_slope(b, op("sigmoid", op("negative", lead))))


def logaddexp(a: Node, b: Node) -> Node:
    return differentiated_as(op("add", op("maximum", a, b), op("log1p", op("exp", _gap(a, b)))), _shares(a, b, 1))


def logaddexp2(a: Node, b: Node) -> Node:
    excess = op("multiply", op("log1p", op("exp2", _gap(a, b))), 1 / math.log(2))
    return differentiated_as(op("add", op("maximum", a, b), excess), _shares(a, b, math.log(2)))


def xlogy(x: Node, y: Node) -> Node:
    is_zero, product = op("equal", x, 0), op("multiply", x, op("log", y))
    value = where(op("bitwise_and", is_zero, op("equal", y, y)), 0, product)
    # An entropy's zero probabilities get no gradient, where log(y) would give them an infinite one.
    return differentiated_as(value, where(op("bitwise_and", is_zero, op("less_equal", y, 0)), 0, product))


def power(base: Node, exponent: Node) -> Node:
    number, is_float = known(exponent), base.dtype in FLOATS
    if number == 0:
        return ir.constant(1, base.dtype)
    if number is not None and number in range(1, MAX_PRODUCT_POWER + 1):
        return _product_power(base, int(number))
    if is_float and number == 0.5:
        return op("sqrt", base)
    if is_float and number in (-1, -2):
        return _product_power(op("divide", 1, base), -int(number))
    return op("power" if is_float else "integer_power", base, exponent)


def _product_power(base: Node, count: int) -> Node:
    if count == 1:
        return base
    root = _product_power(base, count // 2)
    square = op("multiply", root, root)
    return op("multiply", square, base) if count % 2 else square


def reciprocal(x: Node) -> Node:
    return op("divide", 1, x) if x.dtype in FLOATS else where(op("equal", op("absolute", x), 1), x, 0)


def fmod(a: Node, b: Node) -> Node:
    if a.dtype in FLOATS:
        return op("fmod", a, b)
    floored = op("remainder", a, b)
    return where(_signs_differ(floored, a), op("subtract", floored, b), floored)


def _signs_differ(rest: Node, other: Node) -> Node:
    return op("bitwise_and", op("not_equal", rest, 0), op("bitwise_xor", op("less", rest, 0), op("less", other, 0)))


def _exponent_of(divisor: Node) -> int:
    """If it is a constant power of two, and otherwise 0."""
    is_power = isinstance(divisor, ir.Constant) and divisor.value > 0 and divisor.value.bit_count() == 1
    return divisor.fields[0].bit_length() - 1 if is_power else 0


def remainder(a: Node, b: Node) -> Node:
    if a.dtype not in FLOATS:
        return op("bitwise_and", a, 2**bits - 1) if (bits := _exponent_of(b)) else op("remainder", a, b)
    rest = op("fmod", a, b)
    floored = where(_signs_differ(rest, b), op("add", rest, b), rest)
    return differentiated_as(where(op("equal", rest, 0), op("copysign", 0, b), floored), floored)


def floor_divide(a: Node, b: Node) -> Node:
    if a.dtype not in FLOATS:
        return op("right_shift", a, bits) if (bits := _exponent_of(b)) else op("floor_divide", a, b)
    # From the exact remainder, as in Python: floor(a / b) would make 1 // 0.1 ten.
    rest, quotient = op("fmod", a, b), op("divide", a, b)
    near = op("subtract", op("divide", op("subtract", a, rest), b), cast(_signs_differ(rest, b), a.dtype))
    below = op("floor", near)
    whole = op("add", below, cast(op("less", 0.5, op("subtract", near, below)), a.dtype))
    signed = where(op("equal", near, 0), op("copysign", 0, quotient), whole)
    return stop_gradient(where(op("equal", b, 0), quotient, signed))


def lcm(a: Node, b: Node) -> Node:
    return op("multiply", op("floor_divide", op("absolute", a), op("gcd", a, b)), op("absolute", b))


def bitwise_count(x: Node, dtype: str) -> Node:
    size = x if dtype.startswith("u") else op("absolute", x)
    bits = cast(size, "uint64" if x.dtype.endswith("64") and dtype not in NARROW_INTEGERS else "uint32")
    ones = np.iinfo(bits.dtype).max
    for width in (1, 2, 4):
        mask = ones // (2**width + 1)
        bits = op("add", op("bitwise_and", bits, mask), op("bitwise_and", op("right_shift", bits, width), mask))
    return cast(op("right_shift", op("multiply", bits, ones // 255), ones.bit_length() - 8), "int32")


def modf(x: Node) -> tuple[Node, Node]:
    whole = op("trunc", x)
    return differentiated_as(op("copysign", where(isinf(x), 0, op("subtract", x, whole)), x), x), whole


def spacing(x: Node) -> Node:
    away = where(op("less", x, 0), ir.constant(-math.inf, x.dtype), math.inf)
    return stop_gradient(op("subtract", op("nextafter", x, away), x))


def frexp(x: Node) -> tuple[Node, Node]:
    info = np.finfo(x.dtype)
    subnormal = op("less", op("absolute", x), float(info.smallest_normal))
    bits = _bits(where(subnormal, op("multiply", x, 2.0**info.nmant), x))
    field = (2 * info.maxexp - 1) << info.nmant
    half = (info.maxexp - 2) << info.nmant
    fraction = ir.apply("reinterpret", op("bitwise_or", op("bitwise_and", bits, ~field), half), to=x.dtype)
    exponent = cast(op("right_shift", op("subtract", op("bitwise_and", bits, field), half), info.nmant), "int32")
    ordinary = op("bitwise_and", isfinite(x), op("not_equal", x, 0))
    exponent = where(ordinary, where(subnormal, op("subtract", exponent, info.nmant), exponent), 0)
    scaled = ldexp(x, cast(op("negative", exponent), "int64"))
    return differentiated_as(where(ordinary, fraction, x), scaled), exponent


def ldexp(x: Node, exponent: Node) -> Node:
    """`exponent` is an int64."""
    info = np.finfo(x.dtype)
    highest, lowest = info.maxexp - 1, info.minexp

    def scaled(value: Node, step: Node) -> Node:
        bits = op("left_shift", op("add", step, highest), info.nmant)
        return op("multiply", value, ir.apply("reinterpret", bits, to=x.dtype))

    left = cast(clamp(exponent, -4 * highest, 4 * highest), _BITS_OF[x.dtype])
    for _ in range(2):
        # A step down stops a mantissa short of the subnormals, so that only the last product rounds.
        down = where(op("less", left, lowest), ir.constant(lowest + info.nmant + 1, left.dtype), 0)
        step = where(op("less", highest, left), highest, down)
        x, left = scaled(x, step), op("subtract", left, step)
    return scaled(x, clamp(left, lowest, highest))
