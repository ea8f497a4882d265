"""Scratch: the size and place of every view, once the tiling is known."""

from collections.abc import Hashable
from typing import NamedTuple

from ..codegen.code import Area, View
from ..engine import LARGEST_GROUP, LINE
from .problem import Problem, round_up
from .tiling import Tiling


class Place(NamedTuple):
    """A view as the engine first finds it."""

    offset: int
    stride: int
    column_step: int  # The bytes from one column of a strip to the next.
    has_lanes: bool
    shared: bool  # In its crew's one copy, not each thread's own.


class Scratch:
    def __init__(self, problem: Problem, tiling: Tiling, length: int) -> None:
        self.places: list[Place] = []
        self.size = 0
        self._tiling, self._across, self._length = tiling, problem.across, length
        self._numbers: dict[Hashable, int] = {}
        self._offsets: dict[Hashable, int] = {}
        self._lanes, self._tuning = problem.machine.lanes, problem.tuning
        # The states that lie side by side in one leaf.
        self._width = round_up(tiling.rows, self._lanes) if problem.across else tiling.rows * self._lanes
        self._leaves = tiling.columns // problem.leaf_columns

    def reserve(self, size: int) -> int:
        spare = self._tuning.stagger_lines * LINE if size >= self._tuning.staggered_place else 0
        offset, self.size = self.size, self.size + round_up(size, LINE) + spare
        return offset

    def number(self, view: View, one_line: bool = False) -> int:
        """The view's position in the engine's table. With `one_line`, all the rows of a block share their values."""
        if view not in self._numbers:
            lines, stride = self._shape(view, one_line)
            if view[:3] not in self._offsets:
                self._offsets[view[:3]] = self.reserve(lines * stride)
            if view.area is Area.ROW:
                stride = 0 if view.has_lanes else view.lane_bytes
            elif view.area is Area.UNIFORM or one_line:
                stride = 0
            column_step = 0 if view.area is not Area.STRIP else stride if self._across else view.lane_bytes
            shared = bool(self._tiling.chunk) and view.area in (Area.ROW, Area.STRIP)
            self._numbers[view] = len(self.places)
            self.places.append(Place(self._offsets[view[:3]], stride, column_step, view.has_lanes, shared))
        return self._numbers[view]

    def entry_bytes(self, view: View) -> int:
        return self._width * view.lane_bytes

    def _shape(self, view: View, one_line: bool) -> tuple[int, int]:
        """A view's lines, and the bytes of each."""
        tiling = self._tiling
        match view.area:
            case Area.MOVING:
                return 0, 0
            case Area.UNIFORM:
                return 1, view.lane_bytes
            case Area.ROW:
                # A whole step's last group may start at any row, and moves whole vectors.
                return 1, round_up(tiling.rows + self._lanes * bool(tiling.group), self._lanes) * view.lane_bytes
            case Area.GROUP if self._across:
                return self._length, min(tiling.group, LARGEST_GROUP) * view.lane_bytes
            case Area.GROUP:
                return tiling.group, round_up(self._length, self._lanes) * view.lane_bytes
            case Area.LEAVES:
                return self._leaves, self.entry_bytes(view)
            case Area.STACK:
                # A tile has two leaves or more, which is the room that joining a row's lanes needs.
                early_cuts = (self._tuning.copied_early_cut, *self._tuning.early_cuts)
                tiles = self._length // tiling.columns + len(early_cuts)
                return self._leaves + tiles.bit_length(), self.entry_bytes(view)
        if view.is_as_stored:
            return 0, 0  # It is never copied.
        columns = self._length if view.area is Area.STRIP else min(tiling.columns, self._length)
        outer, inner = (columns, tiling.rows) if self._across else (1 if one_line else tiling.rows, columns)
        if not view.has_lanes:
            return outer, view.lane_bytes
        line = round_up(inner, self._lanes) * view.lane_bytes
        return outer, line + LINE if self._across and line % self._tuning.staggered_line == 0 else line
