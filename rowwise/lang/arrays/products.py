"""Sums of products: `@`, `np.einsum` and their kin. Each is a broadcast product, summed over some of its axes."""

import operator
import string
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..dimensions import rank_of
from ..operands import name_of, refuse_keywords, refuse_out
from ..tape import fault, untraceable
from .array import grids_of, value_of
from .grids import Grid, checked_axes, checked_axis, mismatch, spelled
from .tables import N_D, any_rank, n_d

Label = str | int  # An int stands for one of the axes that are broadcast, counting from the last of them.


def contracted(grids: Sequence[Grid], labels: Sequence[Sequence[Label]], kept: Sequence[Label]) -> Any:
    """Axes with one label go together. Those that are not kept are summed over."""
    summed = [label for label in dict.fromkeys(each for own in labels for each in own) if label not in kept]
    every = [*summed, *kept]  # Of axes that are equally long, the last is cut along: one that is kept needs no folds.
    product = reduce(operator.mul, (value_of(_arranged(*pair, every)) for pair in zip(grids, labels, strict=True)))
    return np.sum(product, tuple(range(len(summed))), product.dtype) if summed else product


def _arranged(grid: Grid, labels: Sequence[Label], every: list[Label]) -> Grid:
    """With an axis for each label, which has size 1 if the grid lacks it."""
    labels = list(labels)
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first, second, *_ = (axis for axis, label in enumerate(labels) if label == repeated[0])
        _check_sizes(grid, first, grid, second)
        grid = grid.viewed(np.diagonal, 0, first, second)
        labels = [label for axis, label in enumerate(labels) if axis not in (first, second)] + repeated[:1]
    grid = grid.viewed(np.transpose, sorted(range(len(labels)), key=lambda axis: every.index(labels[axis])))
    return grid.viewed(np.expand_dims, [axis for axis, label in enumerate(every) if label not in labels])


def _check_sizes(a: Grid, a_axis: int, b: Grid, b_axis: int) -> None:
    if a.shape[a_axis] != b.shape[b_axis]:
        message = f"shapes {spelled(a.shape)} and {spelled(b.shape)} are not aligned for a product"
        raise mismatch(ValueError, message, a.shape, b.shape)


def _batch(count: int) -> list[Label]:
    return list(range(count - 1, -1, -1))


@n_d(np.matmul)
@any_rank(np.linalg.matmul)
def _matmul(x1: Any, x2: Any, /, *, dtype: Any = None, **others: Any) -> Any:
    refuse_keywords(np.matmul, others)
    a, b = grids_of(x1, x2)
    if not (a.ndim and b.ndim):
        raise fault(ValueError, "@ takes arrays, not numbers: use *")
    if dtype is not None:
        a, b = grids_of(*(value_of(each).astype(dtype) for each in (a, b)))
    _check_sizes(a, -1, b, -min(b.ndim, 2))
    rows, columns = ["i"] * (a.ndim > 1), ["k"] * (b.ndim > 1)
    labels = [*_batch(a.ndim - 2), *rows, "j"], [*_batch(b.ndim - 2), "j", *columns]
    return contracted([a, b], labels, [*_batch(max(a.ndim, b.ndim) - 2), *rows, *columns])


@n_d(np.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: int = -1, **others: Any) -> Any:
    refuse_keywords(np.vecdot, others)
    grids = [grid.viewed(np.moveaxis, axis, -1) for grid in grids_of(x1, x2)]
    _check_sizes(grids[0], -1, grids[1], -1)
    return contracted(grids, [[*_batch(grid.ndim - 1), "j"] for grid in grids], _batch(max(g.ndim for g in grids) - 1))


