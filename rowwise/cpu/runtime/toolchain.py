"""Finding a C compiler, and running it."""

import math
import os
import shutil
import subprocess
import tempfile
import time
import weakref
from importlib.util import find_spec
from pathlib import Path

from ...resources import headers
from ..system import system

# Left to itself, zig would use every instruction of this processor, and keep debugging tables.
ZIG_ARGUMENTS = ["cc", "-mcpu=baseline", "-s"]
# On its first run it builds its own run-time libraries.
ZIG_SETUP_SECONDS = 300
ZIG_NAMES = ("zig", "ziglang", "python-zig")


class CompilerError(Exception):
    pass


class NoCompilerError(CompilerError):
    pass


def command() -> list[str]:
    """`CC`, which may carry flags as it may for make; or the system's compiler; or that of the `jit` extra."""
    if chosen := os.environ.get("CC"):
        return _named(chosen)
    if own := system.own_compiler():
        return [own]
    if zig := _zig():
        return [zig, *ZIG_ARGUMENTS]
    raise NoCompilerError("there is no C compiler; install rowwise's `jit` extra, which brings one, or name one in CC")


def _named(setting: str) -> list[str]:
    try:
        words = system.words_of(setting)
    except ValueError as error:
        raise CompilerError(f"CC cannot be read: {error}") from None
    if not words or not shutil.which(words[0]):
        raise NoCompilerError(f"there is no C compiler called {' '.join(words[:1])!r}; install one, or name it in CC")
    return words


def _zig() -> str | None:
    package = find_spec("ziglang")
    return shutil.which("zig", path=os.path.dirname(package.origin)) if package and package.origin else None


class Build:
    """A compiler at work on a library. It is stopped after `seconds`, or when this is dropped or the process ends."""

    def __init__(self, source: str, flags: list[str], seconds: float) -> None:
        compiler = command()
        program = os.path.abspath(shutil.which(compiler[0]) or compiler[0])
        seconds += ZIG_SETUP_SECONDS * any(Path(word).stem in ZIG_NAMES for word in compiler)
        self._name, self._seconds, self._deadline = compiler[0], seconds, time.monotonic() + seconds
        self._folder = folder = Path(tempfile.mkdtemp(prefix="rowwise-"))
        self._started: list[subprocess.Popen[bytes]] = []
        self.owner = os.getpid()
        self._end = weakref.finalize(self, _end, self._started, folder, self.owner)
        try:
            (folder / "steps.c").write_text(source, "utf-8")
            # The compiler is given relative names only, since gcc copies a header's path into its assembly unescaped.
            system.show_folder(headers("simd"), folder / "include")
            # A -ffast-math in `CC` would change results, and its library would set flush to zero for the whole process.
            options = ["-fno-fast-math", *flags, "-Iinclude", "steps.c", "-o", "steps.so"]
            with (folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    [program, *compiler[1:], *options, *system.library_flags()],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    **system.compiler_options(folder),
                )
            self._started.append(process)
        except BaseException:
            self._end()
            raise

    def library(self, wait: float) -> bytes | None:
        """None if the compiler is still at work after so many seconds."""
        is_over, left = True, self._deadline - time.monotonic()
        try:
            if status := self._started[0].wait(max(min(wait, left), 0)):
                log = (self._folder / "log").read_text("utf-8", errors="replace")
                raise CompilerError(f"{self._name} failed: {log[-500:].strip() or status}")
            return (self._folder / "steps.so").read_bytes()
        except subprocess.TimeoutExpired:
            if is_over := left <= wait:
                raise CompilerError(f"{self._name} did not finish in {self._seconds:.0f} seconds") from None
            return None
        finally:
            if is_over:
                self._end()


def _end(processes: list[subprocess.Popen[bytes]], folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return  # A forked child leaves its parent's compiler alone.
    for process in processes:
        if process.poll() is None:
            system.stop_compiler(process.pid)
            process.kill()
            process.wait()
    shutil.rmtree(folder, ignore_errors=True)


def build_library(source: str, flags: list[str], seconds: float) -> bytes:
    library = Build(source, flags, seconds).library(math.inf)
    assert library is not None
    return library
