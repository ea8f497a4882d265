"""Where a user of PyTorch expects other dtypes than NumPy's rules give."""

import warnings
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...calls.call import Call
from ...errors import calling_frame
from ...ir.program import Role
from ...recent import Recent
from .tensors import tensors_in
from .tracing import call_key, traced_call

# The built-ins whose counterparts autocast runs in float32, by device. It leaves the others' dtypes as they are.
FLOAT32_UNDER_AUTOCAST = {
    "cpu": {"cross_entropy", "prod"},
    "cuda": {"cross_entropy", "prod", "sum", "softmax", "log_softmax", "logsumexp"}
    | {"layer_norm", "rms_norm", "vector_norm", "normalize", "cumsum", "cumprod"},
}
HALVES = (torch.bfloat16, torch.float16)
_BELOW_FLOAT64 = (torch.float32, *HALVES, torch.float8_e4m3fn)

# Calls that have been looked into, and the lines that have been warned of.
_seen: Recent[Any, bool] = Recent(256)


def autocast_widens(call: Call) -> bool:
    """Whether autocast asks for float32 results. As in PyTorch, `out=` and `dtype=` overrule it."""
    primary = call.primary
    if not (isinstance(primary, Tensor) and primary.dtype in HALVES and call.traces.broadcasting):
        return False
    device = "cpu" if primary.is_cpu else "cuda"
    if not torch.is_autocast_enabled(device) or call.name not in FLOAT32_UNDER_AUTOCAST[device]:
        return False
    return call.out is None and not any(each.name == "dtype" and each.value is not None for each in call.arguments)


def warn_of_promotion(call: Call, results: Any) -> None:
    """Once for each line at which NumPy's rules give float64 results that PyTorch's would not have."""
    primary = call.primary
    if not (isinstance(primary, Tensor) and primary.dtype in _BELOW_FLOAT64):
        return
    if not any(result.dtype is torch.float64 for result in tensors_in([results])) or call.out is not None:
        return
    if key := call_key(call):
        if _seen.get(key):
            return
        _seen.put(key, True)
    traced = traced_call(call)
    pairs = zip(traced.inputs, traced.arrays, strict=True)
    if any(
        each.role is not Role.SCALAR and isinstance(each.value, Tensor) and array.dtype == np.float64
        for each, array in pairs
    ):
        return
    if (remark := traced.program.promotion) and not _seen.get((weakref.ref(call.traces), remark)):
        _seen.put((weakref.ref(call.traces), remark), True)
        message = f"{remark}, so a {primary.dtype} tensor gives a float64 result"
        advice = "use a Python float or .astype(np.float32) on what it meets, or .astype(np.float64) if you mean it"
        warnings.warn(f"{message}: {advice}", RuntimeWarning, stacklevel=calling_frame()[1])
