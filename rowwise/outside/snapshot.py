"""All that a body reads from outside, as it was at one moment."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .paths import Path
from .questions import TypeTest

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
        self._excuses: dict[Callable[[], Any], Callable[[], bool]] = {}
        self.roots: Sequence[Any] = ()  # The body, and its static arguments.
        self.key = Key(())
        self.parts: list[tuple[Path | None, Hashable]] = []  # Of the key, each with the path that led to it.
        self.uses: list[tuple[Path | None, Any]] = []  # Where the code takes hold of something that is not a constant.
        self.functions: list[FunctionType] = []  # Those that were followed.
        self.package_files: set[str] = set()  # Of those that are from a package other than the body's.
        self.type_tests: list[TypeTest] = []
        self.handling: set[CodeType] = set()  # The code that may catch an exception.
        self.nbytes = 0  # Of the arrays that it holds or has copied.
        self.is_complete = True

    def guard(self, reader: Callable[[], Any], excuse: Callable[[], bool] | None = None) -> Any:
        """`excuse` tells whether other code has merely filled a memo. It counts only after `catch_up`."""
        found = reader()
        self._guards.append((reader, found))
        if excuse:
            self._excuses[reader] = excuse
        return found

    def catch_up(self, later: "Snapshot") -> None:
        """`later` is from after a trace, so its memos hold all that the body looks up. More entries change nothing."""
        if not self._excuses:
            return
        if self.roots[0] is not later.roots[0]:
            self._guards = [(object, None)]  # Another body's guards would miss this one's variables.
            return
        self._guards = [
            (partial(_is_excused, reader, found, later._excuses[reader]), True)
            if reader in later._excuses
            else (reader, found)
            for reader, found in later._guards
        ]

    def is_in_a_package(self, path: Path | None) -> bool:
        return path is not None and path.code.co_filename in self.package_files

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


def _is_excused(reader: Callable[[], Any], found: Any, excuse: Callable[[], bool]) -> bool:
    return reader() is found or excuse()
