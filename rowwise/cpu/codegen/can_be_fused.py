"""Whether a loop can be one step."""

from ... import ir
from ...compiler.schedule import Schedule
from ...compiler.scopes import RowValue
from ...ir import Node
from ...ir.dtypes import NUMBERS
from ...ir.extent import PRIMARY, Extent
from ...ir.loops import carried
from ...ir.program import Program


def extent_of(row: ir.InMemory, program: Program) -> Extent:
    if not isinstance(row, ir.Load):
        return row.extent
    number = row.slot - program.argument_count
    return program.inputs[row.slot].extent if number < 0 else len(program.captured[number])


def can_be_fused(loop: ir.Loop, schedule: Schedule) -> bool:
    """No round may touch a whole row. A table is never copied, so it must be of a dtype that steps compute in."""
    scheduled, program = schedule.loops[loop], schedule.program

    def are_in_place(owner: ir.Loop, rows: dict[int, RowValue]) -> bool:
        return all(schedule.strips[each.source] == schedule.strips[carried(owner, at)] for at, each in rows.items())

    def is_within_reach(node: Node) -> bool:
        match node:
            case ir.Loop():
                return are_in_place(node, schedule.loops[node].starts) and can_be_fused(node, schedule)
            case ir.Gather(ir.Load(slot) as row):
                is_captured = slot >= program.argument_count
                return program.inputs[slot].dtype in NUMBERS if is_captured else extent_of(row, program) == PRIMARY
        return isinstance(node, ir.Apply | ir.Gather | ir.Final)

    has_phases = scheduled.test.phases or scheduled.body.phases
    nodes = scheduled.test.epilogue + scheduled.body.epilogue
    return not has_phases and are_in_place(loop, scheduled.updates) and all(map(is_within_reach, nodes))
