"""NumPy arrays on the GPU: each is copied there, dense and in its own memory order, and the results are copied back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..ir.program import Role
from ..target.layout import Dim, Operand, merge_dims
from ..target.request import Request
from .access import BY_VALUE, VECTOR_BYTES
from .device import LEGACY_STREAM, current_device
from .launch import Launch, by_value
from .plan import Plan, make_plan
from .tiers import Machine


def plan_copies(request: Request, machine: Machine) -> Plan:
    on_device = replace(request, inputs=tuple(map(_dense, request.inputs)), outputs=tuple(map(_dense, request.outputs)))
    inputs = [BY_VALUE if each.role is Role.SCALAR else VECTOR_BYTES for each in request.program.inputs]
    return make_plan(on_device, inputs + [VECTOR_BYTES] * len(request.outputs), machine)


class Copying:
    """A plan for the current device. It writes nothing to `outs` until the kernel has ended."""

    def __init__(self, request: Request) -> None:
        self._request, self._device = request, current_device()
        with self._device.current():
            self._launch = Launch(plan_copies(request, self._device.machine), self._device)

    def run(self, inputs: Sequence[np.ndarray], outs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        request, device, plan = self._request, self._device, self._launch.plan
        results = [
            np.ndarray(shape, dtype, strides=strides) if out is None else out
            for (shape, strides, dtype), out in zip(request.results, outs, strict=True)
        ]
        with device.current():
            copies, arguments = [], []
            for array, operand, slot in zip(inputs, request.inputs, request.program.inputs, strict=False):
                if slot.role is Role.SCALAR:
                    arguments.append(by_value(array, slot.dtype))
                else:
                    elements = _elements(array, operand)
                    copies.append(device.upload(np.ascontiguousarray(elements, elements.dtype.newbyteorder("="))))
                    arguments.append(int(copies[-1].handle))
            buffers = [device.allocate(result.nbytes, LEGACY_STREAM) for result in results]
            scratch = device.allocate(plan.scratch_bytes, LEGACY_STREAM) if plan.scratch_bytes else None
            addresses = [int(buffer.handle) for buffer in buffers]
            self._launch.run(LEGACY_STREAM, arguments, addresses, None if scratch is None else int(scratch.handle))
            for result, operand, buffer in zip(results, request.outputs, buffers, strict=True):
                elements = _elements(result, operand)
                if elements.flags.c_contiguous and elements.dtype.isnative:
                    device.download(buffer, elements)
                else:
                    dense = np.empty(elements.shape, elements.dtype.newbyteorder("="))
                    device.download(buffer, dense)
                    elements[...] = dense
        return results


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
