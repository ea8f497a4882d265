"""Dimension names and labels, turned into axes and positions."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from ...calls.arguments import Argument
from ...calls.call import Call
from ...calls.shapes import named_axes
from ...errors import bad_call
from ...ir.program import Role

Dims = tuple[Hashable, ...]


def reduced_dims(call: Call, primary: Any) -> Dims:
    dim = call.kwargs.get("dim")  # Even if the body could take it.
    if dim is None:
        axes = named_axes(call.options.axis, primary.ndim)
        return tuple(primary.dims[axis] for axis in axes)
    if "axis" in call.binding.option_origins:
        raise bad_call(ValueError, "give dim= or axis=, not both")
    names = primary.dims if dim is ... else [dim] if isinstance(dim, str) or not isinstance(dim, Iterable) else [*dim]
    for name in names:
        if name not in primary.dims:
            raise bad_call(ValueError, f"dim={name!r} is not among the primary's dimensions, {primary.dims}")
    if len(set(names)) < len(names):
        raise bad_call(ValueError, f"dim={dim!r} names a dimension twice")
    return tuple(names)


def lined_up(argument: Argument, primary: xr.DataArray, reduced: Dims, is_weights: bool) -> Any:
    """The array inside an argument, with the dimensions that its role has, in the primary's order."""
    if argument.value is primary and argument.role is Role.ELEMENT and not is_weights:
        return primary.data
    if argument.role is Role.WHOLE:
        return argument.value.data
    dims, among = primary.dims, "the primary's dimensions"
    if argument.role is Role.PER_COLUMN:
        dims, among = tuple(dim for dim in dims if dim in reduced), "the reduced dimensions, as rw.PerColumn asks"
    elif argument.role is Role.PER_ROW:
        dims, among = tuple(dim for dim in dims if dim not in reduced), "the kept dimensions, as rw.PerRow asks"
    if not set(argument.value.dims) <= set(dims):
        message = f"{argument.name!r} has the dimensions {argument.value.dims}, which must be among {among}"
        raise bad_call(ValueError, f"{message}: {dims}")
    variable = at_labels_of(primary, argument.value, argument.name).variable
    if is_weights:  # These do not broadcast: they are shaped like the reduced axes, or like the primary.
        dims = reduced if set(variable.dims) <= set(reduced) and len(reduced) < len(dims) else dims
        return variable.set_dims({dim: primary.sizes[dim] for dim in dims}).data
    return variable.data if argument.role is Role.SCALAR else variable.set_dims(dims).data


def at_labels_of(primary: xr.DataArray | xr.Dataset, other: xr.DataArray, name: str) -> xr.DataArray:
    """`other` in the primary's order. It may have more labels than the primary, but none may be missing."""
    for dim in other.dims:
        wanted, own = primary.indexes.get(dim), other.indexes.get(dim)
        if wanted is not None and own is not None and not own.equals(wanted):
            if not own.is_unique or (positions := own.get_indexer(wanted)).min(initial=0) < 0:
                message = f"{name!r} does not have each of the primary's labels along {dim!r} exactly once"
                raise bad_call(ValueError, f"{message}: line them up with xarray.align or .reindex_like")
            other = other.isel({dim: positions})
        if other.sizes[dim] != primary.sizes[dim]:
            message = f"{name!r} has size {other.sizes[dim]} along {dim!r}, but the primary {primary.sizes[dim]}"
            raise bad_call(ValueError, message)
    return other


def writable(out: Any, primary: xr.DataArray) -> Any:
    if not isinstance(out, xr.DataArray):
        return out
    if not isinstance(out.data, np.ndarray) or not set(out.dims) <= set(primary.dims):
        raise bad_call(ValueError, f"out= must hold a NumPy array, with dimensions among the primary's, {primary.dims}")
    for dim in out.dims:
        if dim in out.indexes and dim in primary.indexes and not out.indexes[dim].equals(primary.indexes[dim]):
            raise bad_call(ValueError, f"out= has other labels along {dim!r} than the primary")
    return out.transpose(*primary.dims, missing_dims="ignore").data
