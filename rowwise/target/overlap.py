"""Whether the arrays of one call share memory in a way that matters."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..errors import bad_call
from ..ir.extent import PRIMARY
from ..ir.program import Role
from .request import Request

# How long NumPy may search for a shared element before two arrays are taken to overlap.
OVERLAP_WORK = 100_000


def check_writable(outs: Sequence[np.ndarray]) -> None:
    if not all(out.flags.writeable for out in outs):
        raise bad_call(ValueError, "out= is read-only")
    if any(_overlap(first, second) for first, second in combinations(outs, 2)):
        raise bad_call(ValueError, "two arrays of out= overlap: give each output memory of its own")


def clobbers_input(out: np.ndarray, position: int, request: Request, inputs: Sequence[np.ndarray]) -> bool:
    """Whether storing straight into `out` could change an input before it is read."""
    program, output = request.program, request.program.outputs[position]
    for slot, array in enumerate(inputs):
        replaces_each_element = (
            output.per_element
            and output.extent == PRIMARY  # A phase of another extent comes earlier, even if it is as long.
            and program.inputs[slot].role is Role.ELEMENT
            and slot not in program.slots_read_elsewhere
            and (array.ctypes.data, array.itemsize) == (out.ctypes.data, out.itemsize)
            and request.inputs[slot][1:] == request.outputs[position][1:]
        )
        if not replaces_each_element and _overlap(out, array):
            return True
    return False


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return np.may_share_memory(first, second, max_work=OVERLAP_WORK)  # type: ignore[arg-type]
