"""The normal distribution and Student's t, as scipy.stats has them: in float64, with NaN for a bad parameter."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..slopes import differentiated_as, stop_gradient
from ..values import unsupported
from .arguments import all_traced, double, fail_if
from .special import erfc, magnitude, ndtr, ndtri

# A t distribution's tail is found for twice this many more degrees of freedom, where a short series has every digit,
# and then brought back by as many exact steps. So it needs no loop, and no term is ever subtracted.
_STEPS = 10
# The series of (sinh(s / 2) / (s / 2)) ** -0.5, by even powers of s.
_SERIES = (
    1.0,
    -1 / 48,
    1 / 2560,
    -61 / 7741440,
    1261 / 7431782400,
    -79 / 20761804800,
    66643 / 761775532277760,
    -16820653 / 8227175748599808000,
    3745813 / 77499283242221568000,
)
_AS_NORMAL = 1e30  # Degrees of freedom.


class Student:
    """Student's t, for degrees of freedom that may differ from row to row.

    Its tail beyond t is half of the incomplete beta function I(x; df / 2, 1/2) at `x = exp(-u) = df / (df + t * t)`.
    """

    def __init__(self, df: Any) -> None:
        self._df = np.where(df > 0, np.minimum(double(df), _AS_NORMAL), np.nan)
        self._half = self._df / 2
        self._rate = self._half + (_STEPS - 0.25)
        self._whole = self._series(1.0, 0.0, 0.0)
        # 1 / B(df / 2 + step, 1/2), for each step.
        self._norms = [np.sqrt(self._rate / math.pi) / self._whole]
        for step in reversed(range(_STEPS)):
            self._norms.insert(0, self._norms[0] * (self._half + step) / (self._half + (step + 0.5)))

    def _series(self, integral: Any, edge: Any, u: Any) -> Any:
        """The integral from u on of `exp(-rate * s) / sqrt(2 * sinh(s / 2))`, term by term and by parts."""
        total = integral
        for power in range(1, 2 * len(_SERIES) - 1):
            integral, edge = ((power - 0.5) * integral + edge) / self._rate, edge * u
            if power % 2 == 0:
                total = total + _SERIES[power // 2] * integral
        return total

    def _both_tails(self, u: Any, root_u: Any, root_rest: Any) -> Any:
        """`root_rest` is `sqrt(1 - x)`. The roots are given because they are smooth in t, though not in u."""
        x, scaled = np.exp(-u), root_u * np.sqrt(self._rate)
        far = self._series(erfc(scaled), scaled * np.exp(-self._rate * u) / math.sqrt(math.pi), u) / self._whole
        steps = 0.0
        for step in reversed(range(_STEPS)):
            steps = steps * x + self._norms[step] / (self._half + step)
        return far + steps * np.exp(-self._half * u) * root_rest

    def both_tails(self, t: Any) -> Any:
        ratio = np.minimum(magnitude(t) / np.sqrt(self._df), 1e150)
        square = ratio * ratio
        u = np.log1p(square)
        root_u = ratio * np.sqrt(np.where(square < 1e-20, 1, u / square))
        tails = self._both_tails(u, root_u, ratio / np.sqrt(1 + square))
        return np.where(ratio == 1e150, 0, differentiated_as(np.minimum(tails, 1), tails))

    def cdf(self, t: Any) -> Any:
        tail = self.both_tails(t) / 2
        return np.where(t < 0, tail, 1 - tail)

    def logpdf(self, t: Any) -> Any:
        return np.log(self._norms[0] / np.sqrt(self._df)) - (self._half + 0.5) * np.log1p(t * t / self._df)

    def ppf(self, q: Any) -> Any:
        """Newton's method on the log of the tails, which is nearly a parabola in the root of u."""
        tails = 2 * np.where(q < 0.5, q, 1 - q)
        root_u = np.abs(ndtri(q)) / np.sqrt(self._df) * (8 * self._df + 3) / (8 * self._df + 1)
        root_u = np.minimum(root_u, np.sqrt(-np.log(tails) / self._half))
        for _ in range(5):
            root_u = np.maximum(stop_gradient(root_u), 1e-100)  # The last step alone gives the first derivative.
            u = root_u * root_u
            root_rest = np.sqrt(-np.expm1(-u))
            found = self._both_tails(u, root_u, root_rest)
            density = 2 * self._norms[0] * np.exp(-self._half * u) * root_u / root_rest
            root_u = root_u + np.log(found / tails) * found / density
        u = root_u * root_u
        size = np.where(u < 1e-20, root_u, np.sqrt(-np.expm1(-u)) * np.exp(u / 2)) * np.sqrt(self._df)
        size = np.where((tails == 0) & (self._df > 0), np.inf, size)
        return np.where(q < 0.5, -size, differentiated_as(np.where((q == 0.5) & (self._df > 0), 0, size), size))


