"""Ctrl-C, and other signals, during a long call."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.processes import isolated
from support.tiers import expect_team

import rowwise as rw

# Shapes, strides in items, and the axis. The rows overlap, so a few megabytes make minutes of work or more.
ENDLESS = {
    "row": ((2**20, 2**20), (1, 1), 1),
    "short": ((2**28, 32), (0, 1), 1),
    "tiled": ((2**20, 2**20), (2, 1), 0),
    "split": ((2**44,), (0,), 0),
}


@rw.kernel
def costly(x):
    for _ in range(20):
        x = np.tanh(x)
    return np.max(x).astype(np.int8)


def endless(tier):
    shape, strides, axis = ENDLESS[tier]
    return as_strided(np.ones(2**22, np.float32), shape, [4 * stride for stride in strides]), axis


def _interrupt_every_tier(count):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rw.set_num_threads(count)
    # The caller's own processor time, which a busy machine does not stretch.
    clock, sent_at = time.pthread_getcpuclockid(threading.get_ident()), []

    def interrupt_once_at_work():
        started = time.clock_gettime(clock)
        while time.clock_gettime(clock) < started + 0.15:
            time.sleep(0.01)
        sent_at.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    for tier in ENDLESS:
        x, axis = endless(tier)
        assert costly.explain(x, axis=axis).tier == ("row" if (tier, count) == ("split", 1) else tier)
        threading.Thread(target=interrupt_once_at_work, daemon=True).start()
        with expect_team(count), pytest.raises(KeyboardInterrupt):
            costly(x, axis=axis)
        assert time.clock_gettime(clock) - sent_at[-1] < 0.5, tier
        assert rw.sum(np.arange(2**22)) == 2**21 * (2**22 - 1)


@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_ends_a_call_and_the_next_one_works(count):
    isolated(_interrupt_every_tier, count, ROWWISE_JIT="off")


def _handle_signals_during_a_call():
    x, sums = np.broadcast_to(np.int32(1), (2**44,)), []

    def handler(number, frame):
        sums.append(rw.sum(x[: 2**20]))
        if len(sums) == 5:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    rw.sum.explain(x)
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with expect_team(2), pytest.raises(TimeoutError):
        rw.sum(x)
    assert sums == [2**20] * 5


def test_a_handler_may_call_rowwise_and_may_raise_anything():
    isolated(_handle_signals_during_a_call, OMP_NUM_THREADS=2)
