"""Arrays next to memory that cannot be touched: a stray vector load crashes, even one that a sanitizer cannot see."""

import ctypes
import mmap
import sys

import numpy as np

FILLER = 0xA5


def _forbid(address, size):
    address, size = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        no_access = 1
        assert ctypes.windll.kernel32.VirtualProtect(address, size, no_access, ctypes.byref(ctypes.c_uint32()))
    else:
        assert ctypes.CDLL(None).mprotect(address, size, 0) == 0


def _between_guards(size):
    """At least `size` bytes of filler, with a guard page on either side."""
    page = mmap.PAGESIZE
    usable = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    for guard in (0, page + usable):
        _forbid(memory.ctypes.data + guard, page)
    memory[page:-page] = FILLER
    return memory[page:-page]


class Guarded:
    """`array` has these strides, in items, and lies `gap` bytes from the guard at its "end", or at its "start"."""

    def __init__(self, shape, dtype, strides, guard="end", gap=0):
        size = np.dtype(dtype).itemsize
        reaches = [(count - 1) * stride * size for count, stride in zip(shape, strides, strict=True)]
        span = sum(map(abs, reaches)) + size
        self._memory = _between_guards(span + gap)
        lowest = gap if guard == "start" else len(self._memory) - gap - span
        first = lowest - sum(reach for reach in reaches if reach < 0)
        self.array = np.ndarray(shape, dtype, self._memory, first, [stride * size for stride in strides])
        self._bytes = np.ndarray((*shape, size), np.uint8, self._memory, first, (*self.array.strides, 1))

    def only_the_array_was_written(self):
        """It erases the array."""
        self._bytes[...] = FILLER
        return bool((self._memory == FILLER).all())


def guarded_copy(values, guard="end", gap=0):
    strides = [stride // values.itemsize for stride in values.strides]
    copy = Guarded(values.shape, values.dtype, strides, guard, gap).array
    copy[...] = values
    return copy
