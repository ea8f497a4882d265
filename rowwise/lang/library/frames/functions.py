"""pandas' functions of a row."""

from typing import Any

import numpy as np

from ...stand_ins import stands_in_for
from ...values import unwrapped
from ..arguments import double, fail_if, refuse, rows, static
from ..numerical import linspace
from .labelled import Labelled


@stands_in_for("pandas.isna")
def isna(obj: Any) -> Any:
    return np.isnan(obj if isinstance(obj, Labelled) or not isinstance(obj, list) else rows(obj)[0])


@stands_in_for("pandas.notna")
def notna(obj: Any) -> Any:
    return ~isna(obj)


def _bin_numbers(x: Any, edges: Any, right: bool, include_lowest: bool) -> Any:
    row, edges = rows(unwrapped(x), edges)
    fail_if(~(edges[:-1] < edges[1:]), ValueError, "the edges of the bins must rise")
    after = np.searchsorted(edges, row, "left" if right else "right")
    after = np.where(row == edges[0], 1, after) if include_lowest else after
    numbers = np.where((after > 0) & (after < edges.size), after - 1.0, np.nan)
    return x._like(numbers) if isinstance(x, Labelled) else numbers


@stands_in_for("pandas.cut")
def cut(
    x: Any, bins: Any, right: bool = True, labels: Any = None, *, include_lowest: bool = False, **others: Any
) -> Any:
    refuse("pd.cut", labels=labels is not False, **dict.fromkeys(others, True))
    if not isinstance(bins, list | tuple) and not np.ndim(bins):
        values, count = double(rows(unwrapped(x))[0]), static(bins, "bins")
        fail_if(count < 1, ValueError, "there must be at least one bin")
        low, high = np.nanmin(values), np.nanmax(values)
        fail_if(np.isinf(values), ValueError, "a row with an infinity cannot be cut into even bins")
        # pandas widens the range by a thousandth: both ways if it is one point, and otherwise at its open end.
        margin = np.where(low == high, np.where(low == 0, 0.001, 0.001 * np.abs(low)), 0)
        bins = linspace(low - margin, high + margin, count + 1)
        bins[0 if right else -1] += (high - low) * (-0.001 if right else 0.001)
    return _bin_numbers(x, bins, right, include_lowest)


@stands_in_for("pandas.qcut")
def qcut(x: Any, q: Any, labels: Any = None, **others: Any) -> Any:
    refuse("pd.qcut", labels=labels is not False, **dict.fromkeys(others, True))
    if not np.ndim(q := static(q, "q")):
        shares = np.linspace(0, 1, q + 1)
        q = np.where(shares * q == np.arange(q + 1), shares, np.nextafter(shares, 1))  # None is rounded down.
    return _bin_numbers(x, np.nanquantile(double(rows(unwrapped(x))[0]), q), True, True)
