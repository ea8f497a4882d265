"""Timing a call on a machine that is not always quiet."""

import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Long enough for the workers of OpenMP, XLA and the BLAS to stop spinning.
SETTLE_SECONDS = 0.02
SHORTEST_SAMPLE_SECONDS = 2e-4


@contextmanager
def fresh_process(**environment: str) -> Iterator[ProcessPoolExecutor]:
    """A new interpreter, in which rowwise's warnings are errors: a body that failed to fuse must not pass for fused."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.filterwarnings, ("error", "rowwise")) as process:
        with mock.patch.dict(os.environ, environment):
            process.submit(int).result()  # The first task starts the process.
        yield process


def seconds_once(call: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def seconds_per_call(call: Callable[[], object], budget: float = 0.15) -> float:
    """The lower quartile of the calls that fit in `budget` seconds, three at the least.

    Noise only ever adds time, and the very best call is a matter of luck. Each result is dropped before the next call.
    """
    time.sleep(SETTLE_SECONDS)
    deadline = time.perf_counter() + budget
    samples, repeats = [], 1
    while len(samples) < 3 or time.perf_counter() < deadline:
        seconds = seconds_once(call, repeats)
        if seconds * repeats < SHORTEST_SAMPLE_SECONDS:
            repeats *= 2
        else:
            samples.append(seconds)
    return sorted(samples)[len(samples) // 4]


def seconds_in_turns(*calls: Callable[[], object]) -> list[float]:
    """Times the calls in several rounds, so that a noisy spell does not fall on one alone."""
    rounds = [[seconds_per_call(call, budget=0.03) for call in calls] for _ in range(7)]
    return [min(times) for times in zip(*rounds, strict=True)]


def seconds_used_by_others() -> float:
    """The machine's processor time so far, less that of this process and of its children that have ended."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def format_seconds(seconds: float) -> str:
    scale, unit = (1e6, "us") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"
