"""Bottleneck's moving windows. Each ends at its column, skips NaN, and is NaN with under `min_count` numbers."""

from collections.abc import Callable
from typing import Any

from ..calls.roles import Static
from ..calls.windowed import WINDOWED_BODIES
from ..dispatch.kernels import Builtin, builtin
from ..lang import window_ranks, windows


def _windowed(body: Callable[..., Any]) -> Builtin:
    WINDOWED_BODIES.append(body)
    return builtin(body)


@_windowed
def move_sum(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The sum of each window."""
    return windows.move_sum(a, window, min_count)


@_windowed
def move_mean(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The mean of each window."""
    return windows.move_mean(a, window, min_count)


@_windowed
def move_var(
    a: Any,
    window: Static,
    min_count: Static = None,
    axis: Any = -1,
    ddof: Static = 0,
    *,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The variance of each window."""
    return windows.move_var(a, window, min_count, ddof=ddof)


@_windowed
def move_std(
    a: Any,
    window: Static,
    min_count: Static = None,
    axis: Any = -1,
    ddof: Static = 0,
    *,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The standard deviation of each window."""
    return windows.move_std(a, window, min_count, ddof=ddof)


@_windowed
def move_min(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The smallest value of each window."""
    return windows.move_min(a, window, min_count)


@_windowed
def move_max(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The largest value of each window."""
    return windows.move_max(a, window, min_count)


@_windowed
def move_argmin(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """How many columns back the newest smallest value is, in each window."""
    return windows.move_argmin(a, window, min_count)


@_windowed
def move_argmax(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """How many columns back the newest largest value is, in each window."""
    return windows.move_argmax(a, window, min_count)


@_windowed
def move_median(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The median of each window."""
    return window_ranks.move_median(a, window, min_count)


@_windowed
def move_rank(
    a: Any, window: Static, min_count: Static = None, axis: Any = -1, *, out: Any = None, target: Any = None
) -> Any:
    """The newest value's rank, from -1 to 1, in each window."""
    return window_ranks.move_rank(a, window, min_count)
