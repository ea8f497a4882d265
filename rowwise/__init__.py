"""Write NumPy for one row; rowwise runs it over every row of an array, along any axis, fused, on CPU or GPU."""

import sys
from pkgutil import extend_path

# In a checkout this folder hides the installed package, which alone has the compiled engine.
__path__ = extend_path(__path__, __name__)

# isort: off
from . import compatibility, testing as testing
from .calls.roles import PerColumn as PerColumn, PerRow as PerRow, Static as Static, Whole as Whole
from .dispatch import kernel as kernel, launch as launch
from .dispatch.settings import (
    get_num_threads as get_num_threads,
    pick_simd_width as pick_simd_width,
    set_num_threads as set_num_threads,
)
from .errors import FallbackWarning as FallbackWarning, TraceError as TraceError
from .lang.explicit import (
    RowCache as RowCache,
    index as index,
    once as once,
    pjoin as pjoin,
    reduce as reduce,
    strided_load as strided_load,
)
from .lang.folding import ReduceOp as ReduceOp
from .lang.functions import erf as erf, rsqrt as rsqrt, sigmoid as sigmoid, xlogy as xlogy
from .lang.monoids import (
    ArgMax as ArgMax,
    ArgMin as ArgMin,
    MinMax as MinMax,
    OnlineLogSumExp as OnlineLogSumExp,
    ReduceMax as ReduceMax,
    ReduceMin as ReduceMin,
    ReduceProduct as ReduceProduct,
    ReduceSum as ReduceSum,
    Welford as Welford,
)
from .lang.slopes import stop_gradient as stop_gradient
from .lang.values import Row as Row
from .ops.along_axis import apply_along_axis as apply_along_axis
from .ops.exponential import (
    cross_entropy as cross_entropy,
    log_softmax as log_softmax,
    logsumexp as logsumexp,
    softmax as softmax,
)
from .ops.normalisations import (
    add_rms_norm as add_rms_norm,
    layer_norm as layer_norm,
    normalize as normalize,
    quantize as quantize,
    rms_norm as rms_norm,
    rms_norm_quantize as rms_norm_quantize,
    rms_norm_rope as rms_norm_rope,
    standardize as standardize,
)
from .ops.order import (
    argsort as argsort,
    median as median,
    nanmedian as nanmedian,
    nanpercentile as nanpercentile,
    nanquantile as nanquantile,
    percentile as percentile,
    quantile as quantile,
    rankdata as rankdata,
    sort as sort,
    top_k as top_k,
)
from .ops.reductions import (
    all as all,
    any as any,
    argmax as argmax,
    argmin as argmin,
    average as average,
    count_nonzero as count_nonzero,
    max as max,
    mean as mean,
    mean_of_squares as mean_of_squares,
    min as min,
    min_and_max as min_and_max,
    nanargmax as nanargmax,
    nanargmin as nanargmin,
    nanmax as nanmax,
    nanmean as nanmean,
    nanmin as nanmin,
    nanprod as nanprod,
    nanstd as nanstd,
    nansum as nansum,
    nanvar as nanvar,
    prod as prod,
    ptp as ptp,
    std as std,
    sum as sum,
    var as var,
    vector_norm as vector_norm,
)
from .ops.scans import (
    bfill as bfill,
    cummax as cummax,
    cummin as cummin,
    cumprod as cumprod,
    cumsum as cumsum,
    ewm_mean as ewm_mean,
    ffill as ffill,
    linear_recurrence as linear_recurrence,
    logcumsumexp as logcumsumexp,
    nancumprod as nancumprod,
    nancumsum as nancumsum,
)
from .ops.windows import (
    move_argmax as move_argmax,
    move_argmin as move_argmin,
    move_max as move_max,
    move_mean as move_mean,
    move_median as move_median,
    move_min as move_min,
    move_rank as move_rank,
    move_std as move_std,
    move_sum as move_sum,
    move_var as move_var,
)
from .target.context import Context as Context, ContextParams as ContextParams

# Every call on the CPU needs these. The engine, and the planner that uses it, wait for the first such call: loading it
# reads the environment, and looks whether the process has been forked.
from .cpu.codegen import lower as _lower, preparing as _preparing  # noqa: F401
from .cpu.planning import looping as _looping, one_row as _one_row  # noqa: F401

# The public names are `testing`, and those that are imported above as themselves.
__all__ = sorted({"testing", *(name for name, value in globals().items() if callable(value))} - {"extend_path"})
compatibility.name_publicly(sys.modules[__name__])


def __dir__() -> list[str]:
    """The submodules are private, so completion does not offer them."""
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
