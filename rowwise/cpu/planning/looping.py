"""What a program's loops ask of a plan."""

from typing import NamedTuple

from ... import ir
from ...compiler.schedule import Phase, Schedule, schedule_of
from ...ir import Level, Node
from ...ir.dtypes import lane_bytes
from ...ir.extent import PRIMARY, Extent, size_of
from ...ir.loops import is_agreed, most_rounds
from ...ir.program import Program, Role
from ...target.request import Request
from ..codegen.work import phase_work, round_work
from ..tuning import Tuning

MOST_LANES = 16  # Of any ISA.


class Looping(NamedTuple):
    """Guesses for one row. A branch counts for nothing, since most blocks skip it."""

    rounds: int = 0
    walked: int = 0  # Those rounds that read or write a column on which all rows agree.
    row_work: int = 0
    element_work: int = 0  # Of their phases, over all rounds and columns.
    may_not_end: bool = False


class _Part(NamedTuple):
    """One loop, whatever the length."""

    nest: tuple[Extent | None, ...]  # The rounds of the loops around it, and then its own. None if they are unknown.
    walks: bool
    is_limited: bool
    row_work: int
    phases: list[tuple[Extent, int]]


def _parts(
    schedule: Schedule, phases: list[Phase], epilogue: list[Node], nest: tuple[Extent | None, ...]
) -> list[_Part]:
    parts = []
    for loop in (node for node in _per_row(phases, epilogue) if isinstance(node, ir.Loop) and most_rounds(node) != 1):
        _, test, body, updates = schedule.loops[loop]
        inner, last = test.phases + body.phases, test.epilogue + body.epilogue
        nodes = _per_row(inner, last)
        columns = [node.column for node in nodes if isinstance(node, ir.Gather) and _has_lanes(node.row, schedule)]
        columns += [store.column for each in updates.values() for store in each.stores]
        walks = any(column.level == Level.ROW and is_agreed(column) for column in columns)
        limit = most_rounds(loop)
        own = (*nest, PRIMARY if limit is None and walks else limit)
        works = [(phase.extent, phase_work(phase) + 1) for phase in inner]
        parts += [_Part(own, walks, limit is not None, round_work(nodes), works), *_parts(schedule, inner, last, own)]
    return parts


def _per_row(phases: list[Phase], epilogue: list[Node]) -> list[Node]:
    return [node for phase in phases for node in phase.prologue] + epilogue


def _has_lanes(row: Node, schedule: Schedule) -> bool:
    return not isinstance(row, ir.Load) or schedule.program.inputs[row.slot].role is Role.ELEMENT


def looping_of(program: Program, length: int, tuning: Tuning) -> Looping:
    schedule = schedule_of(program, staged=True)
    if not schedule.loops:
        return Looping()
    total = Looping()
    for part in program.derive("cpu loops", lambda: _parts(schedule, schedule.phases, schedule.epilogue, ())):
        rounds = 1
        for limit in part.nest:
            rounds *= tuning.unknown_rounds if limit is None else max(size_of(limit, length), 0)
        total = Looping(
            total.rounds + rounds,
            total.walked + rounds * part.walks,
            total.row_work + rounds * part.row_work,
            total.element_work + rounds * sum(work * size_of(extent, length) for extent, work in part.phases),
            total.may_not_end or not part.is_limited,
        )
    return total


def runs_across(request: Request, looping: Looping, tuning: Tuning) -> bool:
    """For a program with loops. One that walks its rows has lanes across them, unless its strips would be too large."""
    layout, schedule = request.layout, schedule_of(request.program, staged=True)
    if not layout.rows_are_adjacent and looping.walked * tuning.columns_per_walked_round < layout.length:
        return False
    passes = [part for loop in schedule.loops.values() for part in (loop.test, loop.body)]
    reads = (node.row for part in passes for node in part.epilogue if isinstance(node, ir.Gather))
    loads = {row for row in reads if isinstance(row, ir.Load) and _has_lanes(row, schedule)}
    copied = (row for row in loads if not layout.rows_are_adjacent or request.inputs[row.slot].dtype != row.dtype)
    column_bytes = sum(schedule.strip_bytes) + sum(lane_bytes(row.dtype) for row in copied)
    return MOST_LANES * layout.length * column_bytes <= tuning.most_walked_bytes


def strips_fit_across(request: Request, tuning: Tuning) -> bool:
    """A producer's rows cannot be recomputed, so if a vector of them is too large, rows go a few at a time.

    So they do if they are too long for a sorting network.
    """
    sorts = any(isinstance(node, ir.Sort) for node in ir.walk(request.program.roots))
    if sorts and request.layout.length > tuning.longest_network:
        return False
    return MOST_LANES * _produced_bytes(request) <= tuning.most_walked_bytes


def most_produced_rows(request: Request, tuning: Tuning, threads: int) -> int:
    """Of a block. Reading a strided array in short runs is better than strips of gigabytes."""
    row_bytes = _produced_bytes(request)
    return max(tuning.most_strip_bytes // threads // row_bytes, 1) if row_bytes else max(request.layout.row_count, 1)


def _produced_bytes(request: Request) -> int:
    """Of one row's strips; 0 if they can all be done without."""
    schedule = schedule_of(request.program, staged=True)
    has_producers = any(isinstance(row, ir.Produced) for row in schedule.strips)
    return has_producers * request.layout.length * sum(schedule.strip_bytes)
