"""What a call costs besides its rows: dispatch, tracing, importing and scratch memory; and how time grows with size."""

import itertools
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rowwise as rw
from rowwise.cpu import engine

from .cases import Case
from .contenders.with_rowwise import fused
from .tables import Verdict
from .timing import format_seconds, seconds_in_turns

COLD_START = """
import time
import numpy as np
x, times = np.ones((100, 100), np.float32), [time.perf_counter()]
import rowwise as rw
times.append(time.perf_counter())
rw.launch(lambda row: (row - row.mean()) / row.std(), x)
times.append(time.perf_counter())
rw.launch(lambda row: np.exp(row - row.max()) / np.exp(row - row.max()).sum() - np.mean(row, where=row > 0), x)
times.append(time.perf_counter())
print(*np.diff(times))
"""


def softmax(x: Any) -> Any:
    terms = np.exp(x - x.max())
    return terms / terms.sum()


def softmax_by_reciprocal(x: Any) -> Any:
    """The built-in's own formula. No division of a user's may become a product, so `softmax` waits for the divider."""
    terms = np.exp(x - x.max())
    return terms * (1 / terms.sum())


def layer_norm(x: Any, weight: rw.PerColumn, bias: rw.PerColumn) -> Any:
    return (x - x.mean()) * rw.rsqrt(x.var() + 1e-5) * weight + bias


def rms_norm(x: Any, weight: rw.PerColumn) -> Any:
    return x * rw.rsqrt(np.mean(x * x) + 1e-6) * weight


def body_against_builtin() -> Iterator[Verdict]:
    for body in (softmax, softmax_by_reciprocal, layer_norm, rms_norm):
        for shape in ((4000, 4100), (500, 777)):
            case = Case(body.__name__.removesuffix("_by_reciprocal"), shape)
            inputs, out = case.inputs(), np.empty(shape, case.dtype)
            kernels = rw.kernel(body), getattr(rw, case.operation)
            users, builtins = seconds_in_turns(*(fused(partial(each, *inputs, out=out)) for each in kernels))
            ratio = users / builtins
            measure = f"User's body over built-in: {replace(case, operation=body.__name__).name}"
            yield Verdict(measure, f"{ratio:.2f}", "1.1 or less", ratio <= 1.1)


def tiny_calls() -> Iterator[Verdict]:
    x, centre = np.ones((8, 16)), rw.kernel(lambda row: row - row.mean())
    centre.compile(x)
    for name, ours, numpys, target in (
        ("rw.sum on axis 0", lambda: rw.sum(x, axis=0), lambda: np.sum(x, axis=0), 1),
        ("rw.sum on axis 1", lambda: rw.sum(x, axis=1), lambda: np.sum(x, axis=1), 1),
        ("row - row.mean()", lambda: centre(x), lambda: x - x.mean(axis=-1, keepdims=True), 2),
    ):
        mine, theirs = seconds_in_turns(ours, numpys)
        measured = f"{theirs / mine:.2f} ({format_seconds(mine)} against {format_seconds(theirs)})"
        yield Verdict(f"Speed over NumPy on 8x16: {name}", measured, f"over {target}", theirs / mine > target)


def varying_shapes() -> Iterator[Verdict]:
    arrays = [np.ones(shape, np.float32) for shape in itertools.product(range(1, 41), range(2, 27))]
    mine, theirs = seconds_in_turns(*(lambda f=f: [f(x, axis=1) for x in arrays] for f in (rw.sum, np.sum)))
    measured = f"{mine / theirs:.2f} ({format_seconds(mine / 1000)} against {format_seconds(theirs / 1000)})"
    yield Verdict("Time over NumPy's: rw.sum, cycling over 1,000 shapes", measured, "under 1.5", mine < 1.5 * theirs)


