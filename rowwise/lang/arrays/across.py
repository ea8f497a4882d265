"""Reducing, accumulating and sorting across an array's pieces, along an axis that it is not cut along.

`np.vstack([a, b, c]).mean(0)` has too many columns to fold each by itself. It is `(a + b + c) / 3`.
"""

import math
import operator
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from ..monoids import as_dtype
from ..operands import name_of
from ..promotion import float_for, is_float
from ..tape import fault, untraceable
from ..values import Traced
from .array import value_of
from .grids import Grid, assembled, long_axis, objects

MOST_SORTED = 64  # A network of this many takes 543 exchanges.


def combined(function: Callable[[list[Traced]], Any], grid: Grid, axes: tuple[int, ...], long: int | None) -> Grid:
    """`function` takes the pieces that differ only along `axes`, and gives one. The axes stay, with size 1."""
    pieces = np.moveaxis(grid.pieces(long), axes, range(-len(axes), 0))
    kept = pieces.shape[: pieces.ndim - len(axes)]
    results = objects(map(function, pieces.reshape(math.prod(kept), -1).tolist()), kept)
    return assembled(np.expand_dims(results, axes), long)


def changed(function: Callable[[list[Traced]], list[Traced]], grid: Grid, axis: int) -> Any:
    """Likewise, for a function that gives as many pieces as it takes."""
    long = long_axis(grid.shape, [grid])
    pieces = np.moveaxis(grid.pieces(long), axis, -1)
    results = (each for line in pieces.reshape(-1, pieces.shape[-1]).tolist() for each in function(line))
    return value_of(assembled(np.moveaxis(objects(results, pieces.shape), -1, axis), long))


def in_pairs(join: Callable[[Any, Any], Any], pieces: list[Any]) -> Any:
    """A tree, so that a sum's error grows only with its depth."""
    middle = len(pieces) // 2
    return join(in_pairs(join, pieces[:middle]), in_pairs(join, pieces[middle:])) if middle else pieces[0]


def running(join: Callable[[Any, Any], Any], pieces: list[Traced]) -> list[Traced]:
    return list(accumulate(pieces, join))


def first_extreme(is_better: Callable[[Any, Any], Any], pieces: list[Any]) -> Any:
    """The position of the first NaN, or else of the first extreme."""

    def better(left: tuple[Any, Any], right: tuple[Any, Any]) -> tuple[Any, Any]:
        wins = is_better(right[0], left[0]) | (np.isnan(right[0]) & ~np.isnan(left[0]))
        return np.where(wins, right[0], left[0]), np.where(wins, right[1], left[1])

    zero = np.zeros_like(pieces[0], np.int64)
    return in_pairs(better, [(piece, zero + position) for position, piece in enumerate(pieces)])[1]


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
            gap //= 2
        run *= 2


def in_order(pieces: list[Any]) -> list[Any]:
    """With NaN last."""
    if len(pieces) > MOST_SORTED:
        raise untraceable(
            f"a body can sort across up to {MOST_SORTED} long rows, not {len(pieces)}: for a window, use rw.move_median"
        )
    pieces = list(pieces)
    for low, high in _exchanges(len(pieces)):
        pieces[low], pieces[high] = np.fmin(pieces[low], pieces[high]), np.maximum(pieces[low], pieces[high])
    return pieces


def quantile(q: float, skips_nan: bool, pieces: list[Any]) -> Any:
    """By NumPy's linear method."""
    if not 0 <= q <= 1:
        raise fault(ValueError, "a quantile must be from 0 to 1, and a percentile from 0 to 100")
    dtype = float_for(name_of(pieces[0]))
    ordered = [as_dtype(each, dtype) for each in in_order(pieces)]
    if not (skips_nan and is_float(name_of(pieces[0]))):
        return np.where(np.isnan(ordered[-1]), np.nan, _between(ordered, q * (len(ordered) - 1)))
    result = ordered[0]
    for last in range(1, len(ordered)):
        result = np.where(np.isnan(ordered[last]), result, _between(ordered, q * last))
    return result


def _between(ordered: list[Any], rank: float) -> Any:
    below, share = ordered[math.floor(rank)], rank % 1
    if not share:
        return below
    above = ordered[math.ceil(rank)]
    return np.where(below == above, below, operator.add(below * (1 - share), above * share))
