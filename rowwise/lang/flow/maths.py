"""The `math` module: NumPy's functions of float64, with Python's errors and types."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..functions import erf
from ..operands import Operands, traced
from ..stand_ins import STAND_INS
from ..ufuncs import SPECIAL
from ..values import Traced
from . import plain
from .calls import NATIVES, call, native
from .numbers import fail_where, python_bool, python_number, to_float, to_int
from .paths import Flow

_SAME_NAMES = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs degrees radians copysign fmod"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAMES.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "pow": np.power,
    "erf": erf,
    "erfc": lambda x: SPECIAL["erfc"](Operands([x])),
    "gamma": lambda x: _from_library("gamma")(x),
    "lgamma": lambda x: _from_library("gammaln")(x),
}
_NEVER_FAIL = ("cbrt", "tanh", "fabs", "degrees", "radians", "copysign", "atan", "atan2", "asinh", "erf", "erfc")
_INFINITE_AT_POLES = ("log", "log2", "log10", "log1p", "atanh")


def _from_library(name: str) -> Callable[..., Any]:
    from .. import library  # noqa: F401

    return STAND_INS[name]["scipy.special"]


def _checked(flow: Flow, name: str, function: Callable[..., Any], *args: Any) -> Any:
    """Python raises where a NaN or an infinity comes of arguments that are neither."""
    floats = [traced(flow.tape, to_float(each)) for each in args]
    result = function(*floats)
    if name == "sqrt":
        fail_where(floats[0] < 0, ValueError, "math domain error")
    elif name not in _NEVER_FAIL:
        is_invalid = reduce(np.logical_and, (~np.isnan(each) for each in floats), np.isnan(result))
        is_infinite = reduce(np.logical_and, map(np.isfinite, floats), np.isinf(result))
        at_pole = (
            is_infinite
            if name in _INFINITE_AT_POLES
            else is_infinite & (floats[0] <= 0) & (name in ("pow", "gamma", "lgamma"))
        )
        fail_where(is_invalid | at_pole, ValueError, "math domain error")
        if name not in _INFINITE_AT_POLES:
            fail_where(is_infinite & ~at_pole, OverflowError, "math range error")
    return to_float(result)


def _register(name: str, function: Callable[..., Any]) -> None:
    NATIVES[getattr(math, name)] = lambda flow, *args: _checked(flow, name, function, *args)


for _name, _function in _FUNCTIONS.items():
    _register(_name, _function)

_OTHERS: dict[Any, Any] = {
    math.floor: lambda flow, x: to_int(x, np.floor),
    math.ceil: lambda flow, x: to_int(x, np.ceil),
    math.trunc: lambda flow, x: to_int(x),
    math.isnan: lambda flow, x: python_bool(flow.tape, np.isnan(to_float(x))._node),
    math.isinf: lambda flow, x: python_bool(flow.tape, np.isinf(to_float(x))._node),
    math.isfinite: lambda flow, x: python_bool(flow.tape, np.isfinite(to_float(x))._node),
    math.hypot: lambda flow, *sides: to_float(reduce(np.hypot, map(to_float, sides), 0.0)),
    math.modf: lambda flow, x: tuple(map(to_float, np.modf(to_float(x)))),
    math.frexp: lambda flow, x: (to_float((parts := np.frexp(to_float(x)))[0]), to_int(parts[1])),
    math.ldexp: lambda flow, x, i: _checked(flow, "ldexp", lambda own: np.ldexp(own, i), x),
    math.gcd: lambda flow, *ints: to_int(reduce(np.gcd, ints)),
    math.prod: lambda flow, *args, **kwargs: call(flow, plain.product, *args, **kwargs),
    math.fsum: lambda flow, items: call(flow, plain.compensated_sum, items),
    math.dist: lambda flow, p, q: call(flow, plain.distance, p, q),
}


@native(math.log)
def _log(flow: Flow, x: Any, *base: Any) -> Any:
    logarithm, *divisor = (_checked(flow, "log", np.log, each) for each in (x, *base))
    for each in divisor:
        fail_where(each == 0, ZeroDivisionError, "float division by zero")
        logarithm = logarithm / each
    return logarithm


@native(math.isclose)
def _isclose(flow: Flow, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = (traced(flow.tape, to_float(each)) for each in (a, b))
    is_near: Traced = abs(a - b) <= np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return python_number(flow.tape, ((a == b) | (is_near & np.isfinite(a) & np.isfinite(b)))._node, "bool")


NATIVES.update(_OTHERS)
