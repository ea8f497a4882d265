"""Many Python threads at once."""

import importlib
import sys
import sysconfig
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, is_fused
from support.processes import isolated
from support.tiers import GEOMETRIES, threads

import rowwise as rw
from rowwise import ir
from rowwise.recent import Recent

THREADS = 8


@pytest.fixture(autouse=True)
def _frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def side_by_side(work):
    start = threading.Barrier(THREADS)

    def run(number):
        start.wait()
        work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(run, range(THREADS)))


def all_at_once(work):
    """The threads also contend for a team."""
    with threads(2):
        side_by_side(work)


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


def test_plans_that_are_rewritten_for_each_shape():
    """Sizes that keep changing share one plan, which a call rewrites before it runs."""
    kernel, x = rw.kernel(lambda row: row - row.min()), np.arange(64 * 512, dtype=np.float32).reshape(64, 512) ** 0.5

    def work(number):
        for rows, length in np.random.default_rng(number).integers((40, 400), (64, 500), (600, 2)):
            part = x[:rows, :length]
            assert np.array_equal(kernel(part), part - part[:, :1])

    all_at_once(work)


def test_groups_share_their_plans_but_not_their_tables():
    def work(number):
        rng = np.random.default_rng(number)
        for _ in range(10):
            labels = rng.geometric(0.05, 3000)
            x = rng.integers(0, 9, len(labels))
            assert np.array_equal(rw.sum(x, by=labels), np.bincount(labels, x)[np.unique(labels)])

    all_at_once(work)


def test_the_pool_never_gives_two_threads_the_same_memory():
    kernel, x = rw.kernel(lambda row, mark: row + mark), np.zeros((64, 1024), np.float32)

    def work(number):
        held = deque(maxlen=3)
        for turn in range(1500):
            mark = float(turn * THREADS + number)
            held.append((kernel(x, mark), mark))
            assert all(result[0, 0] == result[-1, -1] == mark for result, mark in held)

    all_at_once(work)


def test_a_cache_stays_bounded_and_true():
    cache = Recent(16, weigh=len)

    def work(number):
        for key in np.random.default_rng(number).integers(0, 40, 3000).tolist():
            assert (cache.get(key) or cache.put(key, str(key))) == str(key)
            cache.discard(key - 30)

    side_by_side(work)
    assert 0 < len(cache.values()) <= 16


def test_equal_nodes_are_one_object():
    made = [None] * THREADS

    def work(number):
        made[number] = [ir.Constant(float(value), "float32") for value in range(3000)]

    side_by_side(work)
    assert all(len(set(map(id, nodes))) == 1 for nodes in zip(*made, strict=True))


def _call_without_the_gil():
    importlib.import_module("rowwise.cpu.engine.tensors")  # Only PyTorch's tensors would load it.
    assert rw.sum(np.ones(4)) == 4
    assert not sys._is_gil_enabled()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    isolated(_call_without_the_gil, PYTHON_GIL=None)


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
