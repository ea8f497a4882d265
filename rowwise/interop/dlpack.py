"""Other libraries' DLPack arrays in the CPU's memory: NumPy reads them in place, and results go back as theirs."""

from typing import Any

import numpy as np

from ..calls.arguments import is_foreign
from ..calls.call import Call, Onward
from ..calls.outputs import map_outputs
from ..ir.dtypes import NARROW_FLOATS
from .cuda.libraries import Library


def adapt(call: Call, onward: Onward) -> Any:
    values = [_view(value) for value in call.values]
    if call.out is not None:
        values[call.binding.option_origins["out"]] = map_outputs(lambda array, _: _view(array), call.out)
    return call.wrapped(onward(call.with_values(values)), lambda result, _: _like(call.primary, result))


def _view(value: Any) -> Any:
    if not is_foreign(value):
        return value
    # NumPy's DLPack knows neither bfloat16 nor float8. A library that has them from ml_dtypes can give a view.
    return np.asarray(value) if _is_beyond_dlpack(value) else np.from_dlpack(value)


def _like(primary: Any, result: Any) -> Any:
    if not is_foreign(primary):
        return result
    if _is_beyond_dlpack(result) and hasattr(primary, "__array_namespace__"):
        return primary.__array_namespace__().asarray(result)
    return Library().returned(np.asarray(result), primary)


def _is_beyond_dlpack(array: Any) -> bool:
    return str(getattr(array, "dtype", None)) in set(NARROW_FLOATS) - {"float16"}
