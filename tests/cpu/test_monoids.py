"""Users' monoids, with exact answers, at lengths on both sides of every joint of the reduction tree."""

from contextlib import nullcontext

import numpy as np
import pytest
from support.engine import forget, is_fused, no_whole_steps, planned
from support.tiers import threads

import rowwise as rw


class Fingerprint(rw.ReduceOp):
    """Any element that is dropped, repeated or given the wrong column changes it. So does a padding lane."""

    def identity(self, dtype):
        return np.int32(0), np.uint64(0), np.uint32(1)

    def lift(self, x, index):
        return np.int32(1), ((x + 1) * (2 * index + 1)).astype(np.uint64), (2 * x + 3).astype(np.uint32)

    def join(self, a, b):
        return a[0] + b[0], a[1] + b[1], a[2] * b[2]


def _fingerprint(x):
    weighted = (x + 1) * (2 * np.arange(len(x)) + 1)
    return len(x), np.sum(weighted.astype(np.uint64)), np.prod((2 * x + 3).astype(np.uint32), dtype=np.uint32)


class Smallest(rw.ReduceOp):
    """A sorted state, each of whose fields is computed from the old values of the others."""

    def __init__(self, count):
        self.count = count

    def identity(self, dtype):
        return (np.int16(1000),) * self.count

    def accumulate(self, state, x, index):
        x, kept = x.astype(np.int16), []
        for field in state:
            kept.append(np.minimum(field, x))
            x = np.maximum(field, x)
        return tuple(kept)

    def join(self, a, b):
        for field in b:
            a = self.accumulate(a, field, None)
        return a


def _smallest(x):
    return tuple(np.sort(np.append(x, [1000] * 3))[:3])


class LastTwoPositives(rw.ReduceOp):
    """Its `accumulate` relies on columns rising, and moves one field into another."""

    def identity(self, dtype):
        return -1, -1

    def accumulate(self, state, x, index):
        return np.where(x > 0, index, state[0]), np.where(x > 0, state[0], state[1])

    def join(self, a, b):
        return np.maximum(a[0], b[0]), np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))


def _last_two_positives(x):
    return tuple(np.append([-1, -1], np.flatnonzero(x > 0))[:-3:-1])


@rw.kernel
def three_monoids(row):
    """The last runs in a second phase, on what the first found."""
    smallest = row.reduce(Smallest(3))
    return (*row.reduce(Fingerprint()), *smallest, *(row - smallest[0] - 900).reduce(LastTwoPositives()))


def _three_monoids(x):
    return (*_fingerprint(x), *_smallest(x), *_last_two_positives(x - _smallest(x)[0] - 900))


def _around(*lengths):
    return [length + step for length in lengths for step in (-1, 0, 1)]


TIERS = {
    "row": (1, [(5, length) for length in [33, *_around(64, 128, 256, 512, 768, 2048, 8192, 3 * 8192)]]),
    "short": (1, [(rows, length) for length in [0, 1, 2, *_around(8, 16, 24), 32] for rows in (1, 37)]),
    "tiled": (0, [(length, rows) for length in [2, *_around(8, 16, 24, 64, 512)] for rows in (2, 37, 300)]),
    "split along": (1, [(1, length) for length in _around(2**17, 3 * 2**16)]),
    "split across": (0, [(length, 3) for length in _around(2**16, 3 * 2**15)]),
}
GRAINS = [*((tier, grain) for tier in TIERS for grain in ("op", "phase")), ("row", "whole"), ("short", "whole")]


@pytest.mark.parametrize(("tier", "grain"), GRAINS)
def test_monoids_on_every_tier(tier, grain, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off" if grain == "op" else "eager")
    with no_whole_steps(three_monoids) if grain == "phase" else nullcontext(forget(three_monoids)):
        check_monoids(tier, grain)


def check_monoids(tier, grain):
    axis, shapes = TIERS[tier]
    for shape in shapes:
        x = np.random.default_rng(shape).integers(-500, 500, shape, np.int32)
        with threads(3 if "split" in tier else 1):
            result = three_monoids(x, axis=axis)
            assert three_monoids.explain(x, axis=axis).tier == tier.split()[0]
            assert is_fused(three_monoids, x, axis=axis) == (grain != "op")
            assert planned(three_monoids, x, axis=axis).code.variant.whole == (grain == "whole" and x.size > 0)
        expected = zip(*map(_three_monoids, np.moveaxis(x, axis, 1)), strict=True)
        for field, (actual, wanted) in enumerate(zip(result, expected, strict=True)):
            np.testing.assert_array_equal(actual, wanted, f"field {field} at shape {shape}")
