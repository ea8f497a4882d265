"""Scheduling: which pass over the row computes each reduction and output, and what is kept between passes."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import ir
from ..ir import Level, Node
from ..ir.extent import PRIMARY, Extent
from ..ir.loops import carried, most_rounds, with_own_labels
from ..ir.program import Output, Program
from .buffers import STAGING_COST, rows_read, with_rows_stored
from .contraction import contracted
from .scopes import RowValue, Scope, Scopes
from .strips import Moment, assign_strips


@dataclass(eq=False)
class Phase:
    """One pass over the columns of a row."""

    extent: Extent
    folds: list[ir.Fold] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)  # Positions of the per-element outputs that it stores.
    stages: list[Node] = field(default_factory=list)  # Values that it writes to their strips.
    restores: list[Node] = field(default_factory=list)  # Values that it reads from their strips, at its own column.
    # What it computes for each column, operands first. Neither `restores` nor the folds' updates are among them.
    values: list[Node] = field(default_factory=list)
    # Per-row values that earlier phases have made ready and that are computed just before this one, operands first.
    prologue: list[Node] = field(default_factory=list)

    @property
    def may_end_early(self) -> bool:
        """Whether it only looks for the first True or False, as `any`, `all` and the `argmax` of bools do."""
        finding = ("max", "min", "minmax", "argmax", "argmin")
        settle = (fold.monoid.name in finding and fold.monoid.identity[0].dtype == "bool" for fold in self.folds)
        return bool(self.folds) and all(settle) and not (self.outputs or self.stages)


class Passes(NamedTuple):
    """The phases of one part of a loop, and the per-row values that are computed after the last of them."""

    phases: list[Phase]
    epilogue: list[Node]


class LoopSchedule(NamedTuple):
    """A loop is a per-row node of the prologue or epilogue around it. All that it does not change is ready by then.

    A row is *active* from the start if it is active in the loop around this one, and until its condition first fails.
    Nothing of any other row may change, since a carried row may lie in the strip of an outer loop's.

    1. The carried values take their initial ones. A row takes its `starts`.
    2. `test` computes the condition. The loop ends when that leaves no row active.
    3. `body` computes the updates, and may use the values of `test`.
    4. The carried values are all replaced at once, a row by its `updates`. Then back to 2.

    A row takes a `RowValue` by copying the source, unless that has the same strip, and then making the stores.
    A carried row, and the `Produced` that it ends as, have one strip.
    """

    starts: dict[int, RowValue]
    test: Passes
    body: Passes
    updates: dict[int, RowValue]


@dataclass(eq=False)
class Schedule:
    program: Program  # Its roots are the nodes that the phases compute.
    uniform: list[Node]  # Every uniform value, operands first.
    phases: list[Phase]
    epilogue: list[Node]  # Per-row values computed after the last phase, operands first.
    strips: dict[Node, int]  # Where each staged value is kept. Values whose lives do not overlap share a strip.
    strip_bytes: list[int]  # The bytes that each strip takes for one column.
    loops: dict[ir.Loop, LoopSchedule]  # At any depth, inner ones first.

    @property
    def all_phases(self) -> list[Phase]:
        """Those in loops too."""
        parts = (part for loop in self.loops.values() for part in (loop.test, loop.body))
        return self.phases + [phase for part in parts for phase in part.phases]


def schedule_of(program: Program, staged: bool) -> Schedule:
    """Buffers are kept in strips. If `staged`, so are the costly values that later phases need."""
    return program.derive(("schedule", staged), lambda: _Scheduler(program, staged).schedule())


class _Scheduler:
    def __init__(self, program: Program, stage: bool) -> None:
        roots = ir.rewrite(program.roots, _to_be_computed)
        self._program = _without_last_roundings(program.with_roots(with_own_labels(roots)))
        self._stage = stage
        self._scopes = Scopes(self._program.roots)
        self._staged: dict[Node, Phase] = {}
        self._loops: dict[ir.Loop, LoopSchedule] = {}

    def schedule(self) -> Schedule:
        outermost = self._scopes.outermost
        stored = {position: output for position, output in enumerate(self._program.outputs) if output.per_element}
        passes = self._passes(outermost, stored)
        stages = self._stage
        for loop, inside in self._scopes.loops.items():
            self._stage = stages and most_rounds(loop) != 1  # A branch must not take cache from rows that skip it.
            test, body = self._passes(inside.test, {}), self._passes(inside.body, {})
            self._loops[loop] = LoopSchedule(inside.starts, test, body, inside.updates)
        strips, strip_bytes = assign_strips(self._moments(passes, {*outermost.rows}))
        uniform = [node for node in outermost.nodes if node.level == Level.UNIFORM]
        return Schedule(self._program, uniform, *passes, strips, strip_bytes, self._loops)

    def _passes(self, scope: Scope, stored: dict[int, Output]) -> Passes:
        waits = self._waits(scope.nodes)
        numbered = _phases(scope, stored, waits)
        phases = [phase for _, phase in numbered]
        self._fill_values(phases)

        first_after: dict[int, Phase] = {}
        for number, phase in numbered:
            first_after.setdefault(number, phase)
        epilogue: list[Node] = []
        for node in self._loops_last(scope.nodes):
            if node.level == Level.ROW and not isinstance(node, ir.Fold | ir.Field):
                before = first_after.get(waits[node])
                (before.prologue if before else epilogue).append(node)
        return Passes(phases, epilogue)

    def _waits(self, nodes: list[Node]) -> dict[Node, int]:
        """How many passes, one after another, must end before each node can be computed."""
        waits: dict[Node, int] = {}
        for node in nodes:
            awaited = node.args if isinstance(node, ir.Field) else self._scopes.rows_read(node)
            after = (waits[arg] + 1 for arg in awaited if arg.kind.ends_a_pass and arg in waits)
            waits[node] = max([0, *after, *(waits.get(arg, 0) for arg in self._scopes.args(node))])
        return waits

    def _loops_last(self, nodes: list[Node]) -> list[Node]:
        """Still operands first. A loop can change a row in place only if all else has read that by then."""
        if not self._scopes.loops:
            return nodes
        turn: dict[Node, int] = {}  # Odd for a loop.
        for node in nodes:
            latest = max((turn.get(arg, 0) for arg in self._scopes.args(node)), default=0)
            turn[node] = latest + latest % 2 + isinstance(node, ir.Loop)
        return sorted(nodes, key=turn.__getitem__)

    def _fill_values(self, phases: list[Phase]) -> None:
        """Lists what each phase computes, staging what an earlier phase of the same extent has found at a high cost."""
        staged = self._staged
        staged |= {node: phase for phase in phases for node in phase.stages}
        worth_staging: defaultdict[Extent, dict[Node, Phase]] = defaultdict(dict)
        for phase in phases:
            earlier = worth_staging[phase.extent]
            roots = [update for folded in phase.folds for update in folded.updates]
            roots += [self._program.outputs[position].value for position in phase.outputs] + phase.stages
            for node in _per_element(roots, earlier):
                is_kept = node in earlier or isinstance(node, ir.Produced | ir.CarriedRow)
                (phase.restores if is_kept else phase.values).append(node)
                if node in earlier and node not in staged:
                    staged[node] = earlier[node]
                    earlier[node].stages.append(node)
                    # A value has one strip, so phases of other extents go on recomputing it.
                    for candidates in worth_staging.values():
                        if candidates is not earlier:
                            candidates.pop(node, None)
            if self._stage:
                cost: dict[Node, int] = {}
                for node in phase.values:
                    own = STAGING_COST if isinstance(node, ir.Buffer) else ir.cost(node)
                    cost[node] = min(own + sum(cost.get(arg, 0) for arg in set(node.operands)), STAGING_COST)
                    if cost[node] == STAGING_COST and staged.get(node, phase) is phase:
                        earlier[node] = phase

    def _moments(self, passes: Passes, own: set[Node]) -> list[Moment]:
        """A loop among these passes may change in place the rows that are their `own`."""
        moments = []
        for phase in [*passes.phases, Phase(0, prologue=passes.epilogue)]:
            for node in phase.prologue:
                if isinstance(node, ir.Loop):
                    moments += self._loop_moments(node, own)
                else:
                    moments.append(Moment(ir.rows_of(node), list(rows_read(node)), _scanned_in_place(node)))
            moments.append(Moment(phase.stages, phase.restores + [r for node in phase.values for r in rows_read(node)]))
        return moments

    def _loop_moments(self, loop: ir.Loop, around: set[Node]) -> list[Moment]:
        inside, scheduled = self._scopes.loops[loop], self._loops[loop]
        rows = {number: carried(loop, number) for number in inside.starts}
        sources = [each.source for each in inside.starts.values()]
        heirs = ((row, old) for row, old in zip(rows.values(), sources, strict=True) if sources.count(old) == 1)
        moments = [Moment(list(rows.values()), sources, tuple(pair for pair in heirs if pair[1] in around))]
        moments += self._moments(scheduled.test, {*inside.test.rows})
        moments += self._moments(scheduled.body, {*inside.body.rows, *rows.values()})
        # What it reads from outside must last through every round. Its own rows keep their strips, read or not.
        given = (node for node in inside.test.given + inside.body.given if node.level == Level.ELEMENT)
        read = [node for node in given if node not in rows.values()] + [each.source for each in inside.updates.values()]
        ends = tuple((ir.Produced(loop, number), row) for number, row in rows.items())
        return [*moments, Moment([], read), Moment([end for end, _ in ends], [], ends, tuple(rows.values()))]


def _to_be_computed(node: Node) -> Node:
    return node.value if isinstance(node, ir.Surrogate) else with_rows_stored(contracted(node))


def _scanned_in_place(node: Node) -> tuple[tuple[Node, Node], ...]:
    """A scan reads each column before it writes it, so its rows can be the heirs of its buffers."""
    if not isinstance(node, ir.Scan):
        return ()
    pairs = zip(ir.rows_of(node), node.elements, strict=True)
    return tuple((row, old) for row, old in pairs if isinstance(old, ir.Buffer) and node.elements.count(old) == 1)


def _without_last_roundings(program: Program) -> Program:
    """Drops an output's `narrow` where the store would repeat it."""
    roots = program.roots
    for position, (value, dtype, *_) in enumerate(program.outputs):
        if isinstance(value, ir.Apply) and (value.op, value.to) == ("narrow", dtype):
            roots[position] = value.args[0]
    return program if roots == program.roots else program.with_roots(roots)


