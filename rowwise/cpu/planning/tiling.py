"""Tiling: how one call is cut into blocks of rows and tiles of columns, and who runs them. No result depends on it."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from ...compiler.schedule import schedule_of
from ...ir.columns import edges_of
from ..codegen.code import Code, PhaseCode, Port
from ..engine import LARGEST_GROUP
from .operands import (
    all_loads,
    bytes_moved,
    is_same_for_every_row,
    lies_in_lines,
    only_reads,
    walked_copies,
    worth_keeping,
)
from .problem import Problem, round_up

NARROWEST_LANE = 4  # Bytes.


class Prefetch(Enum):
    NOTHING = auto()
    NEXT_BLOCK = auto()  # In bursts, paced by the work that steps report.
    NEXT_TILE = auto()  # Likewise.
    IN_STEPS = auto()  # With each vector that a fused step or a transposition reads, which is more even.


@dataclass(frozen=True)
class Tiling:
    tier: str
    threads: int
    rows: int  # Of a block. None holds rows of two segments.
    columns: int  # Of a tile: a power of two, so that a tile is a subtree of every reduction. See also `cuts`.
    claim: int  # The blocks that a thread claims at once.
    chunk: int = 0  # The columns that a thread of the split tier claims at once, a power of two too.
    crew: int = 1  # The threads that share each block's columns there.
    group: int = 0  # The rows that a whole step takes together.
    kept: frozenset[Port] = frozenset()  # The loads whose copies stay in strips.
    block_bytes: int = 0  # What a block would keep in cache from phase to phase.
    # The rest are for a call that does not fit in cache.
    bypasses: bool = False  # Large results are written past it.
    prefetch: Prefetch = Prefetch.NOTHING
    ahead: dict[int, int] = field(default_factory=dict)  # By slot: the bytes from what steps read to what they fetch.
    block_fetcher: PhaseCode | None = None  # This phase's steps look a whole block ahead instead.


def for_a_whole_step(problem: Problem, code: Code, threads: int) -> Tiling:
    request, tuning, length = problem.request, problem.tuning, problem.longest_phase(code)
    caches, lanes = problem.machine.caches, problem.machine.lanes
    row_bytes = length * max(bytes_moved(request, code)[0], NARROWEST_LANE if problem.across else 1)
    ports = all_loads(code) + code.phases[0].stores
    if problem.across:
        group = round_up(tuning.transposed_group // row_bytes + 1, lanes)
        rows = int(caches.second * tuning.short_block_share) // row_bytes
        if all(port.view.is_dealt or not port.view.has_lanes for port in ports):
            group = round_up(rows + 1, lanes)  # The engine has nothing to transpose.
    else:
        schedule = schedule_of(request.program, code.variant.staged)
        comes_back = len(schedule.phases) > 1
        room = caches.first * tuning.group_share if comes_back else caches.second * tuning.one_pass_group_share
        most = max(_power_of_two(tuning.storing_group // row_bytes), lanes) if code.phases[0].stores else LARGEST_GROUP
        group = min(_power_of_two(room // (row_bytes + length * sum(schedule.strip_bytes))), most, LARGEST_GROUP)
        rows = int(caches.second * tuning.whole_block_share) // row_bytes
    rows = min(rows, tuning.most_tile_bytes // (NARROWEST_LANE * len(ports) * length + code.row_bytes + 1))
    rows = _even_blocks(problem, max(rows, 1), threads, problem.row_multiple)
    columns = max(_power_of_two(2 * length - 1), 2 * problem.leaf_columns)
    tier = "short" if problem.across else "row"
    return Tiling(tier, threads, rows, columns, _claim(problem, rows, length, threads), group=group)


def phase_by_phase(problem: Problem, code: Code, threads: int) -> Tiling:
    request, tuning, looping = problem.request, problem.tuning, problem.looping
    length, tile = problem.longest_phase(code), _tile_elements(problem, code)

    strips = sum(schedule_of(request.program, code.variant.staged).strip_bytes)
    keepable, walked = worth_keeping(request, code, bool(looping.rounds)), walked_copies(request, code, problem.segment)
    keepable |= walked
    copies = sum(port.view.lane_bytes for port in keepable if not is_same_for_every_row(request.inputs[port.operand]))
    reads_again = sum(bool(each.loads) for each in code.phases) > 1 if looping.rounds else len(code.phases) > 1
    read = bytes_moved(request, code)[0] if reads_again or looping.element_work else 0
    row_bytes = length * (strips + max(read, copies)) if reads_again or looping.rounds or strips else 0
    stays_in_cache = problem.rows_for_long_runs * row_bytes <= problem.strip_budget
    rows = _block_rows(problem, code, tile, row_bytes if stays_in_cache or strips else 0)
    rows = _for_loops(problem, code, rows, length * (strips + copies)) if looping.rounds else rows
    # One thread of a crew would run the loops of all its rows.
    may_split = bool(code.phases) and not walked and looping.row_work + looping.element_work <= length
    may_split &= not code.producers or problem.layout.row_count < threads  # Likewise their sorts and scans.
    crews, crew = _crews(problem, rows, threads) if may_split else (threads, 1)
    is_split, threads = crew > 1, threads if problem.machine.forces_team else crews * crew
    rows = _even_blocks(problem, rows, crews, problem.row_multiple)

    padded_rows = round_up(rows, problem.row_multiple)
    span = length // (tuning.split_tiles_per_thread * crew) if is_split else 2 * length - 1
    columns = max(_power_of_two(min(2 * tile // padded_rows - 1, span)), 2 * problem.leaf_columns)
    fewest_columns = tuning.least_chunk // (rows * max(problem.item_bytes, NARROWEST_LANE))
    chunk = _power_of_two(max(length // (tuning.claims_per_thread * crew), fewest_columns, columns)) if is_split else 0
    kept_bytes = length * sum(port.view.lane_bytes * _strip_rows(problem, port, padded_rows) for port in keepable)
    kept = frozenset(keepable if kept_bytes <= problem.strip_budget and not is_split else walked)
    unsplit = "tiled" if problem.layout.rows_are_adjacent else "short" if problem.across else "row"
    tier, claim = "split" if is_split else unsplit, _claim(problem, rows, length, threads)
    return Tiling(tier, threads, rows, columns, claim, chunk, crew, kept=kept, block_bytes=rows * row_bytes)


def has_too_few_rows(problem: Problem, rows: int, threads: int) -> bool:
    """For each thread to have a fair share of whole ones, in blocks of `rows`."""
    layout, tuning = problem.layout, problem.tuning
    if threads == 1 or layout.length <= tuning.short_row or rows * layout.length < tuning.split_block:
        return False
    parts = _parts(problem, rows, threads)
    return parts < threads if layout.rows_are_adjacent else parts < tuning.fair_share * threads and parts % threads != 0


def _parts(problem: Problem, rows: int, threads: int) -> int:
    """Into how many parts the rows can be divided, each of which is still quick to read."""
    layout, tuning = problem.layout, problem.tuning
    if not layout.rows_are_adjacent:
        return layout.row_count
    is_tall = layout.length >= tuning.split_columns * threads and rows >= problem.rows_for_long_runs
    runs = -(-problem.segment * problem.item_bytes // (tuning.wide_run if is_tall else tuning.shared_run))
    return layout.row_count // problem.segment * runs


def _crews(problem: Problem, rows: int, threads: int) -> tuple[int, int]:
    """How many blocks are worked on at once, and by how many threads each."""
    if not has_too_few_rows(problem, rows, threads):
        return threads, 1
    row_bytes, share = problem.layout.length * max(problem.item_bytes, NARROWEST_LANE), problem.tuning.crew_share
    if rows * row_bytes >= 2 * share * threads:
        return 1, threads
    parts = _parts(problem, rows, threads)
    crew = min(threads // parts, problem.layout.row_count * row_bytes // (parts * share))
    return (parts, crew) if crew > 1 else (threads, 1)


def cuts(problem: Problem, lowered: PhaseCode, is_whole: bool) -> list[int]:
    """Where tiles should end so that each lies within one span of a column map, and can be read in place.

    A fold's tiles must be subtrees, so it has none, and a whole step takes whole rows. But `any` and `all` are exact
    in any order, and begin with small tiles, which may be all that they need.
    """
    if lowered.may_end_early:
        is_copied = not problem.across and not lies_in_lines(problem.operands[0], False, problem.segment)
        first = [problem.tuning.copied_early_cut] if is_copied else []
        return first + [leaves * problem.leaf_columns for leaves in problem.tuning.early_cuts]
    if problem.across or lowered.fields or is_whole:
        return []
    maps = [*(port.columns for port in lowered.loads), *(read.columns for read in lowered.strip_reads)]
    edges = edges_of(filter(None, maps), problem.layout.length, problem.columns(lowered.extent))
    is_worth_it = all(stop - start >= problem.tuning.shortest_cut for start, stop in pairwise(edges[:-1]))
    return edges if any(maps) and is_worth_it else []


def _power_of_two(most: float) -> int:
    return 1 << max(int(most).bit_length() - 1, 0)


def _tile_elements(problem: Problem, code: Code) -> int:
    caches, tuning, lane = problem.machine.caches, problem.tuning, max(problem.item_bytes, NARROWEST_LANE)
    if problem.across:
        share = tuning.strided_tile_share if problem.layout.rows_are_adjacent else tuning.short_tile_share
    else:
        share = tuning.reading_tile_share if only_reads(problem.request, code) else tuning.tile_share
    elements = caches.second * share // lane
    if code.tile_bytes:
        in_first_cache = caches.first * tuning.one_op_tile_share // (lane + code.tile_bytes)
        elements = min(elements, max(in_first_cache, tuning.small_block))
    phases = code.phases + code.inner_phases
    ports = max((len(each.loads) + len(each.strip_reads) + len(each.stores) for each in phases), default=0)
    return _power_of_two(min(elements, tuning.most_tile_bytes // (code.tile_bytes + NARROWEST_LANE * ports + 1)))


def _block_rows(problem: Problem, code: Code, tile: int, row_bytes: int) -> int:
    """`row_bytes` is what one row keeps in cache from phase to phase."""
    tuning, second, segment = problem.tuning, problem.machine.caches.second, problem.segment
    if problem.layout.rows_are_adjacent:
        rows = min(tuning.wide_run // problem.item_bytes, tile // problem.leaf_columns)
        if row_bytes:
            in_second_cache = int(second * tuning.strided_block_share) // row_bytes
            rows = min(rows, max(in_second_cache, tuning.narrow_run // problem.item_bytes))
            rows = min(rows, problem.strip_budget // row_bytes)
        # A whole segment is often one run of memory, where two halves of it would be many short ones.
        most_bytes = min(problem.strip_budget, second * tuning.large_block_share)
        if segment <= tuning.segment_stretch * rows and segment * row_bytes <= most_bytes:
            rows = segment
    elif problem.across:
        rows = tile // problem.longest_phase(code)
    else:
        rows = min(tile // round_up(problem.longest_phase(code), problem.machine.lanes), tuning.most_rows_along)
    return min(max(rows, problem.fewest_rows), max(tuning.most_tile_bytes // (code.row_bytes + 1), 1), segment)


def _for_loops(problem: Problem, code: Code, rows: int, scratch_bytes: int) -> int:
    """Per-row work needs many rows to fill its lanes. `scratch_bytes` is what the strips of one row take."""
    tuning, looping = problem.tuning, problem.looping
    wanted = tuning.unfused_loop_rows if code.runs_op_by_op else tuning.fused_loop_rows
    rows = max(rows, wanted) if looping.row_work * problem.machine.lanes > looping.element_work else rows
    return min(rows, max(problem.strip_budget // max(scratch_bytes, 1), problem.row_multiple), problem.segment)


def _even_blocks(problem: Problem, rows: int, threads: int, multiple: int) -> int:
    """About `rows`, so that the blocks of a segment are alike, and every thread has as many."""
    row_count, segment = problem.layout.row_count, problem.segment
    blocks = -(-segment // rows)
    if row_count < problem.tuning.fair_share * threads * segment:
        blocks = round_up(blocks, threads // math.gcd(threads, row_count // segment))
    return min(round_up(-(-segment // blocks), multiple), segment)


def _claim(problem: Problem, rows: int, length: int, threads: int) -> int:
    tuning, blocks = problem.tuning, -(-problem.segment // rows)
    return max(min(tuning.claim_elements // (rows * length), blocks // (tuning.claims_per_thread * threads)), 1)


def _strip_rows(problem: Problem, port: Port, rows: int) -> int:
    """How many of a block's rows have values of their own in a load's strip."""
    shared = not port.view.has_lanes if problem.across else is_same_for_every_row(problem.operands[port.operand])
    return 1 if shared else rows
