"""What else PyTorch does around a call: freeing storage, autocast, graphs, the profiler, and its own spellings."""

import inspect
import warnings

import numpy as np
import pytest
import torch
from support.gradients import assert_same, gradients, leaf
from support.processes import isolated
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import rowwise as rw
from rowwise.interop.torch.dtypes import FLOAT32_UNDER_AUTOCAST


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_storage_of_an_argument_can_still_be_freed(dtype):
    x, weight, seed, out = (torch.ones(shape, dtype=dtype) for shape in [(2, 4), 4, (2, 4), (2, 4)])
    rw.rms_norm.explain(x, weight)
    rw.rms_norm(x, weight, out=out)
    rw.rms_norm(x, weight.requires_grad_()).backward(seed)
    for tensor in x, weight, seed, out:
        assert tensor.untyped_storage().resize_(0).nbytes() == 0


def test_freed_storage_is_refused_and_read_afresh_once_it_is_back():
    x, whole = torch.ones(2, 4), torch.ones(8)
    weight = whole[4:].requires_grad_()
    result = rw.rms_norm(x, weight, 0.0)
    whole.untyped_storage().resize_(0)
    for call in lambda: rw.rms_norm(x, weight.detach()), lambda: result.sum().backward(retain_graph=True):
        with pytest.raises(ValueError, match="no memory of its own"):
            call()
    whole.untyped_storage().resize_(32)
    whole.data.fill_(3)
    assert rw.rms_norm(x, weight, 0.0).tolist() == [[3] * 4] * 2


@pytest.mark.parametrize("requires_grad", [False, True])
def test_the_loss_is_float32_under_autocast(requires_grad):
    logits, labels = torch.zeros(1, 50257, dtype=torch.bfloat16, requires_grad=requires_grad), torch.tensor([3])
    for _ in range(2):
        with torch.autocast("cpu"):
            loss = rw.cross_entropy(logits, labels)
        assert (loss.dtype, loss.item()) == (torch.float32, pytest.approx(np.log(50257), rel=1e-6))
        assert rw.cross_entropy(logits, labels).item() == 10.8125


COUNTERPARTS = {
    "cross_entropy": lambda x: functional.cross_entropy(x, torch.tensor([0, 1]), reduction="none"),
    "layer_norm": lambda x: functional.layer_norm(x, [5]),
    "rms_norm": lambda x: functional.rms_norm(x, [5], eps=1e-6),
    "normalize": lambda x: functional.normalize(x, dim=-1),
    "vector_norm": lambda x: torch.linalg.vector_norm(x, dim=-1),
    "var": lambda x: x.var(-1, correction=0),
    "max": lambda x: x.amax(-1),
} | {
    name: lambda x, name=name: getattr(x, name)(-1)
    for name in ["softmax", "log_softmax", "logsumexp", "sum", "prod", "mean", "nansum", "cumsum", "cumprod"]
}


