"""Groups of Dask arrays. The columns are put in their groups' order, and cut into chunks of whole groups.

A group that is longer than any chunk stays in several, and is reduced as a row of its own would be.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import Any

import dask.array as da
import numpy as np

from ...calls.arguments import Argument, as_numpy
from ...calls.call import Action, Call, Onward
from ...calls.grouped import GroupedCall, trace_groups
from ...calls.groups import from_offsets
from ...calls.outputs import flatten_out, unflattened
from ...calls.targets import target_named
from ...errors import bad_call
from ...ir.dtypes import numpy_dtype
from ...ir.program import Role
from ...target.ragged import Programs, RaggedRequest, blank
from .packing import Packed, packed


@dataclass(frozen=True)
class GroupTask:
    """Runs the whole groups of one chunk, given their lengths."""

    shortest: tuple[int, ...]
    portable: tuple[Packed, ...]
    shapes: tuple[tuple[int, ...] | None, ...]
    axis: int
    target: str | None

    def __dask_tokenize__(self) -> str:
        return repr((self.shortest, [each.digest for each in self.portable], self.shapes, self.axis, self.target))

    def __call__(self, lengths: np.ndarray, *chunks: Any) -> tuple[np.ndarray, ...]:
        programs = Programs(self.shortest, tuple(each.program for each in self.portable), self.shapes)
        runs = from_offsets(np.concatenate([[0], np.cumsum(lengths)])).runs
        arrays = [as_numpy(chunk, "a chunk") for chunk in chunks]
        for array, declared in zip(arrays, programs.programs[0].inputs, strict=False):
            if array.dtype.name != declared.dtype:
                raise TypeError(f"a Dask array that declares the dtype {declared.dtype} has a chunk of {array.dtype}")
        target = target_named(self.target)
        with target.on_one_thread():
            return tuple(target.run_ragged(RaggedRequest(programs, runs, arrays, self.axis)))


def run(call: Call, read: Callable[[Argument], Any], run_dense: Onward, onward: Onward) -> Any:
    if any(isinstance(value, da.Array) and np.isnan(value.size) for value in call.values):
        raise bad_call(ValueError, "groups need the array's sizes: call .compute_chunk_sizes() first")
    if call.action is not Action.RUN:
        return onward(call.with_values(map(_outline, call.values)))
    grouped = trace_groups(call, read)
    groups, axis, programs = grouped.groups, grouped.axis, grouped.programs
    for length in groups.lengths[:1]:
        programs.serving(length)  # An empty group that has no answer raises now.
    like = _chunked_like(grouped.arrays)
    arrays = [
        _in_order(grouped, each.role, a, like.chunks) for each, a in zip(grouped.inputs, grouped.arrays, strict=True)
    ]
    parts = [
        _alone(grouped, arrays, cuts[0], run_dense) if is_alone else _together(grouped, arrays, cuts, call)
        for cuts, is_alone in _cuts(groups.offsets, max(*like.chunks[axis], 1))
    ]
    results = []
    for own, pieces in zip(programs.shapes, map(list, zip(*parts, strict=True)), strict=True):
        if own is None and (missing := groups.size - int(groups.offsets[-1])):
            shape = _along(pieces[0].shape, axis, missing)
            pieces.append(da.full(shape, blank(pieces[0].dtype), dtype=pieces[0].dtype, chunks=like.chunksize))
        result = da.concatenate(pieces, axis)
        if own is None and groups.runs.order is not None:
            result = da.take(result, np.argsort(groups.runs.order), axis)
        results.append(result if own is not None else result.rechunk(like.chunks))
    return unflattened(results, grouped.model, (axis + 1,))


def _outline(value: Any) -> Any:
    """A lazy array stands as one with no memory."""
    return np.broadcast_to(value.dtype.type(0), value.shape) if isinstance(value, da.Array) else value


def _chunked_like(arrays: Sequence[Any]) -> da.Array:
    """The array whose chunks the others take: the first lazy one if it has the primary's shape, or else the primary."""
    lazy = next((each for each in arrays if isinstance(each, da.Array) and each.ndim), None)
    return lazy if lazy is not None and lazy.shape == arrays[0].shape else da.asarray(arrays[0])


