"""Groups of columns on the GPU. Those within a factor of two in length share a launch, and so a size of team."""

import copy
import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import ir
from ..ir.dtypes import COMPUTE_DTYPE_OF
from ..ir.extent import Expression
from ..ir.program import Output, Program, Role
from ..recent import Recent
from ..target.context import Context
from ..target.layout import Dim, Layout, Operand, Strided, merge_dims
from ..target.ragged import RaggedRequest
from ..target.request import Request, Result, without_tables
from .access import BY_VALUE, VECTOR_BYTES
from .copied import launch_and_wait
from .device import Device, current_device
from .launch import Launch, by_value, load
from .planner import unchecked
from .states import blank
from .strips.ragged import Grouping, RaggedPlan
from .tuning import Machine


class Part(NamedTuple):
    """One launch."""

    plan: RaggedPlan
    members: range  # Of the table of groups.
    outputs: Sequence[int]


class RaggedLaunches:
    """`alignments` are those of the arguments. A value has `BY_VALUE`."""

    def __init__(self, request: RaggedRequest, alignments: Sequence[int], machine: Machine) -> None:
        self._request, self._alignments, self._machine = request, alignments, machine
        self._layout, self.results = Layout(request.arrays[0], (request.axis,), False), request.results()
        programs, runs = request.programs, request.runs
        self.parts: list[Part] = []
        first, done, every, tops = 0, 0, range(len(self.results)), []
        while first < len(runs.lengths):
            program, stop = programs.serving(runs.lengths[first]), first + 1
            if program:
                longest = self._longest_with(program, runs.lengths[first])
                stop = bisect_right(runs.lengths, longest)
                self._add(program, longest, range(done, done + sum(runs.counts[first:stop])), every)
            tops.append(runs.lengths[stop - 1])
            first, done = stop, done + sum(runs.counts[first:stop])
        members = np.argsort(np.searchsorted(tops, np.diff(runs.offsets)).astype(np.uint32), kind="stable")

        # The columns that are in no group make one more, which a program of constants fills.
        ragged = [position for position, own in enumerate(programs.shapes) if own is None]
        if ragged and (missing := self._layout.length - int(runs.offsets[-1])):
            self._add(_blanks(programs.programs[0], tuple(ragged)), missing, range(done, done + 1), ragged)
        order = [] if runs.order is None else [runs.order]
        self._tables = np.concatenate([members, [done], runs.offsets, [self._layout.length], *order], dtype=np.int64)

    def context(self) -> Context:
        parts = [each for each in self.parts if each.members.start < self._request.runs.group_count]
        programs = self._request.programs
        plan = (
            parts[-1].plan
            if parts
            else self._plan(programs.programs[0], programs.shortest[0], 1, range(len(self.results)))
        )
        context = plan.context()
        return replace(context, axis=self._request.axis, notes=(*context.notes, self._request.note))

    def compile(self, device: Device) -> None:
        for part in self.parts:
            load(part.plan, device)

    def run(
        self, device: Device, stream: int, inputs: Sequence[int | float], outputs: Sequence[int], waits: bool
    ) -> None:
        """The device must be current. If it `waits`, a loop that does not end raises."""
        if not self.parts:
            return
        memory, others, count = device.memory, self._layout.row_count, self._request.runs.group_count
        tables = memory.upload(self._tables)
        lease, start = memory.shared(tables), int(tables.handle)
        for plan, members, positions in self.parts:
            own = copy.copy(plan)
            own.sizes += (start + 8 * members.start, start + 8 * (count + 1), start + 8 * (2 * count + 3), others)
            launch, addresses = (
                Launch(own, load(plan, device), len(members) * others),
                [outputs[at] for at in positions],
            )
            if waits:
                launch_and_wait(launch, stream, inputs, addresses)
            elif launch.scratch_bytes:
                with memory.allocate(launch.scratch_bytes, stream) as scratch:
                    launch.run(stream, inputs, addresses, int(scratch.handle))
            else:
                launch.run(stream, inputs, addresses, None)
        del lease  # The tables are freed once all that is queued by now has run.

    def _longest_with(self, program: Program, length: int) -> int:
        """Strips are made for the longest group of a launch, so none may be longer for a shorter one."""
        served = self._request.programs.shortest
        longest = min(1 << max(length - 1, 0).bit_length(), program.lengths.longest)
        longest = min([longest, *(each - 1 for each in served[bisect_right(served, length) :][:1])])
        return longest if length and program.derive("grows with the length", lambda: _grows(program)) else length

    def _add(self, program: Program, longest: int, members: range, outputs: Sequence[int]) -> None:
        if rows := len(members) * self._layout.row_count:
            self.parts.append(
                Part(self._plan(program, longest, 1 << (rows - 1).bit_length(), outputs), members, outputs)
            )

    def _plan(self, program: Program, longest: int, rows: int, positions: Sequence[int]) -> RaggedPlan:
        request, shapes = self._request, self._request.programs.shapes
        layout = Layout(Result((rows, longest), (0, 0), request.arrays[0].dtype), (1,), False)
        inputs = [
            self._operand(array, None if role is Role.ELEMENT else ())
            if request.shape_of(role)
            else layout.table(array)
            for role, array in zip(request.roles, request.arrays, strict=True)
        ]
        inputs += map(layout.table, program.captured)
        outputs = [self._operand(self.results[at], shapes[at]) for at in positions]
        flags = [each.role is Role.ELEMENT for each in program.inputs] + [shapes[at] is None for at in positions]
        grouping = Grouping(tuple(flags), request.runs.order is not None)
        alignments = [*self._alignments, *[VECTOR_BYTES] * (len(program.captured) + len(outputs))]

        known: Recent[Any, RaggedPlan] = program.derive("gpu ragged plans", lambda: Recent(128))
        key = (rows, longest, grouping, self._machine, *inputs, *outputs, *alignments)
        if plan := known.get(key):
            return plan
        own = Request(without_tables(program), layout, tuple(inputs), tuple(outputs), ())
        plan = RaggedPlan(own, unchecked(own.program), alignments, self._machine)
        plan.grouping = grouping
        return known.put(key, plan)

    def _operand(self, array: Strided, own: tuple[int, ...] | None) -> Operand:
        """`own` is None if its columns are the grouped axis. The size of an outermost dim is never used."""
        strides = [stride if size > 1 else 0 for size, stride in zip(array.shape, array.strides, strict=True)]
        axis, layout = self._request.axis, self._layout
        columns = Dim(2, strides[axis]) if own is None else Dim(math.prod(own), strides.pop(axis + 1) if own else 0)
        groups = Dim(2, 0 if own is None else strides[axis])
        rows = merge_dims([groups, *(Dim(layout.shape[each], strides[each]) for each in layout.row_axes)])
        return Operand(array.dtype, rows, (columns,))


