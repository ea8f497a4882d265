"""Which programs a whole step can run."""

from itertools import pairwise

from ... import ir
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.columns import edges_of
from ...ir.extent import PRIMARY, size_of
from ...ir.program import Role
from .. import tuning

MOST_FIELDS = 16  # Of a phase. Each takes up to 4 KB of the stack.


def can_be_whole(schedule: Schedule, across: bool, length: int = 0) -> bool:
    """A buffer may only be shifted. Only a per-row value may come from a computed column, of an argument.

    Along rows, a full-sized input may only be shifted too: a whole step would have to copy it, which took up to 1.7
    times as long for `rms_norm_rope` as reading each span in place, phase by phase. But a step for just one `length`
    can cut a phase with no fold into pieces, in each of which every map is a shift.
    """
    program, nodes = schedule.program, ir.walk(schedule.program.roots)

    def is_within_reach(node: Node) -> bool:
        match node:
            case ir.Gather(ir.Load(slot)) if node.level == Level.ROW:
                return slot < program.argument_count and program.inputs[slot].extent == PRIMARY
            case ir.Remap():
                return True
            case ir.Loop():  # One with no phases is quicker as a step of its own.
                _, test, body, _ = schedule.loops[node]
                return not ir.rows_of(node) and bool(test.phases or body.phases)
        return node.kind.reach is not ir.Reach.OTHER_COLUMNS and not isinstance(node, ir.Producer)

    def may_be_copied(row: Node) -> bool:
        return isinstance(row, ir.Load) and (across or program.inputs[row.slot].role is Role.PER_COLUMN)

    def can_be_cut(phase: Phase) -> bool:
        maps = [node.columns for node in phase.values if isinstance(node, ir.Remap)]
        widths = (stop - start for start, stop in pairwise(edges_of(maps, length, size_of(phase.extent, length))))
        is_forward = all(span.step == 1 for columns in maps for span in columns)
        return not phase.folds and is_forward and all(tuning.TUNING.shortest_cut <= each <= length for each in widths)

    def fits(phase: Phase) -> bool:
        only_shifts = all(ir.is_shifted(node, phase.extent) or may_be_copied(node.args[0]) for node in phase.values)
        is_readable = only_shifts or (length > 0 and not across and can_be_cut(phase))
        return is_readable and sum(len(fold.updates) for fold in phase.folds) <= MOST_FIELDS

    is_small = bool(schedule.phases) and len(nodes) <= tuning.TUNING.most_whole_nodes
    return is_small and all(map(is_within_reach, nodes)) and all(map(fits, schedule.all_phases))
