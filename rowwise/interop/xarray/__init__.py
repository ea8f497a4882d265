"""xarray's objects.

arrays     takes a call on a DataArray
datasets   makes one for each variable of a Dataset
alignment  lines the other arguments up with the primary
grouping   finds the groups of `offsets=` or `by=`, and their dimension
"""

from typing import Any

import xarray as xr

from ...calls.call import Call, Onward
from ...errors import bad_call
from . import arrays, datasets
from .grouping import grouping_of


def adapt(call: Call, onward: Onward) -> Any:
    primary = call.arguments[0]
    if isinstance(primary.value, xr.Dataset):
        return datasets.run(call, onward)
    for argument in call.arguments:
        kind = type(argument.value)
        if kind.__module__.startswith("xarray.") and not issubclass(kind, xr.DataArray):
            advice = "pass one of a Dataset's variables, or wrap it in xarray.DataArray"
            raise bad_call(TypeError, f"{argument.name!r} is a {kind.__name__}, not a DataArray: {advice}")
    if not isinstance(primary.value, xr.DataArray):
        message = f"the primary, {primary.name!r}, has no dimension names to align a DataArray with"
        raise bad_call(TypeError, f"{message}: make it a DataArray too, or pass the other's .data")
    return arrays.run(call, onward, grouping_of(call))
