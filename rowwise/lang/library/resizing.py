"""Longer rows from shorter ones: padding, repeating and tiling."""

from typing import Any

import numpy as np

from ..operands import check_axis, name_of
from ..promotion import is_integer
from ..selections import compacted, first, is_selection
from ..stand_ins import stands_in_for
from .arguments import all_traced, columns, fail_if, is_shorter, refuse, rows, size_of, static

_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}


def filled(row: Any, count: int, value: Any) -> Any:
    """A row of `count` copies of a number, in the dtype of `row`."""
    return np.full_like(columns(row._tape, count), value, row.dtype)


def cut_as(result: Any, row: Any, times: int = 1, extra: int = 0) -> Any:
    """A result that was made for the bound of a selection, cut to `len(row) * times + extra`."""
    return first(result, size_of(row) * times + extra) if is_selection(row) else result


def extended(row: Any, before: int, after: int, mode: str, fill: Any = 0) -> Any:
    """`np.pad`, as a row of a fixed length. For a selection, what follows the padding may be anything."""
    if mode == "constant":
        return np.concatenate([filled(row, before, fill), compacted(row, fill), filled(row, after, fill)])
    if is_selection(row) or is_shorter(row, max(before, after) + 1):
        wanted = columns(row._tape, row._bound + before + after) - before
        return np.take(compacted(row), _source(wanted, size_of(row), mode), mode="clip")
    if mode == "edge":
        return np.concatenate([filled(row, before, row[0]), row, filled(row, after, row[-1])])
    if mode == "wrap":
        return np.concatenate([row[::-1][:before][::-1], row, row[:after]])
    skipped = int(mode == "reflect")
    return np.concatenate([row[skipped:][:before][::-1], row, row[::-1][skipped:][:after]])


def _source(column: Any, size: Any, mode: str) -> Any:
    """The column that padding repeats, however far outside the row this one is."""
    if mode == "edge":
        return np.minimum(column, size - 1)
    if mode == "wrap":
        return column % size
    period, mirror = (2 * size - 2, 2 * size - 2) if mode == "reflect" else (2 * size, 2 * size - 1)
    return np.minimum(column % period, mirror - column % period)


def _both_sides(value: Any) -> tuple[Any, Any]:
    """From any of NumPy's spellings: `a`, `(a,)`, `(a, b)` or `((a, b),)`."""
    if not isinstance(value, list | tuple) and not np.ndim(value):
        return value, value
    fail_if(len(value) not in (1, 2), ValueError, "np.pad takes one value for each end of the row, or one for both")
    return _both_sides(value[0]) if len(value) == 1 else (value[0], value[1])


@stands_in_for("numpy.pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    (row,) = rows(array)
    before, after = (static(each, "pad_width") for each in _both_sides(pad_width))
    fail_if(not is_integer(name_of([before, after])), TypeError, "pad_width must be whole numbers")
    fail_if(min(before, after) < 0, ValueError, "pad_width cannot be negative")
    before, after = int(before), int(after)
    left, right = _both_sides(options.pop("constant_values", 0) if mode == "constant" else 0)
    is_odd = mode in ("reflect", "symmetric") and options.pop("reflect_type", "even") != "even"
    is_known = mode in ("constant", "edge", "wrap", "reflect", "symmetric", *_STATISTICS)
    refuse("np.pad", mode=not is_known, reflect_type=is_odd, **dict.fromkeys(options, True))
    if not before + after:
        return row.copy()
    if mode != "constant":
        fail_if(is_shorter(row, 1), ValueError, f"an empty row cannot be padded in the mode {mode!r}")
    if mode in _STATISTICS:
        value = _STATISTICS[mode](row)
        left = right = np.round(value) if is_integer(name_of(row)) else value
    elif mode != "constant":
        return cut_as(extended(row, before, after, mode), row, extra=before + after)
    padded = np.concatenate([filled(row, before, left), compacted(row, right), filled(row, after, right)])
    return cut_as(padded, row, extra=before + after)


def _copies(a: Any, count: Any, name: str) -> tuple[Any, Any, int]:
    """The row, the column numbers of that many copies of it, and the count."""
    (row,) = rows(a)
    count = np.asarray(static(count, name)).item()
    fail_if(count < 0, ValueError, f"{name} cannot be negative")
    return row, columns(row._tape, row._bound * int(count)), int(count)


@stands_in_for("numpy.repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    check_axis(axis)
    if np.size(static(repeats, "repeats")) != 1:
        fail_if(size_of(rows(a)[0]) != len(repeats), ValueError, "np.repeat needs one count for each element")
        return np.take(a, np.repeat(np.arange(len(repeats)), repeats), mode="clip")
    row, column, count = _copies(a, repeats, "repeats")
    return cut_as(np.take(compacted(row), column // max(count, 1), mode="clip"), row, times=count)


@stands_in_for("numpy.tile")
def tile(A: Any, reps: Any) -> Any:
    refuse("np.tile", reps=np.size(static(reps, "reps")) != 1)
    row, column, count = _copies(all_traced(A)[0], reps, "reps")
    if is_selection(row) or not 0 < count <= 8:
        return cut_as(np.take(compacted(row), column % size_of(row), mode="clip"), row, times=count)
    return np.concatenate([row] * count)  # A few copies are a column map, which is quicker than a gather.
