"""The disk cache of compiled steps. It is disposable: whatever goes wrong with it is a miss.

An entry is a library followed by the SHA-256 of its name and those bytes.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ..resources import cache_folder

MOST_BYTES = 64 * 2**20
SEAL_BYTES = 32


def _seal(name: str, library: bytes) -> bytes:
    return hashlib.sha256(name.encode() + library).digest()


def _private(folder: Path) -> Path:
    """Entries are code, so none is taken from, or left in, a folder that anyone else can write to."""
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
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
        with tempfile.NamedTemporaryFile(dir=_private(folder), prefix="partial-", buffering=0) as partial:
            partial.write(library + _seal(name, library))
            os.replace(partial.name, folder / name)
            _evict(folder)


def _evict(folder: Path) -> None:
    """Removes the entries that were used longest ago, until the rest fit."""
    entries = sorted(((entry.stat(), entry.path) for entry in os.scandir(folder)), key=lambda pair: -pair[0].st_mtime)
    total = 0
    for status, path in entries:
        total += status.st_size
        if total > MOST_BYTES:
            os.unlink(path)
