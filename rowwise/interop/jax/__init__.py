"""Calls with JAX arrays.

arrays       views arrays as NumPy's, and puts results where the primary is
tracers      takes a call that `jit`, `vmap` or `grad` is tracing
primitive    is that call as an operation of JAX's: how it runs, and how it is batched
derivatives  are that operation's
subnormals   undoes XLA's flush to zero while it runs
"""

from functools import partial
from typing import Any

import jax

from ...calls.arguments import Argument
from ...calls.call import Call, Onward
from ..groups.buckets import Library, run_in_buckets
from .arrays import as_numpy, is_on_one_gpu, placed_like


def adapt(call: Call, onward: Onward) -> Any:
    if any(isinstance(value, jax.core.Tracer) for value in call.values):
        if call.is_grouped:
            return run_in_buckets(call, partial(adapt, onward=onward), Library(_read, jax.numpy))
        from .tracers import run_traced  # It needs far more of JAX than a plain call does.

        return run_traced(call, onward)
    if any(map(is_on_one_gpu, call.values)):
        return onward(call)
    results = onward(call.with_values(as_numpy(each) if isinstance(each, jax.Array) else each for each in call.values))
    if not isinstance(call.primary, jax.Array):
        return results
    return call.wrapped(results, lambda result, _: placed_like(call.primary, result))


def _read(argument: Argument) -> Any:
    return argument.value if isinstance(argument.value, jax.Array) else argument.as_numpy()
