"""All that a body reads from outside, as it was at one moment."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from .paths import Path, TypeTest

MISSING = object()  # The value of a variable, attribute or item that is not there.
_CONSTANTS = frozenset({bool, int, float, complex, str, bytes, range, type(None), type(...), type(NotImplemented)})


def is_constant(value: Any) -> bool:
    """Whether `value` cannot change, and leads to nothing that can."""
    kind = type(value)
    return kind in _CONSTANTS or value is MISSING or (issubclass(kind, np.generic | np.dtype) and kind is not np.void)


def constant_key(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    # repr tells -0.0 from 0.0, and makes NaN equal to itself.
    return type(value), repr(value) if isinstance(value, float | complex) else value


class Identity:
    """Equal only to a key of the same object. Where it can, it lets that object die, and then equals nothing."""

    __slots__ = ("_hash", "_target")

    def __init__(self, target: object) -> None:
        self._hash = id(target)
        self._target: Callable[[], object] = lambda: target
        with suppress(TypeError):
            self._target = weakref.ref(target)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity):
            return False
        target = self._target()
        return target is not None and target is other._target()


class Key:
    """Equal for bodies that compute the same. It is long, so its hash is kept."""

    __slots__ = ("_hash", "_parts")

    def __init__(self, parts: tuple[Hashable, ...]) -> None:
        self._parts, self._hash = parts, hash(parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self._hash == other._hash and self._parts == other._parts


class Snapshot:
    """A guard is a function that reads one thing, with the object that it gave. A walk fills this in."""

    def __init__(self) -> None:
        self._guards: list[tuple[Callable[[], Any], Any]] = []
        self.roots: Sequence[Any] = ()  # The body, and its static arguments.
        self.key = Key(())
        self.parts: list[tuple[Path | None, Hashable]] = []  # Of the key, each with the path that led to it.
        self.uses: list[tuple[Path | None, Any]] = []  # Where the code takes hold of something that is not a constant.
        self.functions: list[FunctionType] = []  # Those that were followed.
        self.type_tests: list[TypeTest] = []
        self.nbytes = 0  # Of the arrays that it holds or has copied.
        self.is_complete = True

    def guard(self, reader: Callable[[], Any]) -> Any:
        found = reader()
        self._guards.append((reader, found))
        return found

    def first_difference(self, other: "Snapshot") -> Path | None:
        return next(
            (path for (path, part), (_, its) in zip(self.parts, other.parts, strict=False) if part != its), None
        )

    def holds(self) -> bool:
        """False if anything may have changed. The key of a new snapshot then tells whether it has."""
        try:
            # Every call runs this. The usual readers are written in C, so it takes no Python frame for them.
            for reader, found in self._guards:
                if reader() is not found:
                    return False
        except Exception:  # Such as for a closure variable that has been deleted.
            return False
        return True
