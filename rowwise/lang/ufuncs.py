"""NumPy's ufuncs and Python's operators: for each, the dtype that it computes in, and its nodes."""

import math
import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..ir import Node
from ..ir.dtypes import NARROW_FLOATS, numpy_dtype
from . import build, formulas
from .build import op
from .handlers import is_awaited
from .operands import (
    Operands,
    adopt,
    dtype_name,
    extent_of,
    is_python_int,
    make,
    map_values,
    name_of,
    refuse_keywords,
    refuse_out,
    tape_of,
    traced,
    type_of,
)
from .promotion import Type, float_for, is_float, is_integer, limits, promote
from .tape import fault, untraceable
from .values import OVERLOADS, Row, Traced, overload, unsupported

Handler = Callable[[Operands], Any]
Loop = Callable[[Operands], str]  # Picks the dtype that the operands are converted to.

UFUNCS: dict[str, Handler] = {}
# Those of scipy.special, by its names. `rsqrt` is ours alone.
SPECIAL: dict[str, Handler] = {}


def _promoted(operands: Operands) -> str:
    return operands.dtype


def _number(operands: Operands) -> str:
    return "int8" if operands.dtype == "bool" else operands.dtype


def _not_bool(operands: Operands) -> str:
    if operands.dtype == "bool":
        raise fault(TypeError, "as in NumPy, this operation does not take bools: use ^ or ~, or convert with .astype")
    return operands.dtype


def _bits(operands: Operands) -> str:
    if is_float(operands.dtype):
        raise fault(TypeError, f"this operation takes integers, not {operands.dtype}: convert with .astype")
    return operands.dtype


def _integer(operands: Operands) -> str:
    return "int8" if _bits(operands) == "bool" else operands.dtype


def _smallest_float(operands: Operands) -> str:
    if is_float(operands.dtype):
        return operands.dtype
    strong = [each for each in operands.types if not each.weak]
    return promote(Type("float16"), *strong).dtype if strong and _number(operands) != "int64" else "float64"


def _float_or_double(operands: Operands) -> str:
    return float_for(operands.dtype)


def _wide_float(operands: Operands) -> str:
    if (dtype := _smallest_float(operands)) in NARROW_FLOATS:
        raise untraceable(f"{dtype} is computed as float32, whose neighbours differ: write .astype(np.float32) first")
    return dtype


def _handler(loop: Loop, formula: Callable[..., Node], on_bools: str | None = None, wraps: bool = False) -> Handler:
    def handle(operands: Operands) -> Traced:
        dtype = loop(operands)
        nodes = operands.nodes(dtype)
        node = op(on_bools, *nodes) if on_bools and dtype == "bool" else formula(*nodes)
        if node.dtype == "bool":
            return operands.result(node, "bool")
        return operands.result(build.wrapped(node, dtype) if wraps else node, dtype)

    return handle


def _define(names: str, loop: Loop, formula: Callable[..., Node] | None = None, **options: Any) -> None:
    """Without `formula`, each name is a formula of that name, or else an op of the IR."""
    for name in names.split():
        UFUNCS[name] = _handler(loop, formula or getattr(formulas, name, partial(op, name)), **options)


def _on_floats(name: str) -> Callable[[Node], Node]:
    return lambda x: op(name, x) if is_float(x.dtype) else x


_define("add", _promoted, on_bools="bitwise_or", wraps=True)
_define("multiply", _promoted, on_bools="bitwise_and", wraps=True)
_define("maximum fmax", _promoted, on_bools="bitwise_or")
_define("minimum fmin", _promoted, on_bools="bitwise_and")
_define("subtract negative", _not_bool, wraps=True)
_define("positive", _promoted if "?->?" in np.positive.types else _not_bool, lambda x: x)  # Older NumPy refuses bools.
_define("sign", _not_bool)
_define("absolute", _promoted, lambda x: x if x.dtype == "bool" else op("absolute", x), wraps=True)
_define("conjugate", _number, lambda x: x)
_define("square", _number, lambda x: op("multiply", x, x), wraps=True)
_define("floor_divide", _number, wraps=True)
_define("remainder fmod reciprocal", _number)
_define("divide", _float_or_double)
_define("float_power", lambda _: "float64", formulas.power)
_define("isnan isinf isfinite", _promoted)
_define("bitwise_and bitwise_or bitwise_xor", _bits)
_define("invert", _bits, wraps=True)
_define("left_shift", _integer, wraps=True)
_define("gcd lcm", lambda operands: _not_bool(operands) and _bits(operands), wraps=True)
_define("right_shift", _integer)
_define("sqrt cbrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot", _smallest_float)
_define("sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh arctan2", _smallest_float)
_define("rint copysign signbit heaviside", _smallest_float)
_define("fabs", _smallest_float, partial(op, "absolute"))
_define("deg2rad radians", _smallest_float, lambda x: op("multiply", x, math.pi / 180))
_define("rad2deg degrees", _smallest_float, lambda x: op("multiply", x, 180 / math.pi))
_define("nextafter spacing", _wide_float)
for _name in ("floor", "ceil", "trunc"):
    _define(_name, _promoted, _on_floats(_name))
