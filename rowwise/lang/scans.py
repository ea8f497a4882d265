"""Running totals and recurrences. Each takes a selection too."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import ir
from ..ir.dtypes import COMPUTE_DTYPE_OF
from ..ir.scans import recurrence, scanned
from .folding import ReduceOp, column_numbers, element_states
from .monoids import as_dtype
from .operands import as_row, broadcast, check_axis, converted, dtype_name, name_of, node_as, refuse_out, tape_of
from .promotion import float_for, is_float, limits, sum_dtype
from .selections import compacted, count_of, first, padded, with_subset
from .slopes import differentiated_as, stop_gradient
from .tape import fault
from .values import OVERLOADS, Row, Traced, overload, unsupported

_UFUNCS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "product",
    np.maximum: "max",
    np.minimum: "min",
    np.fmax: "nanmax",
    np.fmin: "nanmin",
    np.logical_or: "max",
    np.logical_and: "min",
}


def neutral_of(name: str, dtype: str) -> Any:
    """The element that changes no result of such a scan."""
    lowest, highest = limits(dtype)
    return {"sum": 0, "product": 1, "max": lowest, "min": highest}.get(name, np.nan)


def running(name: str, row: Any, reverse: bool = False, period: int = 0) -> Any:
    """A scan of `ir/scans.py`, in the row's dtype. Floats are added and multiplied in float64."""
    dtype = name_of(row)
    if not is_float(dtype):
        name = name.removeprefix("nan")
        name = {"sum": "max", "product": "min"}.get(name, name) if dtype == "bool" else name
    is_widened = is_float(dtype) and name in ("sum", "product")
    wide = "float64" if is_widened else "int32" if dtype == "bool" else COMPUTE_DTYPE_OF[dtype]
    node = scanned(name, converted(padded(row, neutral_of(name, dtype)), wide)._node, row._bound, reverse, period)
    return converted(with_subset(Row(row._tape, node, wide, extent=row._bound), row), dtype)


def _row_of(a: Any, axis: Any = None, out: Any = None) -> Any:
    check_axis(axis)
    refuse_out(out)
    tape = tape_of(a)
    assert tape is not None
    return as_row(tape, a)


