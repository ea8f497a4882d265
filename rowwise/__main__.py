"""`python -m rowwise`: what rowwise finds on this machine, and a short race against NumPy."""

import shlex
import statistics
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import PerColumn, get_num_threads, kernel, layer_norm, nanstd, softmax
from . import sum as row_sum
from .calls.targets import target_named
from .cpu.runtime import toolchain
from .cpu.runtime.fusion import jit_mode
from .resources import cache_folder

SECONDS_EACH = 0.15
TOLERANCE = 1e-4


class Heat(NamedTuple):
    name: str
    ours: Any
    numpys: Callable[..., np.ndarray]
    inputs: tuple[np.ndarray, ...]
    axis: int = -1


@kernel
def trend(y: Any, t: PerColumn) -> Any:
    dt = t - t.mean()
    return np.sum(dt * (y - y.mean())) / np.sum(dt * dt)


def _numpy_trend(y: np.ndarray, t: np.ndarray, axis: int) -> np.ndarray:
    dt = (t - t.mean())[:, None]
    return np.sum(dt * (y - y.mean(axis)), axis) / np.sum(dt * dt)


def _numpy_softmax(x: np.ndarray, axis: int) -> np.ndarray:
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def _numpy_layer_norm(x: np.ndarray, axis: int) -> np.ndarray:
    deviations = x - x.mean(axis, keepdims=True)
    return deviations / np.sqrt(np.mean(deviations * deviations, axis, keepdims=True) + 1e-5)


def _heats() -> Iterator[Heat]:
    x = np.random.default_rng(0).standard_normal((2000, 2000), np.float32)
    yield Heat("softmax", softmax, _numpy_softmax, (x,))
    yield Heat("softmax, short rows", softmax, _numpy_softmax, (x.reshape(-1, 8),))
    yield Heat("layer_norm", layer_norm, _numpy_layer_norm, (x,))
    yield Heat("sum", row_sum, np.sum, (x,))
    yield Heat("nanstd, axis 0", nanstd, np.nanstd, (np.where(x > 2, np.nan, x),), 0)
    yield Heat("a user's body: trend, axis 0", trend, _numpy_trend, (x, np.arange(len(x), dtype=np.float32)), 0)


def _compiler() -> tuple[bool, str]:
    """Whether users' bodies get fused, and by what."""
    if jit_mode() == "off":
        return False, "not used, since ROWWISE_JIT=off"
    try:
        return True, shlex.join(toolchain.command())
    except toolchain.CompilerError as error:
        return False, f"none, so your own bodies run unfused ({error})"


def _seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_EACH:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _run(heat: Heat, fuses: bool) -> bool:
    if fuses:
        heat.ours.compile(*heat.inputs, axis=heat.axis)
    ours, numpys = (partial(function, *heat.inputs, axis=heat.axis) for function in (heat.ours, heat.numpys))
    exact = heat.numpys(*(each.astype(np.float64) for each in heat.inputs), axis=heat.axis)
    is_right = np.allclose(ours(), exact, rtol=TOLERANCE, atol=TOLERANCE * np.abs(exact).mean())
    theirs, mine = _seconds(numpys), _seconds(ours)
    shape = " x ".join(map(str, heat.inputs[0].shape))
    times = f"{theirs * 1e3:7.2f} ms {mine * 1e3:7.2f} ms {theirs / mine:8.1f}x"
    print(f"  {heat.name:<29}{shape:>12} {times}  {'ok' if is_right else 'WRONG'}", flush=True)
    return is_right


def main() -> int:
    fuses, compiler = _compiler()
    facts = {
        "ISA": target_named("cpu").describe(),
        "threads": get_num_threads(),
        "compiler": compiler,
        "cache folder": cache_folder(),
        "GPU": target_named("gpu").describe(),
    }
    print("rowwise on this machine\n")
    for subject, fact in facts.items():
        lines = textwrap.wrap(str(fact), 64, break_long_words=False, break_on_hyphens=False)
        print(f"  {subject:<14}" + f"\n{'':16}".join(lines))
    print("\nAgainst NumPy on 16 MB of float32, each result checked against float64\n")
    print(f"  {'':<29}{'shape':>12} {'NumPy':>10} {'rowwise':>10} {'speed-up':>9}")
    wrong = [heat.name for heat in _heats() if not _run(heat, fuses)]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
