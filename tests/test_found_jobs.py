import warnings

import numpy as np
import pytest
from support.found_jobs import JOBS

import rowwise as rw

FALL_BACK = {"hex_string", "smallest_real_root", "fitted_decay"}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_agrees_with_a_loop_and_is_fused_unless_it_cannot_be(name):
    function, rows = JOBS[name]
    expected = np.array([function(row.copy()) for row in rows])
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = rw.apply_along_axis(function, 1, rows)
    reasons = [str(each.message) for each in caught if each.category is rw.FallbackWarning]
    assert len(reasons) == (name in FALL_BACK), reasons
    if name == "five_bins":  # docs/functions.md says why.
        expected = expected.astype(float)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)
