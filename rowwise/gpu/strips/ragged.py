"""The kernel for groups of columns: that of whole rows in strips, in which each row finds its own start and length."""

from typing import NamedTuple

from ...compiler.printer import Printer
from ...compiler.schedule import Schedule
from .. import states
from ..addresses import Address
from ..plan import with_headers
from ..states import block
from .lower import HEADERS, Lowering, Variant
from .plan import StripPlan

# The kernel's last parameters. It runs the groups in `members`, each in all of the `others` rows of the other axes.
TABLES = "const i64* members, const i64* offsets, const i64* order, i64 others"


class Grouping(NamedTuple):
    is_ragged: tuple[bool, ...]  # For each input, then each output: whether its columns are the grouped axis.
    has_order: bool


class _InRuns(Address):
    def _column_offset(self, column: str) -> str:
        return super()._column_offset(f"(start + {column})")


class _InOrder(Address):
    def _column_offset(self, column: str) -> str:
        return super()._column_offset(f"order[start + {column}]")


class _Lowering(Lowering):
    def __init__(self, schedule: Schedule, variant: Variant, grouping: Grouping) -> None:
        super().__init__(schedule, variant)
        kind, flags, addresses = _InOrder if grouping.has_order else _InRuns, iter(grouping.is_ragged), self.addresses
        addresses.inputs = [kind(*each) if next(flags) else each for each in addresses.inputs]
        addresses.outputs = [kind(*each) if next(flags) else each for each in addresses.outputs]
        addresses.last_parameters = [TABLES]

    def _for_every_row(self, printer: Printer) -> list[str]:
        return []  # What is uniform may depend on the length.

    def _row(self, printer: Printer) -> list[str]:
        printer = Printer(states.CUDA)
        own = [
            "const i64 row = group * others + other, length = offsets[group + 1] - offsets[group];",
            "const i64 start = length ? offsets[group] : 0;",
            *self._per_row(printer, self.schedule.uniform),
        ]
        return [
            "const i64 group = members[row / others], other = row % others;",
            *block("", own + super()._row(printer)),
        ]


class RaggedPlan(StripPlan):
    """Its request's length is that of the longest group, and its rows have the groups as their outermost dim."""

    grouping: Grouping

    @property
    def source(self) -> str:
        schedule, parts = self._rows.schedule, (self._variant, self.grouping)
        return schedule.program.derive(
            ("cuda", *parts), lambda: with_headers(HEADERS, _Lowering(schedule, *parts).lines())
        )
