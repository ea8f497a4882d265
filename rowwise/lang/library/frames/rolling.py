"""A Series' `rolling`, `expanding` and `ewm`. As in pandas they compute in float64, and take an infinity for NaN."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ... import scans, window_ranks, windows
from ...tape import untraceable
from ..arguments import double, fail_if, is_shorter, refuse
from ..resizing import cut_as, extended
from .labelled import Labelled, with_known_options


class _Windows:
    def __init__(self, series: Labelled, min_periods: int) -> None:
        self._series, self._min_periods = series, min_periods
        self._row = np.where(np.isinf(series._row), np.nan, double(series._row))

    def _if_enough(self, result: Any, count: Any) -> Any:
        return self._series._like(np.where(count >= self._min_periods, result, np.nan))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise untraceable(f"in a body, a Series' windows have no .{name}: write a loop, or use rw.Row.moving")


@with_known_options
class Rolling(_Windows):
    def __init__(self, series: Labelled, window: Any, min_periods: Any, center: bool) -> None:
        refuse("rolling", window=not isinstance(window, int | np.integer) or window == 0)
        super().__init__(series, window if min_periods is None else min_periods)
        fail_if(not 0 <= self._min_periods <= window, ValueError, "min_periods must be from 0 to the window")
        self._window, self._ahead = int(window), (int(window) - 1) // 2 * center

    def _moving(self, function: Callable[..., Any], row: Any, least: int, **options: Any) -> Any:
        padded = extended(row, 0, self._ahead, "constant", np.nan)
        spare = self._window if is_shorter(padded, self._window) else 0
        moved = function(extended(padded, 0, spare, "constant", np.nan), self._window, max(least, 1), **options)
        return cut_as(moved[self._ahead : -spare or None], row)

    def _summary(self, function: Callable[..., Any], **options: Any) -> Any:
        return self._series._like(self._moving(function, self._row, self._min_periods, **options))

    def count(self) -> Any:
        is_known = double(~np.isnan(self._series._row))
        return self._series._like(self._moving(windows.move_sum, is_known, self._min_periods))

    def sum(self) -> Any:
        total = self._summary(windows.move_sum)
        return total if self._min_periods else total.fillna(0)

    def mean(self) -> Any:
        return self._summary(windows.move_mean)

    def median(self) -> Any:
        return self._summary(window_ranks.move_median)

    def min(self) -> Any:
        return self._summary(windows.move_min)

    def max(self) -> Any:
        return self._summary(windows.move_max)

    def var(self, ddof: int = 1) -> Any:
        return self._summary(windows.move_var, ddof=ddof)

    def std(self, ddof: int = 1) -> Any:
        return self._summary(windows.move_std, ddof=ddof)


@with_known_options
class Expanding(_Windows):
    @property
    def _count(self) -> Any:
        return np.cumsum(~np.isnan(self._row))

    def sum(self) -> Any:
        return self._if_enough(np.nancumsum(self._row), self._count)

    def mean(self) -> Any:
        return self._if_enough(np.nancumsum(self._row) / self._count, self._count)

    def min(self) -> Any:
        return self._if_enough(np.fmin.accumulate(self._row), self._count)

    def max(self) -> Any:
        return self._if_enough(np.fmax.accumulate(self._row), self._count)


@with_known_options
class Decaying(_Windows):
    def __init__(self, series: Labelled, alpha: Any, min_periods: int, **options: bool) -> None:
        super().__init__(series, min_periods)
        self._alpha, self._options = alpha, options

    def mean(self) -> Any:
        mean = scans.ewm_mean(self._row, self._alpha, **self._options)
        return self._if_enough(mean, np.cumsum(~np.isnan(self._row)) if self._min_periods > 1 else 1)
