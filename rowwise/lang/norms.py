"""Variances and vector norms that survive large offsets and extreme magnitudes.

These are plain NumPy on one row of floats, shared by the overloads and the built-ins.
"""

from typing import Any, NamedTuple

import numpy as np

from .functions import LARGEST
from .monoids import as_dtype
from .operands import name_of

# Beyond 2 to this power, or below its reciprocal, sums of squares come near the ends of the dtype's range.
_SAFE_EXPONENT = {"float32": 40, "float64": 400}


class Centred(NamedTuple):
    rough: Any  # Deviations from the mean as it was rounded.
    correction: Any  # Their own mean, which is what that rounding lost.
    m2: Any  # The sum of the true deviations' squares.


def centre(x: Any, count: Any, where: Any = True) -> Centred:
    """Two passes over a float32 or float64 row. `count` is the number of elements in `where`, in `x`'s dtype."""
    rough = x - np.sum(x, where=where) / count
    kept = np.where(where, rough, 0)
    drift, squares = np.sum(kept), np.sum(kept * kept)
    correction = drift / count
    # The limit keeps an overflow infinite, where it would be NaN.
    excess = np.minimum(drift * correction, LARGEST[name_of(x)])
    # What is left of a constant row is rounding noise, perhaps negative.
    noise = 16 * float(np.finfo(name_of(x)).eps)
    return Centred(rough, correction, np.where(excess > squares * (1 - noise), 0, squares - excess))


def norm(x: Any, ord: float) -> Any:
    """The vector norm of a float32 or float64 row. That of a float32 row may be a float64."""
    if ord == 0:
        return as_dtype(np.count_nonzero(x), name_of(x))
    if ord == 2 and name_of(x) == "float32":
        # One pass, since no square of a float32 leaves float64's range.
        wide = as_dtype(x, "float64")
        return np.sqrt(np.sum(wide * wide))
    size = np.abs(x)
    if ord == 1:
        return np.sum(size)
    if abs(ord) == np.inf:
        return np.max(size, initial=0) if ord > 0 else np.min(size)
    if ord == 2:
        factor = rescaling(np.max(size, initial=0), "float64")
        return np.sqrt(np.sum(np.square(x * factor))) / factor
    unit = np.max(size, initial=0) if ord > 0 else np.min(size, initial=np.inf)
    unit = np.where((unit > 0) & (unit < np.inf), unit, 1)
    return np.sum((size / unit) ** ord) ** (1 / ord) * unit


def rescaling(magnitude: Any, dtype: str) -> Any:
    """A power of two in `dtype` that takes `magnitude` well inside that dtype's range; 1 if it is there already."""
    safe, step = 2.0 ** _SAFE_EXPONENT[dtype], np.dtype(dtype).type(2.0 ** (_SAFE_EXPONENT[dtype] * 1.5))
    return np.where(magnitude > safe, 1 / step, np.where(magnitude < 1 / safe, step, 1))
