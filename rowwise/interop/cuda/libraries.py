"""What rowwise asks of the library that made the primary: views of its arrays, its stream, and its memory."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from ...calls.arguments import packages_of
from ...errors import bad_call
from ...gpu.access import VECTOR_BYTES
from ...gpu.device import LEGACY_STREAM, PER_THREAD_STREAM, Device, get_device, number_holding
from ...target.request import Result
from .arrays import DeviceArray, imported

# Takes the primary and the stream, and gives a new array and its address.
Allocator = Callable[[Any, int], tuple[Any, int]]


class Library:
    """Any library whose arrays speak DLPack or the CUDA array interface. Subclasses know theirs, and are quicker."""

    # The arrays that it reads directly. With these, a call can be replayed: see `key` and `address`.
    native: tuple[type, ...] = ()
    address: Callable[[Any], int]

    def device_of(self, array: Any) -> int:
        if hasattr(array, "__dlpack_device__"):
            return int(array.__dlpack_device__()[1])
        return number_holding(array.__cuda_array_interface__["data"][0])

    def stream(self, primary: Any, device: int) -> int:
        """The handle of the stream to run on. DLPack names none, but lets the producer order the one we choose."""
        if hasattr(primary, "__dlpack__"):
            return LEGACY_STREAM
        return primary.__cuda_array_interface__.get("stream") or LEGACY_STREAM

    def view(self, array: Any, stream: int) -> DeviceArray:
        """Orders `stream` after the work that produces `array`, unless it is `NO_STREAM`."""
        view, dtype = imported(array, stream)
        shape = tuple(view.shape)
        strides = view.strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        bytewise = tuple(stride * dtype.itemsize for stride in strides)
        # JAX's arrays are immutable, but it exports the older kind of capsule, which cannot say so.
        writable = not view.readonly and "jaxlib" not in packages_of(type(array))
        return DeviceArray(view.ptr, shape, bytewise, dtype, view.device_id, view, writable)

    def allocator(self, result: Result, device: Device) -> Allocator:
        def allocate(primary: Any, stream: int) -> tuple[DeviceArray, int]:
            buffer = device.memory.allocate(math.prod(result.shape) * result.dtype.itemsize, stream)
            return DeviceArray(int(buffer.handle), *result, device.number, buffer, True, stream), int(buffer.handle)

        return allocate

    def temporary_allocator(self, result: Result, device: Device) -> Allocator:
        """For an array that the call drops as it returns. A graph that captures the call goes on using it."""
        usual = self.allocator(result, device)

        def allocate(primary: Any, stream: int) -> tuple[Any, int]:
            array, address = usual(primary, stream)
            if device.is_capturing(stream):
                device.memory.pin(array)
            return array, address

        return allocate

    def returned(self, result: Any, primary: Any) -> Any:
        """A result of `allocator` as the primary's library has arrays, once its kernel has been launched."""
        if isinstance(result, self.native):
            return result
        if isinstance(result, DeviceArray):
            # XLA, for one, lets go of an array while its own kernels that read it are still queued.
            result = replace(result, owner=get_device(result.device).memory.shared(result.owner))
        if hasattr(primary, "__array_namespace__"):
            return primary.__array_namespace__().from_dlpack(result)
        modules = type(primary).__module__.split(".")
        packages = [sys.modules.get(".".join(modules[:count])) for count in range(1, len(modules) + 1)]
        for holder in (type(primary), *packages):
            if importer := getattr(holder, "from_dlpack", None):
                return importer(result)
            if importer := getattr(holder, "as_cuda_array", None):  # Numba's. Its array takes over the stream.
                return importer(result, sync=False)
        return result

    def mark_written(self, out: Any) -> None:
        pass

    def is_watching(self) -> bool:
        """Whether the library is tracing or transforming what runs, so that a call must not be replayed behind it."""
        return False

    def key(self, array: Any) -> tuple[Any, ...]:
        """Equal for native arrays that one plan serves. It begins with the shape."""
        raise NotImplementedError

    def batch_allocator(self, result: Result) -> Allocator:
        """For a native result whose first axis is as long as the primary's."""
        raise NotImplementedError


