"""Stand-ins: what a body calls in place of a function that NumPy's protocols do not hand to us.

`np.zeros`, `len`, `math.sqrt` and most of SciPy are such functions. A stand-in is used only if an argument is traced.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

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
    name = getattr(function, "__name__", None)
    for module, stand_in in STAND_INS.get(name, {}).items() if isinstance(name, str) else ():
        if getattr(sys.modules.get(module), str(name), None) is function:
            return stand_in
    return None
