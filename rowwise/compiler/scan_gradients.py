"""The gradient of a scan of any monoid.

Each column's state is `join(before, element)`. So the gradient of the states is a linear recurrence in the opposite
direction, whose factors are the join's slopes in `before`. Its slopes in `element` then give the elements' gradient.
"""

from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from operator import add

from .. import ir
from ..ir import Node
from ..ir.columns import Span, fixed_map
from ..ir.dtypes import FLOATS
from ..ir.extent import Assumptions, size_of
from ..ir.reindex import read_at
from ..ir.scans import recurrence, scaled, scanned
from .derivatives import RULES, times
from .terms import Term, where

_ONE, _ZERO = (Term(ir.constant(each, "float64")) for each in (1, 0))


def _slopes(root: Node) -> dict[Node, Term]:
    """Of one field of a join, in each float that it is computed from."""
    slopes = {root: Term(ir.constant(1, root.dtype))}
    for node in reversed(ir.walk([root])):
        if node in slopes and isinstance(node, ir.Apply):
            for operand, rule in zip(node.args, RULES[node.op], strict=True):
                if rule and operand.dtype in FLOATS:
                    slope = rule(slopes[node], *map(Term, (node, *node.args))).to(operand.dtype)
                    slopes[operand] = slopes[operand] + slope if operand in slopes else slope
    return slopes


def through_scan(
    node: ir.Scan, gradients: Mapping[int, Term], index: Term, assumptions: Assumptions
) -> Iterator[tuple[Node, Term]]:
    extent, against = node.extent, not node.reverse
    if node.monoid.name == "sum":
        yield node.elements[0], Term(scanned("sum", gradients[0].to("float64").node, extent, against, node.period))
        return
    size, step = size_of(extent, assumptions.length), -1 if node.reverse else 1

    def shifted(row: Term, by: int) -> Term:
        columns = fixed_map([Span(max(-by, 0), size - max(by, 0), max(by, 0), 1)], 0)
        return Term(read_at(row.node, columns, assumptions)) if columns else row

    def is_edge(is_last: bool) -> Term:
        at_end = index.equals(size - 1 if is_last else 0)
        at_cut = index.op("remainder", node.period or 1).equals((node.period - 1) * is_last)
        return at_end.op("bitwise_or", at_cut) if node.period else at_end

    before, new = (
        [side(at, each.dtype) for at, each in enumerate(node.elements)] for side in (ir.State, ir.Other)[::step]
    )
    given: dict[Node, Node] = dict(zip(new, node.elements, strict=True))
    given |= {field: shifted(Term(ir.Produced(node, at)), -step).node for at, field in enumerate(before)}
    slopes = {at: _slopes(join) for at, join in enumerate(node.monoid.join) if join.dtype in FLOATS}

    def slope(field: int, source: Node) -> Term:
        found = slopes[field].get(source)
        return Term(ir.rewrite([found.node], done=given)[0]).to("float64") if found else _ZERO

    live = list(gradients)
    for field in live:  # It grows.
        live += [at for at, each in enumerate(before) if each in slopes[field] and at not in live]
    factors = [[where(is_edge(against), 0, shifted(slope(f, before[p]), step)) for f in live] for p in live]
    terms = [gradients[field].to("float64") if field in gradients else _ZERO for field in live]
    totals = _solved(factors, terms, node)
    for at, element in enumerate(node.elements):
        if parts := [
            times(total, slope(f, new[at])) for f, total in zip(live, totals, strict=True) if new[at] in slopes[f]
        ]:
            alone = totals[live.index(at)] if at in live else _ZERO
            yield element, where(is_edge(node.reverse), alone, reduce(add, parts))


def _solved(factors: list[list[Term]], terms: list[Term], node: ir.Scan) -> list[Term]:
    """`y = factors @ (y of the column before) + terms`, going against the scan."""
    size, reverse = len(terms), not node.reverse
    if size == 1:
        return [Term(recurrence(factors[0][0].node, terms[0].node, node.extent, reverse))]
    earlier, later = (ir.Other, ir.State) if reverse else (ir.State, ir.Other)
    places = list(product(range(size), range(size + 1)))  # A matrix, with the terms as its last column.

    def joined(row: int, column: int) -> Node:
        def entry(side: type, *place: int) -> Node:
            found: Node = side(places.index(place), "float64")  # type: ignore[arg-type]
            return found

        parts = [Term(scaled(entry(later, row, k), entry(earlier, k, column))) for k in range(size)]
        return reduce(add, parts + [Term(entry(later, row, column))] * (column == size)).node

    identity = tuple((_ONE if row == column else _ZERO).node for row, column in places)
    elements = tuple([*factors[row], terms[row]][column].node for row, column in places)
    scan = ir.Scan(
        ir.Monoid(None, identity, tuple(joined(*each) for each in places)), node.extent, elements, reverse, 0
    )
    return [Term(ir.Produced(scan, places.index((row, size)))) for row in range(size)]
