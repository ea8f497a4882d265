"""`offsets=` and `by=` in xarray's terms: the dimension that they cut, and the one that takes its place."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...calls.call import Call
from ...calls.groups import Groups
from ...errors import bad_call
from ..grouping import groups_of
from .alignment import at_labels_of, reduced_dims


class Grouping(NamedTuple):
    groups: Groups
    along: Hashable
    new_dim: Hashable
    coords: dict[Hashable, xr.Variable]  # Of the new dimension. `offsets=` gives it none.

    def per_group(self, primary: xr.DataArray) -> xr.DataArray:
        """An array with no memory that is labelled as a per-row result would be."""
        dims = [self.new_dim if dim == self.along else dim for dim in primary.dims]
        shape = [len(self.groups) if dim == self.along else size for dim, size in primary.sizes.items()]
        kept = {dim: primary.indexes[dim] for dim in primary.dims if dim != self.along and dim in primary.indexes}
        return xr.DataArray(np.broadcast_to(0, shape), kept | self.coords, dims)


def grouping_of(call: Call) -> Grouping | None:
    if not call.is_grouped:
        return None
    primary, by = call.primary, _labels_named(call.primary, call.options.by)
    along, is_labelled = _grouped_dim(call, by), isinstance(by, xr.DataArray)
    groups = groups_of(call.options.offsets, at_labels_of(primary, by, "by").data if is_labelled else by)
    if by is None:
        return Grouping(groups, along, along, {})
    name = "group" if getattr(by, "name", None) is None else by.name
    if name in primary.dims and name != along:
        raise bad_call(ValueError, f"by= is called {name!r}, as another dimension is: .rename it")
    return Grouping(groups, along, name, {name: xr.Variable([name], groups.labels, by.attrs if is_labelled else None)})


def _labels_named(primary: xr.DataArray | xr.Dataset, by: Any) -> Any:
    """`by=` may be a name, such as "time.month"."""
    try:
        return primary[by] if isinstance(by, str) else by
    except (KeyError, AttributeError):
        message = f"by={by!r} names no variable or coordinate of the primary, and no part of a date"
        raise bad_call(ValueError, f"{message}: its coordinates are {[*primary.coords]}") from None


def _grouped_dim(call: Call, by: Any) -> Hashable:
    """Labels along a dimension choose it, unless the call names one."""
    primary, is_labelled = call.primary, isinstance(by, xr.DataArray)
    is_named = call.kwargs.get("dim") is not None or "axis" in call.binding.option_origins
    if not is_labelled and not is_named and isinstance(primary, xr.Dataset):
        raise bad_call(TypeError, "for a Dataset, name the dimension of the groups with dim=")
    dims = by.dims if is_labelled and not is_named else reduced_dims(call, primary)
    if len(dims) != 1 or dims[0] not in primary.dims:
        message = f"groups lie along just one of the primary's dimensions, {tuple(primary.dims)}, not along {dims}"
        raise bad_call(ValueError, f"{message}: name one with dim=, or .stack several into one")
    if is_labelled and by.dims != dims:
        raise bad_call(ValueError, f"by= has labels along {by.dims}, but the call reduces {dims}: leave out dim=")
    return dims[0]
