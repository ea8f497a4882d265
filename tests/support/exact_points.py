"""Every op, function and built-in, with what its derivatives must be at zeros, ties, integers and infinities.

An entry has a body, PyTorch's form of it, and points. A point has one row for each argument. What is differentiated is
the sum of the floating outputs, each row of which is first multiplied by `WEIGHTS`. Where PyTorch gives NaN or takes
another side of a kink, `stated` has the closed form, or the value that docs/gradients.md promises.
"""

import math
from collections.abc import Callable
from itertools import product
from math import inf, nan
from typing import NamedTuple

import ml_dtypes
import numpy as np
import scipy.special
import torch

import rowwise as rw

WEIGHTS = (1, -2, 4, 3, -1, 2)
NUMBER, PAIR, ROW, ROW_PAIR = (1, 1), (2, 1), (1, 3), (2, 3)
NUMBERS = (-inf, -2, -1, -0.5, 0, 0.5, 1, 2, inf)
PAIRS = tuple(product((-2, -1, 0, 0.5, 1, 2), repeat=2))
FINITE_ROWS = ((0, 0, 0), (3, 3, 3), (0.1, 0.1, 0.1), (2, 1, 2), (-1, 0, 1), (0, 0, 4), (1, -1, 1), (1, 2, 4))
UP, BOTH_UP, DOWN = (inf, 1, 2), (inf, inf, 1), (-inf, 1, 2)
ROWS = (*FINITE_ROWS, UP, BOTH_UP, DOWN)
ROWS_WITH_NAN = (*ROWS, (nan, 1, 3), (2, nan, 2))
CONSTANT_ROWS = FINITE_ROWS[:3]
ROW_PAIRS = tuple(product(FINITE_ROWS, [(4, 0, 1), (1, 1, 1)]))


class Entry(NamedTuple):
    body: Callable
    reference: Callable
    points: tuple
    # By point: the gradient and the Hessian, which broadcast. None: not promised.
    stated: dict
    shape: tuple[int, int]  # Of a point: the arguments, and their length.


TABLE: dict[str, Entry] = {}  # The first word of a key is the name that the entry covers.
FLAT = (0, 0)
SPELLED = {"erfc": scipy.special.erfc, "expit": scipy.special.expit}


def _named(key):
    name = key.split()[0]
    function = SPELLED.get(name) or getattr(rw, name, None) or getattr(np, name)
    return lambda *args: function(*args)


def entries(shape, points):
    def define(keys, reference=None, stated=None, body=None):
        for key in keys.split(", "):
            own = stated or {}
            every = tuple(dict.fromkeys([*points, *own]))
            TABLE[key] = Entry(body or _named(key), reference or getattr(torch, key), every, own, shape)

    return define


def flat(x, *others):
    return x.new_zeros(len(x), 1)


def to_the(exponent):
    return lambda x: x**exponent


def same(x):
    return x


unary = entries(NUMBER, NUMBERS)
AT_BOTH_ENDS = {-inf: FLAT, inf: FLAT}
unary("negative, positive, absolute, square, exp, exp2, expm1, sin, cos, tan, sinh, cosh, deg2rad, rad2deg")
unary("log, log2, log10, log1p, sqrt, rsqrt, arcsin, arccos, arctanh")
unary("reciprocal", stated={0: (-inf, None)})
unary("tanh, sigmoid")
unary("expit", torch.sigmoid)
unary("erf, erfc, arctan, arcsinh", stated=AT_BOTH_ENDS)
unary("arccosh", stated={1: (inf, -inf), inf: FLAT})
unary("cbrt", lambda x: x.sign() * x.abs() ** (1 / 3), {0: (inf, None)})
unary("fabs", torch.abs)
unary("radians", torch.deg2rad)
unary("degrees", torch.rad2deg)
unary("conjugate, real, copy, ravel, atleast_1d", same)
unary("floor, ceil, trunc, rint, round, around, sign, spacing, stop_gradient", flat)
unary("round to a decimal", flat, body=lambda x: np.round(x, 1))
unary("zeros_like, ones_like, empty_like", flat)
unary("modf", same)
unary("frexp", lambda x: x * 2.0 ** -x.frexp().exponent.double())
unary("ldexp", lambda x: x * 8, body=lambda x: np.ldexp(x, 3))
unary("nan_to_num")
unary("clip", lambda x: x.maximum(x.new_tensor(-1)).minimum(x.new_tensor(1)), body=lambda x: np.clip(x, -1, 1))
for _dtype in (np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn):
    unary(f"astype {_dtype.__name__}", same, {0.1: (1, 0)}, lambda x, to=_dtype: x.astype(to).astype(float))
