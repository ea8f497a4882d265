"""Sliding one row along another."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...ir.dtypes import COMPUTE_DTYPE_OF
from ..monoids import as_dtype
from ..operands import name_of, tape_of
from ..promotion import Type, is_float, promote
from ..rounds import repeat
from ..selections import compacted, first, is_selection
from ..stand_ins import stands_in_for
from .arguments import columns, element_at, fail_if, is_shorter, one_of, rows, size_of
from .resizing import extended

# Up to this many weights, each is an operation of its own on a shifted row. More are taken in a loop.
MAX_UNROLLED = 129


def window_at(row: Any, place: int, size: int) -> Any:
    """The elements that are at one place in a window, as it slides along a fixed row."""
    return row[place : place + 1 - size or None]


def slid(row: Any, weights: Any, present: Any = None, padding: Any = None) -> Any:
    """`np.correlate(row, weights, "valid")`, of fixed rows.

    With `present`, only the elements that it marks count. With `padding`, that many of the first weights do not.
    """
    row, taps = rows(row, weights)

    def term(place: Any, weight: Any, window: Callable[[Any], Any]) -> Any:
        product = weight * window(row)
        product = product if padding is None else np.where(place < padding, 0, product)
        return product if present is None else np.where(window(present), product, 0)

    if is_shorter(taps, MAX_UNROLLED + 1):
        size = len(taps)
        terms = [term(place, weights[place], partial(window_at, place=place, size=size)) for place in range(size)]
        return sum(terms[1:], terms[0])
    column = columns(row._tape, row._extent - taps._extent + 1)

    def add_term(place: Any, total: Any) -> list[Any]:
        return [total + term(place, element_at(taps, place), partial(element_at, column=column + place))]

    return repeat(size_of(taps), add_term, [np.zeros_like(column, row.dtype)])[0]


def _part(mode: str, shorter: Any, longer: Any, leans_right: Any) -> tuple[Any, Any]:
    """Where a mode begins in the full convolution, and how long it is."""
    if mode == "same":
        return (shorter - 1 + leans_right) // 2, longer
    return (0, longer + shorter - 1) if mode == "full" else (shorter - 1, longer - shorter + 1)


def _convolved(a: Any, v: Any, mode: str, is_correlation: bool = False, keeps_first_length: bool = False) -> Any:
    """Where `v` is the longer, NumPy's two functions and SciPy's differ in what "same" means."""
    one_of(mode, "mode", "full", "same", "valid")
    is_finite = [not tape_of(each) and bool(np.isfinite(each).all()) for each in (a, v)]
    a, v = rows(a, v)
    fail_if(is_shorter(a, 1) | is_shorter(v, 1), ValueError, "a convolution needs rows that are not empty")
    dtype = promote(Type(name_of(a)), Type(name_of(v))).dtype
    wide = "int32" if dtype == "bool" else COMPUTE_DTYPE_OF[dtype]
    a, v = as_dtype(a, wide), as_dtype(v[::-1] if is_correlation else v, wide)
    is_swapped = a._tape.assumptions.is_less(a._bound, v._bound)
    row, weights = (v, a) if is_swapped else (a, v)
    # Padding with zeros is not enough, if they may meet an infinite weight.
    present = None if is_finite[not is_swapped] or not is_float(dtype) else np.ones_like(row, bool)

    def part(before: int, after: int) -> Any:
        padded = [None if each is None else extended(each, before, after, "constant") for each in (row, present)]
        return slid(padded[0], compacted(weights, 0)[::-1], padded[1], padding)

    reach = len(compacted(weights)) - 1
    padding = reach + 1 - size_of(weights) if is_selection(weights) and is_float(dtype) else None
    if is_selection(a) or is_selection(v):
        n, m = size_of(a), size_of(v)
        sizes = (m, n) if keeps_first_length else (np.minimum(n, m), np.maximum(n, m))
        start, count = _part(mode, *sizes, (m > n) & (is_correlation and not keeps_first_length))
        result = first(part(reach, reach), n + m - 1)[start : start + count]
    elif is_swapped and keeps_first_length:
        result = part(reach, reach)[(len(v) - 1) // 2 :][: len(a)]
    else:
        start, extra = _part(mode, reach + 1, 0, is_correlation and is_swapped)
        result = part(reach - start, start + extra)
    return as_dtype(result, dtype)


@stands_in_for("numpy.convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _convolved(a, v, mode)


@stands_in_for("numpy.correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _convolved(a, v, mode, is_correlation=True)


@stands_in_for("scipy.signal.convolve")
def signal_convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return _convolved(in1, in2, mode, keeps_first_length=mode == "same")


@stands_in_for("scipy.signal.correlate")
def signal_correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return _convolved(in1, in2, mode, is_correlation=True, keeps_first_length=mode == "same")
