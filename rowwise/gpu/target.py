"""The GPU, as a `Target` for NumPy arrays. Those that are on it already take `interop/cuda`'s way."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from ..target.context import Context
from ..target.ragged import RaggedRequest
from ..target.request import Request
from . import ragged
from .access import full_width
from .copied import Copying, plan_copies
from .device import current_device, device_count, get_device
from .tuning import H100


def plan(request: Request, in_place: bool = False) -> Copying:
    return Copying(request)


def explain(request: Request) -> Context:
    """How NumPy arrays would run on an H100."""
    return plan_copies(request, H100).context()


def compile(request: Request) -> None:
    Copying(request)


def run_ragged(request: RaggedRequest) -> list[np.ndarray]:
    return ragged.run_copied(request)


def explain_ragged(request: RaggedRequest) -> Context:
    return ragged.as_copied(request, H100)[0].context()


def compile_ragged(request: RaggedRequest) -> None:
    device = current_device()
    with device.current():
        ragged.as_copied(request, device.machine)[0].compile(device)


def simd_width(dtypes: Sequence[str]) -> int:
    return full_width([np.dtype(dtype).itemsize for dtype in dtypes])


def describe() -> str:
    try:
        devices = [get_device(number) for number in range(device_count())]
    except Exception as error:
        return f"none: {error}"
    return "; ".join(f"{each.name} ({each.arch}, {each.machine.multiprocessors} multiprocessors)" for each in devices)


def on_one_thread() -> AbstractContextManager[None]:
    return nullcontext()
