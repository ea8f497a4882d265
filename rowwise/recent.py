"""The bounded mapping behind every in-memory cache."""

from collections import OrderedDict
from contextlib import suppress
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Keeps the `size` entries that were used last.

    It takes no lock, which a fork could leave held: when threads race, at worst an entry is made twice.
    """

    def __init__(self, size: int) -> None:
        self._size = size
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
            while len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return value
