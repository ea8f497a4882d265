"""The one table of cases that every tier of both targets must pass.

`case.check(shape, axis)` draws arguments, runs the kernel, and compares it with its oracle row by row in float64.
"""

from functools import partial

import numpy as np
import scipy.special

import rowwise as rw

from . import references, workloads
from .oracle import Case


def _even(length):
    return length > 0 and length % 2 == 0


def _at_least(shortest):
    return lambda length: length >= shortest


def _gaps(draw):
    return (draw.normal(holes=0.2),)


def _ties(draw):
    return (draw.integers(low=-9, high=9, dtype=draw.dtype),)


def _sparse(draw):
    """Rows with a few ones, or none, whatever their length."""
    return (draw.normal(mean=0, spread=0, holes=0.7 / draw.length, hole=1),)


def _near_one(draw, holes=0.0):
    return (draw.normal(spread=1 / draw.length, holes=holes, dtype=np.float64),)


def _weighted(draw):
    return draw.normal(), draw.uniform("column")


def _logits(draw):
    return (draw.normal(spread=4, holes=0.1, hole=-np.inf),)


def _labelled(draw):
    return draw.normal(spread=4), draw.labels(ignored=True)


def _rope(draw):
    return *_weighted(draw), draw.uniform(low=-1, high=1), draw.uniform(low=-1, high=1)


def _numpy(name, *recipe, **more):
    return Case(name, getattr(rw, name), *recipe, oracle=getattr(np, name), **more)


def _reference(name, *recipe, variant="", **more):
    return Case(name + variant, getattr(rw, name), *recipe, oracle=getattr(references, name), **more)


def _body(body, *recipe, **more):
    return Case(body.__name__, rw.kernel(body), *recipe, **more)


BUILTINS = [
    *(_numpy(name, floor=1) for name in ("sum", "mean", "var", "std", "min", "max", "ptp", "average")),
    *(_numpy(name, _gaps, floor=1) for name in ("nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax")),
    *(_numpy(name, _ties) for name in ("argmin", "argmax", "count_nonzero")),
    *(_numpy(name, _gaps) for name in ("nanargmin", "nanargmax")),
    _numpy("prod", _near_one, ulps=2000),
    _numpy("nanprod", partial(_near_one, holes=0.2), ulps=2000),
    _numpy("any", _sparse),
    _numpy("all", lambda draw: (draw.normal(holes=0.7 / draw.length, hole=0),)),
    Case("vector_norm", rw.vector_norm, oracle=np.linalg.vector_norm),
    Case("vector_norm_float64", rw.vector_norm, oracle=np.linalg.vector_norm, dtype="float64"),
    Case("vector_norm_3", rw.vector_norm, oracle=np.linalg.vector_norm, options={"ord": 3}),
    Case("min_and_max", rw.min_and_max, oracle=lambda x: (x.min(), x.max())),
    Case("mean_of_squares", rw.mean_of_squares, oracle=lambda x: np.mean(x * x)),
    Case("sum_int8", rw.sum, lambda draw: (draw.integers(dtype=np.int8),), np.sum),
    Case("argmax_float64", rw.argmax, _ties, np.argmax, dtype="float64"),
    Case("softmax", rw.softmax, _logits, scipy.special.softmax),
    Case("softmax_float64", rw.softmax, _logits, scipy.special.softmax, dtype="float64"),
    Case("softmax_float16", rw.softmax, _logits, scipy.special.softmax, dtype="float16"),
    Case("log_softmax", rw.log_softmax, _logits, scipy.special.log_softmax, floor=1),
    _reference("logsumexp", _logits, floor=1),
    _reference("cross_entropy", _labelled, floor=1),
    _reference("cross_entropy", _labelled, variant="_smoothed", options={"label_smoothing": 0.1}, floor=1),
    _reference("standardize", fits=_at_least(3)),
    _reference("normalize"),
    _reference("layer_norm", lambda draw: (*_weighted(draw), draw.normal("column"))),
    _reference("rms_norm", _weighted),
    _reference("rms_norm", _weighted, variant="_bfloat16", dtype="bfloat16"),
    _reference("add_rms_norm", lambda draw: (draw.normal(), *_weighted(draw))),
    _reference("rms_norm_rope", _rope, fits=_even),
    _reference("quantize", lambda draw: (draw.normal(), np.int8), off_by_one=True),
    _reference("rms_norm_quantize", lambda draw: (*_weighted(draw), np.int8), off_by_one=True),
]

