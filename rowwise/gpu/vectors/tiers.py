"""The tiers: how rows and columns are dealt out to threads."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..access import Vectors
from ..states import state_bytes
from ..tuning import RUN, WARP, Machine, Tuning, power_of_two
from .footprint import Footprint


class Mapping(NamedTuple):
    """A block is `teams` of `lanes` threads. A team works on one row, or on one vector of adjacent rows."""

    tier: Literal["warp", "block", "tiled", "split"]
    lanes: int
    teams: int
    steps: int  # The vectors that a thread takes at once: its whole share, if the row is in registers.
    row_in: Literal["registers", "shared memory", "device memory"]  # Where passes after the first find it.
    staged: bool = False  # Which of the two schedules it runs.

    @property
    def threads(self) -> int:
        return self.lanes * self.teams


class Work(NamedTuple):
    vectors: Vectors
    itemsize: int  # The primary's.
    team_count: int  # Rows, or vectors of rows.
    vector_count: int  # The whole ones in the longest pass over a row.
    plain: Footprint
    staged: Footprint

    def footprint(self, mapping: Mapping) -> Footprint:
        return self.staged if mapping.staged else self.plain


def choose_mapping(work: Work, machine: Machine) -> Mapping:
    return next(mappings(work, machine))


def mappings(work: Work, machine: Machine) -> Iterator[Mapping]:
    """Those that can do the work, best first."""
    candidates = _across(work, machine) if work.vectors.across else _along(work, machine)
    return (each for each in candidates if shared_bytes(work, each) <= machine.shared_bytes)


def _along(work: Work, machine: Machine) -> Iterator[Mapping]:
    """For rows whose columns are adjacent."""
    tuning, count = machine.tuning, work.vector_count
    looping_steps = _steps(work, work.plain.fresh_bytes, tuning.looping_thread_bytes, tuning)
    if _is_split(work, work.team_count, machine):
        yield Mapping("split", tuning.medium_block, 1, looping_steps, "device memory")
    for staged, footprint in ((True, work.staged), (False, work.plain)):
        lanes = power_of_two(count, _steps(work, footprint.register_bytes, tuning.thread_bytes, tuning))
        if lanes <= tuning.most_warp_lanes:
            # Four vectors a thread keep enough loads in flight, and pay for a join.
            spread = max(power_of_two(count, 4), min(power_of_two(count), tuning.fewest_warp_lanes))
            lanes = min(max(lanes, spread), tuning.most_warp_lanes)
            yield Mapping("warp", lanes, tuning.small_block // lanes, _share(count, lanes), "registers", staged)
        lanes = min(max(lanes, tuning.small_block), tuning.large_block)
        steps, most_steps = (
            _share(count, lanes),
            _steps(work, footprint.register_bytes, tuning.most_thread_bytes, tuning),
        )
        # If threads would be far from full, half as many hold as many rows on a multiprocessor, and join less.
        if steps % 3 == 0 and 2 * steps <= most_steps and lanes > 2 * WARP:
            lanes, steps = lanes // 2, 2 * steps
        if footprint.kept and steps <= most_steps:
            yield Mapping("block", lanes, 1, steps, "registers", staged)
    yield from _in_shared_memory(work, "block", 1, tuning)
    # Few rows need large blocks to fill the machine, and short ones small blocks to fill the block.
    many_rows = work.team_count >= machine.multiprocessors * tuning.split_into_blocks
    most = tuning.medium_block if many_rows else tuning.large_block
    lanes = min(max(power_of_two(count, 2 * looping_steps), tuning.small_block), most)
    yield Mapping("block", lanes, 1, looping_steps, "device memory")


def _across(work: Work, machine: Machine) -> Iterator[Mapping]:
    """For adjacent rows."""
    tuning, count = machine.tuning, work.vector_count
    widest = min(power_of_two(work.team_count), 32)
    narrowest = min(power_of_two(tuning.narrowest_tile_bytes, work.vectors.width * work.itemsize), widest)
    tiles = [teams for teams in (32, 16, 8, 4, 2, 1) if narrowest <= teams <= widest]
    looping_steps = _steps(work, work.plain.fresh_bytes, tuning.looping_thread_bytes, tuning)
    if _is_split(work, -(-work.team_count // narrowest), machine):
        teams = min(2 * narrowest, widest)
        yield Mapping("split", tuning.medium_block // teams, teams, looping_steps, "device memory")
    for staged, footprint in ((True, work.staged), (False, work.plain)):
        if footprint.kept:
            lanes = power_of_two(count, _steps(work, footprint.register_bytes, tuning.thread_bytes, tuning))
            teams = max(tuning.medium_block // lanes, narrowest)
            if lanes * teams <= tuning.large_block:
                yield Mapping("tiled", lanes, teams, power_of_two(count, lanes), "registers", staged)
    yield from _in_shared_memory(work, "tiled", narrowest, tuning)
    # Warps share the axis only as far as it takes to give every multiprocessor several blocks.
    teams = next((teams for teams in tiles if work.team_count >= 4 * machine.multiprocessors * teams), narrowest)
    lanes = min(power_of_two(count, 2 * looping_steps), tuning.medium_block // teams)
    yield Mapping("tiled", lanes, tuning.medium_block // lanes, looping_steps, "device memory")
    # For states so large that no join through shared memory has room.
    yield Mapping("tiled", 1, tuning.small_block, looping_steps, "device memory")


def _in_shared_memory(work: Work, tier: Literal["block", "tiled"], teams: int, tuning: Tuning) -> Iterator[Mapping]:
    for staged, footprint in ((True, work.staged), (False, work.plain)):
        if footprint.kept:
            # The block may have the multiprocessor to itself, so each thread keeps more loads in flight.
            steps = _steps(work, footprint.fresh_bytes, 2 * tuning.looping_thread_bytes, tuning)
            yield Mapping(tier, tuning.large_block // teams, teams, steps, "shared memory", staged)


def _is_split(work: Work, blocks: int, machine: Machine) -> bool:
    tuning, (across, width, _) = machine.tuning, work.vectors
    long = work.vector_count >= (tuning.tiled_split_length if across else tuning.split_length // width)
    return long and blocks < machine.multiprocessors * tuning.split_below_blocks


def _share(count: int, lanes: int) -> int:
    """Of a row's vectors, for one thread. It is rounded up so that many lengths share a kernel, but few steps idle."""
    steps = power_of_two(count, lanes)
    return steps * 3 // 4 if steps >= 8 and steps * 3 // 4 * lanes >= count else steps


