"""Shapes that send a call to each CPU tier, and a way to put one row there."""

from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import rowwise as rw

SPLIT_LENGTH = 2**15


class Geometry(NamedTuple):
    tier: str
    shape: tuple[int, ...]
    axis: int

    def __str__(self):
        return f"{self.tier}-{'x'.join(map(str, self.shape))}"


# No length or row count is a whole number of vectors, so every tier has tails.
GEOMETRIES = [
    Geometry("row", (19, 334), 1),
    Geometry("short", (83, 6), 1),
    Geometry("tiled", (2, 46, 37), 1),
    Geometry("split", (1, SPLIT_LENGTH + 6), 1),
    Geometry("split", (SPLIT_LENGTH + 6, 2), 0),
]


@contextmanager
def threads(count):
    """Within it, even a small call is shared among `count` threads, so that small arrays reach the split tier."""
    before = rw.get_num_threads()
    rw.set_num_threads(count)
    try:
        with (
            patch("rowwise.cpu.planning.tiling.THREAD_SECONDS", 1e-9),
            patch("rowwise.cpu.runtime.run.THREAD_SECONDS", 1e-9),
        ):
            yield
    finally:
        rw.set_num_threads(before)


def copies(row, geometry):
    """A C-ordered array of the geometry's shape, in which every row is `row`."""
    along = [-1 if axis == geometry.axis else 1 for axis in range(len(geometry.shape))]
    return np.broadcast_to(np.reshape(row, along), geometry.shape).copy()
