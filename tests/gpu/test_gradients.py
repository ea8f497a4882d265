"""Backward passes are programs like any other, but have shapes that no body makes. The CPU's are the reference."""

import numpy as np
import pytest
from support.cases import CASES
from support.oracle import assert_close, leaves

torch = pytest.importorskip("torch")

NAMES = "softmax layer_norm cross_entropy rms_norm_rope differences longer_output permuted mirrored_cache"


@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 202), 1), ((5, 1200), 1), ((64, 12), 0), ((1, 2**15 + 2), 1)], ids=str
)
@pytest.mark.parametrize("case", [case for case in CASES if case.name in NAMES.split()], ids=str)
def test_the_gradients_are_the_cpus(gpu, case, shape, axis):
    def gradients(target):
        arrays = [each for each in case.inputs(shape, axis)[0] if isinstance(each, np.ndarray)]
        tensors = [torch.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]
        results = leaves(case.kernel(*tensors, axis=axis, target=target, **case.options))
        seeds = [torch.cos(torch.arange(result.numel())).reshape(result.shape) for result in results]
        return torch.autograd.grad(results, [tensor for tensor in tensors if tensor.requires_grad], seeds)

    for on_gpu, on_cpu in zip(gradients("gpu"), gradients("cpu"), strict=True):
        assert_close(on_gpu.numpy(), on_cpu.numpy(), ulps=64)
