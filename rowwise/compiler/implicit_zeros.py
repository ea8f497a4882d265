"""What a per-element value is at the columns that a sparse row does not store."""

from collections.abc import Container, Mapping, Sequence

from .. import ir
from ..ir import Level, Node
from ..ir.dtypes import FLOATS, lane_bytes

KEEP_NONZERO = ("multiply", "divide", "negative", "absolute")
KEEP_FINITE = ("add", "subtract", "multiply", "negative", "absolute", "maximum", "minimum", "where", "cast", "tanh")


def _below(node: Node) -> tuple[Node, ...]:
    return node.operands if node.level >= Level.ELEMENT else ()


class AtZeros:
    """Finds such values. One that is still per element differs from column to column.

    Only running the program tells what a uniform value is. So where one must be zero, that is assumed and noted.
    """

    def __init__(self, sparse: Container[Node]) -> None:
        self._sparse = sparse
        self.doubts: dict[Node, None] = {}  # Uniform bools, any of which makes the values wrong.
        self.factors: dict[Node, None] = {}  # Dense inputs that must be finite, since they are multiplied by zero.
        self.divisors: dict[Node, None] = {}  # Likewise, that may be neither zero nor NaN.

    def exactly(self, roots: Sequence[Node], given: Mapping[Node, Node]) -> list[Node]:
        return self._found(roots, given, Level.ELEMENT)

    def stays_zero(self, value: Node) -> bool:
        """Whether it is zero wherever the per-row values are finite and not zero."""
        return self._is_zero(*self._found([value], {}, Level.ROW))

    def _found(self, roots: Sequence[Node], given: Mapping[Node, Node], unknown: Level) -> list[Node]:
        as_they_are = {node: node for node in ir.walk(roots, _below) if node.level <= Level.ROW}
        return ir.rewrite(roots, lambda node: self._simplified(node, unknown), as_they_are | dict(given))

    def _is_zero(self, value: Node) -> bool:
        return self._are_equal(value, ir.constant(0, value.dtype))

    def _are_equal(self, first: Node, second: Node) -> bool:
        if isinstance(first, ir.Constant) and isinstance(second, ir.Constant):
            return bool(first.value == second.value)
        if first is not second and max(first.level, second.level) == Level.UNIFORM:
            self.doubts[ir.apply("bitwise_xor" if first.dtype == "bool" else "not_equal", first, second)] = None
            return True
        return first is second

    def _simplified(self, node: Node, unknown: Level) -> Node:
        """Drops the operands from the level `unknown` on, where they make no difference."""
        if node in self._sparse:
            return ir.constant(0, node.dtype)
        if not isinstance(node, ir.Apply) or node.level < unknown:
            return node
        by_level = sorted(node.args, key=lambda each: each.level)
        match node.op, node.args:
            case "multiply" | "bitwise_and", _ if by_level[0].level == Level.UNIFORM:
                if self._is_harmless(by_level[1], self.factors, unknown) and self._is_zero(by_level[0]):
                    return ir.constant(0, node.dtype)
            case "divide", (dividend, divisor) if dividend.level == Level.UNIFORM:
                if self._is_harmless(divisor, self.divisors, unknown) and self._is_zero(dividend):
                    return ir.constant(0, node.dtype)
            case "where", (condition, yes, no) if condition.level == Level.UNIFORM and by_level[1].level < unknown:
                takes_yes = yes.level < no.level
                self.doubts[ir.apply("invert", condition) if takes_yes else condition] = None
                return yes if takes_yes else no
            case "where", (_, yes, no) if self._are_equal(yes, no):
                return yes
        return node

    def _is_harmless(self, operand: Node, needs: dict[Node, None], unknown: Level) -> bool:
        """Whether it leaves a zero as it is, provided that the inputs that this adds to `needs` do."""
        while ir.op_of(operand) == "cast" and lane_bytes(operand.args[0].dtype) <= lane_bytes(operand.dtype):
            operand = operand.args[0]
        if needs is self.factors and operand.dtype not in FLOATS:
            return True
        if unknown > Level.ROW and not isinstance(operand, ir.Load):
            return False
        nodes = [node for node in ir.walk([operand], _below) if node.level == Level.ELEMENT]
        keeps = _keeps_finite if needs is self.factors else _keeps_nonzero
        if not all(isinstance(node, ir.Load) or keeps(node) for node in nodes):
            return False
        needs |= dict.fromkeys(node for node in nodes if isinstance(node, ir.Load))
        return True


def _keeps_finite(node: Node) -> bool:
    """Overflow aside. A per-row operand is taken to be finite and not zero."""
    op = ir.op_of(node)
    return node.dtype not in FLOATS or op in KEEP_FINITE or (op == "divide" and node.args[1].level < Level.ELEMENT)


def _keeps_nonzero(node: Node) -> bool:
    """A constant zero among the operands is the sparse row's own, as in `x / (x + w)`."""
    op, has_zero = ir.op_of(node), any(isinstance(each, ir.Constant) and each.value == 0 for each in node.args)
    if op == "cast":
        return node.dtype in FLOATS
    return op in ("add", "subtract") if has_zero else op in KEEP_NONZERO
