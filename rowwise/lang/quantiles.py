"""Medians and quantiles: a sort, of which a few ranks are read. The targets then find those alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..ir.dtypes import COMPUTE_DTYPE_OF
from .monoids import as_dtype
from .operands import as_row, broadcast, check_axis, name_of, node_as, refuse_out, tape_of, traced
from .promotion import Type, float_for, is_float, promote
from .selections import compacted, count_of, require_one_length
from .slopes import differentiated_as
from .sorting import element_at, in_order_padded
from .tape import fault
from .values import OVERLOADS, Row, Traced

# A longer list of `q` is kept as a row, which reads the whole sort. A shorter one asks for each rank by itself.
FEW_QUANTILES = 8


def _plotting_position(alpha: float, beta: float) -> Callable[[Any, Any], Any]:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _halfway_at_jumps(position: Any) -> Any:
    return np.where(position == np.floor(position), position + 0.5, np.ceil(position))


def _even_at_jumps(position: Any) -> Any:
    """The rank that is taken at a jump is even if ranks are counted from 1."""
    return np.where(position % 2 == 1, position, np.floor(position) + 1)


# Where in `n` sorted values each method finds the quantile `q`, counting from 0. Hyndman and Fan (1996) define them.
DISCRETE: dict[str, Callable[[Any, Any], Any]] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: _even_at_jumps(n * q - 1 - 0.5),
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
POSITIONS: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: _halfway_at_jumps(n * q - 1),
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
    **DISCRETE,
}


def range_error(whole: int) -> str:
    return f"q is out of range: {'Quantiles' if whole == 1 else 'Percentiles'} must be in the range [0, {whole}]"


class _Sample:
    """The elements of a row that count, in order."""

    def __init__(self, row: Row, skip_nan: bool) -> None:
        self.row, self.dtype = row, name_of(row)
        self.ordered = in_order_padded(row)[0]
        self.skips = skip_nan and is_float(self.dtype)
        self.count = np.count_nonzero(row == row) if self.skips else count_of(row)

    def at(self, rank: Any, dtype: str) -> Any:
        return as_dtype(element_at(self.ordered, rank), dtype)

    def or_nan(self, result: Any) -> Any:
        """NaN where there are no elements, or where one is NaN."""
        if not is_float(name_of(result)):
            return result
        is_undefined = self.count == 0
        if is_float(self.dtype) and not self.skips:
            is_undefined = is_undefined | np.isnan(np.max(self.row, initial=-np.inf))
        return np.where(is_undefined, np.nan, result)


def _row_of(a: Any, axis: Any, out: Any, *others: Any) -> Row:
    check_axis(axis)
    refuse_out(out)
    tape = tape_of(a, *others)
    assert tape is not None
    return as_row(tape, a)


def _median(
    skip_nan: bool, a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    sample = _Sample(_row_of(a, axis, out), skip_nan)
    dtype = float_for(sample.dtype)
    low, high = (sample.at(twice >> 1, COMPUTE_DTYPE_OF[dtype]) for twice in (sample.count - 1, sample.count))
    middle = np.where(np.isinf(low + high), low / 2 + high / 2, (low + high) / 2)
    result = as_dtype(sample.or_nan(middle), dtype)
    return as_row(result._tape, result) if keepdims and np.ndim(a) else result


def _between(low: Any, high: Any, share: Any) -> Any:
    """NumPy's interpolation, except where that would overflow or multiply an infinity by 0."""
    ahead, behind = as_dtype(share, name_of(low)), as_dtype(1 - share, name_of(low))
    gap, blend = high - low, low * behind + high * ahead
    value = np.where(np.isfinite(gap), np.where(share < 0.5, low + gap * ahead, high - gap * behind), blend)
    return differentiated_as(np.where(ahead == 0, low, np.where(behind == 0, high, value)), blend)


