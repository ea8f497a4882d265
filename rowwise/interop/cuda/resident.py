"""Running a program on arrays that are already on a GPU: in place, on the caller's stream, and without waiting."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ... import ir
from ...calls.arguments import Argument, is_on_gpu
from ...calls.call import TracedCall
from ...errors import bad_call
from ...gpu.access import BY_VALUE, VECTOR_BYTES, alignment_of
from ...gpu.device import Device
from ...gpu.launch import Launch, by_value, load
from ...gpu.plan import Plan
from ...gpu.planner import make_plan
from ...ir.dtypes import COMPUTE_DTYPE_OF, storage_name
from ...ir.program import Input, Output, Program, Role
from ...recent import Recent
from ...target.overlap import check_writable, clobbers_input
from ...target.request import Request, Result
from .arrays import NO_STREAM, DeviceArray
from .libraries import Allocator, Library, library_of

# An input as a kernel takes it: in device memory, or one number on the host.
DeviceInput = DeviceArray | np.ndarray


class LibraryLaunch:
    """A launch, with the means to allocate its results and scratch through the caller's library."""

    def __init__(
        self, launch: Launch, results: Sequence[Result], library: Library, allocators: Sequence[Allocator] = ()
    ) -> None:
        self._launch, self._library, self.plan = launch, library, launch.plan
        device, size = launch.loaded.device, launch.scratch_bytes
        self._allocators = allocators or [library.allocator(result, device) for result in results]
        self._scratch = library.temporary_allocator(Result((size,), (1,), np.dtype(np.uint8)), device) if size else None

    def resizer(self) -> Callable[[int], "LibraryLaunch"]:
        """Gives it for other row counts. Those change only the first axis, which is the outermost of every result."""
        plan, loaded, library = self.plan, self._launch.loaded, self._library
        allocators = list(map(library.batch_allocator, plan.request.results))
        return lambda rows: LibraryLaunch(Launch(plan, loaded, rows), (), library, allocators)

    def run(self, primary: Any, stream: int, inputs: Sequence[int | float], outs: Sequence[int | None]) -> list[Any]:
        """The new arrays, with None where `outs` gives an address."""
        results, addresses = [], []
        for position, out in enumerate(outs):
            result, address = self._allocators[position](primary, stream) if out is None else (None, out)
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
        # A graph cannot wait for work outside itself, which its maker must have waited for already.
        self._waiting_stream = NO_STREAM if device.is_capturing(self.stream) else self.stream
        device.memory.tidy(self.stream)

    def view(self, array: Any) -> DeviceArray:
        if (number := library_of(array).device_of(array)) != self.device.number:
            message = f"the arrays of one call are on GPU {self.device.number} and GPU {number}"
            raise bad_call(ValueError, f"{message}: move them all to one device")
        view = self.library.view(array, self._waiting_stream)
        storage_name(view.dtype)
        size = view.dtype.itemsize
        if not view.dtype.isnative or view.address % size or any(stride % size for stride in view.strides):
            raise bad_call(ValueError, "a GPU array is byte-swapped or not aligned to its elements: pass a copy")
        if not isinstance(array, self.library.native):
            self.borrowed.append(view)
        return view

    def read(self, argument: Argument) -> DeviceInput:
        if isinstance(argument.value, DeviceArray):
            return argument.value
        if is_on_gpu(argument.value):  # A parameter's default.
            return self.view(argument.value)
        name, array = argument.name, argument.as_numpy()
        if array.ndim:
            message = f"{name!r} is on the CPU, but the primary is on GPU {self.device.number}"
            raise bad_call(ValueError, f"{message}: move it there, as rowwise copies nothing behind your back")
        return array

    def outs(self, outs: Sequence[Any]) -> list[DeviceArray | None]:
        if any(out is not None and not is_on_gpu(out) for out in outs):
            raise bad_call(TypeError, f"the primary is on GPU {self.device.number}, so out= takes arrays that are too")
        views = [None if out is None else self.view(out) for out in outs]
        check_writable([view.footprint() for view in views if view is not None])
        return views

    def plan(self, request: Request, inputs: Sequence[DeviceInput], outs: Sequence[DeviceArray | None]) -> Plan:
        captured = [VECTOR_BYTES] * len(request.program.captured)
        alignments = [*map(alignment, inputs), *captured, *map(alignment, outs)]
        return make_plan(request, alignments, self.device.machine)

    def launch(self, traced: TracedCall, outs: list[DeviceArray | None]) -> LibraryLaunch:
        program, _, inputs, axes, keepdims, _ = traced
        arrays = [None if each is None else (each.shape, each.strides, alignment(each)) for each in (*inputs, *outs)]
        key = (self.library, self.device, self.device.machine, axes, keepdims, *arrays, *(o and o.dtype for o in outs))
        known: Recent[Any, LibraryLaunch] = program.derive("gpu launches", lambda: Recent(64))
        if launch := known.get(key):
            return launch
        request = traced.request(outs)
        plan = self.plan(request, inputs, outs)
        loaded = Launch(plan, load(plan, self.device), request.layout.row_count)
        return known.put(key, LibraryLaunch(loaded, request.results, self.library))

    def run(self, traced: TracedCall, launch: LibraryLaunch, views: list[DeviceArray | None]) -> tuple[list[Any], bool]:
        """The new results, and whether `launch` alone made them. `views` are those of `out=`."""
        program, inputs = traced.program, traced.arrays
        footprints = [each.footprint() if isinstance(each, DeviceArray) else each for each in inputs if any(views)]
        targets = list(views)
        for position, view in enumerate(views):
            if view and clobbers_input(view.footprint(), position, launch.plan.request, footprints):
                targets[position] = self._temporary(view)
        direct = targets == views
        launched = launch if direct else self.launch(traced, targets)

        arguments = [
            each.address if isinstance(each, DeviceArray) else by_value(each, slot.dtype)
            for each, slot in zip(inputs, program.inputs, strict=False)
        ]
        addresses = [each.address if each else None for each in targets]
        results = launched.run(self.primary, self.stream, arguments, addresses)
        for out, view, target in zip(traced.outs, views, targets, strict=True):
            if view and target and target is not view:
                last_axis = tuple(range(len(view.shape)))[-1:]
                copy = TracedCall(_copy_program(storage_name(view.dtype)), [], [target], last_axis, False, [view])
                self.launch(copy, [view]).run(self.primary, self.stream, [target.address], [view.address])
            self.library.mark_written(out)
        if self.borrowed:
            self.device.memory.borrow(self.borrowed, self.stream)
        return results, direct

    def _temporary(self, like: DeviceArray) -> DeviceArray:
        size = like.dtype.itemsize
        strides = tuple(size * int(np.prod(like.shape[axis + 1 :])) for axis in range(len(like.shape)))
        result = Result(like.shape, strides, like.dtype)
        owner, address = self.library.temporary_allocator(result, self.device)(self.primary, self.stream)
        return DeviceArray(address, *result, self.device.number, owner)


def alignment(array: DeviceInput | None) -> int:
    if array is None:
        return VECTOR_BYTES
    return alignment_of(array.address) if isinstance(array, DeviceArray) else BY_VALUE


@cache
def _copy_program(dtype: str) -> Program:
    return Program((Input(Role.ELEMENT, dtype),), (Output(ir.Load(0, COMPUTE_DTYPE_OF[dtype]), dtype, True),))
