"""The tables of cases that the CPU passes, on every tier of the GPU."""

import pytest
from support.cases import CASES
from support.gpu import placements
from support.hard_cases import HARD_CASES


def geometry(case, placement):
    """Whole vectors or ragged ends, by turns, so that each case meets both and each tier meets both."""
    ragged = ([*CASES, *HARD_CASES].index(case) + placements.ALL.index(placement)) % 2
    rows, length = (11, 202) if ragged else (12, 208)
    if placement.tier == "split" or placement.row_in != "registers":
        length += 1104
    elif placement.tier == "block":
        length += 304
    return ((length, rows), 0) if placement.across else ((rows, length), 1)


@pytest.fixture(scope="module", params=placements.ALL, ids=str)
def placement(request, stand_in):
    """As in conftest.py, with the kernels of the selected tests built together, in half the time."""
    with request.param.forced():
        if stand_in:
            chosen = [
                getattr(item, "callspec", None) for item in request.session.items if item.module is request.module
            ]
            cases = [each.params["case"] for each in chosen if each.params["placement"] == request.param]
            stand_in.shim.build(case.explain(*geometry(case, request.param), target="gpu").source for case in cases)
        yield request.param


@pytest.mark.parametrize("case", [*CASES, *HARD_CASES], ids=str)
def test_case(placement, case):
    case.check(*geometry(case, placement), target="gpu")
