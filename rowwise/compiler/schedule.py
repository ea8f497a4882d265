"""Scheduling: which pass over the row computes each reduction and output, and what is kept between passes."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from .. import ir
from ..ir import Level, Node
from ..ir.dtypes import lane_bytes
from ..ir.extent import PRIMARY, Extent
from ..ir.program import Program
from .buffers import STAGING_COST, buffers_read, rows_read, with_rows_stored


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


@dataclass(eq=False)
class Schedule:
    program: Program  # Its roots are the nodes that the phases compute.
    uniform: list[Node]  # Every uniform value, operands first.
    phases: list[Phase]
    epilogue: list[Node]  # Per-row values computed after the last phase, operands first.
    strips: dict[Node, int]  # Where each staged value is kept. Values whose lives do not overlap share a strip.
    strip_bytes: list[int]  # The bytes that each strip takes for one column.


def schedule_of(program: Program, staged: bool) -> Schedule:
    """Buffers are kept in strips. If `staged`, so are the costly values that later phases need."""
    return program.derive(("schedule", staged), lambda: _schedule(program, staged))


def _schedule(program: Program, stage: bool) -> Schedule:
    roots = ir.rewrite(program.roots, lambda n: n.value if isinstance(n, ir.Surrogate) else with_rows_stored(n))
    program = _without_last_roundings(program.with_roots(roots))
    nodes = ir.walk(program.roots)
    rounds = _rounds(nodes)
    numbered = _phases(program, nodes, rounds)
    phases = [phase for _, phase in numbered]
    _fill_values(program, phases, stage)

    first_of_round: dict[int, Phase] = {}
    for number, phase in numbered:
        first_of_round.setdefault(number, phase)
    epilogue: list[Node] = []
    for node in nodes:
        if node.level == Level.ROW and not isinstance(node, ir.Fold | ir.Field):
            before = first_of_round.get(rounds[node])
            (before.prologue if before else epilogue).append(node)

    uniform = [node for node in nodes if node.level == Level.UNIFORM]
    return Schedule(program, uniform, phases, epilogue, *_assign_strips(phases, epilogue))


def _without_last_roundings(program: Program) -> Program:
    """Drops an output's `narrow` where the store would repeat it."""
    roots = program.roots
    for position, (value, dtype, *_) in enumerate(program.outputs):
        if isinstance(value, ir.Apply) and (value.op, value.to) == ("narrow", dtype):
            roots[position] = value.args[0]
    return program if roots == program.roots else program.with_roots(roots)


def _rounds(nodes: list[Node]) -> dict[Node, int]:
    """How many passes, one after another, must end before each node can be computed."""
    rounds: dict[Node, int] = {}
    for node in nodes:
        awaited = node.args if isinstance(node, ir.Field) else rows_read(node)
        after = (rounds[arg] + 1 for arg in awaited if arg.kind.ends_a_pass)
        rounds[node] = max([0, *after, *(rounds[arg] for arg in node.args)])
    return rounds


def _phases(program: Program, nodes: list[Node], rounds: dict[Node, int]) -> list[tuple[int, Phase]]:
    """The phases in order, each with its round. A round has one phase for each extent."""
    by_round: defaultdict[int, dict[Extent, Phase]] = defaultdict(dict)

    def phase_at(number: int, extent: Extent) -> Phase:
        return by_round[number].setdefault(extent, Phase(extent))

    for node in nodes:
        if isinstance(node, ir.Fold):
            phase_at(rounds[node], node.extent).folds.append(node)
    for buffer in buffers_read(nodes):
        phase_at(rounds[buffer], buffer.extent).stages.append(buffer)

    # Outputs are stored last of all, which is what lets `out=` be an input.
    stored = {position: output for position, output in enumerate(program.outputs) if output.per_element}
    last = max([*by_round, *(rounds[output.value] for output in stored.values())], default=0)
    for position, output in stored.items():
        phase_at(last, output.extent).outputs.append(position)
    return [
        (number, phase)
        for number in sorted(by_round)
        for phase in sorted(by_round[number].values(), key=lambda phase: (bool(phase.outputs), phase.extent == PRIMARY))
    ]


def _fill_values(program: Program, phases: list[Phase], stage: bool) -> None:
    """Lists what each phase computes, staging what an earlier phase of the same extent has found at a high cost."""
    staged = {node: phase for phase in phases for node in phase.stages}
    worth_staging: defaultdict[Extent, dict[Node, Phase]] = defaultdict(dict)
    for phase in phases:
        earlier = worth_staging[phase.extent]
        roots = [update for folded in phase.folds for update in folded.updates]
        roots += [program.outputs[position].value for position in phase.outputs] + phase.stages
        for node in _per_element(roots, earlier):
            (phase.restores if node in earlier or isinstance(node, ir.Produced) else phase.values).append(node)
            if node in earlier and node not in staged:
                staged[node] = earlier[node]
                earlier[node].stages.append(node)
                # A value has one strip, so phases of other extents go on recomputing it.
                for candidates in worth_staging.values():
                    if candidates is not earlier:
                        candidates.pop(node, None)
        if stage:
            cost: dict[Node, int] = {}
            for node in phase.values:
                own = STAGING_COST if isinstance(node, ir.Buffer) else ir.cost(node)
                cost[node] = min(own + sum(cost.get(arg, 0) for arg in set(node.operands)), STAGING_COST)
                if cost[node] == STAGING_COST and staged.get(node, phase) is phase:
                    earlier[node] = phase


def _per_element(roots: list[Node], known: Container[Node]) -> list[Node]:
    """The per-element nodes that `roots` need, operands first, down to those in `known`."""
    nodes = ir.walk(roots, lambda node: () if node in known else ir.per_element_operands(node))
    return [node for node in nodes if node.level == Level.ELEMENT]


def _assign_strips(phases: list[Phase], epilogue: list[Node]) -> tuple[dict[Node, int], list[int]]:
    moments: list[tuple[list[Node], list[Node]]] = []  # The rows that each writes, and those that it reads.
    for phase in [*phases, Phase(0, prologue=epilogue)]:
        moments += [(ir.rows_of(node), list(rows_read(node))) for node in phase.prologue]
        moments.append((phase.stages, phase.restores + [row for node in phase.values for row in rows_read(node)]))
    last_use = {row: moment for moment, (written, read) in enumerate(moments) for row in written + read}

    strips: dict[Node, int] = {}
    strip_bytes: list[int] = []
    busy_until: list[int] = []
    for moment, (written, _) in enumerate(moments):
        for node in written:
            size = lane_bytes(node.dtype)
            free = (strip for strip, until in enumerate(busy_until) if until < moment and strip_bytes[strip] == size)
            strips[node] = next(free, len(strip_bytes))
            if strips[node] == len(strip_bytes):
                strip_bytes.append(size)
                busy_until.append(0)
            busy_until[strips[node]] = last_use[node]
    return strips, strip_bytes
