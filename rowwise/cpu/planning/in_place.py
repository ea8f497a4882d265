"""Plans that run groups of any middling length where they lie, in a whole step that looks up where each row is.

Batches give the same bits, and serve until that step is compiled. But a batch holds only a few such groups, and the
cost of starting each makes a sum of groups of 80 take several times as long.
"""

from dataclasses import replace

from ... import ir
from ...compiler.schedule import schedule_of
from ...ir import Node
from ...ir.branches import BRANCH
from ...ir.extent import PRIMARY
from ...ir.program import Input, Program, Role
from ..codegen.code import Code
from .planner import Planner
from .shape_classes import Addresses
from .tables import Tables
from .tiling import for_a_whole_step


def with_lengths_as_input(program: Program) -> Program | None:
    """Its last input is each row's length. None unless every pass reads whole rows, column by column."""
    return program.derive("with lengths as input", lambda: _with_lengths_as_input(program))


def _with_lengths_as_input(program: Program) -> Program | None:
    nodes, slot = ir.walk(program.roots), len(program.inputs)
    extents = [each.extent for each in (*nodes, *program.outputs) if hasattr(each, "extent")]
    if program.captured or program.length is not None or program.lengths.others or set(extents) - {PRIMARY}:
        return None
    if any(node.kind.reach is ir.Reach.OTHER_COLUMNS or ir.rows_of(node) for node in nodes):
        return None
    if any(isinstance(node, ir.Loop) and node.label != BRANCH for node in nodes):
        return None  # Which way its lanes run depends on the length.

    def from_input(node: Node) -> Node:
        return ir.cast(ir.RowInput(slot, "int64"), node.dtype) if isinstance(node, ir.Length) else node

    inputs = (*program.inputs, Input(Role.PER_ROW, "int64"))
    return replace(program, inputs=inputs).with_roots(ir.rewrite(program.roots, from_input))


def suits(planner: Planner) -> bool:
    variant = planner.variant
    phases = schedule_of(planner.program, variant.staged).all_phases
    return variant.whole and not variant.across and not variant.laneless and all(p.extent == PRIMARY for p in phases)


def tables_for(planner: Planner, code: Code, address: Addresses) -> Tables | None:
    """None if the engine would copy a per-element array, which it takes to be dense."""
    problem, program = planner.problem, planner.program
    is_ragged = [each.role is Role.ELEMENT for each in program.inputs] + [each.per_element for each in program.outputs]
    tiling = replace(for_a_whole_step(problem, code, 1), rows=problem.layout.row_count, group=problem.machine.lanes)
    tables = Tables(problem, code, tiling, address, in_place=True)  # So no strip lies in an output.
    return (
        tables
        if all(port["is_direct"] for port in tables.ports if port["array"] >= 0 and is_ragged[port["array"]])
        else None
    )
