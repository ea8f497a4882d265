"""Lists of numbers whose length differs from row to row, or grows with the rounds of a rolled loop.

Such a list is a row with room to spare, of which the first few columns are its items. Any other list stays a real one.
"""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from ... import ir
from ...errors import TraceError
from ...ir import Node
from ...ir.extent import PRIMARY, Extent
from ...ir.stores import Store, with_element
from .. import build
from ..build import TRUE, op
from ..operands import adopt, count_node, extent_of, name_of, node_as, packed_node, traced
from ..promotion import Type
from ..sizes import Size, static_extent
from ..sorting import in_order as sorted_row
from ..subsets import Subset
from ..tape import fault, untraceable
from ..values import Row, Traced
from . import calls, loops, plain
from .choices import Choice, common_type, for_each_option, is_number
from .guards import both, either, is_possible, negated
from .iteration import Distinct, Lazy, Range, as_operand
from .memory import Slot, refuse_change
from .numbers import python_number
from .paths import Flow

_SPARE = 16


class RowList(Lazy):
    """`items` is never written to, but replaced. `room` is the most that it can hold by now."""

    stands_for = list

    def __init__(self, flow: Flow, items: Row, real: list[Any]) -> None:
        super().__init__(flow)
        self.items, self.room, self.real = items, items._bound, real

    @property
    def count(self) -> Any:
        return self.items.shape[0]

    @property
    def row(self) -> Row:
        """As `np.array` would make it."""
        return _retyped(self.items, Type(name_of(self.items)))

    def at(self, position: Any) -> Any:
        return Traced(self.flow.tape, self.items[position]._node, *self.items._type)

    def held(self) -> Iterable[Any]:
        return [self.items]


def _retyped(row: Row, kind: Type) -> Row:
    return Row(row._tape, build.convert(row._node, name_of(row), kind.dtype), *kind, extent=extent_of(row))


def of_row(flow: Flow, row: Row) -> RowList:
    real = flow.memory.born([])
    return _register(flow, real, row.copy())


def _register(flow: Flow, real: list[Any], items: Row) -> RowList:
    made = flow.memory.lists[id(real)] = RowList(flow, items, real)
    flow.memory.born_with(made, real)
    return made


def _as_row(flow: Flow, numbers: Any) -> Row:
    tape = flow.tape
    if not all(map(is_number, numbers)):
        raise untraceable(
            "a list that changes for only some rows, or in a loop over traced data, can hold only numbers: "
            "keep a list for each part of an item, or fill a row"
        )
    if not numbers:
        return Row(tape, build.FALSE, "bool", weak=True, extent=0)
    kind = common_type(tape, *(adopt(tape, each) for each in {id(each): each for each in numbers}.values()))
    if all(each is numbers[0] for each in numbers):
        return Row(tape, node_as(adopt(tape, numbers[0]), kind.dtype), *kind, extent=len(numbers))
    return _retyped(traced(tape, list(numbers)), kind)  # type: ignore[arg-type]


def as_list(flow: Flow, items: Any) -> RowList:
    """For reading."""
    return items if type(items) is RowList else RowList(flow, _as_row(flow, items), [])


def converted(flow: Flow, owner: Any) -> RowList:
    """What stands for a list from now on."""
    if type(owner := flow.memory.current(owner)) is RowList:
        return owner
    is_half_written = flow.rolled and any(slot.owner is owner for slot, _ in flow.memory.log[flow.rolled[0].logged :])
    if flow.memory.birth_of(owner) is None or is_half_written:
        refuse_change(owner)
    return _register(flow, owner, _as_row(flow, owner))


def row_of(flow: Flow, iterable: Any) -> Row | None:
    """Its items, if they are the elements of a row."""
    if isinstance(iterable, RowList | Distinct):
        return iterable.items
    if type(iterable) is Range:
        return _retyped(as_operand(flow, iterable), Type("int64", weak=True))
    return iterable if isinstance(iterable, Row) else None


