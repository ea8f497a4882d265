"""What can be told of a loop without running it: which values all rows agree on, and how many rounds it can take."""

from collections.abc import Container, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from .. import ir
from . import Level, Node
from .extent import Extent

# With a larger factor, such as a hash's, a multiple of the round could wrap.
MOST_SLOPE = 2**20


def carried(loop: ir.Loop, number: int) -> Node:
    dtype, extent = loop.initial[number].dtype, loop.extents[number]
    return ir.Carried(loop.label, number, dtype) if extent is None else ir.CarriedRow(loop.label, number, dtype, extent)


class Labels(dict[Node, frozenset[int]]):
    """For any node, the loops with whose rounds it changes."""

    def __missing__(self, root: Node) -> frozenset[int]:
        for node in ir.walk([root], lambda node: () if node in self else node.args):
            if node not in self:
                own = frozenset([node.label] if isinstance(node, ir.InLoop) else ())
                found = own.union(*(self[arg] for arg in node.args))
                self[node] = found - {node.label} if isinstance(node, ir.Loop) else found
        return self[root]

    def inside(self, label: int) -> ir.Below:
        """Enters just the nodes that change with one loop."""
        return lambda node: node.args if label in self[node] else ()

    def substituted(self, roots: Iterable[Node], label: int, values: dict[Node, Node]) -> list[Node]:
        """`roots`, with these values in place of nodes that change with one loop."""
        return ir.rewrite(roots, done=dict(values), below=self.inside(label))

    def relabelled(self, loop: ir.Loop, label: int) -> ir.Loop:
        own = [ir.Round(loop.label), *(carried(loop, number) for number in range(len(loop.initial)))]
        values = {node: ir.with_fields(node, label=label) for node in own}
        condition, *updates = self.substituted([loop.condition, *loop.updates], loop.label, values)
        return ir.Loop(label, loop.initial, condition, tuple(updates), loop.extents)


def with_own_labels(roots: Sequence[Node]) -> Sequence[Node]:
    """Gives each branch a label of its own, and each copy that was made of a loop."""
    known = [node.label for node in ir.walk(roots) if isinstance(node, ir.Loop)]
    labels, unused, taken = Labels(), count(max(known, default=0) + 1), set[int]()

    def relabel(node: Node) -> Node:
        if isinstance(node, ir.Loop):
            node = labels.relabelled(node, next(unused)) if node.label < 0 or node.label in taken else node
            taken.add(node.label)
        return node

    return ir.rewrite(roots, relabel) if known else roots


def conjuncts(condition: Node, within: Container[Node] | None = None) -> list[Node]:
    """The bools that must all hold for this one to. Only those `within` are taken apart."""

    def parts(node: Node) -> tuple[Node, ...]:
        return node.args if ir.op_of(node) == "bitwise_and" and (within is None or node in within) else ()

    return [node for node in ir.walk([condition], parts) if not parts(node)]


def _per_row_operands(node: Node) -> tuple[Node, ...]:
    return node.args if isinstance(node, ir.Apply) and node.level == Level.ROW else ()


def is_agreed(value: Node) -> bool:
    """Whether all rows have the same, since it follows from uniform values and the numbers of rounds alone."""
    leaves = (node for node in ir.walk([value], _per_row_operands) if not _per_row_operands(node))
    return all(leaf.level == Level.UNIFORM or isinstance(leaf, ir.Round) for leaf in leaves)


class Linear(NamedTuple):
    """An int64 that is `offset`, plus a multiple of the round of some loops, which go by their labels."""

    offset: Extent
    slopes: dict[int, int]

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        labels = self.slopes | other.slopes
        slopes = {label: self.slopes.get(label, 0) + times * other.slopes.get(label, 0) for label in labels}
        return Linear(self.offset + other.offset * times, {label: slope for label, slope in slopes.items() if slope})

    def without(self, label: int) -> "Linear":
        return Linear(self.offset, {each: slope for each, slope in self.slopes.items() if each != label})


def linear(value: Node) -> Linear | None:
    def operands(node: Node) -> tuple[Node, ...]:
        return node.args if ir.op_of(node) in ("add", "subtract", "multiply", "negative") else ()

    forms: dict[Node, Linear] = {}
    zero = Linear(0, {})
    for node in ir.walk([value], operands) if value.dtype == "int64" else ():
        match node, [forms[arg] for arg in operands(node)]:
            case (ir.Constant(offset) | ir.Length(offset), _):
                form = Linear(offset, {})
            case ir.Round(label), _:
                form = Linear(0, {label: 1})
            case ir.Apply("add" | "subtract" as name), [first, second]:
                form = first.plus(second, 1 if name == "add" else -1)
            case ir.Apply("negative"), [first]:
                form = zero.plus(first, -1)
            case (ir.Apply(_, [ir.Constant(times), _]), [_, other]) | (
                ir.Apply(_, [_, ir.Constant(times)]),
                [other, _],
            ):
                form = zero.plus(other, times)
            case _:
                return None
        factors = [*form.slopes.values(), *(times for _, times in getattr(form.offset, "terms", ()))]
        offset = form.offset if isinstance(form.offset, int) else form.offset.offset
        if any(abs(each) > MOST_SLOPE for each in factors) or abs(offset) > 2**61:
            return None
        forms[node] = form
    return forms.get(value)


def margin(comparison: Node) -> Linear | None:
    """A number that is negative just where the comparison fails."""
    match comparison:
        case ir.Apply("less" | "less_equal" as name, [lower, higher]):
            if (first := linear(lower)) and (second := linear(higher)):
                return second.plus(first, -1).plus(Linear(-(name == "less"), {}))
    return None


def last_rounds(loop: ir.Loop) -> list[Linear]:
    """Limits that its condition puts on the number of a round that is run."""
    limits = []
    for each in filter(None, map(margin, conjuncts(loop.condition))):
        slope, rest = each.slopes.get(loop.label, 0), each.without(loop.label)
        if slope == -1 or (slope < 0 and not rest.slopes):
            limits.append(Linear(rest.offset // -slope, rest.slopes))
    return limits


def most_rounds(loop: ir.Loop) -> Extent | None:
    """None if only the data, or a loop around it, limits them. A negative number means none."""
    return next((limit.offset + 1 for limit in last_rounds(loop) if not limit.slopes), None)
