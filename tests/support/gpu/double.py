"""Puts the test double in the driver's place, so that the real cuda.core launches onto the shim."""

import ctypes
import subprocess
import sys
import threading
from contextlib import contextmanager
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import partial
from pathlib import Path

from rowwise.gpu import device, nvrtc

from .shim import HERE, Pointer, Shim, compile_cpp, parameters

LAUNCHER = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_uint), c_bool, c_uint64, c_int, POINTER(POINTER(c_uint64)))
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
        self._library.double_take_log.restype = c_char_p
        self._library.double_use.restype = self._library.double_is_loaded.restype = c_bool
        self._library.double_exchange_free_bytes.restype = c_size_t
        device._probe.cache_clear()  # An earlier test may have found no driver.
        self._launcher = LAUNCHER(self._launch)
        self._library.double_set_launcher(self._launcher)
        self._one_at_a_time = threading.Lock()
        self.shim = Shim(folder)
        self.faults = []
        self._graphs = {}
        # The shim runs source, not machine code, so NVRTC's time is spent only where a test asks for it.
        self.uses_nvrtc = False
        self._images, self._real_cubin = {}, nvrtc.cubin
        nvrtc.cubin = self._cubin

    def _cubin(self, source, arch):
        image = self._real_cubin(source, arch) if self.uses_nvrtc else source.encode()
        self._images[ctypes.cast(c_char_p(image), c_void_p).value] = image, source
        return image

    def _launch(self, image, sizes, is_cooperative, stream, device, arguments):
        try:
            words = [arguments[place][0] for place in range(len(parameters(self._images[image][1])))]
            launch = partial(self._run, image, (sizes[:2], sizes[3], sizes[6], is_cooperative), stream, device, words)
            if stream in self._graphs:
                self._graphs[stream].append(launch)
            else:
                launch()
        except BaseException as error:  # An exception cannot pass through the driver.
            self.faults.append(error)
            print(f"the launch failed: {error}", file=sys.stderr)
            return LAUNCH_FAILED
        return 0

    def _run(self, image, shape, stream, device, words):
        assert self._library.double_is_loaded(c_void_p(image)), "the kernel has been unloaded"
        source = self._images[image][1]
        values = [self._argument(*each, stream, device) for each in zip(parameters(source), words, strict=True)]
        with self._one_at_a_time:
            self.shim.run(source, *shape, values)

    def _argument(self, kind, word, stream, device):
        if not kind.endswith("*") or not word:
            return word
        start, size, owner = self.use(word, stream)
        assert owner == device, f"a kernel on GPU {device} was given memory of GPU {owner}"
        return Pointer(word, start, size, not kind.startswith("const"))

    def use(self, address, stream):
        """Queues work on the buffer at an address, as any library might. Gives its start, its size and its device."""
        start, size, owner = c_size_t(), c_size_t(), c_int()
        found = self._library.double_use(c_size_t(address), c_size_t(stream), byref(start), byref(size), byref(owner))
        assert found, "an argument does not point into device memory"
        return start.value, size.value, owner.value

    @contextmanager
    def capturing(self, stream):
        """Launches on the stream do not run. Gives a function that runs them, as a CUDA graph would."""
        launches = self._graphs[stream] = []
        self._library.double_capture(c_size_t(stream))
        try:
            yield lambda: [launch() for launch in launches]
        finally:
            self._library.double_capture(c_size_t(0))
            del self._graphs[stream]

    @contextmanager
    def with_free_bytes(self, size):
        before = self._library.double_exchange_free_bytes(c_size_t(size))
        try:
            yield
        finally:
            self._library.double_exchange_free_bytes(c_size_t(before))

    def take_events(self):
        """What was launched, copied, waited for, recorded or synchronized since the last time, and on which stream."""
        lines = self._library.double_take_log(False).decode().splitlines()
        return [(event, int(stream)) for event, stream in map(str.split, lines)]

    def take_broken_rules(self):
        """Those of queues.h and driver.cpp, since the last time."""
        return self._library.double_take_log(True).decode().splitlines()

    def allocation_count(self):
        return self._library.double_allocation_count()

    def skip_kernels(self, skip):
        """While it skips them, a launch costs the host about what the real driver's caller pays before the driver."""
        self._library.double_set_launcher(None if skip else self._launcher)
