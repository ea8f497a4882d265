"""Fitting a program's producers to the steps that the CPU has for them."""

from itertools import count

from ... import ir
from ...compiler.sorts import with_sorts_hinted
from ...ir import Node
from ...ir.extent import Extent
from ...ir.program import Program
from ...ir.scans import recurrence
from ...ir.stores import Store, with_element
from . import scan


def prepared(program: Program) -> Program:
    return program.derive("for the cpu", lambda: _prepared(program)) or program


def _prepared(program: Program) -> Program | None:
    nodes = ir.walk(program.roots)
    if not any(isinstance(node, ir.Sort) or _lacks_step(node) or _is_product_of_factors(node) for node in nodes):
        return None
    labels = count(max([0, *(node.label for node in nodes if isinstance(node, ir.Loop))]) + 1)

    def with_steps(node: Node) -> Node:
        if isinstance(node, ir.Scan) and _lacks_step(node):
            return _as_loop(node, next(labels))
        return _as_recurrence(node.args[0]) if _is_product_of_factors(node) else node

    roots = ir.rewrite(ir.without_surrogates(program.roots), with_steps)
    return program.with_roots(with_sorts_hinted(roots))


def _lacks_step(node: Node) -> bool:
    return isinstance(node, ir.Scan) and not scan.has_step(node)


def _is_product_of_factors(node: Node) -> bool:
    """An affine scan's step stores only its other row."""
    match node:
        case ir.Produced(ir.Scan(monoid), 0):
            return monoid.name == "affine"
    return False


def _as_recurrence(node: Node) -> Node:
    assert isinstance(node, ir.Scan)
    factors, start = node.elements[0], ir.length(node.extent - 1 if node.reverse else 0)
    terms = ir.apply("where", ir.apply("equal", ir.Index("int64"), start), factors, ir.constant(0, "float64"))
    return recurrence(factors, terms, node.extent, node.reverse)


def _as_loop(node: ir.Scan, label: int) -> Node:
    """One column a round, with lanes across rows. It carries the rows first, so they keep their numbers."""
    size, count = ir.length(node.extent), len(node.elements)
    column: Node = ir.Round(label)
    if node.reverse:
        column = ir.apply("subtract", ir.length(node.extent - 1), column)
    is_first = ir.apply("equal", ir.Round(label), ir.constant(0, "int64"))
    if node.period:
        place = ir.apply("remainder", column, ir.constant(node.period, "int64"))
        edge = ir.constant(node.period - 1 if node.reverse else 0, "int64")
        is_first = ir.apply("bitwise_or", is_first, ir.apply("equal", place, edge))

    states: list[Node] = [ir.Carried(label, count + number, each.dtype) for number, each in enumerate(node.elements)]
    elements: list[Node] = [ir.Gather(_in_memory(each, node.extent), column) for each in node.elements]
    sides = zip((ir.State, ir.Other), (elements, states) if node.reverse else (states, elements), strict=True)
    given = {side(number, each.dtype): each for side, fields in sides for number, each in enumerate(fields)}
    joined = ir.rewrite(node.monoid.join, done=given)  # type: ignore[arg-type]
    updates = [ir.apply("where", is_first, *pair) for pair in zip(elements, joined, strict=True)]
    rows = [
        with_element(ir.CarriedRow(label, at, each.dtype, node.extent), Store(column, each, _TRUE), "int64")
        for at, each in enumerate(updates)
    ]
    extents = (node.extent,) * count + (None,) * count
    return ir.Loop(label, node.monoid.identity * 2, ir.apply("less", ir.Round(label), size), (*rows, *updates), extents)


_TRUE = ir.constant(True, "bool")


def _in_memory(row: Node, extent: Extent) -> ir.InMemory:
    return row if isinstance(row, ir.Load | ir.Produced | ir.Buffer) else ir.Buffer(row, extent, False)
