"""pandas' frames and series: other arguments are lined up by label, and the results are labelled again."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..calls.arguments import Argument
from ..calls.call import Call, Onward
from ..calls.shapes import named_axes
from ..errors import bad_call
from ..ir.program import Role
from .grouping import groups_of
from .labelled import Along, wrapped

Labelled: TypeAlias = pd.Series | pd.DataFrame


def adapt(call: Call, onward: Onward) -> Any:
    if not isinstance(call.primary, Labelled):
        if any(each.role and isinstance(each.value, Labelled) for each in call.arguments):
            message = f"the primary, {call.arguments[0].name!r}, has no labels to line a pandas object up with"
            raise bad_call(TypeError, f"{message}: make it one too, or pass the other's .to_numpy()")
        return onward(call.with_arguments(lambda each: _bare(each.value, repr(each.name))))
    if call.out is not None:
        raise bad_call(TypeError, "a call on a pandas object takes no out=: assign its result")
    call = _with_named_keys(call)
    if isinstance(call.options.by, pd.Series) and "axis" not in call.binding.option_origins:
        call = call.with_options(axis=0)  # As in `groupby`. A frame's numbered columns would often match it too.
    primary = call.primary
    if not (axes := sorted(named_axes(call.options.axis, primary.ndim))):
        raise bad_call(ValueError, "a call on a pandas object must reduce an axis: for axis=(), pass its .to_numpy()")
    call, group_labels = _with_groups(call, primary.axes[axes[0]]) if call.is_grouped else (call, None)
    per_row = [group_labels if axis in axes else labels for axis, labels in enumerate(primary.axes)]

    weights = call.traces.broadcasting and call.traces.broadcasting.weights
    bare = call.with_arguments(
        lambda each: _lined_up(each, per_row if each.role is Role.PER_ROW else primary.axes, axes, each.name == weights)
    )
    own_name = primary.name if isinstance(primary, pd.Series) else None

    def labelled(result: Any, name: Hashable, along: Along) -> Any:
        # None stands for an axis of the result's own, whose positions are its labels.
        own = [group_labels] if along is Along.GROUPS else []
        own += [None] * (np.ndim(result) - primary.ndim + len(axes) - len(own))
        kept = [labels for axis, labels in enumerate(primary.axes) if axis not in axes]
        labels = primary.axes if along is Along.COLUMNS else [*kept[: axes[0]], *own, *kept[axes[0] :]]
        if len(labels) > 2:
            message = f"a result of shape {result.shape} has too many axes for pandas"
            raise bad_call(ValueError, f"{message}: return a dict or a tuple of values, or pass .to_numpy()")
        if len(labels) == 1:
            return pd.Series(result, labels[0], name=own_name if name is None else name, copy=False)
        return pd.DataFrame(result, *labels, copy=False) if labels else result

    return wrapped(call, bare, onward(bare), labelled)


def _with_named_keys(call: Call) -> Call:
    """As in `groupby`, `by=` may name columns, or levels of the index. Those columns are not among the values."""
    primary, by = call.primary, call.options.by
    columns = primary.columns if isinstance(primary, pd.DataFrame) else ()
    may_group_index = "axis" not in call.binding.option_origins or 0 in named_axes(call.options.axis, primary.ndim)

    def is_key(name: Any) -> bool:
        return isinstance(name, str | int) and (name in columns or name in primary.index.names)

    if isinstance(by, str | int):
        if not is_key(by):
            raise bad_call(ValueError, f"by={by!r} is not among the primary's columns, nor a level of its index")
        if not may_group_index:
            raise bad_call(ValueError, f"by={by!r} has a label for each entry of the index, so axis must be 0")
        names = [by]
    elif type(by) is list and by and may_group_index and all(isinstance(each, str) and is_key(each) for each in by):
        if len(set(by)) < len(by):
            return call  # No key is given twice, so these are labels.
        names = by
    else:
        return call
    keys = [primary[name] if name in columns else primary.index.get_level_values(name) for name in names]
    own_columns = [name for name in names if name in columns]
    call = call.with_primary(primary.drop(columns=own_columns)) if own_columns else call
    return call.with_options(by=keys[0] if len(keys) == 1 else pd.MultiIndex.from_arrays(keys), axis=0)


def _with_groups(call: Call, along: pd.Index) -> tuple[Call, pd.Index]:
    """The call with its groups found, and their labels."""
    by = call.options.by
    groups = groups_of(call.options.offsets, _at_labels(by, along, 0, "by") if isinstance(by, pd.Series) else by)
    if by is None:
        return call.with_options(offsets=groups), pd.RangeIndex(len(groups))
    name = by.name if isinstance(by, pd.Series | pd.Index) else None
    labels = groups.labels if isinstance(groups.labels, pd.Index) else pd.Index(groups.labels)
    return call.with_options(by=groups), labels if name is None else labels.rename(name)


def _lined_up(argument: Argument, labels: list[Any], axes: list[int], is_weights: bool) -> Any:
    """`labels` has those of each axis that the argument may have, and None for one that it may not."""
    value, name, role = argument.value, argument.name, argument.role
    if not isinstance(value, Labelled) or role is Role.WHOLE:
        return _bare(value, repr(name))
    possible = [axis for axis, each in enumerate(labels) if each is not None]
    if value.ndim == len(possible):
        own = possible
    elif value.ndim == 1 and possible:
        own = axes[-1:]  # A series is a row, as the body sees one, or else has a value for each group.
    else:
        raise bad_call(ValueError, f"{name!r} has {value.ndim} axes, but its role has {len(possible)}")
    for axis, of_primary in enumerate(own):
        value = _at_labels(value, labels[of_primary], axis, repr(name))
    is_column = own == [0] and len(possible) == 2 and role is not Role.PER_COLUMN and not is_weights
    return _bare(value, repr(name))[:, None] if is_column else _bare(value, repr(name))


def _at_labels(value: Labelled, wanted: pd.Index, axis: int, name: str) -> Any:
    """It may have more labels than are wanted, but none may be missing."""
    own = value.axes[axis]
    if own.equals(wanted):
        return value
    if not own.is_unique or (positions := own.get_indexer(wanted)).min(initial=0) < 0:
        message = f"{name} does not have each of the primary's labels exactly once"
        raise bad_call(ValueError, f"{message}: line it up with .reindex, or pass its .to_numpy() to go by position")
    return value.take(positions, axis)


def _bare(value: Any, name: str) -> Any:
    """With no copy, if it has one of NumPy's dtypes throughout."""
    if not isinstance(value, Labelled | pd.Index | pd.api.extensions.ExtensionArray):
        return value
    own = value.dtypes.items() if isinstance(value, pd.DataFrame) else [(None, value.dtype)]
    dtypes = {}
    for column, dtype in own:
        if dtype not in dtypes and dtype.kind not in "biuf":
            which = name if column is None else f"the column {column!r} of {name}"
            advice = "convert it" if column is None else "convert it, or leave it out with .select_dtypes"
            raise bad_call(TypeError, f"{which} holds {dtype}, not numbers: {advice}")
        dtypes[dtype] = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    common = np.result_type(*dtypes.values() or [float])
    if all(isinstance(each, np.dtype) for each in dtypes) or not np.any(np.asarray(value.isna())):
        return value.to_numpy(common)
    return value.to_numpy(common if common.kind == "f" else np.float64, na_value=np.nan)
