"""A variance in one read of the row: its deviations are summed without waiting for the mean.

Each leaf measures its few elements from the first of them. A join moves both sides' sums to their common mean, as in
Chan's formula, and the last are moved to the mean that the body has found meanwhile. Each state keeps the sum of its
deviations too, so nothing is lost by rounding a mean, however large the row's offset.
"""

import math
from typing import NamedTuple

from .. import ir
from ..ir import Level, Node
from ..ir.extent import Extent
from ..ir.program import Program
from .terms import Term, where


class Moments(NamedTuple):
    size: Term  # The number of elements, as a float.
    origin: Term
    drift: Term  # The sum of their deviations from the origin.
    squares: Term

    def moved_to(self, origin: Term) -> "Moments":
        step = self.origin - origin
        drift = self.size.op("fma", step, self.drift)
        return Moments(self.size, origin, drift, step.op("fma", self.drift + drift, self.squares))

    def with_element(self, x: Term) -> "Moments":
        origin = where(self.size.equals(0), x, self.origin)
        deviation = x - origin
        return Moments(self.size + 1, origin, self.drift + deviation, deviation.op("fma", deviation, self.squares))

    def joined(self, other: "Moments") -> "Moments":
        size = self.size + other.size
        drift = other.size.op("fma", other.origin - self.origin, self.drift + other.drift)
        mean = self.origin + drift / where(size < 1, 1, size)
        left, right = self.moved_to(mean), other.moved_to(mean)
        return Moments(size, mean, left.drift + right.drift, left.squares + right.squares)


def with_variances_in_one_pass(program: Program) -> Program:
    return program.derive("variances in one pass", lambda: _rewritten(program)) or program


def _rewritten(program: Program) -> Program | None:
    if not any(isinstance(node, ir.Fold) and node.monoid.name == "deviations" for node in ir.walk(program.roots)):
        return None
    return program.with_roots(ir.rewrite(ir.without_surrogates(program.roots), _in_one_pass))


def _in_one_pass(node: Node) -> Node:
    """Not for masked deviations, whose arithmetic would take as long as a second read."""
    match node:
        case ir.Field(ir.Fold(monoid, extent, ir.Apply("subtract", [x, mean])), number):
            if monoid.name == "deviations" and mean.level <= Level.ROW:
                moments = _folded(Term(x), extent).moved_to(Term(mean))
                # Two passes would make no NaN of an overflow.
                squares = where(moments.squares.op("overflowed"), math.inf, moments.squares)
                return (moments.drift, squares)[number].node
    return node


def _folded(x: Term, extent: Extent) -> Moments:
    fields = range(len(Moments._fields))
    state, other = (Moments(*(Term(side(at, x.node.dtype)) for at in fields)) for side in (ir.State, ir.Other))
    join, updates = (tuple(each.node for each in terms) for terms in (state.joined(other), state.with_element(x)))
    monoid = ir.Monoid(None, (x.like(0).node,) * len(fields), join)
    return Moments(*map(Term, ir.fields_of(ir.Fold(monoid, extent, x.node, updates))))
