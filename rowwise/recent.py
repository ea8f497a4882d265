"""What every in-memory cache is made of. Nothing here takes a lock, which a fork could leave held.

Threads share only a plain dict, each of whose operations is atomic with or without the GIL. An OrderedDict's are not.
"""

from collections.abc import Callable
from itertools import count
from operator import attrgetter
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_BYTES = 128 << 20


class _Entry(Generic[K, V]):
    __slots__ = ("key", "used", "value")

    def __init__(self, key: K, value: V, used: int) -> None:
        self.key, self.value, self.used = key, value, used


class Recent(Generic[K, V]):
    """Keeps the `size` entries that were used last. When threads race, at worst an entry is made twice.

    With `weigh`, which gives the bytes that a value holds, it keeps only as many as fit `MAX_BYTES`, but at least one.
    """

    def __init__(self, size: int, weigh: Callable[[V], int] | None = None) -> None:
        self._size, self._weigh = size, weigh
        self._entries: dict[K, _Entry[K, V]] = {}
        self._clock = count()

    def get(self, key: K) -> V | None:
        if (entry := self._entries.get(key)) is None:
            return None
        entry.used = next(self._clock)
        return entry.value

    def put(self, key: K, value: V) -> V:
        # An entry holds the very key that the dict does: one that refers to a dead object is equal only to itself.
        entry = self._entries.setdefault(key, _Entry(key, value, next(self._clock)))
        entry.value, entry.used = value, next(self._clock)
        if self._is_too_full():
            for oldest in sorted(self._entries.values(), key=attrgetter("used"))[:-1]:
                self.discard(oldest.key)
                if not self._is_too_full():
                    break
        return value

    def _is_too_full(self) -> bool:
        return len(self._entries) > self._size or self.nbytes > MAX_BYTES

    def discard(self, key: K) -> None:
        self._entries.pop(key, None)

    def values(self) -> list[V]:
        return [entry.value for entry in list(self._entries.values())]

    @property
    def nbytes(self) -> int:
        return sum(map(self._weigh, self.values())) if self._weigh else 0


class cached_property(Generic[V]):
    """As in `functools`, where Python 3.11 has one lock for all the instances of a class."""

    def __init__(self, compute: Callable[[Any], V]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> V:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
