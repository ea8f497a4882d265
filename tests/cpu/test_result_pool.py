"""Large results come from a pool of recent buffers, and are ordinary arrays all the same."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name
from support.processes import isolated, memory_bytes

import rowwise as rw

MIB = 2**20
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
SIZES = [100, MIB // 4 - 1, MIB // 4, 2 * MIB + 1, 33 * MIB]


@rw.kernel
def copy(x):
    return x


def filled(size, value):
    return copy(np.broadcast_to(np.uint8(value), (size,)))


@pytest.mark.parametrize("size", SIZES)
def test_a_result_is_fresh_and_owns_its_memory(size):
    filled(size, 9)
    results = [filled(size, value) for value in range(4)]
    for value, result in enumerate(results):
        assert type(result) is np.ndarray
        assert result.base is None
        assert result.flags.owndata
        assert result.flags.writeable
        assert result.flags.aligned
        assert (result == value).all()
    assert np.array_equal(pickle.loads(pickle.dumps(results[1], 5)), results[1])


@pytest.mark.parametrize("size", SIZES)
def test_a_view_keeps_its_buffer_out_of_the_pool(size):
    view = filled(size, 1)[::7]
    filled(size, 2)
    assert (view == 1).all()


@pytest.mark.parametrize("new_size", [0, 5, MIB, 5 * MIB])
@pytest.mark.parametrize("size", SIZES[2:4])
def test_a_result_can_be_resized(size, new_size):
    filled(max(new_size, 1), 9)  # It leaves a used buffer of the new size in the pool.
    result = filled(size, 1)
    result.resize(new_size, refcheck=False)
    assert (result[:size] == 1).all()
    assert not result[size:].any()


def test_a_freed_buffer_serves_the_next_result():
    address = filled(3 * MIB, 1).ctypes.data
    elsewhere = np.ones(5 * MIB, np.uint8)  # It would take those addresses, had they gone back to the system.
    assert filled(3 * MIB, 2).ctypes.data == address != elsewhere.ctypes.data


def test_other_arrays_keep_their_own_allocator():
    before = get_handler_name()
    result = filled(MIB, 1)
    assert get_handler_name(result) == "rowwise"
    assert get_handler_name() == get_handler_name(result + 1) == before


def test_tracemalloc_sees_a_result_come_and_go():
    filled(8 * MIB, 1)
    tracemalloc.start()
    try:
        filled(8 * MIB, 1)
        now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert now < MIB
    assert peak >= 8 * MIB


def _hold_then_free():
    filled(2 * MIB, 0)
    before = memory_bytes()
    held = [filled(2 * MIB + 1, 1) for _ in range(50)]
    if not HUGE_PAGES.exists() or "[always]" not in HUGE_PAGES.read_text():
        assert memory_bytes() - before < 1.2 * sum(each.nbytes for each in held)
    del held
    assert memory_bytes() - before < 40 * MIB
    before = memory_bytes("VmSize")
    for size in range(50, 400, 50):
        filled(size * MIB, 1)
    assert memory_bytes("VmSize") - before < 300 * MIB


def test_the_pool_is_bounded():
    isolated(_hold_then_free, OMP_NUM_THREADS=1)
