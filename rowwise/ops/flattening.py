"""Built-ins with a result for each element that, as in NumPy, flatten their input when `axis` is None."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from ..calls.arguments import packages_of, refuse_wrappers
from ..calls.shapes import Broadcasting
from ..dispatch.kernels import Builtin

P = ParamSpec("P")


class Flattening(Builtin[P]):
    def __init__(self, body: Callable[P, Any]) -> None:
        super().__init__(body, Broadcasting())
        parameters = inspect.signature(body).parameters
        self._primary, self._default_axis = next(iter(parameters)), parameters["axis"].default
        self._axis_position = list(parameters).index("axis")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        axis = args[self._axis_position] if len(args) > self._axis_position else kwargs.get("axis", self._default_axis)
        if axis is None and all(kwargs.get(name) is None for name in ("dim", "by", "offsets")):
            if args:
                args = (_flat(args[0]), *args[1:])
            elif self._primary in kwargs:
                kwargs[self._primary] = _flat(kwargs[self._primary])
        return self._run(args, kwargs)


def _flat(array: Any) -> Any:
    if getattr(array, "ndim", None) == 1 or hasattr(array, "toarray") or hasattr(array, "data_vars"):
        return array
    refuse_wrappers(type(array), "the array")
    if not packages_of(type(array)).isdisjoint(("pyarrow", "polars")):
        from ..interop import arrow

        return arrow.flat(array)
    array = array.data if hasattr(array, "dims") else array  # xarray's labels do not survive.
    return array.reshape(-1) if hasattr(array, "reshape") and not isinstance(array, np.matrix) else np.ravel(array)


def flattening(body: Callable[P, Any]) -> Builtin[P]:
    return Flattening(body)
