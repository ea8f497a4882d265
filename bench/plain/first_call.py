"""What a body's first call takes, in a process that has made no other."""

import numpy as np

from ..timing import seconds_once
from .bodies import BODIES


def first_call_seconds(name: str) -> float:
    import rowwise as rw

    x = np.random.default_rng(0).normal(size=(10, 100))
    return seconds_once(lambda: rw.kernel(BODIES[name])(x))
