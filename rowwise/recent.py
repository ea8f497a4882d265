"""What every in-memory cache is made of. Nothing here takes a lock, which a fork could leave held."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_BYTES = 128 << 20


class Recent(Generic[K, V]):
    """Keeps the `size` entries that were used last. When threads race, at worst an entry is made twice.

    With `weigh`, which gives the bytes that a value holds, it keeps only as many as fit `MAX_BYTES`, but at least one.
    """

    def __init__(self, size: int, weigh: Callable[[V], int] | None = None) -> None:
        self._size, self._weigh = size, weigh
        self._entries: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: K, value: V) -> V:
        self._entries[key] = value
        with suppress(KeyError):
            self._entries.move_to_end(key)
            while len(self._entries) > self._size or (len(self._entries) > 1 and self.nbytes > MAX_BYTES):
                self._entries.popitem(last=False)
        return value

    def discard(self, key: K) -> None:
        self._entries.pop(key, None)

    @property
    def nbytes(self) -> int:
        # Unlike an OrderedDict's own, this copy hashes no key, so no other thread can run during it.
        return sum(map(self._weigh, list(dict.values(self._entries)))) if self._weigh else 0


class cached_property(Generic[V]):
    """As in `functools`, where Python 3.11 has one lock for all the instances of a class."""

    def __init__(self, compute: Callable[[Any], V]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> V:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
