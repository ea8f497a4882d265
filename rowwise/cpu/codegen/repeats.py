"""Lowering a `Loop` to instructions that the engine repeats over a block of rows. `LoopSchedule` has the rules."""

from collections.abc import Callable, Iterator

from ... import ir
from ...compiler.schedule import LoopSchedule, Passes
from ...compiler.scopes import RowValue
from ...ir import Node
from ...ir.dtypes import lane_bytes
from ...ir.loops import carried, is_agreed, most_rounds
from .code import Area, Instruction, Repeat, View
from .routines import Results, Routine, Shared
from .steps import FixedStep
from .work import round_work

TRUE, ONE = ir.constant(True, "bool"), ir.constant(1, "int64")

# Lowers one part of a loop, given which rows are active and what else is to be computed after its last phase.
LowerPasses = Callable[[Passes, Node, Results], list[Instruction]]


def _step(action: str, dtype: str) -> FixedStep:
    """They are in `src/cpu/rows/carry.c`."""
    return FixedStep(f"rw_{action}_i{8 * lane_bytes(dtype)}")


def fixed_steps() -> Iterator[FixedStep]:
    return (_step(action, dtype) for action in ("store_element", "copy_row") for dtype in ("int32", "int64"))


def activity(loop: ir.Loop) -> Node:
    """Whether a row is still going round. It is carried like the loop's own values."""
    return ir.Carried(loop.label, -1, "bool")


def per_row_numbers(loop: ir.Loop) -> list[int]:
    return [number for number, extent in enumerate(loop.extents) if extent is None]


def start(shared: Shared, loop: ir.Loop, scheduled: LoopSchedule, around: Node) -> list[Instruction]:
    """Gives the carried values their homes, where they also end, and their first values."""
    routine = Routine(shared, Area.ROW)
    initial = {carried(loop, number): loop.initial[number] for number in per_row_numbers(loop)}
    initial |= {ir.Round(loop.label): ir.constant(0, "int64"), activity(loop): around}
    shared.homes |= {node: View(Area.ROW, node, lane_bytes(node.dtype)) for node in initial}
    shared.homes |= {ir.Final(loop, number): shared.homes[carried(loop, number)] for number in per_row_numbers(loop)}
    routine.compute([(value, shared.homes[node]) for node, value in initial.items()])
    _replace_rows(routine, loop, scheduled.starts, around)
    return routine.instructions


def repeat(shared: Shared, loop: ir.Loop, scheduled: LoopSchedule, lower_passes: LowerPasses) -> Repeat:
    active, count = activity(loop), ir.Round(loop.label)
    if is_branch := most_rounds(loop) == 1:
        # A branch ends by making no row active, which spares the rows that skip it a count of rounds.
        shared.homes[ir.apply("less", count, ONE)] = shared.homes[active]
    test = lower_passes(
        scheduled.test, active, [(ir.apply("bitwise_and", active, loop.condition), shared.homes[active])]
    )
    body = lower_passes(scheduled.body, active, [])

    routine = Routine(shared, Area.ROW)
    _replace_rows(routine, loop, scheduled.updates, active)
    updates = {carried(loop, number): loop.updates[number] for number in per_row_numbers(loop)}
    updates = {node: update for node, update in updates.items() if update is not node}
    for node in dict.fromkeys(updates.values()):
        if node in updates:  # As in a swap: it may be replaced before it is read.
            routine.op_by_op([(node, kept := routine.temporary(node.dtype))])
            routine.known[node] = kept
    results = [(ir.apply("where", active, update, node), shared.homes[node]) for node, update in updates.items()]
    routine.compute([*results, (ir.apply("add", count, ONE), shared.homes[count])])
    if is_branch:
        routine.op_by_op([(ir.constant(False, "bool"), shared.homes[active])])
    work = round_work(scheduled.test.epilogue + scheduled.body.epilogue)
    return Repeat(test, body + routine.instructions, shared.homes[active], work, is_branch)


def _replace_rows(routine: Routine, loop: ir.Loop, values: dict[int, RowValue], active: Node) -> None:
    for number, (source, stores) in values.items():
        row = carried(loop, number)
        assert isinstance(row, ir.CarriedRow)
        strip, size = routine.strip(row), routine.size(row.extent)
        if routine.strip(source) != strip:
            routine.on_rows(_step("copy_row", row.dtype), strip, size, routine.view(active), routine.strip(source))
        for column, value, predicate in stores:
            mask = routine.held(active if predicate is TRUE else ir.apply("bitwise_and", active, predicate))
            operands = map(routine.view, (column, value, ir.constant(is_agreed(column), "bool")))
            routine.on_rows(_step("store_element", row.dtype), strip, size, mask, *operands)
