"""Running real code. It runs once, so it must not change what rows that are elsewhere, or a later round, will see."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...errors import TraceError
from .. import pytorch
from ..operands import node_as
from ..tape import untraceable
from ..values import Traced
from .faults import is_faithful, is_refusal
from .memory import Opaque, refuse_change
from .paths import Flow

# A larger array from outside the body is watched by the check that a body changes nothing that it reads.
_MOST_WATCHED_BYTES = 1 << 16


def run_static(flow: Flow, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For code that is given nothing traced, so that a real row would meet the same errors."""
    try:
        result = [flow.place(function, *args, **kwargs)]
    except Exception as error:
        flow.tape.faults.append(error)
        raise
    return flow.memory.born_if_fresh(result)


def run_traced(flow: Flow, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        result = [flow.place(function, *args, **kwargs)]
    except TypeError as error:
        if (
            is_refusal(error)
            or is_faithful(flow.tape, error)
            or isinstance(error, TraceError)
            or "called at" in str(error)
        ):
            raise
        name = getattr(function, "__name__", type(function).__name__)
        advice = f"{name} cannot take traced values ({error}): call it outside the body, or write it in NumPy"
        raise untraceable(pytorch.advice_for(error) or advice) from error
    _refuse_float_errors(flow, result[0])
    return flow.memory.born_if_fresh(result)


def _refuse_float_errors(flow: Flow, result: Any) -> None:
    """A kernel raises none, so a handler that waits for one must not meet a row that may have had it."""
    if not isinstance(result, Traced) or not flow.has_handlers or result.dtype.kind != "f":
        return
    is_raised = "raise" in np.geterr().values() and flow.handler_for(FloatingPointError())
    if is_raised or (flow.warnings_raise and flow.handler_for(RuntimeWarning())):
        advice = "a kernel has no floating-point errors for the body's handler to catch: test with np.isfinite instead"
        flow.tape.check(node_as(np.any(~np.isfinite(result)), "bool"), TraceError, advice)


def watching(flow: Flow, given: Iterable[Any], run: Callable[[], Any]) -> Any:
    if flow.is_certain:
        return run()
    shared = [each for value in given for each in _with_parts(value) if not flow.memory.owns(each)]
    before = [_state_of(flow, each) for each in shared]
    result = run()
    for each, state in zip(shared, before, strict=True):
        if state is not None and _state_of(flow, each) != state:
            refuse_change(each)
    return result


def _with_parts(value: Any) -> list[Any]:
    if value is None or isinstance(value, Traced | Opaque | int | float | str | np.generic | type):
        return []
    parts = value.values() if type(value) is dict else value if type(value) in (list, tuple) else ()
    return [value, *(each for each in parts if type(each) in (list, dict, set, np.ndarray))]


def _state_of(flow: Flow, value: Any) -> Any:
    """Equal for as long as it is unchanged. None if that cannot be seen."""
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.nbytes <= _MOST_WATCHED_BYTES or flow.memory.birth_of(value) else None
    if isinstance(value, dict):
        return [(id(key), id(each)) for key, each in value.items()]
    if isinstance(value, list | set | deque | bytearray):
        return [*map(id, value)]
    if isinstance(value, Iterator) or type(value).__module__.startswith("numpy.random") or type(value) is random.Random:
        return object()  # Whatever is given one will move it on.
    is_plain_object = flow.memory.birth_of(value) and hasattr(value, "__dict__") and not callable(value)
    is_library = type(value).__module__.startswith(("numpy", "scipy", "pandas", "rowwise", "warnings", "contextlib"))
    return _state_of(flow, vars(value)) if is_plain_object and not is_library else None