for _exponent in (0, 1, 2, 3, 9, 0.5, -1, -2, -3):
    unary(f"power {_exponent}", to_the(_exponent), body=to_the(_exponent))
entries(NUMBER, (0, 1, 2, inf))("power 1.5", to_the(1.5), body=to_the(1.5))
unary("stop_gradient of a factor", lambda x: x * x.detach(), body=lambda x: x * rw.stop_gradient(x))

binary = entries(PAIR, PAIRS)
binary("add, subtract")
binary("multiply", stated={(inf, 2): ((2, inf), None)})
binary("divide", stated={(1, inf): FLAT, **{(a, 0): ((inf, -a * inf), None) for a in (-2, -1, 0.5, 1, 2)}})
binary("maximum, minimum", stated={(inf, inf): (0.5, 0)})
binary("fmax, fmin", stated={(nan, 1): ((0, 1), 0), (1, nan): ((1, 0), 0), (inf, inf): ((1, 0), 0)})
binary("fmod, remainder", stated={(1, inf): ((1, 0), 0)})
binary("divmod", torch.remainder)
binary("floor_divide", flat)
binary("copysign", lambda a, b: a.abs() * torch.ones_like(b).copysign(b.detach()), {(-inf, 1): ((-1, 0), 0)})
binary("nextafter", lambda a, b: a)
binary("heaviside", lambda a, b: torch.where(a == 0, b, 0))
binary("full_like", lambda a, b: b)
binary("where", lambda a, b: torch.where(a > 0, a * b, b), body=lambda a, b: np.where(a > 0, a * b, b))
binary("select", lambda a, b: torch.where(a > 0, a * b, b), body=lambda a, b: np.select([a > 0], [a * b], b))
binary("hypot", stated={(0, 0): FLAT, (-inf, 1): ((-1, 0), 0), (inf, inf): (math.sqrt(0.5), 0)})
binary("arctan2", stated={(0, 0): FLAT, (inf, 1): FLAT, (1, inf): FLAT})
for _name, _log in (("logaddexp", 1), ("logaddexp2", math.log(2))):
    _tie = (0.5, np.array([[1, -1], [-1, 1]]) * _log / 4)
    binary(
        _name,
        lambda a, b, log=_log: torch.stack([a * log, b * log]).logsumexp(0) / log,
        {(inf, 1): ((1, 0), 0), (-inf, 1): ((0, 1), 0), (inf, inf): _tie, (-inf, -inf): _tie},
    )
entries(PAIR, [(x, y) for x, y in PAIRS if y > 0])(
    "xlogy", lambda x, y: x * y.log(), {(0, 0): FLAT, (0, -1): FLAT, (1, 0): ((-inf, inf), None)}
)
entries(PAIR, [(a, b) for a, b in PAIRS if a > 0])(
    "power, float_power",
    lambda a, b: (b * a.log()).exp(),
    {(0, 0): (0, None), (0, 1): ((1, 0), None), (0, 2): (0, [[2, 0], [0, 0]]), (0, 3): FLAT, (2, -inf): FLAT},
)


def kept(reduce):
    """PyTorch's reduction `reduce`, over the last axis."""
    return lambda x: reduce(x, -1, keepdim=True)


def skipping(reduce, neutral):
    return lambda x: reduce(torch.where(x.isnan(), neutral, x), -1, keepdim=True)


def mean_of(x, counts):
    return torch.where(counts, x, 0).sum(-1, keepdim=True) / counts.sum(-1, keepdim=True)


def variance(x):
    deviations = torch.where(x.isnan(), 0, x - mean_of(x, ~x.isnan()))
    return mean_of(deviations * deviations, ~x.isnan())


def product_of(x, axis=-1, keepdim=True):
    return x[:, :1] * x[:, 1:2] * x[:, 2:]


def rms(x, weight=1, eps=1e-6):
    return x * ((x * x).mean(-1, keepdim=True) + eps).rsqrt() * weight


def quantized(x):
    scale = x.abs().amax(-1, keepdim=True) / 448
    return x / scale, scale


