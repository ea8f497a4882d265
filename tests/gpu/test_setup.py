"""Compiling, caching and allocating, and what a user is told when something is missing."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import special
from support.oracle import assert_close

import rowwise as rw
from rowwise.gpu import target
from rowwise.recent import Recent

X = np.random.default_rng(0).standard_normal((6, 300), np.float32)


def python(code, **environment):
    """What a new process prints, with this rowwise and no test double."""
    path = os.pathsep.join([str(Path(rw.__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path} | environment
    code = f"import sys, numpy as np, rowwise as rw\nx = np.ones((4, 64), np.float32)\n{code}"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


FAILING_CALLS = """
from rowwise.gpu import target as gpu
for _ in range(2):
    try:
        rw.softmax(x, target="gpu")
    except Exception as error:
        print(type(error).__name__, error)
print(gpu.describe())
"""


def test_importing_and_explaining_leave_cuda_alone():
    code = """
rw.softmax(x)
assert "rowwise.gpu" not in sys.modules
print(rw.softmax.explain(x, target="gpu").tier, [name for name in sys.modules if name.startswith("cuda.")])
"""
    assert python(code) == "warp []\n"


def test_without_the_extra_the_error_says_what_to_install():
    first, second, described = python(f"sys.modules['cuda.core'] = None{FAILING_CALLS}").splitlines()
    assert first == second
    assert first.startswith("ImportError")
    assert "pip install 'rowwise[gpu]'" in first
    assert "pip install 'rowwise[gpu]'" in described


def test_without_a_gpu_the_error_says_what_to_check(cuda_core):
    first, second, described = python(FAILING_CALLS, CUDA_VISIBLE_DEVICES="").splitlines()
    assert first == second
    assert first.startswith("RuntimeError no GPU can be used")
    assert "target='cpu'" in first
    assert described.startswith("none: no GPU can be used")


def test_describe_names_the_device(gpu):
    assert f"{gpu.name} ({gpu.arch}, {gpu.machine.multiprocessors} multiprocessors)" in target.describe()


@pytest.fixture
def compilations(gpu, stand_in, monkeypatch, tmp_path):
    """Starts from empty caches, with the real NVRTC, and counts its runs."""
    monkeypatch.setenv("ROWWISE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(gpu, "_kernels", Recent(8))
    if stand_in:
        monkeypatch.setattr(stand_in, "uses_nvrtc", True)
    with mock.patch.object(gpu.core, "Program", wraps=gpu.core.Program) as program:
        yield program


def check_softmax(x):
    assert_close(rw.softmax(x, target="gpu"), special.softmax(x.astype(np.float64), -1))


def test_a_kernel_is_compiled_once_then_found_in_memory_then_on_disk(gpu, compilations, tmp_path):
    rw.softmax.compile(X, target="gpu")
    assert compilations.call_count == 1
    (entry,) = (path for path in (tmp_path / "cuda").rglob("*") if path.is_file())
    cubin = entry.read_bytes()
    assert cubin.startswith(b"\x7fELF")

    entry.unlink()
    check_softmax(X)
    check_softmax(X[:, :280])  # Another length in the same bucket.
    assert compilations.call_count == 1

    entry.write_bytes(cubin)
    gpu._kernels = Recent(8)
    check_softmax(X)
    assert compilations.call_count == 1
    check_softmax(X[:, :20])
    assert compilations.call_count == 2


def test_a_cache_folder_that_cannot_be_made_does_not_stop_a_call(compilations, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROWWISE_CACHE_DIR", str(tmp_path / "file"))
    check_softmax(X)


def test_running_out_of_memory_says_what_to_do_and_spoils_nothing(gpu):
    with pytest.raises(MemoryError, match=r"GPU 0 has no room for another [\d,]+ bytes: .*fewer rows"), gpu.current():
        gpu.memory.allocate(2**42, gpu.own_stream)
    check_softmax(X)


def test_a_result_too_large_for_the_device_leaves_out_untouched(double):
    out = np.zeros((2**15, 2**14), np.float32)  # Never touched, so never given pages.
    with pytest.raises(MemoryError, match="no room"):
        rw.softmax(np.broadcast_to(np.float32(1), out.shape), out=out, target="gpu")
    assert not out[0].any()


def test_calls_leave_no_memory_behind(double):
    gc.collect()
    before = double.allocation_count()
    check_softmax(X)
    rw.sum(np.ones(50_000, np.float32), target="gpu")
    assert double.allocation_count() == before
