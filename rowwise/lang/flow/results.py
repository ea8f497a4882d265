"""What an interpreted function returns, as code that knows nothing of choices can take it."""

from functools import reduce
from typing import Any

import numpy as np

from ...errors import TraceError
from ...ir import Node
from ..operands import traced
from ..tape import untraceable
from ..values import Traced, unwrapped
from .choices import Choice, described, is_number, merged, present, rebuilt
from .guards import both, is_possible
from .iteration import Lazy
from .lists import RowList
from .paths import Flow


def returnable(flow: Flow, value: Any) -> Any:
    value = present(flow, value, lambda: KeyError("a key of the result is missing for some rows"))
    if type(value) is Choice:
        return _of_options(flow, [each for each in value.options if is_possible(both(flow.tape.predicate, each[0]))])
    if type(value) is RowList:
        return value.row if flow.tape.stacks else [*value]
    if type(value) in (tuple, list, dict) or (isinstance(value, tuple) and hasattr(value, "_make")):
        items = [returnable(flow, each) for each in _items(value)]
        return (
            value if all(new is old for new, old in zip(items, _items(value), strict=True)) else rebuilt(value, items)
        )
    if isinstance(value, Lazy) and value.is_iterator:
        raise untraceable("a body cannot return an iterator: wrap it in np.array(list(...))")
    return unwrapped(value)


def _items(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _of_options(flow: Flow, options: list[tuple[Node, Any]]) -> Any:
    for guard, _ in (each for each in options if each[1] is None):
        # Most often no row gets there, for a reason that only the data can show.
        flow.tape.check(guard, TraceError, "the body returns None for some rows: return np.nan, or another number")
    options = [(guard, returnable(flow, value)) for guard, value in options if value is not None]
    containers = [value for _, value in options if isinstance(value, tuple | list | dict)]
    if containers and not any(_is_array(value) for _, value in options):
        model = containers[0]
        columns = zip(*(_like(model, value) for _, value in options), strict=True)
        guards = [guard for guard, _ in options]
        return rebuilt(model, [_of_options(flow, list(zip(guards, each, strict=True))) for each in columns])
    return _of_arrays(flow, [(guard, _as_traced(flow, value)) for guard, value in options])


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | Traced) and value.ndim > 0


def _as_traced(flow: Flow, value: Any) -> Any:
    return value if is_number(value) else traced(flow.tape, value)


def _like(model: Any, value: Any) -> list[Any]:
    """The items of `value`. As in `np.apply_along_axis`, one number stands for all."""
    if is_number(value):
        return [value] * len(model)
    if isinstance(model, dict) and isinstance(value, dict) and model.keys() == value.keys():
        return [value[key] for key in model]
    if isinstance(model, tuple | list) and isinstance(value, tuple | list) and len(model) == len(value):
        return list(value)
    raise untraceable(f"the body returns {described(model)} for some rows, and {described(value)} for others")


def _of_arrays(flow: Flow, options: list[tuple[Node, Any]]) -> Any:
    def chosen(other: Any, option: tuple[Node, Any]) -> Any:
        guard, value = option
        if _is_array(value) != _is_array(other):
            return np.where(Traced(flow.tape, guard, "bool"), value, other)
        if type(result := merged(flow, guard, value, other)) is Choice:
            for each in (value, other):
                np.copy(each)  # This refuses a row that can no longer be read, and says why.
            raise untraceable("the body returns arrays of different shapes for different rows: pad them to one shape")
        return result

    return reduce(chosen, reversed(options[:-1]), options[-1][1]) if options else None