def _total(name: str, skip_nan: bool, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    row = _row_of(a, axis, out)
    if skip_nan and is_float(name_of(row)):
        row = np.where(np.isnan(row), int(name == "product"), row)
    result = sum_dtype(name_of(row)) if dtype is None else dtype_name(dtype)
    return running(name, converted(row, result, rounds=dtype is not None))


def _cumulative(
    name: str, x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    totals = _total(name, False, x, axis, dtype, out)
    return np.concatenate([np.full(1, name == "product", totals.dtype), totals]) if include_initial else totals


for _name, _short in (("sum", "sum"), ("product", "prod")):
    OVERLOADS[getattr(np, f"cum{_short}")] = partial(_total, _name, False)
    OVERLOADS[getattr(np, f"nancum{_short}")] = partial(_total, _name, True)
    if hasattr(np, f"cumulative_{_short}"):  # From NumPy 2.1.
        OVERLOADS[getattr(np, f"cumulative_{_short}")] = partial(_cumulative, _name)


class _OfUfunc(ReduceOp):
    def __init__(self, ufunc: np.ufunc, identity: Any) -> None:
        self._ufunc, self._identity = ufunc, identity

    def identity(self, dtype: np.dtype) -> tuple[Any, ...]:
        return (np.array(self._identity).astype(dtype)[()],)

    def lift(self, x: Any, index: Any) -> tuple[Any, ...]:
        return (x,)

    def join(self, a: Any, b: Any) -> tuple[Any, ...]:
        return (self._ufunc(a[0], b[0]),)


@overload("accumulate")
def _accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    if not np.ndim(array):
        raise fault(TypeError, "cannot accumulate on a scalar")
    if ufunc in (np.add, np.multiply):
        return _total(_UFUNCS[ufunc], False, array, axis, dtype, out)
    row = _row_of(array, axis, out)
    result = ufunc.accumulate(np.ones(1, row.dtype), dtype=dtype).dtype
    row = row.astype(result, copy=False)
    if ufunc in _UFUNCS:
        return running(_UFUNCS[ufunc], row)
    if ufunc is np.logaddexp:
        return logcumsumexp(row)
    if ufunc is np.logical_xor:
        return np.cumsum(row) % 2 == 1
    if ufunc is np.subtract:
        return running("sum", np.where(column_numbers(row) == 0, row, -row))
    if ufunc.identity is None or ufunc in (np.hypot, np.gcd):  # Or the first element would not stay as it is.
        raise unsupported(f"np.{ufunc.__name__}.accumulate")
    return converted(scan_states(row, _OfUfunc(ufunc, ufunc.identity))[0], result.name)


def scan_states(row: Row, op: ReduceOp, reverse: bool = False) -> Any:
    """At each column, the state of `op` over the elements up to it."""
    monoid, elements, states = element_states(row, op)
    return states(ir.rows_of(ir.Scan(monoid, row._bound, elements, reverse, 0)))


def linear_recurrence(a: Any, b: Any, reverse: bool = False) -> Any:
    tape = tape_of(a, b)
    assert tape is not None
    dtype = float_for(np.result_type(a, b).name)
    factors, terms = (as_dtype(as_row(tape, each), "float64") for each in broadcast(a, b))
    terms = differentiated_as(np.where(np.isnan(factors), np.nan, terms), terms)
    node = recurrence(padded(factors, 1)._node, padded(terms, 0)._node, terms._bound, bool(reverse))
    return converted(with_subset(Row(tape, node, "float64", extent=terms._bound), terms), dtype)


def on_elements(function: Callable[[Any], Any], row: Row) -> Any:
    """For a function whose result at a column depends only on that and the columns before it."""
    return first(function(compacted(row)), count_of(row))


def previous(row: Any, fill: Any, by: int = 1) -> Any:
    """`row[i - by]`, or `fill` where there is none. A negative number looks ahead."""
    columns = column_numbers(row)
    is_inside = columns >= by if by > 0 else columns < count_of(row) + by
    return np.where(is_inside, np.roll(row, by), fill)


def logcumsumexp(x: Any) -> Any:
    """Each term is relative to the largest so far, which is itself left out, so that a small rest keeps its digits."""

    def of_row(row: Any) -> Any:
        top = stop_gradient(running("max", row))
        before = previous(top, -np.inf)
        is_new, lower = row > before, np.minimum(row, before)
        share = np.where(lower == -np.inf, 0, np.exp(np.where(lower == top, 0, lower - top)))
        value = top + np.log1p(linear_recurrence(np.where(is_new, share, 1), share))
        decays, terms = (np.where(each == -np.inf, 0, np.exp(each - top)) for each in (before, row))
        total = linear_recurrence(decays, terms)
        return differentiated_as(value, np.log(np.where(total > 0, total, 1)))

    row = _row_of(x)
    return converted(on_elements(of_row, as_dtype(row, "float64")), float_for(name_of(row)))


def filled(a: Any, limit: Any, backwards: bool) -> Any:
    """Each NaN becomes the nearest number before it, or after it, if that is within `limit` columns."""
    if limit is not None and (isinstance(limit, bool) or not hasattr(limit, "__index__") or limit < 0):
        raise fault(ValueError, f"limit must be None or an int from 0 up, not {limit!r}")
    row = _row_of(a)
    if not is_float(name_of(row)):
        return row.copy()
    result = running("first" if backwards else "last", row, backwards)
    if limit is None:
        return result
    columns = column_numbers(row, row._tape.index_dtype)
    nowhere = limits(name_of(columns))[1] if backwards else -1
    sources = running("min" if backwards else "max", np.where(np.isnan(row), nowhere, columns), backwards)
    return np.where(np.abs(as_dtype(sources - columns, "int64")) <= operator.index(limit), result, np.nan)


def ewm_mean(a: Any, alpha: Any, *, adjust: bool = True, ignore_na: bool = False) -> Any:
    """pandas' exponentially weighted mean: a recurrence that moves the mean a share of the way to each new value."""
    row, message = _row_of(a), "alpha must be above 0, and at most 1"
    if isinstance(alpha, Traced):
        row._tape.check(node_as(~np.all((alpha > 0) & (alpha <= 1)), "bool"), ValueError, message)
    elif not 0 < alpha <= 1:
        raise fault(ValueError, f"{message}, not {alpha!r}")

    def of_row(x: Any) -> Any:
        is_known, decay = np.isfinite(x), 1 - as_dtype(alpha, "float64")
        decays = np.where(is_known | (not ignore_na), decay, 1)
        has_begun = running("max", is_known)
        if adjust:
            share = 1 / linear_recurrence(decays, as_dtype(is_known, "float64"))
        else:
            # What the last mean still weighs, where it had 1 at the last number.
            faded = linear_recurrence(np.where(is_known, 0, decays), as_dtype(is_known, "float64"))
            share = np.where(previous(has_begun, False), alpha / (previous(faded, 0) * decay + alpha), 1)
        means = linear_recurrence(np.where(is_known, 1 - share, 1), np.where(is_known, share * x, 0))
        return np.where(has_begun, means, np.nan)

    return converted(on_elements(of_row, as_dtype(row, "float64")), float_for(name_of(row)))
