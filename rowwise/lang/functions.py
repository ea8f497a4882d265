"""NumPy's elementwise functions that are not ufuncs, and the four that NumPy lacks."""

import math
from typing import Any

import numpy as np

from ..ir.dtypes import numpy_dtype
from . import build
from .monoids import as_dtype
from .operands import (
    SCALAR,
    Operands,
    adopt,
    as_row,
    broadcast,
    check_axis,
    converted,
    dtype_name,
    extent_of,
    make,
    name_of,
    refuse_out,
    stored,
    tape_of,
    type_of,
)
from .promotion import float_for, is_float, is_integer, limits
from .tape import fault, untraceable
from .ufuncs import SPECIAL
from .values import Traced, overload

LARGEST = {
    "float64": float(np.finfo(np.float64).max),
    "float32": float(np.finfo(np.float32).max),
    "float16": 65504.0,
    "bfloat16": 2.0**127 * (2 - 2**-7),
    "float8_e4m3fn": 448.0,
}

overload(np.shape)(lambda a: a.shape)
overload(np.ndim)(lambda a: a.ndim)
overload(np.real)(lambda val: val)
overload(np.ravel)(lambda a, order="C": as_row(a._tape, a))
overload(np.isposinf)(lambda x: x == np.inf)
overload(np.isneginf)(lambda x: x == -np.inf)


@overload(np.size)
def _size(a: Traced, axis: Any = None) -> int:
    check_axis(axis)
    return a.size


@overload(np.atleast_1d)
def _atleast_1d(*arys: Any) -> Any:
    rows = tuple(as_row(tape, each) if (tape := tape_of(each)) else np.atleast_1d(each) for each in arys)
    return rows if len(rows) > 1 else rows[0]


@overload(np.copy)
def _copy(a: Traced, order: str = "K") -> Traced:
    return make(a._tape, a._node, name_of(a), extent_of(a), a._type.weak)


@overload(np.astype)
def _astype(x: Traced, dtype: Any, *, copy: bool = True) -> Traced:
    return converted(x, dtype_name(dtype), rounds=True)


@overload(np.result_type)
def _result_type(*arrays_and_dtypes: Any) -> np.dtype:
    def example(value: Any) -> Any:
        if isinstance(value, Traced):
            return value.dtype.type(0).item() if value._type.weak else value.dtype
        return value

    return np.result_type(*map(example, arrays_and_dtypes))


@overload(np.where)
def _where(condition: Any, *choices: Any) -> Traced:
    if len(choices) != 2:
        raise untraceable("np.where needs all three arguments in a body; for the first true column, use np.argmax")
    operands = Operands((condition, *choices))
    del operands.types[0]
    dtype = operands.dtype
    node = build.where(operands.node(0, "bool"), operands.node(1, dtype), operands.node(2, dtype))
    return operands.result(node, dtype)


@overload(np.select)
def _select(condlist: list[Any], choicelist: list[Any], default: Any = 0) -> Any:
    if len(condlist) != len(choicelist):
        raise fault(ValueError, "np.select needs as many choices as conditions")
    operands = Operands((*condlist, *choicelist, default))
    count = len(condlist)
    del operands.types[:count]
    dtype = operands.dtype
    node = operands.node(2 * count, dtype)
    for position in reversed(range(count)):
        node = build.where(operands.node(position, "bool"), operands.node(count + position, dtype), node)
    return operands.result(node, dtype)


