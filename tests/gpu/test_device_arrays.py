"""Arrays that are on the GPU already: read in place, on the caller's stream, and returned in kind."""

import ctypes
import gc
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from scipy import special
from support.gpu import arrays
from support.gpu.arrays import Mirror

import rowwise as rw
from rowwise.gpu.device import LEGACY_STREAM, device_count
from rowwise.interop import cuda
from rowwise.interop.cuda.arrays import DeviceArray

every_library = pytest.mark.parametrize("library", arrays.NAMES, indirect=True)
quick_libraries = pytest.mark.parametrize("library", ["torch", "cupy"], indirect=True)


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def close(actual, expected, tolerance=2e-6):
    expected = np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance * np.abs(expected).max())


@rw.kernel
def centred(x, weight: rw.PerColumn, scale=2.0):
    mean = np.mean(x)
    return mean, (x - mean) * weight * scale


def expected_centred(x, weight, scale=2.0):
    mean = x.mean(-1, dtype=np.float64)
    return mean, (x - mean[..., None]) * weight * scale


VIEWS = {
    "whole": lambda base: base,
    "misaligned": lambda base: base[..., 1:],
    "odd width": lambda base: base[..., :-3],
    "every other": lambda base: base[..., ::2],
    "reversed": lambda base: base[:, ::-1, ::-1],
    "rows in two dims": lambda base: base[:, 1:4],
    "transposed": lambda base: base.transpose(1, 2, 0),
    "adjacent rows": lambda base: base.transpose(0, 2, 1),
    "misaligned adjacent rows": lambda base: base.transpose(0, 2, 1)[:, 1:-3],
    "broadcast": lambda base: np.broadcast_to(base[:, :1], base.shape),
}


@every_library
@pytest.mark.parametrize("name", VIEWS)
def test_any_view_is_read_in_place_and_comes_back_in_kind(library, name):
    x = VIEWS[name](random(3, 5, 200))
    if min(x.strides) < 0 and not library.has_negative_strides:
        pytest.skip("the library has no negative strides")
    weight = random(x.shape[-1] + 1, seed=1)[1:]
    for _ in range(2):  # The second call is replayed.
        results = centred(library.put(x), library.put(weight))
        for result, expected in zip(results, expected_centred(x, weight), strict=True):
            assert isinstance(result, library.kind)
            close(library.get(result), expected)
    if name != "broadcast":
        assert np.argsort(library.get(results[1]).strides).tolist() == np.argsort(np.abs(x.strides)).tolist()


