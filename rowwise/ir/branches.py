"""Branches: loops of at most one round, which a block skips unless one of its rows takes them.

A target runs one as any loop. All have the same label until they are scheduled, so that equal ones are the same node.
"""

from collections.abc import Callable, Iterable, Sequence

from .. import ir
from . import Node
from .loops import Labels, carried

BRANCH = -1


def branch(
    condition: Node, operands: Sequence[Node], taken: Callable[..., Sequence[Node]], otherwise: Sequence[Node]
) -> list[Node]:
    """`taken(*operands) if condition else otherwise`, all per row. What does not depend on an operand is not skipped.

    `taken` may hold folds, but no other branch.
    """
    given = [ir.Carried(BRANCH, number, each.dtype) for number, each in enumerate(operands)]
    initial, is_first = (*operands, *otherwise), ir.apply("less", ir.Round(BRANCH), ir.constant(1, "int64"))
    guard = ir.apply("bitwise_and", is_first, condition)
    loop = ir.Loop(BRANCH, initial, guard, (*given, *taken(*given)), (None,) * len(initial))
    return [ir.Final(loop, number) for number in range(len(operands), len(initial))]


def without_branches(roots: Iterable[Node]) -> list[Node]:
    """Both arms are computed for every row. An operand that is chosen by the same condition waits for nothing."""
    labels, arms = Labels(), dict[Node, list[Node]]()

    def flatten(node: Node) -> Node:
        match node:
            case ir.Loop(label, initial, ir.Apply(_, [_, condition]), updates) if label == BRANCH:
                chosen = (
                    each.args[1] if each.args[:1] == (condition,) and ir.op_of(each) == "where" else each
                    for each in initial
                )
                given = {carried(node, number): each for number, each in enumerate(chosen)}
                pairs = zip(labels.substituted(updates, label, given), initial, strict=True)
                arms[node] = [ir.apply("where", condition, *pair) for pair in pairs]
            case ir.Final(loop, number) if loop in arms:
                return arms[loop][number]
        return node

    return ir.rewrite(roots, flatten)