def largest_scale(x):
    return x.abs().amax(-1, keepdim=True) / 127


def widened(pair):
    return pair[0].astype(float), pair[1]


def at_rank(position):
    """Of a stable sort, and between two ranks if it is not whole."""
    ranks, shares = [math.floor(position), math.ceil(position)], torch.tensor([1 - position % 1, position % 1])
    return lambda x: kept(torch.sum)((x.sort(stable=True).values[:, ranks] * shares)[:, shares > 0])


def smoothed_loss(x, share):
    logp = x.log_softmax(-1)
    return -(1 - share) * logp[:, :1] - share * logp.mean(-1, keepdim=True)


def _norm_limits(ord):
    share = 2 ** (1 / ord - 1)
    return {(0, 0, 0): FLAT, UP: ((1, 0, 0), 0), DOWN: ((-1, 0, 0), 0), BOTH_UP: ((share, share, 0), 0)}


rows, finite, with_nan = entries(ROW, ROWS), entries(ROW, FINITE_ROWS), entries(ROW, ROWS_WITH_NAN)
KINKS = dict.fromkeys(CONSTANT_ROWS, FLAT)
FACTORS = {UP: ((2, inf, inf), None), BOTH_UP: (inf, None), DOWN: ((2, -inf, -inf), None)}
TIED = (0.5, 0.5, 0), [[0.25, -0.25, 0], [-0.25, 0.25, 0], [0, 0, 0]]
LOGITS = {UP: ((1, 0, 0), 0), BOTH_UP: TIED, (-inf, -inf, -inf): (0, None)}

rows("sum", kept(torch.sum))
rows("mean, average", kept(torch.mean))
rows("prod", product_of, FACTORS)
rows("max, amax", kept(torch.amax))
rows("min, amin", kept(torch.amin))
rows("ptp", lambda x: kept(torch.amax)(x) - kept(torch.amin)(x))
rows("min_and_max", lambda x: (kept(torch.amin)(x), kept(torch.amax)(x)))
rows("max with initial", lambda x: kept(torch.amax)(x).maximum(x.new_tensor(3)), body=lambda x: np.max(x, initial=3))
rows("var", variance)
rows("std", lambda x: variance(x).sqrt(), KINKS)
finite("var with a mean", lambda x: kept(torch.mean)((x - x[:, :1]) ** 2), body=lambda x: np.var(x, mean=x[0]))
finite("var with where", lambda x: variance(x[:, 1:]), body=lambda x: np.var(x, where=rw.index(x) > 0))
rows("mean_of_squares", lambda x: kept(torch.mean)(x * x))
with_nan("nansum", skipping(torch.sum, 0))
with_nan("nanprod", skipping(product_of, 1), FACTORS)
with_nan("nanmean", lambda x: mean_of(x, ~x.isnan()))
with_nan("nanmax", skipping(torch.amax, -inf), {(nan, nan, nan): FLAT})
with_nan("nanmin", skipping(torch.amin, inf), {(nan, nan, nan): FLAT})
with_nan("nanvar", variance)
with_nan("nanstd", lambda x: variance(x).sqrt(), KINKS | {(2, nan, 2): FLAT})
rows("norm", lambda x: kept(torch.sum)(x * x).sqrt(), _norm_limits(2), np.linalg.norm)
rows(
    "norm in float32", lambda x: kept(torch.sum)(x * x).sqrt(), _norm_limits(2), lambda x: rw.vector_norm(x.astype("f"))
)
rows(
    "vector_norm 3", lambda x: kept(torch.sum)(x.abs() ** 3) ** (1 / 3), _norm_limits(3), lambda x: rw.vector_norm(x, 3)
)
rows("vector_norm 1", lambda x: kept(torch.sum)(x.abs()), body=lambda x: rw.vector_norm(x, 1))
rows("vector_norm inf", lambda x: kept(torch.amax)(x.abs()), body=lambda x: rw.vector_norm(x, inf))
rows("vector_norm -inf", lambda x: kept(torch.amin)(x.abs()), body=lambda x: rw.vector_norm(x, -inf))
rows("vector_norm 0", flat, body=lambda x: rw.vector_norm(x, 0))
finite(
    "vector_norm -1",
    lambda x: 1 / kept(torch.sum)(1 / x.abs()),
    {row: FLAT for row in FINITE_ROWS if 0 in row},
    lambda x: rw.vector_norm(x, -1),
)

