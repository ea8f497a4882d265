"""Small systems of equations. A matrix is anything whose lines can be looped over."""

import math
from typing import Any

import numpy as np

from ..monoids import as_dtype
from ..operands import name_of
from ..promotion import float_for
from ..stand_ins import stands_in_for
from ..tape import untraceable
from .arguments import all_traced, double, fail_if, paired, refuse, size_of
from .least_squares import least_squares

MAX_EQUATIONS = 12  # The trace grows with the cube of this.

Matrix = list[list[Any]]  # Of per-row float64.


def _dtype(*values: Any) -> str:
    return "float32" if {float_for(name_of(each)) for each in values} == {"float32"} else "float64"


def _system(a: Any, right: Any = None) -> tuple[Matrix, str]:
    """The lines of a square matrix, each followed by that of `right`, and the dtype of a solution."""
    lines = [[*line] for line in a]
    fail_if(any(len(line) != len(lines) for line in lines), np.linalg.LinAlgError, "the matrix must be square")
    if len(lines) > MAX_EQUATIONS:
        raise untraceable(f"a matrix that is solved in a body may have at most {MAX_EQUATIONS} lines, not {len(lines)}")
    if right is not None:
        fail_if(len(right) != len(lines), ValueError, "the right-hand side must have a line for each of the matrix's")
        lines = [[*line, *more] for line, more in zip(lines, right, strict=True)]
    elements, width = all_traced(*(each for line in lines for each in line)), len(lines[0])
    return [[*map(double, elements[at : at + width])] for at in range(0, len(elements), width)], _dtype(*elements)


def _triangulate(lines: Matrix) -> Any:
    """Gaussian elimination with partial pivoting, in place. Returns the sign of the exchanges."""
    sign: Any = 1.0
    for top, _ in enumerate(lines):
        for other in range(top + 1, len(lines)):
            is_larger = np.abs(lines[other][top]) > np.abs(lines[top][top])
            sign = np.where(is_larger, -sign, sign)
            for column in range(top, len(lines[top])):
                pair = lines[top][column], lines[other][column]
                lines[top][column], lines[other][column] = np.where(is_larger, *pair[::-1]), np.where(is_larger, *pair)
        pivot = lines[top][top]
        for line in lines[top + 1 :]:
            factor = line[top] * np.where(pivot == 0, 0, 1 / pivot)
            line[top:] = [each - factor * above for each, above in zip(line[top:], lines[top][top:], strict=True)]
    return sign


def _solved(a: Any, right: Any) -> Matrix:
    lines, dtype = _system(a, right)
    _triangulate(lines)
    size = len(lines)
    solution: Matrix = []
    for top in reversed(range(size)):
        line, rest = lines[top], lines[top][size:]
        for factor, known in zip(line[top + 1 : size], solution, strict=True):
            rest = [each - factor * value for each, value in zip(rest, known, strict=True)]
        fail_if(line[top] == 0, np.linalg.LinAlgError, "the matrix is singular")
        solution.insert(0, [each / line[top] for each in rest])
    return [[as_dtype(each, dtype) for each in line] for line in solution]


@stands_in_for("numpy.linalg.solve")
def solve(a: Any, b: Any) -> Any:
    lines = [*b]
    if isinstance(lines[0], list | tuple) or np.ndim(lines[0]):
        return np.stack([np.stack(line) for line in _solved(a, lines)])
    return np.stack([each for (each,) in _solved(a, [[each] for each in lines])])


@stands_in_for("numpy.linalg.inv")
def inv(a: Any) -> Any:
    return solve(a, np.eye(len([*a]), dtype=np.float32))


@stands_in_for("numpy.linalg.det")
def det(a: Any) -> Any:
    lines, dtype = _system(a)
    sign = _triangulate(lines)
    return as_dtype(math.prod(line[top] for top, line in enumerate(lines)) * sign, dtype)


class _Missing:
    """A part of a result that is not computed. It may be unpacked and ignored."""

    def __init__(self, message: str) -> None:
        self._message = message

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise untraceable(self._message)

    __array__ = __getitem__ = __len__ = __iter__ = __bool__ = __float__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._refuse()


@stands_in_for("numpy.linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    refuse("np.linalg.lstsq", b=not isinstance(b, list | tuple) and np.ndim(b) != 1)
    transposed = zip(*a, strict=True) if isinstance(a, list | tuple) else a.T
    *columns, target = paired(*transposed, b, error=np.linalg.LinAlgError)
    dtype, count = _dtype(*columns, target), size_of(target)
    for column in columns:
        fail_if(~np.isfinite(column), np.linalg.LinAlgError, "the matrix has an infinity or NaN")
    precision = float(np.finfo(np.float64).eps)
    rcond = np.maximum(count, len(columns)) * precision if rcond is None else np.where(rcond < 0, precision, rcond)
    # Gram-Schmidt leaves a few roundings of a column that the others span.
    fit = least_squares([*map(double, columns)], double(target), np.maximum(rcond, 4 * precision), scaled=False)
    squares = np.atleast_1d(as_dtype(np.sum(fit.residuals**2), dtype))
    residuals = squares[np.atleast_1d((fit.rank == len(columns)) & (count > len(columns)))]
    values = _Missing("in a body, np.linalg.lstsq gives no singular values: its rank is the third result")
    return as_dtype(np.stack(fit.solution), dtype), residuals, fit.rank, values
