"""Tiling: how one call is cut into blocks of rows and tiles of columns, and who runs them. No result depends on it."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

from ...compiler.schedule import schedule_of
from ...target.request import Request
from .. import engine
from ..codegen.code import Code, PhaseCode, Port
from ..codegen.lower import is_light
from ..machine import KIB, MIB, caches
from .operands import (
    SMALL_BLOCK,
    all_loads,
    bytes_moved,
    fresh_inputs,
    is_native,
    is_read_in_place,
    is_same_for_every_row,
    segment_of,
    worth_keeping,
)

SHORT_ROW = 32  # Up to here, transposing costs less than joining each row's lanes.
# Each run of a strided array restarts the hardware's prefetcher. Reading 64 MB in runs of 256 float32 took 1.6 times
# as long as reading it straight through, and in runs of 1,024, 1.2 times.
NARROW_RUN, WIDE_RUN = 2 * KIB, 8 * KIB
MOST_ROWS_ALONG = 128  # Each keeps a vector of every state, and those should stay in the first cache.
INTERLEAVED_ROWS = 32  # Where rows lie between the columns of an operand, a block takes enough to use whole lines.
THREAD_SECONDS = 7e-6  # The least work for which a thread is woken.
SPLIT_BLOCK = 2**15  # The fewest elements of a block that threads share.
SPLIT_COLUMNS = 256  # With this many for each, threads do better to share the columns than to read narrower runs.
MOST_SCRATCH = 32 * MIB  # For the strips of all threads.
MOST_TILE_BYTES = 2 * MIB  # For one thread's tiles, and again for its per-row values.
NEAR_AHEAD = 8 * KIB  # Enough to hide the wait for memory. A quarter of it made a pass of argmax 1.5 times slower.
# Short rows that are transposed together. The processor overlaps that with arithmetic only within some 50 cache lines.
TRANSPOSED_GROUP = 3 * KIB
SHORTEST_CUT = 32  # Shorter pieces of a row are quicker to copy together than to take as tiles of their own.
FEWEST_COLUMNS_AHEAD = 128  # Across rows, steps fetch a leaf ahead, so they wait for the first leaf of each block.


class Prefetch(Enum):
    NOTHING = auto()
    NEXT_BLOCK = auto()  # In bursts, paced by the work that steps report.
    NEXT_TILE = auto()  # Likewise.
    IN_STEPS = auto()  # With each vector that a fused step or a transposition reads, which is more even.


@dataclass(frozen=True)
class Tiling:
    tier: str
    threads: int
    segment: int  # No block holds rows of two segments, in each of which every operand has one row stride.
    rows: int  # Of a block.
    columns: int  # Of a tile: a power of two, so that a tile is a subtree of every reduction. See also `cuts`.
    prefetch: Prefetch
    bypasses: bool  # Outputs are written past the cache.
    chunk: int = 0  # The columns that a thread of the split tier claims at once, a power of two too.
    kept: frozenset[Port] = frozenset()  # The loads whose copies stay in strips.
    group: int = 0  # The rows that a whole step takes together.
    # How far ahead steps prefetch. Where that is only a short way, NEAR_AHEAD bytes.
    rows_ahead: int = 0
    columns_ahead: int = 0
    block_fetcher: PhaseCode | None = None  # This phase's steps look a whole block ahead instead.


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _power_of_two(most: float) -> int:
    return 1 << max(int(most).bit_length() - 1, 0)


def longest_phase(request: Request, lengths: list[int | None]) -> int:
    return max([1, *(request.layout.length if length is None else length for length in lengths)])


def strip_budget(threads: int) -> int:
    """What one thread's block may take and still be in a cache when its next phase comes."""
    return min(max(caches().last // 2, threads * caches().second // 2), MOST_SCRATCH) // threads


def fewest_rows(request: Request, across: bool) -> int:
    """The smallest block that uses the whole of the cache lines that it reads."""
    if request.layout.rows_are_adjacent:
        return min(NARROW_RUN // 8 // request.inputs[0].dtype.itemsize, segment_of(request))
    operands = (*request.inputs, *request.outputs)
    interleaved = any(0 < abs(each.rows[-1].stride) < abs(each.columns[0].stride) for each in operands)
    return min(INTERLEAVED_ROWS if interleaved else engine.lanes() if across else 1, segment_of(request))


def rows_for_long_runs(request: Request, across: bool) -> int:
    """Reading a block again from memory is quicker than keeping one of fewer rows than this in cache."""
    if request.layout.rows_are_adjacent:
        return min(NARROW_RUN // request.inputs[0].dtype.itemsize, segment_of(request))
    return fewest_rows(request, across)


def splits(request: Request, rows: int, threads: int) -> bool:
    """Whether there are too few rows for each thread to have a fair share of whole ones, in blocks of `rows`."""
    layout, segment = request.layout, segment_of(request)
    if threads == 1 or layout.length <= SHORT_ROW or rows * layout.length < SPLIT_BLOCK:
        return False
    if not layout.rows_are_adjacent:
        return layout.row_count < 4 * threads and layout.row_count % threads != 0
    run_bytes = segment * request.inputs[0].dtype.itemsize
    is_tall = layout.length >= SPLIT_COLUMNS * threads and rows >= rows_for_long_runs(request, across=True)
    least_run = WIDE_RUN if is_tall else NARROW_RUN // 2
    return layout.row_count // segment * -(-run_bytes // least_run) < threads


def expected_seconds(request: Request, code: Code) -> float:
    """A rough guess at one thread's time, if everything is in cache."""
    layout, lanes = request.layout, engine.lanes()
    row = sum((each.work + 1) * (layout.length if each.length is None else each.length) for each in code.phases)
    return layout.row_count * (row + code.row_work + 2 * lanes) / lanes / 3e9


def choose_tiling(request: Request, code: Code, offered: int) -> Tiling:
    repaid = max(int(expected_seconds(request, code) / THREAD_SECONDS), 1)
    threads = offered if engine.teams_are_forced() else min(offered, repaid)
    if code.variant.whole:
        return _for_a_whole_step(request, code, threads)
    return _phase_by_phase(request, code, threads, strip_budget(offered))


def _for_a_whole_step(request: Request, code: Code, threads: int) -> Tiling:
    across, length, lanes = code.variant.across, request.layout.length, engine.lanes()
    schedule, loads = schedule_of(request.program, code.variant.staged), all_loads(code)
    row_bytes = length * max(bytes_moved(request, code)[0], 1)
    rows_ahead = 0
    if across:
        group = round_up(TRANSPOSED_GROUP // max(row_bytes, 4 * length) + 1, lanes)
        rows = caches().second // 16 // max(row_bytes, 4 * length)
    else:
        # A single pass leaves nothing in the first cache to come back to.
        room = caches().first // 2 if len(schedule.phases) > 1 else caches().second // 8
        group = min(_power_of_two(room // (row_bytes + length * sum(schedule.strip_bytes))), lanes)
        rows = caches().second // 2 // row_bytes
        if len(schedule.phases) > 1:
            rows_ahead = group if group * row_bytes > NEAR_AHEAD else 2 * group
    ports = len(loads) + len(code.phases[0].stores)
    rows = min(rows, MOST_TILE_BYTES // (4 * ports * length + code.row_bytes + 1))
    has_many_groups = request.layout.row_count >= 8 * threads * group
    rows = _even_blocks(request, max(rows, 1), threads, lanes if across else group if has_many_groups else 1)
    columns = max(_power_of_two(2 * length - 1), 2 * engine.leaf_columns(across))

    in_memory = _is_in_memory(request, code)
    # What is converted before it is transposed is read by code that does not prefetch.
    converts = across and not all(is_native(request.inputs[slot]) for slot in fresh_inputs(request, loads))
    prefetch = Prefetch.NOTHING if not in_memory else Prefetch.NEXT_TILE if converts else Prefetch.IN_STEPS
    tier, segment = "short" if across else "row", segment_of(request)
    return Tiling(tier, threads, segment, rows, columns, prefetch, in_memory, group=group, rows_ahead=rows_ahead)


def _phase_by_phase(request: Request, code: Code, threads: int, budget: int) -> Tiling:
    layout, across, lanes = request.layout, code.variant.across, engine.lanes()
    length, tile = longest_phase(request, [each.length for each in code.phases]), _tile_elements(request, code)

    strips = sum(schedule_of(request.program, code.variant.staged).strip_bytes)
    keepable = worth_keeping(request, code)
    copies = sum(port.view.lane_bytes for port in keepable if not is_same_for_every_row(request.inputs[port.operand]))
    row_bytes = length * (strips + max(bytes_moved(request, code)[0], copies)) if len(code.phases) > 1 else 0
    stays_in_cache = rows_for_long_runs(request, across) * row_bytes <= budget
    rows = _block_rows(request, code, tile, row_bytes if stays_in_cache or strips else 0, budget)
    is_split = bool(code.phases) and splits(request, rows, threads)
    rows = _even_blocks(request, rows, 1 if is_split else threads, lanes if across else 1)

    padded_rows = round_up(rows, lanes if across else 1)
    span = length // (4 * threads) if is_split else 2 * length - 1
    columns = min(2 * tile // padded_rows - 1, span)
    columns = max(_power_of_two(columns), 2 * engine.leaf_columns(across))
    chunk = max(_power_of_two(length // (8 * threads)), columns) if is_split else 0
    kept_bytes = length * sum(port.view.lane_bytes * _strip_rows(request, code, port, padded_rows) for port in keepable)
    kept = frozenset(keepable if kept_bytes <= budget and not is_split else ())

    # A strided block that overflows the second cache gains more from having its own next tile fetched.
    by_block = not is_split and 0 < rows * row_bytes <= (caches().second if layout.rows_are_adjacent else budget)
    prefetch, in_memory = _prefetch(request, code, by_block), _is_in_memory(request, code)
    tier = "split" if is_split else "tiled" if layout.rows_are_adjacent else "short" if across else "row"
    segment, leaf = segment_of(request), engine.leaf_columns(across)
    tiling = Tiling(tier, threads, segment, rows, columns, prefetch, in_memory, chunk, kept, columns_ahead=leaf)
    return replace(tiling, block_fetcher=_block_fetcher(request, code, tiling))


def _block_fetcher(request: Request, code: Code, tiling: Tiling) -> PhaseCode | None:
    """The heaviest phase that reads a block again, during which memory would be idle.

    A block of several times the second cache needs its own next leaf more: one of 8 MB took 1.6 times as long without.
    """
    block_bytes = tiling.rows * request.layout.length * bytes_moved(request, code)[0]
    if tiling.tier != "tiled" or tiling.prefetch is not Prefetch.IN_STEPS or block_bytes > 2.5 * caches().second:
        return None
    later = (each for each in code.phases[1:] if any(port.view.is_prefetched for port in each.loads))
    return max(later, key=lambda each: each.work, default=None)


def cuts(lowered: PhaseCode, across: bool) -> list[int]:
    """Where tiles should end so that each lies within one span of a column map, and can be read in place.

    A fold's tiles must be subtrees, so it has none.
    """
    spans = [span for port in lowered.loads for span in port.columns or ()]
    edges = sorted({0, *(edge for span in spans for edge in (span.start, span.stop))})
    is_worth_it = all(stop - start >= SHORTEST_CUT for start, stop in pairwise(edges))
    return edges if spans and is_worth_it and not across and not lowered.fields else []


def _is_in_memory(request: Request, code: Code) -> bool:
    elements = request.layout.row_count * longest_phase(request, [each.length for each in code.phases])
    return elements * sum(bytes_moved(request, code)) > caches().last // 2


def _prefetch(request: Request, code: Code, by_block: bool) -> Prefetch:
    keeps_ahead = _only_reads(request, code) and is_light(schedule_of(request.program, code.variant.staged))
    if keeps_ahead or not _is_in_memory(request, code):
        return Prefetch.NOTHING
    if code.variant.across and not code.runs_op_by_op and request.layout.length >= FEWEST_COLUMNS_AHEAD:
        prefetched = (port for port in all_loads(code) if port.view.is_prefetched)
        if all(port.columns is None and is_read_in_place(request, port, across=True) for port in prefetched):
            return Prefetch.IN_STEPS
    return Prefetch.NEXT_BLOCK if by_block else Prefetch.NEXT_TILE


def _only_reads(request: Request, code: Code) -> bool:
    """Whether the call is one pass of a fused step, straight down its inputs, with no tile to keep in any cache."""
    if code.variant.across or code.tile_bytes or len(code.phases) != 1 or code.phases[0].stores:
        return False
    return all(is_read_in_place(request, port, across=False) for port in code.phases[0].loads)


def _tile_elements(request: Request, code: Code) -> int:
    """The engine spends some hundreds of cycles on each tile, so a fused step's tile is sized to the second cache.

    One-op steps pass tiles to each other, and those should not fall far out of the first.
    """
    lane = max(request.inputs[0].dtype.itemsize, 4)
    ports = max((len(each.loads) + len(each.stores) for each in code.phases), default=0)
    if code.variant.across:
        share = 4 if request.layout.rows_are_adjacent else 32
    else:
        share = 2 if _only_reads(request, code) else 8
    elements = caches().second // share // lane
    if code.tile_bytes:
        elements = min(elements, max(2 * caches().first // (lane + code.tile_bytes), SMALL_BLOCK))
    return _power_of_two(min(elements, MOST_TILE_BYTES // (code.tile_bytes + 4 * ports + 1)))


def _block_rows(request: Request, code: Code, tile: int, row_bytes: int, budget: int) -> int:
    """`row_bytes` is what one row keeps in cache from phase to phase, and `budget` the most that a block may."""
    across, item_bytes, segment = code.variant.across, request.inputs[0].dtype.itemsize, segment_of(request)
    if not request.layout.rows_are_adjacent:
        length = longest_phase(request, [each.length for each in code.phases])
        rows = tile // length if across else min(tile // round_up(length, engine.lanes()), MOST_ROWS_ALONG)
    else:
        rows = min(WIDE_RUN // item_bytes, tile // engine.leaf_columns(across))
        if row_bytes:
            rows = min(rows, max(caches().second // 4 // row_bytes, NARROW_RUN // item_bytes), budget // row_bytes)
        # A whole segment is often one run of memory, where two halves of it would be many short ones.
        if segment <= 2.5 * rows and segment * row_bytes <= min(budget, 2.5 * caches().second):
            rows = segment
    rows = max(rows, fewest_rows(request, across))
    return min(rows, max(MOST_TILE_BYTES // (code.row_bytes + 1), 1), segment)


def _even_blocks(request: Request, rows: int, threads: int, multiple: int) -> int:
    """About `rows`, so that the blocks of a segment are alike, and every thread has as many."""
    row_count, segment = request.layout.row_count, segment_of(request)
    blocks = -(-segment // rows)
    if row_count < 4 * threads * segment:
        blocks = round_up(blocks, threads // math.gcd(threads, row_count // segment))
    return min(round_up(-(-segment // blocks), multiple), segment)


def _strip_rows(request: Request, code: Code, port: Port, rows: int) -> int:
    """How many of a block's rows have values of their own in a load's strip."""
    shared = not port.view.has_lanes if code.variant.across else is_same_for_every_row(request.inputs[port.operand])
    return 1 if shared else rows
