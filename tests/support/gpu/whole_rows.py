"""Bodies that between them use every part of a kernel with strips. Their results are exact, on `halves`."""

import numpy as np

from rowwise import ir
from rowwise.lang import Row


def halves(rows, length, dtype="float32", seed=0):
    """Sums of these are exact, in whatever order, and they have many ties."""
    whole = np.random.default_rng([length, seed]).integers(-60, 61, (rows, length))
    return (whole / 2 if np.dtype(dtype).kind == "f" else whole // 2).astype(dtype)


def produced(model, node):
    rows = enumerate(node.rows)
    return [Row(model._tape, ir.Produced(node, number), row.dtype, extent=row.extent) for number, row in rows]


def first_and_last(x, reverse, period):
    """A scan whose join does not commute, and whose fields differ in size."""
    dtypes = x._node.dtype, "int64", "bool"
    left, right = ([kind(*field) for field in enumerate(dtypes)] for kind in (ir.State, ir.Other))
    join = left[0], right[1], ir.apply("bitwise_xor", left[2], right[2])
    monoid = ir.Monoid(None, tuple(ir.constant(0, dtype) for dtype in dtypes), join)
    elements = x._node, (x * 2).astype(np.int64)._node, (x > 0)._node
    return produced(x, ir.Scan(monoid, x._extent, elements, reverse, period))


def expected_first_and_last(x, reverse, period):
    columns, period = np.arange(x.shape[-1]), period or x.shape[-1]
    start = columns // period * period
    low, high = (columns, np.minimum(start + period, len(columns)) - 1) if reverse else (start, columns)
    counts = np.pad(np.cumsum(x > 0, -1), [(0, 0), (1, 0)])
    return [x[:, low], x[:, high] * 2, (counts[:, high + 1] - counts[:, low]) % 2 == 1]


def scattered(values, columns, size, combine):
    return produced(values, ir.Scatter(values._node, columns._node, values._extent, size, combine))[0]


def expected_scattered(values, columns, size, combine):
    result, sent = np.zeros((len(values), size), values.dtype), (columns >= 0) & (columns < size)
    places = np.nonzero(sent)[0], columns[sent]
    if combine == "add":
        np.add.at(result, places, values[sent])
    else:
        result[places] = values[sent]
    return result
