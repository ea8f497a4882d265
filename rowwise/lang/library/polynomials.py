"""Fitting and evaluating polynomials."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..monoids import as_dtype
from ..operands import name_of
from ..promotion import float_for
from ..stand_ins import stands_in_for
from ..tape import untraceable
from ..values import Traced
from .arguments import all_traced, double, fail_if, is_shorter, paired, refuse, rows, size_of, static
from .least_squares import Fit, least_squares


def horner(coefficients: Sequence[Any], x: Any) -> Any:
    """The highest power comes first."""
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


def _fitted(x: Any, y: Any, deg: Any, rcond: Any, w: Any, may_vanish: bool) -> Fit:
    """The lowest power comes first, so the first step takes the mean out of the others."""
    x, y, w = paired(x, y, w, error=TypeError)
    deg = static(deg, "deg")
    fail_if(deg < 0, ValueError, "a polynomial's degree cannot be negative")
    fail_if(is_shorter(x, 1), TypeError, "a polynomial cannot be fitted to an empty row")
    if rcond is None:
        rcond = size_of(x) * float(np.finfo(float_for(name_of(x))).eps)
    columns = [np.ones_like(x, np.float64) if w is None else double(w)]
    for _ in range(int(deg)):
        columns.append(columns[-1] * double(x))
    size = np.sum(columns[-1] * columns[-1])
    unusable = ~np.isfinite(size) if may_vanish else ~np.isfinite(size) | (size == 0)
    fail_if(unusable, np.linalg.LinAlgError, "a polynomial cannot be fitted where x or w is not finite, or is all 0")
    return least_squares(columns, double(y) if w is None else double(y) * double(w), double(rcond), scaled=True)


@stands_in_for("numpy.polyfit")
def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False) -> Any:
    refuse("np.polyfit", full=full)
    fit = _fitted(x, y, deg, rcond, w, may_vanish=False)
    coefficients = np.stack(fit.solution[::-1])
    if not cov:
        return coefficients
    powers = range(len(fit.solution))[::-1]
    fail_if(fit.rank < len(powers), np.linalg.LinAlgError, "this fit is singular, so it has no covariance")
    scale = 1.0
    if cov != "unscaled":
        fail_if(is_shorter(fit.residuals, len(powers) + 1), ValueError, "cov=True needs more points than coefficients")
        scale = np.sum(fit.residuals**2) / (size_of(fit.residuals) - len(powers))
    return coefficients, np.stack([np.stack([fit.covariance(i, j) * scale for j in powers]) for i in powers])


@stands_in_for("numpy.polynomial.polynomial.polyfit")
def ascending_polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None) -> Any:
    refuse("polynomial.polyfit", full=full, deg=np.ndim(deg) > 0)
    x, y = rows(x, y)
    dtype = np.result_type(*(each * 1.0 for each in (x, y))).name
    return as_dtype(np.stack(_fitted(x, y, deg, rcond, w, may_vanish=True).solution), dtype)


@stands_in_for("numpy.polyval")
def polyval(p: Any, x: Any) -> Any:
    p, x = all_traced(p._coefficients if isinstance(p, Polynomial) else p, x)
    return horner([np.zeros_like(x), *p], x)


@stands_in_for("numpy.polynomial.polynomial.polyval")
def ascending_polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    c = rows(c, x)[0]
    highest, *others = as_dtype(c, float_for(name_of(c)))[::-1]
    x = x if isinstance(x, Traced | int | float) else all_traced(x, c)[0]
    return horner([highest + x * 0, *others], x)


@stands_in_for("numpy.polyder")
def polyder(p: Any, m: int = 1) -> Any:
    m = static(m, "m")
    fail_if(m < 0, ValueError, "the order of a derivative cannot be negative")
    for _ in range(m):
        p = p[:-1] * np.arange(len([*p]) - 1, 0, -1)
    return p


class Polynomial:
    """What `np.poly1d` gives in a body. It hides its coefficients, since NumPy's drops those that lead with 0."""

    def __init__(self, coefficients: Any) -> None:
        self._coefficients = coefficients

    def __call__(self, val: Any) -> Any:
        return polyval(self._coefficients, val)

    def __getitem__(self, power: int) -> Any:
        coefficients = [*self._coefficients][::-1]
        return coefficients[power] if 0 <= power < len(coefficients) else np.zeros_like(coefficients[0])

    def deriv(self, m: int = 1) -> "Polynomial":
        return Polynomial(polyder(self._coefficients, m))

    def __iter__(self) -> NoReturn:
        raise untraceable("a np.poly1d cannot be looped over in a body: use the coefficients that it was made from")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise untraceable(f"in a body, a np.poly1d has no .{name}: call it, or use the coefficients it was made from")


@stands_in_for("numpy.poly1d")
def poly1d(c_or_r: Any, r: bool = False, variable: Any = None) -> Polynomial:
    refuse("np.poly1d", r=r)
    return Polynomial(*rows(c_or_r))
