"""Reading things for a walk. Each read leaves a guard in the snapshot, and a part in its key."""

import gc
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import is_
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ..lang import Traced
from ..lang.folding import ReduceOp
from . import contents
from .libraries import Author, author_of, is_library
from .paths import Item, Path
from .snapshot import MISSING, Identity, Snapshot, constant_key, is_constant

# A longer container is compared in one go if it holds only constants. Otherwise only its length is checked.
MAX_FOLLOWED_ITEMS = 1_000
MAX_ITEMS = 100_000  # Of a longer one, only the length is checked.
_BYTES_A_PART = 128
_BYTES_A_STEP = 4096

_Excuse = Callable[[], bool]


class OutOfStepsError(Exception):
    pass


class Recorder:
    def __init__(self, steps: float) -> None:
        self.steps_left = steps
        self.snapshot = Snapshot()
        self.path: Path | None = None  # The one being followed.
        self._found: dict[Hashable, Any] = {}
        self._numbered: dict[int, tuple[int, Any]] = {}

    def spend(self, steps: float = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise OutOfStepsError

    def add(self, part: Hashable) -> None:
        self.spend()
        self.snapshot.parts.append((self.path, part))
        self.snapshot.nbytes += _BYTES_A_PART

    def note(self, value: Any) -> None:
        """Adds to the key which value this is. What is read from it follows later."""
        if is_constant(value):
            self.add(constant_key(value))
        elif id(value) in self._numbered:
            self.add(self._numbered[id(value)][0])
        else:
            self._numbered[id(value)] = len(self._numbered), value
            self.add(_identify(value))
            self.snapshot.nbytes += contents.bytes_kept_alive(value)

    def fetch(self, where: Hashable, reader: Callable[[], Any]) -> Any:
        """What `reader` gives, which must stay the same object."""
        if where not in self._found:
            self._found[where] = self.snapshot.guard(reader)
            self.note(self._found[where])
        return self._found[where]

    def compare(self, read: Callable[..., Hashable], *operands: Any) -> None:
        """For what is made afresh whenever it is read, and must stay equal."""
        if (where := (read, *map(id, operands))) not in self._found:
            self._found[where] = found = read(*operands)
            self.snapshot.guard(lambda: read(*operands) == found)
            self.add(found)
            self.spend(contents.bytes_in(found) / _BYTES_A_STEP)

    def attribute(self, owner: Any, name: str) -> Any:
        return self.fetch((id(owner), name), partial(getattr, owner, name, MISSING))

    def item(self, mapping: dict[Any, Any], key: Hashable) -> Any:
        return self.fetch((id(mapping), Item(key)), partial(dict.get, mapping, key, MISSING))

    def definition(self, kind: type, name: str) -> Any:
        """What a class or one of its bases holds under this name."""
        for base in kind.__mro__:
            if not is_library(base):
                self.fetch((id(base), Item(name)), partial(vars(base).get, name, MISSING))
            if name in vars(base):
                return vars(base)[name]
        return MISSING

    def length(self, container: Any, length: Callable[[Any], int] = len, excuse: _Excuse | None = None) -> None:
        """Only a guard: once it fails, the next walk finds out whether that matters."""
        count = length(container)
        self.snapshot.guard(lambda: length(container) == count, excuse)

    def items(self, container: Any, base: Any, excuse: _Excuse | None = None) -> list[Any]:
        """Its items, or its keys and values. They are read through `base`, which runs no code of a subclass."""
        self.add(count := base.__len__(container))
        can_change = base not in (tuple, frozenset)
        if can_change:
            self.length(container, base.__len__, excuse)
        if count > MAX_ITEMS:
            self._skip(container)
            return []
        found = []
        for read in [base.__iter__, base.values] if hasattr(base, "values") else [base.__iter__]:
            items, is_same = list(read(container)), _starts_with
            if count <= MAX_FOLLOWED_ITEMS:
                found += items
            elif _are_constants(items):
                self.add((tuple(items), tuple(map(type, items))))
                self.snapshot.nbytes += count * 32
                self.spend(count / 32)
                is_same = _equals
            else:
                self._skip(container)
                continue
            if items and can_change:
                self.snapshot.guard(partial(is_same, read, container, items), excuse)
        for each in found:
            self.note(each)
        return found

    def _skip(self, container: Any) -> None:
        self.add(Identity(container))
        self.snapshot.is_complete = False

    def memo(self, entries: dict[Any, Any], has_evicted: _Excuse = lambda: False) -> list[Any]:
        """The items of a dict to which other code may add."""
        keys, values = list(entries), list(entries.values())

        def is_only_fuller() -> bool:
            keeps_all = _starts_with(iter, entries, keys) and _starts_with(dict.values, entries, values)
            return (keeps_all and len(entries) >= len(keys)) or has_evicted()

        return self.items(entries, dict, is_only_fuller)

    def cached_results(self, function: Any) -> list[Any]:
        """`functools.cache` has no public way to them, and one may be the program's settings."""
        held = [each for each in gc.get_referents(function) if each is not vars(function) and not callable(each)]
        _, misses, size, _ = function.cache_info()

        def has_evicted() -> bool:
            """As opposed to having been cleared, which starts the count again."""
            return size is not None and function.cache_info().misses > max(misses, size)

        # An unbounded cache keeps its results in a dict. A bounded one keeps links there, and refers to them itself.
        in_dicts = [item for each in held if type(each) is dict for item in self.memo(each, has_evicted)]
        others = [each for each in held if type(each) is not dict]
        for each in others:
            self.note(each)
        return [*in_dicts, *others]


def _starts_with(read: Callable[[Any], Iterable[Any]], container: Any, items: list[Any]) -> bool:
    return all(map(is_, read(container), items))


def _equals(read: Callable[[Any], Iterable[Any]], container: Any, items: list[Any]) -> bool:
    return (container if type(container) is list else list(read(container))) == items


def _are_constants(items: list[Any]) -> bool:
    """Or tuples of them."""
    one_of_each = dict(zip(map(type, items), items, strict=True))
    if list(one_of_each) == [tuple] and sum(map(len, items)) <= MAX_ITEMS:
        return _are_constants(list(chain.from_iterable(items)))
    return all(map(is_constant, one_of_each.values()))


def _identify(value: Any) -> Any:
    """A key that tells `value` from others, as far as what is read from it will not."""
    kind = type(value)
    if kind is FunctionType and author_of(value) is Author.USER:
        return Identity(value.__code__), Identity(value.__globals__)
    if kind in (tuple, MethodType, partial) or issubclass(kind, ReduceOp):
        return kind
    if kind is np.ndarray and not contents.is_sampled(value):
        return kind
    goes_by_value = kind.__eq__ is not object.__eq__ and kind is not CodeType and not issubclass(kind, Traced)
    if goes_by_value and not contents.reader_for(value):
        with suppress(TypeError):
            return kind, hash(value), value  # Such as a frozen dataclass, which may be made afresh for each call.
    return Identity(value)
