"""A device as planning sees it, and the one table of numbers that decides how work is dealt out to its threads."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Starting points, reasoned from the H100's data sheet and ptxas's register counts. None has been timed."""

    # The row data that a thread holds in registers: 32 of them. A warp then takes 1,024 floats or 2,048 halves.
    thread_bytes: int = 128
    # Only the largest block holds all of this a thread. It then has a whole multiprocessor's registers, 128 each.
    most_thread_bytes: int = 256
    # Vectors that a thread holds. The code is repeated for each, so a long body gets fewer.
    most_steps: int = 16
    most_instructions: int = 8192
    most_warp_lanes: int = 32
    fewest_warp_lanes: int = 4  # Their vectors cover 64 bytes, the least that device memory moves.
    small_block: int = 128
    medium_block: int = 256
    large_block: int = 512
    # What a thread asks for before it waits, when it loops over a row. Blocks that fill a multiprocessor then have
    # 64 KB or more in flight, about three times what the memory's latency calls for.
    looping_thread_bytes: int = 64
    # The tiled tier: a block's adjacent rows span at least this much, and a thread's states take at most this much.
    narrowest_tile_bytes: int = 64
    most_state_bytes: int = 96
    # Rows are split if they are this long and make fewer blocks than this, for each multiprocessor.
    split_length: int = 32768
    tiled_split_length: int = 8192
    split_below_blocks: int = 1
    split_into_blocks: int = 8
    most_blocks: int = 256  # For each multiprocessor. The grid loops over any further rows.

    # With strips: the longest row of a thread, and of a warp. Beyond those, most of a warp's or a block's lanes have
    # a piece to sort or scan.
    longest_thread_row: int = 32
    longest_warp_row: int = 512
    # Strips go to scratch if they would leave a multiprocessor fewer threads than this to hide latency with.
    fewest_resident_threads: int = 256
    most_resident_threads: int = 2048  # More teams than can run at once would only need more scratch.
    most_scratch_bytes: int = 512 << 20  # Unless one row needs more.
    # The rounds that one row's loops may take in all: seconds, at tens of nanoseconds each.
    most_rounds: int = 2**26
    most_rounds_a_column: int = 16


class Machine(NamedTuple):
    multiprocessors: int
    shared_bytes: int  # The most that a block can ask for.
    tuning: Tuning = Tuning()


H100 = Machine(132, 227 * 1024)
WARP = 32

# States are joined one after another in runs of this many, and longer sequences pairwise.
RUN = 8


def cascade_levels(runs: int) -> int:
    """The room that `rw::Cascade` needs, rounded up so that many lengths share a kernel."""
    return -(-max(runs.bit_length(), 1) // 6) * 6


def power_of_two(count: int, share: int = 1) -> int:
    """The least power of two that, times `share`, reaches `count`."""
    return 1 << max(-(-count // share) - 1, 0).bit_length()
