"""The functions that this package answers. `dimensions.py` looks here."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

N_D: dict[Any, Callable[..., Any]] = {}  # For when an operand has two dimensions or more.
ANY_RANK: dict[Any, Callable[..., Any]] = {}  # These have no other overload.


def _registrar(table: dict[Any, Callable[..., Any]]) -> Callable[..., Callable[[F], F]]:
    def registering(*functions: Any) -> Callable[[F], F]:
        def register(handler: F) -> F:
            table.update(dict.fromkeys(functions, handler))
            return handler

        return register

    return registering


n_d, any_rank = _registrar(N_D), _registrar(ANY_RANK)
