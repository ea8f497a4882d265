"""Moving windows, at a cost that does not grow with the window.

A row is cut into runs as long as the window. Any window is then the end of one run and the start of the next, so it is
one join of two scans. Nothing is subtracted back out, and a result depends only on the values in its window.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from .. import ir
from . import build
from .folding import ReduceOp, column_numbers, element_states
from .monoids import as_dtype
from .operands import as_row, converted, name_of, tape_of
from .promotion import float_for, is_float
from .scans import on_elements, previous, running
from .slopes import flat_at_zero, stop_gradient
from .tape import fault
from .values import Row

_JOINS = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}
_JOINS |= {"nanmax": np.fmax, "nanmin": np.fmin}


def checked_window(window: Any) -> int:
    if not hasattr(window, "__index__"):
        raise fault(TypeError, f"window must be an int, not {window!r}")
    if (size := operator.index(window)) < 1:
        raise fault(ValueError, f"window must be from 1 to the length of the row, not {size}")
    return size


def _reaches_back(row: Row, window: int) -> Any:
    """Whether a column's window begins in the run before its own."""
    after = column_numbers(row, row._tape.index_dtype) + 1
    return (after > window) & (after % window != 0)


def _at_start(ends: Any, window: int) -> Any:
    """What a reverse scan has at the first column of each window."""
    return np.roll(ends, window - 1)


def over_windows(name: str, row: Any, window: int) -> Any:
    """A scan of `ir/scans.py` over each window. The first few have fewer elements."""
    dtype = name_of(row)
    if row._tape.assumptions.is_less(row._extent, window + 1):
        return running(name, row)
    row = as_dtype(row, "float64") if is_float(dtype) and name in ("sum", "product") else row
    starts, ends = (running(name, row, reverse, window) for reverse in (False, True))
    return converted(np.where(_reaches_back(row, window), _JOINS[name](_at_start(ends, window), starts), starts), dtype)


def window_states(row: Row, op: ReduceOp, window: int) -> Any:
    """The state of `op` over each window."""
    monoid, elements, states = element_states(row, op)
    window = min(window, 2**31 - 1 if row._tape.index_dtype == "int32" else 2**62)
    starts, ends = (ir.rows_of(ir.Scan(monoid, row._extent, elements, reverse, window)) for reverse in (False, True))
    lefts = [_at_start(each, window)._node for each in states(ends)]
    sides = zip((ir.State, ir.Other), (lefts, starts), strict=True)
    given: dict[Any, Any] = {side(at, each.dtype): each for side, fields in sides for at, each in enumerate(fields)}
    pairs = zip(ir.rewrite(monoid.join, done=given), starts, strict=True)
    return states([build.where(_reaches_back(row, window)._node, *pair) for pair in pairs])


def moving(summary: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `summary(row, window, count)` Bottleneck's rules: NaN is skipped, and too few numbers give NaN."""

    @wraps(summary)
    def function(a: Any, window: Any, min_count: Any = None, **options: Any) -> Any:
        tape, window = tape_of(a), checked_window(window)
        assert tape is not None
        row = as_row(tape, a)
        if min_count is not None and not hasattr(min_count, "__index__"):
            raise fault(TypeError, f"min_count must be an int or None, not {min_count!r}")
        least = window if min_count is None else operator.index(min_count)
        if not 1 <= least <= window:
            raise fault(ValueError, f"min_count must be from 1 to the window, which is {window}, not {least}")
        message = "window must be from 1 to the length of the row"
        if tape.assumptions.is_less(row._bound, window):
            raise fault(ValueError, f"{message}, which is {tape.assumptions.fixed(row._bound)}, not {window}")
        if row._subset:
            tape.check((row.size < window)._node, ValueError, message)
        dtype = float_for(name_of(row))

        def of_row(x: Any) -> Any:
            if is_float(name_of(x)):
                known = running("sum", as_dtype(x == x, tape.index_dtype))
                count = known - previous(known, 0, window)
            else:
                count = np.minimum(column_numbers(x, tape.index_dtype) + 1, window)
            result = summary(as_dtype(x, dtype), window, count, **options)
            return np.where(count >= least, converted(result, dtype), np.nan)

        return on_elements(of_row, row)

    return function


def _sums(x: Any, window: int) -> Any:
    return over_windows("sum", as_dtype(np.where(np.isnan(x), 0, x), "float64"), window)


@moving
def move_sum(x: Any, window: int, count: Any) -> Any:
    return _sums(x, window)


@moving
def move_mean(x: Any, window: int, count: Any) -> Any:
    return _sums(x, window) / count


def _variance(x: Any, window: int, count: Any, ddof: Any) -> Any:
    """Each part of a window is measured from a number of its own, so that a large offset costs no digits."""
    is_known = x == x

    def part(reverse: bool) -> list[Any]:
        origin = as_dtype(stop_gradient(running("last" if reverse else "first", x, reverse, window)), "float64")
        steps = np.where(is_known, x - origin, 0)
        return [origin, *(running("sum", each, reverse, window) for each in (steps, steps * steps))]

    origin, total, squares = part(reverse=False)
    own = running("sum", as_dtype(is_known, name_of(count)), period=window)
    other, other_total, other_squares = (
        np.where(count > own, _at_start(each, window), 0) for each in part(reverse=True)
    )
    gap = np.where((count > own) & (own > 0), other - origin, 0)
    moved = other_total + (count - own) * gap
    total, squares = total + moved, squares + other_squares + (other_total + moved) * gap
    deviations = squares - total * total / count
    return np.where(count > ddof, np.where(deviations < 0, 0, deviations) / (count - ddof), np.nan)


def _checked_ddof(ddof: Any) -> int:
    if not hasattr(ddof, "__index__"):
        raise fault(TypeError, f"ddof must be an int, not {ddof!r}")
    return operator.index(ddof)


@moving
def move_var(x: Any, window: int, count: Any, ddof: Any = 0) -> Any:
    return _variance(x, window, count, _checked_ddof(ddof))


@moving
def move_std(x: Any, window: int, count: Any, ddof: Any = 0) -> Any:
    return flat_at_zero(np.sqrt(_variance(x, window, count, _checked_ddof(ddof))))


@moving
def move_min(x: Any, window: int, count: Any) -> Any:
    return over_windows("nanmin", x, window)


@moving
def move_max(x: Any, window: int, count: Any) -> Any:
    return over_windows("nanmax", x, window)


def _age_of_largest(x: Any, window: int) -> Any:
    """How many columns back each window's newest largest element is. As in Bottleneck, NaN ties with -inf."""
    x, columns = np.fmax(x, -np.inf), column_numbers(x, x._tape.index_dtype)
    starts, ends = (running("nanmax", x, reverse, window) for reverse in (False, True))
    newest = running("max", np.where(x == starts, columns, -1), period=window)
    # Going backwards, the newest largest is the last to have beaten all that were seen.
    beats = ((columns + 1) % window == 0) | ~(x <= previous(ends, np.nan, -1))
    older = _at_start(running("min", np.where(beats, columns, np.iinfo(columns.dtype).max), True, window), window)
    is_older = _reaches_back(x, window) & (_at_start(ends, window) > starts)
    return columns - np.where(is_older, older, newest)


@moving
def move_argmax(x: Any, window: int, count: Any) -> Any:
    return _age_of_largest(x, window)


@moving
def move_argmin(x: Any, window: int, count: Any) -> Any:
    return _age_of_largest(-x, window)
