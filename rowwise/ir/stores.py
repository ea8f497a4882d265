"""Assigning to one element of a row. It is a `where` like any other, which a loop can recognise and do in place."""

from typing import NamedTuple

from .. import ir
from . import Node


class Store(NamedTuple):
    """Per-row values. Nothing is stored unless the predicate holds and the row has that column, an int64."""

    column: Node
    value: Node
    predicate: Node


def with_element(row: Node, store: Store, index_dtype: str) -> Node:
    is_there = ir.apply("equal", ir.cast(ir.Index(index_dtype), "int64"), store.column)
    return ir.apply("where", ir.apply("bitwise_and", is_there, store.predicate), store.value, row)


def last_store(row: Node) -> tuple[Node, Store] | None:
    """What `with_element` was given, if it made this node."""
    match row:
        case ir.Apply(
            "where", [ir.Apply("bitwise_and", [ir.Apply("equal", [index, column]), predicate]), value, before]
        ) if _is_index(index) and all(each.level <= ir.Level.ROW for each in (column, value, predicate)):
            return before, Store(column, value, predicate)
    return None


def stores_of(row: Node) -> tuple[Node, list[Store]]:
    """The row that `with_element` began with, and what it has stored there, in order."""
    stores: list[Store] = []
    while last := last_store(row):
        row = last[0]
        stores.append(last[1])
    return row, stores[::-1]


def _is_index(node: Node) -> bool:
    return node in (ir.Index("int64"), ir.cast(ir.Index("int32"), "int64"))
