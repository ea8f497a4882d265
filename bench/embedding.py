"""How rowwise behaves as a guest in a process: beside busy cores, when idle or interrupted, and over a long life."""

import gc
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import psutil

import rowwise as rw

from .cases import Case
from .contenders.with_rowwise import fused
from .tables import Verdict
from .timing import format_seconds, seconds_once, seconds_per_call


def beside_a_busy_process() -> Iterator[Verdict]:
    threads, (x,) = rw.get_num_threads(), Case("softmax", (16_000, 1000)).inputs()
    rw.set_num_threads(1)
    rows = round(1000 * 1e-3 / seconds_per_call(fused(partial(rw.softmax, x[:1000]))))
    call = partial(rw.softmax, x[:rows], out=np.empty_like(x[:rows]))
    totals = dict.fromkeys((1, threads), 0.0)
    with subprocess.Popen(
        [sys.executable, "-c", "print(flush=True)\nwhile True: pass"], stdout=subprocess.PIPE
    ) as busy:
        try:
            busy.stdout.readline()
            # The mean, since the fault in question is a stall in some of the calls.
            for count in list(totals) * 5:
                rw.set_num_threads(count)
                totals[count] += seconds_once(call, 100) / 5
        finally:
            busy.kill()
    ratio = totals[threads] / totals[1]
    measured = f"{ratio:.2f} ({format_seconds(totals[threads])} against {format_seconds(totals[1])})"
    yield Verdict(f"Beside a busy process: time on {threads} threads over 1", measured, "under 1.5", ratio < 1.5)


def _workers_seconds(action: Callable[[], object]) -> float:
    before = time.process_time() - time.thread_time()
    action()
    return max(time.process_time() - time.thread_time() - before, 0)


def idle_workers() -> Iterator[Verdict]:
    large, small = np.ones((4000, 1000), np.float32), np.ones((8, 16), np.float32)
    rw.softmax(large)
    spinning = _workers_seconds(lambda: time.sleep(0.2))
    idle = _workers_seconds(lambda: time.sleep(1))
    measured = f"{idle * 1e3:.2f} ms (they stop after {spinning * 1e3:.0f} ms)"
    yield Verdict("Workers' processor time in an idle second", measured, "under 1 ms", idle < 1e-3)
    woken = _workers_seconds(lambda: seconds_once(lambda: rw.softmax(small), 100_000))
    yield Verdict("Workers' processor time in 100,000 small calls", f"{woken * 1e3:.2f} ms", "under 1 ms", woken < 1e-3)


def _chain(steps: int, seed: int) -> Callable[[Any], Any]:
    """Each seed gives a body that no cache has seen."""

    def body(row: Any) -> Any:
        for _ in range(steps):
            row = row * 0.5 + seed
        return row - row.mean()

    return body


def long_bodies() -> Iterator[Verdict]:
    x = np.ones((8, 16), np.float32)
    short, long = (
        min(seconds_once(partial(rw.launch, _chain(steps, seed), x)) for seed in range(3)) for steps in (200, 2000)
    )
    ratio = long / short / 10
    measured = f"{ratio:.2f} ({format_seconds(long)} and {format_seconds(short)})"
    yield Verdict("First call's time per step: 2,000 steps over 200", measured, "under 1.5", ratio < 1.5)


def interruption() -> Iterator[Verdict]:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Windows give 10**11 elements, a call of many seconds, in a few megabytes.
    windows = np.lib.stride_tricks.sliding_window_view(np.ones(1_100_000, np.float32), 1_000_000)
    for name, axis in (("many rows", 1), ("axis 0", 0), ("one row", None)):
        timer, due = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)), time.perf_counter() + 0.5
        timer.start()
        try:
            rw.logsumexp(windows, axis=axis)
        except KeyboardInterrupt:
            delay = time.perf_counter() - due
        else:
            timer.cancel()
            delay = math.inf
        yield Verdict(f"Ctrl-C to KeyboardInterrupt: {name}", format_seconds(delay), "under 500 ms", delay < 0.5)


def _growth(measure: str, action: Callable[[int], object], warm_up: int, count: int) -> Verdict:
    """The warm-up fills the caches, which are bounded."""
    resident = []
    for numbers in (range(warm_up), range(warm_up, warm_up + count)):
        for number in numbers:
            action(number)
        gc.collect()
        resident.append(psutil.Process().memory_info().rss)
    megabytes = (resident[1] - resident[0]) / 1e6
    return Verdict(f"Memory growth over {count:,} {measure}", f"{megabytes:.1f} MB", "under 2 MB", megabytes < 2)


def long_life() -> Iterator[Verdict]:
    x, centre = np.ones((8, 16), np.float32), rw.kernel(lambda row, scale: (row - row.mean()) * scale)
    yield _growth("calls", lambda number: centre(x, float(number)), 10_000, 1_000_000)
    yield _growth("short-lived kernels", lambda number: rw.kernel(_chain(1, number))(x), 1500, 3000)
