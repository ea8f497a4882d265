"""The tables of cases that the CPU passes, on every tier of the GPU."""

import numpy as np
import pytest
from support.cases import CASES
from support.gpu import placements
from support.hard_cases import HARD_CASES
from support.turns import by_turns

# Each round has every tier, every place for the row, and both directions. Together they have every placement.
ROUNDS = [
    ("warp-along-registers", "block-along-shared", "tiled-across-registers", "split-along-device"),
    ("warp-along-registers", "block-along-registers", "tiled-across-shared", "split-across-device"),
    ("warp-along-registers", "block-along-shared", "tiled-across-device", "split-across-device"),
    ("warp-along-registers", "block-along-device", "tiled-across-shared", "split-along-device"),
]
# Cases of one kernel and dtype take the same turn, and so share what is compiled.
KERNELS = list(dict.fromkeys((case.kernel, np.dtype(case.dtype)) for case in [*CASES, *HARD_CASES]))


def turn_of(case):
    return KERNELS.index((case.kernel, np.dtype(case.dtype)))


PAIRS = [
    (placement, case)
    for placement in placements.ALL
    for case in [*CASES, *HARD_CASES]
    if any(str(placement) in names for names in by_turns(ROUNDS, turn_of(case)))
]


def geometry(placement, case):
    """Whole vectors or ragged ends, by turns, so that each case meets both and each placement meets both."""
    ragged = (turn_of(case) // len(ROUNDS) + placements.ALL.index(placement)) % 2
    rows, length = (11, 202) if ragged else (12, 208)
    if placement.tier == "split" or placement.row_in != "registers":
        length += 1104
    elif placement.tier == "block":
        length += 304
    return ((length, rows), 0) if placement.across else ((rows, length), 1)


def source_of(placement, case):
    with placement.forced():
        return case.explain(*geometry(placement, case), target="gpu").source


@pytest.fixture(scope="module")
def _built_together(request, stand_in):
    """The kernels of the selected tests, in half the time that they would take one by one."""
    if stand_in:
        selected = (item for item in request.session.items if getattr(item, "function", None) is test_case)
        stand_in.shim.build(source_of(**item.callspec.params) for item in selected)


@pytest.mark.usefixtures("_built_together")
@pytest.mark.parametrize(("placement", "case"), PAIRS, ids=str)
def test_case(placement, case):
    with placement.forced():
        case.check(*geometry(placement, case), target="gpu")


def test_the_turns_leave_out_no_tier_and_no_placement():
    assert {placement for placement, _ in PAIRS} == set(placements.ALL)
    assert len({(placement.tier, str(case)) for placement, case in PAIRS}) == 4 * len([*CASES, *HARD_CASES])
