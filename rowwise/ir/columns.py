"""Column maps: the static rearrangements of a row that slices, `roll` and `concatenate` make.

Maps compose into maps and have one canonical form, so a body that rolls a row many times stays small.
"""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from .extent import Assumptions, Extent, size_of

E = TypeVar("E", bound=Extent, covariant=True)


class Span(NamedTuple, Generic[E]):
    """Columns `start` up to `stop` read the source at `source`, `source + step`, and so on."""

    start: E
    stop: E
    source: E
    step: int


# Ordered and disjoint. A column that no span covers may read as anything; the IR never uses its value.
ColumnMap = tuple[Span[Extent], ...]
FixedMap = tuple[Span[int], ...]  # For one row length.


def fixed_map(spans: Iterable[Span[Extent]], length: int) -> FixedMap:
    """The canonical map where the primary's rows have this length."""
    sized = (Span(*(size_of(each, length) for each in span)) for span in spans)
    return _merged(sorted(span for span in sized if span.stop > span.start))


def edges_of(maps: Iterable[ColumnMap], length: int, columns: int) -> list[int]:
    """From 0 to `columns`, where any of the maps jumps."""
    spans = (span for each in maps for span in fixed_map(each, length))
    return sorted({0, columns, *(min(edge, columns) for span in spans for edge in (span.start, span.stop))})


def column_map(spans: Iterable[Span[Extent]], assumptions: Assumptions) -> ColumnMap:
    """The canonical map of disjoint spans: ordered, none empty, and neighbours merged where they continue."""
    kept = []
    for start, stop, source, step in spans:
        span = Span(assumptions.simplified(start), assumptions.simplified(stop), assumptions.simplified(source), step)
        is_empty = size_of(span.stop - span.start, assumptions.length) <= 0
        assumptions.assume_at_least(*((span.start, span.stop) if is_empty else (span.stop, span.start)))
        kept += [] if is_empty else [span]
    return _merged(sorted(kept, key=lambda span: size_of(span.start, assumptions.length)))


def _merged(spans: list[Span[Any]]) -> tuple[Span[Any], ...]:
    merged: list[Span[Any]] = []
    for span in spans:
        if span.stop - span.start == 1:
            span = span._replace(step=1)
        if merged and _continues(merged[-1], span):
            merged[-1] = merged[-1]._replace(stop=span.stop)
        else:
            merged.append(span)
    return tuple(merged)


def _continues(left: Span[Extent], right: Span[Extent]) -> bool:
    next_source = left.source + (left.stop - left.start) * left.step
    return (left.stop, next_source, left.step) == (right.start, right.source, right.step)


def shift_of(columns: ColumnMap, extent: Extent) -> Extent | None:
    """How far along a map moves, if that is all it does to a row of this extent."""
    match columns:
        case [Span(0, stop, source, 1)] if stop == extent:
            return source
    return None


def compose(inner: ColumnMap, outer: ColumnMap, assumptions: Assumptions) -> ColumnMap:
    """The map that reads `inner` at the columns that `outer` names."""
    return column_map((_through(first, second, assumptions) for second in outer for first in inner), assumptions)


def _through(inner: Span[Extent], outer: Span[Extent], assumptions: Assumptions) -> Span[Extent]:
    """The part of `outer` that lands within `inner`, with `inner`'s sources. It may be empty."""
    before, after = outer.source - inner.start, inner.stop - 1 - outer.source
    if outer.step < 0:
        before, after = after, before
    first = assumptions.most(-(before // abs(outer.step)), 0)
    stop = assumptions.least(after // abs(outer.step) + 1, outer.stop - outer.start)
    source = inner.source + (outer.source + first * outer.step - inner.start) * inner.step
    return Span(outer.start + first, outer.start + stop, source, inner.step * outer.step)
