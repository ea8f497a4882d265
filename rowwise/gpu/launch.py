"""A plan, loaded on a device and ready to launch on any arrays of its geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS
from ..ir.program import Program
from .device import Device
from .plan import Plan


class Launch:
    """The device must be current, here and in `run`."""

    def __init__(self, plan: Plan, device: Device) -> None:
        core, threads = device.core, plan.variant.mapping.threads
        self.plan = plan
        self._launch = core.launch
        self._configs = [
            core.LaunchConfig(grid=grid, block=threads, shmem_size=plan.shared_bytes) for grid in plan.grids
        ]
        self._kernel = device.kernel(plan.kernel) if plan.grids else None
        self._captured = _captured(plan.request.program, device)
        self._stream = device.stream

    def run(self, stream: int, inputs: Sequence[int | float], outputs: Sequence[int], scratch: int | None) -> None:
        """Takes addresses, and numbers from `by_value`. Every argument is 64 bits, as cuda.core passes these."""
        queue, sizes = self._stream(stream), self.plan.sizes
        for number, config in enumerate(self._configs):
            split = () if scratch is None else (scratch, number)
            self._launch(queue, config, self._kernel, *inputs, *self._captured, *outputs, *split, *sizes)


def by_value(number: Any, dtype: str) -> int | float:
    """A number on the host as a kernel takes it: a double, or the bits of a signed word."""
    if COMPUTE_DTYPE_OF[dtype] in FLOATS:
        return float(number)
    return (int(number) + 2**63) % 2**64 - 2**63


def _captured(program: Program, device: Device) -> list[int]:
    def upload() -> list[int]:
        dense = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in program.captured)
        return [device.keep(array, program) for array in dense]

    return program.derive(("captured on", device.number), upload)
