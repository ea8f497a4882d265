"""Dask arrays. A call is traced and checked at once, and returns lazy arrays.

pieces      cuts a program into folds of a chunk, joins of their states, and what follows
graph       lays those out over the chunks, and `reread` keeps its memory bounded
tasks       runs one of them on a worker, to which `packing` carries the program

`overlap` runs a moving window, and `groups` a call with `offsets=` or `by=`. `unknown_sizes` traces a call on arrays
whose sizes only computing them will tell.
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from ...calls.arguments import Argument, as_numpy, is_on_gpu
from ...calls.call import Action, Call, Onward
from ...calls.outputs import unflattened, with_flat_outputs
from ...calls.shapes import row_length
from ...calls.targets import target_named
from ...calls.windowed import window_of
from ...compiler.lengths import for_length
from ...errors import bad_call
from ...ir.program import Program
from ...target.context import Context
from ...target.request import Result, make_request
from . import former_format, groups, overlap, pieces, unknown_sizes
from .graph import Graph

# The names under which 26be1ce pickled a Dask array's tasks.
sys.modules |= {f"{__name__}.portable": former_format, f"{__name__}.stages": pieces}


def adapt(call: Call, onward: Onward) -> Any:
    for value in call.values:
        _check_collection(value)
    if call.out is not None:
        raise bad_call(TypeError, "a call on Dask arrays is lazy, so it takes no out=: use dask.array.store")
    if call.is_grouped:
        return groups.run(call, _checked, partial(adapt, onward=onward), onward)
    is_known = not any(isinstance(value, da.Array) and np.isnan(value.size) for value in call.values)
    program, _, arrays, axes, keepdims, _ = call.trace(_checked) if is_known else unknown_sizes.trace(call, _checked)
    outlines = [Result(unknown_sizes.guessed(array.shape), (0,) * array.ndim, array.dtype) for array in arrays]
    program = for_length(program, row_length(outlines[0].shape, axes))
    make_request(program, outlines, axes)  # Raises now what the whole array would, such as for the max of nothing.
    window = window_of(call) if is_known and len(axes) == 1 and arrays[0].size else None
    if window and len(arrays[0].chunks[axes[0]]) > 1:
        if call.action is not Action.RUN:
            context = onward(_on_rows_of(call, axes[0], max(*arrays[0].chunks[axes[0]], window)))
            note = "Dask: the reduced axis stays chunked; each chunk borrows a window's columns"
            return context and replace(context, notes=(*context.notes, note))

        def program_for(length: int) -> Program:
            return for_length(_on_rows_of(call, axes[0], length).trace(_checked).program, length)

        return overlap.over_windows(call.name, arrays[0], axes[0], window, program_for, call.options.target)
    graph = Graph(call.name, with_flat_outputs(program), arrays, axes, call.options.target)
    if call.action is Action.RUN:
        pairs = zip(program.outputs, graph.outputs, strict=True)
        results = [result if output.per_element or keepdims else result.squeeze(axes) for output, result in pairs]
        return unflattened(results, program, axes)

    # The pages of these arrays are never touched, so they take no memory.
    requests = [task.request([np.empty(*chunk) for chunk in chunks]) for task, chunks in graph.passes]
    target = target_named(call.options.target)
    with target.on_one_thread():
        if call.action is Action.EXPLAIN:
            return _explained(program, graph, [target.explain(request) for request in requests])
        for request in requests:
            target.compile(request)  # Workers that share this machine's disk cache find the code there.
    return None


def _on_rows_of(call: Call, axis: int, length: int) -> Call:
    """The same call on one chunk's rows, of that length."""
    shape = [length if at == axis else size for at, size in enumerate(call.primary.chunksize)]
    return call.with_primary(np.empty(shape, call.primary.dtype))  # Its pages are never touched.


def _explained(program: Program, graph: Graph, contexts: list[Context]) -> Context:
    """How the last pass would run on the largest chunk, with the code of every pass."""
    if graph.is_split:
        note = "Dask: the reduced axis stays chunked; each pass folds the chunks, and a tree joins their states"
    elif graph.gathers_rows:
        note = "Dask: the body reads other columns, so the array is rechunked into whole rows"
    else:
        note = "Dask: each chunk holds whole rows, and is one task"
    source, passes = "\n".join(each.source for each in contexts), sum(each.num_phases for each in contexts)
    return replace(contexts[-1], num_phases=passes, notes=(*program.notes, note), source=source)


def _check_collection(value: Any) -> None:
    if dask.is_dask_collection(value) and not isinstance(value, da.Array):
        advice = "convert it with .to_dask_array(lengths=True) or dask.array.from_delayed"
        raise bad_call(TypeError, f"of Dask's collections rowwise takes arrays, not a {type(value).__name__}: {advice}")


def _checked(argument: Argument) -> Any:
    """A Dask array whose chunks NumPy can read, or else a NumPy array."""
    name, value = argument.name, argument.value
    example = value._meta if isinstance(value, da.Array) else value
    if is_on_gpu(example):
        advice = "pass NumPy chunks with target='gpu', or call the kernel in .map_blocks"
        raise bad_call(TypeError, f"{name!r} is on a GPU, but a call on Dask arrays takes NumPy chunks: {advice}")
    array = as_numpy(example, name)
    return array if example is value else value
