"""Tiling: how one call is cut into blocks of rows and tiles of columns, and who runs them.

Nothing here changes a result. The direction of the lanes does, and it follows from the strides and the length alone.
"""

import math
from dataclasses import dataclass

from ..compiler.program import Role
from ..request import Request
from .code import Code, Port, Variant
from .engine import engine
from .lower import schedule_of
from .machine import KIB, MIB, caches
from .operands import bytes_moved, is_same_for_every_row, needs_copy, worth_keeping

SHORT_ROW = 32  # Up to here, transposing costs less than joining each row's lanes.
# Each run of a strided array restarts the hardware's prefetcher. Reading 64 MB in runs of 256 float32 took 1.6 times
# as long as reading it straight through, and in runs of 1,024, 1.2 times.
NARROW_RUN, WIDE_RUN = 2 * KIB, 8 * KIB
MOST_ROWS_ALONG = 128  # Each keeps a vector of every state, and those should stay in the first cache.
LIGHT_WORK = 10  # In additions for each element.
INTERLEAVED_ROWS = 32  # Where rows lie between the columns of an operand, a block takes enough to use whole lines.
SMALL_BLOCK = 1024  # Fewer elements do not repay the engine's work on a block.
THREAD_SECONDS = 7e-6  # The least work for which a thread is woken.
SPLIT_BLOCK = 2**15  # The fewest elements of a block that threads share.
MOST_SCRATCH = 32 * MIB  # For the strips of all threads.
MOST_TILE_BYTES = 2 * MIB  # For one thread's tiles, and again for its per-row values.
MOST_STREAMS = 4  # The inputs that the prefetcher follows.


@dataclass(frozen=True)
class Tiling:
    tier: str
    threads: int
    segment: int  # No block holds rows of two segments, in each of which every operand has one row stride.
    rows: int  # Of a block.
    columns: int  # Of a tile: a power of two, so that a tile is a subtree of every reduction.
    chunk: int  # The columns that a thread of the split tier claims at once, likewise; 0 on other tiers.
    kept: frozenset[Port]  # The loads whose copies stay in strips.
    prefetch: str | None  # What is fetched ahead: the next "block" or "tile".
    streams: bool  # Outputs are written past the cache.


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _power_of_two(most: float) -> int:
    return 1 << max(int(most).bit_length() - 1, 0)


def longest_phase(request: Request, lengths: list[int | None]) -> int:
    return max([1, *(request.layout.length if length is None else length for length in lengths)])


def _segment(request: Request) -> int:
    rows = min(operand.rows[-1].size for operand in (*request.inputs, *request.outputs))
    return max(rows if rows * request.layout.length >= SMALL_BLOCK else request.layout.row_count, 1)


