"""A DataArray: names become axes, the arrays inside are passed on, and the results are labelled again."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...calls.arguments import Argument
from ...calls.call import Call, Onward
from ...calls.groups import Groups
from ...calls.outputs import map_outputs
from ...calls.shapes import named_axes
from ...errors import bad_call
from ...ir.program import Role
from ..groups.labels import groups_by, groups_from_offsets
from ..labelled import Along, wrapped

Dims = tuple[Hashable, ...]


class Grouping(NamedTuple):
    groups: Groups
    along: Hashable
    coordinate: xr.DataArray  # Of the groups' dimension. With `offsets=` it has no labels.


def run(call: Call, onward: Onward, grouping: Grouping | None) -> Any:
    primary = call.primary
    reduced = (grouping.along,) if grouping else reduced_dims(call, primary)
    bare = _unlabelled(call, reduced, grouping)

    def labelled(result: Any, name: Hashable, along: Along) -> xr.DataArray:
        kept = [dim for dim in primary.dims if dim not in reduced]
        new = [*grouping.coordinate.dims] if grouping and along is Along.GROUPS else []
        dims = primary.dims if result.ndim == primary.ndim and not new else kept
        if result.ndim > len(dims):
            axis = primary.get_axis_num(reduced[0])
            own = (f"{reduced[0]}_{number}" for number in range(result.ndim - len(kept) - len(new)))
            dims = [*kept[:axis], *new, *own, *kept[axis:]]
        gone = () if along is Along.COLUMNS else reduced
        changed = [key for key, each in primary.coords.items() if key in new or not set(each.dims).isdisjoint(gone)]
        coordinates = primary.coords.to_dataset().drop_vars(changed).coords
        # Given no name, a DataArray would take a Dask array's key for one.
        array = xr.DataArray(result, coordinates, dims, attrs=primary.attrs if keeps_attrs(call) else None)
        array = array.assign_coords(grouping.coordinate.coords) if grouping and new else array
        return array.rename(primary.name if name is None else name)

    return wrapped(call, bare, onward(bare), labelled)


def keeps_attrs(call: Call) -> bool:
    given = call.options.keep_attrs
    return bool(given) if given is not None else xr.get_options()["keep_attrs"] is True


def grouping_of(call: Call) -> Grouping | None:
    """`by=` may be a name, such as "time.month". Labels along a dimension choose it, unless the call names one."""
    if not call.is_grouped:
        return None
    primary, by, offsets = call.primary, call.options.by, call.options.offsets
    if by is not None and offsets is not None:
        raise bad_call(ValueError, "give offsets= or by=, not both")
    by = primary[by] if isinstance(by, str) else by
    is_named = call.kwargs.get("dim") is not None or "axis" in call.binding.option_origins
    if not isinstance(by, xr.DataArray) and not is_named and isinstance(primary, xr.Dataset):
        raise bad_call(TypeError, "for a Dataset, name the dimension of the groups with dim=")
    dims = by.dims if isinstance(by, xr.DataArray) and not is_named else reduced_dims(call, primary)
    if len(dims) != 1 or dims[0] not in primary.dims or (isinstance(by, xr.DataArray) and by.dims != dims):
        found = f"by= has {by.dims} and the call reduces {dims}" if isinstance(by, xr.DataArray) else f"not {dims}"
        raise bad_call(ValueError, f"groups lie along one of the primary's dimensions, {tuple(primary.dims)}: {found}")
    if by is None:
        groups = groups_from_offsets(offsets)
        return Grouping(groups, dims[0], xr.DataArray(np.empty(len(groups)), dims=dims))
    name, labels = getattr(by, "name", None), by
    if isinstance(by, xr.DataArray):
        labels = _at_labels_of(primary, by, "by").data
    name, groups = "group" if name is None else name, groups_by(labels)
    if name in primary.dims and name != dims[0]:
        raise bad_call(ValueError, f"by= is called {name!r}, as another dimension is: .rename it")
    return Grouping(groups, dims[0], xr.DataArray(np.empty(len(groups)), {name: groups.labels}, [name]))


def _unlabelled(call: Call, reduced: Dims, grouping: Grouping | None) -> Call:
    """The same call on the arrays inside."""
    primary, values, broadcasting = call.primary, list(call.values), call.traces.broadcasting
    for argument in call.arguments:
        if argument.origin is None or not isinstance(argument.value, xr.DataArray):
            continue
        if grouping and argument.role is Role.PER_ROW:
            values[argument.origin] = _lined_up(argument, _of_groups(primary, grouping), (), False)
        else:
            is_weights = broadcasting is not None and argument.name == broadcasting.weights
            values[argument.origin] = _lined_up(argument, primary, reduced, is_weights)
    if call.out is not None:
        values[call.binding.option_origins["out"]] = map_outputs(lambda out, _: _writable(out, primary), call.out)
    bare = call.with_values(values).with_options(keep_attrs=None)
    if grouping:
        option = "by" if call.options.offsets is None else "offsets"
        bare = bare.with_options(**{option: grouping.groups})
    if call.kwargs.get("dim") is None:
        return bare.with_options(axis=primary.get_axis_num(reduced)) if grouping else bare
    return bare.with_keyword("axis", primary.get_axis_num(reduced), "dim")


def _of_groups(primary: xr.DataArray, grouping: Grouping) -> xr.DataArray:
    """An array with no memory that is labelled as a per-row result would be."""
    new = grouping.coordinate
    sizes = dict(
        next(iter(new.sizes.items())) if dim == grouping.along else (dim, size) for dim, size in primary.sizes.items()
    )
    labels = {dim: (new if dim in new.dims else primary).indexes.get(dim) for dim in sizes}
    coordinates = {dim: index for dim, index in labels.items() if index is not None}
    return xr.DataArray(np.broadcast_to(0, [*sizes.values()]), coordinates, [*sizes])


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


def _at_labels_of(primary: xr.DataArray | xr.Dataset, other: xr.DataArray, name: str) -> xr.DataArray:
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
