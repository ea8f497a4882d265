"""torch.func's transforms and autograd's batched gradients, against loops over plain calls."""

from functools import partial

import numpy as np
import pytest
import torch
from support.cases import CASES
from support.gradients import as_leaves, assert_same, gradients, leaf
from support.oracle import leaves
from torch.autograd.functional import hessian, jacobian
from torch.func import grad, jacrev, vjp, vmap
from torch.nn import functional

import rowwise as rw
from rowwise.calls import backward


@rw.kernel
def every_role(x, other, column: rw.PerColumn, row: rw.PerRow, scale):
    y = np.tanh(x * column + other) * scale
    return y - np.mean(y) * row, np.sum(y * y) + scale


def every_role_by_pytorch(x, other, column, row, scale):
    y = torch.tanh(x * column + other) * scale
    return y - y.mean(-1, keepdim=True) * row[..., None], (y * y).sum(-1) + scale


SHAPES = [(2, 3, 4), (3, 1), (4,), (3,), ()]


def random(*shape):
    return torch.randn(shape, dtype=torch.float64)


def loss_of(function):
    return lambda *args: sum(each.sin().sum() for each in leaves(function(*args)))


@pytest.mark.parametrize("batched", [{0}, {1}, {2}, {3}, {4}, {0, 1, 2, 3, 4}], ids=str)
def test_vmap_over_each_role_with_gradients_inside_and_outside(batched):
    args = [leaf(*shape, *[5] * (place in batched)) for place, shape in enumerate(SHAPES)]
    over = partial(vmap, in_dims=tuple(-1 if place in batched else None for place in range(5)))
    mine, theirs = over(every_role), over(every_role_by_pytorch)
    assert_same(mine(*args), theirs(*args))
    assert_same(gradients(mine, *args), gradients(theirs, *args))
    assert_same(*(over(grad(loss_of(f), (0, 1, 2, 3, 4)))(*args) for f in (every_role, every_role_by_pytorch)))


TRANSFORMS = {
    "vjp": lambda f: lambda *args: vjp(f, *args)[1](tuple(each.cos() for each in f(*args))),
    "jacrev": lambda f: jacrev(f, (0, 1, 2, 3, 4)),
    "jacrev in chunks": lambda f: jacrev(f, 2, chunk_size=4),
    "grad of grad": lambda f: grad(loss_of(grad(loss_of(f), (0, 2))), (0, 3, 4)),
    "jacrev of jacrev": lambda f: jacrev(jacrev(loss_of(f), 2), (2, 4)),
    "grad of vmap": lambda f: grad(loss_of(vmap(f, (0, None, None, None, None))), (0, 2, 4)),
    "vmap of vmap": lambda f: (
        lambda x, other, column, row, scale: vmap(vmap(f, (None, None, 0, None, None)), (None, None, None, None, 0))(
            x, other, x[0], row, column
        )
    ),
    "backward of grad": lambda f: partial(gradients, grad(loss_of(f), (0, 1, 2, 3, 4))),
    "batched backward": lambda f: lambda *args: jacobian(f, args, vectorize=True),
    "batched hessian": lambda f: lambda *args: hessian(loss_of(f), args, vectorize=True),
    "functionalize": lambda f: lambda *args: torch.func.functionalize(f)(*(each.detach() for each in args)),
}


def flat(nested):
    return [tensor for each in nested for tensor in flat(each)] if isinstance(nested, tuple | list) else [nested]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_gives_what_it_does_of_pytorchs_operators(name):
    args = [leaf(*shape) for shape in SHAPES]
    assert_same(*(flat(TRANSFORMS[name](f)(*args)) for f in (every_role, every_role_by_pytorch)), 1e-10)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_vmap_of_every_case_is_a_loop(case):
    args = as_leaves(case.inputs((2, 6), -1)[0])
    batches = [
        torch.stack([each, each.flip(-1) if each.ndim else each]) if torch.is_tensor(each) else each for each in args
    ]
    dims = tuple(0 if torch.is_tensor(each) else None for each in args)
    kernel = partial(case.kernel, axis=-1, **case.options)
    found = leaves(vmap(kernel, dims)(*batches))
    for member in range(2):
        expected = leaves(kernel(*(each[member] if torch.is_tensor(each) else each for each in batches)))
        torch.testing.assert_close(
            [each[member].double() for each in found], [each.double() for each in expected], equal_nan=True
        )


