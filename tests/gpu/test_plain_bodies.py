"""Branches, loops, sorts, scans and windows on the GPU, against the CPU."""

import numpy as np
import pytest
from support.plain_bodies import BODIES
from support.turns import by_turns

import rowwise as rw

X = np.random.default_rng(0).integers(-8, 9, (5, 700)) / 2 + 0.25
BUILT_INS = {
    **dict.fromkeys(["median", "sort", "argsort", "rankdata", "cumsum", "cummax", "logcumsumexp", "ffill"], ()),
    **{name: (9,) for name in rw.__all__ if name.startswith("move_")},
    **{"quantile": (0.3,), "top_k": (5,), "ewm_mean": (0.2,), "linear_recurrence": (0.5,)},
}


def assert_as_on_the_cpu(kernel, *args):
    found, expected = (kernel(*args, axis=-1, target=target) for target in ("gpu", "cpu"))
    for pair in zip(*((each if isinstance(each, tuple) else [each]) for each in (found, expected)), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-9, strict=True)


@pytest.mark.parametrize("name", [name for turn, name in enumerate(BODIES) if by_turns([True, False], turn)[0]])
def test_a_plain_body(gpu, name):
    assert_as_on_the_cpu(rw.kernel(BODIES[name]), X[:, :37])


@pytest.mark.parametrize(
    ("name", "length"), [(name, each) for turn, name in enumerate(BUILT_INS) for each in by_turns([13, 99, 700], turn)]
)
def test_a_built_in(gpu, name, length):
    assert_as_on_the_cpu(getattr(rw, name), X[:, :length] / (5 if name == "linear_recurrence" else 1), *BUILT_INS[name])


def test_a_row_that_raises_gives_nan_and_an_endless_loop_ends(gpu):
    def body(x):
        if x[0] < 0:
            raise ValueError("negative")
        while x[1] > 0:
            x = x + 0 * np.sum(x)
        return x[0]

    np.testing.assert_equal(rw.launch(body, [[1.0, 0], [-1, 0]], target="gpu"), [1, np.nan])
    with pytest.raises(RuntimeError, match="limit"):
        rw.launch(body, [[1.0, 1]], target="gpu")


@pytest.mark.parametrize(("window", "least"), [(4, None), (4, 2), (20, None), (20, 2)])
def test_narrow_and_wide_windows(gpu, window, least):
    x = np.where(X == 0.25, np.nan, X)
    assert_as_on_the_cpu(rw.kernel(lambda r: (rw.move_mean(r, window, least), rw.move_var(r, window, least))), x)
