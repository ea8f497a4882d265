"""Running a program on arrays that are already on a GPU: in place, on the caller's stream, and without waiting."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from ... import ir
from ...calls import host
from ...calls.arguments import is_on_gpu
from ...errors import bad_call
from ...gpu.access import BY_VALUE, VECTOR_BYTES, alignment_of
from ...gpu.device import Device
from ...gpu.launch import Launch, by_value
from ...gpu.plan import Plan, make_plan
from ...ir.dtypes import COMPUTE_DTYPE_OF, storage_name
from ...ir.program import Input, Output, Program, Role
from ...recent import Recent
from ...target.request import Request, Result, make_request
from .arrays import DeviceArray
from .libraries import Library, library_of

# An input as a kernel takes it: in device memory, or one number on the host.
Operand = DeviceArray | np.ndarray


class Bound:
    """A launch, with the means to allocate its results and scratch through the caller's library."""

    def __init__(self, plan: Plan, device: Device, library: Library) -> None:
        self.request = plan.request
        self._launch = Launch(plan, device)
        self._allocators = [library.allocator(result, device) for result in plan.request.results]
        scratch = Result((plan.scratch_bytes,), (1,), np.dtype(np.uint8))
        self._scratch = library.allocator(scratch, device) if plan.scratch_bytes else None

    def run(self, primary: Any, stream: int, inputs: Sequence[int | float], outs: Sequence[int | None]) -> list[Any]:
        """The new arrays, with None where `outs` gives an address."""
        results, addresses = [], []
        for allocate, out in zip(self._allocators, outs, strict=True):
            result, address = allocate(primary, stream) if out is None else (None, out)
            results.append(result)
            addresses.append(address)
        # The scratch is freed as this returns, which every allocator here orders after the stream's work.
        _scratch, scratch_address = self._scratch(primary, stream) if self._scratch else (None, None)
        self._launch.run(stream, inputs, addresses, scratch_address)
        return results


class Site:
    """Where a call runs: the primary's library, device and stream. The device must be current while it is used."""

    def __init__(self, primary: Any, device: Device) -> None:
        self.primary, self.device, self.library = primary, device, library_of(primary)
        self.stream = self.library.stream(primary, device.number)
        self.borrowed: list[DeviceArray] = []  # The views of arrays that the library does not order by itself.

    def view(self, array: Any) -> DeviceArray:
        if (number := library_of(array).device_of(array)) != self.device.number:
            message = f"the arrays of one call are on GPU {self.device.number} and GPU {number}"
            raise bad_call(ValueError, f"{message}: move them all to one device")
        view = self.library.view(array, self.stream)
        storage_name(view.dtype)
        size = view.dtype.itemsize
        if not view.dtype.isnative or view.address % size or any(stride % size for stride in view.strides):
            raise bad_call(ValueError, "a GPU array is byte-swapped or not aligned to its elements: pass a copy")
        if not isinstance(array, self.library.native):
            self.borrowed.append(view)
        return view

    def operand(self, value: Any, name: str) -> Operand:
        if isinstance(value, DeviceArray):
            return value
        if is_on_gpu(value):
            return self.view(value)
        array = host.as_numpy(value, name)
        if array.ndim:
            message = f"{name!r} is on the CPU, but the primary is on GPU {self.device.number}"
            raise bad_call(ValueError, f"{message}: move it there, as rowwise copies nothing behind your back")
        return array

    def outs(self, outs: Sequence[Any]) -> list[DeviceArray | None]:
        if any(out is not None and not is_on_gpu(out) for out in outs):
            raise bad_call(TypeError, f"the primary is on GPU {self.device.number}, so out= takes arrays that are too")
        views = [None if out is None else self.view(out) for out in outs]
        given = [view for view in views if view is not None]
        if not all(view.writable for view in given):
            raise bad_call(ValueError, "out= is read-only")
        if any(host.overlap(first.footprint(), second.footprint()) for first, second in combinations(given, 2)):
            raise bad_call(ValueError, "two arrays of out= overlap: give each output memory of its own")
        return views

    def plan(self, request: Request, inputs: Sequence[Operand], outs: Sequence[DeviceArray | None]) -> Plan:
        captured = [VECTOR_BYTES] * len(request.program.captured)
        alignments = [*map(_alignment, inputs), *captured, *map(_alignment, outs)]
        return make_plan(request, alignments, self.device.machine)

    def bind(
        self,
        program: Program,
        inputs: Sequence[Operand],
        axes: tuple[int, ...],
        keepdims: bool,
        outs: Sequence[DeviceArray | None],
    ) -> Bound:
        arrays = [None if each is None else (each.shape, each.strides, _alignment(each)) for each in (*inputs, *outs)]
        key = (self.library, self.device, self.device.machine, axes, keepdims, *arrays, *(o and o.dtype for o in outs))
        known: Recent[Any, Bound] = program.derive("gpu launches", lambda: Recent(64))
        bound = known.get(key)
        if bound is None:
            plan = self.plan(make_request(program, inputs, axes, keepdims, outs), inputs, outs)
            bound = known.put(key, Bound(plan, self.device, self.library))
        return bound

    def run(
        self,
        program: Program,
        inputs: Sequence[Operand],
        axes: tuple[int, ...],
        keepdims: bool,
        outs: Sequence[Any],
    ) -> tuple[list[Any], Bound | None]:
        """The results, and the launch if that one alone made them."""
        views = self.outs(outs)
        bound = self.bind(program, inputs, axes, keepdims, views)
        footprints = [each.footprint() if isinstance(each, DeviceArray) else each for each in inputs if any(views)]
        targets = list(views)
        for position, view in enumerate(views):
            if view and host.clobbers_input(view.footprint(), position, bound.request, footprints):
                targets[position] = self._temporary(view)
        direct = targets == views
        launched = bound if direct else self.bind(program, inputs, axes, keepdims, targets)

        arguments = [
            each.address if isinstance(each, DeviceArray) else by_value(each, slot.dtype)
            for each, slot in zip(inputs, program.inputs, strict=False)
        ]
        addresses = [each.address if each else None for each in targets]
        results = launched.run(self.primary, self.stream, arguments, addresses)
        for position, (view, target) in enumerate(zip(views, targets, strict=True)):
            if view is None or target is None:
                results[position] = self.library.returned(results[position], self.primary)
                continue
            if target is not view:
                last_axis = tuple(range(len(view.shape)))[-1:]
                copy = self.bind(_copy_program(storage_name(view.dtype)), [target], last_axis, False, [view])
                copy.run(self.primary, self.stream, [target.address], [view.address])
            results[position] = outs[position]
            self.library.mark_written(outs[position])
        self.library.hold(self.borrowed, self.device.stream(self.stream))
        return results, bound if direct else None

    def _temporary(self, like: DeviceArray) -> DeviceArray:
        size = like.dtype.itemsize
        strides = tuple(size * int(np.prod(like.shape[axis + 1 :])) for axis in range(len(like.shape)))
        result = Result(like.shape, strides, like.dtype)
        owner, address = self.library.allocator(result, self.device)(self.primary, self.stream)
        return DeviceArray(address, *result, self.device.number, owner)


def _alignment(array: Operand | None) -> int:
    if array is None:
        return VECTOR_BYTES
    return alignment_of(array.address) if isinstance(array, DeviceArray) else BY_VALUE


@cache
def _copy_program(dtype: str) -> Program:
    return Program((Input(Role.ELEMENT, dtype),), (Output(ir.Load(0, COMPUTE_DTYPE_OF[dtype]), dtype, True),))
