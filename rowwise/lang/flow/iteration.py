"""What a loop can go over without the items being listed. Real code that loops over one of these gets them listed."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import islice
from types import GeneratorType
from typing import Any

import numpy as np

from ..creation import arange
from ..operands import as_row, name_of, traced
from ..promotion import is_integer
from ..selections import compacted, require_one_length
from ..sizes import are_static, static_extent
from ..sorting import element_at
from ..tape import MAX_OPERATIONS, fault, untraceable
from ..values import Row, Traced, Wrapped
from . import effects, messages
from .choices import Choice, is_number, merged, refuse_partial
from .memory import Opaque, refuse_change
from .paths import Flow


class Lazy(Opaque):
    """A sequence of `count` items: an int, or a traced one."""

    stands_for: type | None = None
    is_iterator = False
    count: Any

    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    def at(self, position: Any) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        if (extent := static_extent(self.count)) is None:
            raise untraceable("the number of these items depends on the data, so they cannot be listed: loop over them")
        return self.flow.tape.assumptions.fixed(extent)

    def __iter__(self) -> Iterator[Any]:
        return map(self.at, range(len(self)))

    def __bool__(self) -> bool:
        return self.is_iterator or len(self) > 0


class LazyIterator(Lazy):
    """It can be gone through just once: by the interpreter, or by real code."""

    is_iterator, stands_for = True, GeneratorType
    _listed: Iterator[Any] | None = None
    _is_taken = False

    @property
    def is_fresh(self) -> bool:
        return self._listed is None and not self._is_taken

    def take(self) -> None:
        if self._is_taken:
            raise untraceable("this iterator has been looped over already: make a list of it, or make it again")
        if not self.flow.memory.owns(self):
            refuse_change(iter(()))
        self._is_taken = True

    def _list(self) -> Iterator[Any]:
        return super().__iter__()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._listed is None:
            self.take()
            self._listed = self._list()
        elif not self.flow.memory.owns(self):
            refuse_change(iter(()))
        return next(self._listed)

    def __length_hint__(self) -> int:
        return 0

    __len__: Any = None


class Generator(LazyIterator):
    """`push` runs it to its end, and gives each value to a function. A generator function can also `run` for real."""

    is_temporary = False  # Whether nothing but the call that it is given to can reach it.

    def __init__(self, flow: Flow, push: Callable[[Any], Any], run: Callable[[], Iterator[Any]] | None = None) -> None:
        super().__init__(flow)
        self.push, self._run = push, run

    def _list(self) -> Iterator[Any]:
        from .lists import append

        if self._run:
            return self._run()
        made = self.flow.memory.born([])
        self.push(lambda each: append(self.flow, made, each))
        return iter(self.flow.memory.current(made))


class Indexed(LazyIterator):
    def __init__(self, flow: Flow, count: Any, at: Callable[[Any], Any]) -> None:
        super().__init__(flow)
        self.count, self.at = count, at  # type: ignore[method-assign,assignment]
        flow.memory.born(self)

    def _list(self) -> Iterator[Any]:
        return map(self.at, range(Lazy.__len__(self)))


class Range(Lazy):
    stands_for = range

    def __init__(self, flow: Flow, *bounds: Any) -> None:
        super().__init__(flow)
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        self.start, self.stop, self.step = start, stop, step = [*map(_python_int, (start, stop, step))]
        if are_static(step):
            self.step = step = operator.index(step)
            is_empty, distance = step == 0, (stop - start if step > 0 else start - stop)
        else:
            is_empty, distance = step == 0, np.where(step > 0, stop - start, start - stop).item()
        flow.throw_where(traced(flow.tape, is_empty)._node, ValueError("range() arg 3 must not be zero"))
        steps = distance if type(step) is int and abs(step) == 1 else (distance + (abs(step) - 1)) // abs(step)
        self.count = max(steps, 0) if are_static(steps) else np.maximum(steps, 0).item()

    def at(self, position: Any) -> Any:
        return self.start + position * self.step


def _python_int(value: Any) -> Any:
    if not isinstance(value, Traced):
        return operator.index(value)
    if value.ndim or not is_integer(name_of(value)):
        raise fault(TypeError, "range() takes integers: convert this one with int()")
    return value if value._type.weak else value.item()


class Distinct(Lazy):
    """A set of traced numbers. Python's order for them is its own, so they can only be counted, tested or sorted."""

    stands_for = set

    def __init__(self, flow: Flow, numbers: Row) -> None:
        super().__init__(flow)
        distinct: Any = np.unique(numbers, equal_nan=False)
        distinct._type = numbers._type
        self.items, self.count = distinct, distinct.size

    def at(self, position: Any) -> Any:
        raise untraceable("the order of a set of traced numbers cannot be traced: loop over sorted(...) of it")


