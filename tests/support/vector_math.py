"""Inputs, references and error bounds for the vector math."""

import numpy as np

from .vector_harness import elementwise

# In ULP, on every ISA. docs/vector-math.md has the measurements behind them.
BOUNDS = {"exp": 1.5, "expm1": 2.5, "log": 2.0, "log1p": 2.5, "tanh": 3.0, "erf": 2.0, "sigmoid": 3.0, "rsqrt": 1.5}
CASES = {
    f"{name}_{dtype}": elementwise(f"{name}_f{dtype[-2:]}({{}})".format, [dtype], dtype)
    for name in BOUNDS
    for dtype in ("float32", "float64")
}


def erf(x):
    """By the series whose terms all have one sign, so that nothing cancels. erf(6.5) is 1 to 64 bits."""
    x = np.clip(x, -6.5, 6.5)
    square, total = x * x, np.ones_like(x)
    for n in range(130, 0, -1):
        total = 1 + total * square / (n + 0.5)
    return x * total * np.exp(-square) / np.sqrt(np.arctan(x.dtype.type(1)))


def reference(name, x):
    """At least 11 more bits than x has."""
    formulas = {"erf": erf, "sigmoid": lambda x: 1 / (1 + np.exp(-x)), "rsqrt": lambda x: 1 / np.sqrt(x)}
    with np.errstate(all="ignore"):
        return (formulas.get(name) or getattr(np, name))(x.astype(np.float64 if x.itemsize == 4 else np.longdouble))


def ulp_errors(actual, exact):
    """In last places of the exact value. A wrong infinity, NaN or sign, that of a zero too, is an infinite error."""
    info = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        exponent = np.frexp(np.maximum(abs(exact), info.smallest_normal))[1]
        errors = np.ldexp(abs(actual - exact), info.nmant + 1 - exponent)
    errors = np.where(np.isfinite(rounded), errors, np.where(actual == rounded, 0, np.inf))
    errors[np.isnan(actual) | (np.signbit(actual) != np.signbit(rounded))] = np.inf
    return np.where(np.isnan(exact) & np.isnan(actual), 0, errors)


def inputs(dtype, count, rng):
    """Special values, the floats round each place where a function changes method or range, and `count` random ones."""
    info = np.finfo(dtype)
    bits = f"u{info.bits // 8}"
    extremes = [info.smallest_subnormal, info.smallest_normal, info.max]
    places = [0, np.inf, *extremes, *abs(np.log(extremes)), info.eps, 2.0**-60, np.log(2) / 4, np.log(2) / 2]
    places = np.array([*places, 0.25, 0.5, 0.75, 1, 1.5, 4, 6, 20, 40, 140, 1000], dtype)
    nearby = (places.view(bits)[:, None] + np.arange(-8, 9).astype(bits)).ravel().view(dtype)
    share, reach = count // 8, 1.25 * np.log(info.max)
    random = [
        rng.uniform(-reach, reach, share),
        rng.uniform(-20, 20, share),
        rng.uniform(-2, 2, 2 * share),
        rng.uniform(-0.6, 0.6, share),
        rng.uniform(-1, 1, share) * 2 ** rng.uniform(-info.nmant - 4, 0, share),
        rng.uniform(-1, 1, share // 2) * 2 ** rng.uniform(-info.nmant, 0, share // 2) + rng.choice([-1, 1], share // 2),
        rng.uniform(-4, 4, share // 2) * info.smallest_normal,
    ]
    any_bits = np.frombuffer(rng.bytes(share * info.bits // 8), dtype)
    return np.concatenate([nearby, -nearby, any_bits, *(values.astype(dtype) for values in random)])
