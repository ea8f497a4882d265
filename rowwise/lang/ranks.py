"""SciPy's `rankdata`: a sort, the bounds of each run of ties in it, and a scatter back to the columns."""

from typing import Any

import numpy as np

from .. import ir
from .folding import column_numbers
from .monoids import as_dtype
from .operands import as_row, check_axis, name_of, tape_of
from .promotion import is_float
from .scans import running
from .selections import compacted, count_of, first
from .sorting import in_order, last_in_order
from .stand_ins import stands_in_for
from .tape import fault
from .values import Row

METHODS = ("average", "min", "max", "dense", "ordinal")
NAN_POLICIES = ("propagate", "omit", "raise")


def _ranks_in_order(ordered: Row, count: Any, method: str) -> Any:
    """Counted from 0. The average is doubled, so that it is an integer too."""
    dtype = ordered._tape.index_dtype
    position, last = column_numbers(ordered, dtype), as_dtype(count - 1, dtype)
    if method == "ordinal":
        return position
    starts_a_run = (ordered != np.roll(ordered, 1)) & (position > 0)
    if method == "dense":
        return running("sum", as_dtype(starts_a_run, dtype))
    lowest = running("max", np.where(starts_a_run, position, 0))
    ends_a_run = (ordered != np.roll(ordered, -1)) & (position < last)
    highest = running("min", np.where(ends_a_run, position, last), reverse=True)
    if method == "average":
        return as_dtype(lowest, f"u{dtype}") + as_dtype(highest, f"u{dtype}")
    return lowest if method == "min" else highest


@stands_in_for("scipy.stats.rankdata")
def rankdata(a: Any, method: str = "average", *, axis: Any = None, nan_policy: str = "propagate") -> Row:
    check_axis(axis)
    if method not in METHODS:
        raise fault(ValueError, f'unknown method "{method}": use one of {", ".join(METHODS)}')
    if nan_policy not in NAN_POLICIES:
        raise fault(ValueError, f"nan_policy must be one of {', '.join(NAN_POLICIES)}, not {nan_policy!r}")
    tape = tape_of(a)
    assert tape is not None
    row = as_row(tape, a)
    keys = compacted(row, last_in_order(name_of(row)))
    (ordered, columns), extent = in_order(keys), row._bound
    in_sorted_order = _ranks_in_order(ordered, count_of(row), method)
    scattered = ir.Produced(ir.Scatter(in_sorted_order._node, columns._node, extent, extent, "last"), 0)
    from_zero = Row(tape, scattered, scattered.dtype, extent=extent)
    ranks = as_dtype(from_zero, "float64") / 2 + 1 if method == "average" else as_dtype(from_zero, "int64") + 1
    if is_float(name_of(row)):
        has_nan = np.isnan(np.max(row, initial=-np.inf))
        if nan_policy == "raise":
            tape.check(has_nan._node, ValueError, "The input contains nan values, which nan_policy='raise' forbids")
        else:
            ranks = np.where(np.isnan(keys) if nan_policy == "omit" else has_nan, np.nan, as_dtype(ranks, "float64"))
    return first(ranks, count_of(row))
