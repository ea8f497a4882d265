"""Keys that say when one trace may serve a call with other static arguments."""

from typing import Any

import numpy as np

from ..outside import constant_key, is_constant, is_fixed


def data_key(value: Any, objects: list[Any]) -> Any:
    """The key of the numbers, text and arrays in a value. Anything else in it is added to `objects`."""
    if is_constant(value):
        return constant_key(value)
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    kind = type(value)
    if kind in (list, tuple) or (isinstance(value, tuple) and is_fixed(kind)):
        return kind, *(data_key(item, objects) for item in value)
    if kind is dict:
        return dict, data_key(tuple(value.items()), objects)
    if is_fixed(value):
        return kind, value
    if kind is set:
        raise TypeError("a set has no order")
    objects.append(value)
    return None