def _strip_budget(threads: int) -> int:
    """What one thread's block may take and still be in a cache when its next phase comes."""
    return min(max(caches().last // 2, threads * caches().second // 2), MOST_SCRATCH) // threads


def _fewest_rows(request: Request, across: bool) -> int:
    """The smallest block that reads memory well."""
    if request.layout.rows_are_adjacent:
        return min(NARROW_RUN // 8 // request.inputs[0].dtype.itemsize, _segment(request))
    operands = (*request.inputs, *request.outputs)
    interleaved = any(0 < abs(each.rows[-1].stride) < abs(each.columns[0].stride) for each in operands)
    return min(INTERLEAVED_ROWS if interleaved else engine.lanes() if across else 1, _segment(request))


def choose_variant(request: Request, threads: int) -> Variant:
    layout, program = request.layout, request.program
    across = layout.rows_are_adjacent or layout.length <= SHORT_ROW
    plan = schedule_of(program, staged=True)
    length = longest_phase(request, [phase.length for phase in plan.phases])
    rows = round_up(_fewest_rows(request, across), engine.lanes() if across else 1)
    staged = rows * length * sum(plan.strip_bytes) <= _strip_budget(threads)

    def is_laneless(slot: int) -> bool:
        role, operand = program.inputs[slot].role, request.inputs[slot]
        if not across:
            return role in (Role.ELEMENT, Role.PER_COLUMN) and not any(dim.stride for dim in operand.columns)
        one_value = operand.rows[-1].stride == 0 and operand.rows[-1].size >= _segment(request)
        return role is Role.PER_COLUMN or (role is Role.ELEMENT and one_value and layout.row_count > 1)

    return Variant(across, staged, frozenset(filter(is_laneless, range(1, len(program.inputs)))))


def expected_seconds(request: Request, code: Code) -> float:
    """A rough guess at one thread's time, if everything is in cache."""
    layout, lanes = request.layout, engine.lanes()
    row = sum((each.work + 1) * (layout.length if each.length is None else each.length) for each in code.passes)
    return layout.row_count * (row + code.row_work + 2 * lanes) / lanes / 3e9


def _only_reads(request: Request, code: Code) -> bool:
    """Whether the call is one pass of a fused step, straight down its inputs, with no tile to keep in any cache."""
    if code.variant.across or code.tile_bytes or len(code.passes) != 1 or code.passes[0].stores:
        return False
    return not any(needs_copy(request.inputs[port.operand], across=False) for port in code.passes[0].loads)


def _tile_elements(request: Request, code: Code) -> int:
    """The engine spends some hundreds of cycles on each tile, so a fused step's tile is sized to the second cache.

    One-op steps pass tiles to each other, and those should not fall far out of the first.
    """
    lane = max(request.inputs[0].dtype.itemsize, 4)
    ports = max((len(each.loads) + len(each.stores) for each in code.passes), default=0)
    if code.variant.across:
        share = 16 if request.layout.rows_are_adjacent else 32
    else:
        share = 2 if _only_reads(request, code) else 8
    elements = caches().second // share // lane
    if code.tile_bytes:
        elements = min(elements, max(2 * caches().first // (lane + code.tile_bytes), SMALL_BLOCK))
    return _power_of_two(min(elements, MOST_TILE_BYTES // (code.tile_bytes + 4 * ports + 1)))


def _block_rows(request: Request, code: Code, tile: int, row_bytes: int, budget: int) -> int:
    """`row_bytes` is what one row keeps in cache from phase to phase, and `budget` the most that a block may."""
    across, item_bytes = code.variant.across, request.inputs[0].dtype.itemsize
    if not request.layout.rows_are_adjacent:
        length = longest_phase(request, [each.length for each in code.passes])
        rows = tile // length if across else min(tile // round_up(length, engine.lanes()), MOST_ROWS_ALONG)
    else:
        rows = min(WIDE_RUN // item_bytes, tile // engine.leaf_columns(across))
        if row_bytes:
            rows = min(rows, max(caches().second // 4 // row_bytes, NARROW_RUN // item_bytes), budget // row_bytes)
    rows = max(rows, _fewest_rows(request, across))
    return min(rows, max(MOST_TILE_BYTES // (code.row_bytes + 1), 1), _segment(request))


def _splits(request: Request, rows: int, threads: int) -> bool:
    """Whether there are too few rows for each thread to have a fair share of whole ones."""
    layout = request.layout
    if threads == 1 or layout.length <= SHORT_ROW or rows * layout.length < SPLIT_BLOCK:
        return False
    if not layout.rows_are_adjacent:
        return layout.row_count < 4 * threads and layout.row_count % threads != 0
    run_bytes = _segment(request) * request.inputs[0].dtype.itemsize
    return layout.row_count // _segment(request) * -(-run_bytes // (NARROW_RUN // 2)) < threads


def _strip_rows(request: Request, code: Code, port: Port, rows: int) -> int:
    """How many of a block's rows have values of their own in a load's strip."""
    shared = not port.slot.has_lanes if code.variant.across else is_same_for_every_row(request.inputs[port.operand])
    return 1 if shared else rows


def choose_tiling(request: Request, code: Code, offered: int) -> Tiling:
    layout, across, lanes = request.layout, code.variant.across, engine.lanes()
    length = longest_phase(request, [each.length for each in code.passes])
    segment, tile, budget = _segment(request), _tile_elements(request, code), _strip_budget(offered)
    threads = max(min(offered, int(expected_seconds(request, code) / THREAD_SECONDS)), 1)

    read, written = bytes_moved(request, code)
    strips = sum(schedule_of(request.program, code.variant.staged).strip_bytes)
    keepable = worth_keeping(request, code)
    copies = sum(port.slot.lane_bytes for port in keepable if not is_same_for_every_row(request.inputs[port.operand]))
    row_bytes = length * (strips + max(read, copies)) if len(code.passes) > 1 else 0
    stays_in_cache = _fewest_rows(request, across) * row_bytes <= budget
    rows = _block_rows(request, code, tile, row_bytes if stays_in_cache or strips else 0, budget)
    splits = bool(code.passes) and _splits(request, rows, threads)
    blocks = -(-segment // rows)
    if not splits and layout.row_count < 4 * threads * segment:
        blocks = round_up(blocks, threads // math.gcd(threads, layout.row_count // segment))
    rows = min(round_up(-(-segment // blocks), lanes if across else 1), segment)

    padded_rows = round_up(rows, lanes if across else 1)
    span = length // (4 * threads) if splits else 2 * length - 1
    columns = min(2 * tile // padded_rows - 1, span)
    columns = max(_power_of_two(columns), 2 * engine.leaf_columns(across))
    chunk = max(_power_of_two(length // (8 * threads)), columns) if splits else 0
    kept_bytes = length * sum(port.slot.lane_bytes * _strip_rows(request, code, port, padded_rows) for port in keepable)
    kept = frozenset(keepable if kept_bytes <= budget and not splits else ())

    in_memory = layout.row_count * length * (read + written) > caches().last // 2
    # A strided block that overflows the second cache gains more from having its own next tile fetched.
    by_block = not splits and 0 < rows * row_bytes <= (caches().second if layout.rows_are_adjacent else budget)
    # The hardware keeps ahead of a light step that never pauses.
    keeps_ahead = _only_reads(request, code) and code.passes[0].work <= LIGHT_WORK
    prefetch = None if keeps_ahead or not in_memory else "block" if by_block else "tile"
    tier = "split" if splits else "tiled" if layout.rows_are_adjacent else "short" if across else "row"
    return Tiling(tier, threads, segment, rows, columns, chunk, kept, prefetch, in_memory)
