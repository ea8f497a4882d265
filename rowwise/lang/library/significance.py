"""scipy.stats' t-tests, and the results that its tests return."""

from collections import namedtuple
from typing import Any, Self

import numpy as np

from ..monoids import as_dtype
from ..stand_ins import stands_in_for
from ..tape import fault, untraceable
from .arguments import all_traced, double, float_dtype, floating, refuse, rows, size_of
from .distributions import Student
from .samples import sampled, statistic

ConfidenceInterval = namedtuple("ConfidenceInterval", "low high")


class Result:
    """Mixed into a named tuple: as in SciPy, it may have further attributes, which unpacking leaves out."""

    def having(self, **attributes: Any) -> Self:
        vars(self).update(attributes)
        return self


class TtestResult(Result, namedtuple("TtestResult", "statistic pvalue")):
    df: Any
    _estimate: Any
    _error: Any
    _alternative: str

    def confidence_interval(self, confidence_level: Any = 0.95) -> ConfidenceInterval:
        level = all_traced(confidence_level, self.df)[0]
        share = (1 + level) / 2 if self._alternative == "two-sided" else level
        t = Student(self.df).ppf(double(share))
        low = self._estimate - (np.inf if self._alternative == "less" else t) * self._error
        high = self._estimate + (np.inf if self._alternative == "greater" else t) * self._error
        return ConfidenceInterval(*(as_dtype(each, float_dtype(self.statistic)) for each in (low, high)))


def p_value(t: Any, df: Any, alternative: str) -> Any:
    if alternative not in ("two-sided", "less", "greater"):
        raise fault(ValueError, f"alternative must be 'two-sided', 'less' or 'greater', not {alternative!r}")
    if alternative == "two-sided":
        return Student(df).both_tails(double(t))
    return Student(df).cdf(double(t if alternative == "less" else -t))


def _t_test(difference: Any, error: Any, df: Any, alternative: str, dtype: str, keepdims: bool) -> TtestResult:
    t = difference / error
    result = TtestResult(statistic(t, dtype, keepdims), statistic(p_value(t, df, alternative), dtype, keepdims))
    df = statistic(np.where(np.isnan(difference), np.nan, df), dtype, keepdims)
    return result.having(df=df, _estimate=difference, _error=error, _alternative=alternative)


def _summary(sample: Any) -> tuple[Any, Any, Any]:
    """The count, the mean and the unbiased variance."""
    x = floating(sample)
    return size_of(x), double(np.mean(x)), double(np.var(x, ddof=1))


@stands_in_for("scipy.stats.ttest_1samp")
def ttest_1samp(
    a: Any,
    popmean: Any,
    axis: Any = 0,
    nan_policy: str = "propagate",
    alternative: str = "two-sided",
    *,
    keepdims: bool = False,
) -> TtestResult:
    if np.ndim(popmean):
        raise untraceable("in a body, popmean must be one number")
    (a,) = sampled(axis, nan_policy, rows(a, popmean)[0])
    n, mean, variance = _summary(a)
    result = _t_test(mean - popmean, np.sqrt(variance / n), n - 1, alternative, float_dtype(a, popmean), keepdims)
    return result.having(_estimate=mean)


@stands_in_for("scipy.stats.ttest_rel")
def ttest_rel(
    a: Any,
    b: Any,
    axis: Any = 0,
    nan_policy: str = "propagate",
    alternative: str = "two-sided",
    *,
    keepdims: bool = False,
) -> TtestResult:
    a, b = sampled(axis, nan_policy, a, b)
    return ttest_1samp(a - b, 0.0, alternative=alternative, keepdims=keepdims)


@stands_in_for("scipy.stats.ttest_ind")
def ttest_ind(
    a: Any,
    b: Any,
    *,
    axis: Any = 0,
    equal_var: bool = True,
    nan_policy: str = "propagate",
    alternative: str = "two-sided",
    trim: Any = 0,
    method: Any = None,
    keepdims: bool = False,
) -> TtestResult:
    refuse("ttest_ind", trim=not isinstance(trim, int | float) or trim != 0, method=method is not None)
    a, b = (sampled(axis, nan_policy, each)[0] for each in rows(a, b))
    (n, mean, variance), (other_n, other_mean, other_variance) = _summary(a), _summary(b)
    if equal_var:
        df = double(n + other_n - 2)
        squares = np.where(n == 1, 0, (n - 1) * variance) + np.where(other_n == 1, 0, (other_n - 1) * other_variance)
        error = np.sqrt(squares / df * (1 / n + 1 / other_n))
    else:
        share, other_share = variance / n, other_variance / other_n
        df = (share + other_share) ** 2 / (share**2 / (n - 1) + other_share**2 / (other_n - 1))
        df, error = np.where(np.isnan(df), 1, df), np.sqrt(share + other_share)
    return _t_test(mean - other_mean, error, df, alternative, float_dtype(a, b), keepdims)
