"""The annotations that give a body's parameter its role."""

import inspect
import re
import sys
from collections.abc import Mapping
from enum import StrEnum
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, ForwardRef, TypeAlias, get_args


class Mark(StrEnum):
    PerColumn = "shaped like the reduced axes, and the same for every row"
    PerRow = "shaped like the primary without the reduced axes, and a scalar in the body"
    Static = "part of the trace"
    Whole = "an array of any shape, and the same for every row"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return str, (self.value,)  # So that a pickled body names no private class.


PerColumn: TypeAlias = Annotated[Any, Mark.PerColumn]
PerRow: TypeAlias = Annotated[Any, Mark.PerRow]
Static: TypeAlias = Annotated[Any, Mark.Static]
Whole: TypeAlias = Annotated[Any, Mark.Whole]


if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    # An annotation is evaluated when it is read, and may use a name that is not defined. It then comes as a reference.
    signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
    annotations_of = partial(get_annotations, format=Format.FORWARDREF)
else:
    signature_of, annotations_of = inspect.signature, attrgetter("__annotations__")


def mark_of(annotation: Any, namespace: Mapping[str, Any]) -> Mark | None:
    """The role that an annotation asks for, if any. It may carry `| None`, or be a string."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str) and annotation in list(Mark):
        return Mark(annotation)
    if isinstance(annotation, str):
        # Read by name, not evaluated: it may use names that exist only for a type checker or in an outer function.
        named = [namespace.get(word, Mark.__members__.get(word)) for word in re.findall(r"\w+", annotation)]
        parts = tuple(part for part in named if type(part) is not str)
    else:
        parts = get_args(annotation)
    return next(filter(None, (mark_of(part, namespace) for part in parts)), None)
