"""Real 1-D arrays in a body: indexing one by a traced value, and writing traced values to one that the body made.

A real array cannot hold a traced value, so such a write *promotes* it. From then on a row stands for its memory.
"""

from typing import Any, NoReturn

import numpy as np

from .. import ir
from ..ir.dtypes import COMPUTE_DTYPE_OF, storage_name
from .dimensions import in_n_d
from .tape import Tape, untraceable
from .values import Row


def refuse_write(function: str) -> NoReturn:
    raise untraceable(f"{function} cannot write traced values to a real array: start from np.zeros_like of a row")


def _root(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def promoted(tape: Tape, array: np.ndarray, born: int = -1) -> Row:
    """`born` is the label of the loop that made it."""
    root = _root(array)
    if id(root) not in tape.promoted:
        dtype = storage_name(root.dtype)
        compute, flat = COMPUTE_DTYPE_OF[dtype], root.ravel()
        is_uniform = flat.tobytes() == flat[:1].tobytes() * len(flat)
        first = ir.constant(flat[0].astype(compute) if len(flat) else 0, compute)
        node = first if is_uniform else ir.Load(tape.capture(flat), compute)
        tape.promoted[id(root)] = root, Row(tape, node, dtype, extent=tape.within_limit(len(flat)))
        tape.promoted[id(root)][1]._born = born
    row: Row = current(tape, array)
    return row


def current(tape: Tape, value: Any) -> Any:
    """`value`, with a row in place of each array that has been promoted. A list is changed in place."""
    if not tape.promoted:
        return value
    if type(value) in (list, tuple):
        items = [current(tape, each) for each in value]
        if type(value) is list:
            value[:] = items
        return value if all(new is old for new, old in zip(items, value, strict=True)) else tuple(items)
    if not isinstance(value, np.ndarray) or id(_root(value)) not in tape.promoted:
        return value
    root, row = tape.promoted[id(_root(value))]
    if value.dtype != root.dtype or not root.flags.c_contiguous:
        raise untraceable(
            "traced values were written to this array's memory under another dtype or order: copy it first"
        )
    if value.ndim != 1 or not value.strides[0]:
        return in_n_d("like real", row, root, value)
    start, step = (value.ctypes.data - root.ctypes.data) // root.itemsize, value.strides[0] // root.itemsize
    return row if (start, step, len(value)) == (0, 1, root.size) else row[start::step][: len(value)]
