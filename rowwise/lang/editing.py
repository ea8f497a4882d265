"""Rows with elements taken out or put in: `np.delete`, `np.insert` and `np.r_`."""

from typing import Any

import numpy as np

from .creation import arange
from .folding import column_numbers
from .indexing import index_of, positions_of
from .operands import adopt, as_row, check_axis, name_of, tape_of, traced
from .selections import compacted, count_of, require_one_length
from .sizes import static_extent
from .tape import fault, untraceable
from .values import Traced, overload


def _row_among(arr: Any, axis: Any, *others: Any) -> Any:
    check_axis(axis)
    tape = tape_of(arr, *others)
    assert tape is not None
    if axis is not None and not isinstance(arr, list | tuple) and np.ndim(arr) == 0:
        raise fault(ValueError, "one number for each row has no axis")
    return as_row(tape, arr)


def _is_static(obj: Any) -> bool:
    return not tape_of(*((obj.start, obj.stop, obj.step) if isinstance(obj, slice) else (obj,)))


@overload(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    row = _row_among(arr, axis, obj)
    if not row._subset and not isinstance(obj, slice | list | tuple | range) and np.ndim(obj) == 0:
        position = Traced(row._tape, positions_of(row, index_of(row, obj))[0], "int64")
        return np.where(column_numbers(row[1:]) < position, row[:-1], row[1:])
    if not row._subset and _is_static(obj):
        return row[np.delete(np.arange(len(row)), obj)]
    is_kept = np.ones_like(row, bool)
    if not isinstance(obj, slice) and name_of(obj := traced(row._tape, obj)) == "bool":
        require_one_length(row, as_row(row._tape, obj), ValueError, "a mask must be as long as the row")
    is_kept[obj] = False
    return row[is_kept]


@overload(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    row = _row_among(arr, axis, obj, values)
    tape, given = row._tape, as_row(row._tape, values)
    added: Any = np.zeros_like(given, row.dtype)
    added[:] = given if np.ndim(given) and tape_of(values) else values
    if not isinstance(obj, slice | range) and (index := index_of(row, obj)).ndim == 0:
        tape.check(((index < -count_of(row)) | (index > count_of(row)))._node, IndexError, "the index is out of bounds")
        joined = np.concatenate([row[:index], added, row[index:]])
        if row._subset or added._subset or static_extent(index) is not None:
            return joined
        return compacted(joined)[: row.size + added.size]
    if row._subset or added._subset or not _is_static(obj):
        raise untraceable("np.insert takes one position if any depends on the data, or the row's length does")
    sources = np.insert(np.arange(len(row)), obj, len(row) + np.arange(len(added)))
    return np.concatenate([row, added])[sources]


@overload("r_")
def _joined(key: Any) -> Any:
    """`np.r_[key]`."""
    parts = [_range_of(each) if isinstance(each, slice) else each for each in (key if type(key) is tuple else (key,))]
    if any(isinstance(each, str) for each in parts):
        raise untraceable("np.r_ takes no directive in a body, which sees one row: leave the string out")
    tape = tape_of(*parts)
    assert tape is not None
    dtype = np.result_type(*(each if type(each) in (bool, int, float) else adopt(tape, each) for each in parts))
    return np.concatenate([as_row(tape, each).astype(dtype) for each in parts])


def _range_of(key: slice) -> Any:
    return np.r_[key] if _is_static(key) else arange(0 if key.start is None else key.start, key.stop, key.step)
