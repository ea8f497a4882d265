"""scipy.signal's search for peaks."""

from typing import Any

import numpy as np

from ..rounds import repeat
from ..selections import compacted
from ..stand_ins import stands_in_for
from .arguments import columns, double, element_at, fail_if, refuse, rows, size_of


def _is_local_maximum(x: Any, column: Any, size: Any) -> Any:
    """A flat top counts once, at its middle."""
    before, after = np.roll(x, 1), np.roll(x, -1)
    left = np.maximum.accumulate(np.where(x != before, column, 0))
    right = np.minimum.accumulate(np.where((x != after) | (column == size - 1), column, size)[::-1])[::-1]
    lower, upper = (np.take(x, each, mode="clip") for each in (left - 1, right + 1))
    return (left > 0) & (right < size - 1) & (lower < x) & (upper < x) & (column == (left + right) // 2)


def _is_within(values: Any, limits: Any) -> Any:
    low, high = limits if isinstance(limits, tuple | list) else (limits, None)
    return (True if low is None else low <= values) & (True if high is None else values <= high)


def _spaced(x: Any, column: Any, is_peak: Any, distance: Any) -> Any:
    """From the highest down, each peak that is left removes those that are near it."""
    order = np.argsort(np.where(is_peak, x, -np.inf))[::-1].copy()

    def clear_around(turn: Any, kept: Any) -> list[Any]:
        peak = element_at(order, turn)
        return [kept & ~(element_at(kept, peak) & (np.abs(column - peak) < distance) & (column != peak))]

    return repeat(np.count_nonzero(is_peak), clear_around, [is_peak])[0]


def _prominences(x: Any, column: Any, size: Any, is_peak: Any) -> list[Any]:
    """At each peak: its height over the higher of its two bases, and their columns."""
    places = compacted(np.flatnonzero(is_peak), 0)

    def measure(turn: Any, *known: Any) -> list[Any]:
        peak = element_at(places, turn)
        is_wall = ~(x <= element_at(x, peak))
        is_left = (column <= peak) & (column > np.max(column, where=is_wall & (column < peak), initial=-1))
        is_right = (column >= peak) & (
            column < np.min(np.where(is_wall & (column > peak), column, size), initial=2**62)
        )
        lows = [np.min(x, where=side, initial=np.inf) for side in (is_left, is_right)]
        left = np.max(column, where=is_left & (x == lows[0]), initial=0)
        right = np.min(column, where=is_right & (x == lows[1]), initial=2**62)
        found = element_at(x, peak) - np.maximum(*lows), left, right
        return [np.where(column == peak, new, old) for new, old in zip(found, known, strict=True)]

    return repeat(np.count_nonzero(is_peak), measure, [np.zeros_like(each) for each in (x, column, column)])


@stands_in_for("scipy.signal.find_peaks")
def find_peaks(
    x: Any,
    height: Any = None,
    threshold: Any = None,
    distance: Any = None,
    prominence: Any = None,
    width: Any = None,
    wlen: Any = None,
    rel_height: Any = 0.5,
    plateau_size: Any = None,
) -> tuple[Any, dict[str, Any]]:
    refuse("find_peaks", width=width is not None, wlen=wlen is not None, plateau_size=plateau_size is not None)
    (row,) = rows(x)
    x, size = double(compacted(row)), size_of(row)
    column = columns(x._tape, x._extent)
    is_peak, properties = _is_local_maximum(x, column, size), {}
    if height is not None:
        is_peak, properties["peak_heights"] = is_peak & _is_within(x, height), x
    if threshold is not None:
        drops = x - np.roll(x, 1), x - np.roll(x, -1)
        is_peak = is_peak & _is_within(drops[0], threshold) & _is_within(drops[1], threshold)
        properties |= zip(("left_thresholds", "right_thresholds"), drops, strict=True)
    if distance is not None:
        fail_if(distance < 1, ValueError, "distance must be at least 1")
        is_peak = _spaced(x, column, is_peak, distance)
    if prominence is not None:
        measures = _prominences(x, column, size, is_peak)
        is_peak = is_peak & _is_within(measures[0], prominence)
        properties |= zip(("prominences", "left_bases", "right_bases"), measures, strict=True)
    return np.flatnonzero(is_peak), {name: values[is_peak] for name, values in properties.items()}
