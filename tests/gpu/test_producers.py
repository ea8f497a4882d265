"""Sorting, scans and scatters, by each kind of team, against NumPy."""

import numpy as np
import pytest
from support.gpu import placements, whole_rows
from support.gpu.whole_rows import halves
from support.turns import by_turns

import rowwise as rw
from rowwise.gpu import plan, tuning
from rowwise.gpu.copied import plan_copies
from rowwise.lang.sorting import in_order

# Around a piece, and around all the pieces of a team.
LENGTHS = {"thread": (6, 7, 8, 29, 60), "warp": (8, 224, 225, 500), "block": (8, 449, 1000), "split": (8, 1345, 2900)}


def shapes(team):
    """Enough rows that every team takes a second."""
    return [(37 if team.tier == "thread" else 4, length) for length in LENGTHS[team.tier]]


def assert_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


@rw.kernel
def sorting(x):
    return *in_order(x), in_order(x, descending=True)[1]


@placements.each_team(0)
def test_a_sort_is_stable_and_puts_nan_last(team):
    for dtype in by_turns(("float32", "float64", "int8", "uint64", "bool"), placements.TEAMS.index(team)):
        for shape in shapes(team):
            x, words = halves(*shape, dtype), f"u{np.dtype(dtype).itemsize}"
            if x.dtype.kind == "f":
                x[1, ::3], x[1, 1::5], x[2, ::2], x[2, ::7] = np.nan, -np.nan, -0.0, -np.inf
            values, columns, descending = sorting(x, target="gpu")
            order = np.argsort(x, -1, stable=True)
            assert_same([columns, values.view(words)], [order, np.take_along_axis(x, order, -1).view(words)])
            np.testing.assert_array_equal(descending, shape[1] - 1 - np.argsort(x[:, ::-1], -1, stable=True)[:, ::-1])


