"""Running a body on groups of columns: most of them in batches, and the very long ones each as a call of its own."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from ..ir.program import Program, Role
from ..recent import Recent
from ..target import Plan
from ..target.layout import Layout
from ..target.ragged import RaggedRequest, blank
from ..target.request import Request, make_request
from . import engine, tuning
from .planning import batches
from .planning.planner import Planner
from .planning.problem import this_machine
from .planning.shape_classes import octave
from .planning.tables import Tables
from .runtime.fusion import Fusion, Linked, fusion_of


class Batches(NamedTuple):
    """The plan for groups of some lengths."""

    lengths: range
    plan: engine.BatchPlan
    planner: Planner
    fusion: Fusion
    linked: Linked
    seconds_per_element: float


class Ragged:
    def __init__(self, request: RaggedRequest) -> None:
        programs, runs, given, axis = self._whole = request
        self._programs, self._runs, self._axis, self._roles = programs, runs, axis, request.roles
        shapes = map(request.shape_of, self._roles)
        pairs = zip(given, shapes, strict=True)
        self._arrays = arrays = [a if own in (None, a.shape) else np.broadcast_to(a, own or ()) for a, own in pairs]
        self._layout = layout = Layout(arrays[0], (axis,), False)
        self._tuning, self._machine = tuning.TUNING.batching, this_machine()
        self._windows = batches.windows_of(
            int(runs.offsets[-1]), runs.group_count, max(layout.row_count, 1), layout.rows_are_adjacent, self._tuning
        )
        self._batched = bisect_right(runs.lengths, self._longest_in_a_batch())
        forms = zip(self._roles, arrays, strict=True)
        forms_in_batch = (each.dtype if role in batches.WITH_ROWS else batches.outline(each) for role, each in forms)
        self._plans: dict[Program, Recent[Any, Batches]] = {}
        self._key = ("batches", layout.rows_are_adjacent, self._machine.lanes, self._tuning, *forms_in_batch)

    def run(self, plan_alone: Callable[[Request], Plan]) -> list[np.ndarray]:
        results = [engine.new_array(*each) for each in self._whole.results()]
        if not self._layout.row_count:
            return results
        self._run_batches(results)
        runs, lead = self._runs, (slice(None),) * self._axis
        if self._batched < len(runs.lengths):
            for group in np.flatnonzero(np.diff(runs.offsets) >= runs.lengths[self._batched]).tolist():
                self._run_alone(group, results, plan_alone)
        for result, shape in zip(results, self._programs.shapes, strict=True):
            if shape is None and runs.offsets[-1] < self._layout.length:
                result[(*lead, runs.columns(runs.group_count, None))] = blank(result.dtype)
        return results

    def requests(self) -> list[Request]:
        """A batch of each class of lengths."""
        lengths = {octave(length): length for length in self._runs.lengths or self._programs.shortest if length}
        return [self._request(length, length) for length in lengths.values() or self._programs.shortest]

    def _longest_in_a_batch(self) -> int:
        """A longer group would outgrow the scratch, or leave other threads with nothing to do."""
        rows, threads = self._windows.rows, self._machine.threads
        longest = self._tuning.longest_in_scratch // min(rows, self._tuning.few_rows)
        share = int(self._runs.offsets[-1]) * self._layout.row_count // (self._tuning.shares_per_thread * threads)
        return longest if threads == 1 else min(longest, max(share, self._tuning.least_alone) // rows)

    def _run_batches(self, results: list[np.ndarray]) -> None:
        used, axis = list(self._batches_in_use()), self._axis
        if not used:
            return
        slots = [slot for slot, role in enumerate(self._roles) if role in batches.WITH_ROWS]
        arrays = [self._arrays[slot] for slot in slots] + results
        shapes = [None if self._roles[slot] is Role.ELEMENT else () for slot in slots] + [*self._programs.shapes]
        packings, row_strides = [], []
        for array, own in zip(arrays, shapes, strict=True):
            strides = [stride if size > 1 else 0 for size, stride in zip(array.shape, array.strides, strict=True)]
            column_stride = strides[axis] if own is None else strides.pop(axis + 1) if own else 0
            packings.append((array, strides[axis], column_stride, -1 if own is None else math.prod(own)))
            row_strides.append(strides)
        seconds, machine = sum(each for _, each in used), self._machine
        repaid = machine.threads if machine.forces_team else max(int(seconds / tuning.TUNING.thread_seconds), 1)
        plans, runs, started = [(each.plan, each.lengths[-1]) for each, _ in used], self._runs, time.perf_counter()
        dims, threads = self._row_dims(row_strides), min(machine.threads, repaid)
        slots_with_rows = np.array(slots, np.int64)
        engine.run_ragged(
            plans,
            self._windows,
            runs.offsets,
            runs.order,
            self._arrays,
            packings,
            slots_with_rows,
            dims,
            threads,
            seconds,
        )
        for each, own_seconds in used:
            if each.linked.meter:
                each.linked.meter.seconds_left -= (time.perf_counter() - started) * own_seconds / seconds

    def _row_dims(self, strides: list[list[int]]) -> np.ndarray:
        """The sizes of the axes that count rows, and each array's strides. Axes are merged where all arrays allow."""
        dims: list[list[int]] = []
        for axis in self._layout.row_axes:
            size, own = self._layout.shape[axis], [each[axis] for each in strides]
            if dims and dims[-1][1:] == [size * stride for stride in own]:
                size *= dims.pop()[0]
            dims += [[size, *own]] * (size > 1)
        return np.array(dims or [[1] + [0] * len(strides)], np.int64).T.copy()

    def _batches_in_use(self) -> Iterator[tuple[Batches, float]]:
        """Each with the seconds that its groups may take."""
        lengths, counts, first, served = self._runs.lengths, self._runs.counts, 0, self._programs.shortest
        while first < self._batched:
            length, stop = lengths[first], first + 1
            if program := self._programs.serving(length):
                found = self._batches(program, length)
                next_program = served[bisect_right(served, length) :][:1]
                stop = bisect_right(lengths, min([found.lengths.stop, *next_program]) - 1, first, self._batched)
                groups = sum(counts[first:stop])
                columns = sum(map(mul, lengths[first:stop], counts[first:stop])) + groups * self._tuning.group_columns
                seconds = columns * self._layout.row_count * found.seconds_per_element
                found.fusion.consider(found.planner.program, seconds)
                found = found if found.fusion.linked is found.linked else self._batches(program, length)
                yield found._replace(lengths=range(length, lengths[stop - 1] + 1)), seconds
            first = stop

    def _batches(self, program: Program, length: int) -> Batches:
        """For a class of lengths if one plan can serve that, and otherwise for this length alone."""
        longest = min(octave(length)[-1], program.lengths.longest) if length else 0
        longest = longest if longest in program.lengths else length
        if (known := self._plans.get(program)) is None:
            known = self._plans[program] = program.derive(self._key, lambda: Recent(self._tuning.most_plans))
        key = (longest, self._rows(longest))
        found = known.get(key)
        if found is None or found.fusion.linked is not found.linked:
            found = known.put(key, self._plan(program, longest, longest))
        if length not in found.lengths:
            found = known.get((*key, length))
            if found is None or found.fusion.linked is not found.linked:
                found = known.put((*key, length), self._plan(program, length, longest))
        return found

    def _rows(self, longest: int) -> int:
        return batches.batch_rows(longest, self._layout.row_count, self._layout.rows_are_adjacent, self._tuning)

    def _request(self, length: int, longest: int, program: Program | None = None) -> Request:
        program = program or self._programs.serving(length) or self._programs.programs[0]
        across = self._layout.rows_are_adjacent or longest <= self._tuning.longest_across
        return batches.batch_request(program, self._arrays, self._rows(longest), length, across)

    def _plan(self, program: Program, length: int, longest: int) -> Batches:
        request = self._request(length, longest, program)
        planner = Planner(request, self._machine._replace(threads=1, forces_team=False), tuning.TUNING)
        fusion = fusion_of(planner.program, planner.variant)
        linked, lengths, rows = fusion.linked, range(length, length + 1), request.layout.row_count
        if length == longest > 0 and (of_class := batches.tables_of_class(planner, linked.code, linked.address)):
            lengths, tables = of_class
        else:
            tables = [Tables(planner.problem, linked.code, planner.tiling(linked.code), linked.address, False)]
        plans = [engine.Plan(each, request, 0, 0, None, linked.batch) for each in tables]
        plan = engine.BatchPlan(lengths, plans[0], plans[-1], rows, *batches.places_in_batch(request))
        seconds = planner.seconds(linked.code) / (rows * max(length, 1)) + self._tuning.seconds_to_pack
        return Batches(lengths, plan, planner, fusion, linked, seconds)

    def _run_alone(self, group: int, results: list[np.ndarray], plan: Callable[[Request], Plan]) -> None:
        lead: Any = (slice(None),) * self._axis
        runs = self._runs
        columns, length = runs.columns(group, group + 1), int(runs.offsets[group + 1] - runs.offsets[group])

        def part(array: np.ndarray) -> np.ndarray:
            if runs.order is None:
                return array[(*lead, columns)]
            # A copy in the array's own order in memory, since that decides which way lanes run.
            copy = np.empty_like(array[(*lead, slice(length))])
            copy[...] = array[(*lead, columns)]
            return copy

        inputs = [
            part(array) if role is Role.ELEMENT else array[(*lead, group, ...)] if role is Role.PER_ROW else array
            for role, array in zip(self._roles, self._arrays, strict=True)
        ]
        places: list[Any] = [(*lead, columns) if own is None else (*lead, group, ...) for own in self._programs.shapes]
        outs = [
            None if own is None and runs.order is not None else result[place]
            for own, result, place in zip(self._programs.shapes, results, places, strict=True)
        ]
        program = self._programs.serving(length)
        assert program
        values = plan(make_request(program, inputs, (self._axis,), outs=outs)).run(inputs, outs)
        for result, place, out, value in zip(results, places, outs, values, strict=True):
            if out is None:
                result[place] = value
