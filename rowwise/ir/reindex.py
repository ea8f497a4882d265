"""Reading a per-element expression at other columns, by pushing the new columns down to its inputs."""

from collections.abc import Callable

from .. import ir
from . import Level, Node
from .columns import ColumnMap, compose


def at_column(value: Node, column: Node, moved: dict[Node, Node] | None = None) -> Node:
    """`value` at a computed int64 column, which the caller has brought within range.

    Calls for one column may share `moved`, so that no node is visited twice. Likewise for `remap`.
    """

    def leaf(node: Node) -> Node:
        if node.op == "index":
            return ir.cast(column, node.dtype)
        slot, columns = node.attr
        return ir.gather(slot, node.dtype, column if columns is None else _mapped(column, columns))

    return _with_leaves(value, leaf, {} if moved is None else moved)


def remap(value: Node, columns: ColumnMap, moved: dict[Node, Node] | None = None) -> Node:
    """`value` rearranged by a static map."""

    def leaf(node: Node) -> Node:
        if node.op == "index":
            return _mapped(node, columns)
        slot, inner = node.attr
        return ir.load(slot, node.dtype, compose(inner, columns))

    return _with_leaves(value, leaf, {} if moved is None else moved)


def _mapped(column: Node, columns: ColumnMap) -> Node:
    def number(value: int) -> Node:
        return ir.constant(value, column.dtype)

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


def _with_leaves(value: Node, leaf: Callable[[Node], Node], moved: dict[Node, Node]) -> Node:
    def below(node: Node) -> tuple[Node, ...]:
        return ir.operands(node) if node.level >= Level.ELEMENT and node not in moved else ()

    for node in ir.walk([value], below):
        if node in moved:
            continue
        if node.level < Level.ELEMENT:
            moved[node] = node
        elif node.op in ("load", "index"):
            moved[node] = leaf(node)
        elif node.op == "cache":
            moved[node] = moved[node.args[0]]
        elif node.op == "lookup":
            moved[node] = ir.lookup(node.args[0], moved[node.args[1]])
        else:
            moved[node] = ir.with_args(node, tuple(moved[arg] for arg in node.args))
    return moved[value]
