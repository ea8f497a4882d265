"""Updates for the folds that find an extreme, in fewer vector instructions than their monoids spell them with."""

from ... import ir
from ...ir import Node
from ...ir.dtypes import FLOATS, lane_bytes


def quick_updates(fold: ir.Fold) -> tuple[Node, ...]:
    name, x = fold.monoid.name, fold.contribution
    if x.dtype not in FLOATS:
        return fold.updates
    best = ir.State(0, x.dtype)
    match name, fold.updates:
        case "shift", _:  # A NaN reaches the results by way of its own term.
            return (_unless_beaten(best, x, largest=True),)
        case "nanmax" | "nanmin", _:
            return (ir.apply("where", _is_nan(x), best, _unless_beaten(x, best, name == "nanmax")),)
        case "argmax" | "argmin", [_, ir.Apply("where", [_, held, column])]:
            # Every NaN becomes the same one, so the bits of the best value change just when its column does.
            bits = f"int{8 * lane_bytes(x.dtype)}"
            number = ir.apply("reinterpret", _unless_beaten(best, x, name == "argmax"), to=bits)
            new = ir.apply("where", _is_nan(x), ir.constant(-1, bits), number)
            holds = ir.apply("equal", new, ir.apply("reinterpret", best, to=bits))
            return ir.apply("reinterpret", new, to=x.dtype), ir.apply("where", holds, held, column)
    return fold.updates


def _unless_beaten(value: Node, rival: Node, largest: bool) -> Node:
    return ir.apply("where", ir.apply("less", *((value, rival) if largest else (rival, value))), rival, value)


def _is_nan(x: Node) -> Node:
    return ir.apply("not_equal", x, x)
