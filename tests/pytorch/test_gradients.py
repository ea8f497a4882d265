"""Gradients against PyTorch's own, on every tier, and in the cases where it is easy to get NaN."""

import tracemalloc

import numpy as np
import pytest
import torch
from support import cases, workloads
from support.gradients import COUNTERPARTS, assert_same, check_against_pytorch, gradients, leaf
from support.tiers import GEOMETRIES, threads
from torch.nn import functional

import rowwise as rw
from rowwise.compiler.gradient import gradient_of
from rowwise.compiler.schedule import schedule_of
from rowwise.cpu import target
from rowwise.cpu.codegen.lower import lower
from rowwise.cpu.runtime.fusion import fusion_of
from rowwise.shipped.steps import builtin_steps


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
@pytest.mark.parametrize("name", COUNTERPARTS)
def test_float32_on_every_tier(name, geometry):
    with threads(2):
        check_against_pytorch(name, geometry.shape, geometry.axis)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", ["layer_norm", "cross_entropy"])
def test_a_narrow_gradient_is_rounded_once(name, dtype):
    check_against_pytorch(name, (300, 70), 1, dtype, tolerance=torch.finfo(dtype).eps / 1.9)


def test_a_float32_weight_of_a_bfloat16_row_gets_a_float32_gradient():
    x, weight = leaf(64, 40, dtype=torch.bfloat16), leaf(40, dtype=torch.float32)
    _, expected = gradients(lambda x, w: functional.rms_norm(x.double(), [40], w.double(), 1e-6), x, weight)
    assert_same(gradients(rw.rms_norm, x, weight)[1:], [expected], 1e-6)


def test_token_stats():
    def expected(logits, token, temperature):
        logp = (logits / temperature).log_softmax(-1)
        return logp.gather(1, token[:, None])[:, 0], -(logp.exp() * logp).sum(-1)

    args = leaf(5, 50, dtype=torch.float32), torch.randint(50, (5,)), torch.tensor(0.7, requires_grad=True)
    assert_same(gradients(rw.kernel(workloads.token_stats), *args), gradients(expected, *args), 1e-5)


@pytest.mark.parametrize(
    "body",
    [
        lambda z: rw.softmax(z),
        lambda z: rw.logsumexp(z),
        lambda z: z.reduce(rw.OnlineLogSumExp()),
        lambda z: rw.log_softmax(z)[0],
        lambda z: rw.cross_entropy(z, np.argmax(z)),
        lambda z: np.sum(rw.softmax(z) * z, where=z > -np.inf),
    ],
)
def test_masked_logits_get_zero_and_leave_a_temperature_finite(body):
    kernel = rw.kernel(lambda x, temperature: body(x / temperature))
    kept, temperature = leaf(4, 3), torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    masked = functional.pad(kept.detach(), (0, 70), value=-torch.inf).requires_grad_()

    def first_columns(x, temperature):
        result = kernel(x, temperature)
        return result[:, :3] if result.ndim == 2 else result

    of_masked, of_temperature = gradients(first_columns, masked, temperature)
    assert not of_masked[:, 3:].any()
    assert_same([of_masked[:, :3], of_temperature], gradients(kernel, kept, temperature))


def test_rows_that_do_not_count_get_zero_whatever_they_hold():
    x = torch.tensor([[-torch.inf] * 3, [torch.nan, 1, 2]], requires_grad=True)
    assert not gradients(rw.cross_entropy, x, torch.tensor([-100, -100]))[0].any()
    assert not gradients(lambda x: rw.softmax(x).nan_to_num(), x)[0].any()
    assert not gradients(lambda x: rw.logsumexp(x, -1)[0], x)[0].any()


