"""A process that is short of something when a body is due to fuse carries on unfused."""

import os
import resource
import sys
import warnings
from contextlib import contextmanager
from errno import EAGAIN
from unittest import mock

import numpy as np
from support.engine import is_fused
from support.processes import isolated, memory_bytes

import rowwise as rw

X = np.arange(2**18, dtype=np.float32).reshape(-1, 64)


@contextmanager
def limit(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def no_processes():
    """A limit on processes does not bind root."""
    return mock.patch("subprocess.Popen", side_effect=BlockingIOError(EAGAIN, os.strerror(EAGAIN)))


# Those that come first meet fusing's modules before they have been imported.
SHORTAGES = {
    "address space": lambda: limit(resource.RLIMIT_AS, memory_bytes("VmSize") + 5 * 2**20),
    "files to import from": lambda: limit(resource.RLIMIT_NOFILE, 3),
    "a module": lambda: mock.patch.dict(sys.modules, {"hashlib": None}),
    "room in the temporary folder": lambda: limit(resource.RLIMIT_FSIZE, 0),
    "files to compile with": lambda: limit(resource.RLIMIT_NOFILE, 3),
    "processes": no_processes,
}


def shifted(shift):
    return rw.kernel(lambda x: x * x - shift)


def call_while_short(name, mode, shift):
    kernel, expected = shifted(shift), X * X - shift
    os.environ["ROWWISE_JIT"] = "off"
    kernel(X[:2])
    os.environ["ROWWISE_JIT"] = mode
    with SHORTAGES[name]():
        for _ in range(20):
            assert np.array_equal(kernel(X), expected), name
    assert not is_fused(kernel, X), name


def go_through_every_shortage():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for shift, (name, mode) in enumerate((name, mode) for name in SHORTAGES for mode in ("auto", "eager")):
            call_while_short(name, mode, shift)
    (warning,) = caught
    assert "runs unfused" in str(warning.message)
    assert "address space" in str(warning.message)

    later = shifted(-1)
    later(X)
    assert is_fused(later, X)


def test_calls_carry_on_unfused_and_later_bodies_fuse(cache_folder):
    isolated(go_through_every_shortage, OMP_NUM_THREADS=1)
