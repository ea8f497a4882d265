"""Choosing a call's variant: what its geometry decides about its code.

Only the direction of the lanes changes a result, and it follows from the strides and the length alone.
"""

from ... import ir
from ...compiler.schedule import buffers_read, schedule_of
from ...ir.program import Role
from ...target.request import Request
from .. import engine
from ..codegen.code import Variant
from ..codegen.lower import element_work
from ..codegen.whole import can_be_whole
from .operands import is_native, is_same_for_every_row, lies_in_lines, segment_of
from .tiling import SHORT_ROW, fewest_rows, longest_phase, round_up, rows_for_long_runs, splits, strip_budget

# A whole step takes a row as one tile: it cannot hear Ctrl-C within it, and it keeps a limited stack of subtrees.
LONGEST_WHOLE_ROW = 2**18
SHORT_RUNS_WORK = 32  # What reading a strided array in short runs costs, in additions for each element.


def choose_variant(request: Request, threads: int) -> Variant:
    layout, program = request.layout, request.program
    across = layout.rows_are_adjacent or layout.length <= SHORT_ROW
    staged = _stages(request, across, threads)
    laneless = frozenset(slot for slot in range(1, len(program.inputs)) if _is_laneless(request, slot, across))

    operands, fresh = (*request.inputs, *request.outputs), _fresh(request, laneless)
    in_place = [at for at in fresh if lies_in_lines(operands[at], across, segment_of(request))]
    if layout.rows_are_adjacent or not 0 < layout.length <= LONGEST_WHOLE_ROW:
        whole = False
    else:
        is_in_place = in_place == fresh and _copied_row_bytes(request, fresh) <= strip_budget(threads)
        whole = across or (is_in_place and not splits(request, layout.row_count, threads))
    whole = whole and can_be_whole(schedule_of(program, staged), across)
    narrow = frozenset(() if whole and across else (at for at in in_place if not is_native(operands[at])))
    return Variant(across, staged, laneless, narrow, whole)


def _stages(request: Request, across: bool, threads: int) -> bool:
    """Strips must fit in cache. If only those of a narrow block do, they must spare more than its short runs cost."""
    program, schedule = request.program, schedule_of(request.program, staged=True)
    row_bytes = longest_phase(request, [phase.length for phase in schedule.phases]) * sum(schedule.strip_bytes)

    def fit(rows: int) -> bool:
        return round_up(rows, engine.lanes() if across else 1) * row_bytes <= strip_budget(threads)

    if fit(rows_for_long_runs(request, across)):
        return True
    if not fit(fewest_rows(request, across)):
        return False
    # Recomputing a chain of these may be refused.
    looks_up = bool(buffers_read(ir.walk(program.roots)))
    return looks_up or element_work(schedule_of(program, staged=False)) - element_work(schedule) > SHORT_RUNS_WORK


def _is_laneless(request: Request, slot: int, across: bool) -> bool:
    role, operand = request.program.inputs[slot].role, request.inputs[slot]
    if not across:
        return role in (Role.ELEMENT, Role.PER_COLUMN) and not any(dim.stride for dim in operand.columns)
    one_value = operand.rows[-1].stride == 0 and operand.rows[-1].size >= segment_of(request)
    return role is Role.PER_COLUMN or (role is Role.ELEMENT and one_value and request.layout.row_count > 1)


def _copied_row_bytes(request: Request, fresh: list[int]) -> int:
    """At most, for the inputs that all rows share, of which a whole step needs every column at once."""
    shared = (operand for slot, operand in enumerate(request.inputs) if slot not in fresh)
    copied = [each for each in shared if not (is_native(each) and lies_in_lines(each, False, 1))]
    return 8 * request.layout.length * sum(any(dim.stride for dim in each.columns) for each in copied)


def _fresh(request: Request, laneless: frozenset[int]) -> list[int]:
    """The primary, and the other operands that have new elements for every row."""
    program = request.program
    arrays = [slot for slot, each in enumerate(program.inputs) if each.role is Role.ELEMENT and slot not in laneless]
    inputs = [slot for slot in arrays if not slot or not is_same_for_every_row(request.inputs[slot])]
    return inputs + [at for at, each in enumerate(program.outputs, len(program.inputs)) if each.per_element]
