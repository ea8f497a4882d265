"""Running totals and recurrences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..calls.roles import Static
from ..calls.shapes import Broadcasting
from ..dispatch.kernels import Builtin, builtin
from ..errors import bad_call
from ..lang import scans
from .flattening import flattening


@flattening
def cumsum(a: Any, axis: Any = None, dtype: Static = None, out: Any = None, *, target: Any = None) -> Any:
    """The running sum. Floats are added in float64."""
    return np.cumsum(a, dtype=dtype)


@flattening
def cumprod(a: Any, axis: Any = None, dtype: Static = None, out: Any = None, *, target: Any = None) -> Any:
    """The running product. Floats are multiplied in float64."""
    return np.cumprod(a, dtype=dtype)


@flattening
def nancumsum(a: Any, axis: Any = None, dtype: Static = None, out: Any = None, *, target: Any = None) -> Any:
    """The running sum, with NaN as 0."""
    return np.nancumsum(a, dtype=dtype)


@flattening
def nancumprod(a: Any, axis: Any = None, dtype: Static = None, out: Any = None, *, target: Any = None) -> Any:
    """The running product, with NaN as 1."""
    return np.nancumprod(a, dtype=dtype)


@flattening
def cummax(a: Any, axis: Any = -1, *, out: Any = None, target: Any = None) -> Any:
    """The largest value so far; NaN from the first NaN on."""
    return np.maximum.accumulate(a)


@flattening
def cummin(a: Any, axis: Any = -1, *, out: Any = None, target: Any = None) -> Any:
    """The smallest value so far; NaN from the first NaN on."""
    return np.minimum.accumulate(a)


@flattening
def logcumsumexp(a: Any, axis: Any = -1, *, out: Any = None, target: Any = None) -> Any:
    """`log(cumsum(exp(a)))`, without overflow."""
    return scans.logcumsumexp(a)


@flattening
def ffill(a: Any, limit: Static = None, *, axis: Any = -1, out: Any = None, target: Any = None) -> Any:
    """Each NaN becomes the last number before it, if that is at most `limit` columns back."""
    return scans.filled(a, limit, backwards=False)


@flattening
def bfill(a: Any, limit: Static = None, *, axis: Any = -1, out: Any = None, target: Any = None) -> Any:
    """Each NaN becomes the next number after it, if that is at most `limit` columns on."""
    return scans.filled(a, limit, backwards=True)


def _check_alpha(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    alpha = args[1] if len(args) > 1 else kwargs.get("alpha")
    if isinstance(alpha, float | np.floating) and not 0 < alpha <= 1:
        raise bad_call(ValueError, f"alpha must be above 0, and at most 1, not {alpha}")


@builtin(check=_check_alpha)
def ewm_mean(
    a: Any,
    alpha: Any,
    *,
    adjust: Static = True,
    ignore_na: Static = False,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The exponentially weighted mean of the values so far, as pandas' `ewm(alpha=alpha).mean()`."""
    return scans.ewm_mean(a, alpha, adjust=adjust, ignore_na=ignore_na)


@builtin
def _with_one_factor(
    b: Any, a: Any, *, reverse: Static = False, axis: Any = -1, out: Any = None, target: Any = None
) -> Any:
    return scans.linear_recurrence(a, b, reverse)


class _Recurrence(Builtin[Any]):
    """The first argument decides the rows and the kind of array, so a number cannot go first."""

    def __init__(self, body: Callable[..., Any]) -> None:
        super().__init__(body, Broadcasting(("b",)))

    def __call__(self, a: Any, b: Any, **options: Any) -> Any:
        is_number = not isinstance(a, list | tuple) and getattr(a, "ndim", 0) == 0
        return _with_one_factor(b, a, **options) if is_number else super().__call__(a, b, **options)


@_Recurrence
def linear_recurrence(
    a: Any, b: Any, *, reverse: Static = False, axis: Any = -1, out: Any = None, target: Any = None
) -> Any:
    """`y[i] = a[i] * y[i - 1] + b[i]`, from 0. In reverse it reads `y[i + 1]`. Either may be a number."""
    return scans.linear_recurrence(a, b, reverse)
