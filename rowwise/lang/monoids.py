"""The supplied monoids. Each has a name in the IR, by which later passes know what it computes.

| name               | state             | meaning                                                         |
| ------------------ | ----------------- | --------------------------------------------------------------- |
| `sum`, `product`   | value             | a sum of bools is a count, in the dtype of the column numbers   |
| `dot`              | value             | a `sum` of products, which need not be rounded first            |
| `deviations`       | drift, squares    | the `sum` and the `dot` of a variance's deviations              |
| `max`, `min`       | value             | NaN if any element is; of bools, `any` and `all`                |
| `nanmax`, `nanmin` | value             | NaN is skipped; NaN if nothing is left                          |
| `shift`            | value             | a `max` that cancels out of the results, so it has no gradient  |
| `minmax`           | min, max          |                                                                 |
| `argmax`, `argmin` | value, index      | the first NaN, or else the first extreme                        |
| `nanargmax`, ...   | value, index      | NaN is skipped; (NaN, -1) if nothing is left                    |
| `logsumexp`        | max, rest         | `max + log1p(rest)`; `rest` leaves one maximal term out         |
| `welford`          | count, mean, m2   | all float64; a last field, always 0, carries the result's dtype |

The methods take NumPy scalars as well as traced values, so that `check_monoid` can try them.
"""

from typing import Any, NamedTuple

import numpy as np

from ..ir.dtypes import numpy_dtype
from .folding import ReduceOp, State
from .operands import converted, name_of
from .promotion import float_for, is_float, limits, sum_dtype
from .values import Traced


def as_dtype(value: Any, dtype: str) -> Any:
    """`value` in another dtype. Unlike `.astype`, it leaves a traced narrow float unrounded until it is stored."""
    return converted(value, dtype) if isinstance(value, Traced) else np.asarray(value).astype(numpy_dtype(dtype))[()]


class Extremes(NamedTuple):
    min: Any
    max: Any


class Located(NamedTuple):
    value: Any
    index: Any


class Moments(NamedTuple):
    count: Any
    mean: Any
    m2: Any


class ReduceSum(ReduceOp):
    """The sum, in NumPy's dtype for it."""

    _name = "sum"

    def identity(self, dtype: np.dtype) -> State:
        return (0,)

    def lift(self, x: Any, index: Any) -> State:
        return (as_dtype(x, name_of(index) if name_of(x) == "bool" else sum_dtype(name_of(x))),)

    def join(self, a: Any, b: Any) -> State:
        return (a[0] + b[0],)

    def finish(self, state: Any) -> Any:
        return as_dtype(state[0], sum_dtype(name_of(state[0])))

    def _neutral(self, dtype: str) -> Any:
        return False


class Dot(ReduceSum):
    """The sum of a row of floating products, each of which may be fused with its addition."""

    _name = "dot"


class Deviations(ReduceOp):
    """The sum of a row's deviations from one number, and the sum of their squares."""

    _name = "deviations"

    def identity(self, dtype: np.dtype) -> State:
        return 0.0, 0.0

    def lift(self, x: Any, index: Any) -> State:
        return x, x * x

    def join(self, a: Any, b: Any) -> State:
        return a[0] + b[0], a[1] + b[1]

    def _neutral(self, dtype: str) -> Any:
        return False


class ReduceProduct(ReduceOp):
    """The product, in NumPy's dtype for it."""

    _name = "product"

    def identity(self, dtype: np.dtype) -> State:
        return (1,)

    def lift(self, x: Any, index: Any) -> State:
        return (as_dtype(x, sum_dtype(name_of(x))),)

    def join(self, a: Any, b: Any) -> State:
        return (a[0] * b[0],)

    def finish(self, state: Any) -> Any:
        return state[0]

    def _neutral(self, dtype: str) -> Any:
        return True


class Extreme(ReduceOp):
    """A monoid that picks an element, and so has no answer for an empty row."""

    _largest: bool

    def _worst(self, dtype: str) -> Any:
        return limits(dtype)[not self._largest]

    def _no_better(self, a: Any, b: Any) -> Any:
        """False if either is NaN."""
        return a <= b if self._largest else a >= b

    def identity(self, dtype: np.dtype) -> State:
        return (self._worst(dtype.name),)

    def lift(self, x: Any, index: Any) -> State:
        return (x,)

    def join(self, a: Any, b: Any) -> State:
        return ((np.maximum if self._largest else np.minimum)(a[0], b[0]),)

    def finish(self, state: Any) -> Any:
        return state[0]

    def _neutral(self, dtype: str) -> Any:
        return self.identity(np.dtype("float32" if is_float(dtype) else dtype))[0]


class ReduceMax(Extreme):
    """The largest element; NaN if any is."""

    _name, _largest = "max", True


class ReduceMin(Extreme):
    """The smallest element; NaN if any is."""

    _name, _largest = "min", False


class Shift(Extreme):
    """The largest element, for a body whose results would be the same, rounding aside, for any other number."""

    _name, _largest = "shift", True


class _SkipNan(Extreme):
    def identity(self, dtype: np.dtype) -> State:
        return (np.nan,)

    def join(self, a: Any, b: Any) -> State:
        return ((np.fmax if self._largest else np.fmin)(a[0], b[0]),)


