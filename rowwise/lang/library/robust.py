"""scipy.stats' summaries that put a sample in order."""

from collections import namedtuple
from typing import Any

import numpy as np

from ...errors import TraceError
from ..folding import column_numbers
from ..operands import name_of
from ..promotion import is_float
from ..selections import compacted, is_selection
from ..stand_ins import stands_in_for
from .arguments import all_traced, fail_if, float_dtype, floating, is_shorter, one_of, size_of, static
from .samples import sampled, statistic

ModeResult = namedtuple("ModeResult", "mode count")

_NORMAL_QUARTILE = 0.6744897501960817  # ndtri(0.75).


def _scale(scale: Any, if_normal: float) -> Any:
    return if_normal if isinstance(scale, str) and one_of(scale.lower(), "scale", "normal") else scale


@stands_in_for("scipy.stats.iqr")
def iqr(
    x: Any,
    axis: Any = None,
    rng: Any = (25, 75),
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    interpolation: Any = "linear",
    keepdims: bool = False,
) -> Any:
    (x,) = sampled(axis, nan_policy, x)
    fail_if(len(rng) != 2, TypeError, "rng must be two percentiles")
    low, high = (_percentile(floating(x), each, interpolation) for each in sorted(static(rng, "rng")))
    return statistic((high - low) / _scale(scale, 2 * _NORMAL_QUARTILE), float_dtype(x), keepdims)


def _percentile(x: Any, q: Any, method: Any) -> Any:
    """NaN for an empty row, where `np.percentile` raises."""
    return np.where(np.isnan(x).any(), np.nan, np.nanpercentile(x, q, method=method))


@stands_in_for("scipy.stats.median_abs_deviation")
def median_abs_deviation(
    x: Any,
    axis: Any = 0,
    center: Any = None,
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Any:
    (x,) = sampled(axis, nan_policy, x)
    spread = np.median(np.abs(x - (center or np.median)(x, axis=0))) / _scale(scale, _NORMAL_QUARTILE)
    return statistic(np.where(np.isnan(x).any(), np.nan, spread), float_dtype(x), keepdims)


@stands_in_for("scipy.stats.trim_mean")
def trim_mean(
    a: Any, proportiontocut: Any, axis: Any = 0, *, nan_policy: str = "propagate", keepdims: bool = False
) -> Any:
    (a,) = sampled(axis, nan_policy, a)
    ordered, n, has_nan = floating(np.sort(a)), size_of(a), np.isnan(a).any()
    cut, rank = (proportiontocut * n).astype(np.int64), column_numbers(ordered)
    fail_if((cut < 0) | (cut > n - cut) & ~has_nan, ValueError, "the proportion to cut must be from 0 to a half")
    mean = np.mean(ordered, where=(rank >= cut) & (rank < n - cut))
    return statistic(np.where(has_nan, np.nan, mean), float_dtype(a), keepdims)


@stands_in_for("scipy.stats.mode")
def mode(a: Any, axis: Any = 0, nan_policy: str = "propagate", keepdims: bool = False) -> ModeResult:
    (a,) = sampled(axis, nan_policy, a)
    ordered: Any = compacted(np.sort(a))
    column, before = column_numbers(ordered), np.roll(ordered, 1)
    is_repeat = (ordered == before) | np.isnan(before)
    run = np.where(column < size_of(a), column + 1 - np.maximum.accumulate(np.where(is_repeat, 0, column)), 0)
    value = np.take(ordered, np.argmax(run), mode="clip")
    if is_float(name_of(a)):
        value = np.where(is_shorter(a, 1), np.nan, value)
    elif is_selection(a):
        fail_if(is_shorter(a, 1), TraceError, "the mode of no elements is NaN, which is no integer: test len() first")
    return ModeResult(statistic(value, name_of(a), keepdims), statistic(np.max(run), "int64", keepdims))


@stands_in_for("scipy.stats.percentileofscore")
def percentileofscore(a: Any, score: Any, kind: str = "rank", nan_policy: str = "propagate") -> Any:
    one_of(kind, "kind", "rank", "strict", "weak", "mean")
    a, score = all_traced(a, score)
    (a,) = sampled(0, nan_policy, a)
    fail_if(nan_policy == "raise" and np.isnan(score), ValueError, "the score is NaN, and nan_policy is 'raise'")
    if score.ndim:
        below, up_to = (np.searchsorted(np.sort(a), score, side) for side in ("left", "right"))
    else:
        below, up_to = np.sum(a < score), np.sum(a <= score)
    twice = {"strict": 2 * below, "weak": 2 * up_to, "mean": below + up_to, "rank": below + up_to + (below < up_to)}
    return np.where(np.isnan(a).any() | np.isnan(score), np.nan, twice[kind] * (50 / size_of(a)))
