"""How many threads a call takes, and when it takes none."""

import ctypes
import os
import sys
import time

import numpy as np
import pytest
from support.processes import isolated, thread_ids
from support.tiers import expect_team, planned_for, threads

import rowwise as rw
from rowwise.cpu.system import system

PROCESSORS = len(os.sched_getaffinity(0))
needs_two = pytest.mark.skipif(min(PROCESSORS, system.processor_quota() or 2) < 2, reason="needs two processors")


def threads_in_a_large_call():
    """The threads that the call adds to the process, and the caller. OpenMP's outlive it, so test rising counts."""
    x, before = np.broadcast_to(np.ones(1024, np.float32), (2**16, 1024)), thread_ids()
    assert (rw.logsumexp(x, axis=1) > 7).all()
    assert rw.logsumexp.explain(x, axis=1).block_size <= rw.get_num_threads()
    return len(thread_ids() - before) + 1


def _expect(count):
    assert rw.get_num_threads() == threads_in_a_large_call() == count


@pytest.mark.parametrize(("setting", "count"), [("1", 1), ("3", 3), ("3,2", 3)])
def test_omp_num_threads(setting, count):
    isolated(_expect, count, OMP_NUM_THREADS=setting)


def _narrow_the_mask():
    assert rw.get_num_threads() > 1
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    _expect(1)


@needs_two
def test_an_affinity_mask_even_if_it_is_set_late():
    isolated(_narrow_the_mask, OMP_NUM_THREADS=None)


def _keep_the_mask():
    mask = os.sched_getaffinity(0)
    for _ in range(5):
        threads_in_a_large_call()
    assert all(os.sched_getaffinity(int(thread)) == mask for thread in thread_ids())


def test_every_thread_keeps_its_mask():
    isolated(_keep_the_mask, OMP_NUM_THREADS=4)


def _run_under_a_quota(count):
    system.processor_quota = lambda: 1
    _expect(count)


@pytest.mark.parametrize(("setting", "count"), [(None, 1), ("", 1), ("2", 2)])
def test_a_quota_holds_unless_omp_num_threads_is_set(setting, count):
    isolated(_run_under_a_quota, count, OMP_NUM_THREADS=setting)


V1 = "cpu,cpuacct/pod/cpu.cfs_"
CGROUPS = {
    "none": ("", {}, None),
    "unlimited": ("0::/", {"cpu.max": "max 100000"}, None),
    "rounded up": ("0::/", {"cpu.max": "150000 100000"}, 2),
    "a sliver": ("0::/", {"cpu.max": "1000 100000"}, 1),
    "a tighter parent": ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
    "a sibling": ("0::/a", {"b/cpu.max": "100000 100000"}, None),
    "a path of the host, in a container": ("0::/host/a:b", {"cpu.max": "300000 100000"}, 3),
    "version 1": ("3:cpuset:/\n2:cpu,cpuacct:/pod", {f"{V1}quota_us": "400000", f"{V1}period_us": "100000"}, 4),
    "version 1, unlimited": ("2:cpu,cpuacct:/pod", {f"{V1}quota_us": "-1", f"{V1}period_us": "100000"}, None),
}


@pytest.mark.parametrize("name", CGROUPS)
def test_reading_the_quota(name, tmp_path):
    membership, files, expected = CGROUPS[name]
    for path, text in {"membership": membership, **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text and f"{text}\n")
    assert system.processor_quota(tmp_path / "membership", tmp_path) == expected


def _load_under_an_odd_name():
    set_name = 15
    assert ctypes.CDLL(None).prctl(set_name, b"a) R \xe6\x97", 0, 0, 0) == 0
    _expect(2)


def test_the_name_of_the_process_does_not_matter():
    isolated(_load_under_an_odd_name, OMP_NUM_THREADS=2)


def _limit_with_threadpoolctl(chosen):
    from threadpoolctl import threadpool_limits

    rw.set_num_threads(chosen) if chosen else rw.get_num_threads()
    with threadpool_limits(1, "openmp"):
        _expect(1)
    _expect(chosen or 2)


@pytest.mark.parametrize("chosen", [None, 3])
def test_threadpoolctl(chosen):
    isolated(_limit_with_threadpoolctl, chosen, OMP_NUM_THREADS=2)


def _share_with_pytorch(rowwise_first):
    if rowwise_first:
        _expect(2)
    assert "torch" not in sys.modules
    import torch

    x = torch.linspace(-3, 3, 2**20).reshape(1024, 1024)
    before = torch.get_num_threads()
    assert rw.get_num_threads() == 2
    for _ in range(3):
        with threads(3):
            np.testing.assert_allclose(rw.softmax(x).numpy(), torch.softmax(x, 1), rtol=1e-5)
    assert torch.get_num_threads() == before


@needs_two
@pytest.mark.parametrize("rowwise_first", [False, True])
def test_either_import_order_with_pytorch(rowwise_first):
    pytest.importorskip("torch")
    isolated(_share_with_pytorch, rowwise_first, OMP_NUM_THREADS=2)


def _get_fewer_threads_than_asked_for():
    rw.set_num_threads(5)
    assert threads_in_a_large_call() == 2
    with planned_for(5), expect_team(2):
        assert rw.sum(np.arange(2**22)) == 2**21 * (2**22 - 1)


def test_a_limit_that_openmp_enforces():
    isolated(_get_fewer_threads_than_asked_for, OMP_THREAD_LIMIT=2)


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (-1, ValueError), (10**6, ValueError), (2.0, TypeError)])
def test_a_bad_number_of_threads(count, error):
    before = rw.get_num_threads()
    with pytest.raises(error):
        rw.set_num_threads(count)
    assert rw.get_num_threads() == before


def _call_small_then_rest():
    x, before = np.ones((8, 100), np.float32), thread_ids()
    for _ in range(1000):
        rw.softmax(x)
    assert thread_ids() == before
    assert threads_in_a_large_call() == 2

    def is_idle():
        used = time.process_time()
        time.sleep(0.2)
        return time.process_time() - used < 0.005

    assert any(is_idle() for _ in range(10))


def test_small_calls_start_no_thread_and_idle_threads_sleep():
    isolated(_call_small_then_rest, OMP_NUM_THREADS=2)


def test_a_forced_team_neither_takes_nor_leaves_a_plan():
    x = np.ones((8, 100), np.float32)
    for _ in range(2):
        with expect_team(1):
            rw.sum(x, axis=1)
        with threads(rw.get_num_threads()):
            rw.sum(x, axis=1)


def test_a_team_that_was_expected_and_did_not_run_is_noticed():
    with pytest.raises(AssertionError, match="0 teams ran"), expect_team(2):
        rw.sum(np.ones(8))
