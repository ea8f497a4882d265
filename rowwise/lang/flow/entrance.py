"""The way into the interpreter, from the tracer and from our own functions that take a user's."""

from collections.abc import Callable
from typing import Any

from ..tape import Tape

# Importing them fills the tables of rules.
from . import calls, expressions, handling, maths, natives, patterns, statements  # noqa: F401
from .faults import without_interpreter
from .paths import Flow, PathEnded
from .results import returnable


def call_from_our_code(tape: Tape, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    flow = tape.flow = tape.flow or Flow(tape)
    is_outermost = not flow.frames
    try:
        return returnable(flow, calls.call(flow, function, *args, **kwargs))
    except PathEnded:
        if not is_outermost or flow.last_uncaught is None:
            raise
        raise flow.last_uncaught from None  # Every row raises something.
    except Exception as error:
        error.__traceback__ = without_interpreter(error.__traceback__) if is_outermost else error.__traceback__
        raise
