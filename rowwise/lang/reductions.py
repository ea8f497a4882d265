"""NumPy's reductions, with its parameters and result dtypes, as folds of the supplied monoids."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import ir
from ..ir.dtypes import COMPUTE_DTYPE_OF
from . import build, monoids, norms
from .folding import ReduceOp, fold
from .monoids import as_dtype
from .operands import (
    as_row,
    broadcast,
    check_axis,
    dtype_name,
    extent_of,
    map_values,
    name_of,
    node_as,
    refuse_out,
    tape_of,
    traced,
)
from .promotion import Type, float_for, is_float, promote, sum_dtype
from .rescues import SUMS_SCALE, can_overflow, overflowed, product_of, with_rescue
from .selections import count_of, is_selection, refuse_empty, require_one_length
from .slopes import differentiated_as, flat_at_zero
from .tape import fault, untraceable
from .values import OVERLOADS, Row, Traced, call_overload, overload, unsupported

_MAX, _MIN = monoids.ReduceMax(), monoids.ReduceMin()


def _reduced(row: Any, op: ReduceOp) -> Any:
    return op.finish(fold(row, op))


def _operands(a: Any, axis: Any, out: Any, where: Any = True, skip_nan: bool = False, *others: Any) -> tuple[Any, Any]:
    """The row to reduce, and the mask of the elements that count."""
    check_axis(axis)
    refuse_out(out)
    tape = tape_of(a, where, *others)
    assert tape is not None
    mask = traced(tape, where)
    if name_of(mask) != "bool":
        raise fault(TypeError, f"where= must be bool, not {name_of(mask)}: write where=mask != 0")
    row, mask = broadcast(as_row(tape, a), mask)
    return row, mask & ~np.isnan(row) if skip_nan else mask


def _kept(result: Any, a: Any, keepdims: bool) -> Any:
    if keepdims and (isinstance(a, list | tuple) or np.ndim(a)):
        return map_values(lambda value: as_row(value._tape, value), result)
    return result


def _count(mask: Row) -> Any:
    """How many of `mask` are true, as an int64."""
    if mask._node is build.TRUE:
        return count_of(mask)
    return _reduced(mask, monoids.ReduceSum())


def _in_dtype(row: Any, dtype: str) -> Any:
    return row if name_of(row) == dtype else row.astype(dtype)


def _initial(row: Row, initial: Any, dtype: str) -> Any:
    if type(initial) is int:
        return Traced(row._tape, node_as(initial, dtype), dtype)
    value = traced(row._tape, initial)
    if value.ndim:
        raise fault(ValueError, "initial= must be one number, not a per-element value")
    return as_dtype(value, dtype)


def _total(row: Any, mask: Any, dtype: Any = None, multiplies: bool = False) -> Any:
    name = sum_dtype(name_of(row)) if dtype is None else dtype_name(dtype)
    if name == "bool":
        return (np.all if multiplies else np.any)(row, where=mask)
    if name_of(row) == "bool" and not multiplies:
        return as_dtype(_count(row & mask), name)
    row = np.where(mask, row if dtype is None else _in_dtype(row, name), multiplies)
    return as_dtype(_reduced(row, monoids.ReduceProduct() if multiplies else monoids.ReduceSum()), name)


def _sum(
    multiplies: bool,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    row, mask = _operands(a, axis, out, where, skip_nan)
    total = _total(row, mask, dtype, multiplies)
    if multiplies and is_float(name_of(total)):
        total = product_of(np.where(mask, _in_dtype(row, name_of(total)), 1), total)
    if initial is not None:
        total = (np.multiply if multiplies else np.add)(total, _initial(row, initial, name_of(total)))
    return _kept(total, a, keepdims)


def _quotient(total: Any, count: Any) -> Any:
    """`total / count` in the dtype of `total`."""
    return as_dtype(total / as_dtype(count, float_for(name_of(total))), name_of(total))


def _check_nan_dtype(skip_nan: bool, row: Row, dtype: Any) -> None:
    if skip_nan and dtype is not None and is_float(name_of(row)) and not is_float(dtype_name(dtype)):
        raise fault(TypeError, f"as in NumPy, dtype must be a float for a row of floats, not {dtype_name(dtype)}")


def _mean(
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    row, mask = _operands(a, axis, out, where, skip_nan)
    _check_nan_dtype(skip_nan, row, dtype)
    total, count = _total(row, mask, float_for(name_of(row)) if dtype is None else dtype), _count(mask)
    mean = _quotient(total, count)
    if can_overflow(name_of(row), name_of(total)):
        terms = _in_dtype(row, name_of(total))
        mean = _ratio(mean, total, lambda scale: np.sum(terms * scale, where=mask), count)
    return _kept(mean, a, keepdims)


def _ratio(plain: Any, total: Any, scaled: Callable[[Any], Any], divisor: Any) -> Any:
    """`plain`, which is `total / divisor`, even if the total has overflowed."""
    return with_rescue(plain, overflowed(total), SUMS_SCALE, lambda scale: _quotient(scaled(scale), divisor) / scale)


def _variance(
    rooted: bool,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None and (isinstance(ddof, Traced) or ddof != 0):
        raise fault(ValueError, "ddof and correction can't be provided simultaneously")
    row, mask = _operands(a, axis, out, where, skip_nan, mean)
    _check_nan_dtype(skip_nan, row, dtype)
    name = float_for(name_of(row)) if dtype is None else dtype_name(dtype)
    count, scale = _count(mask), None
    if mean is None and is_float(name):
        # Deviations are taken in the row's own precision, even for a narrower result.
        working = COMPUTE_DTYPE_OF[promote(Type(name), Type(float_for(name_of(row)))).dtype]
        x = as_dtype(row, working)
        if can_overflow(name_of(row), working):
            (deviations, m2), scale = norms.scaled_centre(x, as_dtype(count, working), mask)
        else:
            m2 = norms.centre(x, as_dtype(count, working), mask).m2
    else:
        deviations = row - (_quotient(_total(row, mask, name), count) if mean is None else mean)
        name = float_for(name_of(deviations)) if dtype is None else name
        if is_float(name) and name_of(deviations) == name:
            x = as_dtype(deviations, COMPUTE_DTYPE_OF[name])
            m2, scale = norms.scaled_squares(x, mask)
            deviations = x * scale
        else:
            m2 = _total(deviations * deviations, mask, name)
    lost = ddof if correction is None else correction
    freedom = count if type(lost) is int and lost == 0 else np.maximum(count - lost, 0)
    variance = _quotient(m2, freedom)
    if scale is not None and not rooted:
        # The square of the scale is out of range, so the derivatives must not go by way of it.
        model = _quotient(norms.squares_as(m2, x, deviations / scale, mask), freedom)
        variance = differentiated_as(variance / scale / scale, model)
    if skip_nan and freedom is not count and is_float(name_of(row)):
        variance = np.where(freedom > 0, variance, np.nan)
    if rooted:
        variance = flat_at_zero(np.sqrt(variance)) if scale is None else flat_at_zero(np.sqrt(variance)) / scale
    return _kept(as_dtype(variance, name), a, keepdims)


def _extreme(
    largest: bool,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    row, mask = _operands(a, axis, out, where)
    dtype, operation = name_of(row), "maximum" if largest else "minimum"
    if initial is None and where is not True:
        raise fault(ValueError, f"{operation} has no identity, so to use where= give initial= too")
    if initial is None:
        refuse_empty(row, f"zero-size array to reduction operation {operation} which has no identity")
    if skip_nan and is_float(dtype):
        op: ReduceOp = monoids.NanMax() if largest else monoids.NanMin()
    else:
        op = _MAX if largest else _MIN
    (neutral,) = op.identity(np.dtype("float32" if is_float(dtype) else dtype))
    result = _reduced(np.where(mask, row, neutral), op)
    if initial is not None and build.known((start := _initial(row, initial, dtype))._node) != neutral:
        (result,) = op.join((result,), (start,))
    return _kept(result, a, keepdims)


def _arg(largest: bool, skip_nan: bool, a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    row, _ = _operands(a, axis, out)
    refuse_empty(row, f"attempt to get {'argmax' if largest else 'argmin'} of an empty sequence")
    if skip_nan and is_float(name_of(row)):
        column = _reduced(row, monoids.NanArgMax() if largest else monoids.NanArgMin()).index
        row._tape.check((column < 0)._node, ValueError, "All-NaN slice encountered", is_shown=True)
    else:
        column = _reduced(row, monoids.ArgMax() if largest else monoids.ArgMin()).index
    return _kept(column, a, keepdims)


def _any(every: bool, a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Any:
    row, mask = _operands(a, axis, out, where)
    truth = as_dtype(row, "bool") | ~mask if every else as_dtype(row, "bool") & mask
    if extent_of(truth) == 1 and truth._node.level < ir.Level.ELEMENT:
        return _kept(Traced(truth._tape, truth._node, "bool"), a, keepdims)
    if build.known(truth._node) == every:
        return _kept(traced(truth._tape, every), a, keepdims)
    return _kept(_reduced(truth, _MIN if every else _MAX), a, keepdims)


def _register(handler: Callable[..., Any], *flags: bool, names: str) -> None:
    """NumPy's function of each name, and its nan form if there is one."""
    for name in names.split():
        OVERLOADS[getattr(np, name)] = partial(handler, *flags, name.startswith("nan"))


