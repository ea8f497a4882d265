"""The short path: a call on CPU tensors that needs nothing of PyTorch, and is like a recent one, skips the adapters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...calls.call import Call
from ...calls.outputs import map_outputs
from ...calls.traces import Traces
from ...cpu.engine.tensors import Repeats
from .dtypes import warn_of_promotion
from .tensors import NUMPY_DTYPES, USUAL_TYPES, as_tensor
from .watchers import is_any_watching

OUR_WORDS = {"dim": "axis", "keepdim": "keepdims"}


def _in_our_words(traces: Traces, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """None if the adapter must see them: an option is given in both spellings, or there are no dimensions."""
    options = traces.parameters.bind(len(args), kwargs).option_origins
    ours = {OUR_WORDS.get(name, name) if name in options else name: value for name, value in kwargs.items()}
    return None if len(ours) < len(kwargs) or (type(axis := ours.get("axis")) is tuple and not axis) else ours


def _wrapped(
    results: Any, traces: Traces, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if type(results) is np.ndarray and results.dtype is NUMPY_DTYPES[args[0].dtype]:
        return as_tensor(results)
    tensors = map_outputs(lambda result, _: as_tensor(result), results)
    warn_of_promotion(Call(body, traces, args, kwargs), tensors)
    return tensors


run = Repeats(torch, USUAL_TYPES, NUMPY_DTYPES, is_any_watching, _in_our_words, _wrapped).run
