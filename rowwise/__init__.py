"""Write NumPy for one row; rowwise runs it over every row of an array, along any axis, fused, on CPU or GPU."""

import sys
from pkgutil import extend_path

# In a checkout this folder hides the installed package, which alone has the compiled engine.
__path__ = extend_path(__path__, __name__)

from . import compatibility, testing
from .calls.roles import PerColumn, PerRow, Static
from .dispatch import kernel, launch
from .dispatch.settings import get_num_threads, pick_simd_width, set_num_threads
from .errors import TraceError
from .lang.explicit import RowCache, index, once, pjoin, reduce, strided_load
from .lang.folding import ReduceOp
from .lang.functions import erf, rsqrt, sigmoid, xlogy
from .lang.monoids import (
    ArgMax,
    ArgMin,
    MinMax,
    OnlineLogSumExp,
    ReduceMax,
    ReduceMin,
    ReduceProduct,
    ReduceSum,
    Welford,
)
from .lang.values import Row
from .ops.exponential import cross_entropy, log_softmax, logsumexp, softmax
from .ops.normalisations import (
    add_rms_norm,
    layer_norm,
    normalize,
    quantize,
    rms_norm,
    rms_norm_quantize,
    rms_norm_rope,
    standardize,
)
from .ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    average,
    count_nonzero,
    max,
    mean,
    mean_of_squares,
    min,
    min_and_max,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    prod,
    ptp,
    std,
    sum,
    var,
    vector_norm,
)
from .target.context import Context, ContextParams

__all__ = [
    "ArgMax",
    "ArgMin",
    "Context",
    "ContextParams",
    "MinMax",
    "OnlineLogSumExp",
    "PerColumn",
    "PerRow",
    "ReduceMax",
    "ReduceMin",
    "ReduceOp",
    "ReduceProduct",
    "ReduceSum",
    "Row",
    "RowCache",
    "Static",
    "TraceError",
    "Welford",
    "add_rms_norm",
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
    "count_nonzero",
    "cross_entropy",
    "erf",
    "get_num_threads",
    "index",
    "kernel",
    "launch",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "mean_of_squares",
    "min",
    "min_and_max",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "normalize",
    "once",
    "pick_simd_width",
    "pjoin",
    "prod",
    "ptp",
    "quantize",
    "reduce",
    "rms_norm",
    "rms_norm_quantize",
    "rms_norm_rope",
    "rsqrt",
    "set_num_threads",
    "sigmoid",
    "softmax",
    "standardize",
    "std",
    "strided_load",
    "sum",
    "testing",
    "var",
    "vector_norm",
    "xlogy",
]
compatibility.name_publicly(sys.modules[__name__])


def __dir__() -> list[str]:
    """The submodules are private, so completion does not offer them."""
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
