"""The cases of the race on groups, and their data."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from ..cases import Case


@dataclass(frozen=True)
class GroupCase(Case):
    """Its groups lie along axis 0. A sparse matrix's shape is its rows and its columns."""

    kind: Literal["offsets", "by", "sparse"] = "offsets"
    groups: int = 1  # Or the stored values of a sparse matrix.
    skew: float = 1.0  # The standard deviation of the logarithm of a run's length.

    @property
    def name(self) -> str:
        how = {"offsets": "runs", "by": "labels", "sparse": "stored"}[self.kind]
        return f"{super().name}, {self.groups:,} {how}"


N = 8_000_000
CUBE = (1460, 11_000)
MATRIX = (200_000, 30_000)
CASES = (
    *(GroupCase(each, (N,), "float64", groups=N // 10) for each in ("sum", "std", "median", "z_score")),
    *(GroupCase(each, (N,), "float64", groups=N // 500) for each in ("sum", "std", "median", "z_score")),
    *(GroupCase("softmax", (N,), groups=N // length) for length in (10, 500)),
    GroupCase("softmax", (N // 4, 8), groups=N // 80),
    *(GroupCase(each, (N,), "float64", kind="by", groups=1000) for each in ("sum", "std", "median", "z_score")),
    *(GroupCase(each, (N,), "float64", kind="by", groups=N // 20) for each in ("sum", "median", "z_score")),
    *(GroupCase(each, CUBE, kind="by", groups=12) for each in ("sum", "std", "median", "z_score")),
    *(GroupCase(each, MATRIX, kind="sparse", groups=2 * N) for each in ("sum", "std", "log_counts")),
)


class Data(NamedTuple):
    x: Any
    offsets: Any  # None unless the groups are runs.
    labels: Any  # For runs too, since most peers take nothing else.


def offsets_of(size: int, count: int, skew: float, rng: np.random.Generator) -> np.ndarray:
    """No run is empty."""
    ends = np.cumsum(rng.lognormal(0, skew, count))
    return np.r_[0, np.rint(ends / ends[-1] * (size - count)).astype(np.int64) + np.arange(1, count + 1)]


@lru_cache(1)
def data(case: GroupCase) -> Data:
    rng, size = np.random.default_rng(0), case.shape[0]
    if case.kind == "sparse":
        import scipy.sparse as sp

        offsets = offsets_of(case.groups, size, case.skew / 2, rng).astype(np.int32)
        columns = rng.integers(0, case.shape[1], case.groups, np.int32)
        matrix = sp.csr_array((rng.geometric(0.3, case.groups).astype(case.dtype), columns, offsets), case.shape)
        matrix.sum_duplicates()
        return Data(matrix, None, None)
    x = rng.standard_normal(math.prod(case.shape), case.dtype).reshape(case.shape) + 1
    if case.kind == "by":
        return Data(x, None, rng.permutation(np.arange(size) % case.groups))
    offsets = offsets_of(size, case.groups, case.skew, rng)
    return Data(x, offsets, np.repeat(np.arange(case.groups), np.diff(offsets)))
