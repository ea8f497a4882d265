"""The IR: what a trace makes, and every later stage reads. This module has the nodes, and checked ways to make some."""

import numpy as np

from .columns import ColumnMap, shift_of
from .dtypes import COMPUTE_DTYPE_OF, FLOATS
from .extent import Extent
from .graph import *  # noqa: F403
from .nodes import *  # noqa: F403
from .nodes import (
    Apply,
    Buffer,
    Constant,
    Field,
    Fold,
    Gather,
    InputRead,
    Length,
    Load,
    Node,
    Produced,
    Producer,
    Remap,
)
from .optable import OPS


def constant(value: bool | float, dtype: str) -> Node:
    """`value` as a compute dtype. An integer must be within the dtype's range."""
    with np.errstate(over="ignore"):
        return Constant(np.dtype(dtype).type(value).item(), dtype)


def length(extent: Extent, dtype: str = "int64") -> Node:
    return constant(extent, dtype) if isinstance(extent, int) else Length(extent, dtype)


def apply(name: str, *args: Node, to: str | None = None) -> Node:
    """An op of the op table, over operands of the dtypes that it takes."""
    op, dtype = OPS[name], args[-1].dtype
    expected = ("bool", dtype, dtype) if name == "where" else (dtype,) * op.arity
    if dtype not in op.dtypes or tuple(arg.dtype for arg in args) != expected:
        raise TypeError(f"the IR has no {name} of {', '.join(arg.dtype for arg in args)}")
    return Apply(name, args, COMPUTE_DTYPE_OF[to] if to else "bool" if op.result == "bool" else dtype, to)


def cast(value: Node, dtype: str) -> Node:
    """`value` in another compute dtype."""
    match value:
        case _ if value.dtype == dtype:
            return value
        case Constant(number) if dtype in FLOATS and (value.dtype in FLOATS or abs(number) <= 2**53):
            return constant(number, dtype)
        case Apply("cast", [source], "int64") if source.dtype == "int32":
            return cast(source, dtype)
    return apply("cast", value, to=dtype)


def op_of(node: Node) -> str | None:
    return node.op if isinstance(node, Apply) else None


def is_load(node: Node) -> bool:
    """Whether it reads an input at this column, or where a map sends this column."""
    return isinstance(node.row if isinstance(node, Remap) else node, Load)


def slot_of(node: Node) -> int:
    """The input that a node reads, at whichever column."""
    read = node.row if isinstance(node, Remap | Gather) else node
    assert isinstance(read, InputRead)
    return read.slot


def columns_of(node: Node) -> ColumnMap | None:
    return node.columns if isinstance(node, Remap) else None


def is_shifted(read: Node, extent: Extent) -> bool:
    """Whether it reads one run of adjacent columns, in order."""
    return not isinstance(read, Remap) or shift_of(read.columns, extent) is not None


def fields_of(fold: Fold) -> list[Field]:
    return [Field(fold, number) for number in range(len(fold.updates))]


def rows_of(node: Node) -> list[Node]:
    """Those that it produces, if it is a producer."""
    if not isinstance(node, Producer):
        return []
    return [Produced(node, number) for number, row in enumerate(node.rows) if row.extent is not None]


def described(node: Node) -> str:
    """What `explain` calls a value that is kept between passes."""
    if is_load(node):
        return f"input {slot_of(node)}"
    if isinstance(node, Produced):
        return type(node.producer).__name__.lower()
    return op_of(node) or ("cache" if isinstance(node, Buffer) else "gather")


def cost(node: Node) -> int:
    """Roughly the cycles that one vector of it takes, in additions."""
    return OPS[node.op].cost if isinstance(node, Apply) else node.kind.cost
