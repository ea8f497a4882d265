"""Shapes that send a call to each CPU tier, and a way to put one row there."""

from contextlib import contextmanager
from typing import NamedTuple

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


def _engine():
    """Loaded on first use: some tests watch it load, or change the process before it does."""
    from rowwise.cpu import engine

    return engine


@contextmanager
def planned_for(count):
    """Within it, even a small call is shared among `count` threads, so that small arrays reach the split tier."""
    before, was_forced = rw.get_num_threads(), _engine().teams_are_forced()
    rw.set_num_threads(count)
    _engine().force_teams(True)
    try:
        yield
    finally:
        _engine().force_teams(was_forced)
        rw.set_num_threads(before)


@contextmanager
def expect_team(count):
    """A team of `count` threads must run within it. For a count of 1, none may."""
    before, _ = _engine().team_record()
    yield
    after, size = _engine().team_record()
    assert (size if after > before else 1) == count, f"{after - before} teams ran; wanted one of {count} threads"


@contextmanager
def threads(count):
    """Within it, every call runs on `count` threads, and there must be such a call."""
    with planned_for(count), expect_team(count):
        yield


def copies(row, geometry):
    """A C-ordered array of the geometry's shape, in which every row is `row`."""
    along = [-1 if axis == geometry.axis else 1 for axis in range(len(geometry.shape))]
    return np.broadcast_to(np.reshape(row, along), geometry.shape).copy()
