"""Random bodies on random dtypes, shapes, strides and axes, against NumPy run row by row.

The run is seeded and quick. For a long one: ROWWISE_TEST_EXAMPLES=20000 ROWWISE_TEST_SEED=1 pytest <this file>
"""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from support.oracle import assert_close
from support.random_bodies import arrays, bodies, calls
from support.tiers import threads

import rowwise as rw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXAMPLES = int(os.environ.get("ROWWISE_TEST_EXAMPLES", "300"))
seeded = seed(int(os.environ.get("ROWWISE_TEST_SEED", "0")))
profile = settings(max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def native(array):
    return array.astype(array.dtype.newbyteorder("="))


@seeded
@profile
@given(bodies(), calls(), st.sampled_from([1, 2]))
def test_a_random_body(body, call, thread_count):
    function, (axis, recipes) = body.function(), call
    x, y, w, r = (recipe.make() for recipe in recipes)
    with threads(thread_count):
        results = rw.launch(function, x, y, w, r, axis=axis)
    xs, ys = (np.moveaxis(native(np.broadcast_to(each, x.shape)), axis, -1) for each in (x, y))
    for row in np.ndindex(r.shape):
        for result, expected in zip(results, function(xs[row], ys[row], native(w), r[row]), strict=True):
            actual = (np.moveaxis(result, axis, -1) if np.ndim(expected) else result)[row]
            np.testing.assert_array_equal(actual, expected, strict=True)


@st.composite
def reductions(draw):
    shape = draw(
        st.lists(st.sampled_from([3, 1, 2, 7, 18, 40]), min_size=1, max_size=4).filter(lambda s: np.prod(s) < 1e5)
    )
    axes = tuple(draw(st.lists(st.integers(0, len(shape) - 1), unique=True)))
    return draw(arrays(shape)), draw(st.sampled_from([axes, axes, None]))


@seeded
@profile
@given(
    st.sampled_from(["sum", "mean", "var", "nanstd", "nanmean", "max", "nanmin", "any"]), reductions(), st.booleans()
)
def test_a_random_reduction_over_several_axes(name, reduction, keepdims):
    recipe, axis = reduction
    x, function = recipe.make(), getattr(np, name)
    result = getattr(rw, name)(x, axis, keepdims=keepdims)
    assert result.dtype == function(native(x), axis).dtype
    wide = x.astype(np.float64) if x.dtype.kind == "f" else x
    magnitudes = np.abs(np.nan_to_num(x.astype(np.float64), posinf=0, neginf=0))
    scale = np.max(np.sum(magnitudes, axis)) if name == "sum" else magnitudes.max()
    # NumPy adds along other axes one by one, so its own error grows with the length.
    assert_close(result, function(wide, axis, keepdims=keepdims), 16 if result.dtype == np.float32 else 2000, scale)