_register(_sum, False, names="sum nansum")
_register(_sum, True, names="prod nanprod")
_register(_mean, names="mean nanmean")
_register(_variance, False, names="var nanvar")
_register(_variance, True, names="std nanstd")
_register(_extreme, True, names="max amax nanmax")
_register(_extreme, False, names="min amin nanmin")
_register(_arg, True, names="argmax nanargmax")
_register(_arg, False, names="argmin nanargmin")
OVERLOADS |= {np.any: partial(_any, False), np.all: partial(_any, True)}


@overload(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _kept(_count(as_dtype(_operands(a, axis, None)[0], "bool")), a, keepdims)


def min_and_max(a: Any) -> monoids.Extremes:
    """Both extremes of a traced or real row, in one pass."""
    if not isinstance(a, Traced):
        return monoids.Extremes(np.min(a), np.max(a))
    row = as_row(a._tape, a)
    if is_selection(row):
        return monoids.Extremes(np.min(row), np.max(row))
    refuse_empty(row, "zero-size array to reduction operation maximum which has no identity")
    return monoids.Extremes(*_reduced(row, monoids.MinMax()))


@overload(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    lowest, highest = min_and_max(_operands(a, axis, out)[0])
    return _kept(highest - lowest, a, keepdims)


@overload(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    row, mask = _operands(a, axis, None, True, False, weights)
    if weights is None:
        mean = np.mean(row)
        total = as_dtype(_count(mask), name_of(mean))
    else:
        row, weights = broadcast(row, weights)
        dtype = promote(Type(float_for(name_of(row))), Type(name_of(weights))).dtype
        weights = as_dtype(weights, dtype)
        total = np.sum(weights)
        weighted = np.sum(row * weights)
        mean = _ratio(weighted / total, weighted, lambda scale: np.sum(row * scale * weights), total)
        mean = np.where(total == 0, np.nan, mean)
    return _kept((mean, total) if returned else mean, a, keepdims)


@overload(np.dot, np.inner)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    refuse_out(out)
    tape = tape_of(a, b)
    assert tape is not None
    a, b = traced(tape, a), traced(tape, b)
    if not (a.ndim and b.ndim):
        return a * b
    require_one_length(a, b, ValueError, "a dot product needs rows of one length")
    products = a * b
    return norms.sum_of_products(a, b) if is_float(name_of(products)) else np.sum(products, dtype=name_of(products))


@overload(np.vdot)
def _vdot(a: Any, b: Any) -> Any:
    return _dot(*np.atleast_1d(a, b))


@overload(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    check_axis(axis)
    if not isinstance(y, list | tuple) and np.ndim(y) == 0:
        raise fault(ValueError, "np.trapezoid needs a per-element value, but this is one number for each row")
    y = _operands(y, None, None, True, False, x)[0]
    return np.sum((dx if x is None else np.diff(x)) * (y[1:] + y[:-1]) / 2.0)


@overload(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if isinstance(ord, Traced | str):
        raise untraceable(f"ord must be a static number, not {ord!r}: annotate the argument rw.Static")
    row, _ = _operands(x, axis, None)
    dtype = float_for(name_of(row))
    size = norms.norm(as_dtype(row, COMPUTE_DTYPE_OF[dtype]), 2 if ord is None else float(ord))
    return _kept(as_dtype(size, dtype), x, keepdims)


@overload(np.linalg.vector_norm)
def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return _norm(x, ord, axis, keepdims)


UFUNC_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_and: np.all,
    np.logical_or: np.any,
}


@overload("ufunc method")
def _ufunc_method(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method == "at":
        return OVERLOADS["ufunc at"](ufunc, *inputs)
    if method == "accumulate":
        return OVERLOADS["accumulate"](ufunc, *inputs, **kwargs | {"out": kwargs.get("out", [None])[0]})
    if method != "reduce" or ufunc not in UFUNC_REDUCTIONS:
        raise unsupported(f"np.{ufunc.__name__}.{method}")
    options = {name: value for name, value in kwargs.items() if value is not None}
    refuse_out(options.get("out"))
    tape = tape_of(*inputs, *options.values())
    assert tape is not None
    return call_overload(tape, UFUNC_REDUCTIONS[ufunc], inputs, options)
