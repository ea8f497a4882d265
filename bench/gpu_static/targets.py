"""What the estimates must show."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from ..gpu_cases import CROSS_ENTROPY, SOFTMAX, Case
from .estimate import Estimate


class Verdict(NamedTuple):
    measure: str
    found: float
    most: float


def verdicts(estimate_of: Callable[[Case], Estimate]) -> Iterator[Verdict]:
    for job, most in (CROSS_ENTROPY, 1), (SOFTMAX, 2):
        yield Verdict(f"reads of {Case(job, 2**17).name}", estimate_of(Case(job, 2**17)).reads, most)

    # Just past a power of two, a thread has the fewest elements to share the cost of its joins.
    usual = [*(2**power for power in range(12, 19)), 32000, 50257, 128256, 151936]
    past = [2**power + 8 for power in range(12, 16)]
    for kind, lengths in ("usual", usual), ("just past a power of two", past), ("that, and odd", [n + 1 for n in past]):
        worst = max(estimate_of(Case(CROSS_ENTROPY, length)).instructions for length in lengths)
        yield Verdict(f"instructions of bfloat16 cross_entropy from 4K: {kind}", worst, 17)

    for job in CROSS_ENTROPY, SOFTMAX, SOFTMAX._replace(dtype=torch.bfloat16):
        odd, even = (estimate_of(Case(job, length)).instructions for length in (50257, 50304))
        yield Verdict(f"instructions of {Case(job, 50257).name}, over 50304's", odd / even, 1.15)
