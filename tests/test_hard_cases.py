"""Inputs that the obvious algorithms get wrong: as kinds on every CPU tier, and at the sizes where they show."""

import numpy as np
import pytest
from support.hard_cases import HARD_CASES
from support.tiers import GEOMETRIES, copies, threads

import rowwise as rw

on_every_tier = pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)


@on_every_tier
@pytest.mark.parametrize("case", HARD_CASES, ids=str)
def test_a_hard_case(case, geometry):
    with threads(2):
        assert case.explain(geometry.shape, geometry.axis).tier == geometry.tier
        case.check(geometry.shape, geometry.axis)


@on_every_tier
def test_a_sum_into_its_own_input(geometry):
    x = copies(np.arange(geometry.shape[geometry.axis]) % 7, geometry).astype(np.float32)
    expected, second = x.sum(geometry.axis, dtype=np.float64), np.moveaxis(x, geometry.axis, 0)[1]
    with threads(2):
        rw.sum(x, axis=geometry.axis, out=second)
    np.testing.assert_array_equal(second, expected)


@pytest.mark.parametrize(("shape", "axis"), [((2, 0), 1), ((0, 2), 0), ((100, 0), 1), ((0, 100), 0)])
def test_empty_rows_overwrite_a_used_out(shape, axis):
    x, out = np.empty(shape, np.float32), np.full(max(shape), 7, np.float32)
    assert (rw.sum(x, axis, out=out) == 0).all()
    assert (rw.logsumexp(x, axis, out=out) == -np.inf).all()


def test_past_the_last_float32_that_counts_by_ones():
    assert rw.mean(np.ones((20_000_000, 2), np.float32), axis=0).tolist() == [1, 1]
    probabilities = rw.softmax(np.zeros((2**25, 2), np.float32), axis=0)
    assert probabilities.min() == probabilities.max() == 2.0**-25


def test_long_rows_of_narrow_or_constant_data():
    assert rw.std(np.full((10**6, 2), 100, np.float32), axis=0).tolist() == [0, 0]
    assert rw.sum(np.arange(5_000_000, dtype=np.int32)) == 12499997500000
    assert rw.logsumexp(np.zeros(70000, np.float16)) == np.float16(11.156)
    assert rw.cross_entropy(np.zeros((1, 128_256), np.float16), [5]) == np.float16(11.766)


def test_the_shortest_examples():
    assert rw.var(np.float32(1e7) + np.arange(4, dtype=np.float32)) == 1.25
    assert rw.logsumexp([0.0, -40.0]) == pytest.approx(4.248354255e-18, rel=1e-9, abs=0)
    assert rw.log_softmax(np.float32([0, -20]))[0] == pytest.approx(-2.0611536e-9, rel=1e-6, abs=0)
    assert rw.vector_norm(np.float32([3e20, 4e20])) == pytest.approx(5e20, rel=2e-7)
    assert rw.nanargmax(np.float32([np.nan, -np.inf])) == 1
