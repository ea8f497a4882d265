"""The usual ways to call each built-in. The build traces them, and ships their fused phases in the wheel."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..dispatch.kernels import Kernel
from ..ops import exponential, normalisations, reductions

_PLAIN_REDUCTIONS = (
    "sum prod mean var std min max argmin argmax any all count_nonzero ptp average vector_norm min_and_max "
    "mean_of_squares nansum nanprod nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax"
)
UsualCall = tuple[Kernel, tuple[Any, ...], dict[str, Any]]  # The built-in, its arguments and its keywords.


def usual_calls_on_bytes() -> Iterator[UsualCall]:
    """On masks and images."""
    for dtype, names in ((np.bool_, "any all sum count_nonzero"), (np.uint8, "min max sum mean")):
        for name in names.split():
            yield getattr(reductions, name), (np.ones((2, 8), dtype),), {"axis": -1}


def usual_calls(dtype: Any) -> Iterator[UsualCall]:
    """On small arrays of a floating `dtype`."""
    x = np.linspace(0.5, 2, 16, dtype=dtype).reshape(2, 8)
    weight, labels, rows = x[0], np.zeros(2, np.int64), {"axis": -1}
    for name in _PLAIN_REDUCTIONS.split():
        yield getattr(reductions, name), (x,), rows
    for reduction in (reductions.var, reductions.std, reductions.nanvar, reductions.nanstd):
        yield reduction, (x,), {**rows, "ddof": 1}
    yield reductions.average, (x,), {**rows, "weights": weight}
    yield reductions.vector_norm, (x, 1), rows

    yield exponential.softmax, (x,), {}
    yield exponential.log_softmax, (x,), {}
    yield exponential.logsumexp, (x,), rows
    yield exponential.cross_entropy, (x, labels), {}
    yield exponential.cross_entropy, (x, labels), {"label_smoothing": 0.1}

    yield normalisations.standardize, (x,), {}
    yield normalisations.normalize, (x,), {}
    for parameters in ((), (weight,), (weight, weight)):
        yield normalisations.layer_norm, (x, *parameters), {}
    yield normalisations.rms_norm, (x,), {}
    yield normalisations.rms_norm, (x, weight), {}
    yield normalisations.rms_norm, (x, weight), {"weight_offset": 1.0}
    yield normalisations.add_rms_norm, (x, x, weight), {}
    yield normalisations.rms_norm_rope, (x, weight, x, x), {}
    yield normalisations.quantize, (x, np.int8), {}
    yield normalisations.rms_norm_quantize, (x, weight, np.int8), {}
