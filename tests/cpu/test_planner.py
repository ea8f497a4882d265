"""The planner's decisions as data, for machines that are not at hand. Nothing here runs a plan."""

from itertools import product

import numpy as np
import pytest
from support.engine import planned, tuned

import rowwise as rw
from rowwise.cpu.codegen.lower import lower
from rowwise.cpu.machine import KIB, MIB, Caches
from rowwise.cpu.planning.planner import Planner
from rowwise.cpu.planning.problem import Machine
from rowwise.cpu.planning.tiling import Prefetch
from rowwise.cpu.tuning import Tuning

ZEN_4 = Machine(Caches(32 * KIB, MIB, 32 * MIB), lanes=16, threads=2)
PHONE = Machine(Caches(64 * KIB, 256 * KIB, 2 * MIB), lanes=4, threads=6)


def decided(kernel, shape, axis=-1, machine=ZEN_4, **thresholds):
    """The planner, and the tiling once the call is fused."""
    request = kernel._request((np.empty(shape, np.float32),), {"axis": axis})
    planner = Planner(request, machine, Tuning(**thresholds))
    return planner, planner.tiling(lower(planner.program, planner.variant, lambda step: True))


@pytest.mark.parametrize(
    ("kernel", "shape", "axis", "whole", "tier", "threads", "prefetch"),
    [
        (rw.sum, (8, 16), 1, True, "short", 1, Prefetch.NOTHING),
        (rw.softmax, (500, 777), 1, True, "row", 2, Prefetch.NOTHING),
        (rw.softmax, (4000, 4100), 1, True, "row", 2, Prefetch.IN_STEPS),
        (rw.softmax, (3, 200_019), 1, False, "split", 2, Prefetch.NOTHING),
        (rw.softmax, (16, 300_000), 1, False, "row", 2, Prefetch.NEXT_BLOCK),
        (rw.var, (3, 5_600_001), 1, False, "split", 2, Prefetch.NEXT_TILE),
        (rw.sum, (3, 5_600_001), 1, False, "split", 2, Prefetch.NOTHING),
        (rw.var, (1000, 16_001), 0, False, "tiled", 2, Prefetch.IN_STEPS),
        (rw.var, (21_845, 768), 0, False, "split", 2, Prefetch.IN_STEPS),
    ],
)
def test_each_kind_of_call_gets_its_kind_of_plan(kernel, shape, axis, whole, tier, threads, prefetch):
    planner, tiling = decided(kernel, shape, axis)
    assert (planner.variant.whole, tiling.tier, tiling.threads, tiling.prefetch) == (whole, tier, threads, prefetch)


@pytest.mark.parametrize("machine", [PHONE, *(ZEN_4._replace(threads=count) for count in (1, 2, 16, 128))])
def test_rows_lose_their_whole_step_only_to_be_split(machine):
    for kernel, shape in product((rw.sum, rw.softmax), [(500, 777), (1, 40_000), (3, 12_000), (7, 200_019)]):
        planner, tiling = decided(kernel, shape, machine=machine)
        assert planner.variant.whole != (tiling.tier == "split"), shape


@pytest.mark.parametrize("machine", [PHONE, ZEN_4, ZEN_4._replace(threads=128)])
def test_tiles_and_chunks_are_subtrees_on_any_machine(machine):
    for shape, axis in product([(1, 10**6), (200, 50_257), (10**5, 7), (33, 33)], (0, 1)):
        planner, tiling = decided(rw.softmax, shape, axis, machine)
        assert tiling.columns.bit_count() == 1
        assert tiling.columns >= 2 * planner.problem.leaf_columns
        assert tiling.chunk.bit_count() == (tiling.tier == "split")
        assert tiling.chunk % tiling.columns == 0
        assert 1 <= tiling.rows <= planner.problem.segment
        assert 1 <= tiling.threads <= machine.threads


def test_a_few_adjacent_rows_have_lanes_across_only_to_keep_the_bits_of_a_fold():
    assert not decided(rw.cumsum, (500, 3), 0)[0].variant.across
    assert decided(rw.cumsum, (500, 16), 0)[0].variant.across
    assert decided(rw.softmax, (500, 3), 0)[0].variant.across


