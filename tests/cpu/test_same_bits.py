"""For one ISA and lane direction, a row's result has the same bits however the engine goes about it."""

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.cases import CASES
from support.engine import caches_of, forget, is_fused, no_whole_steps, only_one_op_steps, planned
from support.guarded import guarded_copy
from support.oracle import Array, leaves
from support.tiers import Geometry, planned_for, threads

import rowwise as rw

# Rows of several tiles and many leaves, and enough of them for several blocks.
ROW, SHORT, TILED = Geometry("row", (13, 9002), 1), Geometry("short", (1237, 10), 1), Geometry("tiled", (302, 293), 0)
LONG = [Geometry("split", (1, 2**17 + 4102), 1), Geometry("split", (2**16 + 70, 3), 0)]
TINY_CACHES, HUGE_CACHES = (1, 4, 16), (1024, 2**14, 2**20)

every_case = pytest.mark.parametrize("case", CASES, ids=str)
every_layout = pytest.mark.parametrize("geometry", [ROW, SHORT, TILED], ids=str)


@pytest.fixture(autouse=True)
def _no_fusing_unasked(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


def call(case, args, axis, count=1):
    with threads(count):
        return case.kernel(*args, axis=axis, **case.options)


@every_layout
@every_case
def test_threads_and_other_rows_change_nothing(case, geometry):
    _, shape, axis = geometry
    args, drawn = case.inputs(shape, axis)
    whole = call(case, args, axis)
    for count in (2, 5):
        assert_same_bits(call(case, args, axis, count), whole, f"{count} threads")

    def rows_of(array, rows):
        return array[rows] if axis == 1 or array.ndim == 1 else array[:, rows]

    for rows in (slice(7, 8), slice(3, None), slice(None, None, -1)):
        some = [
            rows_of(value, rows) if isinstance(each, Array) and each.role != "column" else value
            for value, each in zip(args, drawn, strict=True)
        ]
        assert_same_bits(call(case, some, axis), tuple(rows_of(each, rows) for each in leaves(whole)), f"rows {rows}")


@every_layout
@every_case
def test_alignment_changes_nothing_and_no_guard_page_is_touched(case, geometry):
    _, shape, axis = geometry
    args, _ = case.inputs(shape, axis)
    expected = call(case, args, axis)
    for guard, gap in (("end", 0), ("start", 0), ("start", 1), ("end", 24)):
        moved = [guarded_copy(each, guard, gap) if isinstance(each, np.ndarray) else each for each in args]
        outs = [guarded_copy(np.zeros_like(each), guard, gap) for each in leaves(expected)]
        out = dict(zip(expected, outs, strict=True)) if isinstance(expected, dict) else tuple(outs)
        case.kernel(*moved, axis=axis, out=out, **case.options)
        assert_same_bits(out, expected, f"{gap} bytes from the {guard}")


@pytest.mark.parametrize("geometry", LONG, ids=str)
@every_case
def test_splitting_a_row_changes_nothing(case, geometry):
    _, shape, axis = geometry
    args, _ = case.inputs(shape, axis)
    unsplit = call(case, args, axis)
    for count in (2, 3):
        with planned_for(count):
            assert case.kernel.explain(*args, axis=axis, **case.options).tier == "split"
        assert_same_bits(call(case, args, axis, count), unsplit, f"{count} threads")


@pytest.mark.parametrize("geometry", [ROW, SHORT, TILED, LONG[0]], ids=str)
@every_case
def test_tile_sizes_staging_and_bypassing_change_nothing(case, geometry, tmp_path):
    _, shape, axis = geometry
    args = [guarded_copy(each) if isinstance(each, np.ndarray) else each for each in case.inputs(shape, axis)[0]]
    with caches_of(case.kernel, tmp_path, HUGE_CACHES):
        roomy = call(case, args, axis, 2)
    with caches_of(case.kernel, tmp_path, TINY_CACHES):
        assert_same_bits(call(case, args, axis, 2), roomy)
        if geometry in (ROW, SHORT):
            with no_whole_steps(case.kernel):
                assert_same_bits(call(case, args, axis, 2), roomy, "phase by phase")


@pytest.mark.parametrize("geometry", [ROW, TILED, LONG[0]], ids=str)
def test_the_caches_above_do_switch_staging_and_bypassing(geometry, tmp_path):
    x = np.ones(geometry.shape, np.float32)
    for sizes, roomy in ((HUGE_CACHES, True), (TINY_CACHES, False)):
        with caches_of(rw.softmax, tmp_path, sizes), planned_for(2):
            assert bool(rw.softmax.explain(x, axis=geometry.axis).cached) == roomy
            assert planned(rw.softmax, x, axis=geometry.axis).tables.header["bypasses"] != roomy


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("kernel", [rw.softmax, rw.layer_norm, rw.var], ids=lambda kernel: kernel.__name__)
def test_prefetching_the_next_block_changes_nothing(kernel, step, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")  # Only fused steps prefetch, and not every build ships them.
    x = guarded_copy(np.random.default_rng(0).normal(size=(40, 130, 70)).astype(np.float32))[::step]
    results = []
    for sizes, looks_ahead in ((HUGE_CACHES, False), ((32, 256, 1024), True)):
        with caches_of(kernel, tmp_path, sizes), threads(2):
            results.append(kernel(x, axis=1))
            phases = planned(kernel, x, axis=1).tables.phases
            assert sum(phase["fetches_next_block"] for phase in phases) == looks_ahead
    assert_same_bits(*results)


@pytest.mark.parametrize("width", [1024, 777], ids=["a cache way apart", "odd"])
@every_case
def test_sharing_the_columns_of_a_tall_array_changes_nothing(case, width):
    args, _ = case.inputs((518, width), 0)
    assert_same_bits(call(case, args, 0, 2), call(case, args, 0))


def test_a_tall_array_is_read_in_long_runs_unless_a_costly_value_is_staged(tmp_path):
    def normalized(function):
        return rw.kernel(lambda row: function(row) / np.sum(function(row)))

    x = np.full((1000, 600), 0.5, np.float32)
    for kernel, tier, is_staged in ((normalized(np.exp), "split", False), (normalized(np.arcsin), "tiled", True)):
        with caches_of(kernel, tmp_path, (32, 1024, 2048)), threads(2), only_one_op_steps(kernel):
            context = kernel.explain(x, axis=0)
            assert (context.tier, bool(context.cached)) == (tier, is_staged)
            np.testing.assert_allclose(kernel(x, axis=0), 0.001, rtol=1e-6)


@pytest.mark.parametrize("geometries", [(ROW, LONG[0]), (TILED, SHORT)], ids=["along", "across"])
@every_case
def test_fused_steps_agree_with_one_op_steps(case, geometries, monkeypatch):
    """One op a step; the steps that the wheel ships; what the compiler adds to those; and one phase a step."""
    for tier, shape, axis in geometries:
        args = [guarded_copy(each) if isinstance(each, np.ndarray) else each for each in case.inputs(shape, axis)[0]]
        monkeypatch.setenv("ROWWISE_JIT", "off")
        with only_one_op_steps(case.kernel):
            expected = call(case, args, axis, 2)
        assert_same_bits(call(case, args, axis, 2), expected, "shipped steps")
        monkeypatch.setenv("ROWWISE_JIT", "eager")
        forget(case.kernel)
        assert_same_bits(call(case, args, axis, 2), expected, "compiled steps")
        with planned_for(2):
            assert is_fused(case.kernel, *args, axis=axis, **case.options)
        if tier in ("row", "short"):
            with no_whole_steps(case.kernel):
                assert_same_bits(call(case, args, axis, 2), expected, "phase by phase")


def test_hiding_the_shipped_steps_does_unfuse_a_builtin():
    x = np.ones(ROW.shape, np.float32)
    assert is_fused(rw.max, x, axis=1)
    with only_one_op_steps(rw.max):
        assert not is_fused(rw.max, x, axis=1)


@pytest.mark.parametrize(("shape", "axis", "count"), [((2, 40_006), 1, 5), ((3, 33_000), 1, 6), ((2, 9000, 5), 1, 7)])
def test_crews_that_work_side_by_side(shape, axis, count):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    expected = rw.softmax(x, axis=axis)
    with threads(count):
        tiling = planned(rw.softmax, x, axis=axis).tiling
        assert 1 < tiling.crew <= count // 2
        for _ in range(20):
            np.testing.assert_array_equal(rw.softmax(x, axis=axis), expected)