def test_what_where_leaves_out_gets_zero():
    @rw.kernel
    def body(x, weight: rw.PerColumn):
        return np.sum(np.sqrt(x) * weight, where=x > 0), np.where(x > 0, np.log(x) / x, 0)

    x = torch.tensor([[4, 0, -1, torch.nan, -torch.inf], [torch.nan] * 5], requires_grad=True)
    weight = torch.ones(5, requires_grad=True)
    sum(output.sum() for output in body(x, weight)).backward()
    assert x.grad.flatten().tolist() == pytest.approx([1 / 4 + (1 - np.log(4)) / 16] + [0] * 9)
    assert weight.grad.tolist() == [2, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (lambda x: rw.max(x, -1), lambda x: x.amax(-1)),
        (lambda x: rw.ptp(x, -1), lambda x: x.amax(-1) - x.amin(-1)),
        (rw.kernel(lambda x: x.reduce(rw.ArgMax()).value), lambda x: x.max(-1).values),
        (rw.kernel(lambda x: np.maximum(x, 1) + abs(x)), lambda x: torch.maximum(x, x.new_ones(())) + x.abs()),
        (rw.kernel(lambda x: x**1.5), lambda x: x**1.5),
        (lambda x: rw.vector_norm(x, axis=-1), lambda x: x.norm(dim=-1)),
        (lambda x: rw.vector_norm(x, 3, axis=-1), lambda x: x.norm(3, dim=-1)),
        (lambda x: rw.std(x, -1), lambda x: x.std(-1, correction=0)),
        (rw.normalize, lambda x: functional.normalize(x, dim=-1)),
        (rw.layer_norm, lambda x: functional.layer_norm(x, [4])),
        (rw.softmax, lambda x: x.softmax(-1)),
    ],
)
@pytest.mark.parametrize("row", [[0, 0, 0, 0], [3, 3, 3, 3], [2, 1, 2, 0]], ids=str)
def test_ties_and_zeros_follow_pytorch(mine, theirs, row):
    x = torch.tensor([row], dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(gradients(mine, x), gradients(theirs, x))


@pytest.mark.parametrize("value", [1e7 / 3, 0.1])
def test_layer_norm_of_a_constant_row_whose_mean_is_inexact(value):
    x = torch.full((2, 777), value, requires_grad=True)
    assert_same(gradients(rw.layer_norm, x), gradients(lambda x: functional.layer_norm(x.double(), [777]), x), 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_rounding_to_a_narrower_float_passes_the_gradient_through(dtype):
    x = leaf(3, 9, dtype=dtype)
    rounded = rw.kernel(lambda x: (2 * x).astype(np.float16))
    assert_same(gradients(rounded, x), gradients(lambda x: 2 * x, x), 1e-6)


def test_what_has_no_slope_gets_zeros_and_integers_carry_no_gradient():
    x, unused = leaf(2, 3), leaf(3)
    steps, column = rw.launch(lambda x, unused: (np.floor(x), np.argmax(x)), x, unused)
    assert not column.requires_grad
    steps.sum().backward()
    assert (x.grad.tolist(), unused.grad.tolist()) == ([[0] * 3] * 2, [0] * 3)


def test_a_monoid_with_no_derivative_runs_forward_and_raises_backward():
    x = leaf(2, 5)
    margin, total = rw.launch(lambda row: (row.reduce(cases.Top2()), row.sum()), x)
    total.sum().backward(retain_graph=True)
    assert (x.grad == 1).all()
    with pytest.raises(NotImplementedError, match="cannot differentiate this body's own monoid"):
        margin.sum().backward()


def test_a_gradient_is_never_dropped_silently():
    def static(x, weight: rw.Static):
        return x

    with pytest.raises(TypeError, match="'x', is not a tensor"):
        rw.rms_norm(np.ones((2, 3)), leaf(3))
    with pytest.raises(TypeError, match="autograd cannot follow"):
        rw.launch(static, leaf(2, 3), leaf(3))
    with pytest.raises(TypeError, match="autograd cannot follow"):
        rw.rms_norm(torch.ones(2, 2), [leaf(), leaf()])
    with pytest.raises(RuntimeError, match="out= does not support autograd"):
        rw.softmax(leaf(2, 3), out=torch.empty(2, 3))


def test_only_inputs_and_per_row_values_are_saved():
    x, weight, saved = leaf(5, 64), leaf(64), []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each) or each, lambda each: each):
        rw.layer_norm(x, weight)
    assert [each.data_ptr() for each in saved[:2]] == [x.data_ptr(), weight.data_ptr()]
    assert {each.shape for each in saved[2:]} == {(5,)}


@pytest.mark.parametrize("name", ["layer_norm", "rope"])
def test_the_gradient_of_a_weight_takes_no_array_of_the_inputs_size(name):
    x, weight, angles = torch.randn(4096, 1024), leaf(1024, dtype=torch.float32), torch.rand(1024)

    def rope(x, weight):
        h = functional.rms_norm(x, [1024], weight, 1e-6)
        return h * angles + torch.cat([-h[:, 512:], h[:, :512]], 1) * angles

    mine, theirs = {
        "layer_norm": (rw.layer_norm, lambda x, weight: functional.layer_norm(x, [1024], weight)),
        "rope": (lambda x, weight: rw.rms_norm_rope(x, weight, angles, angles), rope),
    }[name]
    result = mine(x, weight)
    tracemalloc.start()
    try:
        found = torch.autograd.grad(result, weight, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert_same(found, torch.autograd.grad(theirs(x, weight), weight, x), 1e-5)


def test_changing_a_saved_input_is_noticed_and_changing_a_result_is_allowed():
    x = leaf(2, 3, dtype=torch.bfloat16)
    assert_same(gradients(lambda x: rw.softmax(x).mul_(2), x), gradients(lambda x: rw.softmax(x) * 2, x))
    hidden = x * 2
    result = rw.softmax(hidden)
    with torch.no_grad():
        rw.softmax(x, out=hidden)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (1, 1), (4,)], ids=str)