def large(threads):
    return Machine(Caches(32 * KIB, MIB, 32 * MIB, sharers=16), lanes=16, threads=threads)


def dealt(planner, tiling):
    """The meetings that a thread attends, and the largest share of the elements that one has if none is late."""
    problem = planner.problem
    blocks = problem.layout.row_count // problem.segment * -(-problem.segment // tiling.rows)
    rounds, length = -(-blocks // (tiling.threads // tiling.crew)), problem.layout.length
    columns = -(-length // (tiling.chunk * tiling.crew)) * tiling.chunk if tiling.chunk else length
    share = rounds * tiling.rows * min(columns, length) / (problem.layout.row_count * length)
    return rounds * 3 * (tiling.crew > 1), share


MANY_CORES = [
    *(((rows, 50_257), 1) for rows in (1, 3, 7, 40, 200, 1000)),
    *(((rows, 5_600_001), 1) for rows in (1, 3, 9, 33)),
    *((shape, 0) for shape in [(21_845, 768), (1000, 16_001), (10**6, 16), (480, 64_800)]),
    ((64, 512, 513), 1),
    ((2_400_000, 7), 1),
]


@pytest.mark.parametrize("threads", [8, 16, 48, 64, 128])
@pytest.mark.parametrize(("shape", "axis"), MANY_CORES)
def test_many_threads_meet_seldom_and_have_even_shares(threads, shape, axis):
    planner, tiling = decided(rw.softmax, shape, axis, large(threads))
    meetings, share = dealt(planner, tiling)
    thread_bytes = 4 * np.prod(shape) / tiling.threads
    assert meetings <= max(3, 3 * thread_bytes / (64 * KIB))
    assert not tiling.chunk or 4 * tiling.rows * tiling.chunk >= 4 * KIB
    assert share <= max(2 / threads, 256 * KIB / (4 * np.prod(shape)))


def test_rows_that_outnumber_many_threads_are_not_split():
    assert decided(rw.softmax, (200, 50_257), machine=large(64))[1].tier == "row"


def test_each_of_a_few_rows_has_a_crew_of_its_own():
    _, tiling = decided(rw.softmax, (8, 200_019), machine=large(64))
    assert (tiling.tier, tiling.rows, tiling.crew, tiling.threads) == ("split", 1, 8, 64)


@pytest.mark.parametrize("threads", [2, 16, 128])
def test_a_vocabulary_takes_exp_once_on_any_number_of_threads(threads):
    assert decided(rw.softmax, (1024, 151_936), machine=large(threads))[0].variant.staged


def test_the_planner_follows_the_record_that_it_is_given():
    assert decided(rw.softmax, (3, 200_019), split_block=10**9)[1].tier == "row"
    assert decided(rw.softmax, (500, 777), thread_seconds=1)[1].threads == 1
    assert decided(rw.softmax, (500, 777), last_share=0)[1].bypasses


def test_calls_follow_the_record_in_force():
    x = np.ones((5, 40), np.float32)
    assert planned(rw.sum, x, axis=1).tiling.tier == "row"
    with tuned(rw.sum, short_row=40):
        assert rw.sum.explain(x, axis=1).tier == "short"
        np.testing.assert_array_equal(rw.sum(x, axis=1), np.full(5, 40))


@pytest.mark.parametrize("builtin", [rw.median, rw.sort, rw.cumsum])
def test_long_strided_rows_go_a_few_at_a_time_if_they_must_be_stored(builtin):
    assert decided(builtin, (10**6, 100), 0)[1].rows <= 4


class _Compounded(rw.ReduceOp):
    def identity(self, dtype):
        return (np.float32(0),)

    def lift(self, x, index):
        return (x,)

    def join(self, a, b):
        return (a[0] + b[0] + a[0] * b[0],)


def test_a_fold_with_no_step_is_expected_to_be_slow():
    kernel = rw.kernel(lambda x: rw.pjoin(rw.reduce(x, _Compounded())))
    planner, _ = decided(kernel, (500, 777))
    unfused, fused = (
        planned(kernel, np.empty((500, 777), np.float32)).code,
        lower(planner.program, planner.variant, lambda step: True),
    )
    assert 4 < planner.seconds(unfused) / planner.seconds(fused) < 12
