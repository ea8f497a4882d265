"""Memory that cannot be had, and memory over a long life."""

import gc
import resource
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from support.engine import forget
from support.processes import isolated, memory_bytes

import rowwise as rw

MIB = 2**20


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes("VmSize") + size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def assert_flat(work, warm_up, count):
    """Once `warm_up` turns have filled the caches, `count` more leave under 2 MB, and no Python object a turn."""

    def usage_after(numbers):
        for number in numbers:
            work(number)
            if number % (count // 10) == 0:
                gc.collect()  # An evicted trace is a cycle, and the collector would let some megabytes of them gather.
        gc.collect()
        return np.array([memory_bytes(), memory_bytes("VmSize"), sys.getallocatedblocks()])

    before = usage_after(range(warm_up))
    growth = usage_after(range(warm_up, warm_up + count)) - before
    assert (growth < [2 * MIB, 4 * MIB, count // 2]).all(), growth


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


def _fail_to_allocate_a_result():
    both, x = rw.kernel(lambda x: (x.sum(), x + 1)), ones(2**20, 2**10)

    def fail(number):
        with room_for(100 * MIB), pytest.raises(MemoryError):
            both(x)  # The sums fit.

    assert_flat(fail, 200, 1000)
    assert both(x[:3])[0].tolist() == [2**10] * 3


def _fail_to_allocate_scratch():
    x, out = np.zeros((1, 2**17), np.float32), np.empty((1, 2**17), np.float32)
    rw.softmax(x, out=out)
    assert rw.softmax.explain(x).cached
    with pytest.raises(MemoryError):
        rw.softmax(ones(2**30, 2**30))  # In its search for memory it empties the pool.

    def fail(number):
        with room_for(0), pytest.raises(MemoryError, match="scratch"):
            rw.softmax(x, out=out)

    assert_flat(fail, 200, 1000)
    assert (rw.softmax(x) == 2**-17).all()


def _run_long_rows_in_little_room():
    """No input is converted or gathered whole, even one that every row shares."""
    halves = np.zeros(2**25, np.float16)
    with room_for(48 * MIB):
        assert rw.var(halves) == rw.logsumexp(halves[::2]) * 0 == 0
        assert rw.average(np.broadcast_to(halves, (2, 2**25)), axis=1, weights=ones(2**25)).tolist() == [0, 0]


def test_scratch_does_not_grow_with_the_row():
    isolated(_run_long_rows_in_little_room, OMP_NUM_THREADS=1, ROWWISE_JIT="off")


def _make_room_by_emptying_the_pool():
    rw.launch(lambda x: x, ones(20 * MIB))
    with room_for(10 * MIB):
        assert rw.launch(lambda x: x, ones(10 * MIB))[-1] == 1


@pytest.mark.parametrize(
    "scenario", [_fail_to_allocate_a_result, _fail_to_allocate_scratch, _make_room_by_emptying_the_pool]
)
def test_allocation_fails(scenario):
    isolated(scenario, OMP_NUM_THREADS=1, ROWWISE_JIT="off")


def test_a_result_larger_than_any_memory():
    with pytest.raises(MemoryError):
        rw.softmax(ones(2**30, 2**30))


def _make_a_million_calls():
    x, out, labels = np.ones((2, 8), np.float32), np.empty((2, 8), np.float32), np.array([0, 8])
    stats = rw.kernel(lambda x, shift: {"low": x.min() + shift, "high": x.max()})
    references = [sys.getrefcount(each) for each in (x, out, labels)]

    def calls(number):
        rw.softmax(x, out=out)
        rw.sum(x)
        stats(x, float(number))
        stats(x, np.float32(number), axis=0)

    def failing_call(number):
        with pytest.raises(IndexError):
            rw.cross_entropy(x, labels)

    assert_flat(calls, 1000, 250_000)
    assert_flat(failing_call, 10, 2000)
    assert [sys.getrefcount(each) for each in (x, out, labels)] == references


def _call_with_ever_new_shapes():
    assert_flat(lambda number: rw.softmax(np.ones((2, 100 + number), np.float32)), 300, 2000)


def _make_thousands_of_kernels():
    x = np.ones((2, 40), np.float32)

    def new_kernel(number):
        scope = {}
        exec(f"def body(x): return x * {number} - x.max()", scope)
        assert rw.launch(scope["body"], x)[0, 0] == number - 1

    assert_flat(new_kernel, 400, 2000)


def _pass_ever_new_static_values():
    x, kernel = np.ones((2, 40), np.float32), rw.kernel(lambda x, shift: x + shift)
    assert_flat(lambda number: kernel(x, number), 400, 1000)


@pytest.mark.parametrize(
    "scenario",
    [_make_a_million_calls, _call_with_ever_new_shapes, _make_thousands_of_kernels, _pass_ever_new_static_values],
)
def test_memory_stays_flat(scenario):
    isolated(scenario, ROWWISE_JIT="off")


def test_compiled_steps_are_unloaded_with_their_kernel(compiler):
    def libraries():
        gc.collect()
        return {
            line.split(None, 5)[5] for line in Path("/proc/self/maps").read_text().splitlines() if "(deleted)" in line
        }

    x, kernel = np.ones((2, 40), np.float32), forget(rw.kernel(lambda x: x * x - 5))
    before = libraries()
    kernel.compile(x)
    kernel(x)
    assert len(libraries() - before) == 1
    forget(kernel)
    assert libraries() <= before
