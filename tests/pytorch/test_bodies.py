"""PyTorch inside a body: its spellings, its random numbers, and tensors and modules that the body captures."""

import types

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import rowwise as rw

X = torch.arange(1.0, 9.0).reshape(2, 4)
GENERATOR = torch.Generator()


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda r: r.clamp(0), "np.clip"),
        (lambda r: r.clamp_(0), "np.clip"),
        (lambda r: r.float(), r"astype\(np.float32\)"),
        (lambda r: r.to(torch.float16), "astype"),
        (lambda r: r.pow(2), r"a \*\* b"),
        (lambda r: r.exp(), "np.exp"),
        (lambda r: r.sum().rsqrt(), "rw.rsqrt"),
        (lambda r: r / r.size(0), r"len\(x\)"),
        (lambda r: torch.exp(r), "np.exp"),
        (lambda r: torch.var(r), "ddof=1"),
        (lambda r: torch.cat([r, r]), "np.concatenate"),
        (lambda r: torch.special.erf(r), "rw.erf"),
        (lambda r: torch.lgamma(r), "outside the body"),
        (lambda r: F.silu(r), "rw.sigmoid"),
        (lambda r: F.softmax(r, dim=-1), "rw.softmax"),
        (lambda r: torch.nn.ReLU()(r), "np.maximum"),
        (lambda r: r.sum(dim=-1), "dim=.*leave it out"),
        (lambda r: r.mean(-1, keepdim=True), "keepdims="),
        (lambda r: r.var(unbiased=True), "ddof=1"),
        (lambda r: np.sum(r, dim=-1), "dim=.*leave it out"),
        (lambda r: r + torch.randn(4), "random numbers"),
        (lambda r: r * F.dropout(X[0], 1e-9), "random numbers"),
        (lambda r: r + torch.rand(4, generator=GENERATOR), "random numbers"),
    ],
)
def test_what_is_refused(body, advice):
    with pytest.raises(rw.TraceError, match=advice) as raised:
        rw.launch(body, X)
    assert f"{__file__}:{body.__code__.co_firstlineno}" in str(raised.value)


def test_a_generator_that_is_seeded_inside():
    def noise():
        return torch.rand(4, generator=torch.Generator().manual_seed(0))

    assert_close(rw.launch(lambda r: r + noise(), X), X + noise())


def test_a_captured_tensor_on_either_side_of_an_operator():
    w = X[0] + 1

    def body(r):
        return w + r, w - r, w * r, w / r, w // r, w % r, w**r, w < r, w == r, r * w

    assert_close(rw.launch(body, X), body(X))


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.gain = torch.nn.Parameter(torch.ones(4)), 2

    def forward(self, r):
        return r * self.weight * (self.gain if self.training else 1)


@pytest.mark.parametrize("way", ["closure", "module", "method", "argument", "sequential"])
def test_a_captured_parameter(way):
    module = Scale()
    call = {
        "closure": rw.kernel(lambda r: module.weight * r * (module.gain if module.training else 1)),
        "module": rw.kernel(lambda r, inner=module: inner(r)),
        "method": rw.kernel(module.forward),
        "argument": lambda x: rw.launch(lambda r, inner: inner(r), x, module),
        "sequential": rw.kernel(lambda r, inner=torch.nn.Sequential(module): inner(r)),  # noqa: B008
    }[way]
    for change in (
        lambda: None,
        lambda: module.weight.add_(1),
        lambda: module.weight.data.mul_(2),
        lambda: setattr(module, "weight", torch.nn.Parameter(X[1].clone())),
        module.eval,
    ):
        with torch.no_grad():
            change()
            assert_close(call(X), module(X))
    with pytest.raises(rw.TraceError, match=r"requires grad.*Pass it as an argument"):
        call(X)
    module.requires_grad_(False)
    assert_close(call(X), module(X))


def test_training_does_not_trace_a_method_again():
    traces = []

    class Layer(Scale):
        def body(self, r, weight: rw.PerColumn):
            traces.append(None)
            return r * weight * self.gain

        def forward(self, x):
            return rw.launch(self.body, x, self.weight)

    layer = Layer()
    for layer.gain in (2, 2, 2, 5):
        layer.zero_grad()
        layer(X).sum().backward()
        assert_close(layer.weight.grad, X.sum(0) * layer.gain)
        layer.weight.data -= layer.weight.grad
    assert len(traces) == 2


def test_the_gradient_passes_straight_through_a_rounding():
    x = torch.tensor([1 + 2**-8 + 2**-40, 0.1, 0, 1e300], dtype=torch.float64, requires_grad=True)
    rw.launch(lambda r: r.astype("bfloat16"), x).sum().backward()
    assert x.grad.tolist() == [1] * 4


@pytest.mark.parametrize("way", ["kernel", "launch", "object", "function", "tensor"])
def test_a_compiled_graph_sees_a_change(way):
    if way in ("object", "tensor") and torch.__version__ < "2.12":
        pytest.skip("a documented limit of PyTorch 2.11")
    config = types.SimpleNamespace(scale=2.0, weights=np.ones(4, np.float32), tensor=torch.ones(4, requires_grad=True))

    def body(r):
        return r * config.scale * config.weights

    kernel, taking = rw.kernel(body), rw.kernel(lambda r, c: r * c.scale * c.weights)
    applying, capturing = rw.kernel(lambda r, f: f(r)), rw.kernel(lambda r: body(r) * config.tensor)

    def without_grad(x):
        with torch.no_grad():
            return capturing(x)

    model = {
        "kernel": lambda x: kernel(x),
        "launch": lambda x: rw.launch(body, x),
        "object": lambda x: taking(x, config),
        "function": lambda x: applying(x, body),
        "tensor": lambda x: without_grad(x),
    }[way]
    torch.compiler.reset()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model, fullgraph=True, backend=counter)
    for scale, config.weights[1] in (2, 1), (2, 1), (5, 1), (5, 3), (5, 3):
        config.scale = scale + 0.5
        assert_close(compiled(X), X * config.scale * torch.tensor(config.weights))
    assert counter.frame_count == 3


def test_a_captured_gradient():
    w = torch.ones(4, requires_grad=True)
    w.grad, held = torch.ones(4), [w]
    kernels = rw.kernel(lambda r: r * w.grad), rw.kernel(lambda r: sum(r * each.grad for each in held))
    for _ in range(2):
        w.grad += 1
        assert_close([kernel(X) for kernel in kernels], [X * w.grad] * 2)


def test_a_handler_does_not_hide_that_pytorch_wants_a_real_array():
    def body(r):
        try:
            return torch.from_numpy(r).sum().item()
        except Exception:
            return np.nan

    with pytest.raises(rw.TraceError, match="from_numpy cannot take traced values"):
        rw.launch(body, X)
