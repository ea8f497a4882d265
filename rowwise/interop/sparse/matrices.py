"""The entries that SciPy's matrices store."""

from typing import Any, NamedTuple

import numpy as np

from ...errors import bad_call


class Stored(NamedTuple):
    """The entries of some matrices of one pattern, row by row, where a row is what the call reduces."""

    offsets: np.ndarray
    columns: np.ndarray
    values: dict[int, np.ndarray]  # By slot.
    pattern: Any  # The matrix that has them in this order.


def check_indices(matrix: Any, name: str) -> None:
    """SciPy's own functions trust the indices, and would read and write outside the arrays."""
    if matrix.format == "coo":
        if any(len(indices) != len(matrix.data) for indices in matrix.coords):
            raise bad_call(ValueError, f"{name!r} is damaged: it must have as many indices as values")
        bounded = list(zip(matrix.coords, matrix.shape, strict=True))
    elif matrix.format in ("csr", "csc", "bsr"):
        rows, columns = _compressed_shape(matrix)
        starts = matrix.indptr
        rises = len(starts) == rows + 1 and starts[0] == 0 and not (starts[1:] < starts[:-1]).any()
        if not rises or starts[-1] > min(len(matrix.indices), len(matrix.data)):
            raise bad_call(ValueError, f"{name!r} is damaged: its indptr must rise from 0 to its number of values")
        bounded = [(matrix.indices[: starts[-1]], columns)]
    else:
        return  # The other formats have no arrays of indices.
    # Read as unsigned, a negative index is a huge one.
    if any(len(indices) and indices.view(f"u{indices.itemsize}").max() >= size for indices, size in bounded):
        raise bad_call(ValueError, f"{name!r} is damaged: it has indices outside its shape, {matrix.shape}")


def _compressed_shape(matrix: Any) -> tuple[int, int]:
    """What `indptr` counts, and what `indices` does."""
    rows, columns = matrix.shape if matrix.ndim == 2 else (1, *matrix.shape)
    if matrix.format == "bsr":
        return rows // matrix.blocksize[0], columns // matrix.blocksize[1]
    return (columns, rows) if matrix.format == "csc" else (rows, columns)


def stored_entries(matrices: dict[int, Any], axes: tuple[int, ...]) -> Stored:
    by_column = axes == (0,) and matrices[0].ndim == 2
    canonical = {slot: _canonical(each, by_column) for slot, each in matrices.items()}
    pattern = canonical[0]
    if all(_has_pattern(each, pattern) for each in canonical.values()):
        values = {slot: each.data[: pattern.nnz] for slot, each in canonical.items()}
    else:
        marks = [_with_values(each, np.ones(each.nnz, bool)) for each in canonical.values()]
        pattern = sum(marks[1:], marks[0])  # The union of their patterns.
        entries = pattern.tocoo().coords
        values = {slot: np.asarray(each[entries]).reshape(-1) for slot, each in canonical.items()}
    offsets, columns = pattern.indptr, pattern.indices[: pattern.nnz]
    if len(axes) == 2:  # The whole matrix is one row.
        starts = np.repeat(np.arange(pattern.shape[0]) * pattern.shape[1], np.diff(offsets))
        offsets, columns = offsets[[0, -1]], starts + columns
    return Stored(offsets, columns, values, pattern)


def as_matrix(values: np.ndarray, stored: Stored, like: Any) -> Any:
    matrix = _with_values(stored.pattern, values)
    return (matrix if like.ndim == 2 else matrix.reshape(like.shape)).asformat(like.format)


def _canonical(matrix: Any, by_column: bool) -> Any:
    """With the entries of each row in order, and repeated ones added. The caller's is left as it is."""
    matrix = matrix if matrix.ndim == 2 else matrix.reshape(1, -1)
    own = matrix.tocsc() if by_column else matrix.tocsr()
    if not own.has_canonical_format:
        own = own.copy() if own is matrix else own
        own.sum_duplicates()
    return own


def _has_pattern(matrix: Any, other: Any) -> bool:
    return matrix is other or (
        np.array_equal(matrix.indptr, other.indptr) and np.array_equal(matrix.indices, other.indices)
    )


def _with_values(pattern: Any, values: np.ndarray) -> Any:
    """It has indices of its own, since some of SciPy's methods change them in place."""
    matrix = type(pattern)((values, pattern.indices[: len(values)].copy(), pattern.indptr.copy()), shape=pattern.shape)
    matrix.has_canonical_format = True
    return matrix
