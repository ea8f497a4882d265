"""What both kinds of kernel need to know of loops.

Nothing can interrupt a kernel, so each row has a limit on the rounds of those loops that only its data can end.
"""

from typing import Any

from .. import ir
from ..compiler.printer import Printer
from ..compiler.schedule import LoopSchedule, Passes, Phase, Schedule
from ..ir import Node
from ..ir.extent import Extent, size_of
from ..ir.loops import most_rounds
from .states import blank
from .tuning import Tuning

ROUNDS_IN_A_PASS = 64  # What a round counts as if it goes over a whole row.


def phases_in(schedule: Schedule, loop: ir.Loop | None = None) -> list[Phase]:
    """Those of a loop, or of the whole schedule, and of the loops inside, in the order that they first run."""
    parts = schedule.loops[loop][1:3] if loop else [Passes(schedule.phases, schedule.epilogue)]
    phases: list[Any] = []
    for step in (step for part in parts for step in _steps(part)):
        phases += phases_in(schedule, step) if isinstance(step, ir.Loop) else [step] * isinstance(step, Phase)
    return phases


def _steps(passes: Passes) -> list[Node | Phase]:
    return [*(step for phase in passes.phases for step in (*phase.prologue, phase)), *passes.epilogue]


def _rows_in_a_round(scheduled: LoopSchedule) -> list[Extent]:
    """The extents that it goes over."""
    steps = _steps(scheduled.test) + _steps(scheduled.body)
    return [step.extent for step in steps if not isinstance(step, ir.Loop) and isinstance(step, Phase | ir.Producer)]


def is_branch(loop: ir.Loop, scheduled: LoopSchedule) -> bool:
    return most_rounds(loop) == 1 and not scheduled.test.phases


def walks_a_row(schedule: Schedule, length: int, tuning: Tuning) -> bool:
    """Whether a loop may take many rounds, each of which reads or writes a few elements: work for one thread."""

    def walks(loop: ir.Loop, scheduled: LoopSchedule) -> bool:
        steps, rounds = _steps(scheduled.test) + _steps(scheduled.body), most_rounds(loop)
        return (
            (rounds is None or size_of(rounds, length) > 2 * tuning.longest_thread_row)
            and (any(isinstance(step, ir.Gather) for step in steps) or bool(scheduled.updates))
            and all(size_of(extent, length) <= tuning.longest_thread_row for extent in _rows_in_a_round(scheduled))
        )

    return any(walks(*each) for each in schedule.loops.items())


def cost_of_round(loop: ir.Loop, scheduled: LoopSchedule) -> int:
    return 0 if most_rounds(loop) is not None else ROUNDS_IN_A_PASS if _rows_in_a_round(scheduled) else 1


def has_limit(schedule: Schedule) -> bool:
    return any(cost_of_round(*each) for each in schedule.loops.items())


def round_limit(length: int, tuning: Tuning) -> int:
    return tuning.most_rounds + tuning.most_rounds_a_column * length


def unless_given_up(printer: Printer, result: Node, rounds_left: str) -> str:
    return f"{rounds_left} < 0 ? {printer.name(blank(result.dtype))} : {printer.name(result)}"