@pytest.mark.parametrize("library", ["torch", "dlpack"], indirect=True)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_keep_their_dtype(library, dtype):
    x = random(4, 301, dtype=dtype)
    result = library.get(rw.softmax(library.put(x)))
    assert result.dtype == dtype
    close(result, special.softmax(x.astype(np.float64), -1), float(ml_dtypes.finfo(dtype).eps))


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_a_peeled_rows_operands_may_each_be_aligned_in_their_own_way(library):
    """The rows are of odd width, so between them they have every length of head and tail."""
    base, blend = random(2, 9, 68), rw.kernel(lambda a, b: (a - a.max() + b, np.argmax(a > 9)))
    base[0, 2, [1, 30, 66]] = base[0, 3, [30, 66]] = 10  # Ties between the edges and the whole vectors.
    flat = base.reshape(2, -1)
    for starts in (0, 0), (0, 1), (3, 0), (2, 2):
        x, other = (flat[at, start : start + 9 * 67].reshape(9, 67) for at, start in enumerate(starts))
        shifted, first = map(library.get, blend(library.put(x), library.put(other)))
        np.testing.assert_array_equal(shifted, x - x.max(-1, keepdims=True) + other)
        np.testing.assert_array_equal(first, np.argmax(x > 9, -1))


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize(("dtype", "code"), [(np.float16, 2), (ml_dtypes.bfloat16, 4), (ml_dtypes.float8_e4m3fn, 10)])
def test_an_exported_result_has_dlpacks_code_for_its_dtype(gpu, dtype, code, versioned):
    class Tensor(ctypes.Structure):
        header = [("version_and_owner", ctypes.c_uint64 * 4)] * versioned
        place = [("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32)]  # noqa: RUF012
        _fields_ = (*header, *place, ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8))

    with gpu.current():
        buffer, dtype = gpu.memory.allocate(8, LEGACY_STREAM), np.dtype(dtype)
    array = DeviceArray(int(buffer.handle), (4,), (dtype.itemsize,), dtype, gpu.number, buffer)
    capsule = array.__dlpack__(max_version=(1, 0) if versioned else None)
    contents = ctypes.PYFUNCTYPE(ctypes.POINTER(Tensor), ctypes.py_object, ctypes.c_char_p)
    tensor = contents(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor" + b"_versioned" * versioned)[0]
    assert (tensor.data, tensor.ndim, tensor.code, tensor.bits) == (array.address, 1, code, 8 * dtype.itemsize)


@every_library
def test_a_call_runs_on_the_callers_stream_and_neither_copies_nor_waits(library, double, gpu):
    gc.collect()
    with gpu.current(), gpu.aside():
        gpu.memory.free_dropped()  # Or one of these calls might be the one to free what earlier tests have dropped.
    with library.on_new_stream() as stream:
        x = library.put(random(2, 40_000))
        for _ in range(2):
            double.take_events()
            rw.softmax(x)
            events = double.take_events()
            assert [event for event in events if event[0] != "record"] == [("launch", stream)] * 2


@every_library
def test_the_result_is_right_on_a_side_stream(library):
    x = random(64, 500)
    with library.on_new_stream():
        result = rw.logsumexp(library.put(x), axis=-1)
    close(library.get(result), special.logsumexp(x.astype(np.float64), -1))


def test_another_librarys_array_is_waited_for_and_kept_until_the_kernel_ends(library, double):
    x, weight, other = random(4, 64), random(64), arrays.library("interface", real=False)
    largest = rw.kernel(lambda row: row.max())
    with other.on_new_stream() as producer, library.on_new_stream() as stream:
        primary, foreign = library.put(x), other.put(weight)
        largest(primary)  # So that the call below is a replay, where the library has those.
        double.take_events()
        _, result = centred(primary, foreign)
        assert double.take_events()[:3] == [("record", producer), ("wait", stream), ("launch", stream)]
    close(library.get(result), expected_centred(x, weight)[1])
    alive = weakref.ref(foreign)
    del foreign
    gc.collect()
    assert alive() is not None
    largest(primary)
    gc.collect()
    assert alive() is None


def test_a_library_that_imports_nothing_gets_an_array_that_exports_itself(gpu, stand_in):
    x, library = random(3, 40), arrays.library("interface", real=stand_in is None)
    bare = type("Bare", (), {})()
    vars(bare).update(vars(library.put(x)))
    result = rw.softmax(bare)
    assert isinstance(result, DeviceArray)
    close(library.get(rw.sum(result, axis=-1)), np.ones(3))
    close(library.get(arrays.InterfaceArray.as_cuda_array(result)), special.softmax(x, -1))


@quick_libraries
def test_a_replay_sees_new_numbers_options_and_alignment(library):
    @rw.kernel
    def shifted(x, label: rw.PerRow, amount, power: rw.Static):
        return x**power + amount + label

    base = random(6, 68)
    mirror = Mirror(library, base)
    with mock.patch.object(cuda, "Site", wraps=cuda.Site) as long_way:
        for x, label, amount, power, is_new in [
            (base[:, :64], 1, 0.5, 2.0, True),
            (base[:, 4:], 1, -3.0, 2.0, False),
            (base[:, 1:65], 1, -3.0, 2.0, True),
            (base[:, :64], 1, 0.5, 1.0, True),
            (base[:, :64], 7, 0.5, 1.0, True),
            (base[:, :64], np.int8(-7), np.float32(4), 1.0, True),
            (base[:, :64], np.int8(9), np.float32(5), 1.0, False),
        ]:
            long_way.reset_mock()
            close(library.get(shifted(mirror(x), label, amount, power)), x.astype(np.float64) ** power + amount + label)
            assert long_way.called == is_new
    square = library.put(base[:, :6].copy())
    for axis in (0, 1, 0, 1):
        close(library.get(rw.max(square, axis)), base[:, :6].max(axis))


@quick_libraries
def test_a_replay_serves_other_batch_sizes_with_the_bits_of_a_fresh_plan(library, gpu):
    @rw.kernel
    def scored(x, weight: rw.PerColumn, shift: rw.PerRow):
        return np.sum(x * weight) + shift, x * weight

    base, shifts = random(12, 2, 12), random(12, 2)
    there, weight, moved = Mirror(library, base), library.put(base[0, 0].copy()), Mirror(library, shifts)
    with mock.patch.object(cuda, "Site", wraps=cuda.Site) as long_way:
        for size, is_new in (12, True), (5, False), (2, False), (1, True), (5, False):
            long_way.reset_mock()
            totals, products = map(library.get, scored(there(base[:size]), weight, moved(shifts[:size])))
            assert long_way.called == is_new
            close(products, base[:size] * base[0, 0])
            close(totals, base[:size] @ base[0, 0].astype(np.float64) + shifts[:size])
    with pytest.raises(ValueError, match="shift"):
        scored(there(base[:7]), weight, moved(shifts[:6]))
    with pytest.raises(ValueError, match="weight"):
        scored(there(base[:7]), there(base[0, 0, :7]), moved(shifts[:7]))

    # Fewer rows than multiprocessors are split, which joins in another order.
    long = random(gpu.machine.multiprocessors + 1, 2**15)
    there = Mirror(library, long)
    for size in len(long), 2, 3:
        fresh = rw.sum(long[:size], -1, target="gpu")
        np.testing.assert_array_equal(library.get(rw.sum(there(long[:size]), -1)), fresh)


@quick_libraries
def test_a_replay_sees_what_the_body_reads_change(library):
    x, config = random(3, 40), types.SimpleNamespace()
    capturing, taking = rw.kernel(lambda r: r * config.scale), rw.kernel(lambda r, c: r * c.scale)
    there = library.put(x)
    with mock.patch.object(cuda, "Site", wraps=cuda.Site) as long_way:
        for config.scale, long_ways in (2, 2), (2, 0), (5, 2), (2, 0):
            long_way.reset_mock()
            close(library.get(capturing(there)), x * config.scale)
            close(library.get(taking(there, config)), x * config.scale)
            assert long_way.call_count == long_ways


def test_no_call_is_replayed_while_pytorch_is_recording(library):
    import torch

    x = library.put(random(3, 40))
    rw.softmax(x)
    replays, softmax = rw.softmax._traces.gpu_replays, (rw.softmax._traces, rw.softmax.body)
    assert replays.run(*softmax, (x,), {}) is not None
    with torch.autograd.forward_ad.dual_level():
        assert replays.run(*softmax, (x,), {}) is None
    with torch.no_grad():
        assert replays.run(*softmax, (x.requires_grad_(),), {}) is not None
    assert replays.run(*softmax, (x,), {}) is None


@every_library
def test_scalars_may_be_on_either_side(library):
    x, weight = random(3, 40), random(40)
    for scale in (np.array(3, np.float32), library.put(np.array(3, np.float32)), np.uint64(3)):
        close(library.get(centred(library.put(x), library.put(weight), scale)[1]), expected_centred(x, weight, 3)[1])


@every_library
def test_empty_and_0d_arrays(library):
    assert library.get(rw.sum(library.put(np.empty((2, 0), np.float32)), axis=1)).tolist() == [0, 0]
    assert library.get(rw.sum(library.put(np.array(2.5)))).tolist() == 2.5


@quick_libraries
def test_no_rows_make_no_launch(library, double):
    x = library.put(np.empty((0, 7), np.float32))
    double.take_events()
    assert tuple(rw.softmax(x).shape) == (0, 7)
    assert double.take_events() == []


@every_library
def test_built_ins_broadcast_and_transpose_their_arguments(library):
    a, b, weights = random(1, 30), np.abs(random(4, 30)), np.abs(random(5, 3)) + 1
    close(library.get(rw.logsumexp(library.put(a), -1, library.put(b))), special.logsumexp(a, -1, b))
    x = random(3, 4, 5)
    result = rw.average(library.put(x), axis=(2, 0), weights=library.put(weights))
    close(library.get(result), np.average(x, axis=(2, 0), weights=weights))


@every_library
def test_out_is_filled_and_returned(library):
    x, weight = random(5, 70), random(70)
    for _ in range(2):
        out = library.put(np.zeros(5)), library.put(np.zeros((70, 5), np.float32).T)
        assert centred(library.put(x), library.put(weight), out=out) is out
        for result, expected in zip(out, expected_centred(x, weight), strict=True):
            close(library.get(result), expected)
        mean, same = centred(library.put(x), library.put(weight), out=(None, out[1]))
        assert same is out[1]
        close(library.get(mean), x.mean(-1))


@quick_libraries
def test_an_out_that_overlaps_an_input_gives_what_separate_arrays_would(library):
    base = random(41, 64)
    reverse = rw.kernel(lambda x: x[::-1] * 2)
    # The first, separate, call leaves a replay that the overlapping ones must not take.
    for rows, out_rows in [(slice(20), slice(21, 41)), (slice(20), slice(1, 21)), (slice(20), slice(20))] * 2:
        for kernel, expected in ((rw.softmax, special.softmax(base[rows], -1)), (reverse, base[rows, ::-1] * 2)):
            mirror = Mirror(library, base)
            close(library.get(kernel(mirror(base[rows]), out=mirror(base[out_rows]))), expected)
    mirror = Mirror(library, base)
    close(library.get(rw.sum(mirror(base), axis=0, out=mirror(base[1]))), base.sum(0, dtype=np.float64))


def test_in_place_takes_one_launch_and_tells_autograd(library, double):
    x = library.put(random(8, 64))
    for _ in range(2):
        version = x._version
        double.take_events()
        rw.softmax(x, out=x)
        assert [event for event, _ in double.take_events()] == ["launch"]
        assert x._version > version


def test_a_captured_array_is_copied_once(library, double):
    ramp, x = np.arange(50, dtype=np.float32), random(3, 50)
    kernel, primary = rw.kernel(lambda row: row @ ramp), library.put(x)
    double.take_events()
    results = [kernel(primary, keepdims=keepdims) for keepdims in (False, False, True)]
    assert [event for event, _ in double.take_events()].count("copy") == 1
    close(library.get(results[2]), x @ ramp[:, None].astype(np.float64))


@pytest.mark.parametrize("library", ["interface"], indirect=True)
def test_misuse_is_refused_before_anything_runs(library):
    host = random(4, 8)
    x, mirror = library.put(host), Mirror(library, host)
    read_only = library.put(np.broadcast_to(host, host.shape))
    for error, message, call in [
        (ValueError, "'weight' is on the CPU", lambda: centred(x, host[0])),
        (ValueError, "primary, 'x', is on the CPU", lambda: centred(host, library.put(host[0]))),
        (ValueError, "primary, 'x', is on the CPU", lambda: rw.softmax(host, out=x)),
        (ValueError, "target='cpu'", lambda: rw.softmax(x, target="cpu")),
        (TypeError, "out= takes arrays that are too", lambda: rw.softmax(x, out=host)),
        (ValueError, "read-only", lambda: rw.softmax(x, out=read_only)),
        (ValueError, "out= has shape", lambda: rw.softmax(x, out=library.put(host[0]))),
        (ValueError, "overlap", lambda: centred(x, library.put(host[0]), out=(mirror(host[:, 0]), mirror(host)))),
        (TypeError, "complex64", lambda: rw.softmax(library.put(host.astype(np.complex64)))),
        (ValueError, "byte-swapped", lambda: rw.softmax(library.put(host.astype(">f4")))),
        (TypeError, "dim=", lambda: centred(x, x, dim="time")),
    ]:
        with pytest.raises(error, match=message):
            call()
    np.testing.assert_array_equal(library.get(mirror(host)), host)


@every_library
def test_a_call_runs_where_its_arrays_are_and_leaves_the_current_device(library, gpu):
    if device_count() < 2:
        pytest.skip("needs two GPUs")
    x, weight = random(3, 40), random(40)
    there = library.put(x, device=1), library.put(weight, device=1)
    gpu.core.Device(0).set_current()
    for _ in range(2):
        result = centred(*there)[1]
        assert gpu.core.Device().device_id == 0
    close(library.get(result), expected_centred(x, weight)[1])
    with pytest.raises(ValueError, match="on GPU 1 and GPU 0"):
        centred(there[0], library.put(weight))


@quick_libraries
def test_threads_that_have_never_used_cuda_can_call(library):
    inputs = [random(3, 90, seed=seed) for seed in range(4)]
    on_gpu, start = [library.put(x) for x in inputs], threading.Barrier(4)

    def call(x):
        start.wait()
        return [rw.log_softmax(x) for _ in range(3)][-1]

    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs, pool.map(call, on_gpu), strict=True):
            close(library.get(result), special.log_softmax(x.astype(np.float64), -1))


def test_explain_and_compile_see_the_real_alignment_and_run_nothing(library, double):
    base = random(4, 1028)
    aligned, misaligned = library.put(base[:, :1024]), library.put(base[:, 1:1025])
    double.take_events()
    assert rw.softmax.explain(aligned).target == "gpu"
    assert "rw::head_of" not in rw.softmax.explain(aligned).source
    assert "rw::head_of" in rw.softmax.explain(misaligned).source
    assert rw.standardize.compile(misaligned) is None
    assert double.take_events() == []
    with mock.patch("rowwise.gpu.nvrtc.cubin", side_effect=AssertionError("compiled again")):
        rw.standardize(misaligned)


def test_autograd_runs_its_backward_pass_on_the_device(library):
    import torch

    hosts, seed = (random(6, 96), random(96, seed=1)), random(6, 96, seed=2)
    references = [torch.tensor(host, dtype=torch.float64, requires_grad=True) for host in hosts]
    torch.nn.functional.rms_norm(references[0], (96,), references[1], 1e-6).backward(torch.tensor(seed).double())
    for _ in range(2):
        leaves = [library.put(host).requires_grad_() for host in hosts]
        gradients = torch.autograd.grad(rw.rms_norm(*leaves), leaves, library.put(seed))
        for gradient, reference in zip(gradients, references, strict=True):
            close(library.get(gradient), reference.grad.numpy())


@pytest.fixture
def recorded_replays(library, monkeypatch):
    """Counts the calls that autograd's short path serves."""
    from rowwise.interop.torch import recorded, tracing

    monkeypatch.setattr(tracing, "USUAL_TYPES", (*tracing.USUAL_TYPES, type(library.put(random(1)))))
    with mock.patch.object(recorded.RowwiseReplay, "apply", wraps=recorded.RowwiseReplay.apply) as apply:
        yield apply


def test_a_recorded_call_is_replayed_until_a_number_or_what_needs_a_gradient_changes(library, recorded_replays):
    import torch

    @rw.kernel
    def body(x, weight: rw.PerColumn, scale):
        terms = np.exp(x * weight * scale)
        return {"shares": terms / terms.sum(), "total": terms.sum()}

    same, calls = (0.5, True), []
    for scale, learns in (*[same] * 3, (0.25, True), *[(0.25, False)] * 3):
        hosts, seed = (random(3, 40, seed=len(calls)), random(40, seed=9)), random(3, 40, seed=8)
        wide = [torch.tensor(host, dtype=torch.float64, requires_grad=True) for host in hosts]
        expected = torch.softmax(wide[0] * wide[1] * scale, -1)
        expected.backward(torch.tensor(seed).double())
        x, weight = library.put(hosts[0]).requires_grad_(), library.put(hosts[1]).requires_grad_(learns)
        shares = body(x, weight, scale)["shares"]
        calls.append(recorded_replays.call_count)
        close(library.get(shares.detach()), expected.detach())
        gradients = torch.autograd.grad(shares, [x, weight][: 1 + learns], library.put(seed))
        for gradient, reference in zip(gradients, wide, strict=False):
            close(library.get(gradient), reference.grad)
    assert calls == [0, 0, 1, 1, 1, 1, 2]


def test_a_recorded_replay_keeps_autograds_rules(library, recorded_replays):
    import torch

    x = library.put(random(5, 24)).requires_grad_()
    for _ in range(3):
        result = rw.logsumexp(x, dim=-1)
    assert recorded_replays.call_count == 1
    with torch.no_grad():
        assert not rw.logsumexp(x, dim=-1).requires_grad
        rw.softmax(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward(library.put(random(5)))

    def beside_a_transform(scale):
        assert rw.logsumexp(x, dim=-1).requires_grad
        return scale

    torch.vmap(beside_a_transform)(torch.ones(2))
    assert recorded_replays.call_count == 1


def test_jax_arrays(gpu, stand_in):
    if stand_in or (jax := pytest.importorskip("jax")).default_backend() != "gpu":
        pytest.skip("needs JAX on a GPU")
    x = random(64, 300)
    result = rw.softmax(jax.numpy.asarray(x) * 2)
    assert isinstance(result, jax.Array)
    close(np.asarray(result), special.softmax(2 * x.astype(np.float64), -1))
    with pytest.raises(ValueError, match="read-only"):
        rw.softmax(result, out=result)


@pytest.mark.parametrize("library", ["dlpack"], indirect=True)
def test_jaxs_kind_of_array_is_never_written(library):
    x = library.put(random(3, 40))
    assert rw.softmax(x, out=x) is x
    x.__class__ = type("ArrayImpl", (type(x),), {"__module__": "jaxlib._jax"})
    with pytest.raises(ValueError, match="read-only"):
        rw.softmax(x, out=x)


def test_a_tensor_with_no_memory_is_refused_even_after_a_call_like_it(library):
    x, weight = library.put(random(3, 40)), library.put(random(40))
    centred(x, weight)
    weight.data_ptr = lambda: 0  # As a DTensor's is, and that of a parameter whose storage FSDP has freed.
    with pytest.raises(ValueError, match="no memory of its own"):
        centred(x, weight)


def test_exporting_a_result_orders_the_consumers_stream(double):
    library = arrays.library("interface", real=False)
    bare = type("Bare", (), {})()
    vars(bare).update(vars(library.put(random(3, 40))))
    result = rw.softmax(bare)
    with library.on_new_stream() as consumer:
        double.take_events()
        result.__dlpack__(stream=consumer)
        assert double.take_events() == [("record", LEGACY_STREAM), ("wait", consumer)]
