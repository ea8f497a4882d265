"""SciPy's sparse matrices: the dense matrix's answer, from a program that runs on the stored values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..calls.arguments import Argument
from ..calls.call import Action, Call, Onward, TracedCall
from ..calls.groups import from_offsets
from ..calls.outputs import unflattened
from ..calls.targets import target_named
from ..compiler.sparse import Source, SparseProgram, over_stored_values
from ..errors import TraceError, bad_call
from ..ir.program import Role
from ..target.ragged import Programs, RaggedRequest
from ..target.request import make_request


class Stored(NamedTuple):
    """The entries of some matrices of one pattern, row by row, where a row is what the call reduces."""

    offsets: np.ndarray
    columns: np.ndarray
    values: dict[int, np.ndarray]  # By slot.
    pattern: Any  # The matrix that has them in this order.


def adapt(call: Call, onward: Onward) -> Any:
    primary = call.arguments[0]
    if not sp.issparse(primary.value):
        sparse = next((each for each in call.arguments if sp.issparse(each.value)), primary)
        raise bad_call(TypeError, f"only the primary can make a call sparse: pass {sparse.name}.toarray()")
    if call.is_grouped or call.out is not None:
        raise bad_call(TypeError, "a sparse matrix takes no out=, offsets= or by=: pass its .toarray(), or its .data")
    traced = call.trace(_outline)
    shape, axes, program = primary.value.shape, traced.axes, traced.program
    if not axes or traced.arrays[0].shape != shape or len(shape) > 2:
        raise bad_call(ValueError, f"a sparse matrix is reduced along one or both of its own two axes, not {axes}")
    request = make_request(program, traced.arrays, axes)  # It raises what the dense matrix would.
    matrices = {slot: each.value for slot, each in enumerate(traced.inputs) if sp.issparse(each.value)}
    for slot, matrix in matrices.items():
        _check(traced.inputs[slot], matrix, shape)
    is_per_row = (
        each.role is Role.ELEMENT and slot not in matrices and not any(dim.stride for dim in operand.columns)
        for slot, (each, operand) in enumerate(zip(traced.inputs, request.inputs, strict=False))
    )
    per_row = frozenset(slot for slot, answer in enumerate(is_per_row) if answer)
    try:
        rewritten = over_stored_values(program, request.layout.length, frozenset(matrices), per_row)
    except TraceError as error:
        raise bad_call(TraceError, f"{call.name}(): {error}") from None

    stored, target = _stored(matrices, axes), target_named(call.options.target)
    programs = Programs((0,), (rewritten.stored,), rewritten.shapes)
    arrays = _inputs(rewritten, traced, stored, call.options.target)
    ragged = RaggedRequest(programs, from_offsets(stored.offsets).runs, arrays, 0)
    if call.action is not Action.RUN:
        return (target.explain_ragged if call.action is Action.EXPLAIN else target.compile_ragged)(ragged)
    pairs = zip(target.run_ragged(ragged), rewritten.shapes, strict=True)
    results = [_matrix(each, stored, primary.value) if own is None else _per_row(each, traced) for each, own in pairs]
    return unflattened(results, program, axes)


def _outline(argument: Argument) -> np.ndarray:
    if not sp.issparse(argument.value):
        return argument.as_numpy()
    value = argument._replace(value=np.zeros((), argument.value.dtype)).as_numpy()
    return np.broadcast_to(value, argument.value.shape)


def _check(argument: Argument, matrix: Any, shape: tuple[int, ...]) -> None:
    """SciPy's own functions trust the indices, and would read outside the arrays."""
    if argument.role is not Role.ELEMENT or matrix.shape != shape:
        message = f"{argument.name!r} is sparse, so it must have a value for each element of the primary's {shape}"
        raise bad_call(ValueError, f"{message}: pass {argument.name}.toarray()")
    if matrix.format not in ("csr", "csc"):
        return
    rows, columns = (1, *shape)[-2:][:: 1 if matrix.format == "csr" else -1]
    starts, indices = matrix.indptr, matrix.indices
    is_in_order = len(starts) == rows + 1 and starts[0] == 0 and not (starts[1:] < starts[:-1]).any()
    if not is_in_order or starts[-1] > min(len(indices), len(matrix.data)):
        raise bad_call(ValueError, f"{argument.name!r} is damaged: its indptr must rise from 0 to its number of values")
    if starts[-1] and indices[: starts[-1]].view(f"u{indices.itemsize}").max() >= columns:
        raise bad_call(ValueError, f"{argument.name!r} is damaged: it has indices outside its shape, {shape}")


def _canonical(matrix: Any, by_column: bool) -> Any:
    """With the entries of each row in order, and repeated ones added. The caller's is left as it is."""
    matrix = matrix if matrix.ndim == 2 else matrix.reshape(1, -1)
    own = matrix.tocsc() if by_column else matrix.tocsr()
    if not own.has_canonical_format:
        own = own.copy() if own is matrix else own
        own.sum_duplicates()
    return own