@any_rank(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = grids = grids_of(a, b)
    pairs = axes if rank_of(axes) else (list(range(-axes, 0)), list(range(axes)))
    labels: list[list[Label]] = [list(range(left.ndim)), list(range(left.ndim, left.ndim + right.ndim))]
    for first, second in zip(checked_axes(pairs[0], left.ndim), checked_axes(pairs[1], right.ndim), strict=True):
        _check_sizes(left, first, right, second)
        labels[0][first] = labels[1][second] = f"summed {first}"
    return contracted(grids, labels, [label for own in labels for label in own if isinstance(label, int)])


@n_d(np.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    refuse_out(out)
    return _tensordot(a, b, (-1, -min(rank_of(b), 2)) if rank_of(a) and rank_of(b) else 0)


@n_d(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    return _tensordot(a, b, (-1, -1) if rank_of(a) and rank_of(b) else 0)


@n_d(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return np.dot(*(value_of(grid).ravel() for grid in grids_of(a, b)))


@any_rank(np.outer, np.linalg.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    refuse_out(out)
    a, b = (value_of(grid).ravel() for grid in grids_of(a, b))
    return _tensordot(a, b, 0)


def outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = map(value_of, grids_of(a, b))
    return ufunc(a[(..., *[None] * b.ndim)], b, **options)


@any_rank(np.kron)
def _kron(a: Any, b: Any) -> Any:
    ndim = max(rank_of(a), rank_of(b))
    left, right = grids = [grid.with_ndim(ndim) for grid in grids_of(a, b)]
    product = contracted(grids, [range(0, 2 * ndim, 2), range(1, 2 * ndim, 2)], range(2 * ndim))
    return product.reshape(tuple(map(operator.mul, left.shape, right.shape)))


@any_rank(np.einsum)
def _einsum(subscripts: Any, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False) -> Any:
    refuse_out(out)
    if not isinstance(subscripts, str):
        raise untraceable("in a body, np.einsum takes its subscripts as a string, such as 'ij,j->i'")
    grids = grids_of(*operands)
    if dtype is not None:
        grids = grids_of(*(value_of(grid).astype(dtype) for grid in grids))
    try:
        np.einsum(subscripts, *(np.empty((1,) * grid.ndim) for grid in grids))
    except ValueError as error:
        raise fault(ValueError, str(error)) from None
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    labels = [_labels(text, grid.ndim - len(text) + 3) for text, grid in zip(given.split(","), grids, strict=True)]
    batch = max(sum(isinstance(label, int) for label in own) for own in labels)
    once = "".join(letter for letter in sorted(string.ascii_letters) if given.count(letter) == 1)
    return contracted(grids, labels, _labels(wanted if arrow else f"...{once}", batch))


def _labels(text: str, batch: int) -> list[Label]:
    before, dots, after = text.partition("...")
    return [*before, *_batch(batch if dots else 0), *after]


@any_rank(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Any:
    (diagonal,) = grids_of(np.diagonal(a, offset, axis1, axis2))
    return N_D[np.sum](value_of(diagonal), -1, dtype, out)


@any_rank(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Any:
    axes = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    u, v = (grid.viewed(np.moveaxis, own, 0) for grid, own in zip(grids_of(a, b), axes, strict=False))
    if not {u.shape[0], v.shape[0]} <= {2, 3}:
        raise mismatch(ValueError, "a cross product needs vectors of 2 or 3 elements", u.shape, v.shape)
    p, q = ([*value_of(each)] for each in (u, v))

    def term(first: int, second: int) -> Any:
        return p[first] * q[second] if first < len(p) and second < len(q) else 0

    if len(p) == len(q) == 2:
        return term(0, 1) - term(1, 0)
    parts = [term(1, 2) - term(2, 1), term(2, 0) - term(0, 2), term(0, 1) - term(1, 0)]
    return np.stack(parts, checked_axis(axes[2], parts[0].ndim + 1))


@any_rank(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise fault(np.linalg.LinAlgError, "the last two dimensions of the array must be square")
    if (n := operator.index(n)) < 0:
        a, n = np.linalg.inv(a), -n
    if n < 2:
        return a if n else np.zeros_like(a) + np.eye(a.shape[-1], dtype=name_of(a))
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@any_rank(np.linalg.multi_dot)
def _multi_dot(arrays: Sequence[Any]) -> Any:
    return reduce(np.dot, map(value_of, grids_of(*arrays)))
