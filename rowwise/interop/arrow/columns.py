"""Arrow's arrays, unwrapped. Each list of a column is a row."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ...calls.arguments import Argument
from ...calls.call import Action, Call, Onward
from ...calls.groups import from_offsets
from ...calls.outputs import listed
from ...calls.shapes import named_axes
from ...errors import bad_call
from ...ir.program import Role
from ..labelled import Along, wrapped

Column: TypeAlias = pa.Array | pa.ChunkedArray


def run(call: Call, onward: Onward) -> Any:
    primary = call.primary
    if not _is_ragged(primary):
        return onward(call.with_arguments(lambda each: _as_numpy(each.value, each.name)))
    axes = named_axes(call.options.axis, 2)
    if axes not in ([1], [0, 1], [1, 0]) or call.is_grouped:
        raise bad_call(ValueError, "each list of a column is a row: pass axis=-1 or None, and no offsets= or by=")
    if hasattr(primary.type.value_type, "value_field"):
        message = f"{call.arguments[0].name!r} has lists of lists, but a row is a list of numbers"
        raise bad_call(TypeError, f"{message}: pass its .flatten(), or its .explode() in polars")
    if len(axes) == 2:
        return onward(call.with_arguments(lambda each: _as_numpy(_values_of(each.value), each.name)))
    chunks = [each for each in getattr(primary, "chunks", ()) if len(each)]
    return _run_chunks(call, chunks, onward) if _may_run_apart(call, chunks) else _run_lists(call, onward)


def all_values(column: Any) -> Any:
    while _is_list(column):
        column = _values_of(column)
    return column


def _may_run_apart(call: Call, chunks: list[pa.Array]) -> bool:
    """That spares joining the chunks, which copies them."""
    has_other_rows = any(each.role in (Role.ELEMENT, Role.PER_ROW, Role.PER_COLUMN) for each in call.arguments[1:])
    if len(chunks) < 2 or has_other_rows or call.out is not None or call.action is not Action.RUN:
        return False
    # A null makes floats of integers, and every chunk must give the same dtype.
    return pa.types.is_floating(call.primary.type.value_type) or not any(each.flatten().null_count for each in chunks)


def _run_chunks(call: Call, chunks: list[pa.Array], onward: Onward) -> Any:
    parts = [_run_lists(call.with_primary(chunk), onward) for chunk in chunks]
    if len({tuple(map(_form, listed(each))) for each in parts}) > 1:
        return _run_lists(call, onward)  # Their lengths gave different dtypes or shapes, which joining would hide.
    joined = (
        pa.chunked_array(each) if isinstance(each[0], pa.Array) else np.concatenate(each)
        for each in zip(*map(listed, parts), strict=True)
    )
    return call.wrapped(parts[0], lambda *_: next(joined))


def _form(result: Any) -> Hashable:
    return result.type if isinstance(result, pa.Array) else (result.dtype, result.shape[1:])


def _run_lists(call: Call, onward: Onward) -> Any:
    offsets = _offsets_of(call.primary)

    def unwrapped(argument: Argument) -> Any:
        value, name = argument.value, argument.name
        if _is_list(value):
            if value is not call.primary and not np.array_equal(_offsets_of(value), offsets):
                raise bad_call(ValueError, f"the lists of {name!r} must be as long as the primary's, one by one")
            return _as_numpy(_values_of(value), name)
        if argument.role is Role.ELEMENT:
            advice = "annotate it rw.PerRow for a value for each list, or rw.Whole for a table"
            raise bad_call(TypeError, f"the primary is a column of lists, but {name!r} is not: {advice}")
        return _as_numpy(value, name)

    def as_lists(result: np.ndarray, name: Hashable, along: Along) -> Any:
        if along is not Along.COLUMNS:
            return result[:, None] if call.options.keepdims and result.ndim == 1 else result
        is_small = pa.types.is_list(call.primary.type) and offsets[-1] < 2**31
        return (pa.ListArray if is_small else pa.LargeListArray).from_arrays(offsets, pa.array(result))

    bare = call.with_arguments(unwrapped).with_options(offsets=from_offsets(offsets), axis=0)
    return wrapped(call, bare, onward(bare), as_lists)


def _is_list(value: Any) -> bool:
    return isinstance(value, Column) and hasattr(value.type, "value_field")


def _is_ragged(value: Any) -> bool:
    """A null list is an empty row, even among lists of a fixed size."""
    return _is_list(value) and (not pa.types.is_fixed_size_list(value.type) or bool(value.null_count))


def _whole(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _values_of(value: Any) -> Any:
    return _whole(value).flatten() if _is_list(value) else value


def _offsets_of(column: Column) -> np.ndarray:
    lists = _whole(column)
    if isinstance(lists, pa.ListArray | pa.LargeListArray) and len(lists) and not lists.null_count:
        offsets = lists.offsets.to_numpy()
        return offsets - offsets[0] if offsets[0] else offsets
    return np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)])


def _as_numpy(value: Any, name: str) -> Any:
    if not isinstance(value, Column):
        return np.asarray(value) if isinstance(value, pa.Table | pa.RecordBatch) else value
    if _is_ragged(value):
        raise bad_call(TypeError, f"{name!r} has lists of any length, which can only be the rows of the primary")
    if _is_list(value):
        values = _as_numpy(_values_of(value), name)
        return values.reshape(len(value), value.type.list_size, *values.shape[1:])
    if pa.types.is_null(value.type) or (pa.types.is_boolean(value.type) and value.null_count):
        value = value.cast(pa.float64())
    return _whole(value).to_numpy(zero_copy_only=False)
