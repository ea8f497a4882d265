"""Extents: numbers of columns, which may depend on the length of the primary's rows.

`x[1:]` has the extent `n - 1`, so one trace serves every `n`, provided that `n >= 1`. Arithmetic on extents is exact.
Comparing two needs an example of `n`, and leaves an assumption behind: `Assumptions` collects those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

# Strided slices of strided slices need ever more assumptions. Past this many, a trace serves its own length alone.
MOST_ASSUMED = 16


class Quotient(NamedTuple):
    """Rounded down."""

    dividend: "Expression"
    divisor: int


@dataclass(frozen=True)
class Expression:
    """`offset`, plus a multiple of each term. The term None is the primary's length. Equal forms compare equal."""

    terms: tuple[tuple[Quotient | None, int], ...]
    offset: int

    def __add__(self, other: "Extent") -> "Extent":
        if isinstance(other, int):
            return Expression(self.terms, self.offset + other)
        terms = dict(self.terms)
        for term, times in other.terms:
            terms[term] = terms.get(term, 0) + times
        return _sum(terms, self.offset + other.offset)

    def __mul__(self, factor: int) -> "Extent":
        return _sum({term: times * factor for term, times in self.terms}, self.offset * factor)

    def __floordiv__(self, divisor: int) -> "Extent":
        """The divisor is positive. Whatever it divides exactly is taken out of the quotient."""
        if divisor == 1:
            return self
        exact = _sum({term: times // divisor for term, times in self.terms}, self.offset // divisor)
        rest = _sum({term: times % divisor for term, times in self.terms}, self.offset % divisor)
        return exact if isinstance(rest, int) else _sum({Quotient(rest, divisor): 1}, 0) + exact

    def __neg__(self) -> "Extent":
        return self * -1

    def __sub__(self, other: "Extent") -> "Extent":
        return self + -other

    def __rsub__(self, other: int) -> "Extent":
        return -self + other

    __radd__ = __add__

    def __repr__(self) -> str:
        return spelled(self, "n")


Extent: TypeAlias = int | Expression

PRIMARY = Expression(((None, 1),), 0)


def _sum(terms: Mapping[Quotient | None, int], offset: int) -> Extent:
    kept = [pair for pair in terms.items() if pair[1]]
    return Expression(tuple(sorted(kept, key=repr) if len(kept) > 1 else kept), offset) if kept else offset


def size_of(extent: Extent, length: int) -> int:
    """The extent, where the primary's rows have this length."""
    if isinstance(extent, int):
        return extent
    size = extent.offset
    for term, times in extent.terms:
        size += times * (length if term is None else size_of(term.dividend, length) // term.divisor)
    return size


def spelled(extent: Extent, length: str) -> str:
    """As C, in terms of the variable `length`. No dividend is negative, so C's division rounds the right way."""
    if isinstance(extent, int):
        return str(extent)
    parts = []
    for term, times in extent.terms:
        text = length if term is None else f"({spelled(term.dividend, length)}) / {term.divisor}"
        parts.append(text if times == 1 else f"{text} * {times}")
    return " + ".join(parts + [str(extent.offset)] * bool(extent.offset)).replace("+ -", "- ")


@dataclass(frozen=True)
class Lengths:
    """The row lengths that a program serves: those of a range, for which none of `others` is negative."""

    shortest: int = 0
    longest: int = 2**63
    others: frozenset[Expression] = frozenset()

    def __contains__(self, length: int) -> bool:
        return self.shortest <= length <= self.longest and all(size_of(each, length) >= 0 for each in self.others)

    def where(self, not_negative: Expression) -> "Lengths":
        match not_negative.terms:
            case [(None, times)] if times > 0:
                return Lengths(max(self.shortest, -(not_negative.offset // times)), self.longest, self.others)
            case [(None, times)]:
                return Lengths(self.shortest, min(self.longest, not_negative.offset // -times), self.others)
        return Lengths(self.shortest, self.longest, self.others | {not_negative})


class Assumptions:
    """Answers questions about extents as they are for one length, and narrows `lengths` to those that agree."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.lengths = Lengths()

    def assume_at_least(self, larger: Extent, smaller: Extent) -> None:
        if not self.is_tied and isinstance(difference := larger - smaller, Expression):
            self.lengths = self.lengths.where(difference)
            if len(self.lengths.others) > MOST_ASSUMED:
                self.fixed(PRIMARY)

    @property
    def is_tied(self) -> bool:
        return self.lengths.shortest == self.lengths.longest

    def simplified(self, extent: Extent) -> Extent:
        """Once only one length is left, a number will do for an extent with quotients, which would go on nesting."""
        has_quotients = isinstance(extent, Expression) and any(term for term, _ in extent.terms)
        return size_of(extent, self.length) if has_quotients and self.is_tied else extent

    def is_less(self, first: Extent, second: Extent) -> bool:
        is_less = size_of(first - second, self.length) < 0
        self.assume_at_least(*((second, first + 1) if is_less else (first, second)))
        return is_less

    def are_equal(self, first: Extent, second: Extent) -> bool:
        return first == second or not (self.is_less(first, second) or self.is_less(second, first))

    def in_order(self, first: Extent, second: Extent) -> tuple[Extent, Extent]:
        """The smaller, then the larger. Two that are equal here are ordered as they are for longer rows."""
        difference, much_longer = first - second, 2 * self.length + 2**20
        if (size_of(difference, self.length), size_of(difference, much_longer)) > (0, 0):
            first, second = second, first
        # A trace for shorter rows must not serve the tie too, or its extents would depend on which call came first.
        is_reversed_later = size_of(second - first, much_longer) < 0
        self.assume_at_least(second, first + int(is_reversed_later))
        return first, second

    def least(self, first: Extent, second: Extent) -> Extent:
        return self.in_order(first, second)[0]

    def most(self, first: Extent, second: Extent) -> Extent:
        return self.in_order(first, second)[1]

    def fixed(self, extent: Extent) -> int:
        """The extent as a number. Unless it is a constant, that leaves just the one length."""
        if isinstance(extent, Expression):
            self.lengths = Lengths(self.length, self.length)
        return size_of(extent, self.length)
