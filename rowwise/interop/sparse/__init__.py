"""SciPy's sparse matrices: the dense matrix's answer, from a program that runs on the stored values.

matrices  checks them, lists their entries row by row, and makes a matrix of a result
inputs    gathers the arrays that the rewritten program reads
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ...calls.arguments import Argument, as_numpy
from ...calls.call import Action, Call, Onward, TracedCall
from ...calls.groups import from_offsets
from ...calls.outputs import unflattened
from ...calls.targets import target_named
from ...compiler.sparse import SparseProgram, over_stored_values
from ...errors import TraceError, bad_call
from ...ir.dtypes import NARROW_FLOATS
from ...ir.program import Role
from ...target.ragged import Programs, RaggedRequest
from ...target.request import make_request
from .inputs import inputs_of
from .matrices import as_matrix, check_indices, stored_entries


def adapt(call: Call, onward: Onward) -> Any:
    traced, matrices = _traced(call)
    rewritten, target = _rewritten(call, traced, frozenset(matrices)), target_named(call.options.target)
    stored = stored_entries(matrices, traced.axes)
    programs = Programs((0,), (rewritten.stored,), rewritten.shapes)
    arrays = inputs_of(rewritten, traced, stored, target)
    request = RaggedRequest(programs, from_offsets(stored.offsets).runs, arrays, 0)
    if call.action is not Action.RUN:
        return (target.explain_ragged if call.action is Action.EXPLAIN else target.compile_ragged)(request)
    results = [
        as_matrix(values, stored, call.primary) if shape is None else _per_row(values, traced)
        for values, shape in zip(target.run_ragged(request), rewritten.shapes, strict=True)
    ]
    return unflattened(results, traced.program, traced.axes)


def _traced(call: Call) -> tuple[TracedCall, dict[int, Any]]:
    """The call as if it were dense, and its sparse matrices by slot."""
    if not sp.issparse(call.primary):
        sparse = next((each for each in call.arguments if sp.issparse(each.value)), call.arguments[0])
        raise bad_call(TypeError, f"only the primary can make a call sparse: pass {sparse.name}.toarray()")
    if call.is_grouped or call.out is not None:
        raise bad_call(TypeError, "a sparse matrix takes no out=, offsets= or by=: pass its .toarray(), or its .data")
    traced, shape = call.trace(_outline), call.primary.shape
    if not traced.axes or len(shape) > 2:
        message = f"a sparse array must have one or two axes, and the call must reduce some, but it has shape {shape}"
        raise bad_call(ValueError, f"{message} and axis={call.options.axis!r}: reshape it, or pass its .toarray()")
    matrices = {slot: each.value for slot, each in enumerate(traced.inputs) if sp.issparse(each.value)}
    for slot, matrix in matrices.items():
        name, full_shape = traced.inputs[slot].name, traced.arrays[0].shape
        if traced.inputs[slot].role is not Role.ELEMENT or matrix.shape != shape or shape != full_shape:
            message = f"{name!r} is sparse, so it must have a value for each element of the call's {full_shape}"
            raise bad_call(ValueError, f"{message}: pass {name}.toarray()")
        check_indices(matrix, name)
    return traced, matrices


def _outline(argument: Argument) -> np.ndarray:
    """A sparse matrix stands as an array with no memory."""
    if not sp.issparse(argument.value):
        return argument.as_numpy()
    return np.broadcast_to(as_numpy(np.zeros((), argument.value.dtype), argument.name), argument.value.shape)


def _rewritten(call: Call, traced: TracedCall, sparse: frozenset[int]) -> SparseProgram:
    dense = make_request(traced.program, traced.arrays, traced.axes)  # It raises what the dense matrix would.
    same_along_rows = frozenset(
        slot
        for slot, (argument, operand) in enumerate(zip(traced.inputs, dense.inputs, strict=False))
        if argument.role is Role.ELEMENT and slot not in sparse and not any(dim.stride for dim in operand.columns)
    )
    try:
        rewritten = over_stored_values(traced.program, dense.layout.length, sparse, same_along_rows)
    except TraceError as error:
        raise bad_call(TraceError, f"{call.name}(): {error}") from None
    for output, shape in zip(rewritten.stored.outputs, rewritten.shapes, strict=True):
        if shape is None and output.dtype in NARROW_FLOATS:
            message = f"SciPy's sparse matrices cannot hold {output.dtype}"
            raise bad_call(TypeError, f"{message}: return float32, or pass the matrix's .data with offsets=.indptr")
    return rewritten


def _per_row(values: np.ndarray, traced: TracedCall) -> Any:
    """`values` has the rows first, and then perhaps an axis of the output's own."""
    ndim, axes = traced.arrays[0].ndim, traced.axes
    if len(axes) == ndim:
        return values.reshape((1,) * ndim) if traced.keepdims and values.ndim == 1 else values[0]
    if values.ndim > 1:
        return np.moveaxis(values, 1, axes[0])
    return np.expand_dims(values, axes) if traced.keepdims else values
