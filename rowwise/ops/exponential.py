"""Softmax and its relatives. Each finds the row's maximum, then takes one `exp` an element."""

from typing import Any, NamedTuple

import numpy as np

from ..calls.roles import PerRow, Static
from ..dispatch.kernels import builtin
from ..ir.dtypes import COMPUTE_DTYPE_OF
from ..lang.folding import fold
from ..lang.monoids import Shift, as_dtype
from ..lang.operands import name_of, type_of
from ..lang.promotion import Type, float_for, is_integer, promote
from ..lang.slopes import differentiated_as, with_slope
from ..lang.stand_ins import stands_in_for
from ..lang.tape import fault
from ..lang.values import Row, Traced
from .mixups import ignore_index_is_no_weight, looks_like
from .shared import is_static_zero, like, number, widened


def _top(z: Any) -> Any:
    # The gradient through a plain maximum cancels too, but takes a pass and leaves its rounding in one element.
    return fold(z, Shift())[0] if isinstance(z, Row) else np.max(z, initial=-np.inf)


def _shift(z: Any) -> Any:
    """The row's maximum, unless that is not finite: subtracting an infinity would make NaN."""
    top = _top(z)
    return np.where(np.isfinite(top), top, 0)


def _totals(terms: Any) -> tuple[Any, Any]:
    """The sum of terms whose maximum is 1, and that of the others."""
    return np.sum(terms), np.sum(np.where(terms < 1, terms, 0))


def _log_sum_exp(shifted: Any) -> Any:
    """Of a row whose maximum is 0. If one term dominates, the others' sum goes to `log1p`, since 1 would swamp it."""
    total, others = _totals(np.exp(shifted))
    return np.log1p(np.where(np.floor(total) == 1, others, total - 1))


class _Logits(NamedTuple):
    shift: Any
    shifted: Any
    log_total: Any  # Of `exp(shifted)`.


def _logits(z: Any) -> _Logits:
    """The parts of a log-probability.

    Where one logit dominates, its gradient `p - 1` would cancel to 0. So there the shift is differentiated as that
    logit itself, whose shifted value is then a constant, and whose slope in the total is minus the others' sum.
    """
    shift = _shift(z)
    leads = z == np.where(np.floor(np.sum(np.exp(z - shift))) == 1, shift, np.nan)
    shift = differentiated_as(shift, np.sum(z, where=leads))
    shifted = differentiated_as(z - shift, np.where(leads, 0, z - shift))
    terms = np.exp(shifted)
    total, others = _totals(terms)
    slopes = np.where(leads, -others, terms)
    # A logit of +inf has a log-probability of NaN. The gradient shows that too, so a loss scaler skips the step.
    total = differentiated_as(np.where(total == np.inf, np.nan, total), np.sum(with_slope(z, slopes)))
    return _Logits(shift, shifted, differentiated_as(_log_sum_exp(shifted), np.log(total)))


def _model_terms(z: Any, counted: Any) -> Any:
    """`exp(z)` over a factor that the largest of `counted` sets. If that is +inf, the limit, with infinities tied."""
    one = np.ones_like(z)
    # An infinite term is 1, and like any exponential it is its own slope.
    infinite = np.where(z == np.inf, differentiated_as(one, with_slope(z, differentiated_as(one, z))), 0)
    return np.where(_top(counted) == np.inf, infinite, np.exp(z - _shift(counted)))


@stands_in_for("scipy.special.softmax")
@builtin
def softmax(x: Any, axis: Any = -1, *, out: Any = None, target: Any = None) -> Any:
    """`exp(x) / sum(exp(x))`, without overflow. `-inf` gives 0, unless the whole row is `-inf`, which gives NaN."""
    z = widened(x)
    terms = np.exp(z - _top(z))
    return like(x, terms * (1 / np.sum(terms)))


@stands_in_for("scipy.special.log_softmax")
@builtin
def log_softmax(x: Any, axis: Any = -1, *, out: Any = None, target: Any = None) -> Any:
    """`x - logsumexp(x)`, accurate for the largest element too."""
    _, shifted, log_total = _logits(widened(x))
    return like(x, shifted - log_total)


