"""Reading a per-element expression at other columns, by pushing the new columns down to what is in memory."""

from operator import add, eq, le, lt, mul, sub
from typing import assert_never

from .. import ir
from . import Node
from .columns import ColumnMap, compose
from .extent import Assumptions, Extent

_ON_COLUMNS = {"less": lt, "less_equal": le, "equal": eq, "add": add, "subtract": sub, "multiply": mul}


def read_at(
    value: Node, columns: Node | ColumnMap, assumptions: Assumptions, moved: dict[Node, Node] | None = None
) -> Node:
    """`value` rearranged by a static map, or at a computed int64 column, which the caller has brought within range.

    Calls for the same columns may share `moved`, so that no node is visited twice.
    """

    def from_memory(row: ir.InMemory, inner: ColumnMap | None) -> Node:
        if isinstance(columns, tuple):
            return ir.Remap(row, columns if inner is None else compose(inner, columns, assumptions))
        return ir.Gather(row, columns if inner is None else _mapped(columns, inner))

    def move(node: Node) -> Node:
        match node:
            case ir.Load() | ir.Produced() | ir.CarriedRow():
                return from_memory(node, None)
            case ir.Remap(row, inner):
                return from_memory(row, inner)
            case ir.Index(dtype):
                return _mapped(node, columns) if isinstance(columns, tuple) else ir.cast(columns, dtype)
            case ir.Buffer():
                return node.value
            case ir.Apply() if isinstance(columns, ir.Constant):
                return _decided(node)
            case ir.Apply() | ir.Surrogate() | ir.Gather():  # Their operands have moved.
                return node
            case ir.Constant() | ir.Length() | ir.Scalar() | ir.RowInput() | ir.Field():  # The same at every column.
                return node
            case ir.Carried() | ir.Round() | ir.Final() | ir.Sort() | ir.Scan() | ir.Scatter() | ir.Loop():  # Likewise.
                return node
            case ir.State() | ir.Other() | ir.Fold():
                raise TypeError(f"{node} has no columns")
        assert_never(node)

    return ir.rewrite([value], move, moved, ir.per_element_operands)[0]


def _decided(node: ir.Apply) -> Node:
    """At a known column, a choice that goes by column numbers is made at once: `np.stack([a, b])[0]` is `a`."""
    match node:
        case ir.Apply("where", [ir.Constant(condition), chosen, other]):
            return chosen if condition else other
        case ir.Apply("bitwise_and", [ir.Constant(known) as first, second], "bool"):
            return second if known else first
        case ir.Apply("cast", [ir.Constant(number)], "int32" | "int64" as dtype) if (
            type(number) is int and abs(number) < 2**31
        ):
            return ir.constant(number, dtype)
        case ir.Apply(name, [ir.Constant(a), ir.Constant(b)], dtype) if name in _ON_COLUMNS and type(a) is int:
            return (
                ir.constant(_ON_COLUMNS[name](a, b), dtype)
                if dtype == "bool" or (dtype[0] == "i" and max(abs(a), abs(b)) < 2**15)
                else node
            )
    return node


def _mapped(column: Node, columns: ColumnMap) -> Node:
    def number(value: Extent) -> Node:
        return ir.length(value, column.dtype)

    source = None
    for span in columns:
        within = ir.apply("subtract", column, number(span.start)) if span.start else column
        if span.step != 1:
            within = ir.apply("multiply", within, number(span.step))
        if span.source:
            within = ir.apply("add", within, number(span.source))
        before = ir.apply("less", column, number(span.start))
        source = within if source is None else ir.apply("where", before, source, within)
    return source or number(0)
