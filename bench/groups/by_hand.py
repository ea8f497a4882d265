"""The cases in parallel numba, as a careful user would write them. Sums are plain loops, which fastmath vectorises."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import prange

from .cases import Data, GroupCase

parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
serial = numba.njit(fastmath=True, error_model="numpy", inline="always")


@serial
def moments(row: Any, length: int) -> tuple[float, float]:
    """`length` counts the zeros that are not stored too."""
    mean, squares = row.sum() / length, 0.0
    for at in range(len(row)):
        squares += (row[at] - mean) ** 2
    return mean, np.sqrt((squares + (length - len(row)) * mean * mean) / length)


@parallel
def runs_reduced(x: Any, offsets: Any, operation: int, length: int) -> Any:
    out = np.empty(len(offsets) - 1, x.dtype)
    for group in prange(len(out)):
        row = x[offsets[group] : offsets[group + 1]]
        if operation == 0:
            total = x.dtype.type(0)
            for at in range(len(row)):
                total += row[at]
            out[group] = total
        elif operation == 1:
            out[group] = moments(row, length or len(row))[1]
        else:
            out[group] = np.median(row)
    return out


@parallel
def runs_z_score(x: Any, offsets: Any, eps: float) -> Any:
    out = np.empty_like(x)
    for group in prange(len(offsets) - 1):
        row, own = x[offsets[group] : offsets[group + 1]], out[offsets[group] : offsets[group + 1]]
        mean, std = moments(row, len(row))
        for at in range(len(row)):
            own[at] = (row[at] - mean) / (std + eps)
    return out


@parallel
def runs_softmax(x: Any, offsets: Any) -> Any:
    out = np.empty_like(x)
    for group in prange(len(offsets) - 1):
        for column in range(x.shape[1]):
            top, total = x[offsets[group], column], x.dtype.type(0)
            for at in range(offsets[group], offsets[group + 1]):
                top = max(top, x[at, column])
            for at in range(offsets[group], offsets[group + 1]):
                out[at, column] = np.exp(x[at, column] - top)
                total += out[at, column]
            for at in range(offsets[group], offsets[group + 1]):
                out[at, column] /= total
    return out


@parallel
def runs_log_counts(x: Any, offsets: Any) -> Any:
    out = np.empty_like(x)
    for group in prange(len(offsets) - 1):
        scale = np.float32(1e4) / moments(x[offsets[group] : offsets[group + 1]], 1)[0]
        for at in range(offsets[group], offsets[group + 1]):
            out[at] = np.log1p(x[at] * np.float32(scale))
    return out


@parallel
def scattered_sums(x: Any, labels: Any, count: int, fields: int, threads: int) -> Any:
    """For each label: the sum and, with three fields, the count and the sum of squares. Each thread has a table."""
    tables = np.zeros((threads, count, fields))
    for thread in prange(threads):
        for at in range(len(x) * thread // threads, len(x) * (thread + 1) // threads):
            tables[thread, labels[at], 0] += x[at]
            if fields == 3:
                tables[thread, labels[at], 1] += 1
                tables[thread, labels[at], 2] += x[at] * x[at]
    return tables


@parallel
def scattered_z_score(x: Any, labels: Any, means: Any, scales: Any) -> Any:
    out = np.empty_like(x)
    for at in prange(len(x)):
        out[at] = (x[at] - means[labels[at]]) * scales[labels[at]]
    return out


@numba.njit
def dealt(x: Any, labels: Any, count: int) -> tuple[Any, Any]:
    offsets = np.zeros(count + 1, np.int64)
    offsets[1:] = np.cumsum(np.bincount(labels))
    cursors, out = offsets[:-1].copy(), np.empty_like(x)
    for at in range(len(x)):
        out[cursors[labels[at]]] = x[at]
        cursors[labels[at]] += 1
    return out, offsets


@parallel
def planes(x: Any, order: Any, offsets: Any, operation: int, eps: float) -> Any:
    """Groups along the first of two axes, a plane at a time."""
    out = np.empty((len(x) if operation == 3 else len(offsets) - 1, x.shape[1]), x.dtype)
    for group in prange(len(offsets) - 1):
        members = order[offsets[group] : offsets[group + 1]]
        if operation == 2:
            for column in range(x.shape[1]):
                out[group, column] = np.median(x[:, column][members])
            continue
        total, squares = np.zeros(x.shape[1], x.dtype), np.zeros(x.shape[1], x.dtype)
        for at in members:
            for column in range(x.shape[1]):
                total[column] += x[at, column]
        mean = total / x.dtype.type(len(members))
        for at in members[: len(members) * (operation > 0)]:
            for column in range(x.shape[1]):
                squares[column] += (x[at, column] - mean[column]) ** 2
        std = np.sqrt(squares / x.dtype.type(len(members)))
        if operation < 3:
            out[group] = total if operation == 0 else std
            continue
        scale = x.dtype.type(1) / (std + x.dtype.type(eps))
        for at in members:
            for column in range(x.shape[1]):
                out[at, column] = (x[at, column] - mean[column]) * scale[column]
    return out


def call_for(case: GroupCase, given: Data, eps: float) -> Callable[[], Any]:
    x, offsets, labels = given
    number = {"sum": 0, "std": 1, "median": 2, "z_score": 3}.get(case.operation)
    if case.kind == "sparse" and number is None:
        return lambda: type(x)((runs_log_counts(x.data, x.indptr), x.indices.copy(), x.indptr.copy()), x.shape).data
    if case.kind == "sparse":
        return partial(runs_reduced, x.data, x.indptr, number, x.shape[1])
    if case.operation == "softmax":
        return lambda: runs_softmax(x.reshape(len(x), -1), offsets).reshape(x.shape)
    if case.kind == "offsets":
        return partial(runs_z_score, x, offsets, eps) if number == 3 else partial(runs_reduced, x, offsets, number, 0)
    if x.ndim == 2:
        return lambda: planes(x, *dealt(np.arange(len(x)), labels, case.groups), number, eps)
    if case.operation == "median":
        return lambda: runs_reduced(*dealt(x, labels, case.groups), 2, 0)

    def scattered() -> Any:
        sums = scattered_sums(x, labels, case.groups, 3 if number else 1, numba.get_num_threads()).sum(0).T
        if not number:
            return sums[0]
        means = sums[0] / sums[1]
        std = np.sqrt(sums[2] / sums[1] - means * means)
        return std if number == 1 else scattered_z_score(x, labels, means, 1 / (std + eps))

    return scattered
