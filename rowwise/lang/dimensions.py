"""Noticing the calls that involve more than one dimension. `arrays/` answers those, and is imported for the first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

# Their first arguments are lists of arrays, where a list is otherwise one array.
_TAKE_LISTS = {np.concatenate: 1, np.hstack: 1, np.select: 2, np.lexsort: 1}


def rank_of(value: Any) -> int:
    """`np.ndim`, which takes lists of traced values too."""
    if issubclass(type(value), list | tuple):
        return 1 + (rank_of(value[0]) if value else 0)
    return ndim if type(ndim := getattr(value, "ndim", 0)) is int else 0


def has_dimensions(key: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether an operand has two or more, or an index would give them."""
    if key in ("getitem", "setitem"):
        parts = args[1] if type(args[1]) is tuple else args[1:2]
        return args[0].ndim + sum(part is None for part in parts) > 1 or max(map(rank_of, (0, *parts, *args[2:]))) > 1
    lists = _TAKE_LISTS.get(key, 0)
    operands = [item for each in args[:lists] for item in (each if type(each) in (list, tuple) else [each])]
    return any(rank_of(each) > 1 for each in (*operands, *args[lists:], *kwargs.values()))


def handler_for(key: Any, is_n_d: bool = True) -> Callable[..., Any] | None:
    """By NumPy function, or by the name that `values.OVERLOADS` has for an operation."""
    from .arrays import tables

    return tables.ANY_RANK.get(key) or (tables.N_D.get(key) if is_n_d else None)


def in_n_d(name: str, *args: Any) -> Any:
    from .arrays import tables

    return tables.N_D[name](*args)
