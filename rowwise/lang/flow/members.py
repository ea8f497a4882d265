"""Reading and writing attributes and items."""

import operator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..dimensions import in_n_d
from ..operands import name_of, tape_of
from ..promotion import is_integer
from ..sizes import Size
from ..tape import fault, untraceable
from ..values import OVERLOADS, Text, Traced, Wrapped, unwrapped
from . import calls, effects, lists, messages
from .choices import MOST_OPTIONS, Choice, for_each_option, is_number, present
from .guards import any_of, negated
from .iteration import Range, as_operand
from .lists import RowList
from .memory import Slot
from .paths import Flow

_MOST_SLOTS = 8  # A longer list that a rolled loop writes to becomes a row.


def attribute(flow: Flow, owner: Any, name: str) -> Any:
    if type(owner) is Choice:
        return for_each_option(flow, attribute, owner, name)
    if type(owner) is RowList:
        return getattr(owner.real, name)
    if type(owner) is not ModuleType and type(accessor := getattr(type(owner), name, None)) is property:
        return calls.call(flow, accessor.fget, owner)
    return present(flow, effects.run_static(flow, getattr, owner, name), partial(AttributeError, name))


def set_attribute(flow: Flow, owner: Any, name: str, value: Any) -> None:
    if type(owner) is Choice:
        for_each_option(flow, lambda _, option: set_attribute(flow, option, name, value), owner)
    elif isinstance(owner, Traced):
        raise untraceable(f"a traced value's .{name} cannot be set: use .reshape, .astype or .view")
    elif type(accessor := getattr(type(owner), name, None)) is property and accessor.fset:
        calls.call(flow, accessor.fset, owner, value)
    elif flow.memory.owns(owner):
        effects.run_static(flow, setattr, owner, name, value)
    else:
        flow.memory.write(Slot(owner, name, is_attribute=True), value)


def _parts_of(key: Any) -> list[Any]:
    parts = key if type(key) is tuple else [key]
    return [each for part in parts for each in ((part.start, part.stop, part.step) if type(part) is slice else [part])]


def _depends_on_data(key: Any) -> bool:
    return tape_of(*(each for each in _parts_of(key) if type(each) is not Size)) is not None


def _with_key(flow: Flow, function: Any, owner: Any, key: Any, *value: Any) -> Any:
    """Calls it with no choice in the owner or in the key."""
    if type(key) is tuple and Choice in map(type, key):
        return for_each_option(flow, lambda _, *parts: _with_key(flow, function, owner, parts, *value), *key)
    return for_each_option(flow, lambda _, *own: function(flow, *own, *value), owner, key)


def item(flow: Flow, owner: Any, key: Any) -> Any:
    return _with_key(flow, _item, owner, key)


def _item(flow: Flow, owner: Any, key: Any) -> Any:
    messages.refuse_as_data([each for each in (owner, key) if type(each) is Text])
    if isinstance(owner, Traced | Wrapped | np.ndarray) or owner is np.r_ or owner is np.c_:
        key = as_operand(flow, key)
    if isinstance(owner, Traced | Wrapped):
        return effects.run_traced(flow, operator.getitem, owner, key)
    if type(owner) is RowList or type(owner) is Range:
        return lists.item_of(flow, owner, key)
    if (owner is np.r_ or owner is np.c_) and tape_of(*map(unwrapped, _parts_of(key))):
        return (
            OVERLOADS["r_"](tuple(map(unwrapped, key)) if type(key) is tuple else key)
            if owner is np.r_
            else np.column_stack(key)
        )
    if type(owner) is np.ndarray and _depends_on_data(key := unwrapped(key)):
        return in_n_d("looked up", owner, key)
    if isinstance(owner, list | tuple | range | str | dict) and _depends_on_data(key):
        return _picked(flow, owner, key)
    if not isinstance(owner, list | tuple | dict | np.ndarray | str | type) and hasattr(type(owner), "__getitem__"):
        return calls.call(flow, owner.__getitem__, key)
    read = partial(effects.run_static, flow, operator.getitem, owner, key)
    may_insert = isinstance(owner, dict) and type(owner) is not dict
    return present(flow, effects.watching(flow, [owner], read) if may_insert else read(), partial(KeyError, key))


def _picked(flow: Flow, owner: Any, key: Any) -> Any:
    """An item of a real container, by a key that differs from row to row."""
    if not isinstance(owner, dict) and owner and all(map(is_number, owner)):
        return lists.item_of(flow, lists.as_list(flow, owner), key)
    if not is_number(key) or len(owner) > MOST_OPTIONS or hasattr(owner, "__missing__"):
        raise untraceable(f"this {type(owner).__name__} cannot be indexed by traced data: make an array of it")
    if isinstance(owner, dict):
        arms = [((key == each)._node, each) for each in owner if is_number(each)]
    elif is_integer(name_of(key)) or name_of(key) == "bool":
        arms = [(((key == at) | (key == at - len(owner)))._node, at) for at in range(len(owner))]
    else:
        raise fault(TypeError, "an index must be an integer: convert it with int()")
    missing = KeyError(Text(repr(key))) if isinstance(owner, dict) else IndexError("index out of range")
    reads = [(guard, partial(item, flow, owner, each)) for guard, each in arms]
    return flow.split([*reads, (negated(any_of(guard for guard, _ in arms)), partial(flow.throw, missing))])


def set_item(flow: Flow, owner: Any, key: Any, value: Any) -> None:
    _with_key(flow, _set_item, owner, key, value)


def _set_item(flow: Flow, owner: Any, key: Any, value: Any) -> None:
    memory = flow.memory
    if isinstance(owner, Traced | Wrapped | np.ndarray) and type(value) is Choice:
        for_each_option(flow, _set_item, owner, key, value)
    elif isinstance(owner, Traced | Wrapped | np.ndarray):
        key, value = as_operand(flow, key), as_operand(flow, value)
        target = memory.writable(owner, [*(each for each in _parts_of(key) if type(each) is not Size), value])
        run = effects.run_static if isinstance(target, np.ndarray) else effects.run_traced
        run(flow, operator.setitem, target, unwrapped(key), unwrapped(value))
    elif type(owner) is RowList or (type(owner) is list and _needs_row(flow, owner, key)):
        lists.set_item_of(flow, lists.converted(flow, owner), key, value)
    elif isinstance(owner, dict) and _depends_on_data(key):
        raise untraceable("a traced value cannot be a key that is written to: count with np.bincount or np.unique")
    elif not isinstance(owner, list | dict):
        calls.call(flow, attribute(flow, owner, "__setitem__"), key, value)
    elif memory.owns(owner):
        effects.run_static(flow, operator.setitem, owner, key, value)
    else:
        place = key if isinstance(owner, dict) else effects.run_static(flow, operator.getitem, range(len(owner)), key)
        memory.write(Slot(owner, place), value)


def _needs_row(flow: Flow, owner: list[Any], key: Any) -> bool:
    is_long = bool(flow.rolled) and len(owner) > _MOST_SLOTS and all(map(is_number, owner))
    return _depends_on_data(key) or ((is_long or type(key) is slice) and not flow.memory.owns(owner))
