"""Which programs a whole step can run."""

from itertools import pairwise

from ... import ir
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.columns import edges_of
from ...ir.extent import PRIMARY, Extent, size_of
from ...ir.program import Program, Role
from .. import tuning
from .can_be_fused import extent_of

MOST_FIELDS = 16  # Of a phase. Each takes up to 4 KB of the stack.


def needs_cuts(read: ir.Remap, extent: Extent, program: Program, across: bool) -> bool:
    """Whether a whole step would have to follow its map: it is no shift, nor of an input that TileIO may copy."""
    is_copied = isinstance(read.row, ir.Load) and (across or program.inputs[read.row.slot].role is Role.PER_COLUMN)
    return not is_copied and not ir.is_shifted(read, extent)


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

    def can_be_cut(phase: Phase, reads: list[ir.Remap]) -> bool:
        """A read runs through every piece, even one that its map does not cover, so none may be wider than its row."""
        edges = edges_of((read.columns for read in reads), length, size_of(phase.extent, length))
        widest = min(size_of(extent_of(read.row, program), length) for read in reads)
        is_forward = all(span.step == 1 for read in reads for span in read.columns)
        widths = (stop - start for start, stop in pairwise(edges))
        return not phase.folds and is_forward and all(tuning.TUNING.shortest_cut <= each <= widest for each in widths)

    def fits(phase: Phase) -> bool:
        reads = [n for n in phase.values if isinstance(n, ir.Remap) and needs_cuts(n, phase.extent, program, across)]
        is_readable = not reads or (length > 0 and not across and can_be_cut(phase, reads))
        return is_readable and sum(len(fold.updates) for fold in phase.folds) <= MOST_FIELDS

    is_small = bool(schedule.phases) and len(nodes) <= tuning.TUNING.most_whole_nodes
    return is_small and all(map(is_within_reach, nodes)) and all(map(fits, schedule.all_phases))
