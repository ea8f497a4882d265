"""Every threshold by which a CPU call is planned. Only the lanes' direction and a variance's passes change any bits.

Beside each number is its measurement. "Reasoned" marks one for which no measurement is on record.
Work is counted in additions for each element, sizes in bytes, and a share is of one of the machine's caches.
"""

from typing import NamedTuple

from .machine import KIB, MIB


class TeamTuning(NamedTuple):
    """When the engine starts the team that a plan asks for. It reads these once, as it loads. All are reasoned."""

    brief_seconds: float = 3e-6  # Handing the GIL over and back costs more than such a call takes.
    spins_before_yielding: int = 2000  # Some tens of microseconds: beside a busy process, a yield costs a time slice.
    # A team cannot end until every thread has been scheduled, which takes a time slice if another process has its core.
    # Once such waits have cost more than teams have lately saved, calls too short to repay one run on a share of
    # the threads, for `retreat` times as long as the last wait. A further such wait shrinks the team again.
    time_slice_seconds: float = 5e-3
    retreat: float = 30
    retreat_share: float = 3 / 4
    longest_retreat_seconds: float = 0.2
    # After a pause the workers may be asleep. Waking one takes from tens of microseconds to, in some virtual machines,
    # milliseconds, so the shortest call that does it is learned: it rises when waking did not pay, and sinks slowly.
    pause_seconds: float = 5e-4
    quickest_waking_seconds: float = 1e-4
    slowest_waking_seconds: float = 2e-3


class Batching(NamedTuple):
    """For groups of unequal length. `planning/batches.py` has the terms."""

    window_elements: int = 2**15  # A window stays in the second cache while its groups are taken by length.
    fewest_window_columns: int = 512  # So that a window of many rows still has several groups of one length. Reasoned.
    group_columns: int = 4  # What a group costs besides its elements. Reasoned.
    longest_batched: int = 256  # Beyond it, copying a group costs more than starting a batch for it. Reasoned.
    longest_across: int = 32  # `short_row`, so that lanes run as they would in a dense array.
    batch_elements: int = 2**12  # A batch stays in the first cache.
    most_short_rows: int = 240
    longest_in_place: int = 2000  # Beyond it, starting a batch for each group costs little. Reasoned.
    rows_in_place: int = 64
    # Where rows lie side by side, a batch is as wide as the second cache allows, so that it is read in long runs.
    tiled_rows: int = 1008
    tiled_batch_elements: int = 2**16
    few_rows: int = 16
    # A group that has more elements than this, or more than a fair share, is a call of its own, on every thread.
    longest_in_scratch: int = 2**20
    shares_per_thread: int = 4
    least_alone: int = 2**18  # Planning such a call takes as long as running this many. Reasoned.
    seconds_to_pack: float = 5e-10  # Of an element. Reasoned.
    most_plans: int = 2048  # That are kept for one program: about 10 MB.


