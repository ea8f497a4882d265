"""`pd.Series` of a row, and its methods that give another Series."""

import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...folding import column_numbers
from ...monoids import as_dtype
from ...operands import name_of, tape_of
from ...promotion import float_for, is_float
from ...ranks import rankdata
from ...selections import compacted
from ...stand_ins import stands_in_for
from ...values import unwrapped
from ..arguments import double, fail_if, one_of, paired, refuse, rows, size_of, static
from ..binning import isin
from .labelled import with_known_options
from .rolling import Decaying, Expanding, Rolling
from .summaries import Summaries, present


def _with_room_for_nan(row: Any) -> Any:
    refuse("a Series of bools", periods=name_of(row) == "bool")
    return as_dtype(row, float_for(name_of(row)))


def _arithmetic(name: str) -> Callable[..., Any]:
    def method(self: "Series", other: Any) -> Any:
        return getattr(operator, name)(self, other)

    method.__name__ = name
    return method


def _running(ufunc: np.ufunc, neutral: float) -> Callable[..., Any]:
    def cumulative(self: "Series", axis: Any = 0, skipna: bool = True) -> Any:
        row = self._row
        if not skipna or not is_float(name_of(row)):
            return self._like(ufunc.accumulate(row))
        return self._like(np.where(np.isnan(row), row, ufunc.accumulate(np.where(np.isnan(row), neutral, row))))

    return cumulative


