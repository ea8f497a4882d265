"""Running the user's C compiler."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from ..resources import headers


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


def build_library(source: str, flags: list[str], seconds: float) -> bytes:
    compiler = command()
    with tempfile.TemporaryDirectory(prefix="rowwise-") as name:
        source_file, library, log = (Path(name, file) for file in ("steps.c", "steps.so", "log"))
        source_file.write_text(source)
        arguments = [
            *flags,
            "-shared",
            "-fPIC",
            "-I",
            str(headers("simd")),
            str(source_file),
            "-o",
            str(library),
            "-lm",
        ]
        with log.open("wb") as output:
            # In a session of its own, so that the programs which it starts can be stopped with it.
            process = subprocess.Popen(
                [*compiler, *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise CompilerError(f"{compiler[0]} did not finish in {seconds:.0f} seconds") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if status:
            raise CompilerError(f"{compiler[0]} failed: {log.read_text(errors='replace')[-500:].strip() or status}")
        return library.read_bytes()