@stands_in_for("scipy.special.logsumexp")
@builtin(broadcast=("b",), check=looks_like(2, "b", "keepdims", bool))
def logsumexp(
    a: Any,
    axis: Any = None,
    b: Any = None,
    keepdims: bool = False,
    return_sign: Static = False,
    *,
    out: Any = None,
    target: Any = None,
) -> Any:
    """`log(sum(b * exp(a)))` without overflow, as in SciPy. `a` and `b` broadcast together.

    A negative sum gives NaN. With `return_sign` the result is the pair `(log(abs(sum)), sign(sum))`.
    """
    if b is None:
        dtype, z = float_for(name_of(a)), widened(a)
        shift = _shift(z)
        size = differentiated_as(_log_sum_exp(z - shift) + shift, np.log(np.sum(_model_terms(z, z))))
        sign = np.where(size > -np.inf, 1, np.where(np.isnan(size), size, 0))
    else:
        scale = type_of(b) if isinstance(b, Traced) or type(b) in (bool, int, float) else Type(name_of(b))
        dtype = float_for(promote(Type(name_of(a)), scale).dtype)
        size, sign = _weighted_log_sum_exp(*(as_dtype(each, COMPUTE_DTYPE_OF[dtype]) for each in (a, b)))
        size = size if return_sign else np.where(sign < 0, np.nan, size)
    return (as_dtype(size, dtype), as_dtype(sign, dtype)) if return_sign else as_dtype(size, dtype)


def _weighted_log_sum_exp(a: Any, b: Any) -> tuple[Any, Any]:
    z = np.where(b == 0, -np.inf, a)
    shift = _shift(z)
    terms = b * np.exp(z - shift)
    leading, others = np.sum(terms, where=z == shift), np.sum(terms, where=z != shift)
    dominates = np.abs(others) < np.abs(leading)
    size = np.log(np.abs(np.where(dominates, leading, leading + others)))
    size = size + np.log1p(np.where(dominates, others / leading, 0)) + shift

    # A term whose weight is 0 adds nothing, whatever its size, but the weight has a slope.
    weighted = b * _model_terms(a, z)
    total = np.sum(differentiated_as(np.where(b == 0, 0, weighted), weighted))
    return differentiated_as(size, np.log(np.where(total < 0, -total, total))), np.sign(leading + others)


@builtin(check=ignore_index_is_no_weight)
def cross_entropy(
    logits: Any,
    labels: PerRow,
    ignore_index: Any = -100,
    label_smoothing: Any = 0.0,
    *,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """One loss for each row: `-log_softmax(logits)[label]`, or 0 where the label is `ignore_index`.

    `label_smoothing` moves that share of the target's probability evenly onto all classes. Any other label that is
    negative or too large is an `IndexError` (NaN on the GPU).
    """
    if not is_integer(name_of(labels)):
        raise fault(TypeError, f"labels must be integer class numbers, not {name_of(labels)}")
    z = widened(logits)
    shift, shifted, log_total = _logits(z)
    ignored = labels == number("ignore_index", ignore_index)
    # An index wraps if it is negative, but a label must not.
    column = as_dtype(labels, "int64")
    column = np.where(column < 0, np.iinfo(np.int64).max, column)
    column = np.where(ignored, 0, column)
    expected = differentiated_as(z[column] - shift, shifted[column])
    if not is_static_zero(label_smoothing):
        share = like(z, number("label_smoothing", label_smoothing))
        # The model spares the backward pass a sum over the row, for the shift.
        smoothed = (1 - share) * expected + share * differentiated_as(np.mean(shifted), np.mean(z) - shift)
        # With no smoothing, a masked logit must not make 0 * -inf.
        expected = differentiated_as(np.where(share == 0, expected, smoothed), smoothed)
    return like(logits, np.where(ignored, 0, log_total - expected))
