"""Kernels inside torch.compile. `fullgraph=True` makes any graph break an error."""

import shutil

import numpy as np
import pytest
import torch
from support import workloads
from support.gradients import assert_same, gradients, leaf
from torch._dynamo.testing import CompileCounterWithBackend

import rowwise as rw

SCALE = 2.0
TOTAL = rw.ReduceSum()


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.compiler.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


@rw.kernel
def gated(x, weight: rw.PerColumn, gain=1.0, power=1, activation=np.tanh):
    y = activation(x * weight) ** power * gain * SCALE
    return y / np.sum(np.abs(y)), np.argmax(x), np.max(y)


token_stats = rw.kernel(workloads.token_stats)


def with_inner_body(x, w, i):
    def body(row, weight: rw.PerColumn, label: rw.PerRow = None, gain=2.0):
        return row * weight * row[label] * gain

    return rw.launch(body, x.T, w, i, axis=0)


CALLS = {
    "inner body": with_inner_body,
    "built-ins": lambda x, w, i: rw.cross_entropy(rw.layer_norm(x.sin(), w, w, eps=1e-3) * 2, i).mean(),
    "kernel": lambda x, w, i: gated(x, w, 0.5, power=2, activation=rw.sigmoid)[::2],
    "dict": lambda x, w, i: token_stats(x * w, i)["entropy"],
    "named tuple": lambda x, w, i: rw.min_and_max(x * w, axis=(0,), keepdims=True).max,
    "dim": lambda x, w, i: rw.sum(rw.softmax(x, dim=0) * w, dim=[1], keepdim=True),
    "monoid": lambda x, w, i: rw.launch(lambda row, w, op: (row * w).reduce(op), x, w, TOTAL),
    "launch": lambda x, w, i: rw.launch[1](workloads.cosine, x, w),
    "lambda": lambda x, w, i: rw.launch(lambda row, w: row - np.mean(row * w), x, w),
    "dtype": lambda x, w, i: rw.rms_norm_quantize(x, w, np.int8)[1],
    "other columns": lambda x, w, i: rw.rms_norm_rope(x, w, x.cos(), w.sin()),
}


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(name):
    args, function = (leaf(5, 8), leaf(8), torch.randint(8, (5,))), compiled(CALLS[name])
    torch.testing.assert_close(function(*args), CALLS[name](*args))
    assert_same(gradients(function, *args), gradients(CALLS[name], *args))
    with torch.no_grad():
        torch.testing.assert_close(function(*args), CALLS[name](*args))


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_inductor_gets_the_strides_that_it_was_promised():
    def model(x, weight):
        return rw.softmax(rw.rms_norm(x.transpose(0, 1), weight), axis=0)

    args = leaf(3, 5, 8), leaf(8)
    assert_same(gradients(compiled(model, "inductor"), *args), gradients(model, *args))


def test_one_graph_serves_every_shape_and_float():
    def model(x, weight, eps):
        return rw.layer_norm(x, weight, eps=eps)

    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(model, counter, dynamic=True)
    for rows, length, eps in (3, 8, 0.5), (5, 70, 0.25), (4, 9, 0.125):
        args = leaf(rows, length), leaf(length), eps
        assert_same(gradients(function, *args), gradients(model, *args))
    assert counter.frame_count == 1


def test_what_is_part_of_a_trace_compiles_again():
    def model(x, power, order):
        return gated(x, x[0], power=power)[0] * rw.normalize(x, order), rw.launch(lambda row: row[len(row) // 2 :], x)

    function = compiled(model, dynamic=True)
    for length, power, order in (8, 2, 1.5), (6, 2, 1.5), (6, 3, 1.5), (6, 3, 2.5):
        x = torch.randn(3, length)
        torch.testing.assert_close(function(x, power, order), model(x, power, order))


def test_another_kernel_or_a_rebound_variable_compiles_again(monkeypatch):
    def times(factor):
        return lambda row: row * factor

    x, call, launch = torch.randn(2, 3), compiled(lambda kernel, x: kernel(x)), compiled(rw.launch.__call__)
    inline = compiled(lambda x, factor: rw.launch(lambda row: row * SCALE * factor, x))
    scaled = rw.kernel(lambda row: row * SCALE)
    for factor in 3.0, 4.0:
        torch.testing.assert_close(call(rw.kernel(times(factor)), x), x * factor)
        torch.testing.assert_close(launch(times(factor), x), x * factor)
        monkeypatch.setitem(globals(), "SCALE", factor)
        torch.testing.assert_close(call(scaled, x), x * factor)
        torch.testing.assert_close(inline(x, 5), x * factor * 5)


def test_out():
    x, out = torch.randn(3, 4), torch.empty(3, 4, dtype=torch.float64)
    assert compiled(lambda x, out: rw.softmax(x, out=out))(x, out) is out
    torch.testing.assert_close(out.float(), x.softmax(-1))


def test_a_compiled_graph_still_checks_shapes_and_indices():
    norm = compiled(lambda x, weight: rw.rms_norm(x, weight), dynamic=True)
    norm(torch.randn(3, 8), torch.randn(1, 8)[0, :].clone())
    with pytest.raises(Exception, match="must be shaped like the reduced axes"):
        norm(torch.randn(3, 8), torch.randn(5))
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(lambda x, labels: rw.cross_entropy(x, labels))(torch.randn(2, 3), torch.tensor([0, 3]))


def test_numpy_arrays_run_outside_the_graph():
    x = np.random.default_rng(0).random((3, 4))
    np.testing.assert_array_equal(torch.compile(lambda x: rw.softmax(x), backend="eager")(x), rw.softmax(x))


class Norm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(8))

    def forward(self, x):
        return rw.rms_norm(x, self.weight)


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    model, x = Norm(), torch.randn(3, 8)
    exported = torch.export.export(model, (torch.randn(3, 8),), strict=strict).module()
    torch.testing.assert_close(exported(x), model(x))


@pytest.mark.filterwarnings("ignore")
def test_jit_trace_does_not_take_the_result_for_a_constant():
    with torch.no_grad(), pytest.raises(NotImplementedError, match=r"use torch\.compile"):
        torch.jit.trace(Norm(), torch.randn(3, 8))
