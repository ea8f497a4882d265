"""What the GPU's benchmarks run. To add one, write a `Job` and list it in `CASES`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import rowwise as rw

K, WINDOW, ROUNDS = 50, 20, 12


class Job(NamedTuple):
    """One function, as each library spells it. All take the same arrays, and `axis=`.

    Of several results only the first is checked. In float64, PyTorch's spelling is the reference.
    """

    name: str
    dtype: torch.dtype
    rowwise: Callable[..., partial]  # Gives the kernel with its arguments, so that it can be explained too.
    torch: Callable[..., Any]
    cupy: Callable[..., Any]  # Takes the module first.
    others: Callable[[int, int], tuple[torch.Tensor, ...]] = lambda rows, length: ()  # The arrays after the primary.
    is_ragged: bool = False  # Its rows are runs of the flat primary, of the case's length on average.


class Case(NamedTuple):
    job: Job
    length: int
    axis: int = -1

    @property
    def name(self) -> str:
        return f"{self.job.name} {str(self.job.dtype).removeprefix('torch.')} {self.length}, axis {self.axis}"

    def shape(self, size: int) -> tuple[int, int]:
        """Of a primary of about `size` bytes."""
        rows = max(size // (self.length * self.job.dtype.itemsize), 1)
        return (rows, self.length) if self.axis else (self.length, rows)

    def others(self, size: int) -> tuple[torch.Tensor, ...]:
        return self.job.others(self.shape(size)[self.axis + 1], self.length)


def calling(kernel: Callable[..., Any], *constants: Any, **options: Any) -> Callable[..., partial]:
    return lambda *arrays, axis: partial(kernel, *arrays, *constants, axis=axis, **options)


def in_both(name: str, kernel: Callable[..., Any], formula: Callable[..., Any]) -> Job:
    """For a float32 formula that PyTorch and CuPy spell alike."""
    return Job(name, torch.float32, calling(kernel), partial(formula, torch), formula)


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


def _torch_move_mean(x: torch.Tensor, axis: int) -> torch.Tensor:
    return functional.avg_pool1d(functional.pad(x, (WINDOW - 1, 0), value=torch.nan)[:, None], WINDOW, 1)[:, 0]


def _cupy_move_mean(xp: Any, x: Any, axis: int) -> Any:
    totals, means = xp.pad(x.cumsum(axis, xp.float64), ((0, 0), (1, 0))), xp.full_like(x, xp.nan)
    means[:, WINDOW - 1 :] = (totals[:, WINDOW:] - totals[:, :-WINDOW]) / WINDOW
    return means


@rw.kernel
def _robust_mean(x: Any) -> Any:
    """A loop whose rounds each go over the whole row."""
    centre = np.max(x)
    rounds = np.zeros_like(centre, np.int32)  # A `range` this short would be unrolled.
    while rounds < ROUNDS:
        weights = 1 / (1 + (x - centre) ** 2)
        centre, rounds = np.sum(weights * x) / np.sum(weights), rounds + 1
    return centre + 1


def _robust_means(xp: Any, x: Any, axis: int) -> Any:
    centre = xp.amax(x, axis)
    for _ in range(ROUNDS):
        weights = 1 / (1 + (x - centre[:, None]) ** 2)
        centre = (weights * x).sum(axis) / weights.sum(axis)
    return centre + 1


@rw.kernel
def _final_level(x: Any) -> Any:
    """A serial loop: the level of a tank that can run dry or overflow."""
    level = np.float32(0)
    for flow in x:
        level = min(max(level + flow, 0), 4)
    return level


def _final_levels(xp: Any, x: Any, axis: int) -> Any:
    level = xp.zeros_like(x[:, 0])
    for flow in x.T:
        level = (level + flow).clip(0, 4)
    return level


def _skewed_offsets(rows: int, length: int) -> tuple[torch.Tensor]:
    ends = np.cumsum(np.random.default_rng(0).lognormal(0, 1, rows))
    return (torch.tensor(np.r_[0, np.rint(ends / ends[-1] * rows * (length - 1)) + np.arange(1, rows + 1)]).long(),)


def _ragged_softmax(x: Any, offsets: Any, axis: int) -> partial:
    return partial(rw.softmax, x.reshape(-1), offsets=offsets)


def _torch_ragged_softmax(x: torch.Tensor, offsets: torch.Tensor, axis: int) -> torch.Tensor:
    def of_its_run(values: torch.Tensor, reduction: str) -> torch.Tensor:
        reduced = torch.segment_reduce(values, reduction, offsets=offsets, unsafe=True)
        return reduced.repeat_interleave(offsets.diff(), output_size=len(values))

    terms = (x.view(-1) - of_its_run(x.view(-1), "max")).exp()
    return terms / of_its_run(terms, "sum")


def _cupy_ragged_softmax(xp: Any, x: Any, offsets: Any, axis: int) -> Any:
    runs, tops = xp.searchsorted(offsets, xp.arange(x.size), "right") - 1, xp.full(len(x), -xp.inf, x.dtype)
    xp.maximum.at(tops, runs, x.ravel())
    terms = xp.exp(x.ravel() - tops[runs])
    return terms / xp.bincount(runs, terms).astype(x.dtype)[runs]


RAGGED_SOFTMAX = Job(
    "ragged_softmax", torch.float32, _ragged_softmax, _torch_ragged_softmax, _cupy_ragged_softmax, _skewed_offsets, True
)
SOFTMAX = Job("softmax", torch.float32, calling(rw.softmax), lambda x, axis: torch.softmax(x, axis), _cupy_softmax)
RMS_NORM = Job(
    "rms_norm",
    torch.bfloat16,
    calling(rw.rms_norm),
    lambda x, weight, axis: functional.rms_norm(x, weight.shape, weight, 1e-6),
    _cupy_rms_norm,
    lambda rows, length: ((torch.rand(length) + 0.5).bfloat16(),),
)
CROSS_ENTROPY = Job(
    "cross_entropy",
    torch.bfloat16,
    calling(rw.cross_entropy),
    lambda x, labels, axis: functional.cross_entropy(x, labels, reduction="none"),
    _cupy_cross_entropy,
    lambda rows, length: (torch.randint(length, (rows,)),),
)
VARIANCE = in_both("var", rw.var, lambda xp, x, axis: x.var(axis, **{"correction" if xp is torch else "ddof": 0}))
SUM = in_both("sum", rw.sum, lambda xp, x, axis: x.sum(axis))
CUMSUM = in_both("cumsum", rw.cumsum, lambda xp, x, axis: x.cumsum(axis))
SORT = Job("sort", torch.float32, calling(rw.sort), lambda x, axis: x.sort(axis), lambda xp, x, axis: xp.sort(x, axis))
TOP_K = Job(
    "top_k",
    torch.float32,
    calling(rw.top_k, K),
    lambda x, axis: x.topk(K, axis),
    lambda xp, x, axis: -xp.sort(xp.partition(-x, K, axis)[:, :K], axis),
)
MEDIAN = Job(
    "median",
    torch.float32,
    calling(rw.quantile, 0.5, method="lower"),  # As PyTorch's is.
    lambda x, axis: x.median(axis),
    lambda xp, x, axis: xp.quantile(x, 0.5, axis, method="lower"),
)
MOVE_MEAN = Job("move_mean", torch.float32, calling(rw.move_mean, WINDOW), _torch_move_mean, _cupy_move_mean)
ROBUST_MEAN = in_both("robust_mean", _robust_mean, _robust_means)
FINAL_LEVEL = in_both("final_level", _final_level, _final_levels)
MASKED_MEAN = in_both(
    "masked_mean", rw.kernel(lambda x: x[x > 0].mean()), lambda xp, x, axis: (x * (x > 0)).sum(axis) / (x > 0).sum(axis)
)
# The positions in this selection matter, so it is packed.
FIRST_POSITIVES = in_both(
    "first_positives",
    rw.kernel(lambda x: x[x > 0][:K].sum()),
    lambda xp, x, axis: (x * ((x > 0) & ((x > 0).cumsum(axis) <= K))).sum(axis),
)

# These must come near a copy's bandwidth.
MARKED = [Case(job, length) for job in (SOFTMAX, RMS_NORM, CROSS_ENTROPY) for length in (1024, 4096, 16384, 32768)]
CASES = [
    *MARKED,
    *(Case(job, length) for job in (SOFTMAX, RMS_NORM, CROSS_ENTROPY) for length in (256, 262144)),
    *(Case(job, length) for job in (SOFTMAX, CROSS_ENTROPY) for length in (50257, 50304)),
    Case(SOFTMAX, 2**23),
    Case(SOFTMAX, 512, axis=0),
    Case(VARIANCE, 2048, axis=0),
    Case(SUM, 4096, axis=0),
    Case(SUM, 2**22, axis=0),
    # A warp's row, a block's in shared memory, and a block's in scratch.
    *(Case(job, length) for job in (SORT, TOP_K, MEDIAN, CUMSUM, MOVE_MEAN) for length in (256, 4096, 131072)),
    *(Case(job, 2**23) for job in (TOP_K, CUMSUM)),
    *(Case(job, length) for job in (ROBUST_MEAN, MASKED_MEAN, FIRST_POSITIVES) for length in (256, 16384)),
    Case(FINAL_LEVEL, 256),
    *(Case(RAGGED_SOFTMAX, length) for length in (16, 1024)),
]
DENSE = [case for case in CASES if not case.job.is_ragged]  # Each of these has one plan, whatever its values.
