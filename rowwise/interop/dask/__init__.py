"""Dask arrays. A call is traced and checked at once, and returns lazy arrays.

pieces      cuts a program into folds of a chunk, joins of their states, and what follows
graph       lays those out over the chunks, and `reread` keeps its memory bounded
tasks       runs one of them on a worker, to which `packing` carries the program
"""

import sys
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from ...calls import host
from ...calls.arguments import Call, is_on_gpu
from ...calls.written import Written
from ...cpu.runtime import run as cpu
from ...cpu.runtime.explain import explain
from ...errors import bad_call
from ...ir.program import Program
from ...target.context import Context
from ...target.request import Request, Result, make_request
from . import former_format, pieces
from .graph import Graph

# The names under which 26be1ce pickled a Dask array's tasks.
sys.modules |= {f"{__name__}.portable": former_format, f"{__name__}.stages": pieces}


def run_call(written: Written) -> Any:
    call, program, axes, graph = _traced(written)
    results = [
        result if output.per_element or call.options.keepdims else result.squeeze(axes)
        for output, result in zip(program.outputs, graph.outputs, strict=True)
    ]
    return program.structure.pack(results)


def explain_call(written: Written) -> Context:
    """How the last pass would run on the largest chunk, with the code of every pass."""
    call, program, _, graph = _traced(written)
    if call.options.target == "gpu":
        from ... import gpu

        contexts = [gpu.explain(request) for request in _requests(graph)]
    else:
        contexts = [replace(explain(request), block_size=1) for request in _requests(graph)]
    if graph.is_split:
        note = "Dask: the reduced axis stays chunked; each pass folds the chunks, and a tree joins their states"
    elif graph.gathers_rows:
        note = "Dask: the body reads other columns, so the array is rechunked into whole rows"
    else:
        note = "Dask: each chunk holds whole rows, and is one task"
    source, passes = "\n".join(each.source for each in contexts), sum(each.num_phases for each in contexts)
    return replace(contexts[-1], num_phases=passes, notes=(*program.notes, note), source=source)


def compile_call(written: Written) -> None:
    """Workers that share this machine's disk cache find the code there."""
    call, _, _, graph = _traced(written)
    for request in _requests(graph):
        if call.options.target == "gpu":
            from ... import gpu

            gpu.compile_request(request)
        else:
            cpu.fuse(request)


def _requests(graph: Graph) -> list[Request]:
    # The pages of these arrays are never touched, so they take no memory.
    return [task.request([np.empty(*chunk) for chunk in chunks]) for task, chunks in graph.passes]


def _traced(written: Written) -> tuple[Call, Program, tuple[int, ...], Graph]:
    for value in written.values:
        _check_collection(value)
    call = written.bind(written.args, written.kwargs)
    if call.options.dim is not None:
        raise bad_call(TypeError, "dim= names a dimension of an xarray DataArray: for other arrays use axis=")
    if call.options.out is not None:
        raise bad_call(TypeError, "a call on Dask arrays is lazy, so it takes no out=: use dask.array.store")
    arrays = [_checked(argument.value, argument.name) for argument in call.inputs]
    outlines = [Result(array.shape, (0,) * array.ndim, array.dtype) for array in arrays]
    program, axes = written.traces.program(written.body, call, outlines)
    make_request(program, outlines, axes)  # Raises now what the whole array would, such as for the max of nothing.
    name = getattr(written.body, "__name__", "rowwise").strip("<>")
    return call, program, axes, Graph(name, program, arrays, axes, call.options.target)


def _check_collection(value: Any) -> None:
    if isinstance(value, da.Array):
        if np.isnan(value.size):
            raise bad_call(ValueError, "a Dask array's chunk sizes are unknown: call its .compute_chunk_sizes() first")
    elif dask.is_dask_collection(value):
        advice = "convert it with .to_dask_array(lengths=True) or dask.array.from_delayed"
        raise bad_call(TypeError, f"of Dask's collections rowwise takes arrays, not a {type(value).__name__}: {advice}")


def _checked(value: Any, name: str) -> Any:
    """A Dask array whose chunks NumPy can read, or else a NumPy array."""
    example = value._meta if isinstance(value, da.Array) else value
    if is_on_gpu(example):
        advice = "pass NumPy chunks with target='gpu', or call the kernel in .map_blocks"
        raise bad_call(TypeError, f"{name!r} is on a GPU, but a call on Dask arrays takes NumPy chunks: {advice}")
    array = host.as_numpy(example, name)
    return array if example is value else value
