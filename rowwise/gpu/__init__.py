"""The GPU target: CUDA C++ generated from the IR, compiled by NVRTC and launched through cuda.core.

Importing it touches neither cuda.core nor the driver.

    access, footprint, tiers    decide how a request is dealt out to threads
    addresses, states, lower    write the kernel
    plan                        puts those together; it needs no GPU
    nvrtc, device, launch       compile, load and launch a plan
    copied                      runs NumPy arrays
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..target.context import Context
from ..target.request import Request
from .access import full_width
from .copied import plan_copies, run
from .device import current_device, device_count, get_device
from .launch import Launch
from .tiers import H100

__all__ = [
    "compile_request",
    "describe",
    "explain",
    "run",
    "simd_width",
]


def explain(request: Request) -> Context:
    """How NumPy arrays would run on an H100."""
    return plan_copies(request, H100).context()


def compile_request(request: Request) -> None:
    device = current_device()
    with device.current():
        Launch(plan_copies(request, device.machine), device)


def simd_width(dtypes: Sequence[Any]) -> int:
    """The elements in a thread's vector, for a primary of the first dtype and other operands of the rest."""
    return full_width([np.dtype(dtype).itemsize for dtype in dtypes])


def describe() -> str:
    """The GPUs that can be used, or why there is none."""
    try:
        devices = [get_device(number) for number in range(device_count())]
    except Exception as error:
        return f"none: {error}"
    return "; ".join(f"{each.name} ({each.arch}, {each.machine.multiprocessors} multiprocessors)" for each in devices)
