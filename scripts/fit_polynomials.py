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


def log1p_past_square(dtype: type[np.floating], terms: int) -> Fit:
    """log1p(r) = r - r^2 / 2 + r^3 p(r), for what is left after a product with one of `reciprocals`"""
    return Fit("LOG1P_16", dtype, terms, -0.04, 0.041, lambda r: (mp.log1p(r) - r + r**2 / 2) / r**3, lambda r: r**2)


def sine(dtype: type[np.floating], terms: int, reach: float) -> Fit:
    """sin(r) = r + r^3 p(r^2)"""
    return Fit("SIN", dtype, terms, 0, reach**2, lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z, lambda z: z)


def cosine(dtype: type[np.floating], terms: int, reach: float) -> Fit:
    """cos(r) = 1 + r^2 p(r^2)"""
    return Fit("COS", dtype, terms, 0, reach**2, lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z)


def arctangent(dtype: type[np.floating], terms: int) -> Fit:
    """arctan(r) = r + r^3 p(r^2)"""
    return Fit("ATAN", dtype, terms, 0, 1, lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, lambda z: z)


FITS = (
    expm1(np.float32, 5),
    exp_between_entries(np.float32, 2, 8),
    exp_between_entries(np.float32, 2, 16),
    # exp(r) = 1 + r p(r)
    Fit("EXP_32", np.float32, 2, -0.01084, 0.01084, lambda r: mp.expm1(r) / r, lambda r: r),
    # log1p(f) = f + f^2 p(f)
    Fit("LOG1P", np.float32, 8, -0.25, 0.5, lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f)),
    erf_near_zero(np.float32, 6),
    erf_tail(np.float32, 7, 4),
    log1p_past_square(np.float32, 4),
    # The rounding of 2 / pi takes the largest arguments this far past pi / 4.
    sine(np.float32, 3, 0.83),
    cosine(np.float32, 4, 0.83),
    arctangent(np.float32, 9),
    expm1(np.float64, 10),
    exp_between_entries(np.float64, 5, 16),
    # 2 atanh(s) = 2 s + s^3 p(s^2)
    Fit("ATANH", np.float64, 7, 0, 0.04, lambda z: 2 * (mp.atanh(z**0.5) / z**0.5 - 1) / z, lambda z: z / 2),
    erf_near_zero(np.float64, 12),
    erf_tail(np.float64, 17, 6),
    log1p_past_square(np.float64, 10),
    sine(np.float64, 6, 0.786),
    cosine(np.float64, 7, 0.786),
    arctangent(np.float64, 21),
)


def powers(entries: int) -> list[mpf]:
    return [2 ** (mpf(j) / entries) for j in range(entries)]


def reciprocals() -> list[mpf]:
    """Entry j mod 16 is near 20 / j, with so few bits that `m * entry - 1` is a float for any m near j / 20."""
    grids = {j: 16 if j < 20 else 32 for j in sorted(range(15, 31), key=lambda j: j % 16)}
    return [mp.nint(mpf(20) / j * grid) / grid for j, grid in grids.items()]


def half_pi(short_parts: int, bits: int) -> list[mpf]:
    """Parts that add up to pi / 2. All but the last have only so many bits."""
    parts: list[mpf] = []
    for _ in range(short_parts):
        rest = mp.pi / 2 - sum(parts)
        with mp.workprec(bits):
            parts.append(+rest)
    return [*parts, mp.pi / 2 - sum(parts)]


def tables(dtype: type[np.floating]) -> dict[str, list[mpf]]:
    is_single = dtype is np.float32
    # On this grid, adding a multiple of LN2_HIGH is exact.
    grid = 2**16 if is_single else 2**40
    logs = [-mp.log(reciprocal) for reciprocal in reciprocals()]
    high_logs = [mp.nint(log * grid) / grid for log in logs]
    return {
        **{f"POWERS_{entries}": powers(entries) for entries in ((8, 16, 32) if is_single else (16,))},
        "POWERS_16_LOW": [power - float(dtype(float(power))) for power in powers(16)],
        "RECIPROCALS": reciprocals(),
        "LOGS_HIGH": high_logs,
        "LOGS_LOW": [log - high for log, high in zip(logs, high_logs, strict=True)],
        "HALF_PI": half_pi(2, 24 if is_single else 53),
        "HALF_PI without FMA": half_pi(4, 11) if is_single else half_pi(3, 33),
    }


def literals(values: list[np.floating]) -> str:
    return ", ".join(str(value) + ("f" if value.dtype == np.float32 else "") for value in values)


if __name__ == "__main__":
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"{fit.dtype.__name__} {fit.name}, error {error:.1e}: {literals(coefficients)}")
    for dtype in (np.float32, np.float64):
        for name, values in tables(dtype).items():
            print(f"{dtype.__name__} {name}: {literals([dtype(float(value)) for value in values])}")
