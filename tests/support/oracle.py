"""A case: a kernel, a recipe for its arguments at any shape, and the check against running it row by row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import ml_dtypes
import numpy as np


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def leaves(result):
    """The outputs of a call, as a list."""
    if isinstance(result, dict):
        return list(result.values())
    return list(result) if isinstance(result, tuple) else [result]


def assert_close(actual, expected, ulps=16, floor=0.0):
    """Floats agree within `ulps` of the largest expected value, or of `floor` if that is more. The rest are equal.

    A narrow float is allowed float32's error and then one rounding of its own.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    if not is_float(actual.dtype):
        np.testing.assert_array_equal(actual, expected)
        return
    info = ml_dtypes.finfo(np.dtype(actual.dtype.name))
    wide = expected.astype(np.float64)
    scale = max(np.max(np.abs(wide), where=np.isfinite(wide), initial=0), floor)
    eps = min(float(info.eps), float(np.finfo(np.float32).eps))
    np.testing.assert_allclose(
        actual.astype(np.float64),
        wide,
        rtol=float(info.eps) / 2,
        atol=ulps * eps * scale + float(info.smallest_subnormal),
    )


class Array(NamedTuple):
    role: str  # "element", "column" or "row".
    values: np.ndarray


class Draw:
    """Random arguments for a primary of one shape, reduced along one axis."""

    def __init__(self, shape, axis, dtype, seed=0):
        self.shape, self.axis, self.dtype = tuple(shape), axis % len(shape), np.dtype(dtype)
        self.length = self.shape[self.axis]
        self.random = np.random.default_rng(seed)

    def _shape(self, role):
        kept = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        return {"element": self.shape, "column": (self.length,), "row": kept}[role]

    def normal(self, role="element", mean=1.0, spread=1.0, holes=0.0, hole=np.nan, dtype=None):
        """The mean is not 0, so that sums do not cancel. Past the first two columns, a share `holes` is `hole`."""
        values = self.random.normal(mean, spread, self._shape(role))
        if holes:
            chosen = self.random.random(self.shape) < holes
            np.moveaxis(chosen, self.axis, 0)[:2] = False
            values[chosen] = hole
        return Array(role, values.astype(dtype or self.dtype))

    def uniform(self, role="element", low=0.5, high=1.5):
        return Array(role, self.random.uniform(low, high, self._shape(role)).astype(self.dtype))

    def integers(self, role="element", low=-100, high=100, dtype=np.int64):
        return Array(role, np.asarray(self.random.integers(low, high, self._shape(role))).astype(dtype))

    def labels(self, ignored=False):
        """A column for each row. With `ignored`, every third is -100."""
        labels = self.integers("row", 0, self.length)
        if ignored:
            labels.values.reshape(-1)[1::3] = -100
        return labels


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Callable  # A kernel or a built-in, so it has `explain` too.
    draw: Callable = lambda draw: (draw.normal(),)  # The positional arguments: `Array`s and plain values.
    oracle: Callable | None = None  # Plain NumPy on one row, with the same arguments. By default, the kernel's body.
    options: dict = field(default_factory=dict)
    dtype: str = "float32"
    ulps: float = 16
    floor: float = 0.0  # The scale of a result that may cancel.
    off_by_one: bool = False  # Integer results are rounded floats, so near a tie they may differ by 1.
    fits: Callable = lambda length: length > 0

    def __str__(self):
        return self.name

    def inputs(self, shape, axis=-1, seed=0):
        """The positional arguments for a C-ordered primary of `shape`, and the same with their roles."""
        drawn = self.draw(Draw(shape, axis, getattr(ml_dtypes, self.dtype, self.dtype), seed))
        return [each.values if isinstance(each, Array) else each for each in drawn], drawn

    def check(self, shape, axis=-1, run=None, seed=0, **launch):
        """Runs the kernel with the `launch` options, or `run(kernel, *args, **options)`, and checks the result."""
        args, drawn = self.inputs(shape, axis, seed)
        options = {"axis": axis, **self.options, **launch}
        result = run(self.kernel, *args, **options) if run else self.kernel(*args, **options)
        self.compare(result, drawn, axis)
        return result

    def explain(self, shape, axis=-1, **launch):
        return self.kernel.explain(*self.inputs(shape, axis)[0], axis=axis, **self.options, **launch)

    def compare(self, result, drawn, axis):
        """The values must be the oracle's on rows widened to float64, and the dtypes the oracle's on a row as it is."""
        shape = drawn[0].values.shape
        axis %= len(shape)
        kept = shape[:axis] + shape[axis + 1 :]
        oracle = self.oracle or self.kernel.body
        with np.errstate(all="ignore"):
            model = oracle(*_row(drawn, axis, (0,) * len(kept), widen=False), **self.options)
            rows = [leaves(oracle(*_row(drawn, axis, at, widen=True), **self.options)) for at in np.ndindex(kept)]
        assert not isinstance(model, dict) or list(result) == list(model)
        for actual, example, *expected in zip(leaves(result), leaves(model), *rows, strict=True):
            actual, wanted = np.asarray(actual), np.array(expected).reshape(kept + np.shape(expected[0]))
            assert actual.dtype.name == np.asarray(example).dtype.name
            wanted = np.moveaxis(wanted, -1, axis) if np.ndim(example) else wanted
            if self.off_by_one and not is_float(actual.dtype):
                gap = np.abs(actual.astype(np.int64) - wanted)
                assert gap.max() <= 1
                assert np.count_nonzero(gap) <= math.ceil(gap.size / 1000)
            else:
                assert_close(actual, wanted, self.ulps, self.floor)


def _row(drawn, axis, position, widen):
    def pick(argument):
        if not isinstance(argument, Array):
            return argument
        role, values = argument
        if role != "column":
            values = (np.moveaxis(values, axis, -1) if role == "element" else values)[position]
        return values.astype(np.float64 if widen and is_float(values.dtype) else values.dtype)

    return map(pick, drawn)
