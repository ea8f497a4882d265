"""Roughly what the parts of a schedule cost, in additions."""

from collections.abc import Sequence

from ... import ir
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.dtypes import lane_bytes
from ...ir.loops import is_agreed
from .code import Chain, PhaseCode, StepCall


def work_of(nodes: Sequence[Node]) -> int:
    return sum((ir.cost(node) or 1) * lane_bytes(node.dtype) // 4 for node in nodes)


def phase_work(phase: Phase) -> int:
    """For each element."""
    updates = [update for fold in phase.folds for update in fold.updates]
    stateful = ir.walk(updates, ir.stateful_operands)
    ops = phase.values + [node for node in stateful if node.level == Level.STATE]
    return work_of(ops) + len(phase.stages) + len(phase.outputs)


def chain_work(phase: PhaseCode) -> int:
    """For each element, beyond the arithmetic: a fold with no step takes every operand and result through memory.

    On a Zen 3, picking an operand took as long as 6 additions, and calling a step as 4.
    """
    chains = [each for each in phase.body if isinstance(each, Chain)]
    picked = sum(view.lane_bytes for chain in chains for _, view in chain.picks)
    stored = sum(call.args[-1].lane_bytes for chain in chains for call in chain.body if isinstance(call, StepCall))
    return (6 * picked + 4 * stored) // 4


def producer_work(node: ir.Sort | ir.Scan | ir.Scatter) -> int:
    """For each element. A sort's is the least that it may take, which is that of a selection."""
    return 24 if isinstance(node, ir.Sort) else 12


def element_work(schedule: Schedule) -> int:
    """For each element, over all phases outside loops."""
    return sum(map(phase_work, schedule.phases))


def is_light(schedule: Schedule, most_work: int) -> bool:
    """Whether the program is one quick pass down its inputs, which the hardware prefetches from memory by itself."""
    if len(schedule.phases) != 1 or schedule.phases[0].outputs:
        return False
    (phase,) = schedule.phases
    return phase_work(phase) <= most_work * sum(map(ir.is_load, phase.values))


def round_work(nodes: Sequence[Node]) -> int:
    """Of per-row values in a loop. A read at a column that all rows agree on is no dearer than an op."""
    return sum(2 if isinstance(node, ir.Gather) and is_agreed(node.column) else work_of([node]) for node in nodes) + 1
