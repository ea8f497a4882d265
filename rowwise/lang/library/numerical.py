"""Calculus on samples: grids, differences, integrals and interpolation."""

from typing import Any

import numpy as np

from ...errors import TraceError
from ..creation import arange
from ..monoids import as_dtype
from ..operands import check_axis, dtype_name, name_of, tape_of
from ..promotion import float_for, is_integer
from ..selections import compacted
from ..stand_ins import stands_in_for
from .arguments import (
    all_traced,
    columns,
    double,
    fail_if,
    float_dtype,
    floating,
    is_shorter,
    one_of,
    paired,
    refuse,
    rows,
    size_of,
    tape_among,
)


@stands_in_for("numpy.linspace")
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    refuse("np.linspace", start=np.ndim(start), stop=np.ndim(stop), device=device not in (None, "cpu"))
    check_axis(axis)
    fail_if(num < 0, ValueError, "the number of samples cannot be negative")
    column = arange(num) if tape_of(num) else columns(tape_among(start, stop), num)
    name = float_dtype(start, stop) if tape_of(start, stop) else np.linspace(start, stop, 0).dtype.name
    start, stop = (as_dtype(each, name) for each in all_traced(start, stop, column)[:2])
    steps = size_of(column) - int(endpoint)
    step = (stop - start) / as_dtype(np.maximum(steps, 1), name)
    samples = as_dtype(column, name) * step + start
    samples = np.where((column == steps) & (steps > 0), stop, samples)
    if dtype is not None:
        samples = (np.floor(samples) if is_integer(dtype_name(dtype)) else samples).astype(dtype)
    return (samples, np.where(steps > 0, step, np.nan)) if retstep else samples


@stands_in_for("numpy.gradient")
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    check_axis(axis)
    fail_if(len(varargs) > 1, TypeError, "a row has one dimension, so np.gradient takes one spacing")
    needed = one_of(edge_order, "edge_order", 1, 2) + 1
    f, spacing = all_traced(f, *varargs or [1.0])
    fail_if(is_shorter(f, needed), ValueError, f"np.gradient needs at least {needed} elements")
    y = floating(f)
    if not spacing.ndim:
        steps = as_dtype(spacing, name_of(y))
        inner = (y[2:] - y[:-2]) / (2 * steps)
        ends = [_slope_at_start(y, steps, steps, edge_order), _slope_at_start(y[::-1], -steps, -steps, edge_order)]
    else:
        y, x = paired(y, floating(spacing))
        steps = np.diff(x)
        left, right = steps[:-1], steps[1:]
        span = left + right
        uneven = y[2:] * (left / (right * span)) - y[:-2] * (right / (left * span))
        # As in NumPy, even steps give an element no say in its own slope, even if it is NaN.
        inner = uneven + np.where(np.all(steps == steps[0]), 0, y[1:-1] * ((right - left) / (left * right)))
        second = edge_order - 1
        ends = [
            _slope_at_start(y, steps[0], steps[second], edge_order),
            _slope_at_start(y[::-1], -steps[-1], -steps[-1 - second], edge_order),
        ]
    return as_dtype(np.hstack([ends[0], inner, ends[1]]), float_for(name_of(f)))


def _slope_at_start(y: Any, step: Any, next_step: Any, order: int) -> Any:
    slope = (y[1] - y[0]) / step
    return slope if order == 1 else slope - ((y[2] - y[1]) / next_step - slope) * step / (step + next_step)


@stands_in_for("numpy.ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    row = rows(ary, to_end, to_begin)[0]
    return np.hstack([each for each in (to_begin, row[1:] - row[:-1], to_end) if each is not None], dtype=row.dtype)


@stands_in_for("numpy.unwrap")
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    check_axis(axis)
    refuse("np.unwrap", period=is_integer(name_of(p)) and is_integer(name_of(period)))
    steps, half = np.diff(p), period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    corrections = np.where(np.abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    return np.concatenate([p[:1], p[1:] + np.cumsum(corrections)])


@stands_in_for("scipy.integrate.trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = rows(y, x, dx)[0]
    return as_dtype(np.trapezoid(y, x, dx, axis), float_dtype(y))


@stands_in_for("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    check_axis(axis)
    y, x = paired(rows(y, x, dx)[0], x)
    fail_if(is_shorter(y, 1), ValueError, "at least one point is needed")
    areas = np.cumsum((dx if x is None else np.diff(x)) * (y[1:] + y[:-1]) / 2.0)
    return areas if one_of(initial, "initial", None, 0) is None else np.pad(areas, (1, 0))


def interval_of(x: Any, knots: Any, side: Any) -> Any:
    """`np.searchsorted`, done while tracing if it can be."""
    if tape_of(x, knots):
        knots, x = all_traced(knots, x)
    return np.searchsorted(knots, x, side)


@stands_in_for("numpy.interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    refuse("np.interp", period=period is not None)
    x, xp = (double(all_traced(each)[0] if tape_of(each) else each) for each in (x, xp))
    knots, values = map(double, paired(*rows(xp, fp, x)[:2]))
    fail_if(is_shorter(knots, 1), ValueError, "np.interp needs at least one point")
    # NumPy's answer would depend on the order of its search. NaN may come last, as it does when sorted.
    falls = ~(xp[:-1] <= xp[1:]) & ~np.isnan(xp[1:])
    fail_if(falls, TraceError, "np.interp needs an xp that never falls: sort it, or reverse both xp and fp")
    last, after = size_of(knots) - 1, interval_of(x, xp, "right")
    x0, x1, y0, y1 = (
        np.take(compacted(row), np.minimum(column, last), mode="clip")
        for row in (knots, values)
        for column in (after - 1, after)
    )
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    beside_infinity = np.where(np.isinf(y0) & (y0 == y1), y0, slope * (x - x1) + y1)
    y = np.where(np.isnan(y), np.where(x == x0, y0, beside_infinity), y)
    y = np.where(x < knots[0], values[0] if left is None else left, y)
    y = np.where(x > knots[-1], values[-1] if right is None else right, y)
    return np.where(np.isnan(x), np.where(last == 0, values[0], np.nan), y)
