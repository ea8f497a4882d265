"""Variances and vector norms that survive large offsets and extreme magnitudes.

These are plain NumPy on one row of floats, shared by the overloads and the built-ins.
"""

from typing import Any, NamedTuple

import numpy as np

from .functions import LARGEST
from .monoids import as_dtype
from .operands import name_of
from .slopes import differentiated_as, flat_at_zero, stop_gradient, with_slope

# Beyond 2 to this power, or below its reciprocal, sums of squares come near the ends of the dtype's range.
_SAFE_EXPONENT = {"float32": 40, "float64": 400}


class Centred(NamedTuple):
    deviations: Any  # From the mean.
    m2: Any  # The sum of their squares.


def centre(x: Any, count: Any, where: Any = True) -> Centred:
    """Two passes over a float32 or float64 row. `count` is the number of elements in `where`, in `x`'s dtype."""
    rough = x - np.sum(x, where=where) / count
    kept = np.where(where, rough, 0)
    drift, squares = np.sum(kept), np.sum(kept * kept)
    correction = drift / count  # What rounding the mean lost.
    # The limit keeps an overflow infinite, where it would be NaN.
    excess = np.minimum(drift * correction, LARGEST[name_of(x)])
    # What is left of a constant row is rounding noise, perhaps negative.
    noise = 16 * float(np.finfo(name_of(x)).eps)
    m2 = np.where(excess > squares * (1 - noise), 0, squares - excess)
    deviations = differentiated_as(rough - correction, rough)
    # Deviations sum to zero, so nothing of m2's gradient goes by way of the mean. That saves a pass.
    return Centred(deviations, differentiated_as(m2, 2 * np.sum(with_slope(x, deviations), where=where)))


def norm(x: Any, ord: float) -> Any:
    """The vector norm of a float32 or float64 row. That of a float32 row may be a float64."""
    if ord == 0:
        return as_dtype(np.count_nonzero(x), name_of(x))
    if ord == 1:
        return np.sum(np.abs(x))
    if abs(ord) == np.inf:
        return np.max(np.abs(x), initial=0) if ord > 0 else np.min(np.abs(x))
    size = _root_of_powers(x, ord)
    # Infinite elements count as equal, and the others as nothing beside them.
    infinities = as_dtype(np.count_nonzero(np.isinf(x)), name_of(size))
    limit = np.sum(np.abs(x), where=np.isinf(x)) * np.maximum(infinities, 1) ** (1 / ord - 1)
    return flat_at_zero(differentiated_as(size, np.where((infinities > 0) & (size == np.inf), limit, size)))


def _root_of_powers(x: Any, ord: float) -> Any:
    if ord == 2 and name_of(x) == "float32":
        # One pass, since no square of a float32 leaves float64's range.
        wide = as_dtype(x, "float64")
        return np.sqrt(np.sum(wide * wide))
    size = np.abs(x)
    if ord == 2:
        factor = rescaling(np.max(size, initial=0), "float64")
        return np.sqrt(np.sum(np.square(x * factor))) / factor
    unit = np.max(size, initial=0) if ord > 0 else np.min(size, initial=np.inf)
    unit = stop_gradient(np.where((unit > 0) & (unit < np.inf), unit, 1))  # It cancels out.
    return np.sum((size / unit) ** ord) ** (1 / ord) * unit


def rescaling(magnitude: Any, dtype: str) -> Any:
    """A power of two in `dtype` that takes `magnitude` well inside that dtype's range; 1 if it is there already."""
    safe, step = 2.0 ** _SAFE_EXPONENT[dtype], np.dtype(dtype).type(2.0 ** (_SAFE_EXPONENT[dtype] * 1.5))
    return np.where(magnitude > safe, 1 / step, np.where(magnitude < 1 / safe, step, 1))
