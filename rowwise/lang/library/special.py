"""scipy.special's functions that are formulas over our ops. Those that need every digit are computed in float64."""

import math
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ..functions import erf, xlogy
from ..monoids import as_dtype
from ..operands import Operands, name_of
from ..slopes import differentiated_as, stop_gradient, with_slope
from ..stand_ins import stands_in_for
from ..ufuncs import SPECIAL
from .arguments import all_traced, double, float_dtype, refuse
from .polynomials import horner

# B(2k) / (2k (2k - 1)), from the Bernoulli numbers. From _STIRLING_FROM on, the next term is below 1e-17.
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_STIRLING_FROM = 12.5


def _zeta_less_one(power: int, cut: int = 100) -> float:
    """The terms from `cut` on are summed by the Euler-Maclaurin formula."""
    third = power * (power + 1) * (power + 2) / (720 * cut**3)
    rest = cut / (power - 1) + 0.5 + power / (12 * cut) - third + third * (power + 3) * (power + 4) / (42 * cut**2)
    return math.fsum([*(term**-power for term in range(2, cut)), rest * cut**-power])


# Of log(gamma(2 + e)), highest power first. For |e| <= 1/2, each term is a quarter of the last.
_TAYLOR = (*((-1) ** k * _zeta_less_one(k) / k for k in range(26, 1, -1)), 1 - np.euler_gamma, 0.0)