def one_token() -> Iterator[Verdict]:
    import torch

    for width in (768, 4096):
        x, weight, bias = torch.randn(1, width), torch.randn(width), torch.randn(width)
        ours, torchs = (
            partial(rw.layer_norm, x, weight, bias),
            partial(torch.nn.functional.layer_norm, x, (width,), weight, bias),
        )
        mine, theirs = seconds_in_turns(ours, torchs)
        measured = f"{mine / theirs:.2f} ({format_seconds(mine)} against {format_seconds(theirs)})"
        yield Verdict(
            f"Time over PyTorch's: layer_norm of a 1x{width} tensor", measured, "under 1.5", mine < 1.5 * theirs
        )


def cold_start() -> Iterator[Verdict]:
    """As installed: with bytecode, which the first run writes, and with no checkout to check its engine by."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(engine.isas.__file__).parent, Path(folder, "rowwise/cpu/engine"))
        shutil.copytree(Path(rw.__file__).parent, Path(folder, "rowwise"), dirs_exist_ok=True)
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        command = [sys.executable, "-c", COLD_START]
        _, *runs = (subprocess.check_output(command, env=environment, cwd=folder).split() for _ in range(8))
    targets = {"import rowwise, after NumPy": 80, "First call in a process": 30, "First call of another body": 30}
    for (measure, target), times in zip(targets.items(), zip(*runs, strict=True), strict=True):
        seconds = statistics.median(map(float, times))
        yield Verdict(measure, format_seconds(seconds), f"under {target} ms", seconds * 1e3 < target)


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def extra_memory() -> Iterator[Verdict]:
    raw = np.full(400 * 10**6 + 1, 0x3F, np.uint8)
    x = raw[:-1].view(np.float32).reshape(400, 500, 500)
    layouts = {
        "C order": x,
        "Fortran order": x.T,
        "transposed and reversed": x.transpose(1, 0, 2)[::-1, :, ::-1],
        "big-endian": x.view(">f4"),
        "misaligned": raw[1:].view(np.float32).reshape(x.shape),
    }
    before = _peak_bytes()
    # The peak never falls, so the kernel with the small results goes first.
    for kernel in (rw.var, rw.kernel(softmax)):
        extras = {}
        for name, view in layouts.items():
            for axis in (0, 1, 2, (0, 2), None):
                returned = kernel(view, axis=axis).nbytes
                extras[f"{name}, axis {axis}"] = (_peak_bytes() - before - returned) / 1e6
        worst = max(extras, key=extras.__getitem__)
        measure = f"Extra memory on 400 MB: {kernel.__name__}, worst of {len(extras)}"
        yield Verdict(measure, f"{extras[worst]:.1f} MB ({worst})", "under 64 MB", extras[worst] < 64)


def ten_times_the_size() -> Iterator[Verdict]:
    (values,) = Case("sum", (240 * 10**6,)).inputs()
    results = np.empty_like(values)

    def call(kernel: Any, size: int, shape: tuple[int, int], axis: int) -> Callable[[], Any]:
        x = values[:size].reshape(shape)
        out = np.empty(x.shape[1 - axis], x.dtype) if kernel is rw.var else results[:size].reshape(shape)
        return fused(partial(kernel, x, axis=axis, out=out))

    for name, kernel, shape, axis in (
        ("softmax, more rows", rw.softmax, (-1, 1000), 1),
        ("softmax, longer rows", rw.softmax, (3, -1), 1),
        ("layer_norm, more rows of 8", rw.layer_norm, (-1, 8), 1),
        ("var, more rows", rw.var, (-1, 1000), 1),
        ("var, axis 0, more rows", rw.var, (1000, -1), 0),
        ("var, axis 0, longer rows", rw.var, (-1, 4000), 0),
    ):
        small, large = seconds_in_turns(*(call(kernel, values.size // part, shape, axis) for part in (10, 1)))
        ratio = large / small / 10
        yield Verdict(f"Time per element, 960 MB over 96 MB: {name}", f"{ratio:.2f}", "1.2 or less", ratio <= 1.2)
