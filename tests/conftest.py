import gc
import os
import sys

import pytest
from support.compilers import Compiler, CountedBuilds

# Threads here often outnumber the free processors, and one that spins while idle would hold up one that has work.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """Or every full collection of garbage would walk all of PyTorch, JAX and the thousands of tests again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    """No test reads or fills the user's own cache. Child processes inherit this one."""
    os.environ["ROWWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernel-cache"))


@pytest.fixture(scope="session", autouse=True)
def _patience_with_the_compiler():
    """On a busy machine one slow compilation would otherwise switch fusing off for every later test."""
    from rowwise.cpu.runtime import jit

    jit.PATIENCE_SECONDS = 300


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty kernel cache, which does not exist yet."""
    monkeypatch.setenv("ROWWISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiler(tmp_path, monkeypatch, cache_folder):
    """The real compiler with its runs counted, an empty cache, and the default way of fusing."""
    counted = CountedBuilds(monkeypatch) if sys.platform == "win32" else Compiler(tmp_path)
    monkeypatch.setenv("CC", counted.command)
    monkeypatch.delenv("ROWWISE_JIT", raising=False)
    return counted