def _unweighted(sample: _Sample, q: Any, method: str, dtype: str) -> Any:
    n = as_dtype(sample.count, name_of(q))
    position, last = POSITIONS[method](n, q), sample.count - 1
    # A position is not clipped, where that would halve its derivative.
    position = np.where(position < 0, 0, np.where(position > n - 1, n - 1, position))
    rank = np.minimum(as_dtype(position, "int64"), last)
    if method in DISCRETE:
        return sample.at(rank, dtype)
    low, high = (sample.at(each, COMPUTE_DTYPE_OF[dtype]) for each in (rank, np.minimum(rank + 1, last)))
    return as_dtype(_between(low, high, position - np.floor(position)), dtype)


def _weighted(sample: _Sample, q: Any, weights: Any) -> Any:
    """The first value at which the running share of the weights reaches `q`."""
    row, tape = sample.row, sample.row._tape
    weights = as_row(tape, weights)
    require_one_length(row, weights, TypeError, "weights must be as long as the row")
    tape.check(node_as(np.any(weights < 0), "bool"), ValueError, "Weights must be non-negative")
    weights = as_dtype(broadcast(weights, row)[0], "float64")
    weights = compacted(np.where(np.isnan(row), 0, weights) if sample.skips else weights, 0)
    running = np.cumsum(element_at(weights, in_order_padded(row)[1]))
    total = np.max(running, initial=0)
    is_unusable = ~((total > 0) & (total < np.inf)) & (sample.count > 0)
    tape.check(is_unusable._node, ValueError, "Weights included NaN, inf or were all zero")
    shares = as_dtype(running / total, name_of(q))
    rank = np.searchsorted(np.where(shares == 0, -1, shares), q)
    return sample.at(np.minimum(rank, sample.count - 1), sample.dtype)


def _quantile(
    whole: int,
    skip_nan: bool,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """`whole` is the `q` of the largest element."""
    if method not in POSITIONS:
        raise fault(ValueError, f"{method!r} is not a valid method. Use one of: {', '.join(POSITIONS)}")
    if weights is not None and method != "inverted_cdf":
        raise fault(ValueError, f"Only method 'inverted_cdf' supports weights, not {method!r}")
    sample = _Sample(row := _row_of(a, axis, out, q, weights), skip_nan)
    tape, is_weak = row._tape, q._type.weak if isinstance(q, Traced) else type(q) in (int, float)
    given = traced(tape, q) if tape_of(q) else np.asarray(q)
    is_outside = ~np.all((given >= 0) & (given <= whole))
    if isinstance(is_outside, Traced):
        tape.check(is_outside._node, ValueError, range_error(whole))
    elif is_outside:
        raise fault(ValueError, range_error(whole))

    fraction = float_for(name_of(given))
    if method == "linear" and whole == 1 and not is_float(name_of(given)):
        method = "lower"  # As in NumPy, the integers 0 and 1 pick an element.
    dtype = sample.dtype if method in DISCRETE else promote(Type(sample.dtype), Type(fraction, is_weak)).dtype
    if not (skip_nan and is_float(dtype)):
        _refuse_empty(row)

    def one(each: Any) -> Any:
        each = as_dtype(traced(tape, each), COMPUTE_DTYPE_OF[fraction]) / whole
        result = _unweighted(sample, each, method, dtype) if weights is None else _weighted(sample, each, weights)
        return sample.or_nan(result)

    is_few = given.ndim == 1 and not isinstance(q, Traced) and 0 < len(q) <= FEW_QUANTILES
    result = np.stack([one(each) for each in q]) if is_few else one(given)
    if keepdims and np.ndim(a):
        return result[:, None] if result.ndim else as_row(tape, result)
    return result


def _refuse_empty(row: Row) -> None:
    message = "an empty row has no quantiles"
    if row._subset:
        row._tape.check((count_of(row) == 0)._node, IndexError, message)
    elif row._tape.assumptions.is_less(row._extent, 1):
        raise fault(IndexError, message)


for _prefix in ("", "nan"):
    OVERLOADS[getattr(np, f"{_prefix}median")] = partial(_median, bool(_prefix))
    OVERLOADS[getattr(np, f"{_prefix}quantile")] = partial(_quantile, 1, bool(_prefix))
    OVERLOADS[getattr(np, f"{_prefix}percentile")] = partial(_quantile, 100, bool(_prefix))
