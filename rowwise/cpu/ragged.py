"""Running a body on groups of columns: most of them in batches, and the very long ones each as a call of its own."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir.program import Role
from ..recent import Recent
from ..target import Plan
from ..target.layout import Layout, Strided
from ..target.ragged import MOST_PROGRAMS, RaggedRequest, Runs, blank
from ..target.request import Request, make_request
from . import engine, tuning
from .batch_plans import BatchPlans, InUse
from .planning import batches
from .planning.problem import this_machine

MOST_GEOMETRIES = 16  # That are kept for one program.


def ragged_for(request: RaggedRequest) -> "Ragged":
    programs, runs, arrays, axis = request
    if len(programs.programs) > MOST_PROGRAMS:
        return Ragged(request)
    geometry = [(each.shape, each.strides, each.dtype, each.flags.aligned) for each in arrays]
    totals = len(runs.offsets), runs.offsets.item(-1), runs.order is None
    key = (programs, axis, totals, this_machine(), tuning.TUNING.batching, *geometry)
    known: Recent[Any, Ragged] = programs.programs[-1].derive("ragged", lambda: Recent(MOST_GEOMETRIES))
    return known.get(key) or known.put(key, Ragged(request))


class Ragged:
    """What calls share whose groups differ only in where they start. It holds no array of theirs."""

    def __init__(self, request: RaggedRequest) -> None:
        programs, runs, _, axis = request
        self._programs, self._axis, self._roles = programs, axis, request.roles
        arrays = _broadcast_arrays(request)
        self._layout = layout = Layout(arrays[0], (axis,), False)
        self._tuning, self._machine = tuning.TUNING.batching, this_machine()
        columns = int(runs.offsets[-1])
        self._windows = batches.windows_of(
            columns, runs.group_count, max(layout.row_count, 1), layout.rows_are_adjacent, self._tuning
        )
        self._longest_batched = self._longest_in_a_batch(columns)
        self._has_ungrouped = columns < layout.length
        ragged = (each for role, each in zip(self._roles, arrays, strict=True) if role is Role.ELEMENT)
        is_contiguous = all(each.strides[axis] == each.itemsize and each.flags.aligned for each in ragged)
        self._results = request.results()
        of_elements = (each for each, own in zip(self._results, programs.shapes, strict=True) if own is None)
        is_contiguous &= all(each.strides[axis] == each.dtype.itemsize for each in of_elements)
        may_run_in_place = is_contiguous and runs.order is None and self._windows.rows == 1
        self.plans = BatchPlans(programs, self._roles, arrays, layout, may_run_in_place)
        self._packing = self._packing_of(arrays)

    def run(self, request: RaggedRequest, plan_alone: Callable[[Request], Plan]) -> list[np.ndarray]:
        results, runs = [engine.new_array(*each) for each in self._results], request.runs
        if not self._layout.row_count:
            return results
        batched = bisect_right(runs.lengths, self._longest_batched)
        if used := self.plans.in_use(runs, batched):
            self._run_batches(request, used, results)
        if batched < len(runs.lengths):
            arrays = _broadcast_arrays(request)
            for group in np.flatnonzero(np.diff(runs.offsets) >= runs.lengths[batched]).tolist():
                self._run_alone(runs, group, arrays, results, plan_alone)
        for result, shape in zip(results, self._programs.shapes, strict=True) if self._has_ungrouped else ():
            if shape is None:
                result[(*(slice(None),) * self._axis, runs.columns(runs.group_count, None))] = blank(result.dtype)
        return results

    def _longest_in_a_batch(self, columns: int) -> int:
        """A longer group would outgrow the scratch, or leave other threads with nothing to do."""
        rows, threads = self._windows.rows, self._machine.threads
        longest = self._tuning.longest_in_scratch // min(rows, self._tuning.few_rows)
        share = columns * self._layout.row_count // (self._tuning.shares_per_thread * threads)
        return longest if threads == 1 else min(longest, max(share, self._tuning.least_alone) // rows)

    def _packing_of(self, arguments: list[np.ndarray]) -> tuple[list[tuple[int, int, int]], np.ndarray, np.ndarray]:
        """How the arrays that have rows lie, which arguments they are, and their dims: see `engine.run_ragged`."""
        axis, slots = self._axis, [slot for slot, role in enumerate(self._roles) if role in batches.WITH_ROWS]
        arrays: list[Strided] = [*(arguments[slot] for slot in slots), *self._results]
        shapes = [None if self._roles[slot] is Role.ELEMENT else () for slot in slots] + [*self._programs.shapes]
        packings, row_strides = [], []
        for array, own in zip(arrays, shapes, strict=True):
            strides = [stride if size > 1 else 0 for size, stride in zip(array.shape, array.strides, strict=True)]
            column_stride = strides[axis] if own is None else strides.pop(axis + 1) if own else 0
            packings.append((strides[axis], column_stride, -1 if own is None else math.prod(own)))
            row_strides.append(strides)
        return packings, np.array(slots, np.int64), self._row_dims(row_strides)

    def _run_batches(self, request: RaggedRequest, used: list[InUse], results: list[np.ndarray]) -> None:
        plans, in_place, seconds, machine = [], range(0), 0.0, self._machine
        for plan, lengths, own_seconds, is_in_place in used:
            plans.append((plan, lengths[-1]))
            seconds += own_seconds
            if is_in_place:
                in_place = lengths
        repaid = machine.threads if machine.forces_team else max(int(seconds / tuning.TUNING.thread_seconds), 1)
        engine.run_ragged(
            plans,
            in_place,
            self._windows,
            request.runs.offsets,
            request.runs.order,
            list(request.arrays),
            results,
            *self._packing,
            min(machine.threads, repaid),
            seconds,
        )

    def _row_dims(self, strides: list[list[int]]) -> np.ndarray:
        """The sizes of the axes that count rows, and each array's strides. Axes are merged where all arrays allow."""
        dims: list[list[int]] = []
        for axis in self._layout.row_axes:
            size, own = self._layout.shape[axis], [each[axis] for each in strides]
            if dims and dims[-1][1:] == [size * stride for stride in own]:
                size *= dims.pop()[0]
            dims += [[size, *own]] * (size > 1)
        return np.array(dims or [[1] + [0] * len(strides)], np.int64).T.copy()

    def _run_alone(
        self,
        runs: Runs,
        group: int,
        arrays: list[np.ndarray],
        results: list[np.ndarray],
        plan: Callable[[Request], Plan],
    ) -> None:
        lead: Any = (slice(None),) * self._axis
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
            for role, array in zip(self._roles, arrays, strict=True)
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


def _broadcast_arrays(request: RaggedRequest) -> list[np.ndarray]:
    pairs = zip(request.arrays, map(request.shape_of, request.roles), strict=True)
    return [array if own in (None, array.shape) else np.broadcast_to(array, own or ()) for array, own in pairs]
