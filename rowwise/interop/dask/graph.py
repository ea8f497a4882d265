"""The task graph of one call: which piece runs on which chunks."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.layers import ArraySliceDep

from ...ir.dtypes import numpy_dtype
from ...ir.program import Output, Program, Role
from ...target.layout import spanned_axes
from .packing import packed
from .pieces import CARRIES, Piece, Split, split, unsplit
from .reread import reread
from .tasks import Feed, Pairing, Task
from .unknown_sizes import guessed, is_unknown, refuse

Chunks = tuple[tuple[int, ...], ...]

# The partial states that one task joins.
JOINED_AT_ONCE = 8


class Spread(NamedTuple):
    """An array, and the axes of the primary that its dimensions lie along."""

    array: Any
    axes: tuple[int, ...]


class Graph:
    def __init__(
        self, name: str, program: Program, arrays: Sequence[Any], axes: tuple[int, ...], target: str | None
    ) -> None:
        """`arrays` are the run-time arguments, from Dask or NumPy."""
        self._name, self._program, self._axes, self._target = name, program, axes, target
        self._shape: tuple[int, ...] = arrays[0].shape
        self._every_axis = tuple(range(len(self._shape)))
        self._given = [self._spread(array, spec.role) for array, spec in zip(arrays, program.inputs, strict=False)]
        self._chunks: Chunks = tuple(map(self._chunks_along, self._every_axis))
        self._states: dict[Feed, Spread] = {}
        # The tasks that read the primary, one for each pass, with the shapes and dtypes of their largest chunks.
        self.passes: list[tuple[Task, list[tuple[tuple[int, ...], np.dtype]]]] = []

        is_cut = [len(self._chunks[axis]) > 1 for axis in axes]
        may_scan = len(axes) == 1 and all(size > 0 for size in self._chunks[axes[0]])
        pieces = split(program, axes[:-1] if any(is_cut[1:]) else (), may_scan) if any(is_cut) else None
        self.is_split = pieces is not None
        self.gathers_rows = any(is_cut) and pieces is None
        if any(is_cut) and any(is_unknown(self._shape[axis]) for axis in axes) and _needs_column_numbers(pieces):
            refuse("the body needs column numbers, or reads other columns")
        if self.gathers_rows:
            self._chunks = self._chunks_of_whole_rows(arrays[0].dtype)
        # The per-row ones keep the reduced axes.
        self.outputs = self._split(pieces) if pieces else self._outputs(unsplit(program), self._chunks)

    def _spread(self, array: Any, role: Role) -> Spread:
        if role is Role.WHOLE:
            return Spread(array, ())
        spanned = spanned_axes(role, len(self._shape), self._axes)
        return Spread(array, spanned[len(spanned) - array.ndim :])

    def _chunks_along(self, axis: int) -> tuple[int, ...]:
        """The primary's, or else those of the first Dask array that spans the axis."""
        for array, axes in self._given:
            if isinstance(array, da.Array) and axis in axes and self._spans(array.shape[axes.index(axis)], axis):
                return tuple(array.chunks[axes.index(axis)])
        return (self._shape[axis],)

    def _spans(self, size: int, axis: int) -> bool:
        return size == self._shape[axis] or is_unknown(size)

    def _chunks_of_whole_rows(self, dtype: np.dtype) -> Chunks:
        """With fewer rows to a chunk, so that it stays within Dask's usual size."""
        if any(map(is_unknown, self._shape)):  # Dask cannot cut those rows up.
            return tuple((self._shape[a],) if a in self._axes else self._chunks[a] for a in self._every_axis)
        wanted = tuple(-1 if axis in self._axes or 0 in self._shape else "auto" for axis in self._every_axis)
        return da.core.normalize_chunks(wanted, self._shape, dtype=dtype, previous_chunks=self._chunks)

    def _chunks_with(self, columns: tuple[int, ...]) -> Chunks:
        return tuple(columns if axis in self._axes else sizes for axis, sizes in enumerate(self._chunks))

    def _split(self, pieces: Split) -> list[da.Array]:
        rounds, per_row, per_element = pieces
        for number, fold, join, scan in rounds:
            ones = tuple((1,) * len(each) if axis in self._axes else each for axis, each in enumerate(self._chunks))
            partials = self._on_chunks(fold, self._chunks, ones, fold.record, "chunk")
            if scan:
                self._states["state", number] = Spread(self._carries(partials, join, scan.reverse), self._every_axis)
                continue
            joining = partial(_join, self._task(join))
            options = {"dtype": join.record, "meta": partials._meta, "split_every": JOINED_AT_ONCE, "keepdims": True}
            joined = da.reduction(partials, _unchanged, joining, self._axes, name=f"{self._name}-fold", **options)
            self._states["state", number] = Spread(joined, self._every_axis)
        results = {
            False: iter(self._outputs(per_row, self._chunks_with((1,)), reads_primary=False)),
            True: iter(self._outputs(per_element, self._chunks)),
        }
        return [next(results[output.per_element]) for output in self._program.outputs]

    def _carries(self, totals: da.Array, join: Piece, reverse: bool) -> da.Array:
        """For each chunk, the join of the totals of those before it."""
        fields = [(name, totals.dtype[name]) for name in totals.dtype.names]
        record, lines = np.dtype([*fields, (CARRIES, bool)], align=True), totals.rechunk({self._axes[0]: -1})
        carrying = partial(_carry, self._task(join), record, reverse)
        carries = self._blockwise(carrying, [(lines, self._every_axis)], lines.chunks, record, "carry")
        return carries.rechunk(totals.chunks)

    def _outputs(self, piece: Piece, chunks: Chunks, reads_primary: bool = True) -> list[da.Array]:
        outputs = piece.program.outputs
        if not outputs:
            return []
        first, label = outputs[0], "store" if reads_primary else "finish"
        results = self._on_chunks(piece, chunks, self._chunks_of(first), numpy_dtype(first.dtype), label, reads_primary)
        if len(outputs) == 1:
            return [results]
        return [
            self._blockwise(operator.getitem, [(results, self._every_axis), (position, None)], chunks, dtype, "output")
            for position, output in enumerate(outputs)
            for chunks, dtype in [(self._chunks_of(output), numpy_dtype(output.dtype))]
        ]

    def _chunks_of(self, output: Output) -> Chunks:
        if not output.per_element:
            return self._chunks_with((1,))
        return self._chunks_with((output.extent,)) if isinstance(output.extent, int) else self._chunks

    def _on_chunks(
        self, piece: Piece, chunks: Chunks, result: Chunks, dtype: Any, label: str, reads_primary: bool = True
    ) -> da.Array:
        task = self._task(piece)
        fed = [self._states.get(feed) or self._input(feed[1]) for feed in task.feeds[0 if reads_primary else 1 :]]
        if reads_primary:
            self.passes.append((task, [(guessed(array.chunksize), array.dtype) for array, _ in fed]))
        else:
            fed.insert(0, Spread(self._blank(chunks), self._every_axis))
        # No piece asks where a chunk lies along an axis of unknown size.
        place = (ArraySliceDep(tuple(map(guessed, chunks))), self._every_axis) if self.is_split else ((), None)
        return self._blockwise(task, [place, *fed], result, dtype, label)

    def _blank(self, chunks: Chunks) -> da.Array:
        """Stands in for the primary, where a piece needs no more than the number of its rows."""
        shape, dtype = tuple(map(sum, chunks)), self._given[0].array.dtype
        if not any(map(is_unknown, shape)):
            return da.zeros(shape, chunks=chunks, dtype=dtype)
        firsts = self._input(0).array.blocks[tuple(0 if a in self._axes else slice(None) for a in self._every_axis)]
        return self._blockwise(_one_column, [(firsts, self._every_axis), (self._axes, None)], chunks, dtype, "rows")

    def _blockwise(self, function: Any, pairs: Sequence[Any], chunks: Chunks, dtype: Any, label: str) -> da.Array:
        return da.blockwise(
            function,
            self._every_axis,
            *(each for pair in pairs for each in pair),
            adjust_chunks=dict(enumerate(chunks)),
            align_arrays=False,
            concatenate=any(each.shape for each in self._program.inputs) or None,
            meta=np.empty((0,) * len(chunks), dtype),
            token=f"{self._name}-{label}",
        )

    def _task(self, piece: Piece) -> Task:
        pairings = tuple(
            Pairing(slot, dim, axis)
            for slot, (array, axes) in enumerate(self._given)
            for dim, axis in enumerate(axes)
            if slot and is_unknown(array.shape[dim])
        )
        shape = guessed(self._shape)
        return Task(packed(piece.program), piece.sources, piece.record, shape, self._axes, self._target, pairings)

    def _input(self, slot: int) -> Spread:
        """An argument or a captured array, chunked like the primary."""
        if slot < len(self._given):
            array, axes = self._given[slot]
        else:
            reduced = [self._shape[axis] for axis in self._axes]
            array, axes = self._program.captured[slot - len(self._given)].reshape(reduced), self._axes
        if self._program.inputs[slot].shape:
            # One chunk, along indices of its own, which every task gets.
            first = len(self._shape) + sum(len(each.shape) for each in self._program.inputs[:slot])
            whole = array.rechunk(-1) if isinstance(array, da.Array) else da.from_array(array, -1)
            return Spread(whole, tuple(range(first, first + array.ndim)))
        pairs = zip(axes, array.shape, strict=True)
        chunks = tuple(self._chunks[axis] if self._spans(size, axis) else (size,) for axis, size in pairs)
        if array.size == 0:  # Dask does not rechunk those.
            return Spread(da.empty(array.shape, chunks=chunks, dtype=array.dtype), axes)
        if not isinstance(array, da.Array):
            return Spread(da.from_array(array, chunks), axes)
        if self.passes and not is_unknown(array.size):
            reduced_dims = [dim for dim, axis in enumerate(axes) if axis in self._axes]
            array = reread(array, reduced_dims, seed=self.passes[-1][0].__dask_tokenize__())
        return Spread(array.rechunk(chunks), axes)


def _needs_column_numbers(pieces: Split | None) -> bool:
    if pieces is None:
        return True
    every_piece = (*(each.fold for each in pieces.rounds), pieces.per_row, pieces.per_element)
    return any(source.kind == "offset" for piece in every_piece for source in piece.sources)


def _one_column(chunk: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return np.zeros([1 if axis in axes else size for axis, size in enumerate(chunk.shape)], chunk.dtype)


def _unchanged(partials: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    return partials


def _join(task: Task, partials: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    return task((), partials)


def _carry(task: Task, record: np.dtype, reverse: bool, totals: np.ndarray) -> np.ndarray:
    running, carries = task((), totals), np.zeros(totals.shape, record)
    earlier, later = ((*[slice(None)] * task.axes[0], part) for part in (slice(-1), slice(1, None)))
    source, target = (later, earlier) if reverse else (earlier, later)
    for name, rows in zip(record.names or (), running if isinstance(running, tuple) else [running], strict=False):
        carries[name][target] = rows[source]
    carries[CARRIES][target] = True
    return carries
