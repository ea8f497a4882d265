"""Gradients through branches, loops, masks, sorts and scans, against finite differences."""

import numpy as np
import pytest
import torch
from support.plain_bodies import BODIES

import rowwise as rw

X = np.random.default_rng(0).uniform(0.3, 4, (2, 11))
ENDED_BY_DATA = ("sigma_clip", "stack")
TOO_SLOW = ("many_whole_row_rounds", "two_buffers")  # To unroll.


@pytest.mark.parametrize("name", sorted(BODIES.keys() - {"raises", *TOO_SLOW}))
def test_a_plain_body(name):
    kernel = rw.kernel(BODIES[name])

    def floats(x):
        results = kernel(x)
        results = results if isinstance(results, tuple) else [results]
        return x.sum() + sum(each.nan_to_num(0, 0, 0).sin().sum() for each in results if each.is_floating_point())

    x = torch.tensor(X, requires_grad=True)
    if name in ENDED_BY_DATA:
        with pytest.raises(NotImplementedError, match="fixed limit"):
            floats(x).backward()
    else:
        assert torch.autograd.gradcheck(floats, [x], fast_mode=True)


def test_an_arm_that_is_not_taken_adds_nothing():
    x = torch.tensor([[-1.0, 0.0], [4.0, 1.0]], requires_grad=True)
    rw.launch(lambda r: np.sqrt(r[0]) / r[1] if r[0] > 0 else r[0], x).sum().backward()
    assert x.grad.tolist() == [[1, 0], [0.25, -2]]


@pytest.mark.parametrize("window", [4, 20])
@pytest.mark.parametrize(
    ("function", "summary"),
    [(rw.move_mean, torch.mean), (rw.move_max, torch.amax), (rw.move_std, lambda x, dim: x.std(dim, correction=0))],
)
def test_a_window_with_nan_passes_no_gradient(function, summary, window):
    clean = torch.randn(3, 70, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    x = clean.detach().index_fill(1, torch.tensor([30]), torch.nan).requires_grad_()
    results = function(x, window)
    (found,) = torch.autograd.grad(results, x, torch.ones_like(x))
    kept = summary(clean.unfold(1, window, 1), -1)[~results[:, window - 1 :].isnan()]
    torch.testing.assert_close(found, torch.autograd.grad(kept.sum(), clean)[0])
