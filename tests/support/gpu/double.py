"""Puts the test double in the driver's place, so that the real cuda.core launches onto the shim."""

import ctypes
import subprocess
import sys
import threading
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

from rowwise.gpu import device, nvrtc

from .shim import HERE, Pointer, Shim, compile_cpp, parameters

LAUNCHER = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_uint), c_uint64, c_int, POINTER(POINTER(c_uint64)))
LAUNCH_FAILED = 719


def has_driver():
    """Whether a real driver offers a GPU. It asks in another process, which leaves this one free for the double."""
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def build_driver(folder):
    path = Path(folder) / "libcuda.so.1"
    compile_cpp("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", HERE / "driver.cpp", "-o", path)
    return path


class Double:
    """There is no taking it out of a process again."""

    def __init__(self, folder):
        # Whoever asks for a library by the name of one that is loaded gets that one.
        self._library = ctypes.CDLL(str(build_driver(folder)), ctypes.RTLD_GLOBAL)
        self._library.double_take_events.restype = c_char_p
        device._probe.cache_clear()  # An earlier test may have found no driver.
        self._launcher = LAUNCHER(self._launch)
        self._library.double_set_launcher(self._launcher)
        self._one_at_a_time = threading.Lock()
        self.shim = Shim(folder)
        self.faults = []
        # The shim runs source, not machine code, so NVRTC's time is spent only where a test asks for it.
        self.uses_nvrtc = False
        self._images, self._real_cubin = {}, nvrtc.cubin
        nvrtc.cubin = self._cubin

    def _cubin(self, source, arch):
        image = self._real_cubin(source, arch) if self.uses_nvrtc else source.encode()
        self._images[ctypes.cast(c_char_p(image), c_void_p).value] = image, source
        return image

    def _launch(self, image, sizes, stream, device, arguments):
        try:
            source = self._images[image][1]
            kinds = parameters(source)
            values = [self._argument(kind, arguments[place][0], device) for place, kind in enumerate(kinds)]
            with self._one_at_a_time:
                self.shim.run(source, sizes[:2], sizes[3], sizes[6], values)
        except BaseException as error:  # An exception cannot pass through the driver.
            self.faults.append(error)
            print(f"the launch failed: {error}", file=sys.stderr)
            return LAUNCH_FAILED
        return 0

    def _argument(self, kind, word, device):
        if not kind.endswith("*") or not word:
            return word
        start, size, owner = c_size_t(), c_size_t(), c_int()
        found = self._library.double_find(c_size_t(word), byref(start), byref(size), byref(owner))
        assert found, f"a {kind} argument does not point into device memory"
        assert owner.value == device, f"a kernel on GPU {device} was given memory of GPU {owner.value}"
        return Pointer(word, start.value, size.value, not kind.startswith("const"))

    def take_events(self):
        """What was launched, copied, waited for, recorded or synchronized since the last time, and on which stream."""
        lines = self._library.double_take_events().decode().splitlines()
        return [(event, int(stream)) for event, stream in map(str.split, lines)]

    def allocation_count(self):
        return self._library.double_allocation_count()

    def skip_kernels(self, skip):
        """While it skips them, a launch costs the host about what the real driver's caller pays before the driver."""
        self._library.double_set_launcher(None if skip else self._launcher)
