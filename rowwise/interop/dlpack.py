"""Other DLPack arrays in the CPU's memory, such as JAX's: NumPy reads them in place, and results go back as theirs."""

from typing import Any

import numpy as np

from ..calls.written import Written
from ..ir.dtypes import NARROW_FLOATS
from ..target.context import Context
from . import is_foreign
from .containers import map_outputs
from .cuda.libraries import Library


def run_call(written: Written) -> Any:
    call, bare = written.traces.parameters.bind(written.args, written.kwargs), _viewed(written)
    primary, results = call.arguments[0].value, bare.kernel(*bare.args, **bare.kwargs)
    return map_outputs(lambda result, _: _like(primary, result), results, call.options.out)


def explain_call(written: Written) -> Context:
    bare = _viewed(written)
    return bare.kernel.explain(*bare.args, **bare.kwargs)


def compile_call(written: Written) -> None:
    bare = _viewed(written)
    bare.kernel.compile(*bare.args, **bare.kwargs)


def _viewed(written: Written) -> Written:
    values = [_view(value) for value in written.values]
    out = written.traces.parameters.bind(written.args, written.kwargs).option_origins.get("out")
    if out is not None:
        values[out] = map_outputs(lambda array, _: _view(array), values[out])
    return written.with_values(values)


def _view(value: Any) -> Any:
    if not is_foreign(value):
        return value
    # NumPy's DLPack knows neither bfloat16 nor float8. JAX has them from ml_dtypes, and gives NumPy a view.
    return np.asarray(value) if _is_beyond_dlpack(value) else np.from_dlpack(value)


def _like(primary: Any, result: Any) -> Any:
    if not is_foreign(primary):
        return result
    if _is_beyond_dlpack(result) and hasattr(primary, "__array_namespace__"):
        return primary.__array_namespace__().asarray(result)
    return Library().returned(np.asarray(result), primary)


def _is_beyond_dlpack(array: Any) -> bool:
    return str(getattr(array, "dtype", None)) in set(NARROW_FLOATS) - {"float16"}
