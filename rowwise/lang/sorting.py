"""Putting a row in order, and looking things up in one that is."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import ir
from . import build
from .indexing import take
from .operands import as_row, check_axis, extent_of, make, name_of, tape_of, traced
from .promotion import is_float, is_integer, limits
from .selections import compacted, count_of, first, padded, require_one_length
from .tape import fault, untraceable
from .values import Row, Traced, overload

# Up to this length, comparing a value with every entry of a table is quicker than a binary search's gathers.
SHORT_TABLE = 32


class TopK(NamedTuple):
    values: Any
    indices: Any


def last_in_order(dtype: str, descending: bool = False) -> Any:
    """A number that no other of its dtype comes after."""
    return np.nan if is_float(dtype) and not descending else limits(dtype)[not descending]


def in_order(row: Row, descending: bool = False) -> tuple[Row, Row]:
    """A row's values in order, and the positions that they came from."""
    values, columns = in_order_padded(row, descending)
    return first(values, count_of(row)), first(columns, count_of(row))


def in_order_padded(row: Row, descending: bool = False) -> tuple[Row, Row]:
    """As `in_order`, but of a fixed length: a selection's elements come first."""
    tape, extent, fill = row._tape, row._bound, last_in_order(name_of(row), descending)

    def sort(keys: Row) -> ir.Sort:
        return ir.Sort(keys._node, extent, descending, tape.index_dtype, "all", ())

    # Only the positions need the elements moved together, so that they come before any padding that ties with them.
    values, columns = ir.Produced(sort(padded(row, fill)), 0), ir.Produced(sort(compacted(row, fill)), 1)
    return Row(tape, values, name_of(row), extent=extent), Row(
        tape, build.cast(columns, "int64"), "int64", extent=extent
    )


def element_at(row: Row, column: Traced) -> Any:
    """`row[column]` with no check, for an int64 that the caller has kept within a row of a fixed length."""
    return make(row._tape, row._tape.read_at(row._node, column._node), name_of(row), extent_of(column))


def _row_to_sort(a: Any, axis: Any, order: Any, *others: Any) -> Row:
    check_axis(axis)
    if order is not None:
        raise fault(ValueError, "order= names the fields of a structured array, and a row has none")
    tape = tape_of(a, *others)
    assert tape is not None
    a = traced(tape, a)
    if not isinstance(a, Row) and axis is not None:
        raise untraceable("this is one number for each row, so there is nothing to sort")
    return as_row(tape, a)


def _with_nan_last(row: Row, descending: Any) -> tuple[Row, Row]:
    """NumPy's order in either direction. Going down, `in_order` has NaN first, as top-k needs."""
    if not descending:
        return in_order(row)
    flipped: Any = np.negative if is_float(name_of(row)) else np.invert
    values, positions = in_order(flipped(row))
    return flipped(values), positions


def _sorted(a: Any, axis: Any, kind: Any, order: Any, stable: Any, descending: Any) -> tuple[Row, Row]:
    np.sort([], kind=kind, stable=stable)  # Raises for options that NumPy refuses. Any that it takes allows our sort.
    return _with_nan_last(_row_to_sort(a, axis, order), descending)


def _partitioned(a: Any, kth: Any, axis: Any, kind: Any, order: Any, descending: Any) -> tuple[Row, Row]:
    """A sorted row is partitioned at every column. The compiler sees which of them the body goes on to read."""
    np.partition([0], 0, kind=kind)
    row = _row_to_sort(a, axis, order, kth)
    tape, count, message = row._tape, count_of(row), "kth is out of bounds: it must be less than the row's length"
    columns = traced(tape, kth) if tape_of(kth) else np.asarray(kth)
    if not is_integer(name_of(columns)):
        raise fault(TypeError, f"kth must be an integer, not {name_of(columns)}")
    furthest = np.max(np.where(columns < 0, ~columns, columns), initial=0)
    if row._subset or isinstance(furthest, Traced):
        tape.check(((count <= furthest) & (count > 0))._node, ValueError, message)
    elif not tape.assumptions.is_less(int(furthest), row._extent) and len(row):
        raise fault(ValueError, f"{message}, which is {len(row)}")
    return _with_nan_last(row, descending)