def long_row_of(flow: Flow, iterable: Any) -> Row | None:
    """Likewise, unless they are so few that a real list of them will do."""
    row = row_of(flow, iterable)
    return None if row is None or (not row._subset and loops.is_short(flow.tape, row._extent)) else row


def _replace(flow: Flow, owner: RowList, items: Row) -> None:
    flow.memory.write(Slot(owner, "items", is_attribute=True), items)


def append(flow: Flow, owner: Any, value: Any) -> None:
    if type(owner := flow.memory.current(owner)) is list and flow.memory.owns(owner):
        owner.append(value)
    elif type(value) is Choice:
        for_each_option(flow, append, owner, value)
    else:
        _append(flow, converted(flow, owner), _as_row(flow, [value]))


def _append(flow: Flow, owner: RowList, new: Row) -> None:
    tape, old, count = flow.tape, owner.items, count_node(owner.items)
    room = _reserve(flow, owner, 1)
    if not tape.assumptions.is_less(old._bound, room):
        room = old._bound
    elif isinstance(room, int) and not flow.rolled:
        room += _SPARE
    kind = common_type(tape, old, Traced(tape, new._node, *new._type))
    predicate = TRUE if flow.memory.owns(owner) else tape.predicate
    count, earlier = _before_other_arms(count, predicate)
    store = Store(count, build.convert(new._node, name_of(new), kind.dtype), predicate)
    node = with_element(packed_node(_retyped(old, kind), room), store, tape.index_dtype)
    has_grown = either(earlier, predicate)
    has_grown = has_grown if is_possible(negated(has_grown)) else TRUE
    known = static_extent(Traced(tape, count, "int64")) if has_grown is TRUE else None
    count = op("add", count, build.cast(has_grown, "int64")) if known is None else ir.length(known + 1)
    items = Row(tape, node, *kind, extent=Subset.run(tape, room, count))
    flow.memory.replace(Slot(owner, "items", is_attribute=True), items)


def _before_other_arms(count: Node, predicate: Node) -> tuple[Node, Node]:
    """The count before the latest item, and who appended that, if none of these rows did.

    So a list that grows in every arm of an `if` has the same length in every row.
    """
    before, last = count.args if ir.op_of(count) == "add" else (ir.constant(0, "int64"), count)
    if ir.op_of(last) == "cast" and last.args[0].dtype == "bool" and not is_possible(both(last.args[0], predicate)):
        return before, last.args[0]
    return count, build.FALSE


def _reserve(flow: Flow, owner: RowList, each_time: Extent) -> Extent:
    """Room for more items in every round of the loops that the list has come into."""
    tape, birth = flow.tape, flow.memory.birth_of(owner)
    limits = [loop.most_rounds for loop in flow.rolled if not birth or loop.label not in birth.labels]

    def times(size: Extent, limit: Extent | None) -> Extent:
        rounds = PRIMARY + _SPARE if limit is None else tape.assumptions.most(limit, 0)
        return rounds * size if isinstance(size, int) else size * tape.assumptions.fixed(rounds)

    room = tape.within_limit(owner.room + reduce(times, limits, each_time))
    flow.memory.replace(Slot(owner, "room", is_attribute=True, is_carried=False), room)
    if None in limits:
        advice = "a list that grows in a while loop has room for about as many items as the row: use a for loop"
        tape.check(op("less_equal", ir.length(room), count_node(owner.items)), TraceError, advice)
    return room


def extend(flow: Flow, owner: Any, iterable: Any) -> None:
    if iterable is owner:
        iterable = calls.call(flow, list, owner)
    loops.for_each(flow, extend, iterable, lambda each: append(flow, owner, each))


