"""The C++ of one pass over a row.

A thread takes `STEPS` vectors at a time. With the row in registers those are all that it has of the row, and what a
later pass needs stays in an array that unrolling turns into registers. Otherwise it loops over chunks of that size.

Two lanes take the edges of a peeled row first, so that nothing else has to ask whether an element is in the row.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, assert_never

from ... import ir
from ...compiler.printer import Printer
from ...compiler.schedule import Phase
from ...ir import Node
from ...ir.columns import ColumnMap
from .. import states
from ..access import Access, Vectors
from ..addresses import IS_IN_ROW, Addresses, in_columns, mapped, storage_type
from ..loops import has_limit, unless_given_up
from ..states import block, rounds
from ..tuning import RUN
from .exponentials import SHIFTED_SUMS, has_narrow_results, rough_exps
from .footprint import Footprint, Kept
from .tiers import Mapping

# At most this many elements are folded one after another, and this many bytes of cached operands are held at once.
GROUP_ELEMENTS = 16
GROUP_BYTES = 64


class Variant(NamedTuple):
    """All that a kernel depends on besides its program."""

    vectors: Vectors
    mapping: Mapping
    inputs: tuple[Access, ...]
    outputs: tuple[Access, ...]
    vector_maps: frozenset[ColumnMap]  # The column maps that move whole vectors.
    levels: int  # Of the `rw::Cascade` of a thread that loops.
    long_rows: bool  # Column numbers need 64 bits.


class PassWriter:
    """`printer` has the names of the per-row values that are known so far."""

    def __init__(self, footprint: Footprint, variant: Variant) -> None:
        self.footprint, self.variant = footprint, variant
        self.schedule, self.program = footprint.schedule, footprint.schedule.program
        self.vectors, self.mapping = variant.vectors, variant.mapping
        self.addresses = Addresses(self.program, variant.inputs, variant.outputs, self.vectors)
        self.inputs, self.outputs = self.addresses.inputs, self.addresses.outputs
        self.rough = rough_exps(self.program)
        self.is_split = self.mapping.tier == "split"
        self.loops = self.mapping.row_in != "registers"
        self.thread_rows = self.vectors.width if self.vectors.across else 1
        self.own_row = "e" if self.thread_rows > 1 else "0"
        kept = [] if self.mapping.row_in == "device memory" else footprint.kept
        self.kept = {(each.node, each.extent): (f"kept{number}", each) for number, each in enumerate(kept)}
        self.has_limit = has_limit(self.schedule)
        self.printer = Printer(states.CUDA)

    def each_row(self, lines: list[str]) -> list[str]:
        return lines if self.thread_rows == 1 else block("RW_UNROLL for (int e = 0; e < ROWS; ++e)", lines)

    def result(self, printer: Printer, value: Node) -> str:
        return (
            unless_given_up(printer, value, f"rounds_left[{self.own_row}]") if self.has_limit else printer.name(value)
        )

    def share(self, number: int, phase: Phase) -> list[str]:
        """A thread's share of one pass over the row. It leaves its states in the phase's total."""
        if not self.vectors.peeled:
            return self._whole_vectors(number, phase)
        total, state = f"total{number}", f"States{number}"
        lines = block("", self._edges(number, phase)) + self._whole_vectors(number, phase)
        if not phase.folds:
            return lines
        # The edges have a state of their own, since an update may count on its columns coming in order.
        return [f"{state} of_edge = {state}::identity();", *lines, f"{total} = {state}::join({total}, of_edge);"]

    def _edges(self, number: int, phase: Phase) -> list[str]:
        """The vector that ends with the head, and the one that starts with the tail."""
        loaded = [*self._fresh(number, phase), *self.footprint.cached(phase)]
        sources = {node: f"edge{position}" for position, node in enumerate(loaded)}
        lines = [f"const auto {name} = {self._load(node, at_edge=True)};" for node, name in sources.items()]
        lines += self._in_blocks(phase, "of_edge", "1", self._step(number, phase, sources, "of_edge", at_edge=True))
        has_edge = f"lane < 2{' && blockIdx.y == 0' * self.is_split} && column + WIDTH > 0 && column < end"
        return [
            f"const Column end = {_length(phase)};",
            "const Column vector = lane ? rw::whole_vectors<WIDTH>(head, end) : -1;",
            f"const Column column = {self._column('vector')};",
            *block(f"if (RW_RARELY({has_edge}))", lines),
        ]

    def _whole_vectors(self, number: int, phase: Phase) -> list[str]:
        total, state = f"total{number}", f"States{number}"
        lines = [self._end(phase)]
        if not self.loops:
            return lines + self._chunk(number, phase, total)
        start, stride = ("Column(blockIdx.y) * LANES * STEPS", "Column(parts) * ") if self.is_split else ("0", "")
        within = f"{self._column('(chunk + lane)')} < end"
        loop = f"RW_NO_UNROLL for (Column chunk = {start}; {within}; chunk += {stride}LANES * STEPS)"
        loads = self.fresh_loads(number, phase)
        if not rounds(phase):
            return lines + block(loop, loads + self._chunk(number, phase, total))
        chunk = [*loads, f"{state} of_chunk = {state}::identity();", *self._chunk(number, phase, "of_chunk")]
        return [
            *lines,
            f"{state} levels[{self.variant.levels}];",
            f"rw::Cascade<{state}, {RUN}> cascade{{levels}};",
            *block(loop, [*chunk, "cascade.add(of_chunk);"]),
            f"{total} = cascade.total();",
        ]

    def _chunk(self, number: int, phase: Phase, total: str) -> list[str]:
        """Works through STEPS vectors, a group at a time. Their loads from device memory have been started."""
        cached = {node: f"cached{position}" for position, node in enumerate(self.footprint.cached(phase))}
        sources = {node: f"{name}[step]" for node, name in self._fresh(number, phase).items()}
        sources |= {node: f"{name}[step - group]" for node, name in cached.items()}
        size = self._group_size(list(cached))
        steps = f"RW_UNROLL for (int step = group; step < group + {size}; ++step)"
        group = self._loads(cached, size, "step - group", steps, [])
        if rounds(phase) and size < self.mapping.steps:
            state = f"States{number}"
            group.append(f"{state} of_group = {state}::identity();")
            group += block(steps, self._step(number, phase, sources, "of_group"))
            group.append(f"{total} = group ? {state}::join({total}, of_group) : of_group;")
        else:
            group += block(steps, self._step(number, phase, sources, total))
        lines = block(f"RW_UNROLL for (int group = 0; group < STEPS; group += {size})", group)
        return self._in_blocks(phase, total, "STEPS", lines)

    def _in_blocks(self, phase: Phase, total: str, steps: str, lines: list[str]) -> list[str]:
        for fold, folded in enumerate(phase.folds):
            if not _is_serial(folded):
                lines = self._around_block(fold, folded, total, steps, lines)
        return lines

    def _around_block(self, fold: int, folded: ir.Fold, total: str, steps: str, chunk: list[str]) -> list[str]:
        """The chunk only gathers this fold's elements. Then their maximum shifts them all."""
        kind = f"rw::Block<{storage_type(folded.contribution.dtype)}, {steps} * WIDTH / ROWS>"
        is_rough = states.truth(has_narrow_results(self.program))
        lines = [f"const auto sums = rw::shifted_sums<{is_rough}>(block{fold}[{self.own_row}]);"]
        for number, name in zip(range(len(folded.updates)), ("top", "total", "lesser"), strict=False):
            lines.append(f"{total}.row[{self.own_row}].{states.member(fold, number)} = sums.{name};")
        return [f"{kind} block{fold}[ROWS];", *chunk, *block("", self.each_row(lines))]

    def _fresh(self, number: int, phase: Phase) -> dict[Node, str]:
        """The arrays that hold what a pass loads from device memory."""
        nodes = (node for node in self.footprint.fresh(phase) if not self._was_kept(node, number, phase))
        return {node: f"pass{number}_in{ir.slot_of(node)}" for node in nodes}

    def fresh_loads(self, number: int, phase: Phase) -> list[str]:
        every_step = "RW_UNROLL for (int step = 0; step < STEPS; ++step)"
        scope = [] if self.loops else [self._end(phase)]
        return self._loads(self._fresh(number, phase), self.mapping.steps, "step", every_step, scope)

    def _group_size(self, cached: Sequence[Node]) -> int:
        columns = self.vectors.width // self.thread_rows
        vector_bytes = self.footprint.bytes_of(cached) * self.vectors.width
        most = max(min(GROUP_ELEMENTS // columns, GROUP_BYTES // max(vector_bytes, 1), self.mapping.steps), 1)
        return math.gcd(1 << most.bit_length() - 1, self.mapping.steps)

    def _loads(self, arrays: dict[Node, str], count: int, place: str, loop: str, scope: list[str]) -> list[str]:
        declarations, loads = [], []
        for node, name in arrays.items():
            vector = self.vector_type(self.footprint.dtype(node))
            declarations.append(f"{vector} {name}[{count}];")
            loads.append(f"{name}[{place}] = column < end ? {self._load(node)} : {vector}{{}};")
        return declarations + block(loop, [*scope, self._position(), *loads]) if loads else []

    def _load(self, node: Node, at_edge: bool = False) -> str:
        return self.inputs[ir.slot_of(node)].load(ir.columns_of(node), self.variant.vector_maps, at_edge)

    def _step(
        self, number: int, phase: Phase, sources: dict[Node, str], total: str, at_edge: bool = False
    ) -> list[str]:
        """Computes one vector."""
        printer, read = self.printer.scope("x"), {}
        before: list[str] = []
        reads, each = [], []
        writes: list[str] = []
        after: list[str] = []
        for position, node in enumerate(dict.fromkeys([*self.footprint.loads(phase), *phase.restores])):
            read[node], source = f"read{position}", sources.get(node) or f"{self._slot(node, phase, at_edge)}.again()"
            reads.append(f"const auto {read[node]} = {source};")
            each.append(printer.define(node, f"{read[node]}[e]"))
        each += self.define(printer, phase.values)
        updates = [f"auto& state = {total}.row[{self.own_row}];"] * any(map(_is_serial, phase.folds))
        for fold, folded in enumerate(phase.folds):
            if not _is_serial(folded):
                place = "e" if at_edge else "step" if self.thread_rows > 1 else "step * WIDTH + e"
                updates.append(f"block{fold}[{self.own_row}].values[{place}] = {printer.name(folded.contribution)};")
            elif folded.contribution in read and self._compares_in_pairs(folded) and not at_edge:
                top = f"{total}.row[0].{states.member(fold, 0)}"
                reads.append(f"{top} = rw::maximum({top}, rw::largest({read[folded.contribution]}));")
            else:
                updates += states.update(printer, fold, folded)

        for name, kept in self.kept.values():
            if kept.first == number:
                vector = sources.get(kept.node)
                if vector is None:
                    vector = f"new_{name}"
                    before.append(f"{self.vector_type(kept.dtype)} {vector}{{}};")
                    each.append(f"{vector}.set(e, {printer.name(kept.node)});")
                # Registers are set whether or not the vector is in the row, or they would seem live from the start.
                (writes if self.is_shared(kept) else after).append(
                    f"{self._slot(kept.node, phase, at_edge)} = {vector};"
                )
        for position in phase.outputs:
            output = self.program.outputs[position]
            reads.append(f"{self.vector_type(output.dtype)} result{position}{{}};")
            each.append(f"result{position}.set(e, {self.result(printer, output.value)});")
            writes.append(self.outputs[position].store(f"result{position}", at_edge))
        each += block(f"if ({IS_IN_ROW})", updates) if at_edge and updates else updates
        work = reads + block("RW_UNROLL for (int e = 0; e < WIDTH; ++e)", each) + writes
        return (
            before + work + after if at_edge else [self._position(), *before, *block("if (column < end)", work), *after]
        )

    def _compares_in_pairs(self, folded: ir.Fold) -> bool:
        """Whether it is the maximum of an input's 16-bit floats, which lie two in a register."""
        row, (across, width, _) = folded.contribution, self.vectors
        if across or width < 2 or self.footprint.dtype(row) not in ("float16", "bfloat16"):
            return False
        return folded.updates == (ir.apply("maximum", ir.State(0, row.dtype), row),)

    def define(self, printer: Printer, nodes: Sequence[Node]) -> list[str]:
        return printer.define_new(nodes, self.expression)

    def expression(self, printer: Printer, node: Node) -> str:
        match node:
            case ir.Length(extent):
                return in_columns(extent)
            case ir.Index():
                return "column" if self.vectors.across else "column + e"
            case ir.Remap(ir.Buffer() as buffer, columns):
                return self._from_strip(buffer, mapped("column" if self.vectors.across else "(column + e)", columns))
            case ir.Scalar() | ir.Load() | ir.Remap():  # Only those passed by value: other loads come out of vectors.
                return self.inputs[ir.slot_of(node)].scalar()
            case ir.RowInput(slot):
                return self.inputs[slot].value()
            case ir.Gather(ir.Buffer() as buffer, column):
                return self._from_strip(buffer, f"rw::clamp({printer.name(column)}, {in_columns(buffer.extent)})")
            case ir.Gather(_, column):
                return self.addresses.gathered(node, printer.name(column))
            case ir.Apply(_, [argument]) if node in self.rough:
                return f"rw::rough_exp({printer.name(argument)})"
            case ir.Apply() | ir.Buffer() | ir.Constant() | ir.State() | ir.Other() | ir.Fold() | ir.Field():
                return printer.expression(node)
            case ir.Sort() | ir.Scan() | ir.Scatter() | ir.Produced() | ir.CarriedRow():
                raise TypeError(f"{node} needs whole rows")
            case ir.Loop() | ir.Carried() | ir.Round() | ir.Final():
                raise TypeError(f"{node} is named by its loop")
            case ir.Surrogate():
                raise TypeError(f"scheduling must replace {node}")
        assert_never(node)

    def _from_strip(self, buffer: ir.Buffer, column: str) -> str:
        name, kept = self.kept[buffer, buffer.extent]
        if self.vectors.across:
            return f"{name}[{column} * TEAMS + team][{self.own_row}]"
        strip = f"reinterpret_cast<const {storage_type(kept.dtype)}*>({name} + team * strip_vectors)"
        return f"rw::widen({strip}[{column}{' + WIDTH - head' * self.vectors.peeled}])"

    def _position(self) -> str:
        vector = f"const Column vector = {'chunk + ' * self.loops}step * LANES + lane"
        if not self.vectors.peeled:
            return f"{vector}, column = {self._column('vector')};"
        return (
            f"{vector}, past = ({'chunk + ' * self.loops}step * LANES) * WIDTH, column = {self._column('lane')} + past;"
        )

    def _end(self, phase: Phase) -> str:
        """Of the whole vectors."""
        end = (
            self._column(f"rw::whole_vectors<WIDTH>(head, {_length(phase)})") if self.vectors.peeled else _length(phase)
        )
        return f"const Column end = {end};"

    def _column(self, vector: str) -> str:
        return vector if self.vectors.across else f"{vector} * WIDTH{' + head' * self.vectors.peeled}"

    def _was_kept(self, node: Node, number: int, phase: Phase) -> bool:
        return (node, phase.extent) in self.kept and self.kept[node, phase.extent][1].first < number

    def is_shared(self, kept: Kept) -> bool:
        return kept.in_strip or self.mapping.row_in == "shared memory"

    def _slot(self, node: Node, phase: Phase, at_edge: bool) -> str:
        """Where the thread keeps the vector at hand."""
        name, kept = self.kept[node, phase.extent]
        if at_edge and not kept.in_strip:  # The next row's threads may share out its slot otherwise.
            return f"{name}_edge"
        if not self.is_shared(kept):
            return f"{name}[step]"
        if self.vectors.across:
            return f"{name}[vector * TEAMS + team]"
        return f"{name}[team * strip_vectors + vector{' + 1' * self.vectors.peeled}]"

    def vector_type(self, dtype: str) -> str:
        return f"rw::Vector<{storage_type(dtype)}, WIDTH>"


def _is_serial(folded: ir.Fold) -> bool:
    return folded.monoid.name != SHIFTED_SUMS


def _length(phase: Phase) -> str:
    return f"live ? Column{in_columns(phase.extent)} : 0"
