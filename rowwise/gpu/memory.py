"""A device's memory, and when it is safe to give some back.

A kernel runs long after its call has returned, and so may another library's that reads our result. A finaliser runs on
any thread at any time, perhaps while a CUDA graph is being captured, which most calls of the driver would spoil. So no
finaliser calls the driver: what is dropped joins a list, and a later call frees that behind all the queued work.
"""

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .device import Device

# Freeing them would spoil a capture on another stream, which the driver has no way to ask about. So it is done seldom.
MOST_DROPPED_BYTES, MOST_DROPPED = 64 << 20, 256


class Lease:
    """A buffer or a loaded kernel that work on any stream may use for as long as this lives."""

    def __init__(self, held: Any, memory: "Memory") -> None:
        self.held, self._dropped = held, memory.dropped

    def __del__(self) -> None:
        self._dropped.append(self.held)


class Memory:
    """Its methods need the device to be current."""

    def __init__(self, device: "Device") -> None:
        self._device = device
        self.dropped: deque[Any] = deque()
        self._borrowed: deque[tuple[Any, object]] = deque()
        self._pinned: dict[int, object] = {}

    def allocate(self, size: int, stream: int) -> Any:
        """A buffer for `stream` alone, in whose order it is freed."""
        device = self._device
        with device.aside() as own_stream:
            if not device.is_capturing(stream):
                return self._allocate(size, stream, may_free=True)
            buffer = self._allocate(size, own_stream, may_free=False)
            device.stream(own_stream).sync()
        self.pin(buffer)
        return buffer

    def _allocate(self, size: int, stream: int, may_free: bool) -> Any:
        device = self._device
        try:
            return device.handle.allocate(max(size, 1), stream=device.stream(stream))
        except Exception as error:
            if not any(words in str(error) for words in ("OUT_OF_MEMORY", "Failed to allocate")):  # By version.
                raise
            if not (may_free and self.dropped):
                advice = "free some (torch.cuda.empty_cache() does), run on fewer rows at a time, or use target='cpu'"
                raise MemoryError(f"GPU {device.number} has no room for another {size:,} bytes: {advice}") from error
        self.free_dropped()
        device.stream(device.own_stream).sync()
        return self._allocate(size, stream, may_free=False)

    def shared(self, buffer: Any) -> Any:
        """The same memory, for any stream."""
        owner = buffer if id(buffer) in self._pinned else Lease(buffer, self)
        return self._device.core.Buffer.from_handle(int(buffer.handle), buffer.size, owner=owner)

    def upload(self, dense: np.ndarray) -> Any:
        with self._device.aside() as stream:
            buffer = self._allocate(dense.nbytes, stream, may_free=False)
        self.write(buffer, dense)
        return buffer

    def write(self, buffer: Any, dense: np.ndarray) -> None:
        self._copy(int(buffer.handle), dense.ctypes.data, dense.nbytes)

    def download(self, buffer: Any, dense: np.ndarray) -> None:
        self._copy(dense.ctypes.data, int(buffer.handle), dense.nbytes)

    def _copy(self, target: int, source: int, size: int) -> None:
        with self._device.aside() as handle:
            stream, span = self._device.stream(handle), self._device.core.Buffer.from_handle
            if size:
                span(target, size).copy_from(span(source, size), stream=stream)
            stream.sync()

    def pin(self, used: object) -> None:
        """Keeps what a captured graph uses. Nothing tells us when that has run for the last time."""
        self._pinned[id(used)] = used

    def borrow(self, arrays: object, stream: int) -> None:
        """Keeps other libraries' arrays from being reused on their own streams until `stream` has done with them."""
        if self._device.is_capturing(stream):
            self.pin(arrays)
        else:
            self._borrowed.append((self._device.stream(stream).record(), arrays))

    def tidy(self, stream: int) -> None:
        """Lets go of what it can. Each call starts with this."""
        if not (self._borrowed or self.dropped):
            return
        sizes = [getattr(each, "size", 0) for each in self.dropped.copy()]
        is_due = len(sizes) >= MOST_DROPPED or sum(sizes) >= MOST_DROPPED_BYTES
        if (self._borrowed or is_due) and not self._device.is_capturing(stream):
            with self._device.aside():
                self._return_borrowed()
                if is_due:
                    self.free_dropped()

    def _return_borrowed(self) -> None:
        with suppress(IndexError):  # Another thread may take the last.
            while (oldest := self._borrowed.popleft())[0].is_done:
                pass
            self._borrowed.appendleft(oldest)

    def free_dropped(self) -> None:
        """The host does not wait: the buffers are freed on our own stream, once all that is queued now has run."""
        device, taken = self._device, []
        with suppress(IndexError):
            while True:
                taken.append(self.dropped.popleft())
        stream = device.stream(device.own_stream)
        stream.wait(device.record_all_streams())
        for buffer in taken:
            if isinstance(buffer, device.core.Buffer):
                buffer.close(stream)
        if not all(isinstance(each, device.core.Buffer) for each in taken):
            self._borrowed.append((stream.record(), taken))  # Unloading a kernel is in no stream's order.
