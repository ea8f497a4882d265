"""Running a body on groups of columns: most of them in batches, and the very long ones each as a call of its own."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir.program import Role
from ..target import Plan
from ..target.layout import Layout
from ..target.ragged import RaggedRequest, blank
from ..target.request import Request, make_request
from . import engine, tuning
from .batch_plans import BatchPlans
from .planning import batches
from .planning.problem import this_machine


class Ragged:
    def __init__(self, request: RaggedRequest) -> None:
        programs, runs, given, axis = request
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
        ragged = (each for role, each in zip(self._roles, arrays, strict=True) if role is Role.ELEMENT)
        is_contiguous = all(each.strides[axis] == each.itemsize and each.flags.aligned for each in ragged)
        self._results = request.results()
        of_elements = (each for each, own in zip(self._results, programs.shapes, strict=True) if own is None)
        is_contiguous &= all(each.strides[axis] == each.dtype.itemsize for each in of_elements)
        may_run_in_place = is_contiguous and runs.order is None and self._windows.rows == 1
        self.plans = BatchPlans(request._replace(arrays=arrays), layout, may_run_in_place)

    def run(self, plan_alone: Callable[[Request], Plan]) -> list[np.ndarray]:
        results = [engine.new_array(*each) for each in self._results]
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

    def _longest_in_a_batch(self) -> int:
        """A longer group would outgrow the scratch, or leave other threads with nothing to do."""
        rows, threads = self._windows.rows, self._machine.threads
        longest = self._tuning.longest_in_scratch // min(rows, self._tuning.few_rows)
        share = int(self._runs.offsets[-1]) * self._layout.row_count // (self._tuning.shares_per_thread * threads)
        return longest if threads == 1 else min(longest, max(share, self._tuning.least_alone) // rows)

    def _run_batches(self, results: list[np.ndarray]) -> None:
        used, axis = list(self.plans.in_use(self._batched)), self._axis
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
        seconds, machine = sum(each.seconds for each in used), self._machine
        repaid = machine.threads if machine.forces_team else max(int(seconds / tuning.TUNING.thread_seconds), 1)
        engine.run_ragged(
            [(each.kept.plan, each.lengths[-1]) for each in used if each.kept.plan],
            next((each.lengths for each in used if each.is_in_place), range(0)),
            self._windows,
            self._runs.offsets,
            self._runs.order,
            self._arrays,
            packings,
            np.array(slots, np.int64),
            self._row_dims(row_strides),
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