def test_degenerate_shapes(shape):
    def expected(x, weight):
        return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt() * weight

    args = leaf(*shape), leaf(shape[-1])
    torch.testing.assert_close(gradients(rw.rms_norm, *args), gradients(expected, *args))


def test_views_arrays_and_a_tensor_passed_twice():
    x, weight = leaf(6, 8), np.linspace(1, 2, 6)

    def expected(x):
        total = 2 * x.T[::2]
        return functional.rms_norm(total, [6], torch.tensor(weight), 1e-3), total

    assert_same(gradients(lambda x: rw.add_rms_norm(*[x.T[::2]] * 2, weight, eps=1e-3), x), gradients(expected, x))


def test_calls_that_differ_in_one_thing_do_not_share_their_passes():
    for shape, weight, axis, eps, trains in [
        ((4, 4), leaf(4), 1, 0.5, True),
        ((4, 4), leaf(4), 1, 0.5, True),
        ((4, 4), leaf(4), 1, 0.25, True),
        ((4, 4), leaf(4), 0, 0.25, True),
        ((4, 4), leaf(4), 0, 0.25, False),
        ((4, 4), leaf(1), 0, 0.25, True),
        ((4, 3), leaf(1), 0, 0.25, True),
    ]:
        x, weight = leaf(*shape), weight.requires_grad_(trains)
        expected = x * ((x * x).mean(axis, keepdim=True) + eps).rsqrt() * weight.unsqueeze(1 - axis)
        found = rw.rms_norm(x, weight, eps, axis=axis)
        assert_same(*(torch.autograd.grad(y, [x, weight][: 1 + trains], x) for y in (found, expected)))


def test_activation_checkpointing():
    from torch.utils.checkpoint import checkpoint

    args = leaf(4, 8), leaf(8)
    recomputed = gradients(lambda *args: checkpoint(rw.layer_norm, *args, use_reentrant=False), *args)
    assert_same(recomputed, gradients(rw.layer_norm, *args), 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "softmax", "log_softmax", "cross_entropy"])
def test_the_usual_training_passes_need_only_steps_that_the_wheel_ships(name, dtype, monkeypatch, shipped_keys):
    used = []

    def spy(program, variant):
        used.extend(lower(program, variant, lambda step: True).fused)
        return fusion_of(program, variant)

    monkeypatch.setattr(target, "fusion_of", spy)
    check_against_pytorch(name, (3, 61, 203), 2, dtype, tolerance=0.01)
    assert used
    assert {step.key for step in used} <= shipped_keys


@pytest.fixture(scope="module")
def shipped_keys():
    return {step.key for step in builtin_steps()}


@pytest.mark.parametrize(
    ("builtin", "arguments", "options", "forward", "backward"),
    [
        (rw.layer_norm, (np.ones(8), np.ones(8)), {}, 3, 2),
        (rw.rms_norm, (np.ones(8),), {}, 2, 2),
        (rw.softmax, (), {}, 3, 2),
        (rw.log_softmax, (), {}, 3, 2),
        (rw.cross_entropy, (np.zeros(2, int),), {}, 2, 1),
        (rw.cross_entropy, (np.zeros(2, int),), {"label_smoothing": 0.1}, 2, 1),
        (rw.var, (), {}, 2, 1),
    ],
)
def test_the_passes_over_a_row_that_training_takes(builtin, arguments, options, forward, backward):
    program = builtin._request((np.ones((2, 8)), *arguments), options).program
    gradient = gradient_of(program, ((0, ()),))
    programs = gradient.forward, gradient.backward((0,)).rows
    assert [len(schedule_of(each, staged=True).phases) for each in programs] == [forward, backward]


@pytest.mark.parametrize("builtin", [rw.mean, rw.var, rw.std, rw.vector_norm, rw.layer_norm, rw.rms_norm, rw.normalize])
def test_a_row_whose_squares_overflow(builtin):
    x = (leaf(2, 400).detach().float() * torch.tensor([[4e18], [1]])).requires_grad_()
    (mine,), (wide,) = (
        gradients(lambda x, to=to: builtin(x.to(to), axis=-1).float(), x) for to in (x.dtype, torch.float64)
    )
    torch.testing.assert_close(mine / wide.abs().amax(1, True), wide / wide.abs().amax(1, True), rtol=0, atol=1e-5)


def test_a_product_that_underflows_or_overflows():
    x = torch.tensor([[1e-25, 1e-25, 2], [1e25, 1e25, 2]], requires_grad=True)
    rw.prod(x, -1).sum().backward()
    torch.testing.assert_close(x.grad, torch.tensor([[2e-25, 2e-25, 0], [2e25, 2e25, torch.inf]]), rtol=1e-6, atol=0)
