"""Variances and vector norms that survive large offsets and extreme magnitudes.

These are plain NumPy on one row of floats, shared by the overloads and the built-ins.
"""

from typing import Any, NamedTuple

import numpy as np

from .folding import fold
from .functions import LARGEST
from .monoids import Deviations, Dot, as_dtype
from .operands import name_of
from .rescues import SQUARES_SCALE, SUMS_SCALE, overflowed, rescued
from .slopes import differentiated_as, flat_at_zero, stop_gradient, with_slope
from .values import Row

# Beyond 2 to this power, or below its reciprocal, sums of squares come near the ends of the dtype's range.
_SAFE_EXPONENT = {"float32": 40, "float64": 400}
# Below this, a sum of squares may have lost some of them to underflow.
_TINY_SQUARES = {"float32": 2.0**-100, "float64": 2.0**-900}


class Centred(NamedTuple):
    deviations: Any  # From the mean.
    m2: Any  # The sum of their squares.


class Scaled(NamedTuple):
    """Of a row times `scale`, a power of two that is 1 unless the row's squares would leave the dtype's range."""

    value: Any
    scale: Any


class _Moments(NamedTuple):
    m2: Any
    mean: Any
    correction: Any  # What rounding the mean lost.
    has_overflowed: Any


def sum_of_products(a: Any, b: Any) -> Any:
    """Of floating rows, traced or real."""
    products = a * b
    return fold(products, Dot())[0] if isinstance(products, Row) else np.sum(products)


def _moments(x: Any, count: Any, where: Any) -> _Moments:
    total = np.sum(x, where=where)
    kept = np.where(where, x - total / count, 0)
    drift, squares = fold(kept, Deviations()) if isinstance(kept, Row) else (np.sum(kept), np.sum(kept * kept))
    correction = drift / count
    # The limit keeps an overflow infinite, where it would be NaN.
    excess = np.minimum(drift * correction, LARGEST[name_of(x)])
    # What is left of a constant row is rounding noise, perhaps negative.
    noise = 16 * float(np.finfo(name_of(x)).eps)
    m2 = np.where(excess > squares * (1 - noise), 0, squares - excess)
    return _Moments(m2, total / count, correction, overflowed(total) | (squares == np.inf))


def _centred(x: Any, m2: Any, mean: Any, correction: Any, where: Any) -> Centred:
    deviations = differentiated_as(x - mean - correction, x - mean)
    # Deviations sum to zero, so nothing of m2's gradient goes by way of the mean. That saves a pass.
    return Centred(deviations, squares_as(m2, x, deviations, where))


def squares_as(total: Any, x: Any, deviations: Any, where: Any = True) -> Any:
    """`total`, with the derivatives of the sum of the squared deviations of `x`."""
    return differentiated_as(total, 2 * np.sum(with_slope(x, deviations), where=where))


def centre(x: Any, count: Any, where: Any = True) -> Centred:
    """Of a float32 or float64 row. `count` is the number of elements in `where`, in `x`'s dtype."""
    m2, mean, correction, _ = _moments(x, count, where)
    return _centred(x, m2, mean, correction, where)


def scaled_centre(x: Any, count: Any, where: Any = True) -> Scaled:
    """`centre`, for a row of any magnitude."""

    def again(scale: Any) -> list[Any]:
        m2, mean, correction, _ = _moments(x * scale, count, where)
        unit = np.where(m2 == 0, scale, 1)  # Only the sum of a constant row overflows, so it needs no scale afterwards.
        return [m2, mean / unit, correction / unit, scale / unit]

    plain = _moments(x, count, where)
    m2, mean, correction, scale = rescued(plain.has_overflowed, SQUARES_SCALE[name_of(x)], again, [*plain[:3], 1])
    mean = differentiated_as(mean, with_slope(plain.mean, scale))
    return Scaled(_centred(x * scale, m2, mean, correction, where), scale)


def scaled_squares(x: Any, where: Any = True, may_be_tiny: bool = False) -> Scaled:
    """The sum of the squares of a float32 or float64 row. If it `may_be_tiny`, it is kept from underflowing too."""

    def summed(row: Any) -> Any:
        kept = np.where(where, row, 0)
        return sum_of_products(kept, kept)

    def again(scale: Any) -> list[Any]:
        if not may_be_tiny:
            return [summed(x * scale), scale]
        return [np.where(is_tiny, summed(x * (1 / scale)), summed(x * scale)), np.where(is_tiny, 1 / scale, scale)]

    plain = summed(x)
    is_tiny = plain < _TINY_SQUARES[name_of(x)]
    is_needed = (plain == np.inf) | is_tiny if may_be_tiny else plain == np.inf
    total, scale = rescued(is_needed, SQUARES_SCALE[name_of(x)], again, [plain, 1])
    return Scaled(squares_as(total, x * scale, x * scale, where), scale)


def norm(x: Any, ord: float) -> Any:
    """The vector norm of a float32 or float64 row."""
    if ord == 0:
        return as_dtype(np.count_nonzero(x), name_of(x))
    if ord == 1:
        return np.sum(np.abs(x))
    if abs(ord) == np.inf:
        return np.max(np.abs(x), initial=0) if ord > 0 else np.min(np.abs(x))
    if ord == 2:
        size, scale = scaled_norm(x, 2)
        return size / scale
    sizes = np.abs(x)
    unit = np.max(sizes, initial=0) if ord > 0 else np.min(sizes, initial=np.inf)
    unit = stop_gradient(np.where((unit > 0) & (unit < np.inf), unit, 1))  # It cancels out.
    return _with_limits(np.sum((sizes / unit) ** ord) ** (1 / ord) * unit, x, ord)


def scaled_norm(x: Any, ord: float) -> Scaled:
    """A norm that is so far inside the dtype's range that its reciprocal is too."""
    if ord == 2:
        squares, scale = scaled_squares(x, may_be_tiny=True)
        return Scaled(_with_limits(np.sqrt(squares), x * scale, ord), scale)
    size, scale = norm(x, ord), 1
    if 0 < ord < np.inf:
        large, scale = rescued(size == np.inf, SUMS_SCALE, lambda scale: [norm(x * scale, ord), scale], [size, 1])
        size = differentiated_as(large, with_slope(size, scale))
    factor = rescaling(size, name_of(x))
    return Scaled(size * factor, factor * scale)


def _with_limits(size: Any, x: Any, ord: float) -> Any:
    """A norm, with its derivatives at zero and at infinity. Infinite elements count as equal, and others as nothing."""
    infinities = as_dtype(np.count_nonzero(np.isinf(x)), name_of(size))
    limit = np.sum(np.abs(x), where=np.isinf(x)) * np.maximum(infinities, 1) ** (1 / ord - 1)
    return flat_at_zero(differentiated_as(size, np.where((infinities > 0) & (size == np.inf), limit, size)))


def rescaling(magnitude: Any, dtype: str) -> Any:
    """A power of two in `dtype` that takes `magnitude` well inside that dtype's range; 1 if it is there already."""
    safe, step = 2.0 ** _SAFE_EXPONENT[dtype], np.dtype(dtype).type(2.0 ** (_SAFE_EXPONENT[dtype] * 1.5))
    return np.where(magnitude > safe, 1 / step, np.where(magnitude < 1 / safe, step, 1))
