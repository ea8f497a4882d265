"""GPU arrays of each kind of library. With no GPU, PyTorch and CuPy are stand-ins over the double's memory."""

import ctypes
import math
import sys
import types
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from rowwise.gpu.device import LEGACY_STREAM, get_device
from rowwise.interop.cuda.arrays import DeviceArray
from rowwise.interop.cuda.libraries import device_of, library_of


def _upload(host, number):
    device = get_device(number)
    with device.current():
        return device.memory.shared(device.memory.upload(host))


def _allocate(size, device):
    """As a library's own allocator would, which knows about its streams and about captures."""
    with device.current(), device.aside() as stream:
        return device.memory.shared(device.memory.allocate(size, stream))


class Mirror:
    """A copy on the GPU of a contiguous NumPy array. Calling it with a view of that array gives the same view there."""

    def __init__(self, library, host, device=0):
        self._library, self._host = library, host
        self._memory = library.memory(host.reshape(-1).view(np.uint8), device)

    def __call__(self, view):
        offset = view.ctypes.data - self._host.ctypes.data if view.size else 0
        return self._library.view(self._memory, offset, view)


class Library:
    """Subclasses make `memory` of bytes, and a `view` of it like a NumPy array."""

    has_negative_strides = True
    stream = LEGACY_STREAM

    def put(self, array, device=0):
        """A copy with the same strides and, beyond a multiple of 256 bytes, the same offset into its allocation."""
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        return Mirror(self, owner.ravel("K"), device)(array)

    def get(self, array):
        from cuda.bindings import driver

        device = device_of(array)
        with device.current():
            view = library_of(array).view(array, LEGACY_STREAM)
            driver.cuCtxSynchronize()
            if not math.prod(view.shape):
                return np.empty(view.shape, view.dtype)
            low, high = byte_bounds(view.footprint())
            memory = np.empty(high - low, np.uint8)
            device.memory.download(device.core.Buffer.from_handle(low, high - low), memory)
        words = memory[view.address - low :].view(f"u{view.dtype.itemsize}")
        return as_strided(words, view.shape, view.strides).view(view.dtype)

    def memory(self, host, device):
        return _upload(host, device)

    @contextmanager
    def installed(self):
        yield self

    @contextmanager
    def on_new_stream(self):
        """Gives the handle of the stream that calls should now run on."""
        with get_device(0).current():
            stream = get_device(0).core.Device(0).create_stream()
        with mock.patch.object(self, "stream", int(stream.handle)):
            yield self.stream

    @contextmanager
    def capturing(self, double):
        """Gives a function that replays what was called meanwhile."""
        with self.on_new_stream() as stream, double.capturing(stream) as replay:
            yield replay


class InterfaceArray:
    """All that it has is the CUDA array interface, and Numba's way to import one."""

    def __init__(self, interface, owner):
        self.__cuda_array_interface__, self._owner = interface, owner

    @staticmethod
    def as_cuda_array(other, sync=True):
        if sync:
            get_device(0).stream(other.__cuda_array_interface__["stream"]).sync()
        return InterfaceArray(other.__cuda_array_interface__, other)


class Interface(Library):
    kind = InterfaceArray

    def view(self, memory, offset, like):
        layout = {"shape": like.shape, "strides": like.strides, "typestr": like.dtype.str}
        data = int(memory.handle) + offset, not like.flags.writeable
        return InterfaceArray({**layout, "data": data, "stream": self.stream, "version": 3}, memory)


