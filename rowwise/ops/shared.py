"""How a built-in treats dtypes: it computes in float32 or float64, and answers in the primary's float dtype."""

from typing import Any

import numpy as np

from ..ir.dtypes import COMPUTE_DTYPE_OF
from ..lang.monoids import as_dtype
from ..lang.operands import name_of
from ..lang.promotion import float_for
from ..lang.tape import fault


def widened(x: Any) -> Any:
    """`x` in the float dtype that it is computed in."""
    return as_dtype(x, COMPUTE_DTYPE_OF[float_for(name_of(x))])


def like(x: Any, value: Any) -> Any:
    """`value` in `x`'s float dtype, so that a float64 weight or `eps` does not promote a float32 row."""
    return as_dtype(value, float_for(name_of(x)))


def count_like(x: Any) -> Any:
    """The length of a row, in its float dtype. `len` would tie the trace to one length."""
    return like(x, np.count_nonzero(np.ones_like(x, bool)))


def number(name: str, value: Any) -> Any:
    """An option that must be a number. NumPy would turn None into NaN, and parse a string."""
    if value is None or isinstance(value, str):
        raise fault(TypeError, f"{name} must be a number, not {value!r}: give one, or leave it out for the default")
    return value


def is_static_zero(value: Any) -> bool:
    """Whether an option is known at trace time to be zero, as one left at its default is, so that it costs nothing."""
    return type(value) in (int, float) and value == 0
