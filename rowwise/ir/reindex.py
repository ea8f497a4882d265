"""Reading a per-element expression at other columns, by pushing the new columns down to what is in memory."""

from typing import assert_never

from .. import ir
from . import Node
from .columns import ColumnMap, compose
from .extent import Assumptions, Extent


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
