"""Finding, and keeping, the plans that serve the lengths of a call's groups."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..ir.program import Program, Role
from ..recent import Recent
from ..target.layout import Layout
from ..target.ragged import Programs, Runs
from ..target.request import Request
from . import engine, tuning
from .planning import batches, in_place
from .planning.planner import Planner
from .planning.problem import this_machine
from .planning.shape_classes import octave
from .planning.tables import Tables
from .runtime.fusion import Fusion, Linked, fusion_of


class Kept(NamedTuple):
    lengths: range
    plan: engine.BatchPlan | None  # None for one in place that cannot be used, or not until its step is compiled.
    planner: Planner
    fusion: Fusion
    linked: Linked
    seconds_per_element: float


class InUse(NamedTuple):
    plan: engine.BatchPlan
    lengths: range  # Those that it has in this call.
    seconds: float  # A guess at one thread's time for them.
    is_in_place: bool


class BatchPlans:
    """`may_run_in_place` says that a window has one row, contiguous in every array, with its groups in order."""

    def __init__(
        self, programs: Programs, roles: list[Role], arrays: list[np.ndarray], layout: Layout, may_run_in_place: bool
    ) -> None:
        self._programs, self._layout, self._may_run_in_place = programs, layout, may_run_in_place
        self._arrays = [*map(batches.outline, arrays)]
        self._tuning, self._machine = tuning.TUNING.batching, this_machine()._replace(threads=1, forces_team=False)
        pairs = zip(roles, self._arrays, strict=True)
        forms = (each.dtype if role in batches.WITH_ROWS else each for role, each in pairs)
        self._key = ("batches", layout.rows_are_adjacent, self._machine.lanes, self._tuning, *forms)
        self._kept: dict[Program, Recent[Any, Kept]] = {}
        self._last_found: dict[tuple[Program, int | None], Kept] = {}  # By octave, or None for the plan in place.

    def in_use(self, runs: Runs, count: int) -> list[InUse]:
        """For the first `count` of the lengths that occur. Code is fused if the time has come."""
        programs, lengths, longest_across = self._programs, runs.lengths, self._tuning.longest_across
        used, first = [], 0
        for program, next_shortest in zip(programs.programs, (*programs.shortest[1:], math.inf), strict=True):
            stop = bisect_left(lengths, next_shortest, first, count)
            while first < stop:
                if not lengths[first] and programs.serving(0) is None:
                    first += 1
                    continue
                # The plan in place takes every middling length, so only the first of those asks for it.
                is_first = lengths[first] > longest_across and (not first or lengths[first - 1] <= longest_across)
                found = self._used(program, runs, first, stop, True) if is_first else None
                found = found or self._used(program, runs, first, stop, False)
                assert found
                used.append(found)
                first = bisect_left(lengths, found.lengths.stop, first)
        return used

    def compile(self, runs: Runs) -> None:
        for each in self.in_use(runs, len(runs.lengths)):
            program = self._programs.serving(each.lengths[0])
            if program and (kept := self._find(program, each.lengths[0], each.is_in_place)):
                kept.fusion.fuse(kept.planner.program)
        for program in self._programs.programs:
            if kept := self._in_place(program):
                kept.fusion.fuse(kept.planner.program)

    def longest_request(self, runs: Runs) -> Request:
        length = max([*runs.lengths[-1:], self._programs.shortest[-1]])
        return self._batch(self._programs.programs[-1], length, length)

    def _used(self, program: Program, runs: Runs, first: int, stop: int, is_in_place: bool) -> InUse | None:
        _, _, lengths, counts = runs
        if (kept := self._find(program, lengths[first], is_in_place)) is None:
            return None
        stop = bisect_left(lengths, kept.lengths.stop, first, stop)
        columns = engine.columns_of(lengths, counts, first, stop, self._tuning.group_columns)
        seconds = columns * self._layout.row_count * kept.seconds_per_element
        if meter := kept.linked.meter:
            kept.fusion.consider(kept.planner.program, seconds)
            meter.seconds_left -= seconds
            kept = self._find(program, lengths[first], is_in_place)
        if kept is None or kept.plan is None:
            return None
        return InUse(kept.plan, range(lengths[first], lengths[stop - 1] + 1), seconds, is_in_place)

    def _find(self, program: Program, length: int, is_in_place: bool) -> Kept | None:
        key = program, None if is_in_place else (length - 1).bit_length() if length else -1
        kept = self._last_found.get(key)
        if kept is None or length not in kept.lengths or kept.fusion.linked is not kept.linked:
            kept = self._in_place(program) if is_in_place else self._batched(program, length)
            if kept is None or length not in kept.lengths:
                return None
            self._last_found[key] = kept
        return kept

    def _current(self, program: Program, key: Any, make: Callable[[], Kept]) -> Kept:
        if (known := self._kept.get(program)) is None:
            known = self._kept[program] = program.derive(self._key, lambda: Recent(self._tuning.most_plans))
        kept = known.get(key)
        return kept if kept and kept.fusion.linked is kept.linked else known.put(key, make())

    def _batched(self, program: Program, length: int) -> Kept:
        """For a class of lengths if one plan can serve that, and otherwise for this length alone."""
        longest = min(octave(length)[-1], program.lengths.longest) if length else 0
        longest = longest if longest in program.lengths else length
        key = (longest, self._rows(longest))
        kept = self._current(program, key, lambda: self._plan_batches(program, longest, longest))
        if length in kept.lengths:
            return kept
        return self._current(program, (*key, length), lambda: self._plan_batches(program, length, longest))

    def _rows(self, longest: int) -> int:
        return batches.batch_rows(longest, self._layout.row_count, self._layout.rows_are_adjacent, self._tuning)

    def _batch(self, program: Program, length: int, longest: int) -> Request:
        across = self._layout.rows_are_adjacent or longest <= self._tuning.longest_across
        return batches.batch_request(program, self._arrays, self._rows(longest), length, across)

    def _plan_batches(self, program: Program, length: int, longest: int) -> Kept:
        request = self._batch(program, length, longest)
        planner = Planner(request, self._machine, tuning.TUNING)
        fusion = fusion_of(planner.program, planner.variant)
        linked, lengths = fusion.linked, range(length, length + 1)
        if length == longest > 0 and (of_class := batches.tables_of_class(planner, linked.code, linked.address)):
            lengths, tables = of_class
        else:
            tables = [Tables(planner.problem, linked.code, planner.tiling(linked.code), linked.address, False)]
        plan = _batch_plan(request, lengths, tables, linked, len(self._arrays))
        return Kept(lengths, plan, planner, fusion, linked, self._seconds_per_element(planner, linked))

    def _in_place(self, program: Program) -> Kept | None:
        lengths = range(self._tuning.longest_across + 1, self._tuning.longest_in_place + 1)
        own = in_place.with_lengths_as_input(program) if self._may_run_in_place else None
        if own is None:
            return None

        def make() -> Kept:
            arrays = [*self._arrays, batches.outline(np.empty(0, np.int64))]
            request = batches.batch_request(own, arrays, self._tuning.rows_in_place, lengths[-1], across=False)
            planner = Planner(request, self._machine, tuning.TUNING)
            fusion, plan = fusion_of(planner.program, planner.variant._replace(ragged=planner.variant.whole)), None
            linked, suits = fusion.linked, in_place.suits(planner)
            if (
                suits
                and not linked.code.missing
                and (tables := in_place.tables_for(planner, linked.code, linked.address))
            ):
                plan = _batch_plan(request, lengths, [tables], linked, len(self._arrays))
            return Kept(
                lengths if suits else range(0),
                plan,
                planner,
                fusion,
                linked,
                self._seconds_per_element(planner, linked),
            )

        return kept if (kept := self._current(program, "in place", make)).lengths else None

    def _seconds_per_element(self, planner: Planner, linked: Linked) -> float:
        layout = planner.problem.layout
        return planner.seconds(linked.code) / (layout.row_count * max(layout.length, 1)) + self._tuning.seconds_to_pack


def _batch_plan(
    request: Request, lengths: range, tables: list[Tables], linked: Linked, arguments: int
) -> engine.BatchPlan:
    plans = [engine.Plan(each, request, 0, 0, None, linked.batch) for each in tables]
    places = batches.places_in_batch(request, arguments)
    return engine.BatchPlan(lengths, plans[0], plans[-1], request.layout.row_count, *places)