rows("softmax", lambda x: x.softmax(-1))
rows("log_softmax", lambda x: x.log_softmax(-1))
rows(
    "log_softmax at a column",
    lambda x: x.log_softmax(-1)[:, 2:],
    {UP: (nan, None), BOTH_UP: (nan, None)},
    lambda x: rw.log_softmax(x)[2],
)
rows("logsumexp", lambda x: kept(torch.sum)(x.exp()).log(), LOGITS)
for _label in (0, 2):
    entries(ROW, [*FINITE_ROWS, (1, -inf, 2)])(
        f"cross_entropy of label {_label}",
        lambda x, label=_label: -x.log_softmax(-1)[:, label, None],
        body=lambda x, label=_label: rw.cross_entropy(x, label),
    )
entries(ROW, ())("cross_entropy of an infinite logit", flat, {UP: (nan, None)}, lambda x: rw.cross_entropy(x, 1))
rows("cross_entropy of an ignored label", flat, body=lambda x: rw.cross_entropy(x, -100))
entries(ROW, FINITE_ROWS[3:])("standardize", lambda x: (x - kept(torch.mean)(x)) * variance(x).rsqrt())
finite("normalize", lambda x: x / kept(torch.sum)(x * x).sqrt(), {(0, 0, 0): (np.array(WEIGHTS[:3]) * 1e12, 0)})
finite("quantize", largest_scale, body=lambda x: rw.quantize(x, np.int8))
finite(
    "quantize to float8", quantized, {(0, 0, 0): (WEIGHTS[:3], 0)}, lambda x: widened(rw.quantize(x, "float8_e4m3fn"))
)

rows("ReduceSum", kept(torch.sum), body=lambda x: x.reduce(rw.ReduceSum()))
rows("ReduceProduct", product_of, FACTORS, lambda x: x.reduce(rw.ReduceProduct()))
rows("ReduceMax", kept(torch.amax), body=lambda x: x.reduce(rw.ReduceMax()))
rows("ReduceMin", kept(torch.amin), body=lambda x: x.reduce(rw.ReduceMin()))
rows("MinMax", TABLE["min_and_max"].reference, body=lambda x: x.reduce(rw.MinMax()))
rows("ArgMax", lambda x: kept(torch.max)(x).values, body=lambda x: x.reduce(rw.ArgMax()))
rows("ArgMin", lambda x: kept(torch.min)(x).values, body=lambda x: x.reduce(rw.ArgMin()))
rows("OnlineLogSumExp", TABLE["logsumexp"].reference, LOGITS, lambda x: x.reduce(rw.OnlineLogSumExp()))
finite("Welford", lambda x: (kept(torch.mean)(x), 3 * variance(x)), body=lambda x: x.reduce(rw.Welford()))

rows("take", lambda x: x[:, [2, 0, 2]], body=lambda x: np.take(x, [2, 0, 2]))
rows("roll", lambda x: x.roll(1, -1), body=lambda x: np.roll(x, 1))
rows("flip", lambda x: x.flip(-1))
rows("diff")
rows("sort", lambda x: x.sort(stable=True).values)
rows("partition", TABLE["sort"].reference, body=lambda x: np.partition(x, 1))
rows("take_along_axis", TABLE["sort"].reference, body=lambda x: np.take_along_axis(x, np.argsort(x), -1))
rows("top_k", lambda x: x.sort(stable=True, descending=True).values[:, :2], body=lambda x: rw.top_k(x, 2).values)
rows("median", at_rank(1))
with_nan("nanmedian", lambda x: torch.where(x.isnan().any(-1, True), at_rank(0.5)(x), at_rank(1)(x)))
for _prefix, _rows in (("", finite), ("nan", entries(ROW, (*FINITE_ROWS, (nan, 1, 3))))):
    for _name, _q in ((f"{_prefix}quantile", 0.25), (f"{_prefix}percentile", 25)):
        _rows(
            _name,
            lambda x: torch.where(x.isnan().any(-1, True), at_rank(0.25)(x), at_rank(0.5)(x)),
            body=lambda x, name=_name, q=_q: getattr(np, name)(x, q),
        )
