"""With no compiler, or a bad one, a body runs unfused."""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.compilers import Compiler
from support.engine import forget, is_fused, tuned
from support.processes import isolated

import rowwise as rw
from rowwise.cpu.runtime import jit

X = np.arange(400, dtype=np.float32).reshape(8, 50)
OUTPUT = 'while [ "$1" != -o ]; do shift; done; output=$2\n'
BAD_COMPILERS = {
    "fails": "echo 'out of licences \\377' >&2; exit 1",
    "crashes": "kill -KILL $$",
    "writes nothing": "exit 0",
    "writes rubbish": f'{OUTPUT}echo rubbish > "$output"',
    "writes another library": f'{OUTPUT}cc -shared -x c /dev/null -o "$output"',
    "reads its input": "cat; exit 1",
}


@pytest.fixture(autouse=True)
def _eager_in_a_folder_of_its_own(monkeypatch, cache_folder, tmp_path):
    monkeypatch.setenv("ROWWISE_JIT", "eager")
    monkeypatch.setattr(jit, "_failed", set())
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    assert list(scratch.iterdir()) == []


def squares(shift=1):
    return forget(rw.kernel(lambda x: x * x - shift))


def warnings_of_unfused_calls():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for shift in range(3):
            kernel = squares(shift)
            for rows in (8, 8, 7):
                assert_same_bits(kernel(X[:rows]), X[:rows] ** 2 - shift)
            assert not is_fused(kernel, X)
    return caught


def test_no_compiler_is_mentioned_only_to_one_who_asks_for_fusing(monkeypatch, tmp_path):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert warnings_of_unfused_calls() == []
    with pytest.warns(RuntimeWarning, match="no C compiler; install rowwise's `jit` extra"):
        squares().compile(X)


@pytest.mark.parametrize("fault", BAD_COMPILERS)
def test_a_bad_compiler_is_run_once_and_warned_of_once(fault, monkeypatch, tmp_path, cache_folder, capfd):
    compiler = Compiler(tmp_path, BAD_COMPILERS[fault])
    monkeypatch.setenv("CC", compiler.command)
    (warning,) = warnings_of_unfused_calls()
    assert "runs unfused" in str(warning.message)
    assert ("out of licences" in str(warning.message)) == (fault == "fails")
    assert warning.filename == __file__
    assert compiler.runs == 1
    assert not cache_folder.exists()
    assert capfd.readouterr() == ("", "")


def test_an_unreadable_cc(monkeypatch):
    monkeypatch.setenv("CC", "cc 'unclosed")
    (warning,) = warnings_of_unfused_calls()
    assert "CC cannot be read" in str(warning.message)


def hanging_compiler(folder, monkeypatch):
    """It leaves a file behind, and hangs in a program that it has started."""
    compiler = Compiler(folder, 'touch "$TMPDIR/steps.s"; sleep 600 & echo $! >> "$0.log"; wait')
    monkeypatch.setenv("CC", compiler.command)
    return compiler


def assert_stopped(compiler):
    def is_running(process_id):
        try:
            return Path(f"/proc/{process_id}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    assert len(compiler.process_ids) == 2
    deadline = time.monotonic() + 30
    while any(map(is_running, compiler.process_ids)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_compiler_that_hangs_is_stopped(monkeypatch, tmp_path):
    compiler = hanging_compiler(tmp_path, monkeypatch)
    monkeypatch.setattr(jit, "PATIENCE_SECONDS", 0)
    (warning,) = warnings_of_unfused_calls()
    assert "did not finish" in str(warning.message)
    assert_stopped(compiler)


def test_no_call_waits_for_a_compiler_that_it_did_not_ask_for(monkeypatch, tmp_path):
    compiler, kernel = hanging_compiler(tmp_path, monkeypatch), squares()
    monkeypatch.setenv("ROWWISE_JIT", "auto")
    with tuned(kernel, lookup_seconds=0, compile_seconds=1e-3, compile_seconds_per_node=0):
        while len(compiler.process_ids) < 2:
            kernel(X)
        assert_same_bits(kernel(X), X * X - 1)
        assert not is_fused(kernel, X)
    gc.collect()
    assert_stopped(compiler)


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_what_a_signal_handler_raises_stops_the_compiler(error, monkeypatch, tmp_path):
    compiler, kernel = hanging_compiler(tmp_path, monkeypatch), squares()

    def interrupt():
        while len(compiler.process_ids) < 2:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, mock.Mock(side_effect=error))
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(error):
        kernel(X)
    signal.signal(signal.SIGINT, before)
    assert_stopped(compiler)
    assert_same_bits(kernel(X), X * X - 1)


def _fuse_with_fast_math():
    x = np.array([[np.nan, 1e-40, 1, 3] * 10], np.float32)
    kernel = rw.kernel(lambda x: (x * 2 / 3, np.isnan(x), x + 1e9 - 1e9))
    expected = x * 2 / 3, np.isnan(x), x + 1e9 - 1e9
    assert_same_bits(kernel(x), expected)
    assert is_fused(kernel, x)
    assert_same_bits(x * 2 / 3, expected[0], "NumPy's own arithmetic")


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast"])
def test_fast_math_in_cc_changes_nothing(flag):
    isolated(_fuse_with_fast_math, CC=f"{os.environ.get('CC') or 'cc'} {flag}")
