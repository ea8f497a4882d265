"""Memory and kernels outlive the work that uses them, whichever stream, thread or CUDA graph that is on."""

import gc
import threading
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from scipy import special
from support.gpu import arrays

import rowwise as rw
from rowwise.gpu import memory
from rowwise.gpu.device import LEGACY_STREAM, PER_THREAD_STREAM
from rowwise.interop.cuda import libraries
from rowwise.recent import Recent

X = np.random.default_rng(0).standard_normal((3, 40), np.float32)


@pytest.fixture(autouse=True)
def _frees_at_once(gpu, monkeypatch):
    """Otherwise what is dropped would wait for company."""
    monkeypatch.setattr(memory, "MOST_DROPPED", 1)
    for _ in range(2):
        gc.collect()
        with gpu.current():
            gpu.memory.tidy(LEGACY_STREAM)


def weighing(ramp):
    return rw.kernel(lambda row: row @ ramp)


def forget(kernel, gpu):
    """Drops all that rowwise has for a kernel, as its caches would in time."""
    for kept in kernel._current_traces()._programs.values():
        kept[0].program.forget_derived()
    kernel._current_traces().gpu_replays = None
    gpu._kernels = Recent(1024)
    gc.collect()


def test_a_result_outlives_the_work_that_its_library_had_queued_when_it_let_go(gpu, double):
    library = arrays.library("dlpack", real=False)
    x, consumer = library.put(X), int(gpu.handle.create_stream().handle)
    rw.softmax(x)
    rw.softmax.compile(x)
    count = double.allocation_count()
    result = rw.softmax(x)
    double.use(result._array.address, consumer)
    del result
    double.take_events()
    rw.softmax(x)
    rw.softmax(x)
    assert double.take_broken_rules() == []
    assert "synchronize" not in [event for event, _ in double.take_events()]
    assert double.allocation_count() <= count + 1


def test_dropped_results_are_freed_before_memory_is_said_to_run_out(gpu, double, monkeypatch):
    monkeypatch.setattr(memory, "MOST_DROPPED", 1000)
    library = arrays.library("interface", real=False)
    x = library.put(X)
    with double.with_free_bytes(3 * X.nbytes):
        for _ in range(8):
            result = rw.softmax(x)
    np.testing.assert_allclose(library.get(result), special.softmax(X, -1), rtol=1e-5)


def test_a_result_may_be_dropped_on_a_thread_with_no_context(gpu, double):
    x = arrays.library("interface", real=False).put(X)
    count, results = double.allocation_count(), [rw.softmax(x)]
    thread = threading.Thread(target=results.clear)
    thread.start()
    thread.join()
    rw.softmax.compile(x)
    assert double.allocation_count() == count


@pytest.mark.parametrize("library", ["torch", "cupy", "interface"], indirect=True)
def test_a_graph_keeps_what_its_calls_used(library, gpu, stand_in):
    if not stand_in and not isinstance(library, arrays.Torch):
        pytest.skip("only PyTorch's way to capture is written here")
    ramp, long = np.arange(40, dtype=np.float32), np.ones((1, 40_000), np.float32)
    kernel, unrelated = weighing(ramp), weighing(-ramp)
    other = arrays.library("interface", real=stand_in is None)
    with library.on_new_stream():
        x, foreign, split = library.put(X), other.put(ramp), library.put(long)
        unrelated(x)
        rw.rms_norm(x, foreign)
    with library.capturing(stand_in) as replay:
        if stand_in and isinstance(library, arrays.Interface):
            for each in x, split:
                each.__cuda_array_interface__["stream"] = library.stream
        forget(unrelated, gpu)
        # A first call, a replay, one with another library's array, and one with scratch.
        results = kernel(x), kernel(x), rw.rms_norm(x, foreign), rw.sum(split, -1)
    del foreign
    forget(kernel, gpu)
    for _ in range(2):
        rw.sum(X, target="gpu")
    replay()
    normalised = X / np.sqrt((X * X).mean(-1, keepdims=True) + 1e-6) * ramp
    for result, expected in zip(results, (X @ ramp, X @ ramp, normalised, [40_000]), strict=True):
        np.testing.assert_allclose(library.get(result), expected, rtol=1e-4, atol=1e-4)


def test_numpy_arrays_can_run_while_another_stream_is_captured(double, monkeypatch):
    monkeypatch.setattr(memory, "MOST_DROPPED", 1000)
    with arrays.library("interface", real=False).capturing(double):
        np.testing.assert_allclose(weighing(np.ones(40, np.float32))(X, target="gpu"), X.sum(-1), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "is_per_thread", "expected"),
    [("torch", "1", LEGACY_STREAM), ("cupy", "0", LEGACY_STREAM), ("cupy", "1", PER_THREAD_STREAM)],
)
def test_a_librarys_stream_0_is_named_as_that_library_means_it(double, monkeypatch, name, is_per_thread, expected):
    pytest.importorskip("torch")
    monkeypatch.setenv("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", is_per_thread)
    with (
        arrays.library(name, real=False).installed() as library,
        mock.patch.object(libraries, "_instance", lambda k: k()),
    ):
        x = library.put(X)
        double.take_events()
        rw.kernel(lambda row: row + expected)(x)
    assert double.take_events() == [("launch", expected)]


def test_a_float8_array_comes_and_goes_through_dlpack(gpu, stand_in):
    library, x = arrays.library("dlpack", real=stand_in is None), X.astype(ml_dtypes.float8_e4m3fn)
    result = library.get(rw.launch(np.negative, library.put(x)))
    assert result.dtype == x.dtype
    np.testing.assert_array_equal(result.astype(np.float32), -x.astype(np.float32))


def test_the_double_notices_each_rule_broken(gpu, double):
    """By doing what release 0.1.0 did."""
    from cuda.bindings import driver

    other = int(gpu.handle.create_stream().handle)
    with gpu.current():
        buffer = gpu.memory.allocate(8, LEGACY_STREAM)
        double.use(int(buffer.handle), other)
        buffer.close()
        with double.capturing(other):
            driver.cuCtxSynchronize()
        driver.cuStreamSynchronize(0)
        buffer = gpu.memory.allocate(8, LEGACY_STREAM)
    thread = threading.Thread(target=driver.cuMemFreeAsync, args=(int(buffer.handle), LEGACY_STREAM))
    thread.start()
    thread.join()
    queued, captured, zero, contextless = double.take_broken_rules()
    assert "freed while queued work uses it" in queued
    assert captured == "a synchronisation during a capture"
    assert "stream 0" in zero
    assert "no context" in contextless
