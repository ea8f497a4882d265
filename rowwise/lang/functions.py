"""NumPy's elementwise functions that are not ufuncs, and the four that NumPy lacks."""

import math
from typing import Any

import numpy as np

from . import build
from .monoids import as_dtype
from .operands import (
    Operands,
    adopt,
    as_row,
    check_axis,
    converted,
    dtype_name,
    extent_of,
    make,
    name_of,
    refuse_out,
    tape_of,
)
from .promotion import float_for, is_float, is_integer, limits
from .selections import require_one_length
from .tape import fault
from .ufuncs import SPECIAL
from .values import OVERLOADS, Row, Traced, overload
from .views import is_strided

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
overload(np.isposinf)(lambda x: x == np.inf)
overload(np.isneginf)(lambda x: x == -np.inf)


@overload(np.ravel)
def _ravel(a: Traced, order: str = "C") -> Any:
    row = as_row(a._tape, a)
    return row.copy() if is_strided(row) else row


@overload("item")
def _item(value: Traced, *position: Any) -> Traced:
    row = as_row(value._tape, value)
    if not position:
        require_one_length(row, as_row(row._tape, 0), ValueError, "only an array of size 1 converts to a Python scalar")
    return _python_number(row[position or 0])


@overload("tolist")
def _tolist(value: Traced) -> Any:
    return [*map(_python_number, value)] if value.ndim else _python_number(value)


def _python_number(value: Traced) -> Traced:
    dtype = "float64" if is_float(name_of(value)) else "bool" if name_of(value) == "bool" else "int64"
    if name_of(value) == "uint64":
        return value  # It may not fit.
    return Traced(value._tape, converted(value, dtype)._node, dtype, weak=True)


@overload(np.size)
def _size(a: Traced, axis: Any = None) -> Any:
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
    if not copy and isinstance(x, Row) and dtype_name(dtype) == name_of(x):
        return x
    return converted(x, dtype_name(dtype), rounds=True)


@overload(np.result_type)
def _result_type(*arrays_and_dtypes: Any) -> np.dtype:
    def example(value: Any) -> Any:
        if isinstance(value, Traced):
            return value.dtype.type(0).item() if value._type.weak else value.dtype
        return value

    return np.result_type(*map(example, arrays_and_dtypes))


@overload(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    if len(choices) != 2:
        raise fault(ValueError, "either both or neither of x and y should be given")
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


@overload(np.nan_to_num)
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not copy and isinstance(x, Row):
        return OVERLOADS["in place"](x, _nan_to_num(x, True, nan, posinf, neginf))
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
