"""The short path: a call on CPU tensors that needs nothing of PyTorch, and is like a recent one, skips the adapters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...calls.call import Call
from ...calls.outputs import map_outputs
from ...calls.traces import Traces
from ...cpu.engine.tensors import plain_views
from .dtypes import HALVES, warn_of_promotion
from .tensors import NUMPY_DTYPES, USUAL_TYPES, as_tensor
from .watchers import is_any_watching

OUR_WORDS = {"dim": "axis", "keepdim": "keepdims"}


def run(traces: Traces, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What the call returns; None if it must be dispatched. No shortcut takes a tensor that has no plain view."""
    if not args or type(args[0]) not in USUAL_TYPES or not args[0].is_cpu or is_any_watching():
        return None
    if args[0].dtype in HALVES and torch.is_autocast_enabled("cpu"):
        return None
    records, named = torch.is_grad_enabled(), kwargs
    arrays = plain_views(args, USUAL_TYPES, NUMPY_DTYPES, records)
    if kwargs:
        options, count = traces.parameters.bind(len(args), kwargs).option_origins, len(kwargs)
        kwargs = {OUR_WORDS.get(name, name) if name in options else name: value for name, value in kwargs.items()}
        if len(kwargs) < count or (type(axis := kwargs.get("axis")) is tuple and not axis):
            return None
        named = dict(zip(kwargs, plain_views(kwargs.values(), USUAL_TYPES, NUMPY_DTYPES, records), strict=True))
    results = traces.shortcuts.run(arrays, named, False)
    if type(results) is np.ndarray and results.dtype is arrays[0].dtype:
        return as_tensor(results) if results.itemsize < 4 else torch.from_numpy(results)
    if results is not None:
        results = map_outputs(lambda result, _: as_tensor(result), results)
        warn_of_promotion(Call(body, traces, args, kwargs), results)
    return results
