"""Prints the polynomial coefficients and tables of src/cpu/simd/math_f32.h and math_f64.h. Needs mpmath."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf

mp.dps = 60
Function = Callable[[mpf], mpf]
# Rounding these one at a time lets the later coefficients make up for it.
LEADING_TERMS = 3


@dataclass(frozen=True)
class Fit:
    """The polynomial p of so many terms that minimises the largest |weight * (p - target)| on [low, high]."""

    name: str
    dtype: type[np.floating]
    terms: int
    low: float
    high: float
    target: Function
    weight: Function


def minimax(points: list[mpf], targets: list[mpf], weights: list[mpf], powers: range) -> list[mpf]:
    """Lawson's reweighted least squares, in float64, on what a least-squares fit in full precision leaves over."""
    basis = mp.matrix([[w * x**k for k in powers] for x, w in zip(points, weights, strict=True)])
    wanted = mp.matrix([w * target for target, w in zip(targets, weights, strict=True)])
    orthonormal, triangle = mp.qr(basis, mode="skinny")
    projection = orthonormal.T * wanted
    left_over = np.array(list(wanted - orthonormal * projection), dtype=float)
    columns = np.array(orthonormal.tolist(), dtype=float)
    emphasis = np.ones(len(points))
    for _ in range(200):
        step = np.linalg.lstsq(columns * emphasis[:, None], left_over * emphasis)[0]
        emphasis *= np.sqrt(abs(columns @ step - left_over))
        emphasis = emphasis / emphasis.max() + 1e-9
    return list(mp.lu_solve(triangle, projection + mp.matrix(step.tolist())))


def solve(fit: Fit, samples: int = 200) -> tuple[list[np.floating], float]:
    """The coefficients, lowest power first, and their largest weighted error."""
    points = [fit.low + (fit.high - fit.low) * mp.sin(mp.pi * (i + 0.5) / (2 * samples)) ** 2 for i in range(samples)]
    residuals, weights = [fit.target(x) for x in points], [fit.weight(x) for x in points]
    rounded: list[np.floating] = []
    pending: list[mpf] = []
    for power in range(fit.terms):
        if power <= LEADING_TERMS:
            pending = minimax(points, residuals, weights, range(power, fit.terms))
        rounded.append(fit.dtype(float(pending.pop(0))))
        residuals = [residual - float(rounded[-1]) * x**power for x, residual in zip(points, residuals, strict=True)]
    return rounded, float(max(abs(w * residual) for w, residual in zip(weights, residuals, strict=True)))


def expm1(dtype: type[np.floating], terms: int) -> Fit:
    """expm1(r) = r + r^2 p(r)"""
    return Fit("EXPM1", dtype, terms, -0.3467, 0.3467, lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r))


def exp_between_entries(dtype: type[np.floating], terms: int, entries: int) -> Fit:
    """exp(r) = 1 + r + r^2 p(r)"""
    reach = 0.3467 / entries
    return Fit(f"EXP_{entries}", dtype, terms, -reach, reach, lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2)


def erf_near_zero(dtype: type[np.floating], terms: int) -> Fit:
    """erf(x) = x + x p(x^2)"""

    def ratio(z: mpf) -> mpf:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    return Fit("ERF", dtype, terms, 0, 1, lambda z: ratio(z) - 1, lambda z: 1 / ratio(z))


def erf_tail(dtype: type[np.floating], terms: int, end: int) -> Fit:
    """erfc(1 + u) = exp(p(u))"""
    return Fit("LOG_ERFC", dtype, terms, 0, end - 1, lambda u: mp.log(mp.erfc(1 + u)), lambda u: mp.erfc(1 + u))


FITS = (
    expm1(np.float32, 5),
    exp_between_entries(np.float32, 2, 8),
    exp_between_entries(np.float32, 2, 16),
    # log1p(f) = f + f^2 p(f)
    Fit("LOG1P", np.float32, 8, -0.25, 0.5, lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f)),
    erf_near_zero(np.float32, 6),
    erf_tail(np.float32, 7, 4),
    expm1(np.float64, 10),
    exp_between_entries(np.float64, 5, 16),
    # 2 atanh(s) = 2 s + s^3 p(s^2)
    Fit("ATANH", np.float64, 7, 0, 0.04, lambda z: 2 * (mp.atanh(z**0.5) / z**0.5 - 1) / z, lambda z: z / 2),
    erf_near_zero(np.float64, 12),
    erf_tail(np.float64, 17, 6),
)


def literals(values: list[np.floating]) -> str:
    return ", ".join(str(value) + ("f" if value.dtype == np.float32 else "") for value in values)


if __name__ == "__main__":
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"{fit.dtype.__name__} {fit.name}, error {error:.1e}: {literals(coefficients)}")
    for dtype, entries in ((np.float32, 8), (np.float32, 16), (np.float64, 16)):
        powers = [dtype(float(2 ** (mpf(j) / entries))) for j in range(entries)]
        print(f"{dtype.__name__} POWERS_{entries}: {literals(powers)}")
