"""A Dataset: the call is made on each variable that has the reduced dimension, and the others stay as they are."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from ...calls.call import Action, Call, Onward
from ...calls.outputs import listed
from ...errors import bad_call
from . import arrays
from .alignment import Dims, reduced_dims
from .grouping import grouping_of


def run(call: Call, onward: Onward) -> Any:
    dataset = call.primary
    if call.out is not None or "axis" in call.binding.option_origins:
        raise bad_call(TypeError, "a Dataset's variables have their own axes: give dim=, and no axis= or out=")
    grouping = grouping_of(call)
    if grouping and grouping.new_dim in dataset.data_vars:
        dataset = _with_key_as_coordinate(dataset, grouping.new_dim, call.options.by)
        call = call.with_primary(dataset)
    if grouping is None and call.kwargs.get("dim") is None:
        raise bad_call(TypeError, "for a Dataset, name the dimension to reduce with dim=, or all of them with dim=...")
    reduced = (grouping.along,) if grouping else reduced_dims(call, dataset)
    others = {name: each for name, each in dataset.data_vars.items() if set(each.dims).isdisjoint(reduced)}
    # As in xarray's own reductions, text and dates are left out.
    numbers = [
        name for name, each in dataset.data_vars.items() if name not in others and each.dtype.kind not in "mMOSUT"
    ]
    if not numbers:
        raise bad_call(ValueError, f"no variable of the Dataset has numbers along {reduced}")
    results = {name: arrays.run(_on_variable(call, name, reduced), onward, grouping) for name in numbers}
    if call.action is not Action.RUN:
        return results[numbers[0]]
    outputs = zip(*map(listed, results.values()), strict=True)
    unchanged = {name: each for name, each in dataset.coords.items() if set(each.dims).isdisjoint(reduced)}

    def gathered(*_: Any) -> xr.Dataset:
        variables = others | dict(zip(numbers, next(outputs), strict=True))
        in_order = {name: variables[name] for name in dataset.data_vars if name in variables}
        return xr.Dataset(in_order, attrs=dataset.attrs if arrays.keeps_attrs(call) else None).assign_coords(unchanged)

    return call.wrapped(results[numbers[0]], gathered)


def _with_key_as_coordinate(dataset: xr.Dataset, name: Hashable, by: Any) -> xr.Dataset:
    """As in `groupby`, the variable that holds the labels is not among the values."""
    if not isinstance(by, str) and not dataset[name].equals(by):
        raise bad_call(ValueError, f"by= is called {name!r}, as a variable with other values is: .rename it")
    return dataset.set_coords([name])


def _on_variable(call: Call, name: Hashable, reduced: Dims) -> Call:
    values = list(call.values)
    for argument in call.arguments:
        if argument.origin is not None and isinstance(argument.value, xr.Dataset):
            if name not in argument.value.data_vars:
                raise bad_call(ValueError, f"{argument.name!r} has no variable {name!r}, as the primary has")
            values[argument.origin] = argument.value[name]
    own = call.with_values(values)
    return own.with_options(dim=[dim for dim in reduced if dim in own.primary.dims])