class DLPackArray:
    """All that it has is DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, *, stream=None, **options):
        return self._array.__dlpack__(stream=stream, **options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    @classmethod
    def from_dlpack(cls, other):
        view = library_of(other).view(other, LEGACY_STREAM)
        memory = get_device(0).core.Buffer.from_handle(view.address, max(view.extent[1], 1), owner=view)
        return cls(replace(view, owner=memory))


class DLPack(Library):
    kind = DLPackArray
    has_negative_strides = False

    def view(self, memory, offset, like):
        rest = type(memory).from_handle(int(memory.handle) + offset, memory.size - offset, owner=memory)
        return DLPackArray.from_dlpack(DeviceArray(0, like.shape, like.strides, like.dtype, memory.device_id, rest))

    @contextmanager
    def on_new_stream(self):
        yield LEGACY_STREAM


class Torch(Library):
    has_negative_strides = False

    def __init__(self):
        import torch

        self.torch, self.kind = torch, torch.Tensor

    def memory(self, host, device):
        # Not `from_numpy`: NumPy gives an empty array a stride of 0, with which a tensor cannot change its dtype.
        memory = self.torch.empty(host.size, dtype=self.torch.uint8, device=f"cuda:{device}")
        return memory.copy_(self.torch.tensor(host))

    def view(self, memory, offset, like):
        strides = [stride // like.itemsize for stride in like.strides]
        return memory.view(getattr(self.torch, like.dtype.name)).as_strided(
            like.shape, strides, offset // like.itemsize
        )

    @contextmanager
    def on_new_stream(self):
        self.torch.cuda.synchronize()
        with self.torch.cuda.stream(self.torch.cuda.Stream()):
            yield self.torch.cuda.current_stream().cuda_stream

    @contextmanager
    def capturing(self, double):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            yield graph.replay


def _host_memory(buffer):
    """The double's device memory is the host's, so a CPU library can hold it."""
    memory = (ctypes.c_uint8 * buffer.size).from_address(int(buffer.handle))
    memory.buffer = buffer
    return memory


class TorchStandIn(Torch):
    """Real CPU tensors, which say that they are on a GPU."""

    stream = 0
    on_new_stream, capturing = Library.on_new_stream, Library.capturing

    def __init__(self):
        super().__init__()
        library, self._for_graphs = self, []

        class Tensor(self.torch.Tensor):
            is_cpu = False

            def get_device(self):
                return self.number

            def __dlpack_device__(self):
                return 2, self.number

            def new_empty_strided(self, shape, strides, dtype):
                memory = library.memory(np.full(max(math.prod(shape), 1) * dtype.itemsize, 255, np.uint8), self.number)
                return memory.view(dtype).as_strided(shape, strides)

            # A result of PyTorch's own is in the CPU's memory, so only views stay in the subclass.
            __torch_function__ = library.torch._C._disabled_torch_function_impl

        def staying(method):
            return lambda tensor, *args: method(tensor, *args).as_subclass(type(tensor))

        for name in ("view", "as_strided", "reshape", "detach"):
            setattr(Tensor, name, staying(getattr(self.torch.Tensor, name)))
        self.kind = Tensor
        self._kinds = [type("Tensor", (Tensor,), {"number": number}) for number in range(2)]

    def memory(self, host, device):
        memory = _host_memory(_allocate(max(host.size, 8), get_device(device)))
        np.frombuffer(memory, np.uint8)[: host.size] = host
        if self.stream and get_device(device).is_capturing(self.stream):
            self._for_graphs.append(memory)
        return self.torch.frombuffer(memory, dtype=self.torch.uint8).as_subclass(self._kinds[device])

    @contextmanager
    def installed(self):
        def current_stream(device):
            return self.stream

        with mock.patch.object(self.torch._C, "_cuda_getCurrentRawStream", current_stream, create=True):
            yield self


class CuPy(Library):
    def __init__(self):
        import cupy

        self.cupy, self.kind = cupy, cupy.ndarray

    def memory(self, host, device):
        with self.cupy.cuda.Device(device):
            return self.cupy.asarray(host)

    def view(self, memory, offset, like):
        return self.cupy.ndarray(like.shape, like.dtype, memory.data + offset, like.strides)

    @contextmanager
    def on_new_stream(self):
        self.cupy.cuda.Device().synchronize()
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            yield stream.ptr


class _CuPyArray:
    __module__ = "cupy"

    def __init__(self, array, device):
        self._array, self.shape, self.strides, self.dtype = array, array.shape, array.strides, array.dtype
        self.data = types.SimpleNamespace(ptr=array.ctypes.data, device_id=device)

    def transpose(self, axes):
        return _CuPyArray(self._array.transpose(axes), self.data.device_id)

    def __dlpack_device__(self):
        return 2, self.data.device_id

    @property
    def __cuda_array_interface__(self):
        return self._array.__array_interface__


class CuPyStandIn(Library):
    """The few names of CuPy that rowwise uses. CuPy itself needs parts of the driver that are not documented."""

    kind = _CuPyArray
    stream = 0

    def __init__(self):
        self.cupy = types.ModuleType("cupy")
        self.cupy.ndarray, self.cupy.empty = _CuPyArray, self._empty
        self.cupy.cuda = types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=self.stream))

    def _empty(self, shape, dtype):
        device = get_device(get_device(0).core.Device().device_id)
        buffer = _allocate(math.prod(shape) * dtype.itemsize, device)
        return _CuPyArray(np.ndarray(shape, dtype, _host_memory(buffer)), device.number)

    def view(self, memory, offset, like):
        array = np.ndarray(like.shape, like.dtype, _host_memory(memory), offset, like.strides)
        return _CuPyArray(array, memory.device_id)

    @contextmanager
    def installed(self):
        sys.modules["cupy"] = self.cupy
        try:
            yield self
        finally:
            del sys.modules["cupy"]


NAMES = ("torch", "cupy", "dlpack", "interface")


@cache
def library(name, real):
    """Use it within `installed()`. It raises ImportError if the real library is wanted and missing."""
    stand_ins = {} if real else {"torch": TorchStandIn, "cupy": CuPyStandIn}
    return ({"torch": Torch, "cupy": CuPy, "dlpack": DLPack, "interface": Interface} | stand_ins)[name]()
