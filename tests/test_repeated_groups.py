"""A call on groups that is spelled like a recent one skips tracing, and must still heed all that has changed."""

import gc
import weakref

import numpy as np
import pytest
from support.groups import members_of, offsets_of
from support.tiers import expect_team, planned_for, threads

import rowwise as rw
from rowwise.interop.groups import host

RNG = np.random.default_rng(0)
X, OFFSETS = RNG.normal(size=12), offsets_of([3, 4, 5])


@pytest.fixture
def traced(monkeypatch):
    """Has an entry for each call that went the long way."""
    calls, trace = [], host.trace_groups
    monkeypatch.setattr(host, "trace_groups", lambda *args: (calls.append(1), trace(*args))[1])
    return calls


def looped(body, x, offsets):
    return [body(x[own]) for own in members_of(offsets)]


@pytest.mark.parametrize("kept", [(), (3,)])
@pytest.mark.parametrize("option", ["offsets", "by"])
def test_other_groups_and_sizes_are_not_traced_again(traced, option, kept):
    kernel = rw.kernel(lambda x, w, scale: ((x * w).sum() * scale, x - x.max()))
    for scale in RNG.random(30).tolist():
        sizes = RNG.integers(2, RNG.choice([9, 70, 3000]), RNG.integers(2, 9))
        x, w = RNG.normal(size=(2, sizes.sum(), *kept))
        labels = np.repeat(np.arange(len(sizes)), sizes)
        groups = {"offsets": offsets_of(sizes)} if option == "offsets" else {"by": (labels := RNG.permutation(labels))}
        totals, shifted = kernel(x, w, scale, axis=0, **groups)
        for label, total in enumerate(totals):
            own = labels == label
            np.testing.assert_allclose(total, (x[own] * w[own]).sum(0) * scale, atol=1e-11)
            np.testing.assert_array_equal(shifted[own], x[own] - x[own].max(0))
        assert len(totals) == len(sizes)
    assert len(traced) <= 1


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        ([0, 7, 3, 12], ValueError, "never fall"),
        ([0, 3, 7, 13], ValueError, "ends at 13"),
        ([1, 3, 7, 12], ValueError, "start at 0"),
        ([0, 3, 3, 12], ValueError, "a group is empty"),
        ([0.0, 3, 7, 12], TypeError, "integers"),
    ],
)
def test_offsets_are_checked_every_time(offsets, error, message):
    rw.max(X, offsets=OFFSETS)
    with pytest.raises(error, match=message):
        rw.max(X, offsets=np.array(offsets))


def test_labels_are_checked_every_time():
    rw.sum(X, by=np.arange(12) % 3)
    with pytest.raises(ValueError, match="11 labels"):
        rw.sum(X, by=np.arange(11) % 3)
    with pytest.raises(ValueError, match="not both"):
        rw.sum(X, by=np.arange(12) % 3, offsets=OFFSETS)


@pytest.mark.parametrize(
    "body",
    [
        lambda x: x.sum(),
        lambda x: x[:3].sum(),
        lambda x: x[1:].sum() if len(x) > 4 else -x.sum(),
        lambda x: x.reshape(-1, 1).sum(0)[0] if len(x) else x.sum(),
    ],
)
def test_a_program_serves_only_its_own_lengths(body):
    kernel = rw.kernel(body)
    for sizes in [[6, 6], [5, 7], [2, 10], [1, 11], [0, 12], [0, 1, 2, 9], [4, 4, 4], [3, 9], [12]] * 2:
        offsets = offsets_of(sizes)
        np.testing.assert_allclose(kernel(X, offsets=offsets), looped(body, X, offsets))


def test_a_result_that_fitted_one_length_is_refused_for_two():
    kernel = rw.kernel(lambda x: x.reshape(-1, 2).sum(1))
    assert kernel(X, offsets=offsets_of([4, 4, 4])).shape == (3, 2)
    with pytest.raises(rw.TraceError, match="neither rule"):
        kernel(X, offsets=offsets_of([2, 4, 6]))


def test_captured_and_static_values_may_change():
    captured = [1.0]

    @rw.kernel
    def scaled(x, sign: rw.Static):
        return x.sum() * captured[0] * np.copysign(1, sign)

    for captured[0], sign in [(1.0, 0.0), (1.0, -0.0), (2.0, -0.0), (2.0, 3.0)]:
        expected = np.add.reduceat(X, OFFSETS[:-1]) * captured[0] * np.copysign(1, sign)
        np.testing.assert_allclose(scaled(X, sign, offsets=OFFSETS), expected)


def test_values_for_each_group_must_still_match_the_groups(traced):
    @rw.kernel
    def shifted(x, weights: rw.PerColumn, level: rw.PerRow):
        return (x * weights).sum() + level

    for _ in range(3):
        x, weights, levels = RNG.random((12, 2)), RNG.random(12), RNG.random(3)
        expected = np.add.reduceat(x * weights[:, None], OFFSETS[:-1]) + levels[:, None]
        np.testing.assert_allclose(shifted(x, weights, levels, axis=0, offsets=OFFSETS), expected)
    assert len(traced) == 1
    with pytest.raises(ValueError, match="one value for each group"):
        shifted(x, weights, levels, axis=0, offsets=offsets_of([3, 3, 3, 3]))


def test_out_is_written_and_checked_every_time():
    for x in RNG.random((2, 12)):
        out = np.empty(3)
        assert rw.sum(x, offsets=OFFSETS, out=out) is out
        np.testing.assert_allclose(out, np.add.reduceat(x, OFFSETS[:-1]))
    with pytest.raises(ValueError, match="shape"):
        rw.sum(X, offsets=offsets_of([6, 6]), out=out)


def test_threads_may_change():
    x, offsets = RNG.random(200_000), np.arange(0, 200_001, 20)
    with threads(1), expect_team(1):
        alone = rw.sum(x, offsets=offsets)
    with planned_for(3), expect_team(3):
        np.testing.assert_array_equal(rw.sum(x, offsets=offsets), alone)


def test_no_array_is_kept_alive():
    x, labels = RNG.random(12), np.arange(12) % 3
    rw.kernel(lambda x: x.sum() + 17)(x, by=labels)
    references = weakref.ref(x), weakref.ref(labels)
    del x, labels
    gc.collect()
    assert [each() for each in references] == [None, None]