class Normal(NamedTuple):
    cdf: Callable[[Any], Any] = ndtr
    ppf: Callable[[Any], Any] = ndtri
    logpdf: Callable[[Any], Any] = lambda z: -z * z / 2 - math.log(2 * math.pi) / 2


class Distribution:
    """A standard distribution that is symmetric about 0, moved and stretched. SciPy calls such a one frozen."""

    def __init__(self, family: Callable[..., Any], loc: Any, scale: Any, *shapes: Any) -> None:
        self._family, self._parameters = family, (loc, scale, *shapes)

    def _with(self, x: Any) -> tuple[Any, Any, Any, Any]:
        x, loc, scale, *shapes = map(double, all_traced(x, *self._parameters))
        return self._family(*shapes), x, loc, np.where(scale > 0, scale, np.nan)

    def cdf(self, x: Any) -> Any:
        standard, x, loc, scale = self._with(x)
        return standard.cdf((x - loc) / scale)

    def sf(self, x: Any) -> Any:
        standard, x, loc, scale = self._with(x)
        return standard.cdf((loc - x) / scale)

    def logpdf(self, x: Any) -> Any:
        standard, x, loc, scale = self._with(x)
        return standard.logpdf((x - loc) / scale) - np.log(scale)

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def ppf(self, q: Any) -> Any:
        standard, q, loc, scale = self._with(q)
        return loc + standard.ppf(q) * scale

    def isf(self, q: Any) -> Any:
        standard, q, loc, scale = self._with(q)
        return loc - standard.ppf(q) * scale

    def interval(self, confidence: Any) -> tuple[Any, Any]:
        fail_if((confidence < 0) | (confidence > 1), ValueError, "a confidence must be from 0 to 1")
        return self.ppf((1 - confidence) / 2), self.isf((1 - confidence) / 2)

    def __getattr__(self, name: str) -> NoReturn:
        if name not in ("logcdf", "logsf", "mean", "median", "std", "var", "entropy", "rvs", "moment", "stats"):
            raise AttributeError(name)
        raise unsupported(f"a distribution's .{name}")


_FAMILIES: dict[str, Callable[..., Distribution]] = {
    "norm": lambda loc=0, scale=1: Distribution(Normal, loc, scale),
    "t": lambda df, loc=0, scale=1: Distribution(Student, loc, scale, df),
}


def stand_in_of(function: Any) -> Callable[..., Any] | None:
    """For `stats.norm` or `stats.t`, and for a method of either, frozen or not."""
    owner, stats = getattr(function, "__self__", function), sys.modules.get("scipy.stats")
    family = getattr(owner, "dist", owner)
    freeze = next((each for name, each in _FAMILIES.items() if stats and type(family) is type(vars(stats)[name])), None)
    if freeze is None or function is family:
        return freeze
    if (method := vars(Distribution).get(function.__name__)) is None:
        return None
    if owner is not family:
        return partial(method, freeze(*owner.args, **owner.kwds))

    def call(*args: Any, **parameters: Any) -> Any:
        first, *others = args or [parameters.pop(method.__code__.co_varnames[1])]
        return method(freeze(*others, **parameters), first)

    return call
