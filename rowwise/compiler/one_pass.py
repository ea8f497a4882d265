"""A variance in one read of the row: its deviations are summed without waiting for the mean.

Each leaf takes its few elements by Welford's method, and leaves are joined by Chan's formula. A mean is kept as two
floats, so nothing is lost by rounding it, however large the row's offset.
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
    offset: Term  # Of their mean from the origin.
    squares: Term  # Of their deviations from that mean.

    def with_element(self, x: Term) -> "Moments":
        size, origin = self.size + 1, where(self.size.equals(0), x, self.origin)
        step = x - origin - self.offset
        offset = step.op("fma", 1 / size, self.offset)
        return Moments(size, origin, offset, step.op("fma", x - origin - offset, self.squares))

    def joined(self, other: "Moments") -> "Moments":
        size, step = self.size + other.size, other.origin - self.origin + (other.offset - self.offset)
        move = step * (other.size / where(size < 1, 1, size))
        origin = self.origin + (self.offset + move)
        squares = step.op("fma", move * self.size, self.squares + other.squares)
        return Moments(size, origin, self.origin - origin + self.offset + move, squares)

    def sums_about(self, centre: Term) -> tuple[Term, Term]:
        """Of the deviations from `centre`, and of their squares. Two passes would make no NaN of an overflow."""
        step = self.origin - centre + self.offset
        squares = step.op("fma", step * self.size, self.squares)
        return step * self.size, where(squares.op("overflowed"), math.inf, squares)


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
                return _folded(Term(x), extent).sums_about(Term(mean))[number].node
    return node


def _folded(x: Term, extent: Extent) -> Moments:
    fields = range(len(Moments._fields))
    state, other = (Moments(*(Term(side(at, x.node.dtype)) for at in fields)) for side in (ir.State, ir.Other))
    join, updates = (tuple(each.node for each in terms) for terms in (state.joined(other), state.with_element(x)))
    monoid = ir.Monoid(None, (x.like(0).node,) * len(fields), join)
    return Moments(*map(Term, ir.fields_of(ir.Fold(monoid, extent, x.node, updates))))
