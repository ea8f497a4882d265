"""Text that is made of traced values. It can go into an error or a log, but it does not hold the numbers."""

import logging
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from ..sizes import Size
from ..tape import untraceable
from ..values import Text, Traced
from . import effects
from .choices import Choice, described
from .memory import Opaque, reachable
from .paths import Flow


def is_unknown(flow: Flow, value: Any) -> bool:
    """Whether its text would differ from row to row."""

    def differs(each: Any) -> bool:
        is_stand_in = isinstance(each, Traced | Choice | Opaque | Text) and type(each) is not Size
        return is_stand_in or flow.memory.current(each) is not each

    return any(map(differs, reachable([value])))


def placeholder(value: Any) -> Text:
    return Text(
        value if isinstance(value, Text) else repr(value) if isinstance(value, Traced) else f"<{described(value)}>"
    )


def formatted(flow: Flow, value: Any, spec: str = "") -> Any:
    return placeholder(value) if is_unknown(flow, value) else effects.run_static(flow, format, value, spec)


def joined(parts: Iterable[Any]) -> str:
    parts = list(parts)
    return (Text if any(isinstance(each, Text) for each in parts) else str)("".join(parts))


def is_report(function: Callable[..., Any]) -> bool:
    """Whether it only shows its arguments to a person."""
    is_logging = isinstance(getattr(function, "__self__", None), logging.Logger | logging.LoggerAdapter)
    is_logging |= getattr(function, "__module__", None) == "logging"
    logs = ("debug", "info", "warning", "error", "exception", "critical", "log")
    return function is print or function is warnings.warn or (is_logging and function.__name__ in logs)


def refuse_as_data(values: Iterable[Any]) -> None:
    for value in values:
        if type(value) is Text or (type(value) in (list, tuple) and Text in map(type, value)):
            raise untraceable("a traced value's text does not hold its number: compute with the value itself")