rows("rankdata", flat)
rows("trapezoid", lambda x: torch.trapezoid(x)[:, None])
rows("stack", lambda x: x[:, [1, 0]], body=lambda x: np.stack([x[1], x[0]]))
rows("split", lambda x: x.split(1, -1), body=lambda x: tuple(np.split(x, 3)))
rows("array_split", lambda x: x.split(2, -1), body=lambda x: tuple(np.array_split(x, 2)))

two_rows = entries(ROW_PAIR, ROW_PAIRS)


def running(reduce):
    return lambda x: torch.cat([reduce(x[:, :stop]) for stop in (1, 2, 3)], -1)


def moving(name, reduce, define=finite, stated=None):
    """Of the two windows that are full."""
    define(
        name,
        lambda x: torch.cat([reduce(x[:, :2]), reduce(x[:, 1:])], -1),
        stated,
        lambda x: getattr(rw, name)(x, 2)[1:],
    )


def running_product(x):
    return torch.cat([x[:, :1], x[:, :1] * x[:, 1:2], product_of(x)], -1)


def filled(x):
    return torch.where(x.isnan(), x.roll(1, -1), x)


def recurrence(a, b):
    second = a[:, 1:2] * b[:, :1] + b[:, 1:2]
    return torch.cat([b[:, :1], second, a[:, 2:] * second + b[:, 2:]], -1)


def halving_mean(x):
    weights = 2.0 ** torch.arange(x.shape[1])
    return kept(torch.sum)(x * weights) / weights.sum()


gappy = entries(ROW, (*FINITE_ROWS, (2, nan, 3)))
distinct = entries(ROW, [(1, 2, 4), (-1, 0, 1), (2, 1, 0), (1, 4, 2)])
finite("cumsum, cumulative_sum", running(kept(torch.sum)))
finite("cumprod, cumulative_prod", running_product)
gappy("nancumsum", running(skipping(torch.sum, 0)))
gappy("nancumprod", lambda x: running_product(torch.where(x.isnan(), 1, x)))
distinct("cummax", running(kept(torch.amax)))
distinct("cummin", running(kept(torch.amin)))
finite("logcumsumexp", running(lambda x: kept(torch.sum)(x.exp()).log()))
gappy("ffill", filled)
gappy("bfill", lambda x: filled(x.flip(-1)).flip(-1))
finite("ewm_mean", running(halving_mean), body=lambda x: rw.ewm_mean(x, 0.5))
two_rows("linear_recurrence", recurrence)
moving("move_sum", kept(torch.sum))
moving("move_mean", kept(torch.mean))
moving("move_median", kept(torch.mean))
moving("move_var", variance)
moving("move_std", lambda x: variance(x).sqrt(), distinct)
moving("move_min", kept(torch.amin), distinct)
moving("move_max", kept(torch.amax), distinct)
for _name in ("move_argmin", "move_argmax", "move_rank"):
    moving(_name, flat)


def after(write, *args):
    def body(a, b):
        write(a, *(each(b) if callable(each) else each for each in args))
        return a * a

    return body


def positive_logs(x):
    return torch.where(x > 0, x, 1).log().sum(-1, keepdim=True)


def first_and_last_replaced(a, b):
    return torch.cat([b[:, :1], a[:, 1:2], b[:, 2:]], -1) ** 2


ENDS = np.array([True, False, True])
finite("compress", positive_logs, body=lambda x: np.log(np.compress(x > 0, x)).sum())
finite("extract", positive_logs, body=lambda x: np.log(np.extract(x > 0, x)[::-1][:9]).sum())
finite("trim_zeros", lambda x: kept(torch.sum)(x * x), {}, lambda x: (np.trim_zeros(x + 9) - 9) @ x)
finite("delete", lambda x: x[:, [0, 2]], body=lambda x: np.delete(x, 1))
finite("insert", lambda x: x[:, [0, 2, 1, 2]], body=lambda x: np.insert(x, 1, x[2]))
distinct("unique", lambda x: x.sort().values[:, 1:2] ** 2, body=lambda x: np.unique(x)[1] ** 2)
distinct("unique_values", TABLE["unique"].reference, body=lambda x: np.unique_values(x)[1] ** 2)
for _find in (np.unique_counts, np.unique_inverse, np.unique_all):
    distinct(_find.__name__, TABLE["unique"].reference, body=lambda x, find=_find: find(x).values[1] ** 2)
