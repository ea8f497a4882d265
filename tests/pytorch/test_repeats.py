"""A repeated call on plain tensors takes a short path, which must notice all that the adapter would."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import rowwise as rw
from rowwise import interop


@pytest.fixture
def x():
    x = torch.linspace(-1, 2, 12).reshape(3, 4)
    for each in (x, x.bfloat16()):
        rw.softmax(each), rw.sum(each, dim=1), rw.prod(each, 1), rw.min_and_max(each, 1), rw.sum(each)
    return x


def test_a_repeated_call_is_not_dispatched(x):
    with mock.patch.object(interop, "hand_on", side_effect=AssertionError):
        torch.testing.assert_close(rw.softmax(2 * x), (2 * x).softmax(1))
        torch.testing.assert_close(rw.softmax(x.bfloat16()), x.bfloat16().softmax(1))
        torch.testing.assert_close(rw.sum(x, dim=1), x.sum(1))
        torch.testing.assert_close(rw.sum(x), x.sum())
        torch.testing.assert_close(rw.min_and_max(x, 1).max, x.amax(1))


def test_it_leaves_to_the_adapter_what_pytorch_must_see(x):
    assert rw.softmax(x.clone().requires_grad_()).requires_grad
    torch.testing.assert_close(rw.softmax(x._neg_view()), (-x).softmax(1))
    torch.testing.assert_close(make_fx(lambda a: rw.softmax(a))(x)(-x), (-x).softmax(1))
    torch.testing.assert_close(torch.vmap(rw.softmax)(x[None])[0], x.softmax(1))
    with torch.autocast("cpu"):
        assert rw.prod(x.bfloat16(), 1).dtype == torch.float32
    with pytest.raises(ValueError, match="not both"):
        rw.sum(x, axis=1, dim=1)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory of its own"):
        rw.softmax(x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int8, torch.bool])
@pytest.mark.parametrize(
    "view",
    [
        lambda base: base[1:],
        lambda base: base.permute(2, 0, 1)[::2, 1:],
        lambda base: base[2:3, :, 4:],
        lambda base: base[1, :, 1:2].expand(2, 4, 5),
        lambda base: base[2, 3],
    ],
)
def test_a_repeated_call_reads_any_layout(view, dtype):
    first, second = (view(torch.randint(-2, 2, (3, 4, 7)).to(dtype)) for _ in range(2))
    rw.max(first, dim=-1)
    with mock.patch.object(interop, "hand_on", side_effect=AssertionError):
        assert torch.equal(rw.max(second, dim=-1), second.amax(-1))


@pytest.mark.filterwarnings("ignore:.*(nested|Sparse)")
@pytest.mark.parametrize(
    "odd",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.cfloat,
        lambda x: torch.nested.nested_tensor(list(x)),
    ],
)
def test_a_tensor_that_is_not_dense_and_real_is_refused_after_one_that_is(x, odd):
    rw.average(x, 1, x)
    for values, weights in ((odd(x), x), (x, odd(x))):
        with pytest.raises(TypeError, match="dense tensors"):
            rw.average(values, 1, weights)


def test_a_tensor_with_no_values_is_not_read(x):
    assert rw.softmax(x.to("meta")).is_meta
    rw.softmax(later_rows := x[1:])
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory of its own"):
        rw.softmax(later_rows)


def test_a_repeated_call_is_profiled(x):
    with torch.profiler.profile() as profile:
        rw.softmax(x)
    assert "rowwise::softmax" in {event.name for event in profile.events()}


def test_out_is_returned_and_marked_as_written_every_time(x):
    out = torch.empty(3)
    for count in (1, 2, 3):
        assert rw.sum(x, 1, None, out) is out
        assert out._version == count


def test_a_promotion_is_warned_of_though_numpys_arrays_came_first(x):
    kernel = rw.kernel(lambda row: row / np.sqrt(3))
    kernel(x.double()), kernel(x.numpy())
    with pytest.warns(RuntimeWarning, match="float64 result"):
        kernel(x)
