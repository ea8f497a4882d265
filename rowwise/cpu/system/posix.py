"""What Linux and macOS do alike."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .base import System

if TYPE_CHECKING:
    from pathlib import Path


class Posix(System):
    def after_fork(self, in_child: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=in_child)

    def is_private(self, folder: "Path") -> bool:
        status = folder.stat()
        return status.st_uid == os.geteuid() and not status.st_mode & 0o022

    @contextmanager
    def loadable_copy(self, library: bytes) -> Iterator[str]:
        import tempfile

        with tempfile.NamedTemporaryFile(prefix="rowwise-", suffix=".so") as copy:
            copy.write(library)
            copy.flush()
            yield copy.name

    def own_compiler(self) -> str | None:
        import shutil

        return "cc" if shutil.which("cc") else None

    def words_of(self, command: str) -> list[str]:
        import shlex

        return shlex.split(command)

    def show_folder(self, folder: "Path", at: "Path") -> None:
        at.symlink_to(folder.absolute())

    def compiler_options(self, temporary: "Path") -> dict[str, Any]:
        return {"env": os.environ | {"TMPDIR": str(temporary)}, "start_new_session": True}

    def stop_compiler(self, process_id: int) -> None:
        import signal

        os.killpg(process_id, signal.SIGKILL)

    def library_flags(self) -> list[str]:
        return ["-shared", "-fPIC", "-lm"]
