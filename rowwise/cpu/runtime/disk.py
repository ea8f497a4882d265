"""The disk cache of compiled steps. It is disposable: whatever goes wrong with it is a miss.

An entry is a library followed by the SHA-256 of its name and those bytes.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from ...resources import cache_folder
from ..system import system

MOST_BYTES = 64 * 2**20
SEAL_BYTES = 32
# The folder is the user's choice, so it may hold files that are not ours to remove.
OWN_NAME = re.compile(r"[0-9a-f]{64}(\.\w+\.partial)?")


def _seal(name: str, library: bytes) -> bytes:
    return hashlib.sha256(name.encode() + library).digest()


def _private(folder: Path) -> Path:
    """Entries are code, so none is taken from, or left in, a folder that anyone else can write to."""
    if not system.is_private(folder):
        raise PermissionError(f"{folder} is not private")
    return folder


def read(name: str) -> bytes | None:
    with suppress(OSError):
        path = _private(cache_folder() / "cpu") / name
        entry = path.read_bytes()
        library, seal = entry[:-SEAL_BYTES], entry[-SEAL_BYTES:]
        if seal == _seal(name, library):
            with suppress(OSError):
                os.utime(path)
            return library
    return None


def write(name: str, library: bytes) -> None:
    with suppress(OSError):
        folder = cache_folder() / "cpu"
        for each in (folder.parent, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Renamed into place, so that another process sees all of an entry or none of it.
        descriptor, partial = tempfile.mkstemp(".partial", f"{name}.", _private(folder))
        os.close(descriptor)
        try:
            Path(partial).write_bytes(library + _seal(name, library))
            os.replace(partial, folder / name)
        finally:
            Path(partial).unlink(missing_ok=True)
        _evict(folder)


def _evict(folder: Path) -> None:
    """Removes the entries that were used longest ago, until the rest fit."""
    entries = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # Another process is at work here too.
            if OWN_NAME.fullmatch(path.name):
                entries.append((path.stat(), path))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
