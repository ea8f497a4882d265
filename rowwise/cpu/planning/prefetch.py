"""Choosing how a call that does not fit in cache has its inputs fetched before they are read."""

from dataclasses import replace

from ...compiler.schedule import schedule_of
from ..codegen.code import Code, PhaseCode
from ..codegen.work import is_light
from ..engine import LINE
from .operands import (
    all_loads,
    bytes_moved,
    fresh_inputs,
    is_native,
    is_read_in_place,
    is_same_for_every_row,
    only_reads,
)
from .problem import Problem
from .tiling import Prefetch, Tiling


def with_prefetching(problem: Problem, code: Code, tiling: Tiling) -> Tiling:
    scheme = _scheme(problem, code, tiling)
    if scheme is not Prefetch.IN_STEPS:
        return replace(tiling, prefetch=scheme)
    varying = (slot for slot, each in enumerate(problem.request.inputs) if not is_same_for_every_row(each))
    ahead = {slot: _bytes_ahead(problem, code, tiling, slot) for slot in varying}
    return replace(tiling, prefetch=scheme, ahead=ahead, block_fetcher=_block_fetcher(problem, code, tiling))


def _scheme(problem: Problem, code: Code, tiling: Tiling) -> Prefetch:
    request, layout, tuning, loads = problem.request, problem.layout, problem.tuning, all_loads(code)
    if code.variant.whole:
        # What is converted before it is transposed is read by code that does not prefetch.
        converts = problem.across and not all(is_native(request.inputs[slot]) for slot in fresh_inputs(request, loads))
        return Prefetch.NEXT_TILE if converts else Prefetch.IN_STEPS
    if problem.looping.walked and not (layout.rows_are_adjacent and code.walked and not tiling.kept):
        return Prefetch.NEXT_BLOCK
    if only_reads(request, code) and is_light(schedule_of(request.program, code.variant.staged), tuning.light_work):
        return Prefetch.NOTHING
    if problem.across and not code.runs_op_by_op and layout.length >= tuning.fewest_columns_ahead:
        prefetched = (port for port in loads if port.view.is_prefetched)
        if all(port.columns is None and is_read_in_place(request, port, across=True) for port in prefetched):
            return Prefetch.IN_STEPS
    # A strided block that overflows the second cache gains more from having its own next tile fetched.
    room = problem.machine.caches.second if layout.rows_are_adjacent else problem.strip_budget
    return Prefetch.NEXT_BLOCK if tiling.tier != "split" and 0 < tiling.block_bytes <= room else Prefetch.NEXT_TILE


def _bytes_ahead(problem: Problem, code: Code, tiling: Tiling, slot: int) -> int:
    """A whole step of several phases along rows looks a group or two ahead. A phase's step looks a leaf ahead."""
    request, tuning, operand = problem.request, problem.tuning, problem.operands[slot]
    row_stride, column_stride = operand.rows[-1].stride, operand.columns[-1].stride
    if not code.variant.whole:
        ahead = problem.leaf_columns * column_stride
        if column_stride % tuning.cache_way == 0:
            ahead -= min(tuning.skew_lines, int(tiling.rows * row_stride * tuning.most_skew // LINE)) * LINE
    elif problem.across or len(schedule_of(request.program, code.variant.staged).phases) == 1:
        ahead = 0
    else:
        group_bytes = tiling.group * problem.layout.length * max(bytes_moved(request, code)[0], 1)
        ahead = (1 if group_bytes > tuning.near_ahead else 2) * tiling.group * row_stride
    return tuning.near_ahead if 0 <= ahead < tuning.least_ahead else ahead


def _block_fetcher(problem: Problem, code: Code, tiling: Tiling) -> PhaseCode | None:
    """The heaviest phase that reads a strided block again, during which memory would be idle."""
    read_bytes = tiling.rows * problem.layout.length * bytes_moved(problem.request, code)[0]
    if tiling.tier != "tiled" or read_bytes > problem.machine.caches.second * problem.tuning.large_block_share:
        return None
    later = (each for each in code.phases[1:] if any(port.view.is_prefetched for port in each.loads))
    return max(later, key=lambda each: each.work, default=None)
