"""What the adapters that put labels back on results share."""

import math
from collections.abc import Callable, Hashable
from enum import Enum, auto
from typing import Any

import numpy as np

from ..calls.arguments import Argument, is_foreign, packages_of
from ..calls.call import Action, Call
from ..calls.grouped import trace_groups
from ..calls.outputs import flatten_out, listed
from ..calls.own_lengths import follows_the_primary
from ..calls.shapes import row_length
from ..ir.dtypes import numpy_dtype
from ..ir.program import Program, Role

UNKNOWN_SIZE = 64  # Stands in for a size that Dask does not know, and that the body therefore cannot depend on.


class Along(Enum):
    """What a result has in the place of the reduced axes."""

    NOTHING = auto()  # Or axes of size 1, with `keepdims`.
    COLUMNS = auto()  # The primary's own, so their labels apply.
    OWN_AXES = auto()
    GROUPS = auto()  # And then perhaps axes of its own.


def wrapped(call: Call, bare: Call, results: Any, wrap: Callable[[Any, Hashable, Along], Any]) -> Any:
    """What `call` returns, given the results of `bare`, which is that call without its labels."""
    if call.action is not Action.RUN:
        return results
    if not bare.is_grouped and all(np.ndim(each) < np.ndim(bare.primary) for each in listed(results)):
        return call.wrapped(results, lambda result, name: wrap(result, name, Along.NOTHING))
    program, kinds = _kinds(bare)
    wanted = (kind for kind, out in zip(kinds, flatten_out(call.out, program), strict=True) if out is None)
    return call.wrapped(results, lambda result, name: wrap(result, name, next(wanted)))


def _outline(argument: Argument) -> np.ndarray:
    """An array with no memory, since the argument's may be lazy, or on a GPU."""
    value = argument.value
    if "torch" in packages_of(type(value)):
        dtype = numpy_dtype(str(value.dtype).removeprefix("torch."))
    else:
        if not isinstance(getattr(value, "dtype", None), np.dtype):
            value = np.from_dlpack(value) if is_foreign(value) else argument.as_numpy()
        dtype = value.dtype
    return np.broadcast_to(np.zeros((), dtype), [UNKNOWN_SIZE if math.isnan(size) else size for size in value.shape])


def _kinds(call: Call) -> tuple[Program, list[Along]]:
    if call.is_grouped:
        grouped = trace_groups(call, _outline)
        return grouped.model, [Along.COLUMNS if own is None else Along.GROUPS for own in grouped.programs.shapes]
    program, _, arrays, axes, *_ = call.trace(_outline)
    shape = arrays[0].shape

    def with_length(length: int) -> Program:
        def outline(argument: Argument) -> np.ndarray:
            array = _outline(argument)
            axis = {Role.ELEMENT: axes[0] - len(shape), Role.PER_COLUMN: -1}.get(argument.role)  # type: ignore[arg-type]
            own = list(array.shape)
            if axis is not None and -axis <= len(own) and own[axis] == shape[axes[0]]:
                own[axis] = length
            return np.broadcast_to(np.zeros((), array.dtype), own)

        return call.trace(outline).program

    follows = follows_the_primary(program, row_length(shape, axes), with_length) if len(axes) == 1 else None
    return program, [
        Along.NOTHING if not each.per_element else Along.COLUMNS if not follows or follows[at] else Along.OWN_AXES
        for at, each in enumerate(program.outputs)
    ]
