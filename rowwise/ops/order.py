"""Sorting, top-k, medians, quantiles and ranks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..calls.roles import Static
from ..dispatch.kernels import builtin
from ..lang import ranks, sorting
from ..lang.operands import tape_of
from . import reductions
from .flattening import Flattening, flattening
from .several_quantiles import Quantiles


@flattening
def sort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Static = None,
    *,
    stable: Static = None,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The values in ascending order, NaN last."""
    return np.sort(a, kind=kind, order=order, stable=stable)


@flattening
def argsort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Static = None,
    *,
    stable: Static = None,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The columns that put the values in order. It is always stable: ties go to the lower column."""
    return np.argsort(a, kind=kind, order=order, stable=stable)


@flattening
def top_k(x: Any, k: Static, *, largest: Static = True, axis: Any = -1, out: Any = None, target: Any = None) -> Any:
    """The named tuple `(values, indices)` of the `k` largest or smallest, best first. NaN is the largest."""
    return sorting.top_k(x, k, largest)


@builtin
def median(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Static = False,
    keepdims: bool = False,
    *,
    target: Any = None,
) -> Any:
    """The middle value, or the mean of the two; NaN if any element is, or if there are none."""
    return np.median(a)


@builtin
def nanmedian(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Static = False,
    keepdims: bool = False,
    *,
    target: Any = None,
) -> Any:
    """The median of the elements that are not NaN; NaN if there are none."""
    return np.nanmedian(a)


def _quantile(
    function: Callable[..., Any],
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Static = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    target: Any = None,
) -> Any:
    return function(a, q, method=method, weights=weights)


def _quantiles(function: Callable[..., Any], whole: int, doc: str) -> Quantiles[Any]:
    body, name = partial(_quantile, function), function.__name__
    vars(body).update(__name__=name, __qualname__=name, __module__=__name__, __doc__=doc)
    return Quantiles(body, function, whole)


quantile = _quantiles(np.quantile, 1, "The value below which the share `q` of the elements lie; NaN if any is NaN.")
percentile = _quantiles(np.percentile, 100, "`quantile`, with `q` from 0 to 100.")
nanquantile = _quantiles(np.nanquantile, 1, "The quantile of the elements that are not NaN; NaN if there are none.")
nanpercentile = _quantiles(np.nanpercentile, 100, "`nanquantile`, with `q` from 0 to 100.")


class _Ranks(Flattening[Any]):
    """SciPy's ranks are integers unless it meets a NaN. Only of a NumPy array can that be known beforehand."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        array, method = args[0] if args else kwargs.get("a"), args[1] if len(args) > 1 else kwargs.get("method")
        may_be_integers = method not in (None, "average") and kwargs.get("nan_policy", "omit") in ("omit", "propagate")
        if may_be_integers and type(array) in (np.ndarray, list, tuple) and not tape_of(array):
            values = np.asarray(array)
            if values.dtype.kind in "fV" and not np.isnan(reductions.max(values, initial=-np.inf)):
                kwargs["nan_policy"] = "raise"
        return super().__call__(*args, **kwargs)


@_Ranks
def rankdata(
    a: Any,
    method: str = "average",
    *,
    axis: Any = None,
    nan_policy: str = "propagate",
    out: Any = None,
    target: Any = None,
) -> Any:
    """Each element's rank, from 1, as in SciPy. `method` says what ties get."""
    return ranks.rankdata(a, method, nan_policy=nan_policy)
