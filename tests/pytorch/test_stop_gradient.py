"""`rw.stop_gradient`, in a body and outside one."""

import numpy as np
import pytest
import torch
from support import cases
from support.gradients import assert_same, gradients, leaf

import rowwise as rw

# Each takes the function that stops a gradient, and a row or a tensor of one row.
BODIES = {
    "a per-row value": lambda stop, x: x * stop((x * x).sum()),
    "other columns": lambda stop, x: (stop(x * x) * x)[1:] * stop(x)[:-1],
    "a computed column": lambda stop, x: (stop(x) * x)[x.argmax()] * x,
    "inside a reduction": lambda stop, x: (stop(x) * x * x).sum() * x,
    "everything": lambda stop, x: stop(x) + 0 * x,
}


@pytest.mark.parametrize("name", BODIES)
def test_first_and_second_derivatives_are_those_of_detach(name):
    def derivatives(function):
        (first,) = torch.autograd.grad((function(x) ** 2).sum(), x, create_graph=True)
        return first, *torch.autograd.grad((first * x).sum(), x)

    x, body = leaf(5), BODIES[name]
    kernel = rw.kernel(lambda row: body(rw.stop_gradient, row))
    assert_same(derivatives(kernel), derivatives(lambda row: body(torch.detach, row)))


def test_a_stopped_weight_and_a_stopped_cache():
    def body(x, weight: rw.PerColumn):
        squares = x.cache(lambda tile, _: rw.stop_gradient(tile) * tile * weight)
        return squares.load(2 - rw.index(x)) * rw.stop_gradient(weight)

    args = leaf(4, 3), leaf(3)
    expected = gradients(lambda x, weight: (x.detach() * x * weight).flip(1) * weight.detach(), *args)
    assert_same(gradients(rw.kernel(body), *args), expected)


def test_it_lets_a_gradient_past_a_monoid_that_has_none():
    x = leaf(2, 5)
    rw.launch(lambda row: row * rw.stop_gradient(row.reduce(cases.Top2())), x).sum().backward()
    top = x.detach().topk(2).values
    assert_same([x.grad], [(top[:, :1] - top[:, 1:]).expand(2, 5)])


def test_a_monoid_may_join_with_a_formula_that_has_a_model():
    class LogAdd(rw.ReduceOp):
        def identity(self, dtype):
            return (-np.inf,)

        def lift(self, x, index):
            return (x,)

        def join(self, a, b):
            return (np.logaddexp(a[0], b[0]),)

    x = leaf(2, 50)
    total = rw.launch(lambda row: row.reduce(LogAdd())[0], x)
    assert_same([total], [x.logsumexp(1)])
    with pytest.raises(NotImplementedError, match="stop_gradient"):
        total.sum().backward()


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_it_changes_no_generated_code(target):
    def source(stop):
        def body(x, scale):
            return stop(x - stop(x.max())) * stop(scale), stop(x.argmax())

        return rw.kernel(body).explain(np.ones((4, 64), np.float32), 2.0, target=target).source

    assert source(rw.stop_gradient) == source(lambda x: x)


def test_in_a_body_it_takes_containers_and_gives_a_row_of_its_own():
    def body(x):
        held = rw.stop_gradient(x)
        held += 1
        return x * rw.stop_gradient(rw.min_and_max(x)).max + held + rw.stop_gradient([x[0], x[1]])

    x = torch.tensor([1.0, 3.0], requires_grad=True)
    result = rw.launch(body, x)
    assert result.tolist() == body(np.array([1.0, 3.0])).tolist() == [6, 16]
    assert torch.autograd.grad(result.sum(), x)[0].tolist() == [3, 3]


def test_outside_a_body():
    x = leaf(3)
    stopped = rw.stop_gradient({"pair": (x, 2.0)})["pair"]
    assert not stopped[0].requires_grad
    assert (stopped[0].data_ptr(), stopped[1]) == (x.data_ptr(), 2.0)
    assert (rw.stop_gradient([1, 2]) * 2).tolist() == [2, 4]
    with pytest.raises(TypeError, match="object"):
        rw.stop_gradient(None)


def test_under_torch_compile():
    x = leaf(3)
    compiled = torch.compile(lambda x: x * rw.stop_gradient(x), fullgraph=True, backend="eager")
    assert_same(torch.autograd.grad(compiled(x).sum(), x), [x.detach()])


def test_on_a_jax_array():
    jax = pytest.importorskip("jax")
    assert jax.grad(lambda x: x * rw.stop_gradient(x))(3.0) == 3
