"""A moving window along a chunked axis. Each chunk borrows the columns that its first window reaches back to."""

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np

from ...ir.dtypes import numpy_dtype
from ...ir.program import Program
from .packing import packed
from .pieces import unsplit
from .tasks import Task


def over_windows(
    name: str, array: da.Array, axis: int, window: int, program_for: Callable[[int], Program], target: str | None
) -> da.Array:
    """`program_for` takes the length of a row."""
    depth = dict.fromkeys(range(array.ndim), (0, 0)) | {axis: (window - 1, 0)}
    wide_enough = array.rechunk({axis: da.overlap.ensure_minimum_chunksize(window, array.chunks[axis])})
    extended = da.overlap.overlap(wide_enough, depth, "none")
    pieces = {length: unsplit(program_for(length)) for length in set(extended.chunks[axis])}
    tasks = {
        length: Task(packed(each.program), each.sources, None, array.shape, (axis,), target)
        for length, each in pieces.items()
    }
    meta = np.empty((0,) * array.ndim, numpy_dtype(pieces[min(pieces)].program.outputs[0].dtype))
    results = extended.map_blocks(partial(_run, tasks, axis), meta=meta, token=f"{name}-window")
    return da.overlap.trim_internal(results, depth, "none").rechunk(array.chunks)


def _run(tasks: dict[int, Task], axis: int, chunk: np.ndarray) -> np.ndarray:
    return tasks[chunk.shape[axis]]((), chunk)
