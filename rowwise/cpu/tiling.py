"""Tiling: how one call is cut into blocks of rows and tiles of columns, and who runs them.

Nothing here changes a result. The direction of the lanes does, and it follows from the strides and the length alone.
"""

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
NARROW_RUN, WIDE_RUN = 1 * KIB, 8 * KIB
SMALL_BLOCK = 1024  # Fewer elements do not repay the engine's work on a block.
THREAD_SECONDS = 15e-6  # The least work for which a thread is woken.
SPLIT_ROW = 2**15  # The fewest elements of a block that threads share.
MOST_SCRATCH = 32 * MIB  # For the strips of all threads.
MOST_STREAMS = 4  # Of each kind: prefetches, and writes past the cache.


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
    inner, outer = (operand.rows, operand.columns) if across else (operand.columns, operand.rows)
    adjacent = inner[-1].stride == operand.dtype.itemsize or inner[-1].size == 1
    # Lines a multiple of a page apart fall in a few sets of each cache, so they do not stay there.
    conflicts = across and outer[-1].stride % (4 * KIB) == 0 and outer[-1].size > 8
    return not is_native(operand) or not adjacent or conflicts or len(operand.columns) > 1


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
        return min(NARROW_RUN // 4 // request.inputs[0].dtype.itemsize, _segment(request))
    operands = (*request.inputs, *request.outputs)
    transposed = any(0 < abs(each.rows[-1].stride) < abs(each.columns[-1].stride) for each in operands)
    return min(engine.lanes(), _segment(request)) if across or transposed else 1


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
    return layout.row_count * (row + code.row_work + 2 * lanes) / lanes / 5e9


def choose_tiling(request: Request, code: Code, offered: int) -> Tiling:
    layout, across, lanes = request.layout, code.variant.across, engine.lanes()
    length = longest_phase(request, [each.length for each in code.passes])
    segment, elements, traffic = _segment(request), layout.row_count * length, _traffic(request, code)
    threads = max(min(offered, int(expected_seconds(request, code) / THREAD_SECONDS)), 1)

    # Steps that stand in for a fused one pass tiles to each other, and those should stay in the first-level cache.
    ports = max((len(each.loads) + len(each.stores) for each in code.passes), default=0)
    lane = max(request.inputs[0].dtype.itemsize, 4)
    tile = max(caches().first // (lane + code.tile_bytes) if code.tile_bytes else caches().first // lane, 256)
    tile = _power_of_two(min(tile, 2 * MIB // (code.tile_bytes + 8 * ports + 1)))
    strips = sum(schedule_of(request.program, code.variant.staged).strip_bytes)
    row_bytes = length * (strips + max(traffic.read, traffic.copied))
    fewest, revisits = _fewest_rows(request, across), len(code.passes) > 1
    fits = fewest * row_bytes <= _strip_budget(offered)

    if not layout.rows_are_adjacent:
        rows = max(tile // round_up(length, 1 if across else lanes), fewest)
    elif revisits and (fits or strips):
        widest = min(WIDE_RUN // lane, max(tile // 16, fewest) if code.tile_bytes else tile)
        preferred = max(caches().second // 4 // max(row_bytes, 1), NARROW_RUN // request.inputs[0].dtype.itemsize)
        rows = max(min(preferred, widest, _strip_budget(offered) // max(row_bytes, 1)), fewest)
    else:
        rows = min(WIDE_RUN // lane, max(tile // 8, fewest))
    rows = min(rows, max(MIB // (code.row_bytes + 1), 1), segment)

    segments = layout.row_count // segment
    shares_rows = segments * -(-segment // max(fewest * (4 if across else 1), 1)) < (1 if across else 4) * threads
    splits = threads > 1 and shares_rows and rows * length >= SPLIT_ROW and length > SHORT_ROW
    splits = splits and (across or layout.row_count % threads != 0 or layout.row_count < threads)
    blocks = -(-segment // rows)
    if not splits and segments < 4 * threads:
        blocks = round_up(blocks, threads)
    rows = -(-segment // blocks)
    rows = min(round_up(rows, lanes), segment) if across else rows

    leaf = engine.leaf_columns(across)
    covering = _power_of_two(2 * length - 1)
    columns = max(min(_power_of_two(2 * tile // round_up(rows, lanes if across else 1) - 1), covering), 2 * leaf)
    chunk = max(_power_of_two(length // (8 * threads)), columns) if splits else 0
    in_memory = elements * (traffic.read + traffic.written) > caches().last // 2
    prefetch = None if not in_memory else "block" if revisits and fits and not splits else "tile"
    tier = "split" if splits else "tiled" if layout.rows_are_adjacent else "short" if across else "row"
    return Tiling(tier, threads, segment, rows, columns, chunk, fits and not splits, prefetch, in_memory)
