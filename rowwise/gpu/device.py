"""A GPU, through cuda.core: its context, streams, memory and loaded kernels."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ..recent import Recent
from . import nvrtc
from .lower import KERNEL_NAME
from .plan import prelude
from .tiers import Machine

# The handle of the stream that orders with every other blocking one. DLPack calls it the same.
LEGACY_STREAM = 1


@cache
def _probe() -> tuple[int, str]:
    """The number of GPUs, and why there is none. It is asked once: after a failure, some versions hang on a retry."""
    core = nvrtc.cuda_core()
    try:
        from cuda.bindings import driver

        core.Device()
        return driver.cuDeviceGetCount()[1], ""
    except Exception as error:  # cuda.core's own error class is not public.
        return 0, str(error).splitlines()[0]


def device_count() -> int:
    count, reason = _probe()
    if not count:
        advice = "install an NVIDIA driver for CUDA 13, check nvidia-smi and CUDA_VISIBLE_DEVICES, or use target='cpu'"
        raise RuntimeError(f"no GPU can be used ({reason}): {advice}")
    return count


def current_device() -> "Device":
    """The calling thread's: the one that it last chose through any CUDA library, or else the first."""
    device_count()
    return get_device(nvrtc.cuda_core().Device().device_id)


def number_holding(address: int) -> int:
    """Of the device whose memory this is. An empty array, which may have no address, counts as on the current one."""
    if not address:
        return current_device().number
    device_count()
    from cuda.bindings import driver

    found = driver.cuPointerGetAttribute(driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
    _check(found)
    return int(found[1])


@cache
def get_device(number: int) -> "Device":
    device_count()
    return Device(number)


class Device:
    def __init__(self, number: int) -> None:
        self.core = nvrtc.cuda_core()
        from cuda.bindings import driver

        self._driver = driver
        self._device = self.core.Device(number)
        self.number = number
        self.name: str = self._device.name
        self.arch = f"sm_{self._device.arch}"
        properties = self._device.properties
        self.machine = Machine(properties.multiprocessor_count, properties.max_shared_memory_per_block_optin)
        self._context: int | None = None
        self._streams: Recent[int, Any] = Recent(256)
        self._kernels: Recent[str, Any] = Recent(1024)

    def enter(self) -> Any:
        """Makes this the calling thread's device. Pass what it returns to `leave`, unless it is None."""
        previous = self._driver.cuCtxGetCurrent()[1]
        if int(previous) == self._context:
            return None
        self._device.set_current()
        self._context = int(self._driver.cuCtxGetCurrent()[1])
        # A thread with no context is on the first device already, so that one can stay, and spare later calls.
        return previous if int(previous) or self.number else None

    def leave(self, previous: Any) -> None:
        _check(self._driver.cuCtxSetCurrent(previous))

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = self.enter()
        try:
            yield
        finally:
            if previous is not None:
                self.leave(previous)

    # What follows needs this to be the current device.

    def stream(self, handle: int) -> Any:
        return self._streams.get(handle) or self._streams.put(handle, self.core.Stream.from_handle(handle))

    def kernel(self, code: str) -> Any:
        return self._kernels.get(code) or self._kernels.put(code, self._load(code))

    def _load(self, code: str) -> Any:
        kernel = self.core.ObjectCode.from_cubin(nvrtc.cubin(prelude() + code, self.arch)).get_kernel(KERNEL_NAME)
        # The limit is the kernel's, not a launch's, so it is raised once, to what any row length could need.
        attribute = self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _check(self._driver.cuKernelSetAttribute(attribute, self.machine.shared_bytes, kernel.handle, self.number))
        return kernel

    def allocate(self, size: int, stream: int) -> Any:
        """A buffer that is freed in the order of `stream`."""
        try:
            return self._device.allocate(max(size, 1), stream=self.stream(stream))
        except Exception as error:
            if not any(words in str(error) for words in ("OUT_OF_MEMORY", "Failed to allocate")):  # By version.
                raise
            advice = "free some (torch.cuda.empty_cache() does), run on fewer rows at a time, or use target='cpu'"
            raise MemoryError(f"GPU {self.number} has no room for another {size:,} bytes: {advice}") from error

    def upload(self, dense: np.ndarray) -> Any:
        buffer = self.allocate(dense.nbytes, LEGACY_STREAM)
        self._copy(int(buffer.handle), dense.ctypes.data, dense.nbytes)
        return buffer

    def download(self, buffer: Any, dense: np.ndarray) -> None:
        self._copy(dense.ctypes.data, int(buffer.handle), dense.nbytes)

    def _copy(self, target: int, source: int, size: int) -> None:
        if size:
            stream, span = self.stream(LEGACY_STREAM), self.core.Buffer.from_handle
            span(target, size).copy_from(span(source, size), stream=stream)
            stream.sync()

    def keep(self, dense: np.ndarray, owner: object) -> int:
        """The address of a copy that any stream may read for as long as `owner` lives."""
        buffer = self.upload(dense)
        weakref.finalize(owner, self._free_when_idle, buffer).atexit = False
        return int(buffer.handle)

    def _free_when_idle(self, buffer: Any) -> None:
        with self.current():
            self.synchronize()
            buffer.close()

    def synchronize(self) -> None:
        _check(self._driver.cuCtxSynchronize())


def _check(returned: tuple[Any, ...]) -> None:
    if returned[0]:
        raise RuntimeError(f"the CUDA driver failed with {returned[0].name}")
