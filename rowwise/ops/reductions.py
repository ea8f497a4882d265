"""Reductions with NumPy's names, parameters and result dtypes, and two of our own."""

from typing import Any

import numpy as np

from ..calls.roles import Static
from ..dispatch.kernels import builtin
from ..lang import reductions
from .shared import like, widened


def _given(**options: Any) -> dict[str, Any]:
    """NumPy takes None as a value for these options, so they are left out instead."""
    return {name: value for name, value in options.items() if value is not None}


@builtin
def sum(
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
    """The sum. Its error does not grow with the row's length; bools and small integers sum to 64 bits."""
    return np.sum(a, dtype=dtype, where=where, **_given(initial=initial))


@builtin
def prod(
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
    """The product."""
    return np.prod(a, dtype=dtype, where=where, **_given(initial=initial))


@builtin
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    target: Any = None,
) -> Any:
    """The arithmetic mean; NaN for no elements."""
    return np.mean(a, dtype=dtype, where=where)


@builtin
def var(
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
    """The variance, with `ddof` degrees of freedom taken away. A large offset does not spoil it."""
    return np.var(a, dtype=dtype, ddof=ddof, where=where, **_given(mean=mean, correction=correction))


@builtin
def std(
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
    """The standard deviation: the square root of `var`."""
    return np.std(a, dtype=dtype, ddof=ddof, where=where, **_given(mean=mean, correction=correction))


@builtin
def min(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    """The smallest element; NaN if any is. An empty row needs `initial`."""
    return np.min(a, where=where, **_given(initial=initial))


@builtin
def max(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    """The largest element; NaN if any is. An empty row needs `initial`."""
    return np.max(a, where=where, **_given(initial=initial))


@builtin
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False, target: Any = None) -> Any:
    """The column of the first NaN, or else of the first smallest element."""
    return np.argmin(a)


@builtin
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False, target: Any = None) -> Any:
    """The column of the first NaN, or else of the first largest element."""
    return np.argmax(a)


@builtin
def any(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True, target: Any = None
) -> Any:
    """Whether any element is not zero."""
    return np.any(a, where=where)


@builtin
def all(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True, target: Any = None
) -> Any:
    """Whether every element is not zero."""
    return np.all(a, where=where)


@builtin
def nansum(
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
    """The sum of the elements that are not NaN."""
    return np.nansum(a, dtype=dtype, where=where, **_given(initial=initial))


@builtin
def nanprod(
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
    """The product of the elements that are not NaN."""
    return np.nanprod(a, dtype=dtype, where=where, **_given(initial=initial))


@builtin
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    target: Any = None,
) -> Any:
    """The mean of the elements that are not NaN; NaN if there are none."""
    return np.nanmean(a, dtype=dtype, where=where)


@builtin
def nanvar(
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
    """The variance of the elements that are not NaN; NaN if there are `ddof` or fewer."""
    return np.nanvar(a, dtype=dtype, ddof=ddof, where=where, **_given(mean=mean, correction=correction))


@builtin
def nanstd(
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
    """The standard deviation of the elements that are not NaN; NaN if there are `ddof` or fewer."""
    return np.nanstd(a, dtype=dtype, ddof=ddof, where=where, **_given(mean=mean, correction=correction))


@builtin
def nanmin(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    """The smallest element that is not NaN; NaN if there is none."""
    return np.nanmin(a, where=where, **_given(initial=initial))


@builtin
def nanmax(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    target: Any = None,
) -> Any:
    """The largest element that is not NaN; NaN if there is none."""
    return np.nanmax(a, where=where, **_given(initial=initial))


@builtin
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False, target: Any = None) -> Any:
    """The column of the first smallest element that is not NaN. A row of only NaN is a `ValueError` (-1 on the GPU)."""
    return np.nanargmin(a)


@builtin
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False, target: Any = None) -> Any:
    """The column of the first largest element that is not NaN. A row of only NaN is a `ValueError` (-1 on the GPU)."""
    return np.nanargmax(a)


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
    return like(a, np.mean(np.square(widened(a))))
