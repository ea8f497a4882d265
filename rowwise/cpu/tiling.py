"""Tiling: how one call is cut into blocks of rows and tiles of columns, and who runs them.

Nothing here changes a result. The direction of the lanes does, and it follows from the strides and the length alone.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..compiler.dtypes import COMPUTE_DTYPE_OF, NUMBERS, lane_bytes
from ..compiler.program import Role
from ..layout import Operand
from ..request import Request
from .code import Code, Port, Variant
from .engine import engine
from .lower import schedule_of
from .machine import KIB, MIB, caches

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
    keeps_inputs: bool  # Inputs that must be copied to be read stay in strips from one phase to the next.
    prefetch: str | None  # What is fetched ahead: the next "block" or "tile".
    streams: bool  # Outputs are written past the cache.


class _Traffic(NamedTuple):
    """The bytes of one element, over the operands that differ from row to row."""

    read: int
    written: int
    copied: int  # Of the strips that would keep converted inputs.


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _power_of_two(most: float) -> int:
    return 1 << max(int(most).bit_length() - 1, 0)


def is_native(operand: Operand) -> bool:
    return operand.dtype.isnative and operand.dtype.name in NUMBERS


def is_same_for_every_row(operand: Operand) -> bool:
    return not any(dim.stride for dim in operand.rows)


def needs_copy(operand: Operand, across: bool) -> bool:
    """Whether steps cannot use the operand's memory as it is."""
    inner = operand.rows if across else operand.columns
    adjacent = inner[-1].stride == operand.dtype.itemsize or inner[-1].size == 1
    return not is_native(operand) or not adjacent or len(operand.columns) > 1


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


def streamed_inputs(request: Request, loads: list[Port]) -> list[int]:
    """The inputs that bring new memory with every row."""
    slots = dict.fromkeys(port.operand for port in loads if port.slot.has_lanes)
    return [slot for slot in slots if not is_same_for_every_row(request.inputs[slot])]


def _traffic(request: Request, code: Code) -> _Traffic:
    inputs = [request.inputs[slot] for slot in streamed_inputs(request, [p for e in code.passes for p in e.loads])]
    outputs = (
        operand for operand, own in zip(request.outputs, request.program.outputs, strict=True) if own.per_element
    )
    copies = (each for each in inputs if needs_copy(each, code.variant.across) and len(code.passes) > 1)
    return _Traffic(
        sum(operand.dtype.itemsize for operand in inputs),
        sum(operand.dtype.itemsize for operand in outputs),
        sum(lane_bytes(COMPUTE_DTYPE_OF[operand.dtype.name]) for operand in copies),
    )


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


def choose_tiling(request: Request, code: Code, offered: int) -> Tiling:
    layout, across, lanes = request.layout, code.variant.across, engine.lanes()
    length = longest_phase(request, [each.length for each in code.passes])
    segment, traffic, tile = _segment(request), _traffic(request, code), _tile_elements(request, code)
    threads = max(min(offered, int(expected_seconds(request, code) / THREAD_SECONDS)), 1)

    strips = sum(schedule_of(request.program, code.variant.staged).strip_bytes)
    row_bytes = length * (strips + max(traffic.read, traffic.copied)) if len(code.passes) > 1 else 0
    fits = _fewest_rows(request, across) * max(row_bytes, 4 * length) <= _strip_budget(offered)
    rows = _block_rows(request, code, tile, row_bytes if fits or strips else 0, _strip_budget(offered))
    splits = bool(code.passes) and _splits(request, rows, threads)
    blocks = -(-segment // rows)
    if not splits and layout.row_count < 4 * threads * segment:
        blocks = round_up(blocks, threads // math.gcd(threads, layout.row_count // segment))
    rows = min(round_up(-(-segment // blocks), lanes if across else 1), segment)

    span = length // (4 * threads) if splits else 2 * length - 1
    columns = min(2 * tile // round_up(rows, lanes if across else 1) - 1, span)
    columns = max(_power_of_two(columns), 2 * engine.leaf_columns(across))
    chunk = max(_power_of_two(length // (8 * threads)), columns) if splits else 0
    keeps_inputs = not splits and rows * max(row_bytes, 0 if across else 4 * length) <= 2 * _strip_budget(offered)
    in_memory = layout.row_count * length * (traffic.read + traffic.written) > caches().last // 2
    # A strided block that overflows the second cache gains more from having its own next tile fetched.
    by_block = row_bytes and keeps_inputs and (not layout.rows_are_adjacent or rows * row_bytes <= caches().second)
    # The hardware keeps ahead of a light step that never pauses.
    keeps_ahead = _only_reads(request, code) and code.passes[0].work <= LIGHT_WORK
    prefetch = None if keeps_ahead or not in_memory else "block" if by_block else "tile"
    tier = "split" if splits else "tiled" if layout.rows_are_adjacent else "short" if across else "row"
    return Tiling(tier, threads, segment, rows, columns, chunk, keeps_inputs and fits, prefetch, in_memory)
