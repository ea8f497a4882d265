"""Arrow's and polars' columns. Numbers are viewed as NumPy arrays, and lists as runs of their values."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...calls.arguments import packages_of
from ...calls.call import Call, Onward


def adapt(call: Call, onward: Onward) -> Any:
    call_in_arrow = call.with_arguments(lambda each: _as_column(each.value))
    if not any("pyarrow" in packages_of(type(each.value)) for each in call_in_arrow.arguments):
        return onward(call_in_arrow)  # Numbers in polars need no pyarrow.
    from . import columns

    def in_polars(result: Any, name: Hashable) -> Any:
        return result if isinstance(result, np.ndarray | np.generic) else type(call.primary)(call.primary.name, result)

    results = columns.run(call_in_arrow, onward)
    return call.wrapped(results, in_polars) if "polars" in packages_of(type(call.primary)) else results


def flat(column: Any) -> Any:
    """The numbers of a column, of its lists, or of a table, along one axis."""
    column = _as_column(column)
    if not hasattr(column, "type"):
        return np.ravel(column)
    from .columns import all_values

    return all_values(column)


def _as_column(value: Any) -> Any:
    """What polars holds, as Arrow's lists or as NumPy's numbers."""
    if "polars" not in packages_of(type(value)):
        return value
    dtype = getattr(value, "dtype", None)
    if dtype is None or dtype.is_numeric() or str(dtype) == "Boolean":
        return (value.cast(float) if str(dtype) == "Boolean" and value.has_nulls() else value).to_numpy()
    return value.to_arrow() if dtype.is_nested() else value.to_numpy()
