"""What the sweep sets beside a built-in that NumPy does not have, and the arguments that a built-in needs."""

from collections.abc import Callable
from typing import Any

import bottleneck
import numpy as np
from scipy import signal, special, stats

from .contenders.formulas import along
from .contenders.with_numpy import NumPy

FORMULAS = NumPy()
WINDOWS = [name for name in dir(bottleneck) if name.startswith("move_")]


def _weight(x: np.ndarray, axis: Any) -> np.ndarray:
    return np.ones(x.shape[axis], x.dtype)


def _labels(x: np.ndarray, axis: Any) -> np.ndarray:
    return np.zeros(() if axis is None else np.delete(x.shape, axis), np.int64)


def _quantize(x: np.ndarray, dtype: Any, axis: Any) -> Any:
    scale = abs(x).max(axis, keepdims=True) / 127
    return np.rint(x / scale).astype(dtype), scale


def _rope(x: np.ndarray, weight: np.ndarray, cos: np.ndarray, sin: np.ndarray, axis: Any) -> Any:
    first, second = np.split(normed := FORMULAS.rms_norm(x, weight, axis), 2, axis)
    return normed * cos + np.concatenate([-second, first], axis) * sin


def _add_rms_norm(x: np.ndarray, residual: np.ndarray, weight: np.ndarray, axis: Any) -> Any:
    return FORMULAS.rms_norm(total := x + residual, weight, axis), total


def _mean_of_runs(x: np.ndarray, axis: int, offsets: np.ndarray) -> Any:
    return np.add.reduceat(x, offsets[:-1], axis) / along(np.diff(offsets), x, axis)


def _var_of_runs(x: np.ndarray, axis: int, offsets: np.ndarray) -> Any:
    deviations = x - _mean_of_runs(x, axis, offsets).repeat(np.diff(offsets), axis)
    return _mean_of_runs(deviations * deviations, axis, offsets)


def _softmax_of_runs(x: np.ndarray, axis: int, offsets: np.ndarray) -> Any:
    starts, lengths = offsets[:-1], np.diff(offsets)
    terms = np.exp(x - np.maximum.reduceat(x, starts, axis).repeat(lengths, axis))
    return terms / np.add.reduceat(terms, starts, axis).repeat(lengths, axis)


def _mean_by(x: np.ndarray, axis: int, by: np.ndarray) -> Any:
    return np.bincount(by, x) / np.bincount(by)


def _max_by(x: np.ndarray, axis: int, by: np.ndarray) -> Any:
    np.maximum.at(greatest := np.full(by.max() + 1, x.min()), by, x)
    return greatest


# By peer. Each takes the array, the arguments below, and `axis=`.
FORMS: dict[str, dict[str, Callable[..., Any]]] = {
    "NumPy": {
        "add_rms_norm": _add_rms_norm,
        "cross_entropy": FORMULAS.cross_entropy,
        "cummax": np.maximum.accumulate,
        "cummin": np.minimum.accumulate,
        "layer_norm": FORMULAS.layer_norm,
        "logcumsumexp": np.logaddexp.accumulate,
        "logsumexp": FORMULAS.logsumexp,
        "mean_of_squares": lambda x, axis: np.square(x).mean(axis),
        "min_and_max": lambda x, axis: (x.min(axis), x.max(axis)),
        "normalize": lambda x, axis: x / np.linalg.vector_norm(x, axis=axis, keepdims=True),
        "quantize": _quantize,
        "rms_norm": FORMULAS.rms_norm,
        "rms_norm_quantize": lambda x, weight, dtype, axis: _quantize(FORMULAS.rms_norm(x, weight, axis), dtype, axis),
        "rms_norm_rope": _rope,
        "standardize": lambda x, axis: (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True),
        "top_k": lambda x, k, axis: np.argpartition(x, -k, axis),
        "vector_norm": np.linalg.vector_norm,
    },
    "SciPy": {
        "ewm_mean": lambda x, alpha, axis: signal.lfilter([alpha], [1, alpha - 1], x, axis),
        "linear_recurrence": lambda x, terms, axis: signal.lfilter([1], [1, -0.5], terms, axis),
        "log_softmax": special.log_softmax,
        "rankdata": stats.rankdata,
        "softmax": special.softmax,
    },
    "Bottleneck": {
        "bfill": lambda x, axis: np.flip(bottleneck.push(np.flip(x, axis), axis=axis), axis),
        "ffill": bottleneck.push,
        **{name: getattr(bottleneck, name) for name in WINDOWS},
    },
}
RUN_FORMS: dict[str, Callable[..., Any]] = {
    "sum": lambda x, axis, offsets: np.add.reduceat(x, offsets[:-1], axis),
    "max": lambda x, axis, offsets: np.maximum.reduceat(x, offsets[:-1], axis),
    "mean": _mean_of_runs,
    "var": _var_of_runs,
    "softmax": _softmax_of_runs,
}
# These take the labels to be 0, 1, 2 and so on, which rowwise has to find out.
LABELLED_FORMS: dict[str, Callable[..., Any]] = {
    "sum": lambda x, axis, by: np.bincount(by, x),
    "max": _max_by,
    "mean": _mean_by,
    "var": lambda x, axis, by: _mean_by(np.square(x - _mean_by(x, axis, by)[by]), axis, by),
}

# Functions of the array and the axis, which give the arguments after the array.
ARGUMENTS: dict[str, Callable[[np.ndarray, Any], tuple[Any, ...]]] = {
    "add_rms_norm": lambda x, axis: (x.copy(), _weight(x, axis)),
    "cross_entropy": lambda x, axis: (_labels(x, axis),),
    "layer_norm": lambda x, axis: (_weight(x, axis),) * 2,
    "quantize": lambda x, axis: (np.int8,),
    "rms_norm": lambda x, axis: (_weight(x, axis),),
    "rms_norm_quantize": lambda x, axis: (_weight(x, axis), np.int8),
    "rms_norm_rope": lambda x, axis: (_weight(x, axis), *(along(_weight(x, axis), x, axis),) * 2),
}
ARGUMENTS |= {
    **dict.fromkeys(["quantile", "nanquantile", "percentile", "nanpercentile", "ewm_mean"], lambda x, axis: (0.3,)),
    **dict.fromkeys(["top_k", *WINDOWS], lambda x, axis: (min(x.shape[axis], 5),)),
    "linear_recurrence": lambda x, axis: (x.copy(),),
}
