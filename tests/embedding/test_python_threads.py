"""Many Python threads at once."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, is_fused
from support.tiers import GEOMETRIES, threads

import rowwise as rw

THREADS = 8


@pytest.fixture(autouse=True)
def _frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def all_at_once(work):
    start = threading.Barrier(THREADS)

    def run(number):
        start.wait()
        work(number)

    with threads(2), ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(run, range(THREADS)))


def shifted_by(shift):
    return lambda x, factor: (x - x.min(axis=-1, keepdims=True)) * factor + shift


def check_calls(kernel, shift, seed):
    """Small whole numbers, so that NumPy's answer is exact too."""
    for _, shape, axis in GEOMETRIES:
        x = np.random.default_rng(seed).integers(0, 99, shape).astype(np.float32)
        for factor in (seed + 1.0, seed + 2.0):
            assert_same_bits(kernel(x, factor, axis=axis), (x - x.min(axis, keepdims=True)) * factor + shift)


@pytest.mark.parametrize("jit", ["off", "auto", "eager"])
def test_one_kernel_while_it_is_traced_and_compiled(jit, compiler, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", jit)
    kernel = forget(rw.kernel(shifted_by(7)))
    all_at_once(lambda number: check_calls(kernel, 7, number))


def test_several_kernels_whose_traces_share_nodes(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")

    def work(number):
        for shift in range(number, number + 3):
            check_calls(rw.kernel(shifted_by(shift)), shift, number)

    all_at_once(work)


def test_threads_do_not_each_start_a_compiler(compiler, monkeypatch):
    kernel, x = forget(rw.kernel(shifted_by(7))), np.ones((5, 100), np.float32)
    kernel.explain(x, 1.0)
    monkeypatch.setenv("ROWWISE_JIT", "eager")
    all_at_once(lambda number: assert_same_bits(kernel(x, 1.0), x + 6))
    assert is_fused(kernel, x, 1.0)
    assert compiler.runs == 1


def test_the_fast_path_under_more_shapes_than_it_remembers():
    def work(number):
        for length in np.random.default_rng(number).integers(1, 90, 150):
            assert rw.sum(np.full(length, number)) == length * number

    all_at_once(work)


def test_the_gil_is_released_during_work():
    """Were it held, this thread could never see the output half written."""
    x, out = np.broadcast_to(np.ones(2**16, np.float32), (2**13, 2**16)), np.zeros(2**13, np.float32)
    with threads(1), ThreadPoolExecutor(1) as pool:
        call = pool.submit(rw.sum, x, axis=1, out=out)
        written = set()
        while not call.done():
            written.add(np.count_nonzero(out))
    assert len(written) > 2
    assert (call.result() == 2**16).all()
