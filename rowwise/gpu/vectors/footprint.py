"""What a schedule asks of a thread: the values that it keeps between passes, and the room that its states take."""

from collections.abc import Sequence
from typing import NamedTuple

from ... import ir
from ...compiler.buffers import buffers_read
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.dtypes import numpy_dtype
from ...ir.extent import Extent
from ..access import Access
from ..loops import is_branch, phases_in


class Kept(NamedTuple):
    """An input or a staged value that is carried from one phase to later ones."""

    node: Node
    extent: Extent
    dtype: str  # A storage dtype: inputs are kept as they were loaded.
    first: int
    last: int
    in_strip: bool  # It is in shared memory even when the row is in registers, since other threads read it.


class Footprint:
    """Sizes are in bytes for one column."""

    def __init__(self, schedule: Schedule, inputs: Sequence[Access]) -> None:
        self.schedule = schedule
        self._inputs = inputs
        self.phases = phases = phases_in(schedule)
        branches = (loop for loop, scheduled in schedule.loops.items() if is_branch(loop, scheduled))
        seldom = {phase for loop in branches for phase in phases_in(schedule, loop)}
        looked_up = buffers_read(ir.walk(schedule.program.roots))
        uses: dict[tuple[Node, Extent], list[int]] = {}
        for number, phase in enumerate(phases):
            # A loop may have no rounds, so it is never the first to keep an input. A branch is no reason to keep one.
            loads = [node for node in self.fresh(phase) if phase in schedule.phases or (node, phase.extent) in uses]
            for node in dict.fromkeys([*loads * (phase not in seldom), *phase.stages, *phase.restores]):
                uses.setdefault((node, phase.extent), []).append(number)
        self.kept = [
            Kept(node, extent, self.dtype(node), numbers[0], numbers[-1], node in looked_up or _asks_for_strip(node))
            for (node, extent), numbers in uses.items()
            if len(numbers) > 1 or node in looked_up
        ]

        computed = [node for phase in phases for node in (*phase.values, *_updating(phase))]
        # A rough count.
        self.instructions = sum(ir.cost(node) if isinstance(node, ir.Apply) else 1 for node in computed)

        in_registers = [kept for kept in self.kept if not kept.in_strip]
        self.kept_bytes = self.bytes_of([kept.node for kept in self.kept])
        self.strip_bytes = self.bytes_of([kept.node for kept in self.kept if kept.in_strip])
        primary_bytes = numpy_dtype(inputs[0].dtype).itemsize
        self.fresh_bytes = max([primary_bytes, *(self.bytes_of(self.fresh(phase)) for phase in phases)])
        # A value that a phase stages can take the registers of one that it uses up.
        self.register_bytes = self.fresh_bytes
        for number, phase in enumerate(phases):
            before = {kept.node for kept in in_registers if kept.first < number <= kept.last} | {*self.fresh(phase)}
            after = [kept.node for kept in in_registers if kept.first <= number < kept.last]
            self.register_bytes = max(self.register_bytes, self.bytes_of(list(before)), self.bytes_of(after))

    def fresh(self, phase: Phase) -> list[Node]:
        """The loads that go to device memory, and so are all started before any is waited for."""
        return [node for node in self.loads(phase) if isinstance(node, ir.Load) and not self._inputs[node.slot].reused]

    def cached(self, phase: Phase) -> list[Node]:
        """The loads that should hit the cache, and so are made just before they are used."""
        fresh = self.fresh(phase)
        return [node for node in self.loads(phase) if node not in fresh]

    def loads(self, phase: Phase) -> list[Node]:
        return [node for node in phase.values if ir.is_load(node) and self._inputs[ir.slot_of(node)].kind != "by value"]

    def dtype(self, node: Node) -> str:
        return self._inputs[ir.slot_of(node)].dtype if ir.is_load(node) else node.dtype

    def bytes_of(self, nodes: Sequence[Node]) -> int:
        return sum(numpy_dtype(self.dtype(node)).itemsize for node in nodes)


def _updating(phase: Phase) -> list[Node]:
    updates = (update for folded in phase.folds for update in folded.updates)
    nodes = ir.walk(updates, ir.stateful_operands)
    return [node for node in nodes if node.level == Level.STATE and node.args]


def _asks_for_strip(node: Node) -> bool:
    return isinstance(node, ir.Buffer) and node.shared
