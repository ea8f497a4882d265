"""Forcing a call onto one tier of the GPU, so that small arrays can try them all."""

from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from rowwise.gpu.strips import teams
from rowwise.gpu.tuning import Tuning
from rowwise.gpu.vectors import tiers

from ..turns import by_turns

# Small blocks and a small grid: a few hundred columns then span several warps, chunks and parts, and a few rows make
# the grid loop.
SMALL = Tuning(
    thread_bytes=64,
    small_block=64,
    medium_block=64,
    large_block=128,
    looping_thread_bytes=16,
    narrowest_tile_bytes=16,
    split_length=16,
    tiled_split_length=1,
    split_below_blocks=2**40,
    most_blocks=1,
)


class TeamPlacement(NamedTuple):
    """For a kernel with strips."""

    tier: str
    in_shared_memory: bool

    def __str__(self):
        return f"{self.tier}-{'shared' if self.in_shared_memory else 'scratch'}"

    @contextmanager
    def forced(self):
        """A split team has three blocks, and there are so few teams that each takes several rows."""
        team = {
            "thread": teams.Team("thread", 1, 32),
            "warp": teams.Team("warp", 32, 2),
            "block": teams.Team("block", 64),
            "split": teams.Team("split", 64, parts=3),
        }[self.tier]

        def place(rows, strips, team, machine, usual=teams.place):
            return usual(rows, strips, team, machine if self.in_shared_memory else machine._replace(shared_bytes=0))

        most = {"thread": 35, "warp": 3, "block": 2, "split": 1}[self.tier]
        with mock.patch.multiple(teams, choose_team=lambda *_: team, place=place, most_teams=lambda *_: most):
            yield


TEAMS = (
    *(TeamPlacement(tier, is_shared) for is_shared in (True, False) for tier in ("thread", "warp", "block")),
    TeamPlacement("split", False),
)


def each_team(turn):
    """Runs a test on each tier, which keeps its strips in each place by turns."""
    tiers = ([team for team in TEAMS if team.tier == tier] for tier in ("thread", "warp", "block", "split"))
    chosen = [team for number, options in enumerate(tiers) for team in by_turns(options, turn + number)]
    return pytest.mark.parametrize("team", chosen, ids=str, indirect=True)


class Placement(NamedTuple):
    tier: str
    row_in: str
    across: bool

    def __str__(self):
        return f"{self.tier}-{'across' if self.across else 'along'}-{self.row_in.split()[0]}"

    @contextmanager
    def forced(self):
        """Where a call cannot run so, such as a single pass in shared memory, it takes the tier's last resort."""

        def small(machine):
            return machine._replace(multiprocessors=2, tuning=SMALL)

        def choose(work, machine):
            options = list(tiers.mappings(work, small(machine)))
            return next((each for each in options if (each.tier, each.row_in) == self[:2]), options[-1])

        def grid(work, team_count, mapping, machine, usual=tiers.grid):
            return usual(work, team_count, mapping, small(machine))

        # A body that needs strips gets the nearest kind of team.
        team = TeamPlacement({"tiled": "thread"}.get(self.tier, self.tier), self.row_in != "device memory")
        with mock.patch.multiple(tiers, choose_mapping=choose, grid=grid), team.forced():
            yield

    def arrange(self, array, axis=-1):
        """A copy whose memory runs the way that this placement's threads do."""
        array = np.asarray(array)
        reduced = np.lib.array_utils.normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
        kept = [each for each in range(array.ndim) if each not in reduced]
        order = [*sorted(reduced), *kept] if self.across else [*kept, *sorted(reduced)]
        return array.transpose(order).copy().transpose(np.argsort(order).astype(int))


ALL = (
    Placement("warp", "registers", False),
    Placement("block", "registers", False),
    Placement("block", "shared memory", False),
    Placement("block", "device memory", False),
    Placement("split", "device memory", False),
    Placement("tiled", "registers", True),
    Placement("tiled", "shared memory", True),
    Placement("tiled", "device memory", True),
    Placement("split", "device memory", True),
)
