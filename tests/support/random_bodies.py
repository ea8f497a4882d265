"""Hypothesis strategies for random bodies and random arrays.

Each body has one right answer, bit for bit, so no tolerance can hide a fault. Its ops are those that IEEE 754 rounds
exactly, and it sums floats only once they are small whole numbers, whose sum does not depend on the order.
"""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import rowwise as rw

DTYPES = ["float32", "float64", "float32", "bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]


def whole(a):
    """Small whole numbers, in `a`'s dtype."""
    return np.where(np.isnan(a), 0, np.rint(np.clip(a, -8, 8))) if a.dtype.kind == "f" else a


def fitted(a, b):
    """`a` cut or repeated to the length of `b`."""
    return a if len(a) == len(b) else np.take(a, rw.index(b), mode="wrap")


def number(a):
    return a.astype(np.int8) if a.dtype == bool else a


def real(a):
    return a if a.dtype.kind == "f" else a.astype(np.float32)


def first_least(a):
    return a.reduce(rw.ArgMin()).index if isinstance(a, rw.Row) else np.argmin(a)


def cached(a):
    return a.cache(lambda tile, index: tile) if isinstance(a, rw.Row) else a


def loaded(a, columns):
    return cached(a).load(columns) if isinstance(a, rw.Row) else a[columns]


# In a step, {a} and {b} are earlier rows, {c} a row as long as {a}, {s} and {t} earlier scalars, and {k} a small int.
# No step divides by a zero whose sign a maximum chose, since that sign is unspecified.
ROW_STEPS = [
    *(f"{{a}} {operator} {other}" for operator in ("+", "*", "<", "==", ">=") for other in ("{c}", "{s}", "{k}")),
    *(f"np.{name}({{a}}, {other})" for name in ("maximum", "fmin", "logical_xor") for other in ("{c}", "{s}")),
    "number({a}) - {s}",
    "-number({a})",
    "abs({a})",
    "real({a}) / (abs(real({c})) + 0.5)",
    "np.sqrt(real({a}))",
    "np.floor(real({a}) * 0.75)",
    "whole(number({a})) // {k}",
    "whole(number({a})) % {k}",
    "np.where({a} > {s}, {c}, {t})",
    "np.where(~np.isnan({a}), {a}, {k})",
    "{a}.astype(np.float64)",
    "{a}.astype(np.float32)",
    "real({a}).astype(np.float16).astype(np.float32)",
    "whole({a}).astype(np.int16)",
    "rw.index({a}) * {k}",
    "rw.index({a}) < {s}",
    "np.full_like({a}, 1)",
    "{a}[::-1]",
    "{a}[len({a}) // 3 :: {k}]",
    "np.roll({a}, {k})",
    "np.diff({a}, prepend={a}[-1])",
    "np.concatenate([{a}[{k}:], {b}[:{k}]])",
    "np.take({a}, whole({b}).astype(np.int64), mode='clip')",
    "cached({a})",
    "loaded({a}, -1 - rw.index({a}) // {k})",
]
SCALAR_STEPS = [
    *(f"np.{name}({{a}})" for name in ("max", "min", "nanmax", "argmax", "any", "all", "count_nonzero")),
    "first_least({a})",
    "np.sum(whole({a}))",
    "np.sum(whole({a}), where={c} > {s})",
    "np.min({a}, where={c} != {k}, initial=1)",
    "{a}[-1]",
    "{a}[np.argmax({c})]",
    "{s} + {t}",
    "{s} * {k}",
    "np.where({s} < {t}, {s}, {k})[()]",
]


class Body(NamedTuple):
    source: str

    def __repr__(self):
        return self.source

    def function(self):
        namespace = dict(globals())
        exec(self.source, namespace)
        return namespace["body"]


@st.composite
def bodies(draw):
    rows, scalars, lines = ["x", "y", "w"], ["r"], []
    for position in range(draw(st.integers(1, 10))):
        # Later values come first, which Hypothesis favours, so that steps build on each other.
        a, b = (draw(st.sampled_from(rows[::-1])) for _ in range(2))
        s, t = (draw(st.sampled_from(scalars[::-1])) for _ in range(2))
        made, steps = draw(st.sampled_from([(rows, ROW_STEPS), (rows, ROW_STEPS), (scalars, SCALAR_STEPS)]))
        step = draw(st.sampled_from(steps)).format(a=a, b=b, c=f"fitted({b}, {a})", s=s, t=t, k=draw(st.integers(1, 3)))
        lines.append(f"    v{position} = {step}")
        made.append(f"v{position}")
    last = f"v{len(lines) - 1}"
    outputs = [last, *draw(st.lists(st.sampled_from(rows[::-1] + scalars), max_size=3))]
    header = "def body(x, y, w: rw.PerColumn, r: rw.PerRow):"
    return Body("\n".join([header, *lines, f"    return {', '.join(outputs)},"]))


class Array(NamedTuple):
    """A recipe, so that a failing example prints short."""

    shape: tuple[int, ...]
    dtype: str
    order: tuple[int, ...]  # Of the axes in memory.
    steps: tuple[int, ...]
    swapped: bool
    seed: int

    def make(self):
        random, dtype = np.random.default_rng(self.seed), np.dtype(self.dtype)
        holder = [self.shape[axis] * abs(self.steps[axis]) for axis in self.order]
        values = random.integers(-9, 10, holder)
        if dtype.kind == "f":
            values = np.where(random.random(holder) < 0.5, values, random.normal(0, 3, holder))
            rare = random.random(holder) < 0.03 * (self.seed % 2)
            values = np.where(rare, random.choice([np.nan, np.inf, -np.inf], holder), values)
        stored = np.asarray(values).astype(dtype.newbyteorder() if self.swapped else dtype)
        return stored.transpose(np.argsort(self.order))[(*(slice(None, None, step) for step in self.steps), ...)]


@st.composite
def arrays(draw, shape):
    axes = range(len(shape))
    return Array(
        tuple(shape),
        draw(st.sampled_from(DTYPES)),
        tuple(draw(st.permutations(axes))),
        tuple(draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in axes),
        draw(st.sampled_from([False, False, False, True])),
        draw(st.integers(0, 99)),
    )


@st.composite
def calls(draw):
    """The axis, and recipes for the four arguments of a random body."""
    length = draw(st.sampled_from([5, 1, 2, 16, 31, 33, 64, 100, 257, 1030, 33_000]))
    kept = draw(st.lists(st.sampled_from([3, 1, 2, 17] if length < 1000 else [1, 2]), max_size=2))
    axis = draw(st.integers(0, len(kept)))
    shape = [*kept[:axis], length, *kept[axis:]]
    broadcast = [draw(st.sampled_from([size, size, 1])) for size in shape]
    return axis, [draw(arrays(each)) for each in (shape, broadcast, [length], kept)]
