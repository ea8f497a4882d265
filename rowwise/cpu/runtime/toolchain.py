"""Running the user's C compiler."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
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


def build_library(source: str, flags: list[str], seconds: float) -> bytes:
    compiler = command()
    program = os.path.abspath(shutil.which(compiler[0]) or compiler[0])
    with tempfile.TemporaryDirectory(prefix="rowwise-") as name:
        source_file, library, log = (Path(name, file) for file in ("steps.c", "steps.so", "log"))
        source_file.write_text(source)
        # The compiler is given relative names only, since gcc copies a header's path into its assembly unescaped.
        Path(name, "include").symlink_to(headers("simd").absolute())
        # A -ffast-math in `CC` would change results, and its library would set flush to zero for the whole process.
        options = ["-fno-fast-math", *flags, "-shared", "-fPIC", "-Iinclude"]
        with log.open("wb") as output:
            process = subprocess.Popen(
                [program, *compiler[1:], *options, source_file.name, "-o", library.name, "-lm"],
                cwd=name,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {"TMPDIR": name},  # A compiler that is stopped does not remove its own files.
                start_new_session=True,  # So that the programs which it starts can be stopped with it.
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
