"""The memory limit of a case: the quickest of several ways to read its inputs and write its outputs once."""

import ctypes
import itertools
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

import rowwise as rw
from rowwise.cpu.runtime import toolchain

from ..cases import Case
from ..checking import leaves
from ..timing import seconds_once
from . import Call
from .with_rowwise import bind

LINE_BYTES = 64
LINES_PER_STEP = 8


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder, "limit.so")
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run([*toolchain.command(), *flags, source, "-o", library], check=True)
        loaded = ctypes.CDLL(str(library))
    loaded.touch_once.restype = ctypes.c_int64
    return loaded


def whole_lines(array: np.ndarray) -> np.ndarray:
    """The bytes of a contiguous array, less the partial cache lines at its ends."""
    raw = array.reshape(-1).view(np.uint8)[-array.ctypes.data % LINE_BYTES :]
    return raw[: raw.size - raw.size % LINE_BYTES]


def passes(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> list[Call]:
    arrays = [whole_lines(each) for each in (*inputs, *outputs)]
    rows = [(each.ctypes.data, each.size // LINE_BYTES, number >= len(inputs)) for number, each in enumerate(arrays)]
    table = (ctypes.c_int64 * (3 * len(rows)))(*itertools.chain(*rows))
    table.keeps_alive = arrays
    steps = ctypes.c_int64(max(each.size for each in arrays) // (LINE_BYTES * LINES_PER_STEP))
    return [
        partial(_library().touch_once, table, len(rows), steps, ways, streams, prefetches, rw.get_num_threads())
        for ways, streams, prefetches in itertools.product((1, 4), (False, True), (False, True))
    ]


def prepare(case: Case) -> Call:
    return of_call(bind(case))


def of_call(call: partial) -> Call:
    return min(passes(call.args, leaves(call())), key=lambda each: min(seconds_once(each) for _ in range(4)))
