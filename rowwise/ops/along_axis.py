"""`apply_along_axis`: the one function that falls back on a Python loop."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..calls.arguments import is_array
from ..calls.roles import Whole
from ..dispatch.kernels import Kernel
from ..errors import FallbackWarning, TraceError
from ..lang import Traced, flow
from ..lang.operands import traced


def _stacked(function: Callable[..., Any], names: tuple[str, ...], row: Any, /, *given: Whole) -> Any:
    """The last of `given` go by these names. A dict holds a static value, which might otherwise be read as an array."""
    values = [each["static"] if type(each) is dict else each for each in given]
    count, row._tape.stacks = len(values) - len(names), True
    result = flow.call(function, row, *values[:count], **dict(zip(names, values[count:], strict=True)))
    return traced(row._tape, result) if isinstance(result, tuple | list) else result


def _fused(function: Callable[..., Any], axis: int, arr: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kernel, given = Kernel(partial(_stacked, function, tuple(kwargs))), (*args, *kwargs.values())

    def run(is_passed: Callable[[Any], bool]) -> Any:
        return kernel(arr, *(each if is_passed(each) else {"static": each} for each in given), axis=axis)

    try:
        return run(lambda each: type(each) is float or is_array(each))
    except TraceError:
        if not any(type(each) is np.ndarray for each in given):
            raise
    return run(lambda each: type(each) is float)  # Static code may need an array's values, as a filter's design does.


def _looped(function: Callable[..., Any], axis: int, arr: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    rows = np.moveaxis(np.asanyarray(arr), axis, -1)
    results = [np.asanyarray(function(rows[at].copy(), *args, **kwargs)) for at in np.ndindex(rows.shape[:-1])]
    shape = max((each.shape for each in results), key=len)
    if others := {each.shape for each in results} - {shape, ()}:
        raise ValueError(f"every row's result must have one shape, but these have {shape} and {others.pop()}")
    stack = np.ma.stack if any(map(np.ma.isMaskedArray, results)) else np.stack
    stacked = stack([each if each.shape == shape else np.broadcast_to(each, shape) for each in results])
    inner = range(len(shape))
    stacked = stacked.reshape(rows.shape[:-1] + shape)
    return np.moveaxis(stacked, [each - len(shape) for each in inner], [axis + each for each in inner])


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.apply_along_axis`, fused. A function that cannot be traced runs in Python, with a `FallbackWarning`."""
    function = func1d.body if type(func1d) is Kernel else func1d
    if isinstance(arr, Traced):
        return np.apply_along_axis(function, axis, arr, *args, **kwargs)
    arr = arr if is_array(arr) else np.asarray(arr)
    axis = np.lib.array_utils.normalize_axis_index(axis, len(arr.shape))
    if 0 in (*arr.shape[:axis], *arr.shape[axis + 1 :]):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    try:
        result = _fused(function, axis, arr, args, kwargs)
    except (Warning, MemoryError):
        raise
    except Exception as error:
        reason = error
    else:
        return np.asarray(result) if isinstance(result, np.generic) else result

    name = getattr(function, "__name__", "the function")
    warning = FallbackWarning(f"{name} cannot be fused, so it runs in a slow Python loop. {reason}")
    if isinstance(reason, TraceError):
        warnings.warn(warning, stacklevel=2)
        return _looped(function, axis, arr, args, kwargs)
    result = _looped(function, axis, arr, args, kwargs)  # If the error was the function's own, this raises it.
    warnings.warn(warning, stacklevel=2)
    return result
