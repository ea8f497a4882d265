"""From a request to a plan, with one of the two kinds of kernel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from .. import ir
from ..compiler.schedule import schedule_of
from ..ir.program import Program
from ..target.request import Request
from .loops import walks_a_row
from .plan import Plan
from .states import blank
from .strips.plan import StripPlan
from .tuning import Machine, Tuning
from .vectors.plan import VectorPlan


def make_plan(request: Request, alignments: Sequence[int], machine: Machine) -> Plan:
    """`alignments` are those of the inputs' and then the outputs' addresses."""
    program = unchecked(request.program)
    if _needs_strips(program, request.layout.length, machine.tuning):
        return StripPlan(request, program, alignments, machine)
    if (vectors := VectorPlan(request, program, alignments, machine)).is_possible:
        return vectors
    strips = StripPlan(request, program, alignments, machine)
    strips.row_counts = vectors.row_counts
    return strips


def unchecked(program: Program) -> Program:
    return program.derive("unchecked", lambda: _unchecked(program))


def _unchecked(program: Program) -> Program:
    """Raising would mean waiting for the kernel, so a row that fails a check gives NaN, or 0 for integers."""
    values = [output.value for output in program.outputs]
    if failures := [check.failed for check in program.checks if not check.is_shown]:
        failed = reduce(partial(ir.apply, "bitwise_or"), failures)
        values = [ir.apply("where", failed, blank(value.dtype), value) for value in values]
    return replace(program, checks=()).with_roots(ir.without_surrogates(values))


def _needs_strips(program: Program, length: int, tuning: Tuning) -> bool:
    """A loop that carries only per-row values needs none, but one that walks along its row does best on one thread."""
    producers = program.derive("producers", lambda: [n for n in ir.walk(program.roots) if isinstance(n, ir.Producer)])
    if any(map(ir.rows_of, producers)):
        return True
    return bool(producers) and walks_a_row(schedule_of(program, staged=False), length, tuning)