def _grows(program: Program) -> bool:
    nodes = ir.walk(program.roots)
    extents = [getattr(node, name, 0) for node in nodes for name in ("extent", "size")]
    extents += [extent for node in nodes if isinstance(node, ir.Loop) for extent in node.extents]

    def rises(extent: Any) -> bool:
        terms = extent.terms if isinstance(extent, Expression) else ()
        return all(times > 0 and (term is None or rises(term.dividend)) for term, times in terms)

    return all(map(rises, extents)) and not program.lengths.others


def _blanks(program: Program, positions: tuple[int, ...]) -> Program:
    dtypes = (program.outputs[at].dtype for at in positions)
    outputs = tuple(Output(blank(COMPUTE_DTYPE_OF[dtype]), dtype, True) for dtype in dtypes)
    return program.derive(("blanks", positions), lambda: Program(program.inputs[: program.argument_count], outputs))


def as_copied(request: RaggedRequest, machine: Machine) -> tuple[RaggedLaunches, list[np.ndarray]]:
    """For NumPy arrays, and the dense copies of those that go to the device."""
    dense = [np.asarray(each, each.dtype.newbyteorder("="), order="C") for each in request.arrays]
    alignments = [BY_VALUE if role is Role.SCALAR else VECTOR_BYTES for role in request.roles]
    return RaggedLaunches(request._replace(arrays=dense), alignments, machine), dense


def run_copied(request: RaggedRequest) -> list[np.ndarray]:
    device = current_device()
    (launches, dense), memory = as_copied(request, device.machine), device.memory
    results = [np.empty(shape, dtype) for shape, _, dtype in launches.results]
    with device.current(), device.aside() as stream, ExitStack() as freeing:
        memory.tidy(stream)
        inputs = [
            by_value(array, slot.dtype)
            if slot.role is Role.SCALAR
            else int(freeing.enter_context(memory.upload(array.view(f"u{array.itemsize}"))).handle)
            for array, slot in zip(dense, request.programs.programs[0].inputs, strict=False)
        ]
        buffers = [freeing.enter_context(memory.allocate(result.nbytes, stream)) for result in results]
        launches.run(device, stream, inputs, [int(buffer.handle) for buffer in buffers], waits=True)
        for result, buffer in zip(results, buffers, strict=True):
            memory.download(buffer, result.view(f"u{result.itemsize}"))
    return results