class Tuning(NamedTuple):
    batching: Batching = Batching()

    # Which code runs.
    short_row: int = 32  # Up to this length, transposing costs less than joining each row's lanes. Reasoned.
    longest_whole_row: int = 2**18  # A whole step cannot hear Ctrl-C within a row, and its stack is limited. Reasoned.
    shortest_early_end: int = 2048  # From this length `any` and `all` run tile by tile, so as to stop. Reasoned.
    # On rows of one column, a float64 `mean` takes a third of its time as one row, and a body of 27 half as long again.
    one_row_work: int = 16
    most_whole_nodes: int = 600  # A larger body gains little from a whole step, which compiles slowly. Reasoned.
    # Steps for one row length. Transposing in the step made calls 1.3 to 1.6 times as quick, and following maps 1.3.
    large_call: int = 2**15  # In elements. Smaller calls share a plan with those of other lengths. Reasoned.
    longest_dealt_row: int = 16  # The most that `deal.h` can take.
    longest_cut_row: int = 512  # Longer rows repay the engine's work on each piece. Reasoned.
    most_unrolled_nodes: int = 4000  # Nodes times columns: a second or two of compiling. Reasoned.
    # A variance of longer rows takes one pass, which changes its bits. Out of cache that was 1.1 to 1.6 times as quick,
    # and in it up to 1.5 times as slow. These are powers of two, so that the lengths which share a plan agree.
    longest_two_passes: int = 2**21
    longest_two_passes_across: int = 512
    short_runs_work: int = 32  # What reading a strided array in short runs costs. Reasoned.
    spill_work: int = 48  # What writing a buffer to memory and reading it back costs. Reasoned.
    spilled_rows: int = 4  # The most rows of a block whose buffers spill, which bounds the extra memory. Reasoned.
    lookup_seconds: float = 0.002  # What looking for fused steps in the disk cache takes. Reasoned.
    compile_seconds: float = 0.15  # What compiling them takes, and then for each node. Reasoned.
    compile_seconds_per_node: float = 0.002
    seconds_between_looks: float = 0.01  # Of unfused work, while the compiler runs. A look takes 0.1 ms. Reasoned.
    longest_class_seconds: float = 2e-3  # A longer call gets a plan of its own, since that takes a tenth as long.

    # Threads.
    vectors_per_second: float = 3e9  # Additions in cache, from which a call's time is guessed. Reasoned.
    row_vectors: int = 2  # The additions that any row costs. Reasoned.
    thread_seconds: float = 7e-6  # The least work for which a thread is woken. Reasoned.
    fair_share: int = 4  # With this many rows or segments for each thread, one more matters little. Reasoned.
    claim_elements: int = 2**16  # What a thread takes at once, if that leaves each so many claims. Reasoned.
    claims_per_thread: int = 8
    split_block: int = 2**15  # The fewest elements of a block whose columns threads share. Reasoned.
    split_tiles_per_thread: int = 4  # Reasoned.
    # A crew meets after each phase. Each of its threads needs so much of the block to repay that, and the whole team
    # takes one block after another only if each has twice as much. Reasoned, as is the least chunk.
    crew_share: int = 32 * KIB
    least_chunk: int = 8 * KIB
    # With this many columns for each, threads share the columns and do not read narrower runs. With `narrow_run`, it
    # halved the time of sum and var over axis 0 of 21,845 x 768, on a Zen 3.
    split_columns: int = 256
    teams: TeamTuning = TeamTuning()

    # Runs of a strided array, each of which restarts the hardware's prefetcher. Reading 64 MB in runs of 1 KiB took 1.6
    # times as long as reading it straight through, and in runs of 4 KiB, 1.2 times. These four are reasoned from that.
    wide_run: int = 8 * KIB  # What a block takes if it can.
    narrow_run: int = 2 * KIB  # Reading a block again from memory is quicker than keeping a narrower one in cache.
    shared_run: int = KIB  # Threads divide the rows only if that leaves each this much.
    narrowest_run: int = 256

    # Blocks.
    small_block: int = 1024  # Fewer elements do not repay the engine's work on a block or a tile. Reasoned.
    most_rows_along: int = 128  # Each keeps a vector of every state, which should stay in the first cache. Reasoned.
    interleaved_rows: int = 32  # Where rows lie between an operand's columns, these use whole lines. Reasoned.
    last_share: float = 1 / 2  # A call that moves more is in memory. It bounds the strips of all threads too. Reasoned.
    strip_share: float = 1 / 2  # Of the second cache: each thread's strips may take this in any case. Reasoned.
    most_strip_bytes: int = 32 * MIB  # For all threads, which bounds a call's extra memory. Reasoned.
    thread_strip_bytes: int = MIB  # But each of many threads may have so much: a row of the largest vocabularies.
    strided_block_share: float = 1 / 4  # Of the second, for what is kept from phase to phase. Reasoned.
    segment_stretch: float = 2.5  # A block grows so many times to take a whole segment, often one run. Reasoned.
    # Of the second. A larger block needs its own next leaf more than the next block: one of 8 MB took 1.6 times as long
    # without. For smaller ones, fetching the next block saved a tenth over a middle axis, with AVX-512.
    large_block_share: float = 2.5
    whole_block_share: float = 1 / 2  # Of the second, for a whole step along rows. Reasoned.
    short_block_share: float = 1 / 16  # And across them. Reasoned.
    group_share: float = 1 / 2  # Of the first, for rows that a whole step comes back to. Reasoned.
    one_pass_group_share: float = 1 / 8  # Of the second, where it does not. Reasoned.
    # Reads and writes of memory overlap only in short turns: with 16 KiB, `rms_norm` took 1.2 times as long.
    storing_group: int = 4 * KIB
    transposed_group: int = 3 * KIB  # Only within some 50 cache lines does transposing overlap arithmetic. Reasoned.

    # Loops. The first three decide, as `short_row` does, which way lanes run.
    columns_per_walked_round: int = 8  # Visiting less of a row does not repay transposing it. Reasoned.
    most_walked_bytes: int = 8 * MIB  # For the strips of one vector of rows. Longer rows go a few at a time. Reasoned.
    longest_network: int = 512  # Beyond this, gathering rows to sort each alone was quicker; at 1,000, by 2 to 4 times.
    unknown_rounds: int = 16  # The guess for a loop that only the data ends. Reasoned.
    fused_loop_rows: int = 32  # With two vectors or more, their rounds overlap. Reasoned.
    unfused_loop_rows: int = 256  # Enough to repay calling a step for each op. Reasoned.

    # Tiles. The engine spends some hundreds of cycles on each, so a fused step's is a share of the second cache.
    tile_share: float = 1 / 8  # Reasoned.
    reading_tile_share: float = 1 / 2  # For one pass that keeps nothing. Reasoned.
    strided_tile_share: float = 1 / 4  # Reasoned.
    short_tile_share: float = 1 / 32  # Reasoned.
    one_op_tile_share: float = 2  # Of the first, for all the tiles that one-op steps pass to each other. Reasoned.
    most_tile_bytes: int = 2 * MIB  # For one thread's tiles, and again for its per-row values. Reasoned.
    early_cuts: tuple[int, ...] = (2, 32)  # In leaves: where the first tiles of `any` and `all` end. Reasoned.
    # Rows that must be copied begin with a tile of so many columns. That halved the time of `any` over every other of
    # 2,000 random bools, and added an eighth where none was True.
    copied_early_cut: int = 64
    shortest_cut: int = 32  # Fewer columns are quicker to copy with others than to take as a tile. Reasoned.

    # Prefetching, and writing past the cache.
    light_work: int = 10  # For each input. The hardware alone fetches one such pass from memory best. Reasoned.
    # On a Zen 4, 1 KiB slowed some bodies on short rows by a fifth, and doubled the time of some with one large input.
    near_ahead: int = 8 * KIB
    least_ahead: int = 2 * KIB  # A shorter distance becomes `near_ahead`. Reasoned.
    fewest_columns_ahead: int = 128  # Steps that fetch a leaf ahead wait for the first leaf of each block. Reasoned.
    # Columns a multiple of `cache_way` apart share one set of the first cache, from which the next leaf would evict the
    # one being read. So steps fetch it some lines behind. Without, a sum over axis 0 of 2,048 x 8,192 took 1.7 times as
    # long. The skew is at most a part of the block's width, which is reasoned.
    cache_way: int = 4 * KIB
    skew_lines: int = 3
    most_skew: float = 1 / 4
    smallest_bypass: int = 4 * MIB  # A smaller result may be read again from the cache. Reasoned.

    # Scratch. Places, or lines, that are a large power of two apart would evict one another.
    staggered_place: int = 4 * KIB  # One of this size or more is followed by so many spare lines. Reasoned.
    stagger_lines: int = 17
    staggered_line: int = KIB  # Across rows, a line that is a multiple of this gets one more cache line. Reasoned.


# The record in force. Read it as `tuning.TUNING`, so that a test or an experiment can swap it.
TUNING = Tuning()