def test_a_vectorized_jacobian():
    assert jacobian(rw.softmax, torch.zeros(2), vectorize=True).tolist() == [[0.25, -0.25], [-0.25, 0.25]]


@pytest.mark.parametrize(("axis", "keepdims"), [(0, False), (1, True), ((0, 2), False), (None, True)], ids=str)
def test_axes_count_within_a_member_of_the_batch(axis, keepdims):
    x = random(2, 3, 4, 5)
    mine, theirs = (
        partial(rw.std, axis=axis, keepdims=keepdims),
        partial(torch.std, dim=axis, keepdim=keepdims, correction=0),
    )
    for transform in vmap, lambda f: vmap(jacrev(f), 2):
        assert_same([transform(mine)(x)], [transform(theirs)(x)])


def test_a_batch_of_numbers_and_an_empty_batch():
    assert vmap(rw.sum)(torch.arange(3.0)).tolist() == [0, 1, 2]
    assert vmap(rw.softmax)(torch.ones(0, 4)).shape == (0, 4)


def test_bodies_that_read_other_columns(monkeypatch):
    monkeypatch.setattr(backward, "SMALLEST_BLOCK", 1)

    @rw.kernel
    def moved(x, weight: rw.PerColumn, order):
        return np.roll(x * weight, 1)[:3] * np.arange(3), x[order] * weight[order]

    def expected(x, weight, order):
        return (x * weight).roll(1, -1)[..., :3] * torch.arange(3), x.gather(-1, order) * weight[order]

    args = random(3, 5), random(2, 5), torch.randint(5, (3, 5))
    assert_same(*(flat(vmap(jacrev(f, (0, 1)), (None, 0, None))(*args)) for f in (moved, expected)))


def test_per_sample_gradients_of_a_module():
    class Head(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.linear = torch.nn.Parameter(torch.rand(8)), torch.nn.Linear(8, 5)

        def forward(self, x, label):
            return rw.cross_entropy(self.linear(rw.rms_norm(x, self.gain)), label)

    model, x, labels = Head(), torch.randn(4, 8), torch.tensor([1, -100, 4, 0])
    loss = grad(lambda parameters, *args: torch.func.functional_call(model, parameters, args))
    found = vmap(loss, (None, 0, 0))(dict(model.named_parameters()), x, labels)
    for sample in range(4):
        expected = torch.autograd.grad(model(x[sample], labels[sample]), [*model.parameters()])
        assert_same([each[sample] for each in found.values()], expected, 1e-5)


def test_a_call_on_tensors_that_the_transform_does_not_touch():
    x, weight, half = random(4), leaf(4), torch.ones(4, dtype=torch.bfloat16)
    found = grad(lambda x: (x * rw.softmax(weight) * rw.sum(half)).sum())(x)
    assert_same(gradients(lambda _: found, weight), gradients(lambda weight: weight.softmax(0) * 4, weight))


def test_a_dict_integers_and_other_arrays_pass_through_vmap():
    x, weight = random(3, 2, 4), np.arange(4.0)
    found = vmap(rw.kernel(lambda x, weight: {"at": np.argmax(x * weight)}), (0, None))(x, weight)
    assert torch.equal(found["at"], (x * torch.tensor(weight)).argmax(-1))


def test_transforms_inside_torch_compile():
    torch.compiler.reset()
    x, weight = random(3, 4), random(4)
    mine, theirs = (
        vmap(grad(loss_of(norm), 1), (0, None))
        for norm in (lambda x, w: rw.layer_norm(x, w), lambda x, w: functional.layer_norm(x, [4], w))
    )
    assert_same([torch.compile(mine, fullgraph=True, backend="aot_eager")(x, weight)], [theirs(x, weight)])


def test_forward_mode_is_refused():
    x = torch.randn(2, 3)
    for transform in torch.func.jacfwd(rw.softmax), torch.func.hessian(rw.logsumexp):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            transform(x)
    result = rw.softmax(x.requires_grad_())
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x.detach(), x.detach())
        for call in lambda: rw.softmax(dual), lambda: result.backward(dual):
            with pytest.raises(NotImplementedError, match="forward-mode"):
                call()
