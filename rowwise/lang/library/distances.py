"""scipy.spatial.distance's measures between two rows, and NumPy's tests of whether two are alike."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..monoids import as_dtype
from ..operands import broadcast, check_axis, name_of, traced
from ..selections import compacted
from ..stand_ins import stands_in_for
from ..values import Row
from .arguments import all_traced, double, fail_if, float_dtype, floating, paired, refuse, size_of, static, tape_among
from .samples import statistic
from .special import rel_entr


def _weights(w: Any) -> Any:
    fail_if(w < 0, ValueError, "a distance's weights cannot be negative")
    return double(w)


@stands_in_for("scipy.spatial.distance.minkowski")
def minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    p = static(p, "p")
    fail_if(p <= 0, ValueError, "p must be positive")
    u, v, w = all_traced(u, v, w)
    gaps = u - v
    if w is not None:
        gaps = gaps * (_weights(w) != 0 if p == np.inf else _weights(w) ** (1 / p))
    fail_if(~np.isfinite(gaps), ValueError, "as in SciPy, this distance takes no infinity or NaN")
    return double(np.linalg.norm(gaps)) if p == 2 else np.linalg.norm(gaps, p)


@stands_in_for("scipy.spatial.distance.euclidean")
def euclidean(u: Any, v: Any, w: Any = None) -> Any:
    return minkowski(u, v, 2, w)


@stands_in_for("scipy.spatial.distance.sqeuclidean")
def sqeuclidean(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = all_traced(u, v, w)
    squares = (as_dtype(u, float_dtype(u)) - as_dtype(v, float_dtype(v))) ** 2
    return np.sum(squares if w is None else squares * _weights(w))


@stands_in_for("scipy.spatial.distance.cityblock")
def cityblock(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = all_traced(u, v, w)
    return np.sum(np.abs(u - v) if w is None else np.abs(u - v) * _weights(w))


@stands_in_for("scipy.spatial.distance.chebyshev")
def chebyshev(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = all_traced(u, v, w)
    gaps = np.abs(u - v) if w is None else np.abs(u - v) * (_weights(w) > 0)
    return np.where(np.isnan(gaps[0]), gaps[0], np.nanmax(gaps))  # SciPy uses Python's `max`.


@stands_in_for("scipy.spatial.distance.hamming")
def hamming(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = paired(u, v, w)
    return np.average(u != v, weights=None if w is None else _weights(w))


@stands_in_for("scipy.spatial.distance.braycurtis")
def braycurtis(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = all_traced(u, v, w)
    return cityblock(u, double(v), w) / cityblock(u, -double(v), w)


@stands_in_for("scipy.spatial.distance.canberra")
def canberra(u: Any, v: Any, w: Any = None) -> Any:
    u, v, w = all_traced(u, v, w)
    shares = np.abs(u - double(v)) / (np.abs(u) + np.abs(double(v)))
    return np.nansum(shares if w is None else shares * _weights(w))


@stands_in_for("scipy.spatial.distance.correlation")
def correlation(u: Any, v: Any, w: Any = None, centered: bool = True) -> Any:
    u, v, w = paired(u, v, w)
    w = None if w is None else _weights(w)
    dtype, u, v = float_dtype(u, v, w), floating(u), floating(v)
    if centered:
        u, v = u - np.average(u, weights=w), v - np.average(v, weights=w)
    uv, uu, vv = (double(np.average(each, weights=w)) for each in (u * v, u * u, v * v))
    return as_dtype(np.clip(1 - uv / np.sqrt(uu * vv), 0, 2), dtype)


@stands_in_for("scipy.spatial.distance.cosine")
def cosine(u: Any, v: Any, w: Any = None) -> Any:
    return correlation(u, v, w, centered=False)


@stands_in_for("scipy.spatial.distance.jensenshannon")
def jensenshannon(p: Any, q: Any, base: Any = None, *, axis: Any = 0, keepdims: bool = False) -> Any:
    check_axis(axis)
    dtype = float_dtype(*broadcast(p, q)) if base is None else "float64"
    p, q = (double(each) / np.sum(double(each)) for each in all_traced(p, q))
    middle = (p + q) / 2
    divergence = np.sum(rel_entr(p, middle) + rel_entr(q, middle)) / 2
    return statistic(np.sqrt(divergence if base is None else divergence / np.log(base)), dtype, keepdims)


@stands_in_for("numpy.allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    return np.all(np.isclose(a, b, rtol, atol, equal_nan))


@stands_in_for("numpy.array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a1, a2 = all_traced(a1, a2)
    if a1.ndim != a2.ndim:
        return False
    if a1.ndim:
        # Rows that may differ in length are compared as far as both go.
        is_as_long = size_of(a1) == size_of(a2)
        common = a1._tape.assumptions.least(a1._bound, a2._bound)
        a1, a2 = (Row(a1._tape, compacted(each, 0)._node, name_of(each), extent=common) for each in (a1, a2))
    alike = np.all((a1 == a2) | (np.isnan(a1) & np.isnan(a2)) if equal_nan else a1 == a2)
    return alike & is_as_long if a1.ndim else alike


_OF_GAPS: dict[str, Callable[[Any], Any]] = {
    "euclidean": lambda gaps: np.sqrt(np.sum(gaps * gaps, axis=-1)),
    "sqeuclidean": lambda gaps: np.sum(gaps * gaps, axis=-1),
    "cityblock": lambda gaps: np.sum(np.abs(gaps), axis=-1),
}


@stands_in_for("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    refuse("cdist and pdist", metric=metric not in _OF_GAPS)
    a, b = (cast(Any, traced(tape_among(XA, XB), each)).astype(np.float64) for each in (XA, XB))
    fail_if(a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1], ValueError, "cdist takes two matrices of one width")
    return _OF_GAPS[metric](a[:, None] - b)


@stands_in_for("scipy.spatial.distance.pdist")
def pdist(X: Any, metric: Any = "euclidean") -> Any:
    return cdist(X, X, metric)[np.triu_indices(len(X), 1)]