@overload(np.sort)
def _sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> Row:
    return _sorted(a, axis, kind, order, stable, descending)[0]


@overload(np.argsort)
def _argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, descending: Any = None
) -> Row:
    return _sorted(a, axis, kind, order, stable, descending)[1]


@overload(np.partition)
def _partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None, descending: Any = None
) -> Row:
    return _partitioned(a, kth, axis, kind, order, descending)[0]


@overload(np.argpartition)
def _argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None, descending: Any = None
) -> Row:
    return _partitioned(a, kth, axis, kind, order, descending)[1]


def top_k(x: Traced, k: Any, largest: bool) -> TopK:
    row = _row_to_sort(x, -1, None)
    tape, message = row._tape, "k must be from 0 to the length of the row"
    is_per_row = type(k) is Traced
    if isinstance(k, bool | Row) or not (is_integer(name_of(k)) if is_per_row else hasattr(k, "__index__")):
        raise fault(TypeError, f"k must be an int, not {k!r}")
    k = k.astype("int64") if is_per_row else operator.index(k)
    if not is_per_row and (k < 0 or tape.assumptions.is_less(row._bound, k)):
        raise fault(ValueError, f"{message}, which is {tape.assumptions.fixed(row._bound)}, not {k}")
    if is_per_row or row._subset:
        tape.check(((k < 0) | (k > count_of(row)))._node, ValueError, message)
    ordered = in_order_padded(row, descending=bool(largest))
    return TopK(*(first(each, np.clip(k, 0, count_of(row))) if is_per_row else each[:k] for each in ordered))


@overload(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    row = _row_to_sort(arr, axis, None, indices)
    if not isinstance(indices := traced(row._tape, indices), Row):
        raise fault(ValueError, "np.take_along_axis takes a row of indices: for one index, write x[index]")
    if not is_integer(name_of(indices)):
        raise fault(IndexError, f"an index must be an integer, not {name_of(indices)}: convert it with .astype")
    return take(row, indices)


@overload(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise fault(ValueError, f"side must be 'left' or 'right', not {side!r}")
    tape, is_static = tape_of(a, v, sorter), not tape_of(a, sorter)
    assert tape is not None
    values = traced(tape, v)

    def is_passed(entry: Any) -> Any:
        """Whether a search goes on past this entry. NaN is the largest."""
        if side == "left":
            return (entry < values) | (np.isnan(values) & ~np.isnan(entry))
        return (entry <= values) | np.isnan(values)

    if is_static and sorter is None and np.ndim(a) == 1 and len(a) <= SHORT_TABLE:
        passed = (is_passed(traced(tape, entry)).astype("int32") for entry in np.asarray(a))
        return sum(passed, np.zeros_like(values, "int32")).astype("int64")
    table = _row_to_sort(a, -1, None, values)
    if sorter is not None:
        require_one_length(table, sorter := as_row(tape, sorter), ValueError, "sorter must be as long as the row")
        table = take(table, sorter)
    if is_static or values.ndim:
        return _bisected(table, is_passed, np.zeros_like(values, "int64"))
    return np.count_nonzero(is_passed(table))


def _bisected(table: Row, is_passed: Callable[[Any], Any], position: Any) -> Any:
    """How many of the first entries are passed. Every search takes the same steps, which halve."""
    count, entries, step = count_of(table), compacted(table), 1
    while not table._tape.assumptions.is_less(table._bound, 2 * step):
        step *= 2
    while step:
        further = position + step
        entry = element_at(entries, np.maximum(np.minimum(further, count) - 1, 0))
        position, step = np.where((further <= count) & is_passed(entry), further, position), step // 2
    return position
