"""Whether a later pass reads an array's chunks again, or has Dask keep them from the first pass.

No chunk of a row can be finished until all of them have been folded, so keeping them takes the memory of whole rows.
"""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask._task_spec import DataNode, GraphNode, convert_legacy_graph
from dask.blockwise import Blockwise
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArrayBlockwiseDep
from dask.optimization import cull
from dask.utils import parse_bytes

# Rows are kept while they take no more than this many chunks of the size that Dask is configured to aim for.
CHUNKS_KEPT = 2


def reread(array: da.Array, reduced: Sequence[int], seed: str) -> da.Array:
    """`array` under other keys, if its rows are too large to keep and its chunks can be had again. Otherwise itself.

    Each chunk is one blockwise task, which Dask fuses with the piece that takes it, so it is not read ahead of time.
    """
    sizes = (size if dim in reduced else array.chunksize[dim] for dim, size in enumerate(array.shape))
    if math.prod(sizes) * array.itemsize <= CHUNKS_KEPT * parse_bytes(dask.config.get("array.chunk-size")):
        return array
    if not _mixes_no_chunks(array.dask):
        return array
    tasks = convert_legacy_graph(dict(array.dask))
    if not _can_run_again(array.dask, tasks):
        return array
    name, dims = f"reread-{dask.base.tokenize(array.name, seed)}", tuple(range(array.ndim))
    recipes = _Recipes(array, tasks)
    return da.blockwise(operator.call, dims, recipes, dims, name=name, align_arrays=False, meta=array._meta)


def _mixes_no_chunks(graph: HighLevelGraph) -> bool:
    """Whether every operation is elementwise, or takes one chunk at most. Others may be costly to repeat."""
    keys = graph.get_all_external_keys()
    return all(
        all(set(indices or ()) <= set(layer.output_indices) for _, indices in layer.indices)
        if isinstance(layer, Blockwise)
        else all(len(layer.get_dependencies(key, keys)) <= 1 for key in layer)
        for layer in graph.layers.values()
    )


def _can_run_again(graph: HighLevelGraph, tasks: dict[Any, GraphNode]) -> bool:
    """Whether the graph is nothing but array operations, which Dask holds to be pure, and the files that they read.

    A task of `dask.delayed` may give something else on a second run, and what is in memory already need not be read.
    """
    for layer in graph.layers.values():
        is_array = layer.collection_annotations is not None
        for key in layer:
            task = tasks.get(key)  # None for a future.
            if task is None or layer.annotations or key in task.dependencies or not task.dependencies <= tasks.keys():
                return False
            is_file = isinstance(task, DataNode) and not isinstance(task.value, np.ndarray)
            if isinstance(task, DataNode) if is_array else not is_file:
                return False
    return True


class _Recipes(ArrayBlockwiseDep):
    """For each chunk, a function that computes it from nothing."""

    def __init__(self, array: da.Array, tasks: dict[Any, GraphNode]) -> None:
        super().__init__(array.chunks)
        self._name, self._tasks = array.name, tasks

    def __getitem__(self, position: tuple[int, ...]) -> Any:
        key = (self._name, *position)
        return partial(_compute, cull(self._tasks, [key])[0], key)


def _compute(tasks: dict[Any, GraphNode], key: Any) -> Any:
    return dask.core.get(tasks, [key])[0]
