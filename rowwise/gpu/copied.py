"""NumPy arrays on the GPU: each is copied there, dense and in its own memory order, and the results are copied back."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import bad_call
from ..ir.program import Role
from ..target.layout import Dim, Operand, merge_dims
from ..target.request import Request
from .access import BY_VALUE, VECTOR_BYTES
from .device import current_device
from .launch import Launch, by_value, load
from .loops import round_limit
from .plan import Plan
from .planner import make_plan
from .tuning import Machine


def plan_copies(request: Request, machine: Machine) -> Plan:
    on_device = replace(request, inputs=tuple(map(_dense, request.inputs)), outputs=tuple(map(_dense, request.outputs)))
    inputs = [BY_VALUE if each.role is Role.SCALAR else VECTOR_BYTES for each in request.program.inputs]
    return make_plan(on_device, inputs + [VECTOR_BYTES] * len(request.outputs), machine)


class Copying:
    """A plan for the current device. It writes nothing to `outs` until the kernel has ended."""

    def __init__(self, request: Request) -> None:
        self._request, self._device = request, current_device()
        with self._device.current():
            plan = plan_copies(request, self._device.machine)
            self._launch = Launch(plan, load(plan, self._device), request.layout.row_count)

    def run(self, inputs: Sequence[np.ndarray], outs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        request, device, memory = self._request, self._device, self._device.memory
        results = [
            np.ndarray(shape, dtype, strides=strides) if out is None else out
            for (shape, strides, dtype), out in zip(request.results, outs, strict=True)
        ]
        with device.current(), device.aside() as stream, ExitStack() as freeing:
            memory.tidy(stream)
            arguments = []
            for array, operand, slot in zip(inputs, request.inputs, request.program.inputs, strict=False):
                if slot.role is Role.SCALAR:
                    arguments.append(by_value(array, slot.dtype))
                else:
                    elements = _elements(array, operand)
                    copy = memory.upload(np.ascontiguousarray(elements, elements.dtype.newbyteorder("=")))
                    arguments.append(int(freeing.enter_context(copy).handle))
            buffers = [freeing.enter_context(memory.allocate(result.nbytes, stream)) for result in results]
            launch_and_wait(self._launch, stream, arguments, [int(buffer.handle) for buffer in buffers])
            for result, operand, buffer in zip(results, request.outputs, buffers, strict=True):
                elements = _elements(result, operand)
                if elements.flags.c_contiguous and elements.dtype.isnative:
                    memory.download(buffer, elements)
                else:
                    dense = np.empty(elements.shape, elements.dtype.newbyteorder("="))
                    memory.download(buffer, dense)
                    elements[...] = dense
        return results


def launch_and_wait(launch: Launch, stream: int, inputs: Sequence[int | float], outputs: Sequence[int]) -> None:
    """Raises if a loop has not ended. The device's own stream orders the copies, so that is the one to give."""
    device, memory = launch.loaded.device, launch.loaded.device.memory
    if not launch.scratch_bytes:
        launch.run(stream, inputs, outputs, None)
        return
    with memory.allocate(launch.scratch_bytes, stream) as scratch:
        gave_up = np.zeros(int(launch.plan.has_limit), np.uint32)
        memory.write(scratch, gave_up)
        launch.run(stream, inputs, outputs, int(scratch.handle))
        memory.download(scratch, gave_up)
    if gave_up.any():
        rounds = round_limit(launch.plan.request.layout.length, device.machine.tuning)
        message = f"a row's loops had not ended after {rounds:,} rounds, the GPU's limit for rows this long"
        raise bad_call(RuntimeError, f"{message}: check the loop's condition, or use target='cpu', which has none")


def _in_memory_order(operand: Operand) -> list[tuple[int, Dim]]:
    """The dims that are not broadcast, with their positions among the rows' and columns', the outermost first."""
    dims = [(position, dim) for position, dim in enumerate(operand.rows + operand.columns) if dim.stride]
    return sorted(dims, key=lambda each: -abs(each[1].stride))


def _dense(operand: Operand) -> Operand:
    dims, stride = list(operand.rows + operand.columns), operand.dtype.itemsize
    for position, (size, _) in reversed(_in_memory_order(operand)):
        dims[position] = Dim(size, stride)
        stride *= size
    rows = len(operand.rows)
    return Operand(operand.dtype, merge_dims(dims[:rows]), merge_dims(dims[rows:]))


def _elements(array: np.ndarray, operand: Operand) -> np.ndarray:
    """A view of each element once, as unsigned words, whose C order is the order of `_dense(operand)`."""
    words = array.view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))
    dims = [dim for _, dim in _in_memory_order(operand)]
    return as_strided(words, [dim.size for dim in dims], [dim.stride for dim in dims]) if array.size else words
