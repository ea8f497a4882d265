"""Simplifying loops: the values that only count their rounds, and those that nothing reads."""

from collections.abc import Sequence

from .. import ir
from . import Level, Node
from .branches import BRANCH
from .extent import Extent
from .loops import Labels, carried


def _static(node: Node) -> Extent | None:
    return node.value if isinstance(node, ir.Constant) else node.extent if isinstance(node, ir.Length) else None


def _plus(first: Node, second: Node) -> Node:
    one, other = _static(first), _static(second)
    if one is not None and other is not None:
        return ir.length(one + other)
    return second if one == 0 else first if other == 0 else ir.apply("add", first, second)


def _times(first: Node, second: Node) -> Node:
    one, other = _static(first), _static(second)
    if isinstance(one, int) and other is not None:
        return ir.length(other * one)
    if isinstance(other, int) and one is not None:
        return ir.length(one * other)
    return second if one == 1 else ir.apply("multiply", first, second)


def _steps(loop: ir.Loop) -> dict[int, Node]:
    """What each int64 grows by, if that is the same in every round."""
    steps = {}
    for number, update in enumerate(loop.updates):
        step = ir.constant(0, "int64")
        while ir.op_of(update) in ("add", "subtract") and update.dtype == "int64":
            rest, term = update.args
            if term.level > Level.UNIFORM or (isinstance(term, ir.Constant) and abs(term.value) >= 2**20):
                break
            step = _plus(step, term if ir.op_of(update) == "add" else _times(ir.constant(-1, "int64"), term))
            update = rest
        if update is carried(loop, number) and update.dtype == "int64" and loop.extents[number] is None:
            steps[number] = step
    return steps


def closed_forms(loop: ir.Loop, rounds: Node) -> dict[int, Node]:
    """What its counters come to after so many rounds."""
    return {number: _plus(loop.initial[number], _times(step, rounds)) for number, step in _steps(loop).items()}


def with_counters(loop: ir.Loop) -> ir.Loop:
    """Reads each counter from the number of the round, on which all rows agree."""
    values = {carried(loop, number): value for number, value in closed_forms(loop, ir.Round(loop.label)).items()}
    condition, *updates = Labels().substituted([loop.condition, *loop.updates], loop.label, values)
    return ir.Loop(loop.label, loop.initial, condition, tuple(updates), loop.extents)


def without_idle_values(roots: Sequence[Node]) -> list[Node]:
    """Each loop carries only what the roots need. No two loops may share a label."""
    loops = {node.label: node for node in ir.walk(roots) if isinstance(node, ir.Loop) and node.label != BRANCH}
    needed: dict[int, set[int]] = {label: set() for label in loops}

    def value_of(node: Node) -> tuple[int, int] | None:
        match node:
            case ir.Carried(label, number) | ir.CarriedRow(label, number) if label in loops:
                return label, number
            case ir.Final(ir.Loop(label), number) | ir.Produced(ir.Loop(label), number) if label in loops:
                return label, number
        return None

    def sources(node: Node) -> tuple[Node, ...]:
        if (value := value_of(node)) is None:
            return node.args
        loop, number = loops[value[0]], value[1]
        needed[loop.label].add(number)
        return loop.condition, loop.initial[number], loop.updates[number]

    ir.walk(roots, sources)
    kept = {label: sorted(numbers) for label, numbers in needed.items()}

    def pruned(node: Node) -> Node:
        if isinstance(node, ir.Loop) and node.label in loops:
            initial, updates, extents = (
                tuple(each[number] for number in kept[node.label])
                for each in (node.initial, node.updates, node.extents)
            )
            return ir.Loop(node.label, initial, node.condition, updates, extents)  # type: ignore[arg-type]
        value = value_of(node)
        is_kept = value is not None and value[1] in needed[value[0]]
        return ir.with_fields(node, number=kept[value[0]].index(value[1])) if value and is_kept else node

    return ir.rewrite(roots, pruned) if loops else list(roots)
