"""Scheduling: which pass over the row computes each reduction and output, and what is kept between passes."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from .. import ir
from ..errors import TraceError, bad_call
from ..ir import Level, Node
from ..ir.dtypes import lane_bytes
from ..ir.optable import OPS
from ..ir.program import Program
from ..ir.reindex import at_column

# A value that costs this many additions to recompute is worth a store and a load.
STAGING_COST = 8
# Recomputing a cache copies its expression for each column read, so a chain of them grows exponentially.
MAX_RECOMPUTED = 20_000


@dataclass(eq=False)
class Phase:
    """One pass over the columns of a row."""

    length: int | None  # None: the primary's.
    folds: list[Node] = field(default_factory=list)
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
    """If `staged`, caches and costly values are kept in strips for later phases. Otherwise they are recomputed."""
    return program.derive(("schedule", staged), lambda: _schedule(program, staged))


def _schedule(program: Program, stage: bool) -> Schedule:
    program = _without_last_roundings(program)
    if not stage:
        program = _without_caches(program)
    nodes = ir.walk(program.roots)
    rounds = _rounds(nodes)
    numbered = _phases(program, nodes, rounds)
    phases = [phase for _, phase in numbered]
    _fill_values(program, phases, stage)

    first_of_round: dict[int, Phase] = {}
    for number, phase in numbered:
        first_of_round.setdefault(number, phase)
    epilogue: list[Node] = []
    last_use = {node: position for position, phase in enumerate(phases) for node in phase.restores}
    for node in nodes:
        if node.level == Level.ROW and node.op not in ("fold", "field"):
            before = first_of_round.get(rounds[node])
            (before.prologue if before else epilogue).append(node)
        if node.op == "lookup":
            last_use[node.args[0]] = len(phases)

    uniform = [node for node in nodes if node.level == Level.UNIFORM]
    return Schedule(program, uniform, phases, epilogue, *_assign_strips(phases, last_use))


def _without_last_roundings(program: Program) -> Program:
    """Drops an output's `narrow` where the store would repeat it."""
    roots = program.roots
    for position, (value, dtype, *_) in enumerate(program.outputs):
        if value.op == "narrow" and value.attr == dtype:
            roots[position] = value.args[0]
    return program if roots == program.roots else program.with_roots(roots)


def _without_caches(program: Program) -> Program:
    plain: dict[Node, Node] = {}
    moved_to: defaultdict[Node, dict[Node, Node]] = defaultdict(dict)
    recomputed = 0
    for node in ir.walk(program.roots):
        args = tuple(plain[arg] for arg in node.args)
        if node.op == "cache":
            plain[node] = args[0]
        elif node.op == "lookup":
            moved = moved_to[args[1]]
            known = len(moved)
            plain[node] = at_column(args[0], args[1], moved)
            recomputed += len(moved) - known
            if recomputed > MAX_RECOMPUTED:
                raise bad_call(
                    TraceError,
                    f"recomputing the body's chain of cache.load passes the limit of {MAX_RECOMPUTED:,} operations. "
                    "It is recomputed for a row too long to stage, and for the GPU, gradients and Dask: "
                    "take fewer steps in the body, and loop around the kernel instead",
                )
        else:
            plain[node] = ir.with_args(node, args)
    return program.with_roots([plain[root] for root in program.roots])


def _rounds(nodes: list[Node]) -> dict[Node, int]:
    """How many passes, one after another, must end before each node can be computed."""
    rounds: dict[Node, int] = {}
    for node in nodes:
        rounds[node] = max((rounds[arg] for arg in node.args), default=0)
        if node.op == "field":
            rounds[node] += 1
        elif node.op == "lookup":
            rounds[node] = max(rounds[node], rounds[node.args[0]] + 1)
    return rounds


def _phases(program: Program, nodes: list[Node], rounds: dict[Node, int]) -> list[tuple[int, Phase]]:
    """The phases in order, each with its round. A round has one phase for each length."""
    by_round: defaultdict[int, dict[int | None, Phase]] = defaultdict(dict)

    def phase_at(number: int, length: int | None) -> Phase:
        return by_round[number].setdefault(length, Phase(length))

    for node in nodes:
        if node.op == "fold":
            phase_at(rounds[node], ir.fold_length(node)).folds.append(node)
    for cached in dict.fromkeys(node.args[0] for node in nodes if node.op == "lookup"):
        phase_at(rounds[cached], cached.attr.length).stages.append(cached)

    # Outputs are stored last of all, which is what lets `out=` be an input.
    stored = {position: output for position, output in enumerate(program.outputs) if output.per_element}
    last = max([*by_round, *(rounds[output.value] for output in stored.values())], default=0)
    for position, output in stored.items():
        phase_at(last, output.length).outputs.append(position)
    return [
        (number, phase)
        for number in sorted(by_round)
        for phase in sorted(by_round[number].values(), key=lambda phase: (bool(phase.outputs), phase.length is None))
    ]


def _fill_values(program: Program, phases: list[Phase], stage: bool) -> None:
    """Lists what each phase computes, staging what an earlier phase of the same length has found at a high cost."""
    staged = {node: phase for phase in phases for node in phase.stages}
    worth_staging: defaultdict[int | None, dict[Node, Phase]] = defaultdict(dict)
    for phase in phases:
        earlier = worth_staging[phase.length]
        roots = [update for folded in phase.folds for update in ir.fold_updates(folded)]
        roots += [program.outputs[position].value for position in phase.outputs] + phase.stages
        for node in _per_element(roots, earlier):
            if node not in earlier:
                phase.values.append(node)
                continue
            phase.restores.append(node)
            if node not in staged:
                staged[node] = earlier[node]
                earlier[node].stages.append(node)
                # A value has one strip, so phases of other lengths go on recomputing it.
                for candidates in worth_staging.values():
                    if candidates is not earlier:
                        candidates.pop(node, None)
        if stage:
            cost: dict[Node, int] = {}
            for node in phase.values:
                own = OPS[node.op].cost if node.op in OPS else 0 if node.op in ("load", "index") else STAGING_COST
                cost[node] = min(own + sum(cost.get(arg, 0) for arg in set(node.args)), STAGING_COST)
                if cost[node] == STAGING_COST and staged.get(node, phase) is phase:
                    earlier[node] = phase


def _per_element(roots: list[Node], known: Container[Node]) -> list[Node]:
    """The per-element nodes that `roots` need, operands first, down to those in `known`."""
    nodes = ir.walk(roots, lambda node: ir.operands(node) if node.level >= Level.ELEMENT and node not in known else ())
    return [node for node in nodes if node.level == Level.ELEMENT]


def _assign_strips(phases: list[Phase], last_use: dict[Node, int]) -> tuple[dict[Node, int], list[int]]:
    strips: dict[Node, int] = {}
    strip_bytes: list[int] = []
    busy_until: list[int] = []
    for position, phase in enumerate(phases):
        for node in phase.stages:
            size = lane_bytes(node.dtype)
            free = (strip for strip, until in enumerate(busy_until) if until < position and strip_bytes[strip] == size)
            strips[node] = next(free, len(strip_bytes))
            if strips[node] == len(strip_bytes):
                strip_bytes.append(size)
                busy_until.append(0)
            busy_until[strips[node]] = last_use[node]
    return strips, strip_bytes
