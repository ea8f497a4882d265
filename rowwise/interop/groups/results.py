"""What a call on groups returns, given its flat results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...calls.call import Call
from ...calls.outputs import flatten_out, unflattened
from ...errors import bad_call
from ...ir.program import Program
from ...target.overlap import check_writable
from ...target.request import Result, check_out


def finished(call: Call, model: Program, axis: int, flat: Sequence[Any]) -> Any:
    results = unflattened(flat, model, (axis + 1,))
    if call.out is None:
        return results
    pairs = zip(flatten_out(call.out, model), flatten_out(results, model), strict=True)
    given = [(out, result) for out, result in pairs if out is not None]
    for out, result in given:
        if type(out) is not type(result) and not isinstance(out, type(result)):
            raise bad_call(TypeError, f"out= takes a {type(result).__name__} here, not {type(out).__name__}")
        if isinstance(out, np.ndarray):
            check_writable([out])
            check_out(out, Result(result.shape, result.strides, result.dtype))
        elif (out.shape, out.dtype) != (result.shape, result.dtype):
            raise bad_call(
                ValueError, f"out= must have the result's shape and dtype, {result.shape} and {result.dtype}"
            )
    for out, result in given:
        out[...] = result
    return call.wrapped(results, lambda result, _: result)
