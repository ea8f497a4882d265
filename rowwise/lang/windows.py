"""Moving windows, at a cost that has a bound however wide they are.

A row is cut into runs that are one column shorter than the window. Any window is then the end of one run and the start
of the next, so it is one join of two scans. The members of a narrow one are joined directly. Nothing is subtracted back
out, and a result depends only on the values in its window.
"""

import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from .. import ir
from ..ir.columns import Span, column_map
from . import build
from .folding import ReduceOp, column_numbers, element_states
from .monoids import as_dtype
from .operands import as_row, converted, name_of, tape_of
from .promotion import float_for, is_float
from .scans import neutral_of, on_elements, previous, running
from .slices import rearranged
from .slopes import differentiated_as, flat_at_zero, stop_gradient
from .tape import fault
from .values import Row

_JOINS = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}
_JOINS |= {"nanmax": np.fmax, "nanmin": np.fmin}

# Up to these widths, reading each member of a window is quicker than the scans.
_NARROW, _NARROW_FOR_VARIANCE = 8, 16


def checked_window(window: Any) -> int:
    if not hasattr(window, "__index__"):
        raise fault(TypeError, f"window must be an int, not {window!r}")
    if (size := operator.index(window)) < 1:
        raise fault(ValueError, f"window must be from 1 to the length of the row, not {size}")
    return size


def _reaches_back(row: Row, window: int) -> Any:
    """Whether a column's window begins in the run before its own, as all do after the first run."""
    return column_numbers(row, row._tape.index_dtype) >= window - 1


def _at_start(ends: Any, window: int) -> Any:
    """What a reverse scan has at the first column of each window."""
    return np.roll(ends, window - 1)


def members(row: Any, window: int, fill: Any) -> list[Any]:
    """Each element of every window, oldest first. All are slices of one padded buffer, so they are read in place."""
    tape, extent, longer = row._tape, row._extent, row._tape.within_limit(row._extent + (window - 1))
    moved = rearranged(row, [Span(window - 1, longer, 0, 1)], longer)
    filled: Any = np.where(_reaches_back(moved, window), moved, np.array(fill, row.dtype)[()])
    padded = ir.Buffer(filled._node, longer, False)
    shifts = (column_map([Span(0, extent, shift, 1)], tape.assumptions) for shift in range(window))
    return [Row(tape, ir.Remap(padded, columns), name_of(row), extent=extent) for columns in shifts]


def _in_pairs(join: Callable[[Any, Any], Any], values: list[Any]) -> Any:
    """A balanced tree, so that few joins wait for each other."""
    half = len(values) // 2
    return join(_in_pairs(join, values[:half]), _in_pairs(join, values[half:])) if half else values[0]


def _joined(name: str, earlier: Any, later: Any, window: int) -> Any:
    """Over each window: the elements of `earlier` in its first run, and those of `later` in its second."""
    starts, ends = running(name, later, False, window - 1), running(name, earlier, True, window - 1)
    return np.where(_reaches_back(later, window), _JOINS[name](_at_start(ends, window), starts), starts)


def over_windows(name: str, row: Any, window: int) -> Any:
    """A scan of `ir/scans.py` over each window. The first few have fewer elements."""
    dtype = name_of(row)
    if row._tape.assumptions.is_less(row._extent, window + 1):
        return running(name, row)
    row = as_dtype(row, "float64") if is_float(dtype) and name in ("sum", "product") else row
    if window <= _NARROW:
        return converted(_in_pairs(_JOINS[name], members(row, window, neutral_of(name, dtype))), dtype)
    return converted(_joined(name, row, row, window), dtype)


def window_states(row: Row, op: ReduceOp, window: int) -> Any:
    """The state of `op` over each window."""
    monoid, elements, states = element_states(row, op)
    if window == 1:
        return states(elements)
    window = min(window, 2**31 - 1 if row._tape.index_dtype == "int32" else 2**62)
    starts, ends = (ir.rows_of(ir.Scan(monoid, row._extent, elements, back, window - 1)) for back in (False, True))
    lefts = [_at_start(each, window)._node for each in states(ends)]
    sides = zip((ir.State, ir.Other), (lefts, starts), strict=True)
    given: dict[Any, Any] = {side(at, each.dtype): each for side, fields in sides for at, each in enumerate(fields)}
    pairs = zip(ir.rewrite(monoid.join, done=given), starts, strict=True)
    return states([build.where(_reaches_back(row, window)._node, *pair) for pair in pairs])


def _counts(x: Any, window: int) -> Any:
    """How many numbers each window has."""
    dtype = x._tape.index_dtype
    if not is_float(name_of(x)):
        return np.minimum(column_numbers(x, dtype) + 1, window)
    if window <= _NARROW:
        return over_windows("sum", as_dtype(x == x, dtype), window)
    known = running("sum", as_dtype(x == x, dtype))
    return known - previous(known, 0, window)


