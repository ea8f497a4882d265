"""What the sweep times: each call, the layouts and dtypes that it is tried on, and the arrays for those."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import rowwise as rw
from rowwise.dispatch.kernels import Builtin
from rowwise.ir.optable import OPS

from .sweep_forms import ARGUMENTS, FORMS, LABELLED_FORMS, RUN_FORMS

DTYPES = ("float32", "float64", "float16", "int32", "int64", "uint8", "bool")


class Layout(NamedTuple):
    name: str
    shape: tuple[int, ...]
    axis: Any
    view: Callable[[np.ndarray], np.ndarray] = lambda x: x
    groups: Callable[[int], dict[str, np.ndarray]] | None = None  # The option that makes them of an axis so long.


def _runs(mean_length: int, length: int) -> dict[str, np.ndarray]:
    starts = np.random.default_rng(0).integers(0, length, length // mean_length)
    return {"offsets": np.union1d(starts, [0, length])}


def _labels(count: int, length: int) -> dict[str, np.ndarray]:
    return {"by": np.random.default_rng(0).permutation(length) % count}


def _colours(x: np.ndarray) -> np.ndarray:
    return x[..., :3]


def _windows(side: int, x: np.ndarray) -> np.ndarray:
    return sliding_window_view(x, (side, side))


LAYOUTS = (
    Layout("tiny", (8, 16), -1),
    Layout("rows of 1", (2**19, 1), -1),
    Layout("rows of 5", (100_000, 5), -1),
    Layout("rows of 100", (5000, 100), -1),
    Layout("long rows", (4, 130_000), -1),
    Layout("axis 0", (700, 700), 0),
    Layout("axis 0, two wide", (2**18, 2), 0),
    Layout("axis 0, short", (4, 130_000), 0),
    Layout("middle axis", (50, 100, 100), 1),
    Layout("everything", (700, 700), None),
    Layout("every other column", (500, 2000), -1, lambda x: x[:, ::2]),
    Layout("three of four channels", (400, 400, 4), None, _colours),
)
OP_LAYOUTS = LAYOUTS[3:4]  # Moving the data is the same for every op, and the built-ins try that.
RUN_LAYOUTS = (
    Layout("tiny", (128,), 0, groups=partial(_runs, 16)),
    Layout("runs of 10", (500_000,), 0, groups=partial(_runs, 10)),
    Layout("runs of 1,000", (500_000,), 0, groups=partial(_runs, 1000)),
    Layout("runs of 30, axis 0", (5000, 100), 0, groups=partial(_runs, 30)),
)
LABELLED_LAYOUTS = (
    Layout("tiny", (128,), 0, groups=partial(_labels, 8)),
    *(Layout(f"{count:,} labels", (500_000,), 0, groups=partial(_labels, count)) for count in (10, 1000, 50_000)),
)


class Pair(NamedTuple):
    """Two functions of an array, the arguments that `more` gives, `axis=` and any option for groups."""

    name: str
    ours: Any
    peers: Callable[..., Any]
    layouts: tuple[Layout, ...]
    dtypes: tuple[str, ...] = DTYPES
    peer: str = "NumPy"
    more: Callable[[np.ndarray, Any], tuple[Any, ...]] = lambda x, axis: ()


@cache
def values(layout: Layout, dtype: str, part: int) -> tuple[np.ndarray, dict[str, Any]]:
    """The array, with its longest side divided by `part`, and the options."""
    shape, longest = list(layout.shape), max(layout.shape)
    shape[shape.index(longest)] = max(longest // part, 16)
    drawn, kind = np.random.default_rng(0).uniform(0.01, 1, shape), np.dtype(dtype).kind
    x = layout.view((drawn if kind == "f" else drawn > 0.5 if kind == "b" else 100 * drawn).astype(dtype))
    return x, {"axis": layout.axis, **(layout.groups(x.shape[layout.axis]) if layout.groups else {})}


def _builtins() -> Iterator[Pair]:
    for name in rw.__all__:
        if isinstance(builtin := getattr(rw, name), Builtin):
            peer = next((peer for peer, forms in FORMS.items() if name in forms), "NumPy")
            form = FORMS[peer].get(name) or getattr(np, name)
            yield Pair(name, builtin, form, LAYOUTS, DTYPES, peer, ARGUMENTS.get(name, lambda x, axis: ()))


def _groups() -> Iterator[Pair]:
    for name, form in RUN_FORMS.items():
        yield Pair(f"{name} with offsets", getattr(rw, name), form, RUN_LAYOUTS)
    for name, form in LABELLED_FORMS.items():
        yield Pair(f"{name} by labels", getattr(rw, name), form, LABELLED_LAYOUTS)


def _of_op(name: str, function: Callable[..., Any], more: Callable[..., tuple[Any, ...]]) -> Pair:
    kernel = rw.kernel(lambda *rows: function(*rows))
    return Pair(name, kernel, lambda *arrays, axis: function(*arrays), OP_LAYOUTS, more=more)


def _ops() -> Iterator[Pair]:
    for name in OPS:
        if isinstance(ufunc := getattr(np, name, None), np.ufunc):
            yield _of_op(f"op {name}", ufunc, lambda x, axis, count=ufunc.nin - 1: (x[::-1].copy(),) * count)
            if ufunc.nin == 2:
                yield _of_op(f"op {name} by 7", ufunc, lambda x, axis: (7,))


def _on_each_length(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis: [function(x[:, :length], axis=axis) for length in range(2, x.shape[1])]


def _mean_step(x: np.ndarray, axis: int) -> Any:
    return abs(np.diff(x, axis=axis)).sum(axis) / x.shape[axis]


def _maximum_filter(windows: np.ndarray, axis: Any) -> Any:
    return ndimage.maximum_filter(windows[..., 0, 0], windows.shape[2:])


def _odd_calls() -> Iterator[Pair]:
    """Each is of a kind that the other cases do not show."""
    floats, pixels = ("float32",), ("uint8", "float32")
    yield Pair("sum, with np.int64 for axis", rw.sum, np.sum, (Layout("tiny", (8, 16), np.int64(1)),), floats)
    lengths = tuple(Layout(f"{count} lengths in turn", (4, count + 2), 1) for count in (65, 600))
    yield Pair("sum, of varying shapes", _on_each_length(rw.sum), _on_each_length(np.sum), lengths, floats)
    ours = _on_each_length(rw.kernel(lambda row: abs(np.diff(row)).sum() / len(row)))
    yield Pair("diff and len, of varying shapes", ours, _on_each_length(_mean_step), lengths, floats)
    images = (Layout(f"three of four channels, axis {axis}", (1080, 1920, 4), axis, _colours) for axis in (2, (0, 1)))
    yield Pair("mean, of an image", rw.mean, np.mean, tuple(images), pixels)
    windows = (Layout(f"{side}x{side}", (700, 700), (2, 3), partial(_windows, side)) for side in (5, 6))
    yield Pair("max, of sliding windows", rw.max, _maximum_filter, tuple(windows), pixels, "SciPy")
    yield Pair("any, with an early True", rw.any, np.any, (Layout("16M", (2**24,), None),), ("bool",))


@cache
def pairs() -> dict[str, Pair]:
    return {pair.name: pair for source in (_builtins, _groups, _odd_calls, _ops) for pair in source()}
