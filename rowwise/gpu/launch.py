"""A plan, loaded on a device and ready to launch on any arrays of its geometry."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS
from ..ir.program import Program
from .device import LEGACY_STREAM, Device
from .plan import Plan


class Loaded(NamedTuple):
    """What a plan needs on a device, whatever the number of rows."""

    device: Device
    kernel: Any
    captured: list[int]  # The addresses of the arrays that the body captured.
    leases: list[Any]


def load(plan: Plan, device: Device) -> Loaded:
    """The device must be current."""
    if not plan.request.layout.row_count:
        return Loaded(device, None, [], [])
    kernel, buffers = device.kernel(plan.source), _captured(plan.request.program, device)
    return Loaded(device, kernel.held, [int(buffer.handle) for buffer in buffers], [kernel, *buffers])


class Launch:
    def __init__(self, plan: Plan, loaded: Loaded, rows: int) -> None:
        self.plan, self.loaded = plan, loaded
        core, (grids, self.scratch_bytes) = loaded.device.core, plan.launches(rows)
        self._launch, self._sizes = core.launch, (rows, *plan.sizes)
        self._configs = []
        for blocks, parts, is_cooperative in grids if rows else ():
            config = core.LaunchConfig((blocks, parts), None, plan.threads, plan.shared_bytes, is_cooperative)
            self._configs.append(config)

    def run(self, stream: int, inputs: Sequence[int | float], outputs: Sequence[int], scratch: int | None) -> None:
        """Takes addresses, and numbers from `by_value`. Every argument is 64 bits, as cuda.core passes these.

        The device must be current.
        """
        device, kernel, captured, leases = self.loaded
        if stream != LEGACY_STREAM and device.is_capturing(stream):
            device.memory.pin(leases)
        queue = device.stream(stream)
        for number, config in enumerate(self._configs):
            split = () if scratch is None else (scratch, number)
            self._launch(queue, config, kernel, *inputs, *captured, *outputs, *split, *self._sizes)


def by_value(number: Any, dtype: str) -> int | float:
    """A number on the host as a kernel takes it: a double, or the bits of a signed word."""
    if COMPUTE_DTYPE_OF[dtype] in FLOATS:
        return float(number)
    return (int(number) + 2**63) % 2**64 - 2**63


def _captured(program: Program, device: Device) -> list[Any]:
    def upload() -> list[Any]:
        dense = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in program.captured)
        return [device.memory.shared(device.memory.upload(array)) for array in dense]

    return program.derive(("captured on", device.number), upload)