def item_of(flow: Flow, owner: Any, key: Any) -> Any:
    row = row_of(flow, owner)
    assert row is not None
    if type(key) is slice:
        return of_row(flow, _retyped(row[key], row._type))
    if not is_number(key):
        raise fault(TypeError, "list indices must be integers or slices")
    element = row[key.astype("int64") if isinstance(key, Traced) and name_of(key) == "bool" else key]
    return python_number(flow.tape, element._node, name_of(row)) if row._type.weak else element


def set_item_of(flow: Flow, owner: RowList, key: Any, value: Any) -> None:
    if type(value) is Choice:
        for_each_option(flow, set_item_of, owner, key, value)
        return
    if type(key) is slice or not is_number(value):
        raise untraceable("only one number at a time can be assigned to this list: use an array instead")
    kind = common_type(flow.tape, owner.items, adopt(flow.tape, value))
    items = _retyped(owner.items, kind)
    items[key] = value
    flow.memory.replace(Slot(owner, "items", is_attribute=True), items)


def combined(flow: Flow, name: str, left: Any, right: Any) -> Any:
    """`+` and `*`, unless real lists can do them."""
    kinds = {type(left), type(right)}
    if name == "add" and RowList in kinds and kinds <= {list, RowList}:
        parts = [as_list(flow, each).items for each in (left, right)]
        kind = common_type(flow.tape, *parts)
        return of_row(flow, _retyped(np.concatenate([_retyped(each, kind) for each in parts]), kind))  # type: ignore[arg-type]
    items, count = (left, right) if type(left) is list else (right, left)
    if name != "mul" or type(items) is not list or not isinstance(count, Traced) or count.ndim:
        return NotImplemented
    if len(items) != 1 or not is_number(items[0]) or (type(count) is Size and loops.is_short(flow.tape, count._size)):
        return flow.memory.born(items * operator.index(count))
    one, model = _as_row(flow, items), calls.call(flow, np.zeros, calls.call(flow, max, count, 0), bool)
    return of_row(flow, Row(flow.tape, one._node, *one._type, extent=extent_of(model)))


def in_order(flow: Flow, items: Row, keys: Row, reverse: bool) -> RowList:
    advice = "Python's order is undefined where there is a NaN: leave those out, or use np.sort"
    flow.tape.check(node_as(np.any(keys != keys), "bool"), TraceError, advice)
    values, positions = sorted_row(keys, descending=bool(reverse))
    return of_row(flow, _retyped(values if keys is items else items[positions], items._type))


def method_of_list(flow: Flow, owner: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The result in a list, or nothing if the real method will do."""
    memory = flow.memory
    if name in ("append", "extend") and len(args) == 1:
        return [(append if name == "append" else extend)(flow, owner, *args)]
    is_real = type(owner) is list
    if name in ("index", "count") and len(args) == 1 and memory.holds_traced([owner, *args]):
        return [calls.call(flow, getattr(plain, name), owner, *args)]
    if name == "sort" and is_real and memory.owns(owner) and memory.holds_traced([owner, *kwargs.values()]):
        if type(ordered := calls.call(flow, sorted, owner, **kwargs)) is list:
            owner[:] = ordered
            return [None]
    elif is_real and (memory.owns(owner) or name not in ("sort", "reverse", "pop", "clear")):
        return []
    if name == "copy":
        return [of_row(flow, owner.items)]
    return [_changed(flow, converted(flow, owner), name, args, kwargs)]


def _changed(flow: Flow, owner: RowList, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    items, result = owner.items, None
    if name == "sort":
        changed = as_list(flow, calls.call(flow, sorted, owner, **kwargs)).items
    elif name in ("reverse", "clear"):
        changed = items[::-1] if name == "reverse" else items[:0]
    elif name == "pop" and all(type(each) is int and each in (0, -1) for each in args):
        result, changed = (owner.at(0), items[1:]) if args == (0,) else (owner.at(-1), items[:-1])
    else:
        raise untraceable(f"this .{name} cannot be used on a list whose length depends on the data: use an array")
    _replace(flow, owner, _retyped(changed, items._type))
    return result
