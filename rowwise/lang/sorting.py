"""Putting a row in order."""

from typing import Any

import numpy as np

from .. import ir
from . import build
from .operands import as_row, check_axis, name_of
from .tape import fault, untraceable
from .values import Row, Traced, overload


def in_order(row: Row, descending: bool = False) -> tuple[Row, Row]:
    """A row's values in order, and the columns that they came from."""
    tape, extent = row._tape, row._extent
    node = ir.Sort(row._node, extent, descending, tape.index_dtype)
    columns = build.cast(ir.Produced(node, 1), "int64")
    return Row(tape, ir.Produced(node, 0), name_of(row), extent=extent), Row(tape, columns, "int64", extent=extent)


def _row_to_sort(a: Traced, axis: Any, order: Any) -> Row:
    check_axis(axis)
    if order is not None:
        raise fault(ValueError, "order= names the fields of a structured array, and a row has none")
    if not isinstance(a, Row) and axis is not None:
        raise untraceable("this is one number for each row, so there is nothing to sort")
    return as_row(a._tape, a)


@overload(np.sort)
def _sort(a: Traced, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Row:
    return in_order(_row_to_sort(a, axis, order))[0]


@overload(np.argsort)
def _argsort(a: Traced, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Row:
    return in_order(_row_to_sort(a, axis, order))[1]
