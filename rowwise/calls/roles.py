"""The annotations that give a body's parameter its role."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, TypeAlias, get_args


class Mark(Enum):
    PerColumn = "shaped like the reduced axes, and the same for every row"
    PerRow = "shaped like the primary without the reduced axes, and a scalar in the body"
    Static = "part of the trace"


# They hold text, so that a pickled body names no private class. One that 26be1ce pickled holds a `Mark`.
PerColumn: TypeAlias = Annotated[Any, "rowwise.PerColumn"]
PerRow: TypeAlias = Annotated[Any, "rowwise.PerRow"]
Static: TypeAlias = Annotated[Any, "rowwise.Static"]
_BY_PATH = {f"rowwise.{mark.name}": mark for mark in Mark}


def mark_of(annotation: Any, namespace: Mapping[str, Any]) -> Mark | None:
    """The role that an annotation asks for, if any. It may carry `| None`, or be a string."""
    if isinstance(annotation, Mark):
        return annotation
    if isinstance(annotation, str) and annotation in _BY_PATH:
        return _BY_PATH[annotation]
    if isinstance(annotation, str):
        # Read by name, not evaluated: it may use names that exist only for a type checker or in an outer function.
        named = [namespace.get(word, Mark.__members__.get(word)) for word in re.findall(r"\w+", annotation)]
        parts = tuple(part for part in named if not isinstance(part, str))
    else:
        parts = get_args(annotation)
    return next(filter(None, (mark_of(part, namespace) for part in parts)), None)