def _last_known(row: Any) -> Any:
    """For each element, the position of the last up to it that is not NaN, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(row), -1, column_numbers(row)))


def _filled_forward(row: Any, limit: Any) -> Any:
    source = _last_known(row)
    is_near = source >= 0 if limit is None else (source >= 0) & (column_numbers(row) - source <= limit)
    return np.where(is_near, np.take(compacted(row), source, mode="clip"), row)


@with_known_options
class Series(Summaries):
    add, sub, mul, div, pow = map(_arithmetic, ("add", "sub", "mul", "truediv", "pow"))
    eq, ne, lt, le, gt, ge = map(_arithmetic, ("eq", "ne", "lt", "le", "gt", "ge"))
    subtract, multiply, divide, truediv = sub, mul, div, div
    cumsum, cumprod = _running(np.add, 0), _running(np.multiply, 1)
    cummin, cummax = _running(np.minimum, np.inf), _running(np.maximum, -np.inf)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        return self.values if dtype is None else self._row.astype(dtype)

    def tolist(self) -> Any:
        return self._row.tolist()

    def copy(self) -> Self:
        return self._like(self.values)

    def reset_index(self, *, drop: bool = False) -> Self:
        refuse("reset_index", drop=not drop)
        return type(self)(self.values)

    def astype(self, dtype: Any) -> Self:
        if np.dtype(dtype).kind in "iu":
            fail_if(~np.isfinite(self._row), ValueError, "a Series with NaN or an infinity cannot become integers")
        return self._like(self._row.astype(dtype))

    def abs(self) -> "Series":
        return abs(self)

    def round(self, decimals: int = 0) -> Self:
        return self._like(np.round(self._row, decimals))

    def clip(self, lower: Any = None, upper: Any = None) -> Self:
        """A bound that is NaN is none."""
        result = self if lower is None else self.mask(self < lower, lower)
        return result.copy() if upper is None else result.mask(self > upper, upper)

    def where(self, cond: Any, other: Any = np.nan) -> Any:
        return self._applied(np.where, cond, self, other)

    def mask(self, cond: Any, other: Any = np.nan) -> Any:
        return self._applied(np.where, cond, other, self)

    def between(self, left: Any, right: Any) -> Any:
        return (self >= left) & (self <= right)

    def isin(self, values: Any) -> Self:
        values = [*values] if isinstance(values, set) else unwrapped(values)
        return self._like(isin(self._row, values) | (np.isnan(self._row) & np.isnan(rows(values, self._row)[0]).any()))

    def replace(self, to_replace: Any, value: Any) -> Any:
        refuse("replace", to_replace=isinstance(to_replace, dict | str), value=np.ndim(value))
        return self.mask(self.isin(to_replace), value)

    def isna(self) -> Self:
        return self._like(np.isnan(self._row))

    def notna(self) -> Self:
        return ~self.isna()

    isnull, notnull, to_list = isna, notna, tolist

    def fillna(self, value: Any) -> Any:
        if not is_float(name_of(self._row)):
            return self.copy()
        return self._like(as_dtype(self.mask(self.isna(), value)._row, name_of(self._row)))

    def dropna(self) -> Self:
        return self._at(~np.isnan(self._row)) if is_float(name_of(self._row)) else self.copy()

    def ffill(self, *, limit: Any = None) -> Self:
        return self._like(_filled_forward(self._row, limit))

    def bfill(self, *, limit: Any = None) -> Self:
        return self._like(_filled_forward(self._row[::-1], limit)[::-1])

    def interpolate(self, method: str = "linear", *, limit_direction: str = "forward") -> Self:
        refuse("interpolate", method=method != "linear")
        row, last = self._row, size_of(self._row) - 1
        before, after = _last_known(row), last - _last_known(row[::-1])[::-1]
        low, high = (double(np.take(compacted(row), each, mode="clip")) for each in (before, after))
        line = (high - low) / (after - before) * (column_numbers(row) - before) + low
        direction = one_of(limit_direction, "limit_direction", "forward", "backward", "both")
        line = np.where(before < 0, np.nan if direction == "forward" else high, line)
        line = np.where(after > last, np.nan if direction == "backward" else low, line)
        return self._like(np.where(np.isnan(row), as_dtype(line, name_of(row)), row))

    def shift(self, periods: Any = 1, *, fill_value: Any = None) -> Self:
        row = _with_room_for_nan(self._row) if fill_value is None and static(periods, "periods") else self._row
        source = column_numbers(row) - periods
        fill = np.nan if fill_value is None and is_float(name_of(row)) else fill_value or False
        return self._like(np.where((source >= 0) & (source < size_of(row)), np.roll(row, periods), fill))

    def diff(self, periods: Any = 1) -> Any:
        is_small = name_of(self._row) in ("int8", "int16")
        return (self - self.shift(periods)).astype(np.float32 if is_small else float_for(name_of(self._row)))

    def pct_change(self, periods: Any = 1) -> Any:
        return self / self.shift(periods) - 1

    def autocorr(self, lag: int = 1) -> Any:
        return self.corr(self.shift(lag))

    def rank(self, axis: Any = 0, method: str = "average", *, ascending: bool = True, pct: bool = False) -> Self:
        one_of(method, "method", "average", "min", "max", "first", "dense")
        row = self._row if ascending else -self._row if is_float(name_of(self._row)) else ~self._row
        ranks = double(rankdata(row, method.replace("first", "ordinal"), nan_policy="omit"))
        total = np.max(ranks, initial=1, where=ranks > 0) if method == "dense" else self.count()
        return self._like(ranks / total if pct else ranks)

    def quantile(self, q: Any = 0.5, interpolation: str = "linear") -> Any:
        import pandas as pd

        found = np.nanquantile(self._row, q, method=interpolation)  # type: ignore[call-overload]
        return type(self)(found, None, pd.Index(static(q, "q"))) if found.ndim else found

    def sort_values(self, *, ascending: bool = True, kind: str = "stable") -> Self:
        """NaN comes last either way."""
        row = self._row if ascending else -self._row if is_float(name_of(self._row)) else ~self._row
        return self._at(np.argsort(row, kind="stable"))

    def head(self, n: int = 5) -> Any:
        return self.iloc[:n]

    def tail(self, n: int = 5) -> Any:
        return self.iloc[-n:] if n else self.iloc[:0]

    def nlargest(self, n: int = 5) -> Any:
        return self.sort_values(ascending=False).head(max(n, 0))

    def nsmallest(self, n: int = 5) -> Any:
        return self.sort_values().head(max(n, 0))

    def mode(self) -> Self:
        values, counts = np.unique(present(self._row), return_counts=True)
        return type(self)(values[counts == np.max(counts, initial=0)])

    def value_counts(self, normalize: bool = False) -> Self:
        """The commonest first, and of equals the one that occurs first."""
        values, firsts, counts = np.unique(present(self._row), return_index=True, return_counts=True)
        order = np.argsort(firsts - counts * size_of(self._row))
        return type(self)((counts / np.sum(counts) if normalize else counts)[order], values[order])

    def rolling(self, window: int, min_periods: Any = None, center: bool = False) -> Rolling:
        return Rolling(self, static(window, "window"), min_periods, center)

    def expanding(self, min_periods: int = 1) -> Expanding:
        return Expanding(self, min_periods)

    def ewm(
        self,
        com: Any = None,
        span: Any = None,
        halflife: Any = None,
        alpha: Any = None,
        min_periods: int = 0,
        adjust: bool = True,
        ignore_na: bool = False,
    ) -> Decaying:
        given = [each for each in (com, span, halflife, alpha) if each is not None]
        fail_if(len(given) != 1, ValueError, "give one of com, span, halflife and alpha")
        if halflife is not None:
            alpha = -np.expm1(-np.log(2) / halflife)
        elif alpha is None:
            alpha = 1 / (1 + com) if span is None else 2 / (span + 1)
        return Decaying(self, alpha, min_periods, adjust=adjust, ignore_na=ignore_na)


@stands_in_for("pandas.Series")
def series(data: Any, index: Any = None, dtype: Any = None, name: Any = None, copy: Any = None) -> Series:
    import pandas as pd

    if isinstance(data, dict):
        index = [*data] if index is None else index
        data = [data[each] for each in index]
    refuse("pd.Series", index=isinstance(data, Series) and index is not None)
    row = rows(data)[0].copy()
    refuse("pd.Series", data=row.ndim != 1)
    result = data.copy() if isinstance(data, Series) else Series(row)
    if tape_of(index):
        result = Series(*paired(row, index))
    elif index is not None:
        fail_if(size_of(row) != len(index), ValueError, "a Series needs as many labels as values")
        result = Series(row, None, pd.Index(index))
    return result if dtype is None else result.astype(dtype)