WORKLOADS = [
    _body(
        workloads.correlation,
        lambda draw: (*_gaps(draw), *_gaps(draw), draw.uniform("column")),
        floor=1,
        ulps=64,
        fits=_at_least(5),
    ),
    _body(workloads.detrend, lambda draw: (*_gaps(draw), draw.normal("column")), floor=1, ulps=64, fits=_at_least(5)),
    _body(workloads.area_mean, lambda draw: (*_gaps(draw), draw.uniform()), floor=1),
    _body(workloads.token_stats, lambda draw: (draw.normal(spread=4), draw.labels(), 0.7), dtype="bfloat16", floor=100),
    _body(workloads.loss_and_gradient, _labelled, floor=10),
    _body(workloads.add_norm_quantize, lambda draw: (draw.normal(), draw.normal(), draw.uniform()), off_by_one=True),
    _body(workloads.norm_rope, lambda draw: (draw.normal(), draw.uniform(), draw.uniform(), draw.uniform())),
    _body(workloads.e_step, lambda draw: (draw.normal(spread=4), draw.normal()), dtype="float64", floor=1),
    _body(
        workloads.sinkhorn_half_step,
        lambda draw: (draw.normal(), draw.normal("column"), draw.normal("row")),
        dtype="float64",
        floor=1,
    ),
    _body(workloads.shape_moments, floor=3, ulps=64, fits=_at_least(5)),
    _body(workloads.cosine, lambda draw: (draw.normal(), draw.normal()), floor=1),
    _body(
        workloads.mean_pool,
        lambda draw: (draw.normal(), draw.integers(low=-1, high=9)),
        dtype="float16",
        fits=_at_least(5),
    ),
    _body(
        workloads.clipped_mean,
        lambda draw: (draw.normal(holes=0.02, hole=1e3, dtype=">f4"),),
        floor=1,
        fits=_at_least(2),
    ),
]


class Top2(rw.ReduceOp):
    def identity(self, dtype):
        return -np.inf, -np.inf

    def lift(self, x, index):
        return x, -np.inf

    def join(self, a, b):
        return np.maximum(a[0], b[0]), np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))

    def finish(self, state):
        return state[0] - state[1]


class Census(rw.ReduceOp):
    """A state of mixed widths: a bool, an int16, an int64 and a float64."""

    def identity(self, dtype):
        return False, np.int16(0), -1, np.float64(0)

    def lift(self, x, index):
        return x > 3, (x > 1).astype(np.int16), np.where(x < 0, index, -1), x

    def join(self, a, b):
        return a[0] | b[0], a[1] + b[1], np.maximum(a[2], b[2]), a[3] + b[3]


def _census(x):
    last_negative = np.max(np.arange(len(x)), where=x < 0, initial=-1)
    return np.any(x > 3), np.sum(x > 1).astype(np.int16), last_negative, np.sum(x, dtype=np.float64)


def top_two_margin(row):
    return row.emit(row.reduce(Top2()))


def census(row):
    return row.reduce(Census())


def supplied_monoids(row):
    best, moments = row.reduce(rw.ArgMax()), row.reduce(rw.Welford())
    return (*best, *moments, row.reduce(rw.MinMax()).min, row.reduce(rw.OnlineLogSumExp()))


