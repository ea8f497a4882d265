"""Random bodies on random tiers, against the CPU, which has its own test against NumPy.

For a long run: ROWWISE_TEST_EXAMPLES=20000 ROWWISE_TEST_SEED=1 pytest <this file>
"""

import os
from contextlib import nullcontext

import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from support.gpu import placements
from support.random_bodies import bodies, calls

import rowwise as rw

# Each example is compiled, so there are a quarter as many as on the CPU.
EXAMPLES = int(os.environ.get("ROWWISE_TEST_EXAMPLES", "300")) // 4


@seed(int(os.environ.get("ROWWISE_TEST_SEED", "0")))
@settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(bodies(), calls(), st.sampled_from([*placements.ALL, None, None]))
def test_a_random_body(gpu, body, call, placement):
    kernel, (axis, recipes) = rw.kernel(body.function()), call
    x, *others = (recipe.make() for recipe in recipes)
    with placement.forced() if placement else nullcontext():
        results = kernel(placement.arrange(x, axis) if placement else x, *others, axis=axis, target="gpu")
    for result, expected in zip(results, kernel(x, *others, axis=axis), strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)