def ours(name):
    labels = [torch.tensor([0, 1])] if name == "cross_entropy" else []
    return lambda x: getattr(rw, name)(x, *labels, dim=-1)


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_autocast_follows_pytorchs_policy_on_the_cpu(name):
    x = leaf(2, 5, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        found, expected = ours(name)(x), COUNTERPARTS[name](x)
        slopes = [gradients(f, x)[0] for f in (ours(name), COUNTERPARTS[name])]
    assert (found.dtype, slopes[0].dtype) == (expected.dtype, torch.bfloat16)
    assert_same([found], [expected], 1e-6 if found.dtype is torch.float32 else 0.02)
    assert_same(slopes[:1], slopes[1:], 0.03)


def test_the_policy_for_cuda_is_pytorchs_and_leaves_out_every_rounding(monkeypatch):

    operators = {"cross_entropy": "nll_loss", "normalize": "linalg_vector_norm", "vector_norm": "linalg_vector_norm"}
    operators |= {"max": "amax", "softmax": "softmax.int", "log_softmax": "log_softmax.int"}
    has_policy = torch._C._dispatch_has_kernel_for_dispatch_key
    widened = {name for name in COUNTERPARTS if has_policy(f"aten::{operators.get(name, name)}", "AutocastCUDA")}
    assert FLOAT32_UNDER_AUTOCAST["cuda"] - {"rms_norm"} == widened - {"rms_norm"}  # Older PyTorch has none for that.

    monkeypatch.setitem(FLOAT32_UNDER_AUTOCAST, "cpu", FLOAT32_UNDER_AUTOCAST["cuda"])
    x = torch.randn(2, 5).half()
    for name in FLOAT32_UNDER_AUTOCAST["cuda"]:
        with torch.autocast("cpu"):
            found = ours(name)(x)
        torch.testing.assert_close(found, COUNTERPARTS[name](x.float()))


def test_what_autocast_leaves_alone():
    def prod(row):
        return np.prod(row)

    x = torch.ones(2, 3, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        assert (
            rw.launch(prod, x).dtype
            == rw.prod(x, dtype=x.dtype).dtype
            == rw.prod(x, out=x[0, 0].clone()).dtype
            == x.dtype
        )
        assert rw.prod(x.double()).dtype == torch.float64


def test_autocast_under_vmap_and_in_a_graph():
    torch.compiler.reset()
    x, labels = torch.randn(3, 9).bfloat16(), torch.tensor([0, 1, 2])
    compiled = torch.compile(lambda x, labels: rw.cross_entropy(x, labels), fullgraph=True, backend="aot_eager")
    with torch.autocast("cpu"):
        for loss in torch.vmap(rw.cross_entropy), compiled:
            torch.testing.assert_close(loss(x, labels), functional.cross_entropy(x, labels, reduction="none"))


@pytest.mark.parametrize(
    "options", [{}, {"pre_dispatch": True}, {"tracing_mode": "fake"}, {"tracing_mode": "symbolic"}], ids=str
)
def test_make_fx_records_the_call_and_not_its_answer(options):
    a, b = torch.randn(2, 3), leaf(2, 3, dtype=torch.float32)
    rw.softmax(a)
    graph = make_fx(lambda x: rw.softmax(x) * 2, **options)(a)
    torch.testing.assert_close(graph(b), b.softmax(-1) * 2)
    assert_same(gradients(graph, b), gradients(lambda x: x.softmax(-1) * 2, b), 1e-5)


def test_make_fx_records_backward_passes():
    def by_autograd(x, weight):
        return torch.autograd.grad(rw.layer_norm(x, weight).sin().sum(), (x, weight))

    by_transform = torch.func.grad(lambda x, weight: rw.layer_norm(x, weight).sin().sum(), (0, 1))
    args = leaf(2, 5), leaf(5)
    for function in by_autograd, lambda x, weight: by_transform(x, weight):
        assert_same(make_fx(function)(leaf(2, 5), leaf(5))(*args), by_autograd(*args))
    result, seed = rw.layer_norm(*args), torch.randn(2, 5).double()

    def backward_alone(seed):
        return torch.autograd.grad(result, args, seed, retain_graph=True)

    assert_same(make_fx(backward_alone)(seed * 0)(seed), backward_alone(seed))


class Masked(torch.nn.Module):
    def forward(self, z, labels, weight, mask):
        loss = rw.cross_entropy(rw.rms_norm(z[mask], weight), labels[mask]).sum()
        return (
            loss + rw.logsumexp(z[mask], dim=0, b=z[mask] ** 2).sum() + rw.softmax(z.T[:, mask])[:, :1].square().sum()
        )


@pytest.mark.parametrize("how", ["compile", "export"])
def test_shapes_that_depend_on_data(how):
    torch.compiler.reset()
    args, masks = (leaf(4, 6), torch.tensor([1, 5, 0, 2]), leaf(6)), torch.tensor([[1, 0, 1, 1], [0, 1, 0, 0]]).bool()
    if how == "compile":
        graph = torch.compile(Masked(), fullgraph=True, backend="aot_eager")
    else:
        graph = torch.export.export(Masked(), (*args, masks[0])).module()
    for mask in masks:
        assert_same([graph(*args, mask)], [Masked()(*args, mask)])
        assert_same(gradients(graph, *args, mask), gradients(Masked(), *args, mask))


def test_a_body_that_needs_a_length_which_depends_on_data_is_refused():
    halves = rw.kernel(lambda row: row[: len(row) // 2].sum())
    with pytest.raises(rw.TraceError, match="depends on data"):
        make_fx(lambda x: halves(x[x > 0]), tracing_mode="symbolic")(torch.ones(6))


@pytest.mark.parametrize("name", ["labels", "weight", "default"])
def test_a_numpy_argument_may_be_overwritten_before_backward(name):
    arrays = {"labels": np.array([0, 1]), "weight": np.arange(3.0), "default": np.ones(3)}

    @rw.kernel
    def loss(x, labels: rw.PerRow, weight, offset=arrays["default"]):
        return rw.cross_entropy(x * weight * offset, labels)

    x = leaf(2, 3)
    for _ in range(2):
        labels, weight, offset = map(torch.tensor, arrays.values())
        expected = torch.autograd.grad(functional.cross_entropy(x * weight * offset, labels, reduction="sum"), x)
        result = loss(x, arrays["labels"], np.broadcast_to(arrays["weight"], (2, 3)))
        arrays[name][0] += 1
        assert_same(torch.autograd.grad(result.sum(), x), expected)


def test_the_profiler_shows_a_kernels_own_name():
    @rw.kernel
    def centred(row):
        return row - row.mean()

    x = leaf(2, 3)
    graph = make_fx(lambda x: rw.softmax(x))(x.detach())
    with torch.profiler.profile() as profile:
        centred(x).sum().backward()
        rw.sum(x.detach())
        graph(x.detach())
    names = {event.name for event in profile.events()}
    assert names >= {"rowwise::centred", "rowwise::centred backward", "rowwise::sum", "rowwise::softmax"}


@pytest.mark.parametrize("dim", [0, -1, (0, 2), [1, 2], None, ()], ids=str)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_dim_and_keepdim(dim, requires_grad):
    x = torch.randn(2, 3, 4, requires_grad=requires_grad)
    for total in rw.sum, rw.kernel(lambda row: row.sum()):
        torch.testing.assert_close(total(x, dim=dim), x.sum(dim=dim))
        torch.testing.assert_close(total(x, dim=dim, keepdim=True), x.sum(dim=dim, keepdim=True))


def test_dim_goes_to_a_body_that_takes_it():
    x = torch.ones(2, 3)
    assert rw.launch(lambda row, dim, keepdim=0: row.sum() + dim + keepdim, x, dim=5, keepdim=1).tolist() == [9, 9]
    assert rw.launch(lambda row, **named: row.sum() + len(named), x, dim=0, keepdim=True).tolist() == [5, 5]
    assert rw.softmax.explain(x, dim=0).axis == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: rw.sum(x, 0, dim=1), "dim= or axis=, not both"),
        (lambda x: rw.sum(x, keepdim=True, keepdims=True), "keepdim= or keepdims=, not both"),
        (lambda x: rw.softmax(x, keepdim=True), "not a reduction"),
        (lambda x: rw.sum(x.numpy(), keepdim=True), "use keepdims="),
    ],
)
def test_misuses_of_dim_and_keepdim(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(torch.ones(2, 3))


@pytest.mark.parametrize(
    "body",
    [
        lambda x, s: x / np.sqrt(2),
        lambda x, s: x.sum() / np.sqrt(len(x)),
        lambda x, s: x.sum() / np.count_nonzero(x),
        lambda x, s: x * np.linspace(0, 1, len(x)),
        lambda x, s: x * s,
    ],
)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_accidental_float64_result_warns_once_with_its_line(body, requires_grad):
    kernel, scale = rw.kernel(lambda x, s, tag=requires_grad: body(x, s)), np.float64(2)
    kernel(np.ones((2, 3), np.float32), scale)
    with pytest.warns(
        RuntimeWarning, match=rf"test_neighbours.py:{inspect.getsourcelines(body)[1]}: .*float64"
    ) as seen:
        results = [kernel(torch.ones(2, size, requires_grad=requires_grad), scale) for size in (3, 3, 4)]
    assert [each.filename for each in seen] == [__file__]
    assert {each.dtype for each in results} == {torch.float64}


@pytest.mark.parametrize(
    "call",
    [
        lambda x: rw.sum(x, dtype=torch.float64),
        lambda x: rw.mean(x.int()),
        lambda x: rw.launch(lambda row: row.astype(np.float64) - row.mean(), x),
        lambda x: rw.launch(lambda row: row.sum(dtype=np.float64) / row.max(), x),
        lambda x: rw.launch(lambda row: np.multiply(row, 2, dtype=np.float64), x),
        lambda x: rw.launch(lambda row, other: row * other, x, x.double()),
    ],
)
def test_a_float64_result_that_was_asked_for_does_not_warn(call):
    with warnings.catch_warnings(action="error"):
        assert call(torch.ones(2, 3)).dtype == torch.float64


def _call_without_private_names():
    import sys

    for name in [name for name in sys.modules if name.startswith(("torch._subclasses", "torch.fx.experimental"))]:
        sys.modules[name] = None
    for holder, name in [
        (torch._C, "_are_functorch_transforms_active"),
        (torch._C, "_functorch"),
        (torch.autograd.profiler, "_is_profiler_enabled"),
        (torch, "_subclasses"),
        (torch, "_check"),
    ]:
        delattr(holder, name)
    x = torch.randn(2, 3)
    assert torch.allclose(rw.softmax(x), x.softmax(-1))
    assert torch.allclose(rw.sum(x.bfloat16(), dim=1, out=torch.empty(2)), x.bfloat16().float().sum(1))


def test_a_plain_call_needs_no_private_name_of_pytorchs():
    isolated(_call_without_private_names)
