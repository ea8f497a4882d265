"""Reductions with NumPy's names, parameters and result dtypes, and two of our own."""

from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, ParamSpec

import numpy as np

from ..calls.roles import Static
from ..dispatch.kernels import Builtin, builtin
from ..lang import reductions
from ..lang.norms import sum_of_products
from ..lang.operands import name_of
from ..lang.rescues import SQUARES_SCALE, can_overflow, with_rescue
from ..lang.slopes import differentiated_as
from .shared import count_like, like, widened

P = ParamSpec("P")
Reduction = Callable[..., Any]


def _given(**options: Any) -> dict[str, Any]:
    """NumPy takes None as a value for these options, so they are left out instead."""
    return {name: value for name, value in options.items() if value is not None}


def _numpys(reduction: Reduction, body: Callable[Concatenate[Reduction, P], Any], doc: str) -> Builtin[P]:
    """The built-in for one of a family of NumPy's reductions, whose members take the same parameters."""
    member, name = partial(body, reduction), reduction.__name__
    vars(member).update(__name__=name, __qualname__=name, __module__=__name__, __doc__=doc)
    return builtin(member)


def _total(
    reduction: Reduction,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    return reduction(a, dtype=dtype, where=where, **_given(initial=initial))


sum = _numpys(
    np.sum, _total, "The sum. Its error does not grow with the row's length; bools and small integers sum to 64 bits."
)
prod = _numpys(np.prod, _total, "The product.")
nansum = _numpys(np.nansum, _total, "The sum of the elements that are not NaN.")
nanprod = _numpys(np.nanprod, _total, "The product of the elements that are not NaN.")


def _mean(
    reduction: Reduction,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    target: Any = None,
) -> Any:
    return reduction(a, dtype=dtype, where=where)


mean = _numpys(np.mean, _mean, "The arithmetic mean; NaN for no elements.")
nanmean = _numpys(np.nanmean, _mean, "The mean of the elements that are not NaN; NaN if there are none.")


def _spread(
    reduction: Reduction,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
    target: Any = None,
) -> Any:
    return reduction(a, dtype=dtype, ddof=ddof, where=where, **_given(mean=mean, correction=correction))


var = _numpys(
    np.var, _spread, "The variance, with `ddof` degrees of freedom taken away. A large offset does not spoil it."
)
std = _numpys(np.std, _spread, "The standard deviation: the square root of `var`.")
nanvar = _numpys(np.nanvar, _spread, "The variance of the elements that are not NaN; NaN if there are `ddof` or fewer.")
nanstd = _numpys(
    np.nanstd, _spread, "The standard deviation of the elements that are not NaN; NaN if there are `ddof` or fewer."
)


def _extreme(
    reduction: Reduction,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    return reduction(a, where=where, **_given(initial=initial))


min = _numpys(np.min, _extreme, "The smallest element; NaN if any is. An empty row needs `initial`.")
max = _numpys(np.max, _extreme, "The largest element; NaN if any is. An empty row needs `initial`.")
nanmin = _numpys(np.nanmin, _extreme, "The smallest element that is not NaN; NaN if there is none.")
nanmax = _numpys(np.nanmax, _extreme, "The largest element that is not NaN; NaN if there is none.")


def _position(
    reduction: Reduction, /, a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False, target: Any = None
) -> Any:
    return reduction(a)


argmin = _numpys(np.argmin, _position, "The column of the first NaN, or else of the first smallest element.")
argmax = _numpys(np.argmax, _position, "The column of the first NaN, or else of the first largest element.")
nanargmin = _numpys(
    np.nanargmin,
    _position,
    "The column of the first smallest element that is not NaN. A row of only NaN is a `ValueError` (-1 on the GPU).",
)
nanargmax = _numpys(
    np.nanargmax,
    _position,
    "The column of the first largest element that is not NaN. A row of only NaN is a `ValueError` (-1 on the GPU).",
)


def _truth(
    reduction: Reduction,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    target: Any = None,
) -> Any:
    return reduction(a, where=where)


any = _numpys(np.any, _truth, "Whether any element is not zero.")
all = _numpys(np.all, _truth, "Whether every element is not zero.")


@builtin
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False, out: Any = None, target: Any = None) -> Any:
    """How many elements are not zero, as int64."""
    return np.count_nonzero(a)


@builtin
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, target: Any = None) -> Any:
    """The largest element less the smallest, in one pass."""
    return np.ptp(a)


@builtin(weights="weights")
def average(
    a: Any,
    axis: Any = None,
    weights: Any = None,
    returned: Static = False,
    *,
    keepdims: bool = False,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The weighted mean; NaN where the weights sum to zero. With `returned`, that sum too.

    `weights` is shaped like `a`, or like the reduced axes.
    """
    return np.average(a, weights=weights, returned=returned)


@builtin
def vector_norm(
    x: Any, ord: Static = 2, *, axis: Any = None, keepdims: bool = False, out: Any = None, target: Any = None
) -> Any:
    """`sum(abs(x) ** ord) ** (1 / ord)`, as `np.linalg.vector_norm` defines it, but without overflow or underflow."""
    return np.linalg.vector_norm(x, ord=ord)


@builtin
def min_and_max(a: Any, axis: Any = None, *, keepdims: bool = False, out: Any = None, target: Any = None) -> Any:
    """The named tuple `(min, max)`, in one pass."""
    return reductions.min_and_max(a)


@builtin
def mean_of_squares(a: Any, axis: Any = None, *, keepdims: bool = False, out: Any = None, target: Any = None) -> Any:
    """`mean(a * a)`, in `a`'s float dtype; float64 for integers."""
    z = widened(a)
    count, total = count_like(z), sum_of_products(z, z)
    mean = total / count

    def again(scale: Any) -> Any:
        return sum_of_products(z * scale, z * scale) / count / scale / scale

    if can_overflow(name_of(a), name_of(z)):
        mean = with_rescue(mean, total == np.inf, SQUARES_SCALE[name_of(z)], again)
    return like(a, differentiated_as(mean, np.sum(z * z) / count))
