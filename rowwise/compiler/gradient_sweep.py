"""Reverse-mode differentiation of one row: from the gradients of a program's outputs to those of its inputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import reduce
from operator import add
from typing import Literal, NamedTuple, assert_never

from .. import ir
from ..ir import Level, Node
from ..ir.columns import FixedMap, Span, fixed_map
from ..ir.dtypes import FLOATS
from ..ir.extent import Assumptions, Extent
from ..ir.program import Program
from ..ir.reindex import read_at
from .derivatives import RULES, Term, fold_of, through_fold, times, where
from .producer_gradients import through_producer

# What a gradient has one value for: the row, or each column of an extent.
Spread = Literal["row"] | Extent


class Scatter(NamedTuple):
    """Part of an input's gradient: each element of `value` is to be added at its `column`."""

    slot: int
    value: Node
    column: Node
    spread: Spread


class Sweep:
    """`gradients` has, by slot, what one row adds to an input's gradient, `scatters` aside. A zero is left out.

    The program is from `for_length`, and has no buffers. `seeds` are the gradients of its outputs, by position.
    """

    def __init__(self, program: Program, wanted: Collection[int], seeds: Mapping[int, Node], index_dtype: str) -> None:
        self.scatters: list[Scatter] = []
        self._inputs, self._index = program.inputs, Term(ir.Index(index_dtype))
        self._assumptions = Assumptions(program.length or 0)
        self._of_slot: defaultdict[int, list[Term]] = defaultdict(list)
        self._pending: defaultdict[Node, dict[Spread, Term]] = defaultdict(dict)
        self._of_rows: defaultdict[Node, dict[int, Term]] = defaultdict(dict)  # By producer, and its row's number.
        nodes = ir.walk(program.outputs[position].value for position in seeds)
        self._active = _active(nodes, wanted)
        for position, seed in seeds.items():
            output = program.outputs[position]
            self._send(output.value, output.extent if output.per_element else "row", Term(seed))
        for node in reversed(nodes):
            received = self._pending.pop(node, {})
            if isinstance(node, ir.Producer) and node in self._of_rows:
                for operand, g in through_producer(node, self._of_rows[node], self._index, self._assumptions):
                    self._send(operand, getattr(node, "extent", "row"), g)
            elif received and node.level < Level.ELEMENT:
                totals = (g if spread == "row" else _total(g, spread) for spread, g in received.items())
                received = {"row": reduce(add, totals)}
            for spread, g in received.items():
                self._visit(node, spread, g)
        self.gradients = {slot: reduce(add, terms).node for slot, terms in self._of_slot.items() if terms}

    def _send(self, node: Node, spread: Spread, g: Term) -> None:
        if node in self._active:
            pending, g = self._pending[node], g.to(node.dtype)
            pending[spread] = pending[spread] + g if spread in pending else g

    def _visit(self, node: Node, spread: Spread, g: Term) -> None:
        match node:
            case ir.Load(slot) | ir.Remap(ir.Load(slot)) | ir.Gather(ir.Load(slot)) if self._inputs[slot].shape:
                self._to_table(slot, node, spread, g)
            case ir.Scalar(slot) | ir.RowInput(slot) | ir.Load(slot):
                self._of_slot[slot].append(g)
            case ir.Remap(ir.Load(slot), columns):
                self._of_slot[slot] += self._at_sources(g, fixed_map(columns, self._assumptions.length))
            case ir.Gather(ir.Load(slot), column) if spread != "row":
                self.scatters.append(Scatter(slot, g.node, _clamped(column, self._inputs[slot].extent), spread))
            case ir.Gather(ir.Load(slot), column):
                self._of_slot[slot].append(self._only_at(Term(column).to(self._index.node.dtype), g))
            case ir.Produced(producer, number) | ir.Final(producer, number):
                known = self._of_rows[producer]
                known[number] = known[number] + g if number in known else g
            case ir.Remap(ir.Produced() as row, columns):
                for moved in self._at_sources(g, fixed_map(columns, self._assumptions.length)):
                    self._send(row, row.extent, moved)
            case ir.Gather(ir.Produced() as row, column) if spread != "row":
                scatter = ir.Scatter(g.node, _clamped(column, row.extent), spread, row.extent, "add")
                self._send(row, row.extent, Term(ir.Produced(scatter, 0)))
            case ir.Gather(ir.Produced() as row, column):
                self._send(row, row.extent, self._only_at(Term(column).to(self._index.node.dtype), g))
            case ir.Field(fold):
                if sent := through_fold(node, g, self._index):
                    self._send(sent[0], fold.extent, sent[1])
            case ir.Surrogate(_, model, slope):
                self._send(model, spread, times(g, Term(slope)))
            case ir.Apply():
                self._through_op(node, spread, g)
            case ir.Constant() | ir.Length() | ir.Index() | ir.State() | ir.Other() | ir.Fold():
                raise TypeError(f"{node} cannot receive a gradient")
            case ir.Sort() | ir.Scan() | ir.Scatter() | ir.Loop() | ir.Carried() | ir.CarriedRow() | ir.Round():
                raise TypeError(f"{node} cannot receive a gradient")
            case ir.Buffer() | ir.Remap() | ir.Gather():
                raise TypeError("buffers must be recomputed before a program is differentiated")
            case _:
                assert_never(node)

    def _to_table(self, slot: int, read: Node, spread: Spread, g: Term) -> None:
        """A row reads little of a table, so it gives only those terms, with where they go."""
        column = read.column if isinstance(read, ir.Gather) else self._index.to("int64").node
        if isinstance(read, ir.Remap):
            spans = fixed_map(read.columns, self._assumptions.length)
            column = read_at(column, spans, self._assumptions)
            g = where(self._within_any(spans), g, 0)
        self.scatters.append(Scatter(slot, g.node, _clamped(column, self._inputs[slot].extent), spread))

    def _through_op(self, node: ir.Apply, spread: Spread, g: Term) -> None:
        values = [Term(each) for each in (node, *node.args)]
        for operand, rule in zip(node.args, RULES[node.op], strict=True):
            if rule and operand in self._active:
                self._send(operand, spread, rule(g, *values))

    def _at_sources(self, g: Term, columns: FixedMap) -> Iterator[Term]:
        """A load's gradient, moved to the columns that it read."""
        # Slices and rolls have inverses that are maps too. Those whose columns are disjoint share one.
        inverses: list[list[Span[int]]] = []
        for span in columns:
            count = span.stop - span.start
            first, last = sorted((span.source, span.source + (count - 1) * span.step))
            if abs(span.step) == 1:
                inverse = Span(first, last + 1, span.start if span.step > 0 else span.stop - 1, span.step)
                apart = (each for each in inverses if all(s.stop <= first or s.start > last for s in each))
                if (shared := next(apart, None)) is None:
                    inverses.append(shared := [])
                shared.append(inverse)
            else:
                offset = self._index - span.source
                steps = offset.op("floor_divide", span.step)
                was_read = (steps * span.step).equals(offset).op("bitwise_and", self._within(first, last + 1))
                column = where(was_read, steps, 0) + span.start
                yield where(was_read, Term(read_at(g.node, column.to("int64").node, self._assumptions)), 0)
        for spans in inverses:
            yield where(self._within_any(spans), Term(read_at(g.node, fixed_map(spans, 0), self._assumptions)), 0)

    def _within_any(self, spans: Iterable[Span[int]]) -> Term:
        runs = fixed_map((Span(span.start, span.stop, span.start, 1) for span in spans), 0)
        masks = [self._within(run.start, run.stop) for run in runs] or [self._within(0, 0)]
        return reduce(lambda a, b: a.op("bitwise_or", b), masks)

    def _within(self, start: int, stop: int) -> Term:
        before_stop = self._index < stop
        return before_stop.op("bitwise_and", self._index.like(start - 1) < self._index) if start else before_stop

    def _only_at(self, column: Term, g: Term) -> Term:
        return where(self._index.equals(column), g, 0)


def _clamped(column: Node, extent: Extent) -> Node:
    return Term(column).op("minimum", Term(ir.length(extent)) - 1).op("maximum", 0).node


def _total(g: Term, extent: Extent) -> Term:
    """The sum over the row. What is subtracted from every element is negated once, not in the loop."""
    if ir.op_of(g.node) == "negative":
        return -fold_of("add", Term(g.node.args[0]), extent)
    return fold_of("add", g, extent)


def _active(nodes: list[Node], wanted: Collection[int]) -> set[Node]:
    """The floats, and folds, that change smoothly with the wanted inputs."""
    active: set[Node] = set()
    for node in nodes:
        if node.dtype not in (*FLOATS, "state"):
            continue
        if isinstance(node, ir.InputRead):
            is_active = node.slot in wanted
        elif isinstance(node, ir.Apply):
            is_active = any(rule and each in active for each, rule in zip(node.args, RULES[node.op], strict=True))
        elif isinstance(node, ir.Surrogate):
            is_active = node.model in active
        else:
            is_active = any(arg in active for arg in node.args)
        if is_active:
            active.add(node)
    return active
