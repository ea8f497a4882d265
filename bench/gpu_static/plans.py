"""The plans that an H100 would get, for arrays that are never filled."""

import inspect
from collections.abc import Iterator
from functools import partial

import ml_dtypes
import numpy as np
import torch

import rowwise as rw
from rowwise.dispatch.kernels import Builtin
from rowwise.gpu.copied import plan_copies
from rowwise.gpu.plan import Plan
from rowwise.gpu.tuning import H100

from ..gpu import BYTES
from ..gpu_cases import Case

# Of each tier and each place to keep a row, and as full as a thread's registers get. Then the axis.
GEOMETRIES = [
    *(((1100, length), -1) for length in (24, 510, 1024, 4096, 16384, 32768, 50258, 65536, 2**17)),
    ((200, 2**17), -1),
    ((4, 2**20), -1),
    *(((length, 8192), 0) for length in (480, 2048, 8000)),
    ((2**20, 16), 0),
]


def plan_of(case: Case) -> Plan:
    def unfilled(shape: tuple[int, ...], dtype: torch.dtype) -> np.ndarray:
        return np.empty(shape, str(dtype).removeprefix("torch."))

    others = (unfilled(each.shape, each.dtype) for each in case.others(BYTES))
    return _planned(case.job.rowwise(unfilled(case.shape(BYTES), case.job.dtype), *others, axis=case.axis))


def plans_of_built_ins() -> Iterator[tuple[str, Plan]]:
    """One for each kernel that they have in these geometries."""
    seen = set()
    for name in (name for name in rw.__all__ if isinstance(getattr(rw, name), Builtin)):
        for dtype in np.float32, ml_dtypes.bfloat16, np.float64:
            for shape, axis in GEOMETRIES:
                plan = _planned(_usual_call(getattr(rw, name), np.empty(shape, dtype), axis))
                if plan.source not in seen:
                    seen.add(plan.source)
                    yield f"{name} {np.dtype(dtype)} {shape}, axis {axis}", plan


def _usual_call(kernel: Builtin, x: np.ndarray, axis: int) -> partial:
    """With what it must be given, and with a weight and a bias if it takes them."""
    column, labels = np.empty(x.shape[axis], x.dtype), np.empty(x.shape[axis + 1], np.int64)
    given = {"labels": labels, "weight": column, "bias": column, "residual": x, "cos": x, "sin": x}
    given |= {"k": 5, "window": 20, "q": 0.3, "alpha": 0.3} | ({"b": x} if kernel is rw.linear_recurrence else {})
    given |= {"dtype": np.int8} if kernel in (rw.quantize, rw.rms_norm_quantize) else {}
    names = inspect.signature(kernel.body).parameters
    return partial(kernel, x, axis=axis, **{name: value for name, value in given.items() if name in names})


def _planned(call: partial) -> Plan:
    return plan_copies(call.func._request(call.args, call.keywords), H100)
