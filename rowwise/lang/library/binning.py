"""Putting elements into bins, and counting them."""

from typing import Any

import numpy as np

from ... import ir
from ...errors import TraceError
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ...ir.extent import Extent
from ..monoids import as_dtype
from ..operands import name_of, tape_of
from ..promotion import is_float, is_integer
from ..selections import first, is_selection, padded
from ..slopes import stop_gradient
from ..stand_ins import stands_in_for
from ..values import Row
from .arguments import all_traced, double, fail_if, float_dtype, is_shorter, paired, refuse, rows, size_of, static
from .numerical import interval_of, linspace

# With no `minlength`, np.bincount has room for this many labels, or for as many as the row has elements.
LABELS = 256
# Up to this many, comparing with each of np.isin's values is quicker than a search.
_FEW = 32


def _totals(bins: Any, weights: Any, size: Extent) -> Any:
    """For each of `size` bins, the count or the weight of its elements. Those of no such bin are left out."""
    tape = bins._tape
    values = np.ones_like(bins, tape.index_dtype) if weights is None else weights
    values = as_dtype(values, COMPUTE_DTYPE_OF[name_of(values)])
    scatter = ir.Scatter(values._node, padded(as_dtype(bins, "int64"), -1)._node, bins._bound, size, "add")
    totals = Row(tape, ir.Produced(scatter, 0), name_of(values), extent=size)
    return as_dtype(totals, "int64" if weights is None else name_of(weights))


@stands_in_for("numpy.bincount")
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    minlength = static(minlength, "minlength")
    labels, weights = paired(x, weights)
    weights = None if weights is None else double(weights)
    fail_if(is_float(name_of(labels)), TypeError, "np.bincount counts integers: convert them with .astype(int)")
    fail_if(minlength < 0, ValueError, "minlength cannot be negative")
    if not tape_of(x):
        return _totals(labels, weights, len(np.bincount(x, minlength=minlength)))
    labels = as_dtype(labels, "int64")
    fail_if(labels < 0, ValueError, "np.bincount cannot count a negative number")
    room = int(minlength) or labels._tape.assumptions.most(labels._bound, LABELS)
    totals, needed = _totals(labels, weights, room), np.max(labels, initial=-1) + 1
    advice = f"in a body, np.bincount takes labels below minlength, or below {LABELS} with none: give a larger one"
    fail_if(needed > size_of(totals), TraceError, advice)
    return totals if minlength else first(totals, np.minimum(needed, size_of(totals)))


@stands_in_for("numpy.digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    side = "left" if right else "right"
    if not tape_of(bins):
        bins = np.asarray(bins)
        if np.digitize(-np.inf, bins, right=True) == 0:  # This also checks their order.
            return interval_of(x, bins, side)
        return len(bins) - interval_of(x, bins[::-1], side)
    (bins,) = rows(bins)
    rises, falls = np.any(bins[1:] > bins[:-1]), np.any(bins[1:] < bins[:-1])
    fail_if(rises & falls, ValueError, "bins must be monotonically increasing or decreasing")
    found = interval_of(x, np.where(falls, bins[::-1], bins), side)
    return np.where(falls, size_of(bins) - found, found)


def _even_edges(a: Any, count: int, limits: Any) -> Any:
    fail_if(not is_integer(name_of(count)), TypeError, "bins must be a whole number, or the edges of the bins")
    fail_if(count < 1, ValueError, "there must be at least one bin")
    if limits is None:
        values, is_empty = as_dtype(a, float_dtype(a)), is_shorter(a, 1)
        low, high = np.min(values, initial=np.inf), np.max(values, initial=-np.inf)
        low, high = np.where(is_empty, 0, low), np.where(is_empty, 1, high)
    else:
        low, high = all_traced(*limits, a)[:2]
        fail_if(low > high, ValueError, "a histogram's range cannot end below its start")
    fail_if(~(np.isfinite(low) & np.isfinite(high)), ValueError, "a histogram's range must be finite")
    margin = as_dtype(low == high, float_dtype(low, high)) / 2
    edges = linspace(low - margin, high + margin, count + 1, dtype=float_dtype(a, *(() if limits is None else limits)))
    fail_if(edges[:-1] >= edges[1:], ValueError, "the range of the data is too narrow for this many bins")
    return edges


@stands_in_for("numpy.histogram_bin_edges")
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    refuse("np.histogram", bins=isinstance(bins, str))
    if not isinstance(bins, list | tuple) and not np.ndim(bins):
        return _even_edges(rows(a, weights, *(() if range is None else range))[0], static(bins, "bins"), range)
    edges = rows(bins)[0] if tape_of(bins) else np.asarray(bins)
    fail_if(edges[:-1] > edges[1:], ValueError, "the edges of the bins must not fall")
    return edges


@stands_in_for("numpy.histogram")
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> tuple[Any, Any]:
    edges = histogram_bin_edges(a, bins, range, weights)
    a, weights = paired(rows(a, edges, weights)[0], weights)
    lower = rows(edges, a)[0][:-1]
    refuse("np.histogram", bins=is_selection(lower))
    # The last bin includes its upper edge.
    found = np.where(a <= edges[-1], interval_of(stop_gradient(a), edges[:-1], "right") - 1, -1)
    totals = _totals(found, weights, lower._extent)
    return totals / double(np.diff(edges)) / np.sum(totals) if density else totals, edges


@stands_in_for("numpy.isin")
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    refuse("np.isin", test_elements=isinstance(test_elements, set | frozenset | dict))
    if not tape_of(test_elements):
        test_elements = np.unique(test_elements)
    element, tests = all_traced(element, test_elements)
    (tests,) = rows(tests)
    found: Any = np.zeros_like(element, bool)
    if not element.ndim:
        found = np.any(tests == element)
    elif not tape_of(test_elements) and len(test_elements) <= _FEW:
        for value in test_elements:
            found = found | (element == value)
    else:
        tests = np.sort(tests)
        found = np.searchsorted(tests, element, "right") > np.searchsorted(tests, element, "left")
        found = found & ~np.isnan(element)
    return ~found if invert else found
