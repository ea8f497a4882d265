"""What every decision starts from: a request, a machine and a tuning record, and the facts that follow from them."""

from collections.abc import Iterable
from typing import NamedTuple

from ... import ir
from ...compiler.schedule import schedule_of
from ...ir.dtypes import FLOATS
from ...ir.extent import Extent, size_of
from ...target.request import Request
from .. import engine
from ..codegen.code import Code
from ..machine import Caches, caches
from ..tuning import Tuning
from .looping import looping_of, most_produced_rows, runs_across, strips_fit_across


class Machine(NamedTuple):
    caches: Caches
    lanes: int
    threads: int  # On offer.
    forces_team: bool = False  # Every call takes them all, however short it is.


def this_machine() -> Machine:
    return Machine(caches(), engine.lanes(), engine.offered_threads(), engine.teams_are_forced())


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _wastes_lanes(request: Request, machine: Machine) -> bool:
    """Whether too few rows are adjacent to fill a vector. That has a say only where no fold's bits depend on it."""
    folds = [fold for phase in schedule_of(request.program, staged=True).all_phases for fold in phase.folds]
    rows = request.inputs[0].rows[-1].size
    # A fold is light, so it repays gathering its rows only where most lanes would be idle.
    return rows < machine.lanes if not folds else 2 * rows < machine.lanes and all(map(_is_exact, folds))


def _is_exact(fold: ir.Fold) -> bool:
    name = fold.monoid.name
    return name is not None and (
        name in ("argmax", "argmin", "nanargmax", "nanargmin") or not any(each.dtype in FLOATS for each in fold.updates)
    )


class Problem:
    def __init__(self, request: Request, machine: Machine, tuning: Tuning) -> None:
        self.request, self.machine, self.tuning = request, machine, tuning
        layout = self.layout = request.layout
        operands = self.operands = (*request.inputs, *request.outputs)
        item_bytes = self.item_bytes = request.inputs[0].dtype.itemsize
        # Of all decisions only this one changes a result, so it follows from the strides and the length alone.
        self.across = layout.rows_are_adjacent or layout.length <= tuning.short_row
        self.looping = looping_of(request.program, layout.length, tuning)
        if self.looping.rounds and layout.length > tuning.short_row:
            self.across = runs_across(request, self.looping, tuning)
        elif self.across and layout.length > tuning.short_row:
            self.across = strips_fit_across(request, tuning) and not _wastes_lanes(request, machine)
        self.leaf_columns = engine.leaf_columns(self.across, machine.lanes)
        self.row_multiple = machine.lanes if self.across else 1  # To which a block's scratch is padded.

        # The rows over which every operand has one row stride; all of them, if those would make too small a block.
        rows = min(each.rows[-1].size for each in operands)
        self.segment = max(rows if rows * layout.length >= tuning.small_block else layout.row_count, 1)

        # The smallest block that uses the whole of the cache lines that it reads, and the smallest with long runs.
        if layout.rows_are_adjacent:
            fewest, for_long_runs = tuning.narrowest_run // item_bytes, tuning.narrow_run // item_bytes
        else:
            interleaved = any(0 < abs(each.rows[-1].stride) < abs(each.columns[0].stride) for each in operands)
            fewest = for_long_runs = tuning.interleaved_rows if interleaved else self.row_multiple
        most = self.segment if self.across else min(self.segment, most_produced_rows(request, tuning, machine.threads))
        self.fewest_rows, self.rows_for_long_runs = min(fewest, most), min(for_long_runs, most)

        # What one thread's block may take and still be in a cache when its next phase comes.
        sizes, threads = machine.caches, machine.threads
        room = max(sizes.last * tuning.last_share / min(threads, sizes.sharers), sizes.second * tuning.strip_share)
        self.strip_budget = min(int(room), max(tuning.most_strip_bytes // threads, tuning.thread_strip_bytes))

    def columns(self, extent: Extent) -> int:
        return size_of(extent, self.layout.length)

    def longest(self, extents: Iterable[Extent]) -> int:
        return max([1, *map(self.columns, extents)])

    def longest_phase(self, code: Code) -> int:
        return self.longest(code.extents)
