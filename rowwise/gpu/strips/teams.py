"""How many threads work on a row, and where its strips lie."""

from collections import Counter
from typing import Literal, NamedTuple

from ... import ir
from ...compiler.schedule import Schedule
from ...ir.extent import size_of
from ..loops import walks_a_row
from ..states import size_of_state, state_bytes
from ..tuning import WARP, Machine, power_of_two
from .producers import Producer, room_for, spares_of

PIECE = 7  # As in `src/cuda/teams.cuh`.
ALIGNMENT = 16


class Team(NamedTuple):
    tier: Literal["thread", "warp", "block", "split"]
    lanes: int  # In one block.
    per_block: int = 1
    parts: int = 1  # The blocks of one team.

    @property
    def threads(self) -> int:
        return self.lanes * self.per_block


class Strip(NamedTuple):
    word_bytes: int
    columns: int

    @property
    def nbytes(self) -> int:
        """With room for one column at least, since an index into an empty row is clamped to 0."""
        return aligned(self.word_bytes * max(self.columns, 1))


class Rows:
    """What a schedule keeps in memory for one row of some length."""

    def __init__(self, schedule: Schedule, length: int) -> None:
        self.schedule, self.length = schedule, length
        self.producers = [node for node in ir.walk(schedule.program.roots) if isinstance(node, Producer)]
        extents = [each.extent for each in (*schedule.all_phases, *self.producers)]
        self.longest = max([0, *self._columns("thread"), *(size_of(extent, length) for extent in extents)])
        # A scan's state has a flag beside it. Scatters and sorts scan states of their own, of up to two words.
        scanned = (size_of_state([node.monoid]) if isinstance(node, ir.Scan) else 16 for node in self.producers)
        self.state_bytes = aligned(max([0, *map(state_bytes, schedule.all_phases), *(each + 8 for each in scanned)]))

    def _columns(self, tier: str) -> list[int]:
        columns = [0] * len(self.schedule.strip_bytes)
        for row, strip in self.schedule.strips.items():
            assert isinstance(row, ir.Buffer | ir.Produced | ir.CarriedRow)
            own = room_for(row, tier, self.length) if isinstance(row, ir.Produced) else size_of(row.extent, self.length)
            columns[strip] = max(columns[strip], own)
        return columns

    def strips(self, team: Team, column_bytes: int) -> tuple[list[Strip], dict[Producer, tuple[int, ...]]]:
        """The schedule's, then the spare ones, which the producers share; and the numbers of each producer's spares."""
        strips = list(map(Strip, self.schedule.strip_bytes, self._columns(team.tier)))
        numbers: dict[tuple[int, int], int] = {}
        spares: dict[Producer, tuple[int, ...]] = {}
        for node in self.producers:
            taken, own = Counter[int](), []
            for word_bytes, columns in spares_of(node, team.tier, self.length, column_bytes):
                taken[word_bytes] += 1
                number = numbers.setdefault((word_bytes, taken[word_bytes]), len(strips))
                strips += [Strip(word_bytes, 0)] * (number == len(strips))
                strips[number] = Strip(word_bytes, max(strips[number].columns, columns))
                own.append(number)
            spares[node] = tuple(own)
        return strips, spares

    def join_bytes(self, team: Team) -> int:
        """The start of shared memory, where a block's warps meet."""
        return team.lanes // WARP * self.state_bytes if team.lanes > WARP else 0


def choose_team(rows: Rows, row_count: int, machine: Machine) -> Team:
    tuning, longest = machine.tuning, rows.longest
    is_serial = walks_a_row(rows.schedule, rows.length, tuning)
    lengthy = any(size_of(node.extent, rows.length) > tuning.longest_thread_row for node in rows.producers)
    if longest <= tuning.longest_thread_row or (is_serial and not lengthy):
        return Team("thread", 1, tuning.small_block)
    # Every lane repeats a serial loop, and all must meet around each of its stores, which is cheap only within a warp.
    if longest <= tuning.longest_warp_row or is_serial:
        return Team("warp", WARP, tuning.small_block // WARP)
    block = Team("block", min(max(power_of_two(longest, PIECE), tuning.small_block), tuning.large_block))
    if rows.join_bytes(block) > machine.shared_bytes:
        return Team("warp", WARP, tuning.small_block // WARP)
    row_bytes = sum(strip.nbytes for strip in rows.strips(block, 4)[0])
    at_once = max(min(row_count, tuning.most_scratch_bytes // max(row_bytes, 1)), 1)
    parts = min(machine.multiprocessors // at_once, -(-longest // (block.lanes * PIECE)), block.lanes)
    return block._replace(tier="split", parts=parts) if longest >= tuning.split_length and parts > 1 else block


class Places(NamedTuple):
    """Where each of a team's strips is."""

    is_shared: tuple[bool, ...]
    offsets: tuple[int, ...]
    shared_bytes: int  # Of one team.
    scratch_bytes: int


def place(rows: Rows, strips: list[Strip], team: Team, machine: Machine) -> Places:
    """The smallest go to shared memory, as many as fit."""
    teams_at_once = max(machine.tuning.fewest_resident_threads // team.lanes, team.per_block)
    room = 0 if team.tier == "split" else (machine.shared_bytes - rows.join_bytes(team)) // teams_at_once
    # A split team's scratch begins with the count of its barrier, and a state for each block.
    used = {True: 0, False: (ALIGNMENT + team.parts * rows.state_bytes) * (team.tier == "split")}
    is_shared, offsets = [False] * len(strips), [0] * len(strips)
    for number, strip in sorted(enumerate(strips), key=lambda each: each[1].nbytes):
        is_shared[number] = fits = used[True] + strip.nbytes <= room
        offsets[number] = used[fits]
        used[fits] += strip.nbytes
    return Places(tuple(is_shared), tuple(offsets), used[True], used[False])


def most_teams(team: Team, places: Places, machine: Machine) -> int:
    """Each takes one row after another, so this bounds the scratch."""
    tuning = machine.tuning
    if not places.scratch_bytes:
        return machine.multiprocessors * tuning.most_blocks * team.per_block
    blocks = 1 if team.tier == "split" else max(tuning.most_resident_threads // team.threads, 1)
    resident = machine.multiprocessors * blocks * team.per_block // team.parts
    return max(min(resident, tuning.most_scratch_bytes // places.scratch_bytes), 1)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
