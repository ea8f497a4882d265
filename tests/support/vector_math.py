"""Inputs, references and error bounds for the vector math."""

from functools import partial

import numpy as np

from rowwise.ir.optable import OPS

from .vector_harness import elementwise

# In ULP, on every ISA. docs/vector-math.md has the measurements behind them.
BOUNDS = {"exp": 2.0, "exp2": 2.0, "expm1": 2.5, "log": 2.0, "log2": 3.0, "log10": 3.0, "log1p": 2.5}
BOUNDS |= {"sin": 2.5, "cos": 2.5, "tan": 3.0, "sinh": 3.0, "cosh": 2.0, "tanh": 3.0}
BOUNDS |= {"erf": 2.0, "sigmoid": 3.0, "rsqrt": 1.5, "power": 2.0, "hypot": 1.5}
BOUNDS |= {"arcsin": 3.0, "arccos": 3.0, "arctan": 2.5, "arctan2": 3.0, "cbrt": 1.5}
CASES = {
    f"{name}_{dtype}": elementwise(partial(OPS[name].c.format, t=f"f{dtype[-2:]}"), [dtype] * OPS[name].arity, dtype)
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


def reference(name, operands):
    """At least 11 more bits than the operands have."""
    wide = np.float64 if operands[0].itemsize == 4 else np.longdouble
    formulas = {"erf": erf, "sigmoid": lambda x: 1 / (1 + np.exp(-x)), "rsqrt": lambda x: 1 / np.sqrt(x)}
    with np.errstate(all="ignore"):
        return (formulas.get(name) or getattr(np, name))(*(operand.astype(wide) for operand in operands))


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


def angles(dtype, count, rng):
    """Of every size up to past the limits of the reduction, and the floats nearest to multiples of pi / 2."""
    sizes = 2 ** rng.uniform(0, 22 if dtype == "float32" else 42, count // 2)
    quadrants = np.concatenate([np.arange(1000), np.rint(sizes)])
    return np.concatenate([sizes, quadrants * np.arccos(np.longdouble(0))]).astype(dtype)


def special_pairs(dtype):
    info = np.finfo(dtype)
    integers = [1, 2, 3, 2**info.nmant + 1, 2 ** (info.nmant + 1) - 1, 2 ** (info.nmant + 1)]
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1 - info.epsneg, 1 + info.eps, 1.5, *integers]
    sizes = np.array([*sizes, info.max, np.inf, np.nan], dtype)
    return np.reshape(np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2), (2, -1))


def power_pairs(dtype, count, rng):
    """Results of every size. The hardest have a base near 1, as the exponent magnifies its logarithm's error."""
    x = np.concatenate([inputs(dtype, count // 2, rng), rng.uniform(0.7, 1.5, count // 2).astype(dtype)])
    y = rng.uniform(-1.25, 1.25, len(x)) * np.log(np.finfo(dtype).max) / np.log(abs(x))
    return x, np.where((x < 0) & (rng.random(len(x)) < 0.9), np.rint(y), y).astype(dtype)


def hypot_pairs(dtype, count, rng):
    """Sides of like size, and of any two sizes."""
    scales = 2 ** rng.uniform(np.finfo(dtype).minexp, np.finfo(dtype).maxexp, count // 4)
    x = np.concatenate([inputs(dtype, count - len(scales), rng), scales.astype(dtype)])
    return x, np.where(rng.random(len(x)) < 0.8, x * rng.uniform(-2, 2, len(x)), rng.permutation(x)).astype(dtype)


def operands_for(name, dtype, count, rng):
    with np.errstate(all="ignore"):
        if OPS[name].arity == 2:
            pairs = {"power": power_pairs, "hypot": hypot_pairs, "arctan2": hypot_pairs}[name](dtype, count, rng)
            # Math libraries disagree about signalling NaNs.
            return list(np.hstack([special_pairs(dtype), pairs]) * 1)
        if name in ("sin", "cos", "tan"):
            return [np.concatenate([inputs(dtype, count // 2, rng), angles(dtype, count // 2, rng)])]
        x = inputs(dtype, count, rng)
        return [x / np.log(x.dtype.type(2)) if name == "exp2" else x]
