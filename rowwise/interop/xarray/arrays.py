"""A DataArray: names become axes, the arrays inside are passed on, and the results are labelled again."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from ...calls.call import Call, Onward
from ...calls.outputs import map_outputs
from ...ir.program import Role
from ..grouping import with_groups
from ..labelled import Along, wrapped
from .alignment import Dims, lined_up, reduced_dims, writable
from .grouping import Grouping


def run(call: Call, onward: Onward, grouping: Grouping | None) -> Any:
    primary = call.primary
    reduced = (grouping.along,) if grouping else reduced_dims(call, primary)
    bare = _unlabelled(call, reduced, grouping)

    def labelled(result: Any, name: Hashable, along: Along) -> xr.DataArray:
        new = grouping if along is Along.GROUPS else None
        gone = () if along is Along.COLUMNS else reduced
        changed = [key for key, each in primary.coords.items() if not set(each.dims).isdisjoint(gone)]
        coords = primary.coords.to_dataset().drop_vars(changed)
        coords = coords.assign_coords(new.coords) if new else coords
        dims, attrs = _dims_of(result.ndim, primary.dims, reduced, new), primary.attrs if keeps_attrs(call) else None
        # Given no name, a DataArray would take a Dask array's key for one.
        return xr.DataArray(result, coords.coords, dims, attrs=attrs).rename(primary.name if name is None else name)

    return wrapped(call, bare, onward(bare), labelled)


def keeps_attrs(call: Call) -> bool:
    given = call.options.keep_attrs
    return bool(given) if given is not None else xr.get_options()["keep_attrs"] is True


def _dims_of(ndim: int, primary: Dims, reduced: Dims, grouping: Grouping | None) -> Dims:
    """In the place of the reduced dimension, a result may have the groups, and then several axes of its own."""
    if ndim == len(primary) and not grouping:
        return primary
    kept, new = tuple(dim for dim in primary if dim not in reduced), [grouping.new_dim] if grouping else []
    new += [f"{reduced[0]}_{number}" for number in range(ndim - len(kept) - len(new))]
    axis = primary.index(reduced[0])
    return (*kept[:axis], *new, *kept[axis:])


def _unlabelled(call: Call, reduced: Dims, grouping: Grouping | None) -> Call:
    """The same call on the arrays inside."""
    primary, values, broadcasting = call.primary, list(call.values), call.traces.broadcasting
    for argument in call.arguments:
        if argument.origin is None or not isinstance(argument.value, xr.DataArray):
            continue
        if grouping and argument.role is Role.PER_ROW:
            values[argument.origin] = lined_up(argument, grouping.per_group(primary), (), False)
        else:
            is_weights = broadcasting is not None and argument.name == broadcasting.weights
            values[argument.origin] = lined_up(argument, primary, reduced, is_weights)

    def unwrapped(out: Any, name: Hashable) -> Any:
        is_per_group = grouping and grouping.along not in getattr(out, "dims", ())
        return writable(out, grouping.per_group(primary) if grouping and is_per_group else primary)

    if call.out is not None:
        values[call.binding.option_origins["out"]] = map_outputs(unwrapped, call.out)
    bare = call.with_values(values)
    if "keep_attrs" in call.binding.option_origins:
        bare = bare.with_options(keep_attrs=None)
    if grouping:
        bare = with_groups(bare, grouping.groups)
    if call.kwargs.get("dim") is None:
        return bare.with_options(axis=primary.get_axis_num(reduced)) if grouping else bare
    return bare.with_keyword("axis", primary.get_axis_num(reduced), "dim")
