"""Covariance, correlation and straight lines, in float64 as NumPy computes them."""

from collections import namedtuple
from typing import Any, NoReturn

import numpy as np

from ..monoids import as_dtype
from ..norms import rescaling
from ..operands import check_axis, dtype_name
from ..ranks import rankdata
from ..slopes import differentiated_as
from ..stand_ins import stands_in_for
from ..tape import untraceable
from .arguments import double, fail_if, float_dtype, is_shorter, paired, refuse, size_of
from .samples import sampled, statistic
from .significance import Result, p_value


class CorrelationResult(namedtuple("CorrelationResult", "statistic pvalue")):
    correlation = property(lambda self: self.statistic)

    def confidence_interval(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise untraceable("a correlation's confidence_interval cannot be used in a body: use np.arctanh of it")


class LinregressResult(Result, namedtuple("LinregressResult", "slope intercept rvalue pvalue stderr")):
    pass


def _within_one(r: Any) -> Any:
    """Only rounding takes a correlation beyond, so its slopes stay."""
    return differentiated_as(np.clip(r, -1, 1), r)


def _variables(m: Any, y: Any, rowvar: bool) -> list[Any]:
    found = []
    for given in (m,) if y is None else (m, y):
        if isinstance(given, list | tuple) and given and np.ndim(given[0]):
            given = given if rowvar else np.stack(given).T
        elif isinstance(given, list | tuple) or np.ndim(given) < 2:
            given = [given]
        elif not rowvar:
            given = given.T
        found += given
    return [double(each) for each in paired(*found)]


def _covariances(variables: list[Any], weights: Any, divisor: Any) -> list[list[Any]]:
    deviations = [each - np.average(each, weights=weights) for each in variables]

    def between(first: int, second: int) -> Any:
        products = deviations[first] * deviations[second]
        return np.sum(products if weights is None else products * weights) / np.maximum(divisor, 0)

    numbers = range(len(variables))
    return [[between(*sorted((i, j))) for j in numbers] for i in numbers]


def _matrix(elements: list[list[Any]], dtype: Any) -> Any:
    name = "float64" if dtype is None else dtype_name(dtype)
    if len(elements) == 1:
        return as_dtype(elements[0][0], name)
    return np.stack([np.stack([as_dtype(each, name) for each in line]) for line in elements])


@stands_in_for("numpy.cov")
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    refuse("np.cov", fweights=fweights is not None)
    variables, weights = _variables(m, y, rowvar), None
    lost = int(not bias) if ddof is None else ddof
    fail_if(lost != np.trunc(lost), ValueError, "ddof must be a whole number")
    divisor = size_of(variables[0]) - lost
    if aweights is not None:
        weights = double(paired(variables[0], aweights, error=RuntimeError)[1])
        fail_if(weights < 0, ValueError, "aweights cannot be negative")
        fail_if(np.sum(weights) == 0, ZeroDivisionError, "aweights sum to zero")
        divisor = np.sum(weights) - lost * np.sum(weights * weights) / np.sum(weights)
    return _matrix(_covariances(variables, weights, divisor), dtype)


@stands_in_for("numpy.corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    variables = _variables(x, y, rowvar)
    products = _covariances(variables, None, size_of(variables[0]) - 1)
    spreads = [np.sqrt(line[i]) for i, line in enumerate(products)]
    scaled = [[each / spreads[i] / spreads[j] for j, each in enumerate(line)] for i, line in enumerate(products)]
    return _matrix([[_within_one(each) for each in line] for line in scaled], dtype)


def _pearson(x: Any, y: Any) -> Any:
    """NaN if either row is constant, however its mean rounds."""

    def deviations(row: Any) -> Any:
        span = np.max(row, initial=-np.inf) - np.min(row, initial=np.inf)
        return (row - np.mean(row)) * np.where(span > 0, rescaling(span, "float64"), np.nan)

    dx, dy = deviations(double(x)), deviations(double(y))
    return _within_one(np.sum(dx * dy) / np.sqrt(np.sum(dx * dx)) / np.sqrt(np.sum(dy * dy)))


def _p_value_of(r: Any, n: Any, alternative: str) -> Any:
    return p_value(r * np.sqrt((n - 2) / ((1 - r) * (1 + r))), n - 2, alternative)


@stands_in_for("scipy.stats.pearsonr")
def pearsonr(x: Any, y: Any, *, alternative: str = "two-sided", method: Any = None, axis: Any = 0) -> CorrelationResult:
    refuse("pearsonr", method=method is not None)
    check_axis(axis)
    x, y = paired(x, y)
    fail_if(is_shorter(x, 2), ValueError, "pearsonr needs at least 2 points")
    r, n, dtype = _pearson(x, y), size_of(x), float_dtype(x, y)
    r = np.where(n == 2, np.rint(r), r)
    p = np.where(n == 2, np.abs(r), _p_value_of(r, n, alternative))
    return CorrelationResult(as_dtype(r, dtype), as_dtype(p, dtype))


@stands_in_for("scipy.stats.spearmanr")
def spearmanr(
    a: Any, b: Any = None, axis: Any = 0, nan_policy: str = "propagate", alternative: str = "two-sided"
) -> CorrelationResult:
    if b is None:
        raise untraceable("in a body, spearmanr takes two rows: give b")
    a, b = sampled(axis, nan_policy, a, b)
    r = _pearson(rankdata(a), rankdata(b))
    return CorrelationResult(r, _p_value_of(r, size_of(a), alternative))


@stands_in_for("scipy.stats.linregress")
def linregress(
    x: Any,
    y: Any,
    alternative: str = "two-sided",
    *,
    axis: Any = 0,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> LinregressResult:
    x, y = map(double, sampled(axis, nan_policy, x, y))
    n, lowest, highest = size_of(x), np.min(x, initial=np.inf), np.max(x, initial=-np.inf)
    is_vertical = (lowest == highest) & (n > 1) & ~np.isnan(y).any()
    fail_if(is_vertical, ValueError, "linregress cannot fit a line where all x are the same")

    (xx, xy), (_, yy) = _covariances([x, y], None, n)
    slope = xy / xx
    r = _within_one(np.where(((xx == 0) | (yy == 0)) & (np.abs(xy) > 0), 0, xy / np.sqrt(xx * yy)))
    # A line through two points is certain, unless it is level.
    is_exact = (n == 2) & ~np.isnan(slope)
    p = np.where(is_exact, yy == 0, _p_value_of(r, n, alternative))
    error = np.where(is_exact, 0, np.sqrt((1 - r * r) * yy / xx / (n - 2)))
    found = slope, np.mean(y) - slope * np.mean(x), r, p, error, error * np.sqrt(xx + np.mean(x) ** 2)
    *unpacked, intercept_error = (statistic(each, "float64", keepdims) for each in found)
    return LinregressResult(*unpacked).having(intercept_stderr=intercept_error)
