"""What a rolled loop carries from round to round: each variable, slot and row that a round is seen to change."""

from collections.abc import Iterator, Sequence
from itertools import product
from types import CellType
from typing import Any

import numpy as np

from ...ir import Node
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ..operands import name_of
from ..sharing import link, outdate, sharers_of
from ..values import Row, Traced
from .choices import Choice, is_same, options_of, rebuilt
from .forms import Leaf, Options
from .memory import Slot
from .paths import Flow


class _Place:
    def __init__(self, flow: Flow, label: int, slot: Slot, first: Any) -> None:
        self.slot, self.first, self.form = slot, first, Options(flow, label)
        self.end: Any = first  # What the latest pass left there.
        self.older: dict[int, Row] = {}  # The rows from before the loop that it may hold.
        self.snapshot: Any = None  # `first`, safe from later writes.


class Carrier:
    """A *pass* traces one round. It is repeated until the round changes nothing that it was not given as carried."""

    def __init__(self, flow: Flow, label: int) -> None:
        self._flow, self._label = flow, label
        self._places: dict[tuple[Any, ...], _Place] = {}
        self._rows: dict[int, Row] = {}  # From before the loop, and written to in it.
        self._outdated: dict[int, Row] = {}  # Likewise, but through another row that may share its memory.
        self._variables = flow.variables()
        self._logged, self._written = len(flow.memory.log), len(flow.tape.writes)
        self._starts: list[Any] = []
        self._uncarried: list[tuple[Slot, Any]] = []

    @property
    def layout(self) -> Any:
        return [each.form.layout for each in self._places.values()], [*self._rows], [*self._outdated]

    @property
    def leaves(self) -> list[Leaf]:
        rows = [Leaf(COMPUTE_DTYPE_OF[name_of(row)], row._bound) for row in self._rows.values()]
        return [leaf for each in self._places.values() for leaf in each.form.leaves] + rows

    def begin(self, nodes: Sequence[Node]) -> None:
        for place, value in self._values(remaining := iter(nodes)):
            place.slot.write(value)
        self._write_rows(remaining)
        self._starts = self._flow.variables()

    def _write_rows(self, nodes: Iterator[Node]) -> None:
        for row in self._rows.values():
            self._flow.tape.writes.append((row, row._node))
            row._node = next(nodes)
        for row in self._outdated.values():
            outdate(row)

    def end(self, is_settled: Any) -> list[Node] | None:
        """Undoes the pass. If `is_settled()` once the forms have been widened, this returns the updates."""
        flow, memory = self._flow, self._flow.memory
        changed = self._changed_slots()
        ends = {
            slot.identity: self._snapshot(slot.read()) for slot in [*(p.slot for p in self._places.values()), *changed]
        }
        for place in self._places.values():
            place.end = place.slot.read()
        self._uncarried = [(slot, slot.read()) for slot, _ in memory.log[self._logged :] if not slot.is_carried]
        written = [row for row, _ in flow.tape.writes[self._written :] if row._born < self._label]
        self._outdated = {id(row): row for row in written if not row.is_readable}
        self._rows = {id(row): row for row in written if row.is_readable}
        row_ends = [row._node for row in self._rows.values()]
        raw = {slot.identity: slot.read() for slot in changed}

        self._undo()
        for slot in (each for each in changed if each.identity not in self._places):
            place = self._places[slot.identity] = _Place(flow, self._label, slot, slot.read())
            place.snapshot, place.end = self._snapshot(place.first), raw[slot.identity]
            place.form.include(place.snapshot)
        for identity, place in self._places.items():
            place.form.include(ends[identity])
        if not is_settled():
            return None
        return [node for key, place in self._places.items() for node in place.form.nodes(ends[key])] + row_ends

    def _changed_slots(self) -> list[Slot]:
        memory = self._flow.memory
        pairs = zip(self._flow.cells, self._starts, strict=True)
        cells = [cell for cell, start in pairs if not is_same(*map(memory.current, (cell.cell_contents, start)))]
        logged = (slot for slot, _ in memory.log[self._logged :] if slot.is_carried)
        older = [
            slot for slot in logged if not ((birth := memory.birth_of(slot.owner)) and self._label in birth.labels)
        ]
        return [Slot(cell, "cell_contents", is_attribute=True) for cell in cells] + older

    def _undo(self) -> None:
        flow = self._flow
        for slot, old in reversed(flow.memory.log[self._logged :]):
            slot.write(old)
        for row, node in reversed(flow.tape.writes[self._written :]):
            row._node = node
        del flow.memory.log[self._logged :], flow.tape.writes[self._written :]
        for place in self._places.values():
            place.slot.write(place.first)
        flow.restore(self._variables)

    def initial(self) -> list[Node]:
        nodes = [node for each in self._places.values() for node in each.form.nodes(each.snapshot)]
        return nodes + [row._node for row in self._rows.values()]

    def finish(self, nodes: Sequence[Node]) -> None:
        """Gives every place what the loop has left there."""
        flow = self._flow
        for place, value in self._values(remaining := iter(nodes)):
            if type(place.slot.owner) is CellType and any(place.slot.owner is each for each in flow.cells):
                place.slot.write(value)
            else:
                flow.memory.write(place.slot, value)
        self._write_rows(remaining)
        for slot, value in self._uncarried:
            flow.memory.replace(slot, value)

    def _values(self, nodes: Iterator[Node]) -> list[tuple[_Place, Any]]:
        """Each row among them is marked as sharing its memory with any that it may really be."""
        values = [(place, place.form.value(nodes)) for place in self._places.values()]
        earlier: list[tuple[list[Row], list[Row], list[Row]]] = []
        for place, value in values:
            own, firsts, ends = (self._rows_in([each]) for each in (value, place.first, place.end))
            near = [each for row in firsts + ends for each in (row, *sharers_of(row))]
            place.older |= {id(row): row for row in near if row._born < self._label}
            linked = list(place.older.values())
            for others, their_firsts, their_ends in earlier:
                linked += others if _may_overlap(firsts, their_firsts) or _may_overlap(ends, their_ends) else []
            for pair in product(own, linked):
                link(*pair)
            earlier.append((own, firsts, ends))
        return values

    def _rows_in(self, values: Sequence[Any]) -> list[Row]:
        """Those that own the memory of the arrays among these."""
        memory, rows = self._flow.memory, []
        for value in (memory.current(each) for given in values for _, each in options_of(given)):
            birth = memory.birth_of(value) if type(value) is np.ndarray else None
            if birth and self._label not in birth.labels and value.dtype.kind in "biuf":
                value = memory.promoted(value)
            if isinstance(value, tuple):
                rows += self._rows_in(value)
            elif isinstance(value, Traced) and value.ndim:
                rows.append(value._owner if isinstance(value, Row) else value.flat_row)
        return rows

    def _snapshot(self, value: Any) -> Any:
        """The value as it is now, whatever is written or undone later."""
        memory, value = self._flow.memory, self._flow.memory.current(value)
        if type(value) is Choice:
            return Choice([(guard, self._snapshot(each)) for guard, each in value.options])
        if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
            return rebuilt(value, [*map(self._snapshot, value)])
        if type(value) in (list, dict) and (birth := memory.birth_of(value)) and self._label in birth.labels:
            copy = rebuilt(value, [*map(self._snapshot, value.values() if type(value) is dict else value)])
            return memory.born_with(copy, value)
        is_array = isinstance(value, Traced) and value.ndim and (not isinstance(value, Row) or value._owner.is_readable)
        return value.copy() if is_array else value


def _may_overlap(rows: list[Row], others: list[Row]) -> bool:
    return any(each is other for row, other in product(rows, others) for each in (row, *sharers_of(row)))
