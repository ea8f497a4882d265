"""The module that lowers each kind of producer."""

from collections.abc import Iterator
from typing import Any, Protocol

from ... import ir
from . import scan, scatter, sort
from .routines import Routine
from .steps import FixedStep


class Lowering(Protocol):
    def lower(self, routine: Routine, node: Any) -> None:
        """Adds the instructions that fill the node's strips."""

    def fixed_steps(self) -> Iterator[FixedStep]:
        """All that `lower` may call."""


PRODUCERS: dict[type, Lowering] = {
    ir.Scan: scan,
    ir.Scatter: scatter,
    ir.Sort: sort,
}
