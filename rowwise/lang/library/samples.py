"""What scipy.stats' functions share: `axis`, `nan_policy` and `keepdims`."""

from typing import Any

import numpy as np

from ..monoids import as_dtype
from ..operands import check_axis, name_of
from ..promotion import is_float
from ..tape import fault
from .arguments import fail_if, paired


def sampled(axis: Any, nan_policy: str, *values: Any) -> list[Any]:
    """Rows of one length, or None. To omit a NaN is to omit its column from all of them."""
    check_axis(axis)
    if nan_policy not in ("propagate", "omit", "raise"):
        raise fault(ValueError, f"nan_policy must be 'propagate', 'omit' or 'raise', not {nan_policy!r}")
    samples = paired(*values)
    gaps = [np.isnan(each) for each in samples if each is not None and is_float(name_of(each))]
    if nan_policy == "propagate" or not gaps:
        return samples
    missing = gaps[0] | gaps[-1]
    if nan_policy == "raise":
        fail_if(missing, ValueError, "the input contains NaN, and nan_policy is 'raise'")
        return samples
    return [None if each is None else each[~missing] for each in samples]


def statistic(value: Any, dtype: str, keepdims: bool = False) -> Any:
    value = as_dtype(value, dtype)
    return np.atleast_1d(value) if keepdims else value
