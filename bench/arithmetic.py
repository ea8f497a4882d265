"""The other hardware bound: what the arithmetic alone takes, beside the memory limit of as many elements."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rowwise as rw

from .cases import Case
from .contenders import limit
from .contenders.with_rowwise import fused
from .tables import Verdict
from .timing import format_seconds, seconds_in_turns

BODIES = {"sum(exp(x))": lambda x: np.sum(np.exp(x)), "var(x)": lambda x: np.var(x)}


def arithmetic_alone() -> Iterator[Verdict]:
    """Every row is the same 8 KB, so after the first nothing is read from beyond the first-level cache."""
    for dtype in ("float32", "float64"):
        length = 8192 // np.dtype(dtype).itemsize
        case = Case("sum", (8000, length), dtype)
        rows = np.broadcast_to(np.linspace(-3, 0, length, dtype=dtype), case.shape)
        for name, body in BODIES.items():
            call = fused(partial(rw.kernel(body), rows))
            arithmetic, reading = seconds_in_turns(call, limit.prepare(case))
            ratio = arithmetic / reading
            measured = f"{ratio:.2f} ({format_seconds(arithmetic)} against {format_seconds(reading)})"
            yield Verdict(f"Arithmetic alone over reading 64 MB: {dtype} {name}", measured, "1.5 or less", ratio <= 1.5)
