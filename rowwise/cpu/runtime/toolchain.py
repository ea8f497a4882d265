"""Running the user's C compiler."""

import math
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

from ...resources import headers


class CompilerError(Exception):
    pass


class NoCompilerError(CompilerError):
    pass


def command() -> list[str]:
    """`CC` may carry flags, as it may for make."""
    try:
        words = shlex.split(os.environ.get("CC") or "cc")
    except ValueError as error:
        raise CompilerError(f"CC cannot be read: {error}") from None
    if not words or not shutil.which(words[0]):
        raise NoCompilerError(f"there is no C compiler called {' '.join(words[:1])!r}; install one, or name it in CC")
    return words


class Build:
    """A compiler at work on a library. It is stopped after `seconds`, or when this is dropped or the process ends."""

    def __init__(self, source: str, flags: list[str], seconds: float) -> None:
        compiler = command()
        program = os.path.abspath(shutil.which(compiler[0]) or compiler[0])
        self._name, self._seconds, self._deadline = compiler[0], seconds, time.monotonic() + seconds
        self._folder = folder = Path(tempfile.mkdtemp(prefix="rowwise-"))
        self._started: list[subprocess.Popen[bytes]] = []
        self.owner = os.getpid()
        self._end = weakref.finalize(self, _end, self._started, folder, self.owner)
        try:
            (folder / "steps.c").write_text(source)
            # The compiler is given relative names only, since gcc copies a header's path into its assembly unescaped.
            (folder / "include").symlink_to(headers("simd").absolute())
            # A -ffast-math in `CC` would change results, and its library would set flush to zero for the whole process.
            options = ["-fno-fast-math", *flags, "-shared", "-fPIC", "-Iinclude"]
            with (folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    [program, *compiler[1:], *options, "steps.c", "-o", "steps.so", "-lm"],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | {"TMPDIR": str(folder)},  # A compiler that is stopped leaves its own files.
                    start_new_session=True,  # So that the programs which it starts can be stopped with it.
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
                log = (self._folder / "log").read_text(errors="replace")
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
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    shutil.rmtree(folder, ignore_errors=True)


def build_library(source: str, flags: list[str], seconds: float) -> bytes:
    library = Build(source, flags, seconds).library(math.inf)
    assert library is not None
    return library
