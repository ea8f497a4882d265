"""Pickling a decorated function's kernel as the function itself would have been.

Picklers differ: pickle stores a function's name, and cloudpickle its code, if other processes could not import it. They
make that choice only for real functions, and the kernel has taken its body's name. So the kernel holds a copy of the
body, under a name that leads there, and is pickled as a call of `kernel` on that copy.
"""

import sys
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ..calls.roles import annotations_of, mark_of

# The kernel's attribute that holds the copy. Pickles name it, so it cannot change.
ATTRIBUTE = "_pickled_body"


def found_by_name(module: str, qualified_name: str) -> Any:
    found: Any = sys.modules.get(module)
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    return found


def findable_copy(body: FunctionType, module: str, kernel_name: str) -> FunctionType:
    copy = FunctionType(body.__code__, body.__globals__, body.__name__, body.__defaults__, body.__closure__)
    copy.__kwdefaults__, copy.__doc__ = body.__kwdefaults__, body.__doc__
    copy.__module__, copy.__qualname__ = module, f"{kernel_name}.{ATTRIBUTE}"
    vars(copy).update(vars(body))
    # An annotation that is a string may name a global, which cloudpickle would leave behind, and the role with it.
    for name, annotation in annotations_of(body).items():
        copy.__annotations__[name] = mark_of(annotation, body.__globals__) or annotation
    return copy


def holder_of(body: Any) -> Any:
    """The kernel whose copy `body` is, which is so when it was pickled by name. Otherwise None."""
    kernel_name, _, attribute = getattr(body, "__qualname__", "").rpartition(".")
    holder = found_by_name(body.__module__, kernel_name) if attribute == ATTRIBUTE else None
    return holder if getattr(holder, ATTRIBUTE, None) is body else None


def sources_of(functions: Iterable[FunctionType]) -> list[tuple[int, list[str]]]:
    """The first line's number, and the lines, of each whose source can be found."""
    from ..lang.flow.definitions import definition_of

    return [
        (each.text.first_line, list(each.text.lines)) for each in map(definition_of, dict.fromkeys(functions)) if each
    ]
