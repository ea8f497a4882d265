"""When a body is fused: `ROWWISE_JIT` and `kernel.compile`. And what `explain` says of a CPU call."""

import itertools

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, is_fused, tuned
from support.tiers import GEOMETRIES, planned_for

import rowwise as rw
from rowwise.cpu import engine
from rowwise.cpu.runtime import toolchain

SMALL = np.linspace(-3, 3, 8 * 50, dtype=np.float32).reshape(8, 50)
LARGE = np.resize(SMALL, (1000, 4001))
LIBRARY_MARKS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe")  # How one starts on Linux, Windows and macOS.


@pytest.fixture
def kernel(compiler):
    return forget(rw.kernel(lambda x: np.tanh(x - x.max()) * np.sum(x * x + 3)))


def test_auto_leaves_a_little_work_unfused(kernel, compiler):
    for _ in range(20):
        kernel(SMALL)
    assert not is_fused(kernel, SMALL)
    assert compiler.runs == 0


def test_auto_fuses_once_the_time_has_been_spent(kernel, compiler):
    first = kernel(LARGE)
    assert compiler.runs == 0
    for calls in itertools.count():
        assert_same_bits(kernel(LARGE)[-1], first[-1])
        if is_fused(kernel, LARGE):
            break
        assert calls < 10_000
    kernel(LARGE[:500])
    kernel(SMALL)
    assert compiler.runs == 1


def test_auto_fuses_for_a_first_call_that_is_longer_than_compiling(kernel, compiler):
    with tuned(kernel, vectors_per_second=1):
        kernel(SMALL)
        assert is_fused(kernel, SMALL)


def test_auto_takes_what_is_on_disk_at_once(kernel, compiler):
    large = np.broadcast_to(LARGE[0], (10_000, 4001))
    total = rw.kernel(lambda x: np.sum(np.tanh(x) * x + 3))
    forget(total).compile(large)
    forget(total)(large)
    assert is_fused(total, large)
    assert compiler.runs == 1


def test_eager_fuses_on_the_first_call(kernel, compiler, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")
    kernel(SMALL)
    assert is_fused(kernel, SMALL)
    assert compiler.runs == 1


def test_off_uses_neither_the_compiler_nor_the_cache(kernel, compiler, monkeypatch):
    kernel.compile(LARGE)
    monkeypatch.setenv("ROWWISE_JIT", "off")
    forget(kernel).compile(LARGE)
    for _ in range(3):
        kernel(LARGE)
    assert not is_fused(kernel, LARGE)
    assert compiler.runs == 1


def test_an_unknown_mode_is_refused(kernel, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "on")
    with pytest.raises(ValueError, match="ROWWISE_JIT must be one of auto, eager, off, not 'on'"):
        kernel(SMALL)


def test_compile_fuses_once_and_runs_nothing(kernel, compiler):
    expected, out = kernel(SMALL), np.zeros_like(SMALL)
    for _ in range(2):
        kernel.compile(SMALL, out=out)
    assert not out.any()
    assert is_fused(kernel, SMALL)
    assert_same_bits(kernel(SMALL), expected)
    assert compiler.runs == 1


def test_the_fast_path_gives_up_its_unfused_plan(kernel, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    kernel(SMALL)
    monkeypatch.delenv("ROWWISE_JIT")
    assert kernel._current_traces().shortcuts.run((SMALL,), {}) is not None
    kernel.compile(SMALL)
    assert kernel._current_traces().shortcuts.run((SMALL,), {}) is None


def test_a_body_that_is_all_shipped_steps_needs_no_compiler(compiler):
    forget(rw.sum).compile(SMALL, axis=1)
    assert is_fused(rw.sum, SMALL, axis=1)
    assert compiler.runs == 0


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_explain_describes_the_call_and_runs_nothing(geometry, kernel, compiler, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager")
    x = np.ones(geometry.shape, np.float32)
    out = np.zeros_like(x)
    with planned_for(2):
        context = kernel.explain(x, axis=geometry.axis, out=out)
    assert not out.any()
    assert compiler.runs == 0
    assert (context.target, context.tier, context.axis, context.num_phases) == ("cpu", geometry.tier, geometry.axis, 2)
    assert context.simd_width == rw.pick_simd_width(np.float32)
    assert context.block_size in ((2,) if geometry.tier == "split" else (1, 2))
    assert context.params.tier in str(context)
    assert toolchain.build_library(context.source, engine.compiler_flags(), 100).startswith(LIBRARY_MARKS)