class Torch(Library):
    def __init__(self) -> None:
        import torch

        from ..torch import tensors, watchers

        self._torch: Any = torch
        self._tensors, self._is_any_watching = tensors, watchers.is_any_watching
        self.native, self.address = (torch.Tensor,), methodcaller("data_ptr")

    def device_of(self, array: Any) -> int:
        return array.get_device() if isinstance(array, self._torch.Tensor) else super().device_of(array)

    def stream(self, primary: Any, device: int) -> int:
        # What Triton and Inductor call. torch.cuda.current_stream takes microseconds.
        quick = getattr(self._torch._C, "_cuda_getCurrentRawStream", None)
        return (quick(device) if quick else self._torch.cuda.current_stream(device).cuda_stream) or LEGACY_STREAM

    def view(self, array: Any, stream: int) -> DeviceArray:
        if not isinstance(array, self._torch.Tensor):
            return super().view(array, stream)
        dtype = self._tensors.checked_dtype(array)
        if array.is_neg():
            raise bad_call(TypeError, "a tensor on the GPU has a negation pending: pass its .resolve_neg()")
        strides = tuple(stride * dtype.itemsize for stride in array.stride())
        return DeviceArray(
            self._tensors.address_of(array), tuple(array.shape), strides, dtype, array.get_device(), array
        )

    def allocator(self, result: Result, device: Device) -> Allocator:
        shape, (strides, dtype) = result.shape, self._layout(result)

        def allocate(primary: Any, stream: int) -> tuple[Any, int]:
            tensor = primary.new_empty_strided(shape, strides, dtype=dtype)
            return tensor, tensor.data_ptr()

        return allocate

    def batch_allocator(self, result: Result) -> Allocator:
        inner, (strides, dtype) = result.shape[1:], self._layout(result)

        def allocate(primary: Any, stream: int) -> tuple[Any, int]:
            tensor = primary.new_empty_strided((primary.shape[0], *inner), strides, dtype=dtype)
            return tensor, tensor.data_ptr()

        return allocate

    def _layout(self, result: Result) -> tuple[tuple[int, ...], Any]:
        strides = tuple(stride // result.dtype.itemsize for stride in result.strides)
        return strides, getattr(self._torch, result.dtype.name)

    temporary_allocator = allocator  # PyTorch sets aside for a graph all that was allocated while it was captured.

    def mark_written(self, out: Any) -> None:
        if isinstance(out, self._torch.Tensor):
            self._tensors.mark_written(out)

    def is_watching(self) -> bool:
        return self._is_any_watching() or self._torch.is_autocast_enabled("cuda")

    def key(self, array: Any) -> tuple[Any, ...]:
        records = array.requires_grad and self._torch.is_grad_enabled()
        offset = address % VECTOR_BYTES if (address := array.data_ptr()) else None
        return array.shape, array.stride(), array.dtype, array.get_device(), offset, array.is_neg(), records


class CuPy(Library):
    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        self.native, self.address = (cupy.ndarray,), attrgetter("data.ptr")
        is_per_thread = int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0"))
        self._null_stream = PER_THREAD_STREAM if is_per_thread else LEGACY_STREAM

    def stream(self, primary: Any, device: int) -> int:
        return self._cupy.cuda.get_current_stream().ptr or self._null_stream

    def view(self, array: Any, stream: int) -> DeviceArray:
        if not isinstance(array, self._cupy.ndarray):
            return super().view(array, stream)
        return DeviceArray(array.data.ptr, array.shape, array.strides, array.dtype, array.data.device_id, array)

    def allocator(self, result: Result, device: Device) -> Allocator:
        return self._allocator(result, is_batch=False)

    def batch_allocator(self, result: Result) -> Allocator:
        return self._allocator(result, is_batch=True)

    def _allocator(self, result: Result, is_batch: bool) -> Allocator:
        order = np.argsort([-stride for stride in result.strides], kind="stable").tolist()
        shape, axes, empty = [result.shape[axis] for axis in order], np.argsort(order).tolist(), self._cupy.empty
        is_c_order = order == axes == sorted(order)

        def allocate(primary: Any, stream: int) -> tuple[Any, int]:
            sizes = [*shape[: axes[0]], primary.shape[0], *shape[axes[0] + 1 :]] if is_batch else shape
            array = empty(sizes, result.dtype)
            return array if is_c_order else array.transpose(axes), array.data.ptr

        return allocate

    def key(self, array: Any) -> tuple[Any, ...]:
        return array.shape, array.strides, array.dtype, array.data.device_id, array.data.ptr % VECTOR_BYTES


@cache
def _instance(library: type[Library]) -> Library:
    return library()


def library_of(array: Any) -> Library:
    packages = packages_of(type(array))
    return _instance(Torch if "torch" in packages else CuPy if "cupy" in packages else Library)


def device_of(array: Any) -> Device:
    return get_device(library_of(array).device_of(array))
