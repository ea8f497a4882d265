"""Windows, on x86-64."""

import ctypes
import os
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .base import System

assert sys.platform == "win32"

# A SYSTEM_LOGICAL_PROCESSOR_INFORMATION, read as a cache's: processors, relationship, level, bytes and type.
_RECORD = struct.Struct("<QI4xB3xII4x")
_IS_A_CACHE, _FOR_INSTRUCTIONS = 2, 1
_NO_WINDOW = 0x08000000  # CREATE_NO_WINDOW, which also parts a process from the console's Ctrl-C.
_SECONDS_TO_LOAD = 60  # A younger copy may be one that another process is about to load.


class Windows(System):
    def cache_sizes(self) -> dict[str, int]:
        """Those of the first processor."""
        records = ctypes.create_string_buffer(1024 * _RECORD.size)
        size, sizes = ctypes.c_uint32(len(records)), {}
        if not ctypes.WinDLL("kernel32").GetLogicalProcessorInformation(records, ctypes.byref(size)):
            return {}
        for processors, relationship, level, cache_bytes, kind in _RECORD.iter_unpack(records.raw[: size.value]):
            if relationship == _IS_A_CACHE and processors & 1 and kind != _FOR_INSTRUCTIONS and 1 <= level <= 3:
                sizes[("first", "second", "last")[level - 1]] = cache_bytes
                if level == 3:
                    sizes["sharers"] = processors.bit_count()
        return sizes

    def processor_features(self) -> bytes:
        return os.fsencode(os.environ.get("PROCESSOR_IDENTIFIER", ""))

    def after_fork(self, in_child: Callable[[], None]) -> None:
        """There is no fork."""

    def is_private(self, folder: Path) -> bool:
        """Python gives a folder that is made with mode 0o700 to its user alone. An existing one's list is not read."""
        return folder.is_dir()

    @contextmanager
    def loadable_copy(self, library: bytes) -> Iterator[str]:
        """A file cannot be removed while it is loaded, so each copy is removed by whoever next makes one."""
        import tempfile

        folder = Path(tempfile.gettempdir(), "rowwise-loaded")
        folder.mkdir(mode=0o700, exist_ok=True)
        for earlier in folder.glob("*.dll"):
            with suppress(OSError):
                if earlier.stat().st_mtime < time.time() - _SECONDS_TO_LOAD:
                    earlier.unlink()
        with tempfile.NamedTemporaryFile(suffix=".dll", dir=folder, delete=False) as copy:
            copy.write(library)
        yield copy.name

    def own_compiler(self) -> str | None:
        """Microsoft's has no vector types, and gcc does not align the stack for AVX here."""
        return None

    def words_of(self, command: str) -> list[str]:
        import shlex

        words = shlex.shlex(command, posix=True)
        words.whitespace_split, words.commenters, words.escape, words.quotes = True, "", "", '"'
        return list(words)

    def show_folder(self, folder: Path, at: Path) -> None:
        import shutil

        shutil.copytree(folder, at, copy_function=shutil.copyfile)  # A link takes a privilege.

    def compiler_options(self, temporary: Path) -> dict[str, Any]:
        return {"env": os.environ | dict.fromkeys(("TMP", "TEMP"), str(temporary)), "creationflags": _NO_WINDOW}

    def stop_compiler(self, process_id: int) -> None:
        import subprocess

        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(process_id)], capture_output=True, creationflags=_NO_WINDOW)

    def library_flags(self) -> list[str]:
        return ["-shared"]
