"""Builds generated CUDA source for the host, with ASan and UBSan, and runs it in the process that shim.cpp makes."""

import ctypes
import os
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from rowwise.gpu.plan import KERNEL_NAME

HERE = Path(__file__).parent
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Unoptimised code builds several times sooner, and most launches are small. No pointer is null, and stack arrays are
# covered by the bounds checks, so the checks that cost the most to compile are left out.
KERNEL_FLAGS = ["-O0", "-fno-sanitize=null,pointer-overflow,vptr", "--param=asan-stack=0", "-ffp-contract=off"]
# ASan's checks build sooner as calls than inline.
KERNEL_FLAGS += ["--param=asan-instrumentation-with-call-threshold=0"]
END_OF_HEADERS = "}  // namespace rw\n"
KERNELS_A_FILE = 24


class ShimError(Exception):
    """A sanitizer, or the shim itself, stopped a kernel."""


class Pointer(NamedTuple):
    """An argument that points into the buffer of `size` bytes at `start`."""

    address: int
    start: int
    size: int
    written: bool


def parameters(source):
    """The C++ type of each of a kernel's parameters."""
    declared = re.search(rf"{KERNEL_NAME}\(([^)]*)\)", source)[1]
    return [each.strip().rpartition(" ")[0] for each in declared.split(",")]


def compile_cpp(*arguments):
    done = subprocess.run(["g++", "-std=c++17", "-pipe", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:6000]


class Shim:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._built = {}
        self._process = None
        self.seed = 1
        # Only the kernels are instrumented: the scheduler's jumps between stacks would confuse ASan.
        compile_cpp("-O1", "-c", "-fcf-protection=none", HERE / "shim.cpp", "-o", self._folder / "shim.o")
        compile_cpp(self._folder / "shim.o", *SANITIZERS, "-rdynamic", "-ldl", "-o", self._folder / "shim")

    def build(self, sources):
        """Compiles ahead, many kernels to a file, which shares the work on the headers' templates."""
        by_headers = {}
        for source in dict.fromkeys(source for source in sources if source not in self._built):
            headers, end, _ = source.rpartition(END_OF_HEADERS)
            by_headers.setdefault(headers + end, []).append(source)
        files = []
        for headers, group in by_headers.items():
            count = -(-len(group) // KERNELS_A_FILE)
            files += [self._write(headers, group[start::count]) for start in range(count)]
        flags = [*SANITIZERS, *KERNEL_FLAGS, "-fno-strict-aliasing", "-fno-exceptions", "-shared", "-fPIC"]
        flags += ["-fvisibility-inlines-hidden", "-nostdlib", "-include", HERE / "shim.h"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda path: compile_cpp(*flags, path, "-o", path.with_suffix(".so")), files))

    def _write(self, headers, sources):
        path = self._folder / f"kernels{len(self._built)}.cpp"
        text = [headers]
        for source in sources:
            name = f"kernel{len(self._built)}"
            self._built[source] = path.with_suffix(".so"), f"launch_{name}"
            words = (f"__builtin_bit_cast({kind}, words[{place}])" for place, kind in enumerate(parameters(source)))
            text.append(f"#define {KERNEL_NAME} {name}\nnamespace of_{name} {{{source.removeprefix(headers)}")
            text.append(f'extern "C" void launch_{name}(const u64* words) {{ {name}({", ".join(words)}); }}')
            text.append(f"}}\n#undef {KERNEL_NAME}")
        path.write_text("\n".join(text))
        return path

    def run(self, source, grid, threads, shared_bytes, is_cooperative, arguments):
        """Each argument is a `Pointer`, or the 64 bits of a number."""
        self.build([source])
        pointers = [each for each in arguments if isinstance(each, Pointer)]
        buffers = {each.start: each for each in sorted(pointers, key=lambda each: each.written)}
        self.seed += 1
        message = [_words(len(text)) + text for text in map(os.fsencode, self._built[source])]
        message.append(_words(*grid, threads, shared_bytes, is_cooperative, self.seed, len(buffers)))
        for _, start, size, written in buffers.values():
            message += [_words(start % 256, size, written), _memory(start, size)]
        message.append(_words(len(arguments)))
        for each in arguments:
            is_pointer = isinstance(each, Pointer)
            message.append(
                _words(each.address - each.start, [*buffers].index(each.start) + 1) if is_pointer else _words(each, 0)
            )

        process = self._process = self._process or self._start()
        process.stdin.writelines(message)
        process.stdin.flush()
        if process.stdout.read(1) != b"!":
            self.close()
            raise ShimError((self._folder / "report").read_text()[:3000] or f"exit status {process.returncode}")
        for _, start, size, written in buffers.values():
            if written:
                process.stdout.readinto(_memory(start, size))

    def _start(self):
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=16"}
        with (self._folder / "report").open("w") as report:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": report}
            return subprocess.Popen([self._folder / "shim"], env=environment, **pipes)

    def close(self):
        process, self._process = self._process, None
        if process:
            process.stdin.close()
            process.stdout.close()
            process.kill()  # A forked child of the tests may hold the pipe open.
            process.wait()


def _words(*values):
    return struct.pack(f"{len(values)}Q", *values)


def _memory(address, size):
    return (ctypes.c_char * size).from_address(address)
