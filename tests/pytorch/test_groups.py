"""Groups of tensors, and their gradients."""

import numpy as np
import pytest
import torch
from support import groups
from support.groups import KERNELS, assert_as_looped, listed, members_of

import rowwise as rw

RNG = np.random.default_rng(0)
OFFSETS = torch.tensor([0, 3, 3, 4, 7, 12])
LABELS = np.array([2, 0, 2, np.nan, 0, 5, 2, 2, 7, 7, 0, 9])


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("body", [groups.moments, groups.table, groups.first_peak])
def test_values(body, requires_grad):
    x = RNG.normal(size=(2, 12, 3))
    results = KERNELS[body](torch.tensor(x, requires_grad=requires_grad), dim=1, by=torch.tensor(LABELS))
    members = [np.flatnonzero(each == LABELS) for each in (0, 2, 5, 7, 9)]
    assert_as_looped(body, tuple(each.detach().numpy() for each in listed(results)), x, members, 1)


@rw.kernel
def attended(x, column: rw.PerColumn, group: rw.PerRow, scale):
    weights = np.exp(scale * x * column)
    return weights / weights.sum() * group, weights.sum()


def test_gradients_of_every_role():
    shapes = (12, 2), (12,), (5,), ()
    inputs = [torch.tensor(RNG.normal(size=shape), requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda *each: attended(*each, dim=0, offsets=OFFSETS), inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda *each: attended(*each, dim=0, offsets=OFFSETS), inputs, fast_mode=True)


@pytest.mark.parametrize("kernel", [rw.softmax, rw.cumsum, rw.median, rw.logsumexp, rw.max, rw.layer_norm])
def test_gradients_are_those_of_a_loop(kernel):
    x = torch.tensor(RNG.normal(size=12), requires_grad=True)
    loop = sum(kernel(x[each == LABELS]).square().sum() for each in (0, 2, 5, 7, 9))
    [gradient] = torch.autograd.grad(kernel(x, by=LABELS).nan_to_num().square().sum(), x)
    torch.testing.assert_close(gradient, torch.autograd.grad(loop, x)[0])


def test_labels_may_change_before_the_backward_pass_but_inputs_may_not():
    x, labels = torch.ones(100_000, requires_grad=True), torch.arange(100_000) % 2
    means, copy = rw.mean(x, by=labels), x * 1
    variances = rw.var(copy, by=labels)
    labels.zero_()
    means[1].backward()
    torch.testing.assert_close(x.grad, torch.arange(100_000) % 2 / 50_000)
    copy.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        variances.sum().backward()


def test_transforms_and_compile():
    x = torch.tensor(RNG.normal(size=(4, 12)))
    expected = torch.cat([x[:, own].softmax(1) for own in members_of(OFFSETS.numpy())], 1)
    torch.testing.assert_close(torch.vmap(lambda row: rw.softmax(row, dim=0, offsets=OFFSETS))(x), expected)
    compiled = torch.compile(lambda x: rw.softmax(x, dim=1, offsets=OFFSETS) * 2, backend="eager")
    torch.testing.assert_close(compiled(x), 2 * expected)


def test_no_groups():
    x = torch.zeros(0, 3, requires_grad=True)
    assert rw.sum(x, dim=0, offsets=[0]).shape == (0, 3)
    assert rw.sum(x, dim=0, offsets=[0, 0]).tolist() == [[0, 0, 0]]
    assert rw.softmax(x, dim=0, offsets=[0, 0]).shape == (0, 3)
