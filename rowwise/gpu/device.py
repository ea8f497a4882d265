"""A GPU, through cuda.core: its context, streams and loaded kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..recent import Recent, cached_property
from . import nvrtc
from .memory import Lease, Memory
from .plan import KERNEL_NAME
from .tuning import Machine

# The default streams, as the driver and DLPack name them. 0 is never used: each library has its own setting for which
# of these it means, and so have the bindings.
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2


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

    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(_checked(driver.cuPointerGetAttribute(attribute, address)))


@cache
def get_device(number: int) -> "Device":
    device_count()
    return Device(number)


class Device:
    def __init__(self, number: int) -> None:
        self.core = nvrtc.cuda_core()
        from cuda.bindings import driver

        self._driver = driver
        self.handle = self.core.Device(number)
        self.number = number
        self.name: str = self.handle.name
        self.arch = f"sm_{self.handle.arch}"
        properties = self.handle.properties
        self.machine = Machine(properties.multiprocessor_count, properties.max_shared_memory_per_block_optin)
        self._context: int | None = None
        self._streams: Recent[int, Any] = Recent(256)
        self._kernels: Recent[str, Lease] = Recent(1024)
        self.memory = Memory(self)

    def enter(self) -> Any:
        """Makes this the calling thread's device. Pass what it returns to `leave`, unless it is None."""
        previous = self._driver.cuCtxGetCurrent()[1]
        if int(previous) == self._context:
            return None
        self.handle.set_current()
        self._context = int(self._driver.cuCtxGetCurrent()[1])
        # A thread with no context is on the first device already, so that one can stay, and spare later calls.
        return previous if int(previous) or self.number else None

    def leave(self, previous: Any) -> None:
        _checked(self._driver.cuCtxSetCurrent(previous))

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = self.enter()
        try:
            yield
        finally:
            if previous is not None:
                self.leave(previous)

    # What follows needs this to be the current device.

    @cached_property
    def _own_stream(self) -> Any:
        return self.handle.create_stream()

    @property
    def own_stream(self) -> int:
        """For our copies and frees. It is ordered with no other, the legacy stream included."""
        return int(self._own_stream.handle)

    @contextmanager
    def aside(self) -> Iterator[int]:
        """For work that is no part of any graph that is being captured, and must not spoil one. Gives `own_stream`."""
        exchange = self._driver.cuThreadExchangeStreamCaptureMode
        mode = _checked(exchange(self._driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED))
        try:
            yield self.own_stream
        finally:
            exchange(mode)

    def is_capturing(self, stream: int) -> bool:
        return stream != LEGACY_STREAM and bool(_checked(self._driver.cuStreamIsCapturing(stream)))

    def stream(self, handle: int) -> Any:
        return self._streams.get(handle) or self._streams.put(handle, self.core.Stream.from_handle(handle))

    def record_all_streams(self) -> Any:
        event = self.handle.create_event()
        _checked(self._driver.cuCtxRecordEvent(self._context, event.handle))
        return event

    def kernel(self, source: str) -> Lease:
        return self._kernels.get(source) or self._kernels.put(source, Lease(self._load(source), self.memory))

    def _load(self, source: str) -> Any:
        code = self.core.ObjectCode.from_cubin(nvrtc.cubin(source, self.arch))
        # The limit is the kernel's, not a launch's, so it is raised once, to what any row length could need.
        limit = self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        with self.aside():
            kernel = code.get_kernel(KERNEL_NAME)
            _checked(self._driver.cuKernelSetAttribute(limit, self.machine.shared_bytes, kernel.handle, self.number))
        return kernel


def _checked(returned: tuple[Any, ...]) -> Any:
    """The last of what the driver returned, after its status."""
    if returned[0]:
        raise RuntimeError(f"the CUDA driver failed with {returned[0].name}")
    return returned[-1]