def _ufunc(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Registers a formula over float64 as SciPy's ufunc of the same name, and returns it as it is."""

    @stands_in_for(f"scipy.special.{formula.__name__}")
    @wraps(formula)
    def stand_in(*inputs: Any, **options: Any) -> Any:
        arity = formula.__code__.co_argcount
        refuse(formula.__name__, out=len(inputs) > arity, **dict.fromkeys(options, True))
        dtype = float_dtype(*inputs)
        if dtype == "float64":  # SciPy gives some of its functions of small integers as float32.
            examples = (each if type(each) is float else np.ones((), name_of(each)) for each in inputs)
            dtype = getattr(sys.modules["scipy.special"], formula.__name__)(*examples).dtype.name
        return as_dtype(formula(*map(double, all_traced(*inputs))), dtype)

    return formula


def erfc(x: Any) -> Any:
    return SPECIAL["erfc"](Operands([x]))


def magnitude(x: Any) -> Any:
    """`abs(x)`, with a slope of 1 at 0, for a formula that is smooth once the sign is put back."""
    return np.where(x < 0, -x, x)


@_ufunc
def ndtr(x: Any) -> Any:
    return 0.5 * erfc(x * -math.sqrt(0.5))


def _inverse_erf(inner: Any, outer: Any) -> Any:
    """The x >= 0 with `erf(x) == inner` and `erfc(x) == outer`. The smaller of the two carries the digits."""
    inner, outer = stop_gradient((inner, outer))
    is_central = inner < 0.5
    # Winitzki's estimate is within 0.2%, and each of Halley's steps, on log(erfc), triples the digits.
    log_bell = np.log(outer * (2 - outer))
    middle = 2 / (math.pi * 0.147) + log_bell / 2
    x = np.where(inner < 0.01, inner * 0.886, np.sqrt(np.sqrt(middle * middle - log_bell / 0.147) - middle))
    for _ in range(2):
        tail = erfc(x)
        hazard = 2 / math.sqrt(math.pi) * np.exp(-x * x) / tail
        step = np.log1p(np.where(is_central, inner - erf(x), tail - outer) / outer) / hazard
        x = np.where(tail > 0, x + step / (1 + step * (hazard / 2 - x)), x)
    return np.where(outer == 0, np.inf, np.where(outer > 0, x, np.nan))


def _as_inverse_erf(x: Any, of: Any) -> Any:
    """`x` with the first two derivatives of `erfinv(of)`."""
    first = differentiated_as(x, with_slope(of, math.sqrt(math.pi) / 2 * np.exp(x * x)))
    return differentiated_as(x, with_slope(of, math.sqrt(math.pi) / 2 * np.exp(first * first)))


@_ufunc
def erfinv(y: Any) -> Any:
    return _as_inverse_erf(stop_gradient(np.copysign(_inverse_erf(np.abs(y), 1 - np.abs(y)), y)), y)


@_ufunc
def erfcinv(y: Any) -> Any:
    size = _inverse_erf(np.abs(1 - y), np.minimum(y, 2 - y))
    return _as_inverse_erf(np.where(y > 1, -size, size), -y)


@_ufunc
def ndtri(p: Any) -> Any:
    return 0 - math.sqrt(2) * erfcinv(2 * p)


def _from_near_two(x: Any) -> tuple[Any, Any, Any]:
    """For 0 <= x < _STIRLING_FROM, three numbers such that `gamma(x) == exp(first) * second / third`."""
    whole = np.rint(x)
    offset, product = x - whole, np.ones_like(x)
    for factor in range(2, int(_STIRLING_FROM)):
        product = np.where(factor < whole, product * (offset + factor), product)
    return horner(_TAYLOR, offset), product, np.where(whole == 0, x * (x + 1), np.where(whole == 1, x, 1))


def _stirling_rest(x: Any) -> Any:
    return horner(_STIRLING, 1 / (x * x)) / x


def _reflection(x: Any) -> Any:
    """`gamma(x) * gamma(-x)`."""
    whole = np.rint(x)
    sine = np.sin(math.pi * (x - whole))
    return math.pi / np.where(np.floor(whole / 2) * 2 == whole, -sine, sine) / x


@_ufunc
def gammaln(x: Any) -> Any:
    size = np.abs(x)
    log_part, product, divisor = _from_near_two(size)
    small = log_part + np.where(size < 1.5, -np.log(divisor), np.log(product))
    large = (size - 0.5) * (np.log(size) - 1) + (math.log(2 * math.pi) - 1) / 2 + _stirling_rest(size)
    positive = np.where(size < _STIRLING_FROM, small, large)
    # Just below 0, the reflection would overflow, and the function is as it is just above.
    return np.where(np.isinf(x), x, np.where(x < -1e-17, np.log(np.abs(_reflection(x))) - positive, positive))


@_ufunc
def gamma(x: Any) -> Any:
    size = np.minimum(np.abs(x), 200)  # It has overflowed long before.
    log_part, product, divisor = _from_near_two(size)
    root = size ** (size / 2 - 0.25)  # The whole power would overflow before the result does.
    large = root * np.exp(-size) * math.sqrt(2 * math.pi) * np.exp(_stirling_rest(size)) * root
    positive = np.where(size < _STIRLING_FROM, np.exp(log_part) * product / divisor, large)
    negative = np.where(x == np.floor(x), np.nan, _reflection(x) / positive)
    return np.where(x < -1e-17, negative, np.copysign(positive, x))


@_ufunc
def logit(p: Any) -> Any:
    return np.where(np.abs(p - 0.5) < 0.25, np.log1p((2 * p - 1) / (1 - p)), np.log(p / (1 - p)))


@_ufunc
def log_expit(x: Any) -> Any:
    return -np.logaddexp(0, -x)


@_ufunc
def xlog1py(x: Any, y: Any) -> Any:
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log1p(y))


@_ufunc
def entr(x: Any) -> Any:
    return np.where(x < 0, -np.inf, 0 - xlogy(x, x))


@_ufunc
def rel_entr(x: Any, y: Any) -> Any:
    ratio = x / y
    far = np.where((ratio > 1e-300) & (ratio < np.inf), np.log(ratio), np.log(x) - np.log(y))
    inside = x * np.where((ratio > 0.5) & (ratio < 2), np.log1p((x - y) / y), far)
    edge = np.where(np.isnan(x) | np.isnan(y), np.nan, np.where((x == 0) & (y >= 0), 0, np.inf))
    return np.where((x > 0) & (y > 0), inside, edge)
