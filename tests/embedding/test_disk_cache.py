"""Whatever has happened to the cache of compiled steps, results are right and nothing bad is loaded."""

import errno
import os
import stat
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget, is_fused
from support.processes import finish, start

import rowwise as rw
from rowwise.cpu.runtime import disk, jit
from rowwise.cpu.system import system

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(400, dtype=np.float32).reshape(8, 50)


def fuse_and_check(shift=1):
    """As a new process would."""
    kernel = forget(rw.kernel(lambda x: x * x - shift))
    kernel.compile(X)
    assert is_fused(kernel, X)
    assert_same_bits(kernel(X), X * X - shift)


def entries(folder):
    return sorted((folder / "cpu").iterdir())


def test_an_entry_saves_compiling_and_is_private(compiler, cache_folder):
    umask = os.umask(0)
    try:
        fuse_and_check()
    finally:
        os.umask(umask)
    fuse_and_check()
    assert compiler.runs == 1
    (entry,) = entries(cache_folder)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_folder, entry.parent, entry)] == [0o700, 0o700, 0o600]


DAMAGE = {
    "empty": lambda entry: b"",
    "truncated": lambda entry: entry[: len(entry) // 2],
    "without its seal": lambda entry: entry[: -disk.SEAL_BYTES],
    "zeroed": lambda entry: bytes(len(entry)),
    "one bit flipped": lambda entry: entry[:4500] + bytes([entry[4500] ^ 1]) + entry[4501:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_rebuilt_and_never_loaded(damage, compiler, cache_folder):
    fuse_and_check()
    (entry,) = entries(cache_folder)
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    with mock.patch.object(jit.Batch, "_load", autospec=True, side_effect=jit.Batch._load) as load:
        fuse_and_check()
    assert (load.call_count, compiler.runs) == (1, 2)
    fuse_and_check()
    assert compiler.runs == 2


def test_a_sound_entry_under_the_wrong_name_is_rebuilt(compiler, cache_folder):
    fuse_and_check(1)
    fuse_and_check(2)
    first, second = entries(cache_folder)
    second.write_bytes(first.read_bytes())
    fuse_and_check(1)
    fuse_and_check(2)
    assert compiler.runs == 3


def test_a_sealed_entry_that_cannot_be_loaded_is_rebuilt(compiler, cache_folder):
    fuse_and_check()
    disk.write(entries(cache_folder)[0].name, b"no library")
    fuse_and_check()
    assert compiler.runs == 2


def test_truncating_an_entry_that_is_in_use(compiler, cache_folder):
    fuse_and_check()
    kernel = forget(rw.kernel(lambda x: x * x - 1))
    kernel.compile(X)
    assert compiler.runs == 1
    os.truncate(entries(cache_folder)[0], 0)
    assert_same_bits(kernel(X), X * X - 1)


@pytest.mark.parametrize("other", ["processor", "version", "compiler"])
def test_an_entry_from_elsewhere_is_not_used(other, compiler, cache_folder, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(jit, "_platform", jit._platform.__wrapped__)
        if other == "processor":
            elsewhere.setattr(system, "processor_features", lambda: b"flags : fpu")
        elif other == "version":
            (tmp_path / "simd.h").write_text("/* Older. */")
            elsewhere.setattr(jit, "headers", lambda target: tmp_path)
        else:
            elsewhere.setenv("CC", f"{compiler.command} -g")
        fuse_and_check()
    fuse_and_check()
    assert compiler.runs == len(entries(cache_folder)) == 2


@pytest.mark.parametrize("sharing", ["writable by others", "owned by another"])
def test_a_shared_folder_is_neither_read_nor_written(sharing, compiler, cache_folder, monkeypatch):
    fuse_and_check(1)
    before = entries(cache_folder)
    if sharing == "writable by others":
        (cache_folder / "cpu").chmod(0o777)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    fuse_and_check(1)
    fuse_and_check(2)
    assert compiler.runs == 3
    assert entries(cache_folder) == before


def failing_with(number):
    return mock.Mock(side_effect=OSError(number, os.strerror(number)))


def test_a_read_only_cache_is_still_read(compiler, monkeypatch):
    fuse_and_check(1)
    # Permissions would not stop root.
    monkeypatch.setattr(tempfile, "mkstemp", failing_with(errno.EROFS))
    monkeypatch.setattr(os, "utime", failing_with(errno.EROFS))
    for shift in (1, 2, 2):
        fuse_and_check(shift)
    assert compiler.runs == 3


def test_a_full_disk_leaves_nothing_half_written(compiler, cache_folder, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        failing_with(errno.ENOSPC)()

    monkeypatch.setattr(Path, "write_bytes", write_half)
    fuse_and_check()
    assert entries(cache_folder) == []


def test_a_folder_that_cannot_be_made(compiler, cache_folder):
    cache_folder.write_text("A file is in the way.")
    fuse_and_check()
    assert cache_folder.read_text() == "A file is in the way."


def test_the_oldest_entries_go_and_other_files_stay(cache_folder, monkeypatch):
    monkeypatch.setattr(disk, "MOST_BYTES", 3500)
    names = [digit * 64 for digit in "01234"]
    for age, name in enumerate(names[:3]):
        disk.write(name, bytes(1000))
        os.utime(cache_folder / "cpu" / name, (age, age))
    for name in ("notes.txt", f"{names[4]}.abandoned.partial"):
        (cache_folder / "cpu" / name).write_bytes(bytes(4000))
        os.utime(cache_folder / "cpu" / name, (0, 0))
    assert disk.read(names[0]) == bytes(1000)
    disk.write(names[3], bytes(1000))
    assert [path.name for path in entries(cache_folder)] == [names[0], names[2], names[3], "notes.txt"]


def _fuse_and_churn(number):
    for shift in range(3):
        fuse_and_check(shift)
    disk.MOST_BYTES = 200_000
    for turn in range(300):
        name = f"{turn % 7:064}"
        disk.write(name, bytes([number]) * 20_000)
        assert disk.read(name) in (None, *(bytes([writer]) * 20_000 for writer in range(3)))


def test_several_processes_write_at_once(compiler, cache_folder):
    for process in [start(_fuse_and_churn, number) for number in range(3)]:
        assert finish(process) == ""
    assert all(disk.read(path.name) for path in entries(cache_folder))
