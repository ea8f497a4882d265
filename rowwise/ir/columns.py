"""Column maps: the static rearrangements of a row that slices, `roll` and `concatenate` make.

Maps compose into maps and have one canonical form, so a body that rolls a row many times stays small.
"""

from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """Columns `start` up to `stop` read the source at `source`, `source + step`, and so on."""

    start: int
    stop: int
    source: int
    step: int


# Ordered and disjoint. A column that no span covers reads as zero; the IR never uses its value.
ColumnMap = tuple[Span, ...]


def column_map(spans: Iterable[Span]) -> ColumnMap:
    """The canonical map of disjoint spans: ordered, none empty, and neighbours merged where they continue."""
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.stop > span.start):
        if span.stop - span.start == 1:
            span = span._replace(step=1)
        if merged and _continues(merged[-1], span):
            merged[-1] = merged[-1]._replace(stop=span.stop)
        else:
            merged.append(span)
    return tuple(merged)


def _continues(left: Span, right: Span) -> bool:
    next_source = left.source + (left.stop - left.start) * left.step
    return (left.stop, next_source, left.step) == (right.start, right.source, right.step)


def compose(inner: ColumnMap | None, outer: ColumnMap) -> ColumnMap:
    """The map that reads `inner` at the columns that `outer` names. None is the identity."""
    if inner is None:
        return outer
    return column_map(_through(first, second) for second in outer for first in inner)


def _through(inner: Span, outer: Span) -> Span:
    """The part of `outer` that lands within `inner`, with `inner`'s sources. It may be empty."""
    count = outer.stop - outer.start
    if outer.step > 0:
        first, last = -((outer.source - inner.start) // outer.step), (inner.stop - 1 - outer.source) // outer.step
    elif outer.step < 0:
        first, last = -((inner.stop - 1 - outer.source) // -outer.step), (outer.source - inner.start) // -outer.step
    else:
        first, last = 0, count if inner.start <= outer.source < inner.stop else -1
    first, last = max(first, 0), min(last, count - 1)
    source = inner.source + (outer.source + first * outer.step - inner.start) * inner.step
    return Span(outer.start + first, outer.start + last + 1, source, inner.step * outer.step)
