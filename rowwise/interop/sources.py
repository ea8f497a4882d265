"""Where a later call that is spelled like this one will have its inputs, so that it need not be bound again."""

from typing import Any, NamedTuple

import numpy as np

from ..calls.arguments import GROUPING_OPTIONS, Argument
from ..calls.call import Call
from ..cpu import engine
from ..outside import is_fixed


class Sources(NamedTuple):
    inputs: list[int | np.ndarray]  # The position of each among the values, or an array if it is the same every time.
    static_floats: list[tuple[int, float]]  # Positions and values, since a call's key leaves a float's value out.


def sources_of(call: Call, inputs: list[Argument], arrays: list[Any]) -> Sources | None:
    """None unless every input can be found among the values as they were written."""
    sources: list[int | np.ndarray] = []
    for argument, array in zip(inputs, arrays, strict=True):
        value = argument.value
        is_number = type(value) is float or isinstance(value, np.generic)
        if argument.origin is not None and (value is array or (is_number and array.ndim == 0)):
            sources.append(argument.origin)
        elif value is array or type(value) in (int, bool) or (is_number and argument.origin is None):
            sources.append(array)
        else:
            return None
    read = {source for source in sources if isinstance(source, int)}
    read |= {origin for name, origin in call.binding.option_origins.items() if name in ("out", *GROUPING_OPTIONS)}
    static = [(position, value) for position, value in enumerate(call.values) if position not in read]
    if any(_may_change(value) for _, value in static):
        return None
    return Sources(sources, [(position, value) for position, value in static if type(value) is float])


def _may_change(value: Any) -> bool:
    """Whether a static value may mean something else next time, though the engine describes it alike."""
    if type(value) is tuple:
        return any(map(_may_change, value))
    if isinstance(value, np.generic):
        return not (isinstance(value, np.integer) and -engine.MOST_AXES <= int(value) < engine.MOST_AXES)
    return isinstance(value, np.ndarray | type) and not is_fixed(value)
