"""Lists, dicts, objects and real arrays, which a path may change while other rows still need what they held.

One that only this path's rows can see is simply changed. To any other, a write keeps the old value for the rows that
are elsewhere, and is logged, so that a loop can carry it. What cannot be done that way is refused.
"""

import gc
import operator
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from ... import ir
from ...ir import Node
from .. import real_arrays
from ..build import TRUE
from ..tape import Tape, untraceable
from ..values import Traced
from .choices import UNBOUND, Choice, merged
from .guards import any_of, implies

if TYPE_CHECKING:
    from .lists import RowList
    from .paths import Flow

_MOST_VISITED = 4000
_LEAVES = frozenset({bool, int, float, complex, str, bytes, range, type(None), type, ModuleType, Tape})
_NOT_ENTERED = (np.generic, np.dtype, np.ufunc, type, ModuleType, ir.Interned, BaseException)


class Opaque:
    """One of the interpreter's own objects. It says what it holds for the body."""

    def held(self) -> Iterable[Any]:
        return ()


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    """The objects that code could get hold of from these, nearest first, but no function's globals."""
    pending = deque(roots)
    seen: set[int] = set()
    while pending and len(seen) < _MOST_VISITED:
        value = pending.popleft()
        kind = type(value)
        if kind in _LEAVES or id(value) in seen or issubclass(kind, _NOT_ENTERED):
            continue
        seen.add(id(value))
        yield value
        if kind is FunctionType:
            pending += [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
        elif kind is np.ndarray:
            pending += [value.base, *(value.flat if value.dtype == object else ())]
        elif issubclass(kind, Opaque):
            pending += value.held()
        elif kind not in (list, tuple) or not _LEAVES.issuperset(map(type, value)):
            pending += gc.get_referents(value)


class Birth(NamedTuple):
    value: Any  # Held, so that its id stays its own.
    time: int
    predicate: Node
    labels: tuple[int, ...]  # Of the loops that were being rolled.


class Slot(NamedTuple):
    """An item of a list or dict, or an attribute."""

    owner: Any
    key: Any
    is_attribute: bool = False
    is_carried: bool = True  # Otherwise a loop leaves it as one round does.

    def read(self) -> Any:
        if self.is_attribute:
            return getattr(self.owner, self.key, UNBOUND)
        return self.owner.get(self.key, UNBOUND) if isinstance(self.owner, dict) else self.owner[self.key]

    def write(self, value: Any) -> None:
        if value is not UNBOUND or type(self.owner) is CellType:
            (object.__setattr__ if self.is_attribute else operator.setitem)(self.owner, self.key, value)
        elif self.read() is not UNBOUND or (isinstance(self.owner, dict) and self.key in self.owner):
            (object.__delattr__ if self.is_attribute else operator.delitem)(self.owner, self.key)

    @property
    def identity(self) -> tuple[Any, ...]:
        return id(self.owner), self.key, self.is_attribute


class Memory:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._time = 0
        self._births: dict[int, Birth] = {}
        self.log: list[tuple[Slot, Any]] = []  # Each slot that is written to, with what it held.
        self.lists: dict[int, RowList] = {}  # What stands for some real lists from now on, by their ids.

    def tick(self) -> int:
        self._time += 1
        return self._time

    def born(self, value: Any) -> Any:
        labels = tuple(loop.label for loop in self._flow.rolled)
        self._births[id(value)] = Birth(value, self.tick(), self._flow.tape.predicate, labels)
        return value

    def born_with(self, value: Any, model: Any) -> Any:
        self._births[id(value)] = self._births[id(model)]._replace(value=value)
        return value

    def born_if_fresh(self, holder: list[Any] | tuple[Any, ...], position: int = 0) -> Any:
        """A result of real code, which is fresh if nothing but `holder` refers to it."""
        kind = type(holder[position])
        if kind not in _LEAVES and not issubclass(kind, Traced | np.generic) and sys.getrefcount(holder[position]) == 2:
            value = self.born(holder[position])
            if kind is np.ndarray and value.base is not None and sys.getrefcount(value.base) == 2:
                self.born(value.base)
            elif kind in (list, tuple) and not _LEAVES.issuperset(map(type, value)):
                for each in range(len(value)):
                    self.born_if_fresh(value, each)
        return holder[position]

    def birth_of(self, value: Any) -> Birth | None:
        """None for what comes from outside the body."""
        while type(value) is np.ndarray and isinstance(value.base, np.ndarray):
            value = value.base
        return self._births.get(id(value))

    def owns(self, value: Any, predicate: Node | None = None) -> bool:
        """Whether every row that can see `value` passes the predicate, by default this path's, and does so once."""
        flow, birth = self._flow, self.birth_of(value)
        predicate = predicate or flow.tape.predicate
        if birth is None:
            return predicate is TRUE and not flow.rolled
        if flow.rolled and flow.rolled[-1].label not in birth.labels:
            return False
        if implies(birth.predicate, predicate):
            return True
        # Rows that have returned from the function that made it are gone for good, unless they took it along.
        returns = (frame.returns for frame in flow.frames if frame.returns and frame.returns.opened_at < birth.time)
        gone = (
            each.predicate
            for catcher in returns
            for each in catcher.arrivals
            if not any(held is value for held in reachable([each.value, *each.variables]))
        )
        return implies(birth.predicate, any_of([predicate, *gone]))

    def write(self, slot: Slot, value: Any) -> None:
        if self.owns(slot.owner):
            slot.write(value)
            return
        if self.birth_of(slot.owner) is None:
            refuse_change(slot.owner)
        self.replace(slot, merged(self._flow, self._flow.tape.predicate, value, slot.read()))

    def replace(self, slot: Slot, value: Any) -> None:
        """For all rows."""
        self.log.append((slot, slot.read()))
        slot.write(value)

    def current(self, value: Any) -> Any:
        """What stands for a real array or list, once traced values have been written to it."""
        kind = type(value)
        if kind is np.ndarray:
            return real_arrays.current(self._flow.tape, value)
        return self.lists.get(id(value), value) if kind is list else value

    def promoted(self, array: np.ndarray) -> Any:
        """The traced array that stands for a real one from now on."""
        if (birth := self.birth_of(array)) is None:
            raise untraceable(
                "traced values cannot be written to an array from outside the body: write to a copy of it"
            )
        return real_arrays.promoted(self._flow.tape, array, born=max(birth.labels, default=-1))

    def writable(self, target: Any, written: Iterable[Any]) -> Any:
        """`target`, ready to have these values written to it by this path."""
        if type(target := self.current(target)) is not np.ndarray or target.dtype == object:
            return target
        is_static = self.owns(target) and not self.holds_traced(written)
        return target if is_static or not target.flags.writeable else self.promoted(target)

    def holds_traced(self, values: Iterable[Any]) -> bool:
        return any(
            issubclass(type(each), Traced | Choice | Opaque) or self.current(each) is not each
            for each in reachable(values)
        )


def refuse_change(owner: Any) -> NoReturn:
    raise untraceable(
        f"this would change a {owner.__class__.__name__} for only some rows, or in a loop over traced data, which "
        "cannot be traced. Keep what changes in a variable, a row or a list of numbers that the body makes"
    )
