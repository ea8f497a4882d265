"""NumPy's functions whose result is as long as the data says: `nonzero`, `compress`, `unique` and their kin."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from .folding import column_numbers
from .operands import as_row, check_axis, converted, refuse_out, tape_of
from .selections import compacted, count_of, first, selected
from .tape import fault, untraceable
from .values import Row, Traced, overload


def _truth(row: Row) -> Any:
    return converted(row, "bool")


@overload(np.flatnonzero)
def _flatnonzero(a: Traced) -> Row:
    row = as_row(a._tape, a)
    return selected(column_numbers(row), _truth(row))


@overload(np.nonzero)
def _nonzero(a: Traced) -> tuple[Row]:
    if not a.ndim:
        raise fault(ValueError, "np.nonzero needs a per-element value, but this is one number for each row")
    return (_flatnonzero(a),)


class Column(Traced):
    """What `np.argwhere` gives: an array of shape (count, 1), which is good for taking its one column back out."""

    __slots__ = ("_row",)

    def __init__(self, row: Row) -> None:
        self._tape, self._type, self._row = row._tape, row._type, row

    ndim = property(lambda self: 2)
    shape = property(lambda self: (self._row.size, 1))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise untraceable("np.argwhere gives two dimensions, of which one depends on the data: write np.flatnonzero")

    def __len__(self) -> int:
        return self.column

    def __getitem__(self, key: Any) -> Any:
        which, *rest = key if isinstance(key, tuple) else (key,)
        part = self._row[which]
        if not rest:
            return Column(part) if part.ndim else as_row(self._tape, part)
        return part if len(rest) == 1 and type(rest[0]) is int and rest[0] in (0, -1) else self.column

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function in (np.shape, np.ndim):
            return getattr(self, function.__name__)
        ignores_shape = function in (np.ravel, np.size, np.min, np.max, np.amin, np.amax, np.sum, np.mean, np.median)
        return function(self._row) if ignores_shape and len(args) == 1 and not kwargs else self.column

    def ravel(self, order: str = "C") -> Row:
        return self._row

    def reshape(self, *shape: Any) -> Any:
        return self._row if shape in ((-1,), ((-1,),)) else self.column

    def squeeze(self, axis: Any = None) -> Any:
        return self._row if axis in (1, -1) else self.column  # Otherwise a single index would become a number.

    def min(self) -> Any:
        return self._row.min()

    def max(self) -> Any:
        return self._row.max()


@overload(np.argwhere)
def _argwhere(a: Traced) -> Column:
    if not a.ndim:
        raise untraceable("np.argwhere needs a per-element value, but this is one number for each row")
    return Column(_flatnonzero(a))


@overload(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    check_axis(axis)
    refuse_out(out)
    if not isinstance(condition, list | tuple) and np.ndim(condition) != 1:
        raise fault(ValueError, "condition must be a 1-d array")
    return _extract(condition, a)


overload("compress")(lambda a, condition, axis=None, out=None: _compress(condition, a, axis, out))


@overload(np.extract)
def _extract(condition: Any, arr: Any) -> Any:
    """The condition may be of any length, so long as it is false beyond the row."""
    tape = tape_of(condition, arr)
    assert tape is not None
    return as_row(tape, arr)[np.flatnonzero(condition)]


@overload(np.trim_zeros)
def _trim_zeros(filt: Traced, trim: str = "fb", axis: Any = None) -> Any:
    check_axis(axis)
    if trim.lower() not in ("f", "b", "fb", "bf"):
        raise fault(ValueError, f"unexpected character(s) in `trim`: {trim!r}")
    if not isinstance(filt, Row):
        return filt
    found = _flatnonzero(filt)
    size: Any = count_of(filt)
    start = np.min(found, initial=size) if "f" in trim.lower() else None
    return filt[start : np.max(found, initial=-1) + 1 if "b" in trim.lower() else None]


@overload(np.unique)
def _unique(
    ar: Traced,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    check_axis(axis)
    if not ar.ndim and (return_inverse or axis is not None):
        raise untraceable("np.unique needs a per-element value, but this is one number for each row")
    row = as_row(ar._tape, ar)
    ordered: Any = np.sort(row)
    packed: Any = compacted(ordered)
    before = np.concatenate([packed[:1], packed[:-1]])
    differs = (packed != before) & ~(np.isnan(before) & equal_nan) | (column_numbers(packed) == 0)
    is_first = first(differs, count_of(ordered))
    results = [first(packed, count_of(ordered))[is_first]]
    if return_index:
        results.append(np.argsort(row)[is_first])
    if return_inverse:
        results.append(np.zeros_like(row, np.int64))
        results[-1][np.argsort(row)] = np.cumsum(is_first) - 1
    if return_counts:
        starts = _flatnonzero(is_first)
        results.append(_with_length(np.diff(starts, append=count_of(row)), starts))
    return tuple(results) if len(results) > 1 else results[0]


def _with_length(row: Any, model: Row) -> Row:
    """`row`, which is known to be as long as `model`, so that the two need no check when they meet."""
    return first(compacted(row), count_of(model))


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


overload(np.unique_values)(lambda x: _unique(x, equal_nan=False))
overload(np.unique_counts)(lambda x: UniqueCountsResult(*_unique(x, return_counts=True, equal_nan=False)))
overload(np.unique_inverse)(lambda x: UniqueInverseResult(*_unique(x, return_inverse=True, equal_nan=False)))
overload(np.unique_all)(lambda x: UniqueAllResult(*_unique(x, True, True, True, equal_nan=False)))
