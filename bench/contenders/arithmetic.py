"""The other hardware bound of a case: what its arithmetic takes when no byte comes from beyond the nearest caches.

The case's fused steps run over as many elements, in contiguous, aligned rows that are all the same memory. That leaves
out transposition and nearly all of the per-row work. One thread runs one thread's share.
"""

import math
from dataclasses import replace

import numpy as np

import rowwise as rw
from rowwise.cpu import target
from rowwise.ir.program import Program, Role
from rowwise.target.layout import Dim
from rowwise.target.request import make_request

from ..cases import Case
from ..timing import seconds_once
from . import Call
from .limit import LINE_BYTES
from .with_rowwise import bind

LENGTHS = (1024, 2048, 8192)
ELEMENTS_AT_ONCE = 2**19  # Of a larger call, the engine would expect that its results do not stay in cache.


def _aligned(values: np.ndarray) -> np.ndarray:
    raw = np.empty(values.nbytes + LINE_BYTES, np.uint8)
    copy = raw[-raw.ctypes.data % LINE_BYTES :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def _input(role: Role, dtype: str, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Integers are labels or masks, and 1 suits both."""
    if role in (Role.SCALAR, Role.PER_ROW):
        return np.ones(shape[0] if role is Role.PER_ROW else (), dtype)
    if np.dtype(dtype).kind != "f":
        return np.broadcast_to(np.ones((), dtype), shape)
    row = _aligned(np.random.default_rng(seed).uniform(0.5, 3, shape[1]).astype(dtype))
    return row if role is Role.PER_COLUMN else np.broadcast_to(row, shape)


def over_one_row(program: Program, elements: int, length: int) -> Call:
    repeats = math.ceil(elements / ELEMENTS_AT_ONCE)
    shape = (math.ceil(elements / repeats / length), length)
    inputs = [_input(each.role, each.dtype, shape, slot) for slot, each in enumerate(program.inputs)]
    request = make_request(program, inputs, axes=(1,))
    # No public call lets the rows of an output overlap.
    request = replace(request, outputs=tuple(each._replace(rows=(Dim(shape[0], 0),)) for each in request.outputs))
    outs = [_aligned(np.zeros(result.shape[1:] or 1, result.dtype)) for result in request.results]
    target.compile(request)
    plan = target.plan(request)
    return lambda: [plan.run(inputs, outs) for _ in range(repeats)]


def prepare(case: Case) -> Call | None:
    if not case.is_large:
        return None
    call, threads = bind(case), rw.get_num_threads()
    program = call.func._request(call.args, call.keywords).program
    lengths = [program.length] if program.length else LENGTHS
    rw.set_num_threads(1)
    try:
        calls = [over_one_row(program, math.prod(case.shape) // threads, length) for length in lengths]
    finally:
        rw.set_num_threads(threads)
    return min(calls, key=lambda each: min(seconds_once(each) for _ in range(4)))
