"""The op table: every elementwise operation of the IR, defined once.

All operands of an op share one compute dtype, except the condition of `where`. NumPy's promotion, and the
ufuncs that are formulas over these ops, belong to `rowwise.lang`.

A spelling is a format string over the operands `{0}`, `{1}`, `{2}` and these fields:
`{t}`, the operands' short dtype name; `{to}`, that of a conversion's target; `{f}`, libm's "f" for float32.
In C it may also use `needs_guards`, a variable of every step, which `exp_in_step` in `elementary.h` explains.
"""

from typing import Literal, NamedTuple

from .dtypes import COMPUTE_DTYPES, FLOATS, INTEGERS, NUMBERS

BITS = ("bool", *INTEGERS)


class Op(NamedTuple):
    name: str
    arity: int
    dtypes: tuple[str, ...]
    c: str
    cuda: str
    # "target" ops take their result dtype from the node's attribute.
    result: Literal["same", "bool", "target"] = "same"
    # Roughly the cycles that one vector takes, in additions. It decides what is staged.
    cost: int = 1


def _op(
    name: str,
    arity: int,
    dtypes: tuple[str, ...],
    cuda: str | None = None,
    *,
    result: Literal["same", "bool", "target"] = "same",
    cost: int = 1,
) -> Op:
    """An op that the SIMD headers define under its own name, as do the CUDA headers unless `cuda` spells it."""
    operands = ", ".join(f"{{{position}}}" for position in range(arity))
    return Op(name, arity, dtypes, f"{name}_{{t}}({operands})", cuda or f"rw::{name}({operands})", result, cost)


def _libm(name: str, function: str, arity: int = 1) -> Op:
    """A rarer op, which calls the platform's math library lane by lane."""
    operands = ", ".join(f"{{{position}}}" for position in range(arity))
    c = f"lanewise{arity}_{{t}}({function}{{f}}, {operands})"
    return Op(name, arity, FLOATS, c, f"{function}{{f}}({operands})", cost=100)


_TABLE = (
    # Integers wrap.
    _op("add", 2, NUMBERS),
    _op("subtract", 2, NUMBERS),
    _op("multiply", 2, NUMBERS),
    _op("negative", 1, NUMBERS),
    _op("absolute", 1, NUMBERS),
    _op("divide", 2, FLOATS, "{0} / {1}", cost=8),
    # a * b + c, rounded once where the processor can. Only the compiler makes it, and never of a user's formula.
    _op("fma", 3, FLOATS, "fma{f}({0}, {1}, {2})"),
    # NaN if either operand is.
    _op("maximum", 2, NUMBERS, cost=2),
    _op("minimum", 2, NUMBERS, cost=2),
    # NumPy's signs. A zero divisor gives 0, and MIN // -1 wraps.
    _op("floor_divide", 2, INTEGERS, cost=16),
    _op("remainder", 2, INTEGERS, cost=20),
    _op("gcd", 2, INTEGERS, cost=200),
    # Wraps. A negative exponent gives 0, unless the base is 1 or -1.
    _op("integer_power", 2, INTEGERS, cost=100),
    # A count that is negative or too large shifts every bit out.
    _op("left_shift", 2, INTEGERS),
    _op("right_shift", 2, INTEGERS),
    _op("bitwise_and", 2, BITS),
    _op("bitwise_or", 2, BITS),
    _op("bitwise_xor", 2, BITS),
    _op("invert", 1, BITS),
    _op("equal", 2, NUMBERS, "{0} == {1}", result="bool"),
    _op("not_equal", 2, NUMBERS, "{0} != {1}", result="bool"),
    _op("less", 2, NUMBERS, "{0} < {1}", result="bool"),
    _op("less_equal", 2, NUMBERS, "{0} <= {1}", result="bool"),
    # True for an infinity, and for the NaN that `inf - inf` gives. For any other NaN it may be either.
    _op("overflowed", 1, FLOATS, "{0} - {0} != 0", result="bool", cost=3),
    _op("where", 3, COMPUTE_DTYPES, "{0} ? {1} : {2}"),
    _op("floor", 1, FLOATS, "floor{f}({0})"),
    _op("ceil", 1, FLOATS, "ceil{f}({0})"),
    _op("trunc", 1, FLOATS, "trunc{f}({0})"),
    _op("rint", 1, FLOATS, "rint{f}({0})"),
    _op("copysign", 2, FLOATS, "copysign{f}({0}, {1})"),
    _op("sqrt", 1, FLOATS, "sqrt{f}({0})", cost=10),
    # Vector math, within 3 ULP over the whole range.
    _op("rsqrt", 1, FLOATS, cost=18),
    Op("exp", 1, FLOATS, "exp_in_step_{t}({0}, &needs_guards)", "rw::exp({0})", cost=16),
    _op("expm1", 1, FLOATS, cost=22),
    _op("log", 1, FLOATS, cost=24),
    _op("log1p", 1, FLOATS, cost=30),
    _op("tanh", 1, FLOATS, cost=30),
    _op("erf", 1, FLOATS, cost=40),
    _op("sigmoid", 1, FLOATS, cost=28),
    _op("exp2", 1, FLOATS, "exp2{f}({0})", cost=16),
    *(_op(name, 1, FLOATS, name + "{f}({0})", cost=26) for name in ("log2", "log10", "sin", "cos", "sinh", "cosh")),
    _op("tan", 1, FLOATS, "tan{f}({0})", cost=40),
    _op("hypot", 2, FLOATS, "hypot{f}({0}, {1})", cost=16),
    _op("power", 2, FLOATS, "pow{f}({0}, {1})", cost=60),
    _op("cbrt", 1, FLOATS, "cbrt{f}({0})", cost=55),
    *(_op(f"arc{name}", 1, FLOATS, f"a{name}{{f}}({{0}})", cost=45) for name in ("sin", "cos", "tan")),
    _op("arctan2", 2, FLOATS, "atan2{f}({0}, {1})", cost=40),
    _libm("erfc", "erfc"),
    *(_libm(f"arc{name}", f"a{name}") for name in ("sinh", "cosh", "tanh")),
    _op("fmod", 2, FLOATS, "fmod{f}({0}, {1})", cost=20),
    _libm("nextafter", "nextafter", 2),
    # To another compute dtype. Float to integer truncates and saturates, with 0 for NaN; anything to bool is != 0.
    Op("cast", 1, COMPUTE_DTYPES, "cast_{t}_{to}({0})", "rw::cast<{to}>({0})", "target"),
    # The same bits: float32 to or from int32, float64 to or from int64.
    Op("reinterpret", 1, (*FLOATS, "int32", "int64"), "bits_{t}_{to}({0})", "rw::bits<{to}>({0})", "target", 0),
    # What storing as a narrow dtype and loading again gives: a float32 rounds to even, an int32 wraps.
    Op("narrow", 1, ("float32", "int32"), "narrow_{to}({0})", "rw::narrow_{to}({0})", "target", 4),
)

OPS = {op.name: op for op in _TABLE}
