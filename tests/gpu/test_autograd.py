"""Gradients with `target="gpu"`, against PyTorch's own."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support.gradients import COUNTERPARTS, assert_same, check_against_pytorch, gradients, leaf  # noqa: E402

import rowwise as rw  # noqa: E402


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_against_pytorch(gpu, name):
    check_against_pytorch(name, (9, 70), 1, target="gpu")


def test_along_a_strided_axis_in_bfloat16(gpu):
    check_against_pytorch("layer_norm", (2, 30, 37), 1, torch.bfloat16, 2**-7.9, target="gpu")


def test_the_backward_pass_runs_on_the_gpu_too(gpu, double):
    result = rw.rms_norm(leaf(4, 8), leaf(8), target="gpu")
    double.take_events()
    result.backward(torch.ones_like(result))
    assert [event for event, _ in double.take_events()].count("launch") == 2


def test_other_columns_and_masked_logits(gpu):
    @rw.kernel
    def body(x, columns):
        p = rw.softmax(x)
        return np.diff(p)[::2], p[columns]

    x, columns = leaf(3, 40), torch.randint(40, (3, 40))
    x.data[:, 5:9] = -torch.inf
    assert_same(gradients(lambda x: body(x, columns, target="gpu"), x), gradients(lambda x: body(x, columns), x))


@pytest.mark.parametrize("name", ["layer_norm", "cross_entropy"])
def test_nvrtc_compiles_the_backward_programs(gpu, double, monkeypatch, name):
    monkeypatch.setattr(double, "uses_nvrtc", True)
    check_against_pytorch(name, (5, 2048), 1, target="gpu")
