"""Least squares over a few rows, which are the columns of the matrix, by modified Gram-Schmidt."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..tape import untraceable

MAX_UNKNOWNS = 16  # The trace grows with the cube of this.

Vector = list[Any]  # Of per-row values, one for each unknown.


class Fit(NamedTuple):
    solution: Vector
    residuals: Any
    rank: Any
    # Directions that the matrix takes to orthogonal rows, each with one over the squared length of its row.
    directions: list[tuple[Vector, Any]]

    def covariance(self, first: int, second: int) -> Any:
        """An element of the inverse of `A.T @ A`."""
        return sum(direction[first] * direction[second] * weight for direction, weight in self.directions)


def _dot(first: Vector, second: Vector, metric: Vector) -> Any:
    return sum(a * b * weight for a, b, weight in zip(first, second, metric, strict=True) if _counts(a) and _counts(b))


def _counts(value: Any) -> bool:
    return type(value) is not int or value != 0


def _less(vector: Vector, factor: Any, other: Vector) -> Vector:
    return [a - factor * b if _counts(b) else a for a, b in zip(vector, other, strict=True)]


def least_squares(columns: Sequence[Any], target: Any, rcond: Any, scaled: bool) -> Fit:
    """Rows of float64. With `scaled`, rank and shortness are judged as if each column had length 1.

    A column that those before it span, to within `rcond` of the matrix's size, adds no direction of its own. The
    solution is then the shortest that fits, as from a singular value decomposition.
    """
    count = len(columns)
    if count > MAX_UNKNOWNS:
        raise untraceable(f"a fit in a body may have at most {MAX_UNKNOWNS} unknowns, not {count}")
    squares = [np.sum(column * column) for column in columns]
    metric = squares if scaled else [1] * count
    least = rcond * rcond * (count if scaled else sum(squares))

    columns = list(columns)
    directions: list[Vector] = [[int(i == j) for i in range(count)] for j in range(count)]
    solution: Vector = [0] * count
    weights, is_spanned = [], []
    for j in range(count):
        column, direction = columns[j], directions[j]
        square = np.sum(column * column)
        is_spanned.append(square <= least * _dot(direction, direction, metric))
        weights.append(np.where(is_spanned[j], 0, 1 / square))
        for later in range(j + 1, count):
            share = np.sum(column * columns[later]) * weights[j]
            columns[later] = columns[later] - share * column
            directions[later] = _less(directions[later], share, direction)
        share = np.sum(column * target) * weights[j]
        target, solution = target - share * column, _less(solution, -share, direction)

    solution = _shortest(solution, directions, is_spanned, metric)
    rank = count - sum(each.astype(np.int32) for each in is_spanned)
    return Fit(solution, target, rank, list(zip(directions, weights, strict=True)))


def _shortest(solution: Vector, directions: list[Vector], is_free: list[Any], metric: Vector) -> Vector:
    """`solution` with nothing left along the free directions, which do not change the fit."""
    vectors = [*directions, solution]
    for j, free in enumerate(is_free):
        direction = vectors[j]
        weight = np.where(free, 1 / _dot(direction, direction, metric), 0)
        for later in range(j + 1, len(vectors)):
            share = np.where(free, _dot(direction, vectors[later], metric) * weight, 0)
            vectors[later] = _less(vectors[later], share, direction)
    return vectors[-1]
