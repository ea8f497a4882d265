"""A costly value that is read at several other columns is computed once, and stored."""

import re

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import planned, tuned
from support.tiers import GEOMETRIES, planned_for

import rowwise as rw
from rowwise.cpu.codegen.steps import WholeStep

WIDTH = 20


def window(e, width=WIDTH):
    return sum((1 + start) * e[start : start + 1 - width or None] for start in range(width))


def smoothed(x):
    for _ in range(6):
        x = np.tanh(x + (np.roll(x, 1) - np.roll(x, -1)) / 3)
    return x


BODIES = {
    "a window": lambda x: window(np.exp(x), 5),
    "a window after a reduction": lambda x: np.max(window(np.exp(x - x.max()), 3)),
    "in place and turned": lambda x: (e := np.exp(x.astype(np.float64))) / np.roll(e, 2) + e[::-1] + e[x.argmax()],
    "a mask": lambda x: (m := np.sin(x) > 0)[1:] & ~m[:-1],
    "a chain": smoothed,
}


def exps(source):
    """In the arithmetic for one vector: each copy of it, for a tail or an unrolled chain, starts at the same name."""
    return len(set(re.findall(r"(\w+) = (?:exp_in_step_f32|rw::exp)\(", source)))


def normal(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize(("shape", "axis"), [((64, 1000), 1), ((64, 30), 1), ((200, 64), 0)])
def test_a_window_over_exp_computes_one_exp_an_element(target, shape, axis):
    context = rw.kernel(lambda x: window(np.exp(x))).explain(normal(shape), axis=axis, target=target)
    assert exps(context.source) == 1


def test_the_window_keeps_its_whole_step_and_its_trace():
    traces = []
    kernel = rw.kernel(lambda x: traces.append(None) or window(np.exp(x)))
    for length in (1000, 30, WIDTH):
        (step,) = planned(kernel, normal((64, length))).code.fused
        assert isinstance(step, WholeStep)
    assert len(traces) == 1


@pytest.mark.parametrize("body", [lambda x: np.exp(x)[::100], lambda x: np.exp(x)[::-1], lambda x: np.diff(x * x)])
def test_what_is_cheap_or_read_once_is_not_stored(body):
    context = rw.kernel(body).explain(normal((4, 1000)))
    assert (context.cached, context.num_phases) == ((), 1)


def test_a_row_beyond_the_caches_spills_only_what_saves_much():
    long_row = np.broadcast_to(np.float32(0), (1, 2**25))
    assert exps(rw.kernel(lambda x: window(np.exp(x))).explain(long_row).source) == 1
    assert not rw.kernel(lambda x: np.diff(np.exp(x))).explain(long_row).cached


@pytest.mark.parametrize("jit", ["off", "eager"])
@pytest.mark.parametrize("name", BODIES)
def test_stored_and_recomputed_values_have_the_same_bits(name, jit, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    body, kernel = BODIES[name], rw.kernel(BODIES[name])
    for _, shape, axis in GEOMETRIES:
        x = normal(shape)
        with planned_for(2):
            with tuned(kernel, most_strip_bytes=0, thread_strip_bytes=0, spilled_rows=0):
                assert not kernel.explain(x, axis=axis).cached
                recomputed = kernel(x, axis=axis)
            with monkeypatch.context() as fusing:
                fusing.setenv("ROWWISE_JIT", jit)
                assert kernel.explain(x, axis=axis).cached
                assert_same_bits(kernel(x, axis=axis), recomputed)
        np.testing.assert_allclose(recomputed, np.apply_along_axis(body, axis, x), rtol=2e-5, atol=1e-5)


def test_a_long_chain_of_stencils_grows_with_its_steps_and_reuses_its_strips():
    def diffused(x):
        for _ in range(400):
            x = x + (np.roll(x, 1) + np.roll(x, -1) - 2 * x) / 5
        return x

    x, kernel = normal((3, 50)).astype(np.float64), rw.kernel(diffused)
    np.testing.assert_allclose(kernel(x), [diffused(row) for row in x], atol=1e-12)
    assert planned(kernel, x).tables.header["scratch_bytes"] < 4 * 2**20
