"""The most that an H100 could make of a plan, if only its memory and its issue rate held it back."""

from collections import Counter
from typing import NamedTuple

from rowwise.gpu.plan import Plan
from rowwise.gpu.tuning import H100
from rowwise.ir.program import Role

from .machine_code import Compiled, disassembled
from .walk import BUFFER_BITS, WARP, walk

# Of an H100 SXM. A copy's bytes a second count those read and those written.
COPY_RATE, CLOCK, CACHE_BYTES = 3.0e12, 1.98e9, 50 << 20
# Of one multiprocessor.
REGISTERS, MOST_THREADS, MOST_BLOCKS, SHARED_BYTES, RESERVED_SHARED_BYTES = 65536, 2048, 32, 228 << 10, 1 << 10
# The threads' instructions that it issues in a cycle: of any kind, and of those that share one slow unit.
ISSUE_RATE, SLOW_RATE, SLOW = 128, 16, ("MUFU", "F2F", "F2I", "I2F", "FRND", "POPC", "FLO")


class Estimate(NamedTuple):
    tier: str
    reads: float  # Of the primary.
    traffic: float  # The bytes that go to or from device memory, over the ideal.
    instructions: float  # For each element of the primary. An idle lane of a busy warp counts.
    registers: int
    spilled_bytes: int
    blocks: int  # That fit on a multiprocessor.
    occupancy: float
    ceiling: float  # As a share of a copy's bandwidth.


def estimate(plan: Plan, kernel: Compiled) -> Estimate:
    request = plan.request
    rows, length = request.layout.row_count, request.layout.length
    sizes = _operand_bytes(plan)
    issued, loaded, stored = counted(plan, kernel.cubin)
    moved = loaded + stored
    if any(moved[buffer] < 0.9 * size for buffer, size in enumerate(sizes, 1) if size * 2 > CACHE_BYTES):
        raise RuntimeError("the walk lost its way: teach `integers.py` the instructions that steer this kernel")

    blocks = resident_blocks(plan, kernel.registers)
    grids, scratch_bytes = plan.launches(rows)
    at_once = min(rows, H100.multiprocessors * blocks * plan.context().emit_tile_width / grids[0].parts)
    # What is read again comes from the cache, if all that the resident blocks work on fits in half of it.
    is_cached = len(grids) == 1 and (sum(sizes) * at_once / rows + scratch_bytes) * 2 <= CACHE_BYTES
    for buffer, size in enumerate(sizes, 1):
        if is_cached or size * 2 <= CACHE_BYTES:
            moved[buffer] = min(moved[buffer], size)
    traffic = sum(moved[buffer] for buffer in range(1, len(sizes) + 1)) if is_cached else moved.total()

    cycles = max(issued.total() / ISSUE_RATE, sum(issued[name] for name in SLOW) / SLOW_RATE)
    seconds = max(traffic / COPY_RATE, cycles / (H100.multiprocessors * CLOCK))
    return Estimate(
        plan.context().tier,
        loaded[1] / sizes[0],
        traffic / sum(sizes),
        issued.total() / (rows * length),
        kernel.registers,
        kernel.spilled_bytes,
        blocks,
        blocks * plan.threads / MOST_THREADS,
        sum(sizes) / COPY_RATE / seconds,
    )


def resident_blocks(plan: Plan, registers: int) -> int:
    by_registers = REGISTERS // (-(-registers // 8) * 8 * plan.threads)
    by_memory = SHARED_BYTES // (plan.shared_bytes + RESERVED_SHARED_BYTES)
    return min(by_registers, by_memory, MOST_THREADS // plan.threads, MOST_BLOCKS)


def _operand_bytes(plan: Plan) -> list[int]:
    """Of each distinct element, once."""
    sizes = []
    for dtype, rows, columns in plan.request.inputs + plan.request.outputs:
        sizes.append(dtype.itemsize)
        for dim in rows + columns:
            sizes[-1] *= dim.size if dim.stride else 1
    return sizes


def counted(plan: Plan, cubin: bytes) -> list[Counter]:
    """The `Counts` of a whole call, by thread. Buffer 1 is the primary, and the scratch comes after the operands."""
    request, code = plan.request, disassembled(cubin)
    rows, count = request.layout.row_count, len(request.inputs + request.outputs)
    grids, scratch_bytes = plan.launches(rows)
    addresses = [(buffer << BUFFER_BITS) + (1 << BUFFER_BITS - 1) for buffer in range(1, count + 2)]
    for slot, each in enumerate(request.program.inputs):
        addresses[slot] *= each.role is not Role.SCALAR
    totals = [Counter(), Counter(), Counter()]
    for number, (blocks, parts, _) in enumerate(grids):
        # Blocks that loop over the rows are followed for one round.
        walked = min(rows, blocks * plan.context().emit_tile_width)
        arguments = [*addresses[:-1], *[addresses[-1], number] * bool(scratch_bytes), walked, *plan.sizes]
        counts = walk(code, arguments, plan.threads, (blocks, parts))
        for total, own, share in zip(totals, counts, (WARP, 1, 1), strict=True):
            total.update({key: value * share * blocks * parts * rows / walked for key, value in own.items()})
    return totals
