"""A function of one row, compiled by numba and run over the rows in parallel."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

from .with_numba import FAST


def over_rows(function: Callable[..., Any]) -> Callable[[np.ndarray, int], np.ndarray]:
    """The result takes a 2-D array and an axis."""
    compiled = numba.njit(function, fastmath=FAST, error_model="numpy")

    @numba.njit(parallel=True)
    def fill(rows: np.ndarray, out: np.ndarray) -> None:
        for at in prange(len(rows)):
            out[at] = compiled(rows[at])

    def call(x: np.ndarray, axis: int) -> np.ndarray:
        rows = x.T if axis == 0 else x
        first = np.asarray(compiled(rows[0]))
        out = np.empty((len(rows), *first.shape), first.dtype)
        fill(rows, out)
        return out.T if axis == 0 else out

    return call