@overload(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    refuse_out(out)
    bounds = {"maximum": min if a_min is None else a_min, "minimum": max if a_max is None else a_max}
    if is_integer(name_of(a)):
        # As in NumPy, a Python int beyond the dtype's range is no bound at all.
        lowest, highest = limits(name_of(a))
        if type(bounds["maximum"]) is int and bounds["maximum"] <= lowest:
            bounds["maximum"] = None
        if type(bounds["minimum"]) is int and bounds["minimum"] >= highest:
            bounds["minimum"] = None
    bounds = {name: bound for name, bound in bounds.items() if bound is not None}
    operands = Operands((a, *bounds.values()))
    result, *edges = (operands.result(node, operands.dtype) for node in operands.nodes(operands.dtype))
    for name, edge in zip(bounds, edges, strict=True):
        result = getattr(np, name)(result, edge)
    return result


@overload(np.round, np.around)
def _round(a: Traced, decimals: int = 0, out: Any = None) -> Any:
    refuse_out(out)
    if is_integer(name_of(a)) and decimals >= 0:
        return a.copy()
    if decimals == 0:
        return np.rint(a)
    factor = 10.0 ** abs(decimals)
    return as_dtype(np.rint(a * factor) / factor if decimals > 0 else np.rint(a / factor) * factor, name_of(a))


@overload(np.full_like)
def _full_like(a: Traced, fill_value: Any, dtype: Any = None) -> Traced:
    name = name_of(a) if dtype is None else dtype_name(dtype)
    fill = adopt(a._tape, fill_value)
    if is_integer(name) and isinstance(fill, int):
        fill = numpy_dtype(name).type(fill)
    filled = broadcast(fill, a)[0]
    if extent_of(a) in (SCALAR, 1) and extent_of(filled) not in (extent_of(a), 1):
        raise fault(ValueError, "np.full_like cannot broadcast a row to one element: write it as the first argument")
    if dtype is None:
        return converted(filled, name) if type_of(fill).weak else stored(filled, name)
    return converted(filled, name, rounds=True)


@overload(np.zeros_like, np.empty_like)
def _zeros_like(a: Traced, dtype: Any = None) -> Traced:
    return _full_like(a, False, dtype)


@overload(np.ones_like)
def _ones_like(a: Traced, dtype: Any = None) -> Traced:
    return _full_like(a, True, dtype)


@overload(np.nan_to_num)
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not copy:
        raise untraceable("np.nan_to_num cannot work in place in a body: write x = np.nan_to_num(x)")
    if not is_float(name_of(x)):
        return x.copy()
    largest = LARGEST[name_of(x)]
    result = np.where(x == -np.inf, -largest if neginf is None else neginf, x)
    result = np.where(x == np.inf, largest if posinf is None else posinf, result)
    return as_dtype(np.where(np.isnan(x), nan, result), name_of(x))


@overload(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    tape = tape_of(a, b, rtol, atol)
    assert tape is not None
    a, b, rtol, atol = (adopt(tape, each) for each in (a, b, rtol, atol))
    b = b * 1.0
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def _real(x: Any) -> np.ndarray:
    return np.asarray(as_dtype(x, float_for(name_of(x))))


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`, of a traced value or a real array."""
    return SPECIAL["rsqrt"](Operands([x])) if tape_of(x) else 1 / np.sqrt(_real(x))


def erf(x: Any) -> Any:
    """The error function, of a traced value or a real array."""
    return SPECIAL["erf"](Operands([x])) if tape_of(x) else np.vectorize(math.erf, [_real(x).dtype])(x)[()]


def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-x))` without overflow, of a traced value or a real array."""
    if tape_of(x):
        return SPECIAL["expit"](Operands([x]))
    small = np.exp(-np.abs(_real(x)))
    return np.where(_real(x) < 0, small, 1) / (1 + small)


def xlogy(x: Any, y: Any) -> Any:
    """`x * log(y)`, but 0 where `x` is 0 and `y` is not NaN, of traced values or real arrays."""
    if tape_of(x, y):
        return SPECIAL["xlogy"](Operands([x, y]))
    dtype = float_for(np.result_type(*(each if np.isscalar(each) else np.asarray(each) for each in (x, y))).name)
    x, y = as_dtype(x, dtype), as_dtype(y, dtype)
    return x * np.log(np.where((x == 0) & ~np.isnan(y), 1, y))
