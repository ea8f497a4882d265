"""Fusing the products of a dot product, a variance or a norm with their additions.

Only those functions fold with the monoids named here, so nothing touches a formula of the user's own. It happens as a
program is scheduled: gradients and the other rewrites see plain sums, and every grain of step sees the same `fma`.
"""

from .. import ir
from ..ir import Node


def contracted(node: Node) -> Node:
    if isinstance(node, ir.Fold) and node.monoid.name in ("dot", "deviations"):
        return ir.Fold(node.monoid, node.extent, node.contribution, tuple(map(_fused, node.updates)))
    return node


def _fused(update: Node) -> Node:
    match update:
        case ir.Apply("add", [ir.State() as total, ir.Apply("multiply", [a, b])]):
            return ir.apply("fma", a, b, total)
    return update
