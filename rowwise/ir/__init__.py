"""The IR: one interned node type, so equal expressions are the same object.

A per-element node is a function of the column. It has no length of its own: the fold or output that consumes it has.

Besides the ops of the op table there are:

| op          | args                   | attr              | value                                                |
| ----------- | ---------------------- | ----------------- | ---------------------------------------------------- |
| `constant`  |                        | the number        |                                                      |
| `length`    |                        |                   | the primary's row length                             |
| `scalar`    |                        | input slot        | a run-time scalar                                    |
| `row_input` |                        | input slot        | a per-row argument                                   |
| `load`      |                        | slot, column map  | an input at this column, or where the map sends it   |
| `index`     |                        |                   | the column number                                    |
| `gather`    | column                 | input slot        | an input at a computed column                        |
| `cache`     | value                  | `Cache`           | the value, with a request to stage it                |
| `lookup`    | cache, column          |                   | a cache at a computed column                         |
| `state`     |                        | field number      | the running state in an update, the left in a join   |
| `other`     |                        | field number      | the right state in a join                            |
| `fold`      | contribution, *updates | `Monoid`, length  | a reduction's joined state, read through `field`     |
| `field`     | fold                   | field number      |                                                      |

The column of a `gather` or `lookup` is an int64. A backend clamps it before it touches memory.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .columns import ColumnMap
from .dtypes import COMPUTE_DTYPE_OF, FLOATS
from .optable import OPS


class Level(IntEnum):
    """How often a value changes. An op's level is the highest of its operands'."""

    UNIFORM = 0
    ROW = 1
    ELEMENT = 2
    STATE = 3  # Depends on a fold's running state, so it has meaning only inside that fold.


class Node:
    __slots__ = ("__weakref__", "args", "attr", "dtype", "level", "op")

    op: str
    args: tuple["Node", ...]
    attr: Any
    dtype: str
    level: Level

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{'' if self.attr is None else f' {self.attr!r}'}>"


class Monoid(NamedTuple):
    """A traced reduction. `join` holds one expression a field, over `state`, `other` and constants alone."""

    # What a supplied monoid computes ("sum", "max", ...), for passes that need its meaning. None for a user's.
    name: str | None
    identity: tuple[Node, ...]
    join: tuple[Node, ...]


class Cache(NamedTuple):
    length: int | None
    shared: bool


_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
# Two threads must not each make their own node for one key. A forked child must not inherit the lock while it is held.
_interning = threading.RLock()
os.register_at_fork(after_in_child=lambda: globals().update(_interning=threading.RLock()))


def make(op: str, args: tuple[Node, ...], dtype: str, level: Level, attr: Any = None) -> Node:
    # repr tells -0.0 from 0.0, and makes NaN equal to itself.
    key = (op, args, dtype, repr(attr) if op == "constant" else attr)
    node = _interned.get(key)
    if node is None:
        node = Node()
        node.op, node.args, node.dtype, node.level, node.attr = op, args, dtype, level, attr
        with _interning:
            node = _interned.setdefault(key, node)
    return node


def constant(value: bool | float, dtype: str) -> Node:
    """`value` as a compute dtype. An integer must be within the dtype's range."""
    with np.errstate(over="ignore"):
        return make("constant", (), dtype, Level.UNIFORM, np.dtype(dtype).type(value).item())


def length() -> Node:
    return make("length", (), "int64", Level.UNIFORM)


def scalar(slot: int, dtype: str) -> Node:
    return make("scalar", (), dtype, Level.UNIFORM, slot)


def row_input(slot: int, dtype: str) -> Node:
    return make("row_input", (), dtype, Level.ROW, slot)


def load(slot: int, dtype: str, columns: ColumnMap | None = None) -> Node:
    return make("load", (), dtype, Level.ELEMENT, (slot, columns))


def index(dtype: str) -> Node:
    """The column number: int32, which is twice as fast, unless a row is too long for it."""
    return make("index", (), dtype, Level.ELEMENT)


def gather(slot: int, dtype: str, column: Node) -> Node:
    return make("gather", (column,), dtype, max(column.level, Level.ROW), slot)


def cache(value: Node, length: int | None, shared: bool) -> Node:
    return make("cache", (value,), value.dtype, Level.ELEMENT, Cache(length, shared))


def lookup(cached: Node, column: Node) -> Node:
    return make("lookup", (cached, column), cached.dtype, max(column.level, Level.ROW))


def state(field: int, dtype: str) -> Node:
    return make("state", (), dtype, Level.STATE, field)


def other(field: int, dtype: str) -> Node:
    return make("other", (), dtype, Level.STATE, field)


def fold(monoid: Monoid, contribution: Node, updates: Sequence[Node], length: int | None) -> Node:
    """A reduction over `length` columns (None: the primary's). `updates` give the state after one more column."""
    return make("fold", (contribution, *updates), "state", Level.ROW, (monoid, length))


def field(folded: Node, number: int) -> Node:
    return make("field", (folded,), fold_monoid(folded).identity[number].dtype, Level.ROW, number)


def fold_monoid(folded: Node) -> Monoid:
    monoid: Monoid = folded.attr[0]
    return monoid


def fold_length(folded: Node) -> int | None:
    columns: int | None = folded.attr[1]
    return columns


def fold_updates(folded: Node) -> tuple[Node, ...]:
    return folded.args[1:]


def apply(name: str, *args: Node, to: str | None = None) -> Node:
    """An op of the op table. `to` is the target dtype of `cast`, `reinterpret` and `narrow`."""
    op, dtype = OPS[name], args[-1].dtype
    expected = ("bool", dtype, dtype) if name == "where" else (dtype,) * op.arity
    if dtype not in op.dtypes or tuple(arg.dtype for arg in args) != expected:
        raise TypeError(f"the IR has no {name} of {', '.join(arg.dtype for arg in args)}")
    result = COMPUTE_DTYPE_OF[to] if to else "bool" if op.result == "bool" else dtype
    return make(name, args, result, max(arg.level for arg in args), to)


def cast(value: Node, dtype: str) -> Node:
    """`value` in another compute dtype."""
    if value.dtype == dtype:
        return value
    if value.op == "constant" and dtype in FLOATS and (value.dtype in FLOATS or abs(value.attr) <= 2**53):
        return constant(value.attr, dtype)
    if value.op == "cast" and (value.args[0].dtype, value.dtype) == ("int32", "int64"):
        return cast(value.args[0], dtype)
    return apply("cast", value, to=dtype)


def with_args(node: Node, args: tuple[Node, ...]) -> Node:
    """`node` over other operands of the same dtypes."""
    if args == node.args:
        return node
    if node.op in OPS:
        level = max(arg.level for arg in args)
    elif node.op in ("gather", "lookup"):
        level = max(args[-1].level, Level.ROW)
    else:
        level = node.level
    return make(node.op, args, node.dtype, level, node.attr)


def operands(node: Node) -> tuple[Node, ...]:
    """The arguments whose values `node` is computed from. A `lookup` reads its cache from a strip instead."""
    return node.args[1:] if node.op == "lookup" else node.args


def walk(roots: Iterable[Node], below: Callable[[Node], Sequence[Node]] = lambda node: node.args) -> list[Node]:
    """Every node under `roots`, operands first. `below` names the arguments to enter.

    It does not recurse, since a body may chain thousands of steps.
    """
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, entered = pending.pop()
        if entered:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending.extend((arg, False) for arg in reversed(below(node)))
    return order
