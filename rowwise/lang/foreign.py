"""Arrays that mean more than their numbers, which is all that `np.asarray` leaves of them."""

import warnings
from typing import Any

import numpy as np

from ..errors import calling_frame

# Their ufuncs give the same numbers as NumPy's.
_PLAIN_PACKAGES = ("dask", "pandas", "xarray")


def is_masked(value: Any) -> bool:
    """A NumPy masked array, or another kind of array in which some element is masked. It may be in a list."""
    if isinstance(value, list | tuple):
        return any(is_masked(item) for item in value if type(item) not in (float, int))
    if isinstance(value, np.ndarray):
        return hasattr(value, "mask")
    mask = getattr(value, "mask", None) if _package(type(value)) not in _PLAIN_PACKAGES else None
    return mask is not None and not callable(mask) and bool(np.any(mask))


def warn_of_own_rules(value: Any, name: str) -> None:
    """Units are the usual case: a kilometre and a metre do not add up to 2."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    kind = type(value)
    rules = getattr(kind, "__array_ufunc__", None)
    if rules not in (None, np.ndarray.__array_ufunc__) and _package(kind) not in _PLAIN_PACKAGES:
        warnings.warn(
            f"{name} is of the class {kind.__module__}.{kind.__qualname__}, which has its own rules for ufuncs, "
            "such as units. "
            "rowwise reads only its numbers: convert it as you mean to, and pass np.asarray of that",
            RuntimeWarning,
            stacklevel=calling_frame()[1],
        )


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]
