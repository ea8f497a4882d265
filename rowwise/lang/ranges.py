"""Static bounds of integers that are known only when the kernel runs.

`np.arange(k)` needs room for the largest `k`, and `x[i : i + 3]` has at most three elements whatever `i` is. A bound is
an extent, or None where none is found. Arithmetic is taken not to overflow.
"""

from collections import Counter

from .. import ir
from ..ir import Node
from ..ir.extent import Extent, size_of
from .tape import Tape

Range = tuple[Extent | None, Extent | None]  # Inclusive.

_SIGNED = ("int32", "int64")
_MOST_STEPS = 150  # For one question, since the cases of minimum, maximum and where multiply.


def highest(tape: Tape, value: Node, less: Node | None = None, columns: Extent | None = None) -> Extent | None:
    """Of `value - less`. If these are per element, `columns` is their extent."""
    terms = Counter({value: 1})
    terms.subtract([] if less is None else [less])
    return _Search(tape).highest(terms, 0, columns)


def is_at_most(tape: Tape, value: Node, limit: Node, by: int = 0, columns: Extent | None = None) -> bool:
    """Whether `value + by <= limit` is sure, for every length that the trace serves."""
    excess = highest(tape, value, limit, columns)
    return excess is not None and _is_not_negative(tape, -excess - by)


def _is_not_negative(tape: Tape, extent: Extent) -> bool:
    grows = isinstance(extent, int) or all(times > 0 for _, times in extent.terms)
    return grows and size_of(extent, tape.assumptions.lengths.shortest) >= 0


def _summands(node: Node) -> list[tuple[Node, int]] | None:
    match node:
        case _ if node.dtype not in _SIGNED:
            return None
        case ir.Apply("add" | "subtract" as name, [first, second]):
            return [(first, 1), (second, 1 if name == "add" else -1)]
        case ir.Apply("negative", [negated]):
            return [(negated, -1)]
        case ir.Apply("multiply", [factor, ir.Constant(times)] | [ir.Constant(times), factor]):
            return [(factor, times)]
        case ir.Apply("cast", [source]) if source.dtype in _SIGNED:
            return [(source, 1)]
    return None


class _Search:
    def __init__(self, tape: Tape) -> None:
        self._tape, self._steps = tape, 0

    def highest(self, terms: Counter[Node], offset: Extent, columns: Extent | None) -> Extent | None:
        """Of a sum of multiples. Sums are opened first, and choices next, so that as much as possible cancels."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return None
        terms = Counter({node: times for node, times in terms.items() if times})
        unknown = [node for node in terms if node not in self._tape.ranges]

        def replacing(node: Node, summands: list[tuple[Node, int]]) -> Extent | None:
            changed = terms.copy()
            for each, times in summands:
                changed[each] += times * terms[node]
            del changed[node]
            return self.highest(changed, offset, columns)

        for node in unknown:
            if summands := _summands(node):
                return replacing(node, summands)
        for node in unknown:
            if (name := ir.op_of(node)) in ("minimum", "maximum", "where") and node.dtype in _SIGNED:
                cases = [each for arm in node.args[-2:] if (each := replacing(node, [(arm, 1)])) is not None]
                if name != "where" and (name == "minimum") == (terms[node] > 0):  # Either case is a bound.
                    return min(cases, key=lambda each: size_of(each, 2**40), default=None)
                return self._most(*cases) if len(cases) == 2 else None
        for node, times in terms.items():
            if (bound := self._range(node, columns)[times > 0]) is None:
                return None
            offset += bound * times
        return offset

    def _most(self, first: Extent, second: Extent) -> Extent | None:
        for larger, smaller in ((first, second), (second, first)):
            if _is_not_negative(self._tape, larger - smaller):
                return larger
        # As for n - 1 and 0. Comparing them would leave an assumption, and so a second trace for the shortest rows.
        for growing, number in ((first, second), (second, first)):
            start = size_of(growing, self._tape.assumptions.lengths.shortest)
            if isinstance(number, int) and _is_not_negative(self._tape, growing - start):
                return growing + (number - start)
        return None

    def _of(self, node: Node, columns: Extent | None) -> Range:
        negated, high = (self.highest(Counter({node: sign}), 0, columns) for sign in (-1, 1))
        return None if negated is None else -negated, high

    def _range(self, node: Node, columns: Extent | None) -> Range:
        match node:
            case _ if node in self._tape.ranges:
                return self._tape.ranges[node]
            case _ if node.dtype == "bool":
                return 0, 1
            case ir.Constant(int(number)):
                return number, number
            case ir.Length(extent):
                return extent, extent
            case ir.Index():
                return 0, None if columns is None else columns - 1
            case ir.Round():
                return 0, None
            case ir.Field(fold, number):
                return self._of_fold(fold, number)
            case ir.Apply("cast", [source]) if source.dtype == "bool":
                return 0, 1
            case ir.Apply("floor_divide", [dividend, ir.Constant(divisor)]) if divisor > 0:
                low, high = self._of(dividend, columns)
                return None if low is None else low // divisor, None if high is None else high // divisor
            case ir.Apply("remainder", [_, ir.Constant(divisor)]) if divisor > 0:
                return 0, divisor - 1
            case ir.Apply("absolute", [signed]) if node.dtype in _SIGNED:
                low, high = self._of(signed, columns)
                return 0, None if low is None or high is None else self._most(-low, high)
            case ir.Apply("cast" | "floor" | "ceil" | "trunc" | "rint" | "sqrt", [source]):
                return self._shrunk(source, columns)
            case ir.Apply("multiply", [source, ir.Constant(share)] | [ir.Constant(share), source]) if 0 <= share <= 1:
                return self._shrunk(source, columns)
            case ir.Apply("divide", [source, ir.Constant(divisor)]) if divisor >= 1:
                return self._shrunk(source, columns)
        return None, None

    def _shrunk(self, source: Node, columns: Extent | None) -> Range:
        """Of a number that lies between 0 and any whole bound of `source`, as `int(0.1 * count)` does."""
        low, high = self._of(source, columns)
        return (0, high) if low is not None and high is not None and _is_not_negative(self._tape, low) else (None, None)

    def _of_fold(self, fold: ir.Fold, number: int) -> Range:
        name = str(fold.monoid.name)
        if "arg" in name and number == 1:
            return -name.startswith("nan"), fold.extent - 1
        if name not in ("sum", "min", "max") or fold.contribution.dtype not in ("bool", *_SIGNED):
            return None, None
        elements = fold.contribution
        if name == "sum":
            return (0, fold.extent) if self._of(elements, fold.extent) == (0, 1) else (None, None)
        if ir.op_of(elements) == "where" and elements.args[2] is fold.monoid.identity[0]:
            elements = elements.args[1]
        # With no elements the result is the identity, so only one side is bounded.
        low, high = self._of(elements, fold.extent)
        return (low, None) if name == "min" else (None, high)