for _name in ("and", "or", "xor"):
    _define(f"logical_{_name}", lambda _: "bool", partial(op, f"bitwise_{_name}"))
_define("logical_not", lambda _: "bool", partial(op, "invert"))

for _name in ("erf", "erfc", "expm1", "log1p", "exp2", "cbrt", "rsqrt"):
    SPECIAL[_name] = _handler(_float_or_double, partial(op, _name))
SPECIAL["expit"] = _handler(_float_or_double, partial(op, "sigmoid"))
SPECIAL["xlogy"] = _handler(_float_or_double, formulas.xlogy)


def _comparison(name: str, test: Callable[[Any, Any], bool], swapped: bool = False) -> Handler:
    def handle(operands: Operands) -> Traced:
        # NumPy compares a Python int exactly, even if it does not fit the other side's dtype.
        if is_integer(operands.dtype):
            pairs = zip(operands.values, operands.types, strict=True)
            operands.types = [Type("int64") if is_python_int(value) else own for value, own in pairs]
        dtype, (first, second) = operands.dtype, operands.values
        if is_integer(dtype):
            lowest, highest = limits(dtype)
            if any(isinstance(side, int) and not lowest <= side <= highest for side in (first, second)):
                answer = test(*(side if isinstance(side, int) else 0 for side in (first, second)))
                return operands.result(build.TRUE if answer else build.FALSE, "bool")
        if dtype == "float64" and all(is_integer(each.dtype) for each in operands.types):
            # A signed integer against a uint64, which NumPy compares exactly.
            signed = int(operands.types[0].dtype == "uint64")
            negative = op("less", operands.node(signed, "int64"), 0)
            if_negative, dtype = build.TRUE if test(signed, 1 - signed) else build.FALSE, "uint64"
        else:
            negative = if_negative = build.FALSE
        nodes = operands.nodes("int32" if dtype == "bool" else dtype)
        compared = op(name, *(nodes[::-1] if swapped else nodes))
        return operands.result(build.where(negative, if_negative, compared), "bool")

    return handle


def _power(operands: Operands) -> Traced:
    exponent = operands.values[1]
    if is_integer(operands.dtype) and isinstance(exponent, int) and exponent < 0:
        raise fault(ValueError, "integers to negative integer powers are not allowed: write the exponent as a float")
    return _handler(_number, formulas.power, wraps=True)(operands)


def _modf(operands: Operands) -> tuple[Traced, ...]:
    dtype = _smallest_float(operands)
    return tuple(operands.result(node, dtype) for node in formulas.modf(operands.node(0, dtype)))


def _frexp(operands: Operands) -> tuple[Traced, ...]:
    dtype = _smallest_float(operands)
    return tuple(map(operands.result, formulas.frexp(operands.node(0, dtype)), (dtype, "int32")))


def _ldexp(operands: Operands) -> Traced:
    if is_float(operands.types[1].dtype) or operands.types[1].dtype == "uint64":
        raise fault(TypeError, "np.ldexp takes an exponent that fits int64: convert it with .astype")
    base = operands.types[0].dtype
    dtype = base if is_float(base) else promote(Type(base), Type("float16")).dtype
    return operands.result(formulas.ldexp(operands.node(0, dtype), operands.node(1, "int64")), dtype)


def _bitwise_count(operands: Operands) -> Traced:
    dtype = _integer(operands)
    return operands.result(formulas.bitwise_count(operands.node(0, dtype), dtype), "uint8")