def _stored(matrices: dict[int, Any], axes: tuple[int, ...]) -> Stored:
    by_column = axes == (0,) and matrices[0].ndim == 2
    canonical = {slot: _canonical(each, by_column) for slot, each in matrices.items()}
    pattern = canonical[0]
    if all(_has_pattern(each, pattern) for each in canonical.values()):
        values = {slot: each.data[: pattern.nnz] for slot, each in canonical.items()}
    else:
        marks = [_with_values(each, np.ones(each.nnz, bool)) for each in canonical.values()]
        pattern = sum(marks[1:], marks[0])
        entries = pattern.tocoo().coords
        values = {slot: np.asarray(each[entries]).reshape(-1) for slot, each in canonical.items()}
    offsets, columns = pattern.indptr, pattern.indices[: pattern.nnz]
    if len(axes) == 2:
        starts = np.repeat(np.arange(pattern.shape[0]) * pattern.shape[1], np.diff(offsets))
        offsets, columns = offsets[[0, -1]], starts + columns
    return Stored(offsets, columns, values, pattern)


def _has_pattern(matrix: Any, other: Any) -> bool:
    return matrix is other or (
        np.array_equal(matrix.indptr, other.indptr) and np.array_equal(matrix.indices, other.indices)
    )


def _with_values(pattern: Any, values: np.ndarray) -> Any:
    """It has indices of its own, since some of SciPy's methods change them in place."""
    matrix = type(pattern)((values, pattern.indices[: len(values)].copy(), pattern.indptr.copy()), shape=pattern.shape)
    matrix.has_canonical_format = True
    return matrix


def _inputs(rewritten: SparseProgram, traced: TracedCall, stored: Stored, target: Any) -> list[np.ndarray]:
    given, shape, axes = [*traced.arrays, *traced.program.captured], traced.arrays[0].shape, traced.axes
    dense, length = _dense_values(rewritten, traced, target), int(np.prod([shape[each] for each in axes]))

    def as_rows(array: np.ndarray) -> np.ndarray:
        return array.reshape(1, -1) if len(axes) == len(shape) else np.moveaxis(array, axes[0], 1)

    def array_of(source: Source, role: Role, dtype: str) -> np.ndarray:
        match source.kind:
            case "stored":
                return stored.values[source.number]
            case "columns":
                return stored.columns.astype(dtype, copy=False)
            case "length":
                return np.asarray(length, dtype)
            case "argument":
                return given[source.number] if role is Role.SCALAR else given[source.number].reshape(-1)
        if role is Role.PER_ROW:
            return dense[source.number].reshape(-1)
        rows = as_rows(dense[source.number])
        numbers = np.repeat(np.arange(len(rows)), np.diff(stored.offsets)) if len(rows) > 1 else 0
        return rows[numbers, stored.columns]

    def whole(slot: int) -> np.ndarray:
        source = rewritten.sources[slot]
        return dense[source.number] if source.kind == "dense" else np.arange(min(length, 1))

    if not all(np.isfinite(whole(slot)).all() for slot in rewritten.factors) or not all(
        (np.abs(whole(slot)) > 0).all() for slot in rewritten.divisors
    ):
        message = "a sparse matrix's zeros would be multiplied by NaN or infinity, or divided by 0 or NaN"
        raise bad_call(ValueError, f"{message}: replace those values of the dense argument, or use .toarray()")
    for slot, each in enumerate(traced.inputs):
        if each.role is Role.ELEMENT and Source("argument", slot) in rewritten.sources:
            given[slot] = np.broadcast_to(given[slot], shape)[
                tuple(slice(a in axes or None) for a in range(len(shape)))
            ]
    return [
        array_of(source, *each[:2]) for source, each in zip(rewritten.sources, rewritten.stored.inputs, strict=True)
    ]


def _dense_values(rewritten: SparseProgram, traced: TracedCall, target: Any) -> Sequence[np.ndarray]:
    """They have just one row, unless a dense argument has a value for every element."""
    if not rewritten.dense.outputs:
        return []
    shape, axes = traced.arrays[0].shape, traced.axes
    arrays = [
        np.broadcast_to(array, shape) if each.role is Role.ELEMENT else array
        for each, array in zip(traced.inputs, traced.arrays, strict=True)
    ]
    if not any(each.role is Role.ELEMENT and all(a.strides) for each, a in zip(traced.inputs, arrays, strict=True)):
        first = tuple(slice(None if axis in axes else 1) for axis in range(len(shape)))
        arrays = [
            array[first]
            if each.role is Role.ELEMENT
            else array[:1]
            if each.role is Role.PER_ROW and array.ndim
            else array
            for each, array in zip(traced.inputs, arrays, strict=True)
        ]
    request = make_request(rewritten.dense, arrays, axes)
    return target_named(target).plan(request).run(arrays, [None] * len(request.results))


def _matrix(values: np.ndarray, stored: Stored, like: Any) -> Any:
    matrix = _with_values(stored.pattern, values)
    return (matrix if like.ndim == 2 else matrix.reshape(like.shape)).asformat(like.format)


def _per_row(values: np.ndarray, traced: TracedCall) -> Any:
    """`values` has the rows first, and then perhaps an axis of the output's own."""
    ndim, axes = traced.arrays[0].ndim, traced.axes
    if len(axes) == ndim:
        return values.reshape((1,) * ndim) if traced.keepdims and values.ndim == 1 else values[0]
    if values.ndim > 1:
        return np.moveaxis(values, 1, axes[0])
    return np.expand_dims(values, axes) if traced.keepdims else values