def _along(values: Sequence[Any], axis: int, value: Any) -> tuple[Any, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def _in_order(grouped: GroupedCall, role: Role | None, array: Any, chunks: tuple[Any, ...]) -> Any:
    """Broadcast, and chunked like the primary along the other axes."""
    axis, shape, runs = grouped.axis, grouped.arrays[0].shape, grouped.groups.runs
    if role is Role.PER_ROW:
        return da.broadcast_to(array, _along(shape, axis, runs.group_count)).rechunk(_along(chunks, axis, -1))
    if role is not Role.ELEMENT:
        return array
    array = da.broadcast_to(array, shape).rechunk(chunks)
    return array if runs.order is None else da.take(array, runs.order, axis)


def _cuts(offsets: np.ndarray, longest: int) -> Iterator[tuple[list[int], bool]]:
    """The groups at which some chunks start and the last ends, and whether that is one group of several chunks."""
    cuts = [0]
    while cuts[-1] < len(offsets) - 1:
        first = cuts[-1]
        stop = int(np.searchsorted(offsets, offsets[first] + longest, "right")) - 1
        if stop > first:
            cuts.append(stop)
            continue
        if len(cuts) > 1:
            yield cuts, False
        yield [first, first + 1], True
        cuts = [first + 1]
    if len(cuts) > 1 or len(offsets) == 1:
        yield cuts if len(cuts) > 1 else [0, 0], False


def _alone(grouped: GroupedCall, arrays: list[Any], group: int, run_dense: Onward) -> list[da.Array]:
    lead, offsets, values = (slice(None),) * grouped.axis, grouped.groups.offsets, list(grouped.dense.values)
    places = {Role.ELEMENT: slice(offsets[group], offsets[group + 1]), Role.PER_ROW: group}
    for argument, array in zip(grouped.inputs, arrays, strict=True):
        if argument.role in places:
            values[grouped.origin_of(argument)] = array[(*lead, places[argument.role])]
    results = flatten_out(run_dense(grouped.dense_call(values, grouped.axis)), grouped.model)
    flat = grouped.flattened(results, grouped.axis)
    return [
        each if own is None else each[(*lead, None)] for each, own in zip(flat, grouped.programs.shapes, strict=True)
    ]


def _together(grouped: GroupedCall, arrays: list[Any], cuts: list[int], call: Call) -> list[da.Array]:
    axis, offsets, programs = grouped.axis, grouped.groups.offsets, grouped.programs
    bounds = {Role.ELEMENT: offsets[cuts].tolist(), Role.PER_ROW: cuts}
    sizes = {role: tuple(stop - start for start, stop in pairwise(each)) for role, each in bounds.items()}
    axes = tuple(range(arrays[0].ndim))
    operands: list[Any] = [da.from_array(np.diff(offsets[cuts[0] : cuts[-1] + 1]), (sizes[Role.PER_ROW],)), (axis,)]
    own_axes = count(len(axes))
    for argument, array in zip(grouped.inputs, arrays, strict=True):
        if argument.role in bounds:
            part = array[(*(slice(None),) * axis, slice(bounds[argument.role][0], bounds[argument.role][-1]))]
            if not part.size:  # Dask leaves the chunks of an empty array as they are.
                part = da.empty(part.shape, dtype=part.dtype, chunks=_along(array.chunks, axis, sizes[argument.role]))
            operands += [part.rechunk({axis: sizes[argument.role]}), axes]
        else:
            operands += [da.asarray(array).rechunk(-1), tuple(islice(own_axes, array.ndim))]
    task = GroupTask(
        programs.shortest, tuple(map(packed, programs.programs)), programs.shapes, axis, call.options.target
    )
    meta = np.empty((0,) * len(axes), object)
    every = da.blockwise(task, axes, *operands, token=call.name, meta=meta, align_arrays=False, concatenate=True)
    results = []
    for position, (output, own) in enumerate(zip(programs.outputs, programs.shapes, strict=True)):
        chunks = _along(arrays[0].chunks, axis, sizes[Role.ELEMENT if own is None else Role.PER_ROW])
        if own:
            chunks = (*chunks[: axis + 1], (int(np.prod(own)),), *chunks[axis + 1 :])
        meta = np.empty((0,) * len(chunks), numpy_dtype(output.dtype))
        new_axis = [axis + 1] if own else None
        results.append(da.map_blocks(operator.getitem, every, position, chunks=chunks, new_axis=new_axis, meta=meta))
    return results
