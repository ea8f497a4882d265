"""CPU tensors in and out, with no autograd."""

import subprocess
import sys
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
import torch

import rowwise as rw
from rowwise.ir.dtypes import STORAGE_DTYPES


@pytest.mark.parametrize("name", STORAGE_DTYPES)
def test_every_dtype_comes_back_as_itself(name):
    x = torch.tensor([[0, 1, 3], [2, 0, 0]]).to(getattr(torch, name)).T
    result = rw.launch(lambda row: row[::-1], x)
    assert (result.dtype, result.stride()) == (x.dtype, x.stride())
    assert result.double().tolist() == x.double().flip(1).tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn], ids=str)
def test_an_input_is_not_copied(dtype):
    x = torch.ones(2048, 2048, dtype=dtype).T[1:]
    rw.mean(x, -1)
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            means = rw.mean(x, -1)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert max(peak, *(event.cpu_memory_usage for event in profile.events())) < x.nbytes / 4
    assert (means.float() == 1).all()


def test_results_take_the_type_of_the_primary():
    x, weight = torch.randn(3, 4), torch.nn.Parameter(torch.rand(4), requires_grad=False)
    expected = rw.rms_norm(x.numpy(), weight.numpy())
    assert type(rw.rms_norm(x.numpy(), weight)) is np.ndarray
    for result in rw.rms_norm(x, weight), rw.rms_norm(x, weight.numpy()), rw.rms_norm(weight=weight, x=x):
        assert type(result) is torch.Tensor
        np.testing.assert_array_equal(result, expected)
    assert rw.sum(x.bfloat16()).shape == ()


class Pair(NamedTuple):
    top: object
    rest: object


@pytest.mark.parametrize("pack", [Pair, lambda *pair: pair, lambda top, rest: {"top": top, "rest": rest}])
def test_structures_and_out(pack):
    kernel, x = rw.kernel(lambda x: pack(x.max(), x - x.max())), torch.randn(3, 4)
    expected = pack(x.amax(1), x - x.amax(1, keepdim=True))
    assert type(kernel(x)) is type(expected)
    torch.testing.assert_close(kernel(x), expected)
    out = pack(torch.empty(3, dtype=torch.bfloat16), torch.empty(4, 3).T)
    assert kernel(x, out=out) is out
    torch.testing.assert_close(out, pack(x.amax(1).bfloat16(), x - x.amax(1, keepdim=True)))


def test_in_place_and_partly_given_out():
    x = torch.randn(3, 4)
    expected = x.softmax(-1)
    assert rw.softmax(x, out=x) is x
    torch.testing.assert_close(x, expected)
    lowest = torch.empty(3)
    result = rw.min_and_max(x, -1, out=(lowest, None))
    assert result.min is lowest
    torch.testing.assert_close(tuple(result), tuple(x.aminmax(dim=-1)))


def test_no_grad_and_inference_mode():
    x = torch.randn(3, 4, requires_grad=True)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert not rw.softmax(x).requires_grad
            torch.testing.assert_close(rw.softmax(x, out=torch.empty(3, 4)), x.softmax(-1))


def test_a_meta_tensor_gives_shapes():
    q, scale = rw.quantize(torch.empty(5, 7, device="meta"), np.int8)
    assert (q.is_meta, q.shape, q.dtype, scale.shape) == (True, (5, 7), torch.int8, (5,))


def test_explain():
    x = torch.randn(64, 512, requires_grad=True)
    assert rw.softmax.explain(x).source == rw.softmax.explain(x.detach().numpy()).source


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("make", [lambda x: x.to_sparse(), lambda x: x.cfloat(), lambda x: x.to(torch.float8_e5m2)])
def test_tensors_that_are_refused(make, requires_grad):
    with pytest.raises(TypeError, match="dense tensors of bools, integers and real floats"):
        rw.sum(make(torch.ones(2, 2, requires_grad=requires_grad)))


def test_importing_pytorch_first():
    """tests/embedding/test_thread_count.py has the other order."""
    check = "x = torch.randn(600, 999); torch.testing.assert_close(rw.softmax(x), x.softmax(-1))"
    subprocess.run([sys.executable, "-c", f"import torch, rowwise as rw; {check}"], check=True)


@pytest.mark.parametrize("name", ["int8", "float8_e4m3fn"])
def test_a_dtype_may_be_pytorchs_own(name):
    x = torch.linspace(-3, 2, 12).reshape(3, 4)
    quantized, _ = rw.quantize(x, getattr(torch, name))
    assert quantized.dtype == getattr(torch, name)
    assert torch.equal(quantized.float(), rw.quantize(x, name)[0].float())
    assert rw.sum(x, 1, torch.float64).dtype == torch.float64
    with pytest.raises(TypeError, match="complex64"):
        rw.sum(x, 1, torch.complex64)
