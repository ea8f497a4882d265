"""Which tier a shape gets, and that the answer is right on both sides of every change of kernel."""

import re

import ml_dtypes
import numpy as np
import pytest
from support.gpu import bodies
from support.gpu.bodies import assert_all_close
from support.row_by_row import unrolled

import rowwise as rw
from rowwise.gpu.access import reciprocal

BFLOAT16 = ml_dtypes.bfloat16


def explain(kernel, shape, dtype=np.float32, **options):
    return kernel.explain(np.empty(shape, dtype), target="gpu", **options)


@pytest.mark.parametrize(
    ("shape", "dtype", "axis", "tier", "kept_in"),
    [
        ((4096, 7), np.float32, -1, "warp", "registers"),
        ((4096, 1024), np.float32, -1, "warp", "registers"),
        ((4096, 2048), BFLOAT16, -1, "warp", "registers"),
        ((4096, 1028), np.float32, -1, "block", "registers"),
        ((1024, 32768), np.float32, -1, "block", "registers"),
        ((512, 50257), np.float32, -1, "block", "shared memory"),
        ((256, 131072), np.float32, -1, "block", None),
        ((131, 32768), np.float32, -1, "split", None),
        ((480, 64800), np.float32, 0, "tiled", "registers"),
        ((2048, 8192), np.float32, 0, "tiled", "shared memory"),
        ((8000, 4096), np.float32, 0, "tiled", None),
        ((2**20, 2), np.float32, 0, "split", None),
    ],
)
def test_explain_gives_the_tier_on_an_h100(shape, dtype, axis, tier, kept_in):
    context = explain(rw.rms_norm, shape, dtype, axis=axis)
    assert (context.target, context.tier, context.num_phases) == ("gpu", tier, 2)
    assert context.cached == ((f"input 0 ({np.dtype(dtype).name}) in {kept_in}",) if kept_in else ())
    assert context.element_alignment(dtype, context.simd_width) == context.simd_width


def test_vectors_are_16_bytes():
    for dtype, width in ((np.float64, 2), (np.float32, 4), (BFLOAT16, 8)):
        assert explain(rw.softmax, (64, 1001), dtype).simd_width == width == rw.pick_simd_width(dtype, target="gpu")


def test_a_costly_value_is_staged_in_registers_and_a_looked_up_one_in_a_strip():
    assert "exp (float32) in registers" in explain(rw.softmax, (512, 4096)).cached
    order = np.zeros(4096, np.int32)
    short = bodies.looking_up.explain(np.empty((512, 4096), np.float32), order, target="gpu")
    assert "cache (float32) in shared memory" in short.cached
    long = bodies.looking_up.explain(np.empty((512, 2**17), np.float32), np.zeros(2**17, np.int32), target="gpu")
    assert long.cached == ()


def test_row_lengths_share_a_few_kernels():
    sources = {explain(rw.softmax, (200, length)).source for length in range(1000, 100_000, 997)}
    assert len(sources) <= 20


def test_a_long_body_is_not_unrolled(gpu):
    @rw.kernel
    @unrolled
    def chain(x):
        y = x - np.max(x)
        for _ in range(1200):
            y = y * 0.5 + x
        return y

    x = np.random.default_rng(0).standard_normal((5, 4096), np.float32)
    assert "STEPS = 1;" in chain.explain(x, target="gpu").source
    assert_all_close([chain(x, target="gpu")], [2 * x])


def test_a_reciprocal_divides_exactly():
    for divisor in (2, 3, 7, 360, 2**31 - 1, 2**32, 2**32 + 1, 10**15 + 37):
        multiplier, shift = reciprocal(divisor)
        assert -(2**63) <= multiplier < 0
        last = (2**63 - 1) // divisor * divisor
        for index in (0, divisor - 1, divisor, last - 1, last, 2**63 - 1):
            assert (index * (multiplier + 2**64) >> 64) >> shift == index // divisor


