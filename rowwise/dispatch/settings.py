"""What a program can ask, and set, about the machine that its kernels run on."""

import operator
from typing import Any

import numpy as np

from ..ir.dtypes import storage_name

MOST_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Has CPU calls use up to `n` threads. Results do not depend on it."""
    from ..cpu import engine

    if not 1 <= operator.index(n) <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {n}")
    engine.choose_threads(n)


def get_num_threads() -> int:
    """The threads that a large CPU call would use now."""
    from ..cpu import engine

    return engine.offered_threads()


def pick_simd_width(*dtypes: Any, target: str = "cpu") -> int:
    """The lanes that a target computes at once for arrays of these dtypes."""
    from ..calls.targets import target_named

    if not dtypes:
        raise TypeError("pick_simd_width needs at least one dtype")
    return target_named(target).simd_width([storage_name(np.dtype(dtype)) for dtype in dtypes])