two_rows("put", first_and_last_replaced, body=after(np.put, [0, 2], lambda b: b[::2]))
two_rows(
    "put_along_axis", first_and_last_replaced, body=after(np.put_along_axis, np.int8([2, 0]), lambda b: b[::-2], 0)
)
two_rows("place", first_and_last_replaced, body=after(np.place, ENDS, lambda b: b[::2]))
two_rows("putmask", first_and_last_replaced, body=after(np.putmask, ENDS, same))
two_rows("copyto", first_and_last_replaced, body=after(np.copyto, same, "same_kind", ENDS))
two_rows("dot, vdot, inner", lambda a, b: kept(torch.sum)(a * b))
two_rows("append", lambda a, b: torch.cat([a, b], -1))
two_rows("hstack", lambda a, b: torch.cat([a, b], -1), body=lambda a, b: np.hstack([a, b]))
two_rows("concatenate", lambda a, b: torch.cat([a, b], -1), body=lambda a, b: np.concatenate([a, b]))
two_rows("concatenate and drop a part", lambda a, b: a * a, body=lambda a, b: np.concatenate([a * a, b])[:3])
two_rows(
    "concatenate an empty slice",
    lambda a, b: a,
    body=lambda a, b: np.concatenate([a, [np.sum(b[:0])]])[:3] + np.sum(b[2:2]),
)
two_rows(
    "average with weights",
    lambda a, w: kept(torch.sum)(a * w) / kept(torch.sum)(w),
    body=lambda a, w: rw.average(a, weights=w),
)
two_rows(
    "logsumexp with weights",
    lambda a, b: kept(torch.sum)(b * a.exp()).log(),
    {
        ((0, math.log(2), math.log(4)), (4, 0, 1)): ((0.5, 0, 0.5, 0.125, 0.25, 0.5), None),
        (UP, (4, 0, 1)): ((1, 0, 0, 0.25, 0, 0), None),
        (BOTH_UP, (1, 3, 1)): ((0.25, 0.75, 0, 0.25, 0.25, 0), None),
        ((0, inf, -inf), (2, 0, 1)): ((1, 0, 0, 0.5, inf, 0), None),
        ((0, 0, 0), (0, 0, 0)): ((0, 0, 0, inf, inf, inf), None),
    },
    lambda a, b: rw.logsumexp(a, b=b),
)
entries(ROW_PAIR, [(row, (-4, 0, 0.5)) for row in FINITE_ROWS])(
    "logsumexp with a sign",
    lambda a, b: kept(torch.sum)(b * a.exp()).abs().log(),
    body=lambda a, b: rw.logsumexp(a, b=b, return_sign=True),
)
entries(ROW_PAIR, [(row, (share, 0, 0)) for row in FINITE_ROWS for share in (0, 0.25, 1)])(
    "cross_entropy with smoothing",
    lambda x, share: smoothed_loss(x, share[:, :1]),
    body=lambda x, share: rw.cross_entropy(x, 0, label_smoothing=share[0]),
)
two_rows(
    "layer_norm",
    lambda x, w: (x - kept(torch.mean)(x)) * (variance(x) + 1e-5).rsqrt() * w + w,
    body=lambda x, w: rw.layer_norm(x, w, w),
)
two_rows("rms_norm", rms)
two_rows("add_rms_norm", lambda x, w: (rms(x + w, w), x + w), body=lambda x, w: rw.add_rms_norm(x, w, w))
two_rows(
    "rms_norm_rope",
    lambda x, w: (h := rms(x[:, 1:], w[:, 1:])) * w[:, :2] + torch.cat([-h[:, 1:], h[:, :1]], -1) * x[:, :2],
    body=lambda x, w: rw.rms_norm_rope(x[1:], w[1:], w[:2], x[:2]),
)
two_rows(
    "rms_norm_quantize", lambda x, w: largest_scale(rms(x, w)), body=lambda x, w: rw.rms_norm_quantize(x, w, np.int8)
)

# These give no float, or take none.
NO_SLOPE = """
    equal not_equal less less_equal greater greater_equal isnan isinf isfinite isposinf isneginf isclose signbit
    logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
    bitwise_count gcd lcm argsort argpartition searchsorted argmin argmax nanargmin nanargmax
    any all count_nonzero shape size ndim result_type
    nonzero flatnonzero argwhere packbits unpackbits
"""
