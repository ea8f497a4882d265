"""Keys that say when one trace may serve another call: for static arguments, and for the variables a body names."""

import dis
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ..lang.folding import ReduceOp

UNBOUND = object()


class Identity:
    """Equal only to a key of the same object, which it keeps alive so that its `id` is not reused."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.target is self.target


def value_key(value: Any, enclosing: tuple[FunctionType, ...] = ()) -> Any:
    """Immutable values by type and value, functions by code and closure, and anything else by identity."""
    if isinstance(value, float | complex | np.generic):
        return type(value), repr(value)  # repr tells -0.0 from 0.0, and makes NaN equal to itself.
    if value is None or isinstance(value, int | str | bytes | range | np.dtype):
        return type(value), value
    if isinstance(value, tuple):
        return type(value), *(value_key(item, enclosing) for item in value)
    if isinstance(value, MethodType):
        return value_key(value.__func__, enclosing), Identity(value.__self__)
    if isinstance(value, partial):
        return value_key((value.func, value.args, tuple(value.keywords.items())), enclosing)
    if isinstance(value, FunctionType):
        if value in enclosing:
            return enclosing.index(value)
        keyword_defaults = tuple((value.__kwdefaults__ or {}).items())
        held = (*map(_contents, value.__closure__ or ()), value.__defaults__, keyword_defaults)
        return Identity(value.__code__), Identity(value.__globals__), value_key(held, (*enclosing, value))
    return Identity(value)


def argument_key(value: Any) -> Any:
    """The key of a static argument. Unlike a variable that a body names, it is read afresh on every call."""
    if isinstance(value, list | tuple):
        return type(value), *map(argument_key, value)
    if isinstance(value, dict):
        return dict, argument_key(tuple(value.items()))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, ReduceOp) and not hasattr(value, "__slots__"):
        # A monoid is often made afresh for each call. One whose attributes have no key goes by identity.
        with suppress(TypeError):
            return type(value), argument_key(vars(value))
    key = value_key(value)
    if isinstance(key, Identity):
        hash(value)  # Raises for a mutable object, whose changes would go unseen.
        return type(value), value
    return key


class Environment:
    """The globals and closure variables that a body names, as they are bound now."""

    __slots__ = ("_cells", "_globals", "_namespace", "key")

    def __init__(self, body: Callable[..., Any]) -> None:
        function = _innermost(body)
        self._namespace: dict[str, Any] = getattr(function, "__globals__", {})
        names = global_names(function.__code__) if isinstance(function, FunctionType) else ()
        self._globals = [(name, self._namespace.get(name, UNBOUND)) for name in names]
        self._cells = [(cell, _contents(cell)) for cell in getattr(function, "__closure__", None) or ()]
        self.key = value_key(body), *[value_key(value) for _, value in self._globals]

    def was_rebound(self) -> bool:
        namespace = self._namespace
        for name, value in self._globals:
            if namespace.get(name, UNBOUND) is not value:
                return True
        for cell, value in self._cells:  # noqa: SIM110 (a generator would double the time of a small call's check)
            if _contents(cell) is not value:
                return True
        return False


def _innermost(body: Any) -> Any:
    while isinstance(body, partial | MethodType):
        body = body.func if isinstance(body, partial) else body.__func__
    return body


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


@lru_cache(maxsize=256)
def global_names(code: CodeType) -> tuple[str, ...]:
    """The globals that `code` reads, those of its lambdas and comprehensions included."""
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            names += global_names(nested)
    return tuple(dict.fromkeys(names))
