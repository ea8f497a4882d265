"""The usual ways to call each built-in. The build traces them, and ships their fused phases in the wheel."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..dispatch import Kernel
from . import exponential, normalisations, reductions

_PLAIN_REDUCTIONS = (
    "sum prod mean var std min max argmin argmax any all count_nonzero ptp average vector_norm min_and_max "
    "mean_of_squares nansum nanprod nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax"
)


def usual_calls(dtype: Any) -> Iterator[tuple[Kernel, tuple[Any, ...], dict[str, Any]]]:
    """Each is `(builtin, args, kwargs)`, on small arrays of `dtype`."""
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
