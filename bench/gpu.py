"""GB/s on a GPU, beside a device copy, PyTorch, CuPy and torch.compile; and the host's time for one call.

python -m bench.gpu                                  everything in `gpu_cases.py`
python -m bench.gpu --cases softmax                  the cases whose names match
python -m bench.gpu --seconds 300 --save table.txt   starts nothing after that time, and saves after each figure

It checks every case against float64, then times rowwise on them all, and then each peer, the slowest to start last.
GB/s is of ideal traffic: each input read once and each output written once.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rowwise.gpu import target as gpu

from .gpu_cases import CASES, CROSS_ENTROPY, MARKED, RMS_NORM, SOFTMAX, Case

# Of the primary. Ten times an H100's L2 cache, and long enough that the host's time for a call is hidden.
BYTES = 2**29
# A reference in float64 is four times the size of a bfloat16 primary, and has temporaries.
ROOM_FOR_REFERENCE = 64
CALLS, SAMPLES, HOST_CALLS = 10, 5, 500
SLOW_SECONDS = 0.01  # A call that takes longer is timed alone.

# The marks: a share of the copy's GB/s for the `MARKED` cases, a lead over torch.compile, and host seconds a call.
SHARE_OF_COPY, HOST_SECONDS = 0.9, 15e-6
TOLERANCE = {torch.float32: 2e-5, torch.bfloat16: 1e-2}
PEERS_LEEWAY = 50  # They may add in a narrower dtype, or in one long chain.


def to_gpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.cuda()


def normal(shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def with_cupy(formula: Callable[..., Any], *tensors: torch.Tensor, axis: int) -> Callable[[], torch.Tensor]:
    import cupy

    arrays = [cupy.from_dlpack(tensor) for tensor in tensors]
    return lambda: torch.from_dlpack(formula(cupy, *arrays, axis=axis))


def primary_bytes() -> int:
    return min(BYTES, torch.cuda.mem_get_info()[1] // ROOM_FOR_REFERENCE)


def device_seconds(call: Callable[[], object]) -> float:
    def sample(calls: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        call()  # Keeps the device busy while the first timed call is queued.
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000 / calls

    return once if (once := sample(1)) > SLOW_SECONDS else statistics.median(sample(CALLS) for _ in range(SAMPLES))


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
    torch.manual_seed(0)
    return normal(case.shape(size), case.job.dtype), *map(to_gpu, case.others(size))


def results_of(returned: Any) -> tuple[torch.Tensor, ...]:
    return tuple(returned) if isinstance(returned, tuple) else (returned,)


def require_close(found: Any, expected: Any, tolerance: float) -> None:
    found, expected = (results_of(each)[0].double() for each in (found, expected))
    if found.shape != expected.shape:
        raise ArithmeticError(f"wrong, with the shape {tuple(found.shape)}")
    gaps = torch.where(found.isnan() & expected.isnan(), 0, (found - expected).abs())
    if not (error := (gaps.max() / expected.nan_to_num().abs().max()).item()) <= tolerance:
        raise ArithmeticError(f"wrong, by {error:.2g}")


def compiled(case: Case, arrays: tuple[torch.Tensor, ...]) -> Callable[[], Any]:
    torch.compiler.reset()
    return partial(torch.compile(case.job.torch, dynamic=False), *arrays, axis=case.axis)


CONTENDERS: dict[str, Callable[[Case, tuple[torch.Tensor, ...]], Callable[[], Any]]] = {
    "rowwise": lambda case, arrays: case.job.rowwise(*arrays, axis=case.axis),
    "PyTorch": lambda case, arrays: partial(case.job.torch, *arrays, axis=case.axis),
    "CuPy": lambda case, arrays: with_cupy(case.job.cupy, *arrays, axis=case.axis),
    "torch.compile": compiled,
}


@dataclass
class Race:
    """A line of the table."""

    case: Case
    tier: str = ""  # Known once rowwise's answer has been found right.
    rates: dict[str, float] = field(default_factory=dict)
    has_failed: bool = False

    def check(self) -> None:
        job, axis, arrays = self.case.job, self.case.axis, arrays_for(self.case, primary_bytes())
        ours = job.rowwise(*arrays, axis=axis)
        expected = job.torch(*(each.double() if each.is_floating_point() else each for each in arrays), axis=axis)
        require_close(ours(), expected, TOLERANCE[job.dtype])
        self.tier = ours.func.explain(*ours.args, **ours.keywords).tier

    def time(self, name: str) -> None:
        arrays = arrays_for(self.case, primary_bytes())
        ours, call = CONTENDERS["rowwise"](self.case, arrays)(), CONTENDERS[name](self.case, arrays)
        require_close(call(), ours, TOLERANCE[self.case.job.dtype] * PEERS_LEEWAY)
        self.rates[name] = sum(each.nbytes for each in (*arrays, *results_of(ours))) / device_seconds(call) / 1e9

    def line(self, copy_rate: float) -> str:
        figures = "".join(f"{f'{self.rates[name]:.0f}' if name in self.rates else '-':>14}" for name in CONTENDERS)
        line = f"{self.case.name:42}{self.tier or '-':7}{figures}"
        if (ours := self.rates.get("rowwise")) is None:
            return f"{line}{'-':>9}  {'FAILED' if self.has_failed else 'not timed'}"
        misses = [f"under {SHARE_OF_COPY:.0%} of the copy"] * (self.case in MARKED and ours < SHARE_OF_COPY * copy_rate)
        misses += ["behind torch.compile"] * (ours <= self.rates.get("torch.compile", 0))
        return f"{line}{ours / copy_rate:9.0%}  {', '.join(misses)}"


def host_times() -> list[str]:
    lines = []
    for job in (SOFTMAX, RMS_NORM, CROSS_ENTROPY):
        case = Case(job, 256)
        ours, theirs = (host_seconds(CONTENDERS[name](case, arrays_for(case, 4096))) for name in ("rowwise", "PyTorch"))
        miss = f"  over {HOST_SECONDS * 1e6:.0f} us" * (ours > HOST_SECONDS)
        lines.append(f"host time of {job.name}: rowwise {ours * 1e6:.1f} us, PyTorch {theirs * 1e6:.1f} us{miss}")
    return lines


def rate_of_copy() -> float:
    source, target = (normal((1, primary_bytes() // 4), torch.float32) for _ in range(2))
    return 2 * source.nbytes / device_seconds(partial(target.copy_, source)) / 1e9


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default="", help="a regular expression")
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--save", type=Path)
    options = parser.parse_args(arguments)
    deadline, races = time.monotonic() + options.seconds, [Race(c) for c in CASES if re.search(options.cases, c.name)]
    copy_rate = rate_of_copy()
    heading = [f"{gpu.describe()}; PyTorch {torch.__version__}", f"device copy: {copy_rate:.0f} GB/s"]

    def table() -> str:
        columns = f"{'GB/s':42}{'tier':7}{''.join(f'{name:>14}' for name in CONTENDERS)}  of copy  misses"
        return "\n".join([*heading, "", columns, *(race.line(copy_rate) for race in races), ""])

    def go_round(name: str, step: Callable[[Race], None]) -> None:
        for race in races:
            if race.has_failed or time.monotonic() >= deadline:
                continue
            try:
                step(race)
            except Exception as fault:  # One failure must not cost the other figures.
                race.has_failed = name == "rowwise"
                print(f"{race.case.name}: {name}: {type(fault).__name__}: {str(fault)[:200]}", file=sys.stderr)
            if options.save:
                options.save.write_text(table())

    go_round("rowwise", Race.check)
    for name in CONTENDERS:
        go_round(name, partial(Race.time, name=name))
        if name == "rowwise":
            heading += host_times()
    print(table(), end="")
    return 0 if all("rowwise" in race.rates for race in races) else 1


if __name__ == "__main__":
    sys.exit(main())
