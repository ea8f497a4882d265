"""What rowwise asks of an operating system. What only fusing needs is imported then, to keep start-up quick."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path


class System(ABC):
    @abstractmethod
    def cache_sizes(self) -> dict[str, int]:
        """Those fields of `machine.Caches` that it reports."""

    @abstractmethod
    def processor_features(self) -> bytes:
        """The same only for processors that run the same code."""

    def processor_quota(self) -> int | None:
        """The processors that this process is paid for, if that is fewer than it sees."""
        return None

    def was_forked(self) -> bool:
        """Whether OpenMP may count on threads that a fork left behind before rowwise came."""
        return False

    @abstractmethod
    def after_fork(self, in_child: Callable[[], None]) -> None: ...

    @abstractmethod
    def is_private(self, folder: "Path") -> bool:
        """Whether no other user can write to it."""

    @abstractmethod
    def loadable_copy(self, library: bytes) -> AbstractContextManager[str]:
        """The name of a file of its own to load a library from: truncating a mapped file would crash the process."""

    @abstractmethod
    def own_compiler(self) -> str | None:
        """The system's C compiler, if it has one that works."""

    @abstractmethod
    def words_of(self, command: str) -> list[str]:
        """Raises ValueError if a quotation is not closed."""

    @abstractmethod
    def show_folder(self, folder: "Path", at: "Path") -> None:
        """Makes its files readable under another name."""

    @abstractmethod
    def compiler_options(self, temporary: "Path") -> dict[str, Any]:
        """For `Popen`: the compiler keeps its own files in that folder, hears no Ctrl-C, and opens no window."""

    @abstractmethod
    def stop_compiler(self, process_id: int) -> None:
        """With the programs that it has started."""

    @abstractmethod
    def library_flags(self) -> list[str]:
        """They follow the source's name."""
