"""Looks for cliffs: times every built-in and every op on one thread beside NumPy, and prints the worst first.

python -m bench.sweep                          everything: well over ten minutes
python -m bench.sweep --calls 'max|floor_div'  the calls whose names match
"""

import argparse
import itertools
import math
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import rowwise as rw
from rowwise.dispatch.kernels import Builtin
from rowwise.ir.optable import OPS

from .machine import describe_machine
from .sweep_forms import ARGUMENTS, NUMPY_FORMS
from .tables import machine_list, table
from .timing import format_seconds

MOST_OVER_NUMPY = 1.5
DTYPES = ("float32", "float64", "float16", "int32", "int64", "uint8", "bool")


class Layout(NamedTuple):
    name: str
    shape: tuple[int, ...]
    axis: int | tuple[int, ...] | None
    view: Callable[[np.ndarray], np.ndarray] = lambda x: x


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
    Layout("three of four channels", (400, 400, 4), None, lambda x: x[..., :3]),
)
OP_LAYOUTS = LAYOUTS[3:4]  # Moving the data is the same for every op, and the built-ins try that.


class Pair(NamedTuple):
    """Functions of an array and an axis."""

    name: str
    ours: Any
    numpys: Callable[..., Any]
    layouts: tuple[Layout, ...]
    more: Callable[[np.ndarray, Any], tuple[Any, ...]] = lambda x, axis: ()  # The arguments after the array.


def _of_op(name: str, function: Callable[..., Any], more: Callable[..., tuple[Any, ...]]) -> Pair:
    kernel = rw.kernel(lambda *rows: function(*rows))
    return Pair(name, kernel, lambda *arrays, axis: function(*arrays), OP_LAYOUTS, more)


def pairs() -> Iterator[Pair]:
    for name in rw.__all__:
        if isinstance(builtin := getattr(rw, name), Builtin):
            form = NUMPY_FORMS.get(name) or getattr(np, name)
            yield Pair(name, builtin, form, LAYOUTS, ARGUMENTS.get(name, lambda x, axis: ()))
    for name in OPS:
        if isinstance(ufunc := getattr(np, name, None), np.ufunc):
            yield _of_op(f"op {name}", ufunc, lambda x, axis, count=ufunc.nin - 1: (x[::-1].copy(),) * count)
            if ufunc.nin == 2:
                yield _of_op(f"op {name} by 7", ufunc, lambda x, axis: (7,))


def values(layout: Layout, dtype: str) -> np.ndarray:
    drawn = np.random.default_rng(0).uniform(0.01, 1, layout.shape)
    kind = np.dtype(dtype).kind
    return layout.view((drawn if kind == "f" else drawn > 0.5 if kind == "b" else 100 * drawn).astype(dtype))


def least_seconds(call: Callable[[], Any], budget: float) -> float:
    """By the thread's own clock, which other processes disturb the least."""
    least, repeats, deadline = math.inf, 1, time.thread_time() + budget
    while math.isinf(least) or time.thread_time() < deadline:
        start = time.thread_time()
        for _ in range(repeats):
            call()
        if (seconds := time.thread_time() - start) < 1e-4:
            repeats *= 4
        else:
            least = min(least, seconds / repeats)
    return least


def timings(pair: Pair, budget: float, compiles: bool) -> Iterator[tuple[float, str, float, float]]:
    for dtype, layout in itertools.product(DTYPES, pair.layouts):
        x = values(layout, dtype)
        try:
            args = (x, *pair.more(x, layout.axis))
            ours, numpys = (partial(each, *args, axis=layout.axis) for each in (pair.ours, pair.numpys))
            numpys(), ours()
        except (TypeError, ValueError):
            continue  # It takes no such dtype or axis.
        mine, theirs = least_seconds(ours, budget), least_seconds(numpys, budget)
        if compiles and mine > MOST_OVER_NUMPY * theirs:
            pair.ours.compile(*args, axis=layout.axis)
            mine = least_seconds(ours, 3 * budget)
        yield mine / theirs, f"{pair.name}, {dtype}, {layout.name}", mine, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", default="", type=re.compile, metavar="REGEX")
    parser.add_argument("--seconds", type=float, default=0.004, help="spent on each timing")
    parser.add_argument("--cold", action="store_true", help="do not compile a call that is slow, as warming would")
    parser.add_argument("--worst", type=int, default=40, help="how many to print")
    options = parser.parse_args()
    rw.set_num_threads(1)
    warnings.simplefilter("ignore")
    found = []
    for pair in (each for each in pairs() if options.calls.search(each.name)):
        print(pair.name, file=sys.stderr)
        found += timings(pair, options.seconds, not options.cold)
    worst = sorted(found, reverse=True)[: options.worst]
    rows = ([name, f"{ratio:.2f}", *map(format_seconds, times)] for ratio, name, *times in worst)
    over = sum(ratio > MOST_OVER_NUMPY for ratio, *_ in found)
    summary = f"{over} of {len(found)} take over {MOST_OVER_NUMPY} times NumPy's time."
    header = ("Call", "Over NumPy", "rowwise", "NumPy")
    print(table(header, rows, False), summary, machine_list(describe_machine()), sep="\n\n")


if __name__ == "__main__":
    main()
