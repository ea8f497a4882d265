"""Monoids as users write them, and how one is traced into a fold of the IR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ir
from ..ir import Level, Node
from ..ir.dtypes import COMPUTE_DTYPE_OF, NARROW_INTEGERS
from .operands import (
    SCALAR,
    Value,
    adopt,
    aligned,
    converted,
    extent_of,
    like_tuple,
    name_of,
    node_as,
    stretched,
    type_of,
)
from .promotion import Type, promote_pair
from .selections import is_selection, padded
from .subsets import Subset
from .tape import Tape, untraceable
from .values import Row, Traced

State = tuple[Any, ...]


class ReduceOp:
    """A monoid: subclass it to write a reduction of your own, which then serves every tier of both targets.

    The state is a tuple or named tuple of scalars. `join` must be associative, and `identity` neutral, even
    beside itself.
    For a reduction `join` must also commute, but for `Row.scan` and `Row.moving` its left side has the lower columns.
    The methods are traced, so they must be pure; instance attributes are static.
    """

    def identity(self, dtype: np.dtype) -> State:
        """The state of no elements. `dtype` is the contribution's compute dtype."""
        raise untraceable(f"{type(self).__name__} must define identity(self, dtype)")

    def lift(self, x: Any, index: Any) -> State:
        """The state of the one element `x`, at column `index`."""
        raise untraceable(f"{type(self).__name__} must define lift(self, x, index)")

    def join(self, a: Any, b: Any) -> State:
        """The state of the elements of both."""
        raise untraceable(f"{type(self).__name__} must define join(self, a, b)")

    def accumulate(self, state: Any, x: Any, index: Any) -> State:
        """The state after one more element, whose column is beyond all of those in `state`."""
        return self.join(state, self.lift(x, index))

    def finish(self, state: Any) -> Any:
        """The result of the reduction."""
        return state

    def _neutral(self, dtype: str) -> Any:
        """For a supplied monoid, an element that changes no state, if there is one."""
        return None


def column_numbers(row: Row, dtype: str = "int64") -> Row:
    """For a selection, the positions within it."""
    node = row._subset.positions if row._subset else ir.Index(row._tape.index_dtype)
    return Row(row._tape, ir.cast(node, dtype), dtype, extent=extent_of(row))


def _check_operands(row: Row, op: ReduceOp) -> None:
    if not isinstance(op, ReduceOp):
        example = f"{op.__name__}()" if isinstance(op, type) else "rw.ReduceSum()"
        raise untraceable(f"a reduction takes an instance of rw.ReduceOp, such as {example}, not {op!r}")
    if row._node.level == Level.STATE:
        raise untraceable("a monoid's running state cannot be reduced: finish this reduction, then start another")


def element_states(row: Row, op: ReduceOp) -> tuple[ir.Monoid, tuple[Node, ...], Callable[[Sequence[Node]], Any]]:
    """For a scan: the monoid, the state of each column alone, and a function that makes a state of rows."""
    _check_operands(row, op)
    tape, x = row._tape, converted(row, "int32" if name_of(row) in NARROW_INTEGERS else name_of(row))
    fields = _Fields(tape, op, op.identity(np.dtype(x._node.dtype)))
    lifted, types = fields.admit("lift", op.lift(x.copy(), column_numbers(row))), None
    while types != fields.types:
        types = fields.types
        joined = fields.admit("join", op.join(fields.variables(ir.State), fields.variables(ir.Other)))
        if types == fields.types:
            fields.types = [Type(each.dtype) for each in types]
    monoid = ir.Monoid(None, fields.nodes(fields.identity), tuple(ir.without_surrogates(fields.nodes(joined))))
    _check_closed(op, monoid)
    elements = fields.nodes([aligned(tape, [row, each])[1][1] for each in lifted])
    if row._subset:
        elements = tuple(map(row._subset.filled, elements, monoid.identity))

    def states(nodes: Sequence[Node]) -> Any:
        rows = (
            Row(tape, node, each.dtype, extent=extent_of(row)) for node, each in zip(nodes, fields.types, strict=True)
        )
        return like_tuple(fields.model, rows)

    return monoid, elements, states


