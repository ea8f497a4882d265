"""`fork`, `multiprocessing`, and the end of the process."""

import faulthandler
import inspect
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time

import numpy as np
import pytest
from support import workloads
from support.bits import assert_same_bits
from support.processes import PATIENCE_SECONDS, isolated, thread_ids

import rowwise as rw

X = np.linspace(-3, 3, 2**20, dtype=np.float32).reshape(1024, 1024)


@rw.kernel
def centred(x):
    return x - x.mean()


def fork_and(check):
    """Starts `check` in a child. Returns a function that waits for it to succeed."""
    child = os.fork()
    if not child:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(PATIENCE_SECONDS // 6)
        try:
            check()
            os._exit(0)
        finally:
            faulthandler.dump_traceback()
            os._exit(1)

    def wait():
        assert os.waitpid(child, 0)[1] == 0

    return wait


def check_large_calls():
    assert np.abs(centred(X) - (X - X.mean(1, keepdims=True))).max() < 1e-5
    # Long enough to take a team even on a busy machine.
    assert rw.logsumexp(np.broadcast_to(np.float32(0), 2**26)) == pytest.approx(26 * np.log(2))


def _fork_after_rowwise_used_threads():
    before = thread_ids()
    check_large_calls()
    assert thread_ids() > before

    def ask_for_threads():
        check_large_calls()
        rw.set_num_threads(2)
        check_large_calls()
        assert rw.get_num_threads() == 1
        fork_and(check_large_calls)()

    fork_and(ask_for_threads)()
    check_large_calls()
    assert rw.get_num_threads() == 2


def test_fork_after_rowwise_has_used_threads():
    isolated(_fork_after_rowwise_used_threads, OMP_NUM_THREADS=2)


def _fork_after_pytorch_used_threads():
    import torch

    torch.set_num_threads(2)
    before = thread_ids()
    torch.softmax(torch.from_numpy(X), 1)
    assert thread_ids() > before
    assert "rowwise.cpu.engine" not in sys.modules
    fork_and(check_large_calls)()
    rw.sum(X[0, :3])
    fork_and(check_large_calls)()


def test_fork_after_pytorch_has_used_threads():
    pytest.importorskip("torch")
    isolated(_fork_after_pytorch_used_threads, OMP_NUM_THREADS=2)


def _fork_while_another_thread_is_held(where):
    check_large_calls()
    is_held, may_go = threading.Event(), threading.Event()

    def hold_if(place):
        if place == where:
            is_held.set()
            may_go.wait()

    class Body:
        @property
        def __signature__(self):
            hold_if("binding")
            return inspect.signature(self.__call__)

        def __call__(self, x):
            hold_if("tracing")
            return x + 1

    other = threading.Thread(target=rw.launch, args=(Body(), X), daemon=True)
    other.start()
    is_held.wait()
    fork_and(lambda: assert_same_bits(rw.launch(lambda x: x * 3, X), X * 3))()
    may_go.set()
    other.join()


@pytest.mark.parametrize("where", ["binding", "tracing"])
def test_fork_while_another_thread_prepares_a_call(where):
    isolated(_fork_while_another_thread_is_held, where, OMP_NUM_THREADS=2)


def keep_calling(length):
    """Starts a daemon thread that makes calls on a row of this length for ever."""
    endless = np.broadcast_to(X[0, :1], length)
    rw.logsumexp(X)

    def call():
        while True:
            rw.logsumexp(endless)

    threading.Thread(target=call, daemon=True).start()


def _fork_while_another_thread_runs():
    check_large_calls()
    keep_calling(2**22)
    for _ in range(4):
        time.sleep(0.005)
        fork_and(check_large_calls)()


def test_fork_while_another_thread_runs_a_call():
    isolated(_fork_while_another_thread_runs, OMP_NUM_THREADS=2)


class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)


def _exit_during_a_call(length):
    keep_calling(length)
    time.sleep(0.3)
    # It keeps the interpreter in its last phase, in which a thread that asks for the GIL is ended on the spot.
    os.slow_to_go = SlowToGo()


@pytest.mark.parametrize("length", [2**24, 2**44])
def test_the_interpreter_exits_while_a_daemon_thread_is_in_a_call(length):
    assert isolated(_exit_during_a_call, length, OMP_NUM_THREADS=2) == ""


def _map_over_a_pool(method):
    kernels = [rw.softmax, rw.kernel(workloads.shape_moments)]
    expected = [kernel(X) for kernel in kernels]
    with multiprocessing.get_context(method).Pool(2) as pool:
        pending = [pool.apply_async(kernel, (X,)) for kernel in kernels]
        pending.append(pool.apply_async(rw.launch[1], (workloads.shape_moments, X)))
        for result, wanted in zip(pending, [*expected, expected[1]], strict=True):
            assert_same_bits(result.get(PATIENCE_SECONDS / 2), wanted)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_kernels_run_in_a_pool_of_processes(method):
    isolated(_map_over_a_pool, method, OMP_NUM_THREADS=2)


def test_a_decorated_kernel_pickles_by_name(monkeypatch, tmp_path):
    (tmp_path / "user_kernels.py").write_text("import rowwise\n@rowwise.kernel\ndef double(x):\n    return x * 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    from user_kernels import double

    double(X[:2])
    assert pickle.loads(pickle.dumps(double)) is double
    assert pickle.loads(pickle.dumps(rw.softmax)) is rw.softmax
