"""xarray's DataArrays: names become axes, the arrays inside are passed on, and the results are labelled again."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from ..calls.arguments import Argument
from ..calls.call import Call, Onward
from ..calls.outputs import map_outputs
from ..calls.shapes import named_axes
from ..errors import bad_call
from ..ir.program import Role

Dims = tuple[Hashable, ...]


def adapt(call: Call, onward: Onward) -> Any:
    _check_types(call)
    primary, reduced = call.primary, _reduced_dims(call, call.primary)

    def labelled(result: Any, name: Hashable) -> xr.DataArray:
        # A per-row result has lost the reduced dimensions or kept them at size 1; a slice has resized one.
        dims = primary.dims if result.ndim == primary.ndim else [dim for dim in primary.dims if dim not in reduced]
        if result.ndim > primary.ndim:
            axis = primary.get_axis_num(reduced[0])
            own = (f"{reduced[0]}_{number}" for number in range(result.ndim - len(dims)))
            dims = [*dims[:axis], *own, *dims[axis:]]
        same = {dim for dim, size in zip(dims, result.shape, strict=True) if size == primary.sizes.get(dim)}
        changed = [key for key, coordinate in primary.coords.items() if not same.issuperset(coordinate.dims)]
        coordinates = primary.coords.to_dataset().drop_vars(changed).coords
        # Given no name, a DataArray would take a Dask array's key for one.
        return xr.DataArray(result, coordinates, dims).rename(primary.name if name is None else name)

    return call.wrapped(onward(_unlabelled(call, reduced)), labelled)


def _unlabelled(call: Call, reduced: Dims) -> Call:
    """The same call on the arrays inside."""
    primary, values, broadcasting = call.primary, list(call.values), call.traces.broadcasting
    for argument in call.arguments:
        if argument.origin is not None and isinstance(argument.value, xr.DataArray):
            is_weights = broadcasting is not None and argument.name == broadcasting.weights
            values[argument.origin] = _lined_up(argument, primary, reduced, is_weights)
    if call.out is not None:
        values[call.binding.option_origins["out"]] = map_outputs(lambda out, _: _writable(out, primary), call.out)
    bare = call.with_values(values)
    if call.kwargs.get("dim") is None:
        return bare
    return bare.with_keyword("axis", primary.get_axis_num(reduced), "dim")


def _check_types(call: Call) -> None:
    for argument in call.arguments:
        kind = type(argument.value)
        if kind.__module__.startswith("xarray.") and not issubclass(kind, xr.DataArray):
            advice = "pass one of a Dataset's variables, or write dataset.map(kernel, dim=...)"
            raise bad_call(TypeError, f"{argument.name!r} is a {kind.__name__}, not a DataArray: {advice}")
    primary = call.arguments[0]
    if not isinstance(primary.value, xr.DataArray):
        message = f"the primary, {primary.name!r}, has no dimension names to align a DataArray with"
        raise bad_call(TypeError, f"{message}: make it a DataArray too, or pass the other's .data")


def _reduced_dims(call: Call, primary: xr.DataArray) -> Dims:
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


def _lined_up(argument: Argument, primary: xr.DataArray, reduced: Dims, is_weights: bool) -> Any:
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
    variable = _at_labels_of(primary, argument.value, argument.name).variable
    if is_weights:  # These do not broadcast: they are shaped like the reduced axes, or like the primary.
        dims = reduced if set(variable.dims) <= set(reduced) and len(reduced) < len(dims) else dims
        return variable.set_dims({dim: primary.sizes[dim] for dim in dims}).data
    return variable.data if argument.role is Role.SCALAR else variable.set_dims(dims).data


def _at_labels_of(primary: xr.DataArray, other: xr.DataArray, name: str) -> xr.DataArray:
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


def _writable(out: Any, primary: xr.DataArray) -> Any:
    if not isinstance(out, xr.DataArray):
        return out
    if not isinstance(out.data, np.ndarray) or not set(out.dims) <= set(primary.dims):
        raise bad_call(ValueError, f"out= must hold a NumPy array, with dimensions among the primary's, {primary.dims}")
    for dim in out.dims:
        if dim in out.indexes and dim in primary.indexes and not out.indexes[dim].equals(primary.indexes[dim]):
            raise bad_call(ValueError, f"out= has other labels along {dim!r} than the primary")
    return out.transpose(*primary.dims, missing_dims="ignore").data