def counted(flow: Flow, value: Any) -> Lazy | None:
    """`value` as a sequence that a loop can read at a traced position, if it can be."""
    from .members import item

    if isinstance(value, LazyIterator):
        return value if type(value) is Indexed and value.is_fresh else None
    if isinstance(value, Lazy):
        return value
    if isinstance(value, Wrapped):
        return counted(flow, value.unwrapped())
    if type(value) is range:
        return Range(flow, value.start, value.stop, value.step) if abs(value.stop) < 2**62 else None
    if isinstance(value, Traced) and not value.ndim:
        raise fault(TypeError, "this is one number for each row, so it cannot be looped over")
    if isinstance(value, Row) and value._subset:
        return Indexed(flow, value.size, lambda at: element_at(compacted(value), traced(flow.tape, at)))
    is_array = type(value) is np.ndarray and value.ndim and value.dtype.kind in "biuf"
    if isinstance(value, Traced) or is_array:
        return Indexed(flow, value.shape[0], lambda at: item(flow, flow.memory.current(value), at))
    return None


def _sources(flow: Flow, iterables: Iterable[Any]) -> list[Lazy] | None:
    from .members import item

    def source_of(value: Any) -> Lazy | None:
        if type(value) in (list, tuple) and all(map(is_number, value)):
            return Indexed(flow, len(value), lambda at: item(flow, flow.memory.current(value), at))
        return counted(flow, value)

    sources = [*map(source_of, iterables)]
    if not all(each is not None for each in sources):
        return None
    for each in sources:
        if isinstance(each, LazyIterator):
            each.take()
    return sources  # type: ignore[return-value]


def zipped(flow: Flow, *iterables: Any, strict: bool = False) -> Any:
    if len({*map(id, iterables)}) < len(iterables) and any(isinstance(each, LazyIterator) for each in iterables):
        return NotImplemented
    if not iterables or (sources := _sources(flow, iterables)) is None:
        return NotImplemented

    def shorter(one: Any, other: Any) -> Any:
        if getattr(one, "_node", one) is getattr(other, "_node", other):
            return one
        if strict:
            flow.throw_where(traced(flow.tape, one != other)._node, ValueError("zip() arguments differ in length"))
        return min(one, other) if are_static(one, other) else np.minimum(one, other).item()

    count = reduce(shorter, (each.count for each in sources))
    return Indexed(flow, count, lambda at: tuple(each.at(at) for each in sources))


def backwards(flow: Flow, sequence: Any) -> Any:
    if isinstance(sequence, list | tuple | LazyIterator) or (source := counted(flow, sequence)) is None:
        return NotImplemented
    last = source.count - 1
    return Indexed(flow, source.count, lambda at: source.at(last - at))


def pairs(flow: Flow, iterable: Any) -> Any:
    if isinstance(iterable, list | tuple) or (sources := _sources(flow, [iterable])) is None:
        return NotImplemented
    return Indexed(flow, Range(flow, 1, sources[0].count).count, lambda at: (sources[0].at(at), sources[0].at(at + 1)))


def natively(flow: Flow, iterable: Any) -> Iterator[Any]:
    """The items of a real iterable, one at a time."""
    messages.refuse_as_data([iterable] if isinstance(iterable, str) else [])
    refuse_partial([iterable])
    if isinstance(iterable, Iterator) and not flow.memory.owns(iterable):
        refuse_change(iterable)
    run = (
        effects.run_static
        if isinstance(iterable, list | tuple | dict | str | int | float | None)
        else effects.run_traced
    )
    iterator, end = run(flow, iter, iterable), object()
    while (value := flow.place(next, iterator, end)) is not end:
        if flow.memory.current(iterable) is not iterable:
            raise untraceable("a list that is being looped over cannot grow for only some rows: loop over a copy")
        yield flow.memory.current(value)


def items_of(flow: Flow, iterable: Any) -> list[Any]:
    return unpacked(flow, iterable, None)


def unpacked(flow: Flow, iterable: Any, expected: int | None) -> list[Any]:
    if type(iterable) is Choice:
        parts = [(guard, tuple(unpacked(flow, each, expected))) for guard, each in iterable.options]
        return unpacked(
            flow, reduce(lambda other, own: merged(flow, own[0], own[1], other), parts[1:], parts[0][1]), expected
        )
    row = getattr(iterable, "items", iterable) if isinstance(iterable, Lazy) else iterable
    if expected is not None and isinstance(row, Row) and row._subset and not isinstance(iterable, Distinct):
        model = as_row(flow.tape, np.zeros(expected))
        require_one_length(row, model, ValueError, "there are too many or too few values to unpack")
        source = counted(flow, iterable)
        return [*map(source.at, range(expected))] if source is not None else []
    if is_number(iterable):
        raise fault(TypeError, "one number cannot be unpacked")
    return list(islice(natively(flow, iterable), MAX_OPERATIONS if expected is None else expected + 1))


def as_operand(flow: Flow, value: Any, depth: int = 2) -> Any:
    """`value` as NumPy's overloads can take it: the interpreter's own sequences become rows."""
    value = flow.memory.current(value)
    if type(value) is Range:
        return arange(traced(flow.tape, value.start), value.stop, value.step)
    if isinstance(value, Lazy) and value.stands_for is list:
        return value.row  # type: ignore[attr-defined]
    if type(value) in (list, tuple) and depth and not all(type(each) in (int, float) for each in value):
        items = [as_operand(flow, each, depth - 1) for each in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)
    return value