def _supplied_monoids(x):
    return x.max(), x.argmax(), np.int64(len(x)), x.mean(), x.var() * len(x), x.min(), references.logsumexp(x)


def explicit_softmax(row):
    top = row.reduce(rw.ReduceMax())
    terms = row.cache(lambda tile, index: np.exp(tile - top))
    total = rw.pjoin(rw.reduce(terms, rw.ReduceSum()))
    return terms.elementwise(lambda tile, index: tile / total)


def even_squares(row):
    def step(state, tile, index):
        return (state[0] + np.where(index % 2 == 0, tile * tile, 0),)

    return rw.once(rw.pjoin(rw.reduce(row, rw.ReduceSum(), step)))


def mirrored_cache(row):
    cache = row.cache(lambda tile, index: np.tanh(tile), shared=True)
    return row.elementwise(lambda tile, index: cache.load(-1 - index) - 2 * cache.recompute(index // 2))


def _mirrored_cache(x):
    return np.tanh(x)[::-1] - 2 * np.tanh(x)[np.arange(len(x)) // 2]


EXPLICIT = [
    _body(top_two_margin, oracle=lambda x: np.ptp(np.sort(x)[-2:]), fits=_at_least(2)),
    _body(census, oracle=_census, floor=1),
    _body(supplied_monoids, oracle=_supplied_monoids, floor=1),
    _body(explicit_softmax, oracle=scipy.special.softmax),
    _body(even_squares, oracle=lambda x: np.sum(x[::2] ** 2)),
    _body(mirrored_cache, oracle=_mirrored_cache, floor=1),
]


def no_reduction(x, y):
    return np.where(x > y, x * y, rw.sigmoid(x)), x > y


def constants(x):
    return 3, np.float32(0.5), np.ones_like(x), x.size


def at_the_maximum(x, y):
    return y[np.argmax(x)], x[0], x[-1]


def permuted(x, columns):
    return np.take(x - x.mean(), columns), np.take(x, 3 * columns, mode="wrap"), np.take(x, 3 * columns, mode="clip")


def smoothing(x):
    soft = np.tanh(x - x.mean())
    return soft[2:] + 2 * soft[1:-1] + soft[:-2], np.roll(soft, 1) * soft, soft[::-1][x.argmax()]


def differences(x):
    steps = np.diff(x)
    return steps / np.abs(steps).max(), np.sum(x[::2]), np.roll(x, 3) - x[::-1]


def longer_output(x):
    return np.concatenate([[x.max()], x, -x[: len(x) // 2]])


def captured_window(x):
    window = np.hanning(len(x) + 2)[1:-1].astype(np.float32)
    return x * window / (x @ window + 100)


def integer_arithmetic(x, y):
    return (x * 77 + y) >> 1, np.sum(x // y), np.max(x % y), np.any(x == y)


def rounded_on_the_way(x):
    return (x / 4).astype(np.float16).astype(np.float32), np.clip(x * 64, -128, 127).astype(np.int8)


def column_statistics(x):
    return np.sum(rw.index(x) * (x > 1)), np.count_nonzero(rw.index(x) < np.argmin(x))


BODIES = [
    _body(no_reduction, lambda draw: (draw.normal(), draw.normal())),
    _body(constants),
    _body(at_the_maximum, lambda draw: (draw.normal(), draw.integers())),
    _body(permuted, lambda draw: (draw.normal(), draw.integers(low=-draw.length, high=draw.length)), floor=1),
    _body(smoothing, floor=4),
    _body(differences, floor=1, fits=_at_least(2)),
    _body(longer_output),
    _body(captured_window),
    _body(integer_arithmetic, lambda draw: (draw.integers(dtype=np.int8), draw.integers(dtype=np.int8))),
    _body(rounded_on_the_way, ulps=0),
    _body(column_statistics),
]

CASES = [*BUILTINS, *WORKLOADS, *EXPLICIT, *BODIES]
