"""Every case of the shared table, on every CPU tier."""

import pytest
from support.cases import CASES
from support.tiers import GEOMETRIES, threads


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case_agrees_with_its_oracle(case, geometry):
    with threads(2):
        assert case.explain(geometry.shape, geometry.axis).tier == geometry.tier
        case.check(geometry.shape, geometry.axis)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case_agrees_on_either_side_of_a_vector(case):
    for length in filter(case.fits, (1, 2, 15, 16, 17, 32, 33, 65)):
        case.check((3, length), 1)
        case.check((length, 3), 0)
