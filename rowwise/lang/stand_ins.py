"""Stand-ins: what a body calls in place of a function that NumPy's protocols do not hand to us.

`np.zeros`, `len`, `math.sqrt` and most of SciPy are such functions. A stand-in is used only if an argument is traced.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .values import OVERLOADS, overload

F = TypeVar("F", bound=Callable[..., Any])

# By the last part of a name, since its module may never be imported.
STAND_INS: defaultdict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)


def stands_in_for(*names: str) -> Callable[[F], F]:
    """Each name is in full, as in "scipy.stats.skew" or "builtins.len"."""

    def register(stand_in: F) -> F:
        for module, _, name in (each.rpartition(".") for each in names):
            STAND_INS[name][module] = stand_in
        return stand_in

    return register


def stand_in_of(function: Any) -> Callable[..., Any] | None:
    """Most bodies need nothing from `library/`, so that is imported only for a function that it may have."""
    if stand_in := registered_for(function):
        return stand_in
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    if package in ("numpy", "pandas", "scipy") and not isinstance(function, np.ufunc) and function not in OVERLOADS:
        return _in_library(function)
    return None


def registered_for(function: Any) -> Callable[..., Any] | None:
    name = getattr(function, "__name__", None)
    for module, stand_in in STAND_INS.get(name, {}).items() if isinstance(name, str) else ():
        if getattr(sys.modules.get(module), str(name), None) is function:
            return stand_in
    return None


@overload("library")
def _in_library(function: Any) -> Callable[..., Any] | None:
    from . import library

    return library.stand_in_of(function)