def fold(row: Any, op: ReduceOp, tile_fn: Callable[..., State] | None = None) -> Any:
    """The joined state of `op` over `row`, not yet finished."""
    _check_operands(row, op)
    tape, dtype = row._tape, row._type.dtype
    # Not inherited: a subclass, or a tile_fn, may compute anything.
    name = None if tile_fn else vars(type(op)).get("_name")
    if row._subset and name and (neutral := op._neutral(dtype)) is not None:
        return _within(row._subset, fold(padded(row, neutral), op))
    x = converted(row, "int32" if dtype in NARROW_INTEGERS and not name else dtype)
    # A supplied monoid keeps counts and columns in lanes as narrow as the row allows, and widens them as it finishes.
    index = column_numbers(row, tape.index_dtype if name else "int64")
    fields = _Fields(tape, op, op.identity(np.dtype(dtype if name and dtype in NARROW_INTEGERS else x._node.dtype)))
    if type(op).lift is not ReduceOp.lift:
        fields.admit("lift", op.lift(x.copy(), index.copy()))

    while True:
        types, left, right = fields.types, fields.variables(ir.State), fields.variables(ir.Other)
        joined = fields.admit("join", op.join(left, right))
        updated = fields.admit(
            "tile_fn" if tile_fn else "accumulate", (tile_fn or op.accumulate)(left, x.copy(), index)
        )
        if fields.types == types:
            if not any(each.weak for each in types):
                break
            # A field that has met only Python scalars gets their own dtype, which may promote the others.
            fields.types = [Type(each.dtype) for each in types]

    others = [extent for extent in map(extent_of, updated) if extent not in (1, SCALAR)]
    if not all(tape.assumptions.are_equal(other, extent_of(row)) for other in others):
        raise untraceable(f"{type(op).__name__} mixes the row that it reduces with one of another length")
    monoid = ir.Monoid(name, fields.nodes(fields.identity), tuple(ir.without_surrogates(fields.nodes(joined))))
    _check_closed(op, monoid)
    updates = fields.nodes([each if is_selection(each) else stretched(tape, each, row._bound) for each in updated])
    if row._subset:
        monoid = monoid._replace(name=None)  # Passes that know the name would not know that it skips columns.
        updates = tuple(row._subset.filled(node, ir.State(number, node.dtype)) for number, node in enumerate(updates))
    folded = ir.Fold(monoid, row._bound, x._node, updates)
    return fields.variables(lambda number, _: ir.Field(folded, number))


def _within(subset: Subset, state: Any) -> Any:
    """A state in which the column of an element has become its position in the selection. -1 stands for none."""
    if "index" not in getattr(state, "_fields", ()):
        return state
    column = converted(state.index, "int64")
    return state._replace(
        index=np.where(column < 0, -1, Traced(column._tape, subset.count_before(column._node), "int64"))
    )


class _Fields:
    """A state's layout, which grows by promotion as the monoid's methods are traced."""

    def __init__(self, tape: Tape, op: ReduceOp, identity: Any) -> None:
        self._tape, self._owner, self.model = tape, type(op).__name__, identity
        self.identity = self._values("identity", identity)
        self.types = [type_of(value) for value in self.identity]

    def admit(self, method: str, state: Any) -> list[Value]:
        values = self._values(method, state)
        self.types = [promote_pair(known, type_of(value)) for known, value in zip(self.types, values, strict=True)]
        return values

    def variables(self, node: Callable[[int, str], Node]) -> Any:
        nodes = [node(number, COMPUTE_DTYPE_OF[each.dtype]) for number, each in enumerate(self.types)]
        return like_tuple(self.model, map(lambda node, each: Traced(self._tape, node, *each), nodes, self.types))

    def nodes(self, values: list[Value]) -> tuple[Node, ...]:
        return tuple(node_as(value, each.dtype) for value, each in zip(values, self.types, strict=True))

    def _values(self, method: str, state: Any) -> list[Value]:
        if not isinstance(state, tuple) or not state or any(isinstance(field, tuple | list) for field in state):
            raise untraceable(f"{self._owner}'s {method} must return a flat tuple of scalars; for one, write (value,)")
        if len(state) != len(self.model):
            raise untraceable(f"{self._owner}'s {method} returns {len(state)} fields, but identity {len(self.model)}")
        return [adopt(self._tape, field) for field in state]


def _check_closed(op: ReduceOp, monoid: ir.Monoid) -> None:
    closed = all(isinstance(node, ir.Constant) for node in monoid.identity) and all(
        isinstance(node, ir.Apply | ir.Constant | ir.State | ir.Other) for node in ir.walk(monoid.join)
    )
    if not closed:
        raise untraceable(
            f"{type(op).__name__}'s identity and join may use only the states and constants, not other traced values: "
            "apply those in lift or finish, or annotate the argument rw.Static"
        )