def _steps(work: Work, column_bytes: int, thread_bytes: int, tuning: Tuning) -> int:
    """How many vectors fit in `thread_bytes`: a power of two, and at least one."""
    columns = min(thread_bytes // column_bytes, tuning.most_instructions // max(work.staged.instructions, 1))
    return min(1 << max(columns // work.vectors.width, 1).bit_length() - 1, tuning.most_steps)


def fills_a_multiprocessor(work: Work, mapping: Mapping, tuning: Tuning) -> bool:
    """With the rows of one block, so that nothing loads while it computes."""
    held_bytes = mapping.steps * work.vectors.width * work.footprint(mapping).register_bytes
    return mapping.row_in == "shared memory" or (
        mapping.lanes == tuning.large_block and held_bytes > tuning.thread_bytes
    )


def row_thresholds(mapping: Mapping, machine: Machine) -> list[int]:
    """The row counts at which `_along` may choose otherwise."""
    tuning = machine.tuning
    blocks = () if mapping.tier == "warp" else (tuning.split_below_blocks, tuning.split_into_blocks)
    return [machine.multiprocessors * each for each in blocks]


def grid(work: Work, team_count: int, mapping: Mapping, machine: Machine) -> tuple[int, int]:
    """The blocks that share the rows, and the parts that a row is split into."""
    blocks = min(-(-team_count // mapping.teams), machine.multiprocessors * machine.tuning.most_blocks)
    if mapping.tier != "split":
        return blocks, 1
    wanted = -(-machine.multiprocessors * machine.tuning.split_into_blocks // max(blocks, 1))
    return blocks, max(min(wanted, chunk_count(work, mapping), RUN * mapping.lanes), 1)


def chunk_count(work: Work, mapping: Mapping) -> int:
    """How many times a team must take its `steps` to cover a row."""
    return -(-work.vector_count // (mapping.lanes * mapping.steps))


def join_bytes(footprint: Footprint, vectors: Vectors, mapping: Mapping) -> int:
    """The shared memory that `rw::join_lanes` uses, rounded up to whole vectors."""
    rows, spacing = (vectors.width, mapping.teams) if vectors.across else (1, 1)
    warps = mapping.lanes // min(max(32 // spacing, 1), mapping.lanes)
    largest = max(map(state_bytes, footprint.phases), default=0)
    return 0 if warps == 1 else -(-warps * spacing * rows * largest // 16) * 16


def strip_vectors(work: Work) -> int:
    """The vectors that a team has room for, of each value in shared memory. A multiple of 16 keeps the next aligned."""
    return -(-max(work.vector_count + 2 * work.vectors.peeled, 1) // 16) * 16


def shared_bytes(work: Work, mapping: Mapping) -> int:
    footprint = work.footprint(mapping)
    column = {"registers": footprint.strip_bytes, "shared memory": footprint.kept_bytes, "device memory": 0}
    strips = column[mapping.row_in] * work.vectors.width * mapping.teams * strip_vectors(work)
    return join_bytes(footprint, work.vectors, mapping) + strips
