"""Functions of one row, written without a thought for rowwise. numba takes each as it is, too."""

from typing import Any

import numpy as np


def longest_heatwave(temperature: Any) -> Any:
    valid = temperature[~np.isnan(temperature)]
    if len(valid) < 10:
        return np.nan
    threshold = np.median(valid) + valid.std()
    longest = run = 0
    for day in temperature:
        run = run + 1 if day > threshold else 0
        longest = max(longest, run)
    return longest


def longest_run(x: Any) -> Any:
    longest = run = 0
    for value in x:
        if value > 0.5:
            run += 1
            if run > longest:
                longest = run
        else:
            run = 0
    return longest


def largest_drawdown(x: Any) -> Any:
    level = peak = worst = 0.0
    for step in x:
        if np.isnan(step):
            continue
        level += step
        peak = max(peak, level)
        worst = max(worst, peak - level)
    return worst


def first_sustained_rise(x: Any) -> Any:
    for i in range(len(x) - 3):
        if x[i] > 0.8 and x[i + 1] > 0.8 and x[i + 2] > 0.8:
            return i
    return -1


def bucket(rain: Any) -> Any:
    store, runoff = 0.0, np.zeros_like(rain)
    for i in range(len(rain)):
        if rain[i] > 0:
            store += rain[i]
        if store > 2:
            runoff[i] = store - 2
            store = 2.0
        store *= 0.9
    return runoff


def peak_count(x: Any) -> Any:
    count = 0
    for i in range(1, len(x) - 1):
        if x[i - 1] < x[i] and x[i] > x[i + 1]:
            count += 1
    return count


def wet_day_spread(x: Any) -> Any:
    wet = x[x > 0.1]
    if wet.size < 3:
        return np.nan
    return wet.std() / wet.mean()


def clipped_mean(x: Any) -> Any:
    kept = x[~np.isnan(x)]
    for _ in range(5):
        inside = np.abs(kept - kept.mean()) < 2.5 * kept.std()
        if inside.all():
            break
        kept = kept[inside]
    return kept.mean()


def rising_pairs(x: Any) -> Any:
    head, total = x[:40], 0
    for i in range(len(head) - 1):
        for j in range(i + 1, len(head)):
            if head[j] > head[i]:
                total += 1
            elif head[j] < head[i]:
                total -= 1
    return total


BODIES = {
    each.__name__: each
    for each in (
        *(longest_heatwave, longest_run, largest_drawdown, first_sustained_rise, bucket),
        *(peak_count, wet_day_spread, clipped_mean, rising_pairs),
    )
}
