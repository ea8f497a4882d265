"""With the `jit` extra, and no other compiler, bodies are fused without any setting."""

import sys

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, is_fused
from support.processes import isolated

import rowwise as rw
from rowwise.cpu.runtime import toolchain

pytest.importorskip("ziglang")
NO_OTHER_COMPILER = {"CC": None} if sys.platform == "win32" else {"CC": None, "PATH": ""}


def from_the_math_library(x):
    """zig has its own versions of some of these, which would round differently from the engine's."""
    waves = np.sin(x * 1e30), np.cos(x * 1e30), np.tan(x), np.sinh(x), np.cosh(x), np.arcsinh(x), np.arctanh(x / 9)
    return *waves, np.fmod(x * 1e9, 0.7), np.hypot(x, 3), np.abs(x) ** x, np.exp(x) / np.sqrt(np.sum(x * x))


def _fuse_by_zig():
    assert "ziglang" in toolchain.command()[0]
    kernel = rw.kernel(from_the_math_library)
    for dtype in (np.float32, np.float64):
        x = np.random.default_rng(0).normal(size=(50, 333)).astype(dtype)
        unfused = kernel(x)
        assert not is_fused(kernel, x)
        kernel.compile(x)
        assert is_fused(kernel, x)
        assert_same_bits(kernel(x), unfused)


def test_fusing_changes_no_bit(cache_folder):
    isolated(_fuse_by_zig, ROWWISE_JIT=None, **NO_OTHER_COMPILER)


def test_cc_comes_first(cache_folder, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(RuntimeWarning, match="no C compiler called 'no-such-compiler'"):
        forget(rw.kernel(lambda x: x * x - 1)).compile(np.ones((4, 50)))
