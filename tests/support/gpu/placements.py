"""Forcing a call onto one tier of the GPU, so that small arrays can try them all."""

from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np

from rowwise.gpu import tiers

# Small blocks and a small grid: a few hundred columns then span several warps, chunks and parts, and a few rows make
# the grid loop.
SMALL = tiers.Tuning(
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

        def grid(work, mapping, machine, usual=tiers.grid):
            return usual(work, mapping, small(machine))

        with mock.patch.multiple(tiers, choose_mapping=choose, grid=grid):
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