UFUNCS |= {
    "equal": _comparison("equal", operator.eq),
    "not_equal": _comparison("not_equal", operator.ne),
    "less": _comparison("less", operator.lt),
    "less_equal": _comparison("less_equal", operator.le),
    "greater": _comparison("less", operator.gt, swapped=True),
    "greater_equal": _comparison("less_equal", operator.ge, swapped=True),
    "power": _power,
    "divmod": lambda operands: (UFUNCS["floor_divide"](operands), UFUNCS["remainder"](operands)),
    "modf": _modf,
    "frexp": _frexp,
    "ldexp": _ldexp,
    "bitwise_count": _bitwise_count,
    "clip": lambda operands: OVERLOADS[np.clip](*operands.values),
}


@overload("ufunc")
def _call(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    out, *other_outs = kwargs.pop("out", (None,))
    if isinstance(out, Row) and not other_outs:
        mask = kwargs.pop("where", True)
        return OVERLOADS["in place"](out, traced(out._tape, ufunc(*inputs, **kwargs)), mask)
    for each in (out, *other_outs):
        refuse_out(each)
    dtype, axis = kwargs.pop("dtype", None), kwargs.pop("axis", -1) if ufunc is np.vecdot else -1
    refuse_keywords(ufunc, kwargs)
    if dtype is not None:
        inputs = _for_result(ufunc, inputs, dtype_name(dtype))
    if ufunc is np.matmul or ufunc is np.vecdot:
        return _dot_product(name, inputs[0], inputs[1], axis)
    if name in UFUNCS and (getattr(np, name) is ufunc or name == "clip"):
        return UFUNCS[name](Operands(inputs))
    if name in SPECIAL and getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return SPECIAL[name](Operands(inputs))
    if stand_in := OVERLOADS["library"](ufunc):
        return stand_in(*inputs)
    raise unsupported(f"the ufunc {name}")


def _for_result(ufunc: np.ufunc, inputs: tuple[Any, ...], dtype: str) -> tuple[Any, ...]:
    """A ufunc's `dtype=` is its result's. NumPy says which operands give that, and whether these can become them."""

    def like(name: str) -> np.dtype:
        return np.dtype("float32" if name in NARROW_FLOATS else name)

    tape = tape_of(*inputs)
    assert tape is not None
    values = [adopt(tape, value) for value in inputs]
    weak = {"int64": int, "float64": float}
    given = [
        weak.get(each.dtype) if each.weak and each.dtype in weak else like(each.dtype) for each in map(type_of, values)
    ]
    signature = (None,) * ufunc.nin + (like(dtype),) * ufunc.nout
    try:
        wanted = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), signature=signature)
    except TypeError as error:
        raise fault(TypeError, f"np.{ufunc.__name__} cannot give dtype={dtype} here: {error}") from None
    if dtype == "bool":
        return inputs
    names = [dtype if each == like(dtype) else each.name for each in wanted]
    return tuple(
        traced(tape, numpy_dtype(name).type(value) if isinstance(value, int) else value).astype(name)
        for value, name in zip(values, names, strict=False)
    )


def _dot_product(name: str, a: Any, b: Any, axis: int = -1) -> Any:
    if np.ndim(a) != 1 or np.ndim(b) != 1 or axis not in (0, -1):
        raise untraceable(f"in a body, @ and np.{name} take two 1-D rows: use * for a scalar, and NumPy for a matrix")
    return np.dot(a, b)


@overload("operator")
def _operator(ufunc: np.ufunc, *inputs: Any) -> Any:
    if ufunc is np.matmul:
        return _dot_product("matmul", *inputs)
    if ufunc is np.power and isinstance(inputs[0], Row) and type(inputs[1]) is int and inputs[1] == 2:
        ufunc, inputs = np.square, inputs[:1]  # As an array's ** does, which makes bools int8.
    operands = Operands(inputs)
    if not all(each.weak for each in operands.types):
        return UFUNCS[ufunc.__name__](operands)
    # Between Python scalars, an operator is Python's: bools count as ints, and the result is a Python scalar again.
    if operands.dtype == "bool" and not ufunc.__name__.startswith("bitwise"):
        operands.types = [Type("int64", weak=True)] * len(inputs)

    divisor = inputs[-1]
    divides = ufunc in (np.divide, np.floor_divide, np.remainder, np.divmod) and isinstance(divisor, Traced)
    if divides and is_awaited(ZeroDivisionError):
        advice = "the body's handler cannot run for a division by a run-time zero: write np.where(divisor == 0, a, b)"
        divisor._tape.check((divisor == 0)._node, ZeroDivisionError, advice)

    def weakened(value: Traced) -> Traced:
        return make(value._tape, value._node, name_of(value), extent_of(value), weak=True)

    return map_values(weakened, UFUNCS[ufunc.__name__](operands))
