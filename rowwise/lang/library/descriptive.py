"""scipy.stats' summaries of one sample, other than those that sort it."""

import math
from typing import Any

import numpy as np

from ..functions import xlogy
from ..monoids import as_dtype
from ..norms import centre
from ..operands import broadcast, dtype_name, name_of
from ..stand_ins import stands_in_for
from .arguments import double, fail_if, float_dtype, floating, is_shorter, refuse, rows, size_of, static
from .samples import sampled, statistic
from .special import rel_entr


def _count(x: Any) -> Any:
    return as_dtype(size_of(x), name_of(x))


def _is_constant(x: Any, spread: Any) -> Any:
    """Whether a standard deviation is no more than the rounding of the mean."""
    return spread <= float(np.finfo(name_of(x)).eps) * np.abs(np.mean(x))


def _standardised_moment(a: Any, order: int) -> tuple[Any, Any]:
    """That, and the count."""
    x = floating(a)
    count = _count(x)
    deviations, squares = centre(x, count)
    spread = np.sqrt(squares / count)
    return np.where(_is_constant(x, spread), np.nan, np.mean((deviations * (1 / spread)) ** order)), count


@stands_in_for("scipy.stats.skew")
def skew(a: Any, axis: Any = 0, bias: bool = True, nan_policy: str = "propagate", *, keepdims: bool = False) -> Any:
    (a,) = sampled(axis, nan_policy, a)
    value, n = _standardised_moment(a, 3)
    if not bias:
        value = np.where(n > 2, value * np.sqrt(n * (n - 1)) / (n - 2), value)
    return statistic(value, float_dtype(a), keepdims)


@stands_in_for("scipy.stats.kurtosis")
def kurtosis(
    a: Any,
    axis: Any = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Any:
    (a,) = sampled(axis, nan_policy, a)
    value, n = _standardised_moment(a, 4)
    if not bias:
        value = np.where(n > 3, 3 + ((n + 1) * value - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3)), value)
    return statistic(value - 3 if fisher else value, float_dtype(a), keepdims)


@stands_in_for("scipy.stats.moment")
def moment(
    a: Any,
    order: Any = 1,
    axis: Any = 0,
    nan_policy: str = "propagate",
    *,
    center: Any = None,
    keepdims: bool = False,
) -> Any:
    refuse("moment", order=np.ndim(order) > 0)
    order = static(order, "order")
    fail_if(order != round(order), ValueError, "the order of a moment must be a whole number")
    (a,) = sampled(axis, nan_policy, a)
    x = floating(a)
    deviations = centre(x, _count(x)).deviations if center is None else x - center
    value = np.mean(np.zeros_like(x) if order == 1 and center is None else deviations**order)
    return statistic(np.where(np.isnan(x).any(), np.nan, value), float_dtype(a, center), keepdims)


@stands_in_for("scipy.stats.zscore")
def zscore(a: Any, axis: Any = 0, ddof: Any = 0, nan_policy: str = "propagate") -> Any:
    x = floating(*sampled(axis, nan_policy, a))
    scores = zmap(a, a, axis, ddof, nan_policy)
    return np.where(_is_constant(x, np.std(x, ddof=ddof)), np.nan, scores)


@stands_in_for("scipy.stats.zmap")
def zmap(scores: Any, compare: Any, axis: Any = 0, ddof: Any = 0, nan_policy: str = "propagate") -> Any:
    scores, compare = rows(scores, compare)
    x = floating(*sampled(axis, nan_policy, compare))
    spread = np.where(size_of(x) > ddof, np.std(x, ddof=ddof), np.nan)
    return as_dtype((scores - np.mean(x)) / spread, float_dtype(scores, compare))


@stands_in_for("scipy.stats.sem")
def sem(a: Any, axis: Any = 0, ddof: Any = 1, nan_policy: str = "propagate", *, keepdims: bool = False) -> Any:
    (a,) = sampled(axis, nan_policy, a)
    x = floating(a)
    value = np.where(is_shorter(x, 2), np.nan, np.std(x, ddof=ddof) / np.sqrt(_count(x)))
    return statistic(value, float_dtype(a), keepdims)


@stands_in_for("scipy.stats.variation")
def variation(a: Any, axis: Any = 0, nan_policy: str = "propagate", ddof: Any = 0, *, keepdims: bool = False) -> Any:
    (a,) = sampled(axis, nan_policy, a)
    x = floating(a)
    return statistic(np.std(x) * np.sqrt(_count(x) / (_count(x) - ddof)) / np.mean(x), float_dtype(a), keepdims)


def _weighted(axis: Any, nan_policy: str, dtype: Any, a: Any, weights: Any) -> tuple[Any, Any]:
    a, weights = sampled(axis, nan_policy, a, weights)
    if dtype is not None:
        a, weights = (None if each is None else each.astype(dtype_name(dtype)) for each in (a, weights))
    return a, weights


@stands_in_for("scipy.stats.gmean", "scipy.stats.mstats.gmean")
def gmean(
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    weights: Any = None,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Any:
    a, weights = _weighted(axis, nan_policy, dtype, a, weights)
    mean = np.exp(np.average(np.log(floating(a)), weights=weights))
    return statistic(mean, float_dtype(np.log(a), weights), keepdims)


@stands_in_for("scipy.stats.hmean", "scipy.stats.mstats.hmean")
def hmean(
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    weights: Any = None,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Any:
    a, weights = _weighted(axis, nan_policy, dtype, a, weights)
    mean = 1 / np.average(np.where(a < 0, np.nan, 1 / floating(a)), weights=weights)
    return statistic(mean, float_dtype(a, weights), keepdims)


@stands_in_for("scipy.stats.entropy")
def entropy(
    pk: Any,
    qk: Any = None,
    base: Any = None,
    axis: Any = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Any:
    pk, qk = sampled(axis, nan_policy, *((pk, None) if qk is None else broadcast(pk, qk)))
    p = floating(pk) / np.sum(floating(pk))
    if qk is None:
        value = np.sum(np.where(p < 0, -np.inf, 0 - xlogy(p, p)))
    else:
        value = np.sum(rel_entr(double(p), double(qk) / np.sum(double(qk))))
    if base is not None:
        fail_if(base <= 0, ValueError, "the base of an entropy must be positive")
        value = value / (math.log(base) if type(base) in (int, float) else np.log(base))
    return statistic(value, float_dtype(pk, qk), keepdims)
