"""A pytest plugin for NumPy's, SciPy's and Bottleneck's own tests: it puts our built-ins in place of theirs.

It makes up for two deliberate differences, so that the values are still checked: we give no warning, and our results
are in native byte order.
"""

import functools

import bottleneck
import numpy as np
import pytest
import scipy.stats
from scipy._lib._array_api import xp_capabilities_table

import rowwise as rw
from rowwise.lang.tape import current_tape

NAMES = {
    np: ["median", "quantile", "percentile", "nanmedian", "nanquantile", "nanpercentile"],
    scipy.stats: ["rankdata"],
    bottleneck: [name for name in rw.__all__ if name.startswith("move_")],
}


def is_real(value):
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        return False
    return value is None or isinstance(value, str) or np.asarray(value).dtype.char in "?bBhHiIlLqQefd"


def in_place_of(original):
    @functools.wraps(original)
    def call(*args, **kwargs):
        if current_tape.get(None):
            return original(*args, **kwargs)
        if original.__name__ not in NAMES[bottleneck] and not all(map(is_real, [*args, *kwargs.values()])):
            pytest.skip("not a plain array of real numbers")
        result = getattr(rw, original.__name__)(*args, **kwargs)
        if original.__name__ in NAMES[bottleneck]:
            dtype = getattr(args[0] if args else kwargs["a"], "dtype", result.dtype)
            return result.astype(dtype) if dtype.kind == "f" and not dtype.isnative else result
        if original.__name__ in NAMES[np] and (np.isnan(result).any() or not result.size) and "out" not in kwargs:
            original(*args, **kwargs)  # For its warnings.
        return result

    if original in xp_capabilities_table:
        xp_capabilities_table[call] = xp_capabilities_table[original]
    return call


def pytest_configure():
    listed = bottleneck.get_functions
    bottleneck.get_functions = lambda group: [getattr(bottleneck, each.__name__) for each in listed(group)]
    for module, names in NAMES.items():
        for name in names:
            setattr(module, name, in_place_of(getattr(module, name)))
