"""Guards: the per-row bools that say which rows take a path, or hold one option of a choice."""

from collections.abc import Iterable
from functools import reduce

from ... import ir
from ...ir import Node
from ..build import FALSE, TRUE, op

# A truth table has a bit for each case of its conditions. Past these, a guard is taken to be possible.
_MOST_CONDITIONS = 12
_MOST_NODES = 80

_CONNECTIVES = ("bitwise_and", "bitwise_or", "invert")


def negated(guard: Node) -> Node:
    return op("invert", guard)


def both(first: Node, second: Node) -> Node:
    if first is second:
        return first
    return FALSE if negated(second) is first else op("bitwise_and", first, second)


def either(first: Node, second: Node) -> Node:
    if first is second:
        return first
    return TRUE if negated(second) is first else op("bitwise_or", first, second)


def any_of(guards: Iterable[Node]) -> Node:
    return reduce(either, guards, FALSE)


def implies(guard: Node, other: Node) -> bool:
    """Only if that is sure."""
    return guard is other or other is TRUE or not is_possible(both(guard, negated(other)))


def is_possible(guard: Node) -> bool:
    """False only if logic alone rules it out."""
    if ir.op_of(guard) not in _CONNECTIVES:
        return guard is not FALSE
    opened: list[Node] = []

    def parts(node: Node) -> tuple[Node, ...]:
        if ir.op_of(node) == "not_equal":
            return (negated(node),)
        if ir.op_of(node) in _CONNECTIVES and len(opened) < _MOST_NODES:
            opened.append(node)
            return node.args
        return ()

    nodes = ir.walk([guard], parts)
    inner = set(opened)
    conditions = [node for node in nodes if node not in inner and ir.op_of(node) != "not_equal"]
    if len(conditions) > _MOST_CONDITIONS:
        return True
    always = (1 << (1 << len(conditions))) - 1
    tables = {node: always // ((1 << (1 << number)) + 1) for number, node in enumerate(conditions)}
    for node in nodes:
        if ir.op_of(node) == "not_equal":
            tables[node] = always ^ tables[negated(node)]
        elif node in inner:
            first, last = tables[node.args[0]], tables[node.args[-1]]
            by_op = {"bitwise_and": first & last, "bitwise_or": first | last, "invert": always ^ first}
            tables[node] = by_op[str(ir.op_of(node))]
    return tables[guard] != 0