@rw.kernel
def selecting(x, rank: rw.PerRow):
    """The first sort is read at ranks that are apart, adjacent and the same, and the others at their first few."""
    ordered = np.sort(x)
    return ordered[rank], ordered[rank + 1], ordered[len(x) // 2], *rw.top_k(x, 5), *rw.top_k(x[1:], 1, largest=False)


@placements.each_team(1)
def test_a_few_ranks_are_those_of_a_stable_sort(team, monkeypatch):
    for dtype, is_long in by_turns(
        [("float32", False), ("float64", True), ("int8", False)], placements.TEAMS.index(team)
    ):
        monkeypatch.setattr(plan, "LONG_ROW", 0 if is_long else plan.LONG_ROW)
        for rows, length in shapes(team)[1:]:
            x, rank = halves(rows, length, dtype), np.array([0, length - 2, length // 2 - 1, 1] * rows)[:rows]
            x[3] = 7
            if x.dtype.kind == "f":
                x[0], x[1, ::3], x[2, ::2] = np.random.default_rng(0).standard_normal(length), np.nan, -np.inf
            ordered, largest = np.sort(x), length - 1 - np.argsort(x[:, ::-1], -1, stable=True)[:, :-6:-1]
            least = np.argsort(x[:, 1:], -1, stable=True)[:, :1]
            expected = [ordered[np.arange(rows), each] for each in (rank, rank + 1, length // 2)]
            expected += [np.take_along_axis(x, largest, -1), largest, np.take_along_axis(x, least + 1, -1), least]
            assert_same(selecting(x, rank, target="gpu"), expected)


def test_a_long_row_is_neither_sorted_nor_copied_for_a_few_ranks():
    x = np.empty((1000, 2**17), np.float32)
    for context, function in (
        (rw.top_k.explain(x, 50, target="gpu"), "first"),
        (rw.median.explain(x, 1, target="gpu"), "ranks"),
    ):
        assert f"rw::select_{function}<" in context.source
        assert not any(each.startswith("cache") for each in context.cached)


@pytest.mark.parametrize("library", ["torch"], indirect=True)
def test_a_sort_sees_the_input_that_an_output_replaces(library):
    x = halves(3, 100)
    with placements.TeamPlacement("block", False).forced():
        there = library.put(x)
        _, middle, _ = rw.launch(lambda row: (-row, np.sort(row)[50], row.sum()), there, out=(there, None, None))
    assert_same([library.get(there), library.get(middle)], [-x, np.sort(x)[:, 50]])


def test_rows_of_one_column_and_of_none(gpu):
    for length in 0, 1:
        x = halves(3, length)
        assert_same(rw.launch(lambda row: (np.sort(row), np.cumsum(row)), x, target="gpu"), [x, x])


SCANS = [(False, 0), (True, 0), (False, 5), (True, 300)]


@rw.kernel
def scanning(x):
    return np.cumsum(x), *(row for scan in SCANS for row in whole_rows.first_and_last(x, *scan))


@placements.each_team(1)
def test_a_scan_joins_in_order_either_way_and_within_periods(team):
    for shape in shapes(team):
        x = halves(*shape)
        expected = (row for scan in SCANS for row in whole_rows.expected_first_and_last(x, *scan))
        assert_same(scanning(x, target="gpu"), [np.cumsum(x, -1), *expected])


SCATTERS = [("float32", 9, "add"), ("int64", 200, "add"), ("float64", 200, "last"), ("bool", 9, "last")]


@rw.kernel
def scattering(x, columns):
    return tuple(whole_rows.scattered(x.astype(dtype), columns, *how) for dtype, *how in SCATTERS)


@placements.each_team(0)
def test_a_scatter_adds_or_keeps_the_last_and_drops_strays(team):
    for shape in shapes(team):
        x, columns = halves(*shape), halves(*shape, "int64", seed=1) ** 3 // 50
        expected = (whole_rows.expected_scattered(x.astype(dtype), columns, *how) for dtype, *how in SCATTERS)
        assert_same(scattering(x, columns, target="gpu"), expected)


@rw.kernel
def mixing(x, weight: rw.PerColumn, pick: rw.PerRow):
    """Folds, maps and gathers, before, between and after producers."""
    ordered = np.sort(x[1:] - x.max())
    kept = np.cumsum(ordered[::-1]) * weight[1:]
    return kept - kept.min(), np.argmax(kept), ordered[pick], x[np.argsort(x)][::2]


@placements.each_team(1)
def test_passes_between_producers(team, monkeypatch):
    for is_long in by_turns((False, True), placements.TEAMS.index(team)):
        monkeypatch.setattr(plan, "LONG_ROW", 0 if is_long else plan.LONG_ROW)
        for shape in shapes(team)[-1:]:
            x, weight, pick = np.asfortranarray(halves(*shape)), halves(1, shape[1])[0], np.arange(shape[0]) % 3
            expected = zip(*(mixing.body(row, weight, each) for row, each in zip(x, pick, strict=True)), strict=True)
            assert_same(mixing(x, weight, pick, target="gpu"), map(np.array, expected))


def test_sums_beside_a_producer_keep_their_accuracy(gpu):
    x = np.full((1, 60_000), 0.1, np.float32)
    with placements.TeamPlacement("thread", False).forced():
        total, last = rw.launch(lambda row: (row.sum(), np.cumsum(row)[-1]), x, target="gpu")
    np.testing.assert_allclose([total[0], last[0]], x.sum(dtype=np.float64), rtol=2e-6)


def planned(kernel, shape, axis=-1):
    return plan_copies(kernel._request((np.empty(shape, np.float32),), {"axis": axis}), tuning.H100)


@pytest.mark.parametrize(
    ("shape", "tier", "in_shared_memory"),
    [
        ((10**6, 20), "thread", True),
        ((10**5, 365), "warp", True),
        ((10**4, 4096), "block", True),
        ((1000, 50_257), "block", False),
        ((8, 50_257), "split", False),
        ((1, 10**8), "split", False),
    ],
)
def test_a_long_row_gets_a_large_team(shape, tier, in_shared_memory):
    context = rw.sort.explain(np.empty(shape, np.float32), target="gpu")
    assert context.tier == tier
    assert all(each.endswith("in shared memory") for each in context.cached) == in_shared_memory


@pytest.mark.parametrize("length", [20, 4096, 50_257, 10**6])
def test_scratch_does_not_grow_with_the_rows(length):
    sizes = [planned(rw.sort, (rows, length)).launches(rows * 1000).scratch_bytes for rows in (500, 1000)]
    assert sizes[0] == sizes[1] <= tuning.H100.tuning.most_scratch_bytes + plan.SCRATCH_HEADER


@pytest.mark.parametrize("library", ["torch", "dlpack"], indirect=True)
def test_device_arrays_are_sorted_in_place_on_the_teams_that_are_chosen(library):
    for shape in (130, 9), (5, 200), (3, 1000), (1, 2**15):
        x = halves(*shape)
        there = library.put(x)
        assert rw.sort(there, out=there) is there
        np.testing.assert_array_equal(library.get(there), np.sort(x))
