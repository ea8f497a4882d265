"""GB/s on a GPU, beside a device copy, PyTorch, torch.compile and CuPy; and the host's time for one call.

python -m bench.gpu                     everything
python -m bench.gpu --cases softmax     the cases whose names match

GB/s is of ideal traffic: each input read once and each output written once. Every result is checked against float64.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import rowwise as rw
from rowwise.gpu import target as gpu

# Of the primary. Ten times an H100's L2 cache, and long enough that the host's time for a call is hidden.
BYTES = 2**29
CALLS, SAMPLES, HOST_CALLS = 10, 5, 500

# The marks: a share of the copy's GB/s for rows of these lengths, a lead over torch.compile, and host seconds a call.
SHARE_OF_COPY, MARKED_LENGTHS, HOST_SECONDS = 0.9, range(1024, 32768 + 1), 15e-6
TOLERANCE = {torch.float32: 2e-5, torch.bfloat16: 1e-2}


class Job(NamedTuple):
    """One function, as each library spells it. All take the same arrays, and the axis."""

    name: str
    dtype: torch.dtype
    rowwise: Callable[..., Any]
    torch: Callable[..., Any]
    cupy: Callable[..., Any]  # Takes the module first.
    others: Callable[[int, int], tuple[torch.Tensor, ...]] = lambda rows, length: ()


def _cupy_softmax(xp: Any, x: Any, axis: int) -> Any:
    terms = xp.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def _cupy_rms_norm(xp: Any, x: Any, weight: Any, axis: int) -> Any:
    z = x.astype(xp.float32)
    return (z / xp.sqrt((z * z).mean(axis, keepdims=True) + 1e-6) * weight.astype(xp.float32)).astype(x.dtype)


def _cupy_cross_entropy(xp: Any, x: Any, labels: Any, axis: int) -> Any:
    z = x.astype(xp.float32)
    z -= z.max(axis, keepdims=True)
    return (xp.log(xp.exp(z).sum(axis)) - z[xp.arange(len(z)), labels]).astype(x.dtype)


SOFTMAX = Job("softmax", torch.float32, rw.softmax, lambda x, axis: torch.softmax(x, axis), _cupy_softmax)
RMS_NORM = Job(
    "rms_norm",
    torch.bfloat16,
    rw.rms_norm,
    lambda x, weight, axis: functional.rms_norm(x, weight.shape, weight, 1e-6),
    _cupy_rms_norm,
    lambda rows, length: ((torch.rand(length) + 0.5).bfloat16(),),
)
CROSS_ENTROPY = Job(
    "cross_entropy",
    torch.bfloat16,
    rw.cross_entropy,
    lambda x, labels, axis: functional.cross_entropy(x, labels, reduction="none"),
    _cupy_cross_entropy,
    lambda rows, length: (torch.randint(length, (rows,)),),
)
VARIANCE = Job(
    "var", torch.float32, rw.var, lambda x, axis: torch.var(x, axis, correction=0), lambda xp, x, axis: x.var(axis)
)
SUM = Job("sum", torch.float32, rw.sum, lambda x, axis: x.sum(axis), lambda xp, x, axis: x.sum(axis))


class Case(NamedTuple):
    job: Job
    length: int
    axis: int = -1
    is_marked: bool = False

    @property
    def name(self) -> str:
        return f"{self.job.name} {str(self.job.dtype).removeprefix('torch.')} {self.length}, axis {self.axis}"


CASES = [
    *(
        Case(job, length, is_marked=length in MARKED_LENGTHS)
        for job in (SOFTMAX, RMS_NORM, CROSS_ENTROPY)
        for length in (256, 1024, 4096, 16384, 32768, 262144)
    ),
    Case(SOFTMAX, 50257),
    Case(SOFTMAX, 2**23),
    Case(SOFTMAX, 512, axis=0),
    Case(VARIANCE, 2048, axis=0),
    Case(SUM, 4096, axis=0),
    Case(SUM, 2**22, axis=0),
]


def to_gpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.cuda()


def normal(shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def with_cupy(formula: Callable[..., Any], *tensors: torch.Tensor, axis: int) -> Callable[[], torch.Tensor]:
    import cupy

    arrays = [cupy.from_dlpack(tensor) for tensor in tensors]
    return lambda: torch.from_dlpack(formula(cupy, *arrays, axis=axis))


def device_seconds(call: Callable[[], object]) -> float:
    samples = []
    for _ in range(SAMPLES):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        call()  # Keeps the device busy while the first timed call is queued.
        start.record()
        for _ in range(CALLS):
            call()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 1000 / CALLS)
    return statistics.median(samples)


def host_seconds(call: Callable[[], object]) -> float:
    """Few enough calls at a time that the launch queue never fills, and so never makes the host wait."""
    samples = []
    for _ in range(SAMPLES + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(HOST_CALLS):
            call()
        samples.append((time.perf_counter() - start) / HOST_CALLS)
    return statistics.median(samples[1:])


def arrays_for(case: Case, size: int) -> tuple[torch.Tensor, ...]:
    rows = max(size // (case.length * case.job.dtype.itemsize), 1)
    x = normal((rows, case.length) if case.axis else (case.length, rows), case.job.dtype)
    return x, *map(to_gpu, case.job.others(rows, case.length))


def race(case: Case, copy_rate: float) -> tuple[str, bool]:
    """A line of the table, and whether rowwise's answer was right."""
    job, arrays = case.job, arrays_for(case, BYTES)
    expected = job.torch(*(each.double() if each.is_floating_point() else each for each in arrays), axis=case.axis)
    traffic = sum(each.nbytes for each in arrays) + expected.numel() * job.dtype.itemsize
    torch.compiler.reset()
    contenders = {
        "rowwise": lambda: partial(job.rowwise, *arrays, axis=case.axis),
        "PyTorch": lambda: partial(job.torch, *arrays, axis=case.axis),
        "torch.compile": lambda: partial(torch.compile(job.torch, dynamic=False), *arrays, axis=case.axis),
        "CuPy": lambda: with_cupy(job.cupy, *arrays, axis=case.axis),
    }
    rates: dict[str, float] = {}
    for name, prepare in contenders.items():
        try:
            call = prepare()
            error = ((call().double() - expected).abs().max() / expected.abs().max()).item()
            if not error <= TOLERANCE[job.dtype] * (1 if name == "rowwise" else 50):
                raise ArithmeticError(f"wrong, by {error:.2g}")
            rates[name] = traffic / device_seconds(call) / 1e9
        except Exception as fault:  # One library's failure must not cost the others' figures.
            print(f"{case.name}: {name}: {type(fault).__name__}: {str(fault)[:200]}", file=sys.stderr)

    ours = rates.get("rowwise", 0)
    misses = [f"under {SHARE_OF_COPY:.0%} of the copy"] * (case.is_marked and ours < SHARE_OF_COPY * copy_rate)
    misses += ["behind torch.compile"] * (ours <= rates.get("torch.compile", 0))
    tier = job.rowwise.explain(*arrays, axis=case.axis).tier
    figures = "".join(f"{f'{rates[name]:.0f}' if name in rates else '-':>14}" for name in contenders)
    return f"{case.name:40}{tier:6}{figures}{ours / copy_rate:9.0%}  {', '.join(misses)}", "rowwise" in rates


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", help="a regular expression")
    pattern = parser.parse_args(arguments).cases
    torch.manual_seed(0)
    print(f"{gpu.describe()}; PyTorch {torch.__version__}")

    for job in (SOFTMAX, RMS_NORM, CROSS_ENTROPY):
        small = arrays_for(Case(job, 256), 4096)
        ours, theirs = (host_seconds(partial(call, *small, axis=-1)) for call in (job.rowwise, job.torch))
        miss = f"  over {HOST_SECONDS * 1e6:.0f} us" * (ours > HOST_SECONDS)
        print(f"host time of {job.name}: rowwise {ours * 1e6:.1f} us, PyTorch {theirs * 1e6:.1f} us{miss}")

    source, target = (normal((1, BYTES // 4), torch.float32) for _ in range(2))
    copy_rate = 2 * BYTES / device_seconds(partial(target.copy_, source)) / 1e9
    print(f"device copy: {copy_rate:.0f} GB/s\n")
    names = "".join(f"{name:>14}" for name in ("rowwise", "PyTorch", "torch.compile", "CuPy"))
    print(f"{'GB/s':40}{'tier':6}{names}  of copy  misses")
    all_right = True
    for case in CASES:
        if re.search(pattern, case.name):
            line, is_right = race(case, copy_rate)
            print(line, flush=True)
            all_right &= is_right
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
