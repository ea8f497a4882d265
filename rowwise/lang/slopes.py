"""Saying what a value's derivative is, where the formula that computes the value would give a wrong one.

A formula that guards against overflow, cancellation or `0 * inf` takes branches whose slopes are not those of the
function. None of this changes a value, or what computing it costs.
"""

import sys
from numbers import Number
from typing import Any

import numpy as np

from . import build
from .operands import Operands, dtype_name, extent_of, make, map_values, name_of, tape_of, traced
from .values import Traced


def differentiated_as(value: Any, model: Any) -> Any:
    """`value`, with the derivatives of `model`. A per-row value needs a per-row model."""
    if not isinstance(value, Traced):
        return value
    operands, dtype = Operands((value, model)), name_of(value)
    return operands.result(build.differentiated_as(*operands.nodes(dtype)), dtype)


def with_slope(x: Any, slope: Any) -> Any:
    """A term for a model: it changes `slope` times as fast as `x`. A second derivative differentiates `slope`."""
    if not isinstance(x, Traced):
        return x
    operands, dtype = Operands((x, slope)), name_of(x)
    return operands.result(build.with_slope(*operands.nodes(dtype)), dtype)


def flat_at_zero(size: Any) -> Any:
    """A norm, whose derivatives at its kink are all 0. Those of its root would be infinite."""
    return differentiated_as(size, np.where(size == 0, 0, size))


def stop_gradient(x: Any) -> Any:
    """`x` as a constant to every derivative: a traced value, an array, or a tuple or dict of them."""
    return map_values(_stopped, x)


def _stopped(x: Any) -> Any:
    if isinstance(x, Traced):
        return make(x._tape, build.stop_gradient(x._node), name_of(x), extent_of(x), x._type.weak)
    if isinstance(x, tuple | dict):
        return stop_gradient(x)
    if "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor):
        return x.detach()
    if "jax" in sys.modules and isinstance(x, sys.modules["jax"].Array):
        return sys.modules["jax"].lax.stop_gradient(x)
    if isinstance(x, np.ndarray):
        return x.copy()  # As in a trace, an in-place operator on the result leaves `x` alone.
    if isinstance(x, Number) or hasattr(x, "shape"):
        return x
    if tape := tape_of(x):
        return _stopped(traced(tape, x))
    array = np.array(x)
    dtype_name(array.dtype)  # Refuses what is not made of numbers.
    return array