def moving(summary: Callable[..., Any], spreads_nan: bool = False) -> Callable[..., Any]:
    """Gives `summary(row, window, count)` Bottleneck's rules: NaN is skipped, and too few numbers give NaN.

    If it `spreads_nan` and only full windows count, it need neither skip nor count. Then `count` is an int.
    """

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
            def summarised(count: Any, is_enough: Any) -> Any:
                result = summary(as_dtype(x, dtype), window, count, **options)
                return np.where(is_enough, converted(result, dtype), np.nan)

            skipping = summarised(count := _counts(x, window), count >= least)
            if not spreads_nan or least < window:
                return skipping
            # A NaN may spread to the results of its windows, but not to the gradients of its neighbours.
            return differentiated_as(summarised(window, _reaches_back(x, window)), skipping)

        return on_elements(of_row, row)

    return function


_moving_total = partial(moving, spreads_nan=True)


def _sums(x: Any, window: int, count: Any) -> Any:
    numbers = x if isinstance(count, int) else np.where(np.isnan(x), 0, x)
    return over_windows("sum", as_dtype(numbers, "float64"), window)


@_moving_total
def move_sum(x: Any, window: int, count: Any) -> Any:
    return _sums(x, window, count)


@_moving_total
def move_mean(x: Any, window: int, count: Any) -> Any:
    return _sums(x, window, count) / count


def _narrow_moments(x: Any, window: int, count: Any) -> tuple[Any, Any]:
    values, skips = members(as_dtype(x, "float64"), window, np.nan), not isinstance(count, int)
    origin = _in_pairs(lambda older, newer: np.where(np.isnan(newer), older, newer), values) if skips else values[-1]
    steps = [each - stop_gradient(origin) for each in values]
    steps = [np.where(np.isnan(each), 0, step) for each, step in zip(values, steps, strict=True)] if skips else steps
    return _in_pairs(np.add, steps), _in_pairs(np.add, [step * step for step in steps])


def _full_moments(x: Any, window: int) -> tuple[Any, Any]:
    """The first element of a run is in every window that ends in that run."""
    run, size = window - 1, x._extent
    origin = running("first", x, period=run)
    of_next_run = rearranged(origin, [Span(0, size - run, run, 1), Span(size - run, size, size - 1, 0)], size)
    earlier, later = (as_dtype(x, "float64") - each for each in (of_next_run, origin))
    return _joined("sum", earlier, later, window), _joined("sum", earlier * earlier, later * later, window)


def _skipping_moments(x: Any, window: int, count: Any) -> tuple[Any, Any]:
    """Either part of a window may have no number, so each is first measured from one of its own."""
    is_known, run = x == x, window - 1

    def part(reverse: bool) -> list[Any]:
        origin = as_dtype(stop_gradient(running("last" if reverse else "first", x, reverse, run)), "float64")
        steps = np.where(is_known, x - origin, 0)
        return [origin, *(running("sum", each, reverse, run) for each in (steps, steps * steps))]

    origin, total, squares = part(reverse=False)
    own = running("sum", as_dtype(is_known, name_of(count)), period=run)
    other, other_total, other_squares = (
        np.where(count > own, _at_start(each, window), 0) for each in part(reverse=True)
    )
    gap = np.where((count > own) & (own > 0), other - origin, 0)
    moved = other_total + (count - own) * gap
    return total + moved, squares + other_squares + (other_total + moved) * gap


def _variance(x: Any, window: int, count: Any, ddof: Any) -> Any:
    """The moments of a window are taken about one of its own numbers, so that a large offset costs no digits."""
    if window <= _NARROW_FOR_VARIANCE:
        total, squares = _narrow_moments(x, window, count)
    else:
        total, squares = _full_moments(x, window) if isinstance(count, int) else _skipping_moments(x, window, count)
    deviations = squares - total * total / count
    return np.where(count > ddof, np.where(deviations < 0, 0, deviations) / (count - ddof), np.nan)


def _checked_ddof(ddof: Any) -> int:
    if not hasattr(ddof, "__index__"):
        raise fault(TypeError, f"ddof must be an int, not {ddof!r}")
    return operator.index(ddof)


@_moving_total
def move_var(x: Any, window: int, count: Any, ddof: Any = 0) -> Any:
    return _variance(x, window, count, _checked_ddof(ddof))


@_moving_total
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
    if window <= _NARROW:
        *others, largest = members(x, window, -np.inf)
        age: Any = np.zeros_like(columns)
        for back, other in enumerate(reversed(others), 1):
            age, largest = np.where(other > largest, back, age), np.where(other > largest, other, largest)
        return age
    run = window - 1
    starts, ends = (running("nanmax", x, reverse, run) for reverse in (False, True))
    newest = running("max", np.where(x == starts, columns, -1), period=run)
    # Going backwards, the newest largest is the last to have beaten all that were seen.
    beats = ((columns + 1) % run == 0) | ~(x <= previous(ends, np.nan, -1))
    older = _at_start(running("min", np.where(beats, columns, np.iinfo(columns.dtype).max), True, run), window)
    is_older = _reaches_back(x, window) & (_at_start(ends, window) > starts)
    return columns - np.where(is_older, older, newest)


@moving
def move_argmax(x: Any, window: int, count: Any) -> Any:
    return _age_of_largest(x, window)


@moving
def move_argmin(x: Any, window: int, count: Any) -> Any:
    return _age_of_largest(-x, window)
