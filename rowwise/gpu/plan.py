"""A plan: the kernel for one request, and all that its launches need but addresses. Making one takes no GPU."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ..resources import headers
from ..target.context import Context
from ..target.request import Request

KERNEL_NAME = "rowwise_kernel"

# Column numbers are 32-bit below this length, which leaves a grid room to step past the end of a row.
LONG_ROW = 2**30
ANY_COUNT = 2**63
SCRATCH_HEADER = 16  # In bytes.


class Grid(NamedTuple):
    blocks: int  # They share the rows.
    parts: int = 1  # Blocks that share one row.
    is_cooperative: bool = False  # Its blocks wait for each other, so all must run at once.


class Launches(NamedTuple):
    grids: tuple[Grid, ...]
    scratch_bytes: int = 0  # If it is not 0, the kernel takes the scratch and the launch's number.


class Plan(ABC):
    """The kernel takes the inputs, the outputs, perhaps scratch and a launch's number, the row count, and `sizes`."""

    request: Request
    threads: int  # Of a block.
    shared_bytes: int
    sizes: tuple[int, ...]
    row_counts: range  # Those for which the same plan would be made, if nothing else changed.
    has_limit = False  # On its loops' rounds. If so it has scratch, and a row that reaches it sets the first word.

    @property
    @abstractmethod
    def source(self) -> str:
        """It compiles by itself, and is its own cache key."""

    @abstractmethod
    def launches(self, rows: int) -> Launches: ...

    @abstractmethod
    def context(self) -> Context: ...

    @property
    def axis(self) -> int | tuple[int, ...]:
        axes = self.request.layout.axes
        return axes[0] if len(axes) == 1 else axes


def counts_like(rows: int, thresholds: Iterable[int]) -> range:
    """The row counts that are below the same thresholds."""
    bounds = [1, *thresholds, ANY_COUNT]
    return range(max((each for each in bounds if each <= rows), default=0), min(each for each in bounds if each > rows))


def with_headers(names: Sequence[str], lines: Sequence[str]) -> str:
    return "".join(map(_header, names)) + "\n".join(lines) + "\n"


@cache
def _header(name: str) -> str:
    return (headers("cuda") / f"{name}.cuh").read_text("utf-8") + "\n"
