"""A Series' methods that give one number. As in pandas they skip NaN, and give NaN if too little is left."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...monoids import as_dtype
from ...operands import check_axis, name_of
from ...promotion import float_for, is_float
from ..arguments import double, fail_if, is_shorter, one_of, size_of
from ..correlation import corrcoef, cov, spearmanr
from ..descriptive import kurtosis, skew
from .labelled import Labelled, with_known_options


def present(row: Any, skipna: bool = True) -> Any:
    return row[~np.isnan(row)] if skipna and is_float(name_of(row)) else row


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Labelled, axis: Any = None, skipna: bool = True) -> Any:
        check_axis(axis)
        return function(present(self._row, skipna))

    method.__name__ = function.__name__.lstrip("_")
    return method


def _spread(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Labelled, axis: Any = None, skipna: bool = True, ddof: Any = 1) -> Any:
        check_axis(axis)
        x = present(self._row, skipna)
        return np.where(size_of(x) > ddof, function(x, ddof=ddof), np.nan)

    method.__name__ = function.__name__.lstrip("_")
    return method


def _sem(x: Any, ddof: Any) -> Any:
    return as_dtype(np.std(x, ddof=ddof) / np.sqrt(size_of(x)), float_for(name_of(x)))


def _min(x: Any) -> Any:
    return np.where(is_shorter(x, 1), np.nan, np.min(x, initial=np.inf)) if is_float(name_of(x)) else np.min(x)


def _max(x: Any) -> Any:
    return np.where(is_shorter(x, 1), np.nan, np.max(x, initial=-np.inf)) if is_float(name_of(x)) else np.max(x)


def _shape(x: Any, value: Any, needed: int) -> Any:
    """pandas gives a constant sample the skew and the kurtosis 0."""
    return np.where(is_shorter(x, needed), np.nan, np.where(np.isnan(value) & np.isfinite(x).all(), 0, value))


def _skew(x: Any) -> Any:
    return _shape(x, skew(x, bias=False), 3)


def _kurt(x: Any) -> Any:
    return _shape(x, kurtosis(x, bias=False), 4)


_AS_IN_NUMPY: tuple[Any, ...] = np.sum, np.prod, np.mean, np.median, np.any, np.all


@with_known_options
class Summaries(Labelled):
    sum, prod, mean, median, any, all = map(_summary, _AS_IN_NUMPY)
    min, max, skew, kurt = map(_summary, (_min, _max, _skew, _kurt))
    var, std, sem = _spread(np.var), _spread(np.std), _spread(_sem)
    product, kurtosis = prod, kurt

    def count(self) -> Any:
        return size_of(present(self._row))

    def nunique(self, dropna: bool = True) -> Any:
        return size_of(np.unique(present(self._row, dropna)))

    def argmin(self) -> Any:
        return np.nanargmin(self._row)

    def argmax(self) -> Any:
        return np.nanargmax(self._row)

    def _label_at(self, position: Any) -> Any:
        return self._at(slice(None)).index[position]

    def idxmin(self) -> Any:
        return self._label_at(self.argmin())

    def idxmax(self) -> Any:
        return self._label_at(self.argmax())

    def dot(self, other: Any) -> Any:
        return self @ other

    def _pairs(self, other: Any) -> tuple[Any, Any]:
        fail_if(not isinstance(other, Labelled) and not hasattr(other, "index"), TypeError, "expected a Series")
        x, y = (double(each._row) for each in (self, self._applied(lambda a, b: np.where(True, b, a), self, other)))
        is_pair = ~(np.isnan(x) | np.isnan(y))
        return x[is_pair], y[is_pair]

    def corr(self, other: Any, method: str = "pearson") -> Any:
        x, y = self._pairs(other)
        is_ranked = one_of(method, "in a body, method", "pearson", "spearman") == "spearman"
        return spearmanr(x, y).statistic if is_ranked else corrcoef(x, y)[0, 1]

    def cov(self, other: Any, *, ddof: int = 1) -> Any:
        return cov(*self._pairs(other), ddof=ddof)[0, 1]