def boundaries(source_of, longest):
    """Each length after which the tier, block or bucket changes, among the odd ones and among whole vectors."""

    def shape(length):
        return re.search(r"// The \w+ tier.*?WIDTH", source_of(length), re.DOTALL)[0]

    def between(low, high, step):
        if shape(low) == shape(high):
            return []
        middle = low + (high - low) // (2 * step) * step
        return [low, high] if middle == low else between(low, middle, step) + between(middle, high, step)

    return sorted({*between(1, longest + 1, 2), *between(8, longest, 8)})


# Rows, and whether they are adjacent. The double has 4 multiprocessors, and so splits only fewer rows than that.
@pytest.mark.parametrize(
    ("body", "dtype", "across", "longest"),
    [
        ("normalising", np.float32, False, 2**16),
        ("normalising", BFLOAT16, False, 2**17),
        ("reducing", np.float32, False, 2**15),
        ("normalising", np.float32, True, 2**12),
        ("reducing", np.float16, True, 2**10),
    ],
)
def test_both_sides_of_every_boundary(gpu, stand_in, monkeypatch, body, dtype, across, longest):
    monkeypatch.setattr("rowwise.gpu.target.H100", gpu.machine)
    rows = 36 if across else gpu.machine.multiprocessors + 1
    kernel, expected = getattr(bodies, body), getattr(bodies, f"expected_{body}")
    random = np.random.default_rng(0)

    def arguments(length, fill):
        x = np.empty((length, rows), dtype).T if across else np.empty((rows, length), dtype)
        if fill:
            x[...] = random.standard_normal(x.shape, np.float32)
        others = (random.random(length, np.float32), random.integers(length, size=rows))
        return (x, *others) if body == "normalising" else (x,)

    def source_of(length):
        return kernel.explain(*arguments(length, fill=False), target="gpu").source

    lengths = boundaries(source_of, longest)
    assert len(lengths) >= 8
    if stand_in:
        stand_in.shim.build(map(source_of, lengths))
    for length in lengths:
        given = arguments(length, fill=True)
        assert_all_close(kernel(*given, target="gpu"), expected(*given))


@pytest.mark.parametrize(("rows", "length"), [(3, 32764), (3, 32767), (3, 32769), (1, 100_003)])
def test_both_sides_of_the_split(gpu, rows, length):
    x = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    for given in (x, np.asfortranarray(x[:, : length // 4])):
        others = np.ones(given.shape[1], np.float32), np.arange(rows)
        assert_all_close(bodies.normalising(given, *others, target="gpu"), bodies.expected_normalising(given, *others))
        assert_all_close(bodies.reducing(given, target="gpu"), bodies.expected_reducing(given))


@pytest.mark.parametrize(("rows", "length"), [(12, 200), (13, 203)])
def test_every_part_of_a_kernel_on_every_tier(placement, rows, length):
    random = np.random.default_rng(1)
    x = placement.arrange(random.standard_normal((rows, length), np.float32))
    others = random.random(length, np.float32), random.integers(length, size=rows)
    context = bodies.normalising.explain(x, *others, target="gpu")
    assert f"The {placement.tier} tier, with the row in {placement.row_in}." in context.source
    assert_all_close(bodies.normalising(x, *others, target="gpu"), bodies.expected_normalising(x, *others))
    assert_all_close(bodies.reducing(x, target="gpu"), bodies.expected_reducing(x))
    order = random.permutation(length)
    assert_all_close(bodies.looking_up(x, order, target="gpu"), bodies.expected_looking_up(x, order))


@pytest.mark.parametrize("length", [64, 72, 67])
def test_moved_columns_do_not_straddle_vectors(placement, length):
    @rw.kernel
    def moved(x):
        half = len(x) // 2
        return np.concatenate([-x[half:], x[:half]]) / np.max(x), np.diff(x), np.sum(x[::-3]), x[8:-8]

    x = placement.arrange(np.random.default_rng(2).standard_normal((8, length)).astype(np.float16))
    expected = [np.array(each) for each in zip(*map(moved.body, x.astype(np.float64)), strict=True)]
    assert_all_close(moved(x, target="gpu"), expected)
