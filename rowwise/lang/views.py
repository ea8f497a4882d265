"""Writing to a row, with NumPy's aliasing: a slice is a view, and a write through either name is seen by both.

Nodes never change. A write gives a new node to the row that owns the memory, and its views read that afresh.
"""

from ..ir import Node
from ..ir.stores import Store, with_element
from . import build
from .build import op
from .operands import extent_of
from .sharing import may_share as may_share
from .sharing import outdate_sharers
from .slices import cut_of, position_in_row, sliced, with_slice
from .values import Row


class View(Row):
    """`base[key]`, for a slice."""

    __slots__ = ("_base", "_cut", "_key", "_read", "_read_from")

    def __init__(self, base: Row, key: slice) -> None:
        self._base, self._key, self._cut = base, key, cut_of(base, key)
        part = sliced(base, self._cut)
        self._tape, self._type, self._bound, self._subset = part._tape, part._type, part._bound, part._subset
        self._read, self._read_from = part._node, self._owner._node

    @property
    def _owner(self) -> Row:
        return self._base._owner

    @property
    def _node(self) -> Node:  # type: ignore[override]
        if self._read_from is not self._owner._node:
            self._read, self._read_from = sliced(self._base, self._cut)._node, self._owner._node
        return self._read


def owner(row: Row) -> Row:
    return row._owner


def is_strided(row: Row) -> bool:
    if not isinstance(row, View) or row._tape.assumptions.is_less(row._bound, 2):
        return False
    step = 1
    while isinstance(row, View):
        row, step = row._base, step * row._cut.step
    return step != 1


def overwrite(row: Row, node: Node) -> None:
    """Replaces every element, in the rows that reach this statement."""
    while isinstance(row, View):
        row, node = row._base, with_slice(row._base, row._cut, Row(row._tape, node, *row._type, extent=extent_of(row)))
    _commit(row, build.where(row._tape.predicate, node, row._node))


def store_element(row: Row, position: Node, value: Node, is_there: Node) -> None:
    """Replaces one element, in a way that a loop can do in place."""
    tape = row._tape
    predicate = op("bitwise_and", tape.predicate, is_there) if isinstance(row, View) or row._subset else tape.predicate
    while isinstance(row, View):
        row, position = row._base, position_in_row(row._cut, position)
    column = row._subset.column_of(position) if row._subset else position
    _commit(row, with_element(row._node, Store(column, value, predicate), tape.index_dtype))


def _commit(row: Row, node: Node) -> None:
    row._tape.writes.append((row, row._node))
    row._node = node
    outdate_sharers(row)
