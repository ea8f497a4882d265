"""Floating-point state, the environment and the rest of the process are left as they were found."""

import ctypes
import os
import platform
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.processes import isolated
from support.tiers import threads

import rowwise as rw

LIBM = ctypes.CDLL("libm.so.6")
# From <fenv.h>: rounding upward; the flags of invalid operations, division by zero and overflow; and where an
# fenv_t has the bits that flush subnormals to zero.
UPWARD, ERROR_FLAGS, (CONTROL_WORD, FLUSH_BITS) = {
    "x86_64": (0x800, 0x0D, (7, 0x8040)),
    "aarch64": (0x400000, 0x07, (0, 1 << 24)),
}[platform.machine()]
SHAPES = [(1, 8), (40, 64), (512, 1024), (1, 2**19)]


@rw.kernel
def troublesome(x):
    """It rounds, overflows, divides by zero, and makes NaNs and subnormals, in vector code and in the C library."""
    return x / 3, x * 2e-38, np.sum(x / 7), x * 3e38, 1 / x, np.sqrt(x), np.sinh(x * 99), np.arccos(x), x % 0


def sample(shape):
    return np.resize(np.array([0, 1e-40, -2.5, 0.1, 7], np.float32), shape)


def environment():
    state = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(state)
    return state


@contextmanager
def upward_and_flushing():
    before = environment()
    LIBM.fesetround(UPWARD)
    changed = environment()
    changed[CONTROL_WORD] |= FLUSH_BITS
    LIBM.fesetenv(changed)
    try:
        yield
    finally:
        LIBM.fesetenv(before)


def _call_in_another_mode():
    """OpenMP's threads are started in it too, and keep it."""
    rw.set_num_threads(1)
    inputs = [sample(shape) for shape in SHAPES]
    expected = [troublesome(x) for x in inputs]
    assert expected[0][0][0, 1] != 0
    for x, wanted in zip(inputs, expected, strict=True):
        with upward_and_flushing(), threads(2):
            result = troublesome(x)
            assert LIBM.fegetround() == UPWARD
            assert not (x[0, 1:2] / 3).view(np.int32).any()
        assert_same_bits(result, wanted)


def test_the_rounding_mode_and_flush_to_zero_neither_matter_nor_change():
    isolated(_call_in_another_mode)


def _call_with_traps_on():
    for shape in SHAPES:
        x = sample(shape)
        expected = troublesome(x)
        before = environment()
        LIBM.feclearexcept(ERROR_FLAGS)
        LIBM.feenableexcept(ERROR_FLAGS)
        with threads(2):
            result = troublesome(x)
        LIBM.fesetenv(before)
        assert_same_bits(result, expected)


def test_floating_point_traps_do_not_fire():
    isolated(_call_with_traps_on, ROWWISE_JIT="off")


@pytest.mark.parametrize("raised", [0, ERROR_FLAGS])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_exception_flags_are_left_as_found(shape, raised, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    x = sample(shape)
    troublesome(x)
    LIBM.feclearexcept(ERROR_FLAGS)
    LIBM.feraiseexcept(raised)
    troublesome(x)
    assert LIBM.fetestexcept(ERROR_FLAGS) == raised
    LIBM.feclearexcept(ERROR_FLAGS)


def snapshot():
    return {
        "C's environment": subprocess.check_output(["env", "-0"]),
        "Python's environment": dict(os.environ),
        "folder": os.getcwd(),
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "signal handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "processors": os.sched_getaffinity(0),
        "NumPy's errors": np.geterr(),
        "warning filters": list(warnings.filters),
        "recursion limit": sys.getrecursionlimit(),
    }


def _import_and_use():
    for name in [name for name in sys.modules if name.startswith("rowwise")]:
        del sys.modules[name]
    before = snapshot()
    import rowwise

    for shape in SHAPES[1:3]:
        rowwise.launch(troublesome.body, sample(shape))
    rowwise.set_num_threads(3)
    assert snapshot() == before


def test_importing_tracing_compiling_and_calling_change_nothing_else(compiler):
    isolated(_import_and_use, ROWWISE_JIT="eager")
    assert compiler.runs == 1
