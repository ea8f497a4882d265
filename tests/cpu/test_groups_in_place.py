"""The whole step that runs groups where they lie must give the bits of the batches, and touch nothing else."""

import numpy as np
import pytest
from support.groups import offsets_of
from support.guarded import guarded_copy
from support.tiers import planned_for

import rowwise as rw

RNG = np.random.default_rng(0)
OFFSETS = offsets_of([*RNG.integers(0, 400, 300), 2000, 2001, 33])


def weighted_shares(x, weights, level: rw.PerRow):
    e = np.exp(x) * weights
    return e / e.sum() + np.arange(len(x)), x.var() + level * len(x)


@pytest.mark.parametrize("dtype", ["float64", "float16"])
def test_it_has_the_bits_of_the_batches(compiler, monkeypatch, dtype):
    x, weights = (guarded_copy(each) for each in RNG.random((2, 2, OFFSETS[-1])).astype(dtype))
    kernel, arguments = rw.kernel(weighted_shares), (x, weights, RNG.random(len(OFFSETS) - 1))
    monkeypatch.setenv("ROWWISE_JIT", "off")
    batched = kernel(*arguments, offsets=OFFSETS)

    from rowwise.cpu import engine

    monkeypatch.delenv("ROWWISE_JIT")
    kernel.compile(*arguments, offsets=OFFSETS)
    ranges, run = [], engine.run_ragged
    monkeypatch.setattr(engine, "run_ragged", lambda plans, own, *rest: (ranges.append(own), run(plans, own, *rest)))
    with planned_for(3):
        results = kernel(*arguments, offsets=OFFSETS)
    assert ranges == [range(33, 2001)]
    for result, expected in zip(results, batched, strict=True):
        np.testing.assert_array_equal(result, expected)