class NanMax(_SkipNan):
    _name, _largest = "nanmax", True


class NanMin(_SkipNan):
    _name, _largest = "nanmin", False


class MinMax(Extreme):
    """Both extremes in one pass: `.min` and `.max`."""

    _name, Extremes = "minmax", Extremes

    def identity(self, dtype: np.dtype) -> State:
        return Extremes(*reversed(limits(dtype.name)))

    def lift(self, x: Any, index: Any) -> State:
        return Extremes(x, x)

    def join(self, a: Any, b: Any) -> State:
        return Extremes(np.minimum(a.min, b.min), np.maximum(a.max, b.max))

    def finish(self, state: Any) -> Any:
        return state

    def _neutral(self, dtype: str) -> None:
        return None


class _Arg(Extreme):
    def identity(self, dtype: np.dtype) -> State:
        # If no element ever beats the identity, all are equal to it, and the first column is the answer.
        return Located(self._worst(dtype.name), 0)

    def lift(self, x: Any, index: Any) -> State:
        return Located(x, np.where(x == self._worst(name_of(x)), 0, index))

    def _holds(self, held: Any, rival: Any) -> Any:
        """Whether `held` stays the answer against a rival in a later column."""
        return self._no_better(rival, held) | np.isnan(held)

    def accumulate(self, state: Any, x: Any, index: Any) -> State:
        return _choose(self._holds(state.value, x), state, Located(x, index))

    def join(self, a: Any, b: Any) -> State:
        return _choose(
            np.where(a.index <= b.index, self._holds(a.value, b.value), ~self._holds(b.value, a.value)), a, b
        )

    def finish(self, state: Any) -> Any:
        return Located(state.value, as_dtype(state.index, "int64"))


def _choose(first: Any, a: Located, b: Located) -> Located:
    return Located(np.where(first, a.value, b.value), np.where(first, a.index, b.index))


class _FirstNanArg(_Arg):
    def accumulate(self, state: Any, x: Any, index: Any) -> State:
        # The value does not wait for the comparison, so one element need not wait for the last.
        best = (np.maximum if self._largest else np.minimum)(state.value, x)
        return Located(best, np.where(self._holds(state.value, x), state.index, index))


class ArgMax(_FirstNanArg):
    """The first NaN, or else the first largest element: `.value` and `.index`."""

    _name, _largest, Located = "argmax", True, Located


class ArgMin(_FirstNanArg):
    """The first NaN, or else the first smallest element: `.value` and `.index`."""

    _name, _largest = "argmin", False


class _NanArg(_Arg):
    def identity(self, dtype: np.dtype) -> State:
        return Located(np.nan, -1)

    def lift(self, x: Any, index: Any) -> State:
        return Located(x, np.where(np.isnan(x), -1, index))

    def _holds(self, held: Any, rival: Any) -> Any:
        return self._no_better(rival, held) | np.isnan(rival)


class NanArgMax(_NanArg):
    _name, _largest = "nanargmax", True


class NanArgMin(_NanArg):
    _name, _largest = "nanargmin", False


class OnlineLogSumExp(ReduceOp):
    """`log(sum(exp(x)))` in one pass, without overflow."""

    _name = "logsumexp"

    def identity(self, dtype: np.dtype) -> State:
        return -np.inf, 0.0

    def lift(self, x: Any, index: Any) -> State:
        x = as_dtype(x, float_for(name_of(x)))
        return x, np.zeros_like(x)

    def join(self, a: Any, b: Any) -> State:
        first = a[0] >= b[0]
        high, low = np.maximum(a[0], b[0]), np.where(first, b[0], a[0])
        # Equal infinities would give NaN: two of +inf count as equal terms, and -inf as no term.
        weight = np.where(low == -np.inf, 0, np.exp(np.where(low == high, 0, low - high)))
        return high, np.where(first, a[1], b[1]) + np.where(first, b[1], a[1]) * weight + weight

    def finish(self, state: Any) -> Any:
        return state[0] + np.log1p(state[1])

    def _neutral(self, dtype: str) -> Any:
        return -np.inf if is_float(dtype) else None


class Welford(ReduceOp):
    """`.count`, `.mean` and `.m2`, the sum of squared deviations, in one pass. The mean of nothing is NaN."""

    _name, Moments = "welford", Moments

    def identity(self, dtype: np.dtype) -> State:
        # In float32, the variance of 1e7 + [0, 1, 2, 3] would come out anywhere from 1.25 to 1.81.
        return np.float64(0), np.float64(0), np.float64(0), 0.0

    def lift(self, x: Any, index: Any) -> State:
        wide = as_dtype(x, "float64")
        return 1.0, wide, 0.0, np.zeros_like(x if is_float(name_of(x)) else wide)

    def join(self, a: Any, b: Any) -> State:
        count, step = a[0] + b[0], b[1] - a[1]
        move = step * (b[0] / np.maximum(count, 1))
        return count, a[1] + move, a[2] + b[2] + step * (move * a[0]), a[3]

    def finish(self, state: Any) -> Any:
        count, mean, m2, like = state
        mean = np.where(count > 0, mean, np.nan)
        return Moments(as_dtype(count, "int64"), as_dtype(mean, name_of(like)), as_dtype(m2, name_of(like)))
