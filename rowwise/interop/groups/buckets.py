"""Groups as dense calls, one for each length. A *bucket* is all the groups of a length, side by side.

The array's own library gathers the buckets and puts the results back in order. So its autograd and its transforms see
nothing new.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ...calls.arguments import Argument
from ...calls.call import Call, Onward
from ...calls.grouped import GroupedCall, trace_groups
from ...calls.outputs import flatten_out
from ...ir.dtypes import numpy_dtype
from ...ir.program import Role
from ...target.ragged import blank
from .results import finished


@dataclass
class Library:
    """NumPy's functions, which `jax.numpy` has too."""

    read: Callable[[Argument], Any]
    functions: Any = np

    def dtype_of(self, array: Any) -> np.dtype:
        return np.dtype(array.dtype)

    def positions(self, values: np.ndarray, like: Any) -> Any:
        return self.functions.asarray(values)

    def take(self, array: Any, positions: Any, axis: int) -> Any:
        return self.functions.take(array, positions, axis)

    def split(self, array: Any, sizes: Sequence[int], axis: int) -> Sequence[Any]:
        return self.functions.split(array, list(accumulate(sizes))[:-1], axis)

    def joined(self, arrays: Sequence[Any], axis: int) -> Any:
        return self.functions.concatenate(arrays, axis)

    def full(self, shape: tuple[int, ...], value: float, like: Any) -> Any:
        return self.functions.full(shape, value, like.dtype)

    def broadcast(self, array: Any, shape: tuple[int, ...]) -> Any:
        return self.functions.broadcast_to(array, shape)


def run_in_buckets(call: Call, run_dense: Onward, library: Library) -> Any:
    grouped = trace_groups(call, library.read, library.dtype_of)
    return finished(call, grouped.model, grouped.axis, flat_results(grouped, run_dense, library))


def flat_results(grouped: GroupedCall, run_dense: Onward, library: Library) -> list[Any]:
    groups, axis, primary = grouped.groups, grouped.axis, grouped.arrays[0]
    lengths = np.diff(groups.offsets)
    by_length = np.argsort(lengths, kind="stable")
    lengths = lengths[by_length]
    columns = np.arange(groups.offsets[-1]) + np.repeat(
        groups.offsets[by_length] - (lengths.cumsum() - lengths), lengths
    )
    columns = columns if groups.runs.order is None else groups.runs.order[columns]
    # With no groups, a bucket of none still gives the results their shapes.
    buckets = list(zip(groups.counts, groups.lengths, strict=True))
    buckets = buckets if groups.offsets[-1] else [*buckets, (0, grouped.programs.shortest[-1])]
    orders = {Role.ELEMENT: library.positions(columns, primary), Role.PER_ROW: library.positions(by_length, primary)}

    calls = _dense_calls(grouped, library, buckets, orders)
    calls = [
        each
        for each, (count, length) in zip(calls, buckets, strict=True)
        if not count or grouped.programs.serving(length)
    ]
    parts = zip(
        *(grouped.flattened(flatten_out(run_dense(each), grouped.model), axis + 1) for each in calls), strict=True
    )

    places = np.full(groups.size, len(columns))
    places[columns] = np.arange(len(columns))
    group_places, results = library.positions(np.argsort(by_length), primary), []
    element_places = library.positions(places, primary) if None in grouped.programs.shapes else None
    for own, output, pieces in zip(grouped.programs.shapes, grouped.programs.outputs, parts, strict=True):
        if own is not None:
            results.append(library.take(library.joined(pieces, axis), group_places, axis))
            continue
        flat = [_with_axes(each, axis, 2, (each.shape[axis] * each.shape[axis + 1],)) for each in pieces]
        if len(columns) < groups.size:
            shape = (*flat[0].shape[:axis], 1, *flat[0].shape[axis + 1 :])
            flat.append(library.full(shape, blank(numpy_dtype(output.dtype)), flat[0]))
        results.append(library.take(library.joined(flat, axis), element_places, axis))
    return results


def _dense_calls(
    grouped: GroupedCall, library: Library, buckets: list[tuple[int, int]], orders: dict[Role, Any]
) -> list[Call]:
    axis, shape = grouped.axis, tuple(grouped.arrays[0].shape)
    values = [list(grouped.dense.values) for _ in buckets]
    for argument, array in zip(grouped.inputs, grouped.arrays, strict=True):
        if argument.role not in orders:
            if argument.origin is not None and not isinstance(array, np.ndarray):
                for own in values:
                    own[argument.origin] = array
            continue
        is_per_row = argument.role is Role.PER_ROW
        size = len(grouped.groups) if is_per_row else shape[axis]
        whole = library.broadcast(array, (*shape[:axis], size, *shape[axis + 1 :]))
        sizes = [(count,) if is_per_row else (count, length) for count, length in buckets]
        pieces = library.split(library.take(whole, orders[argument.role], axis), [*map(int, map(np.prod, sizes))], axis)
        for own, piece, own_sizes in zip(values, pieces, sizes, strict=True):
            own[grouped.origin_of(argument)] = _with_axes(piece, axis, 1, own_sizes)
    return [grouped.dense_call(each, axis + 1) for each in values]


def _with_axes(array: Any, axis: int, count: int, sizes: tuple[int, ...]) -> Any:
    return array.reshape((*array.shape[:axis], *sizes, *array.shape[axis + count :]))