def _phases(scope: Scope, stored: dict[int, Output], waits: dict[Node, int]) -> list[tuple[int, Phase]]:
    """The phases in order, each with the number of passes that it waits for. Those that wait alike differ in extent."""
    by_wait: defaultdict[int, dict[Extent, Phase]] = defaultdict(dict)

    def phase_at(number: int, extent: Extent) -> Phase:
        return by_wait[number].setdefault(extent, Phase(extent))

    for node in scope.nodes:
        if isinstance(node, ir.Fold):
            phase_at(waits[node], node.extent).folds.append(node)
    for row in scope.rows:
        if isinstance(row, ir.Buffer):
            phase_at(waits[row], row.extent).stages.append(row)

    # Outputs are stored last of all, which is what lets `out=` be an input.
    readers = [*(output.value for output in stored.values()), *(n for n in scope.nodes if isinstance(n, ir.Loop))]
    last = max([*by_wait, *(waits[node] for node in readers)], default=0)
    for position, output in stored.items():
        phase_at(last, output.extent).outputs.append(position)
    return [
        (number, phase)
        for number in sorted(by_wait)
        for phase in sorted(by_wait[number].values(), key=lambda phase: (bool(phase.outputs), phase.extent == PRIMARY))
    ]


def _per_element(roots: list[Node], known: Container[Node]) -> list[Node]:
    """The per-element nodes that `roots` need, operands first, down to those in `known`."""
    nodes = ir.walk(roots, lambda node: () if node in known else ir.per_element_operands(node))
    return [node for node in nodes if node.level == Level.ELEMENT]
