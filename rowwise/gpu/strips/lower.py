"""Lowering a schedule with producers to one CUDA kernel, in which a team takes a row through all of it.

Every lane computes the per-row values, and gets the same bits, so a loop is a plain loop, whatever the team's size.
"""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from ... import ir
from ...compiler.printer import Printer
from ...compiler.schedule import Passes, Phase, Schedule
from ...compiler.scopes import RowValue
from ...ir import Node
from ...ir.loops import carried
from .. import states
from ..access import Access, Indexing, Vectors
from ..addresses import Addresses, in_columns, mapped
from ..loops import cost_of_round, has_limit, unless_given_up
from ..plan import SCRATCH_HEADER, with_headers
from ..states import block
from ..tuning import RUN
from .producers import Names, Producer, call_of, input_of, read_in_place
from .teams import ALIGNMENT, Team

HEADERS = ("ops", "storage", "joins", "teams", "strips", "scan", "sort", "scatter", "select")
ONE_AT_A_TIME = Vectors(across=False, width=1, peeled=False)
CONTIGUOUS = Indexing(stride=1, outer_dims=0)
CHAIN = 16  # The elements that a lane folds one after another.


class Variant(NamedTuple):
    """All that a kernel depends on besides its program."""

    team: Team
    inputs: tuple[Access, ...]
    outputs: tuple[Access, ...]
    strips: tuple[tuple[int, bool], ...]  # The bytes of each one's words, and whether it is in shared memory.
    spares: tuple[tuple[Producer, tuple[int, ...]], ...]
    join_bytes: int
    levels: int  # Of a fold's `rw::Cascade`.
    long_rows: bool
    has_scratch: bool


def lower(schedule: Schedule, variant: Variant) -> str:
    return with_headers(HEADERS, Lowering(schedule, variant).lines())


def uncopied(schedule: Schedule, variant: Variant) -> dict[Node, ir.Load]:
    """A copy in scratch is no quicker to read than a contiguous input, so it is never made."""
    inputs = {copy: input_of(copy) for copy in read_in_place(schedule) if not variant.strips[schedule.strips[copy]][1]}
    return {copy: load for copy, load in inputs.items() if load and variant.inputs[load.slot].columns == CONTIGUOUS}


class Lowering:
    def __init__(self, schedule: Schedule, variant: Variant) -> None:
        self.schedule, self.variant, self.program = schedule, variant, schedule.program
        self.addresses = Addresses(self.program, variant.inputs, variant.outputs, ONE_AT_A_TIME)
        self.has_limit, self.uncopied = has_limit(schedule), uncopied(schedule, variant)
        self.structs: list[list[str]] = []
        # Whether no lane can still be reading a strip. A write must wait until that is so.
        self.is_quiet = False

    def lines(self) -> list[str]:
        variant = self.variant
        offsets = (f"offset{number}" for number in range(len(variant.strips)))
        sizes = ("most_teams", "round_limit", "shared_bytes", "scratch_bytes", *offsets)
        kernel = block(self.addresses.heading(self._launch_bounds(), variant.has_scratch, sizes), self._kernel())
        return [line for struct in self.structs for line in (*struct, "")] + kernel

    def _launch_bounds(self) -> str:
        """With no count of blocks, ptxas spills to fit more of them."""
        threads = self.variant.team.threads
        return f"{threads}, {max(512 // threads, 1)}"

    def _kernel(self) -> list[str]:
        variant, team, printer = self.variant, self.variant.team, Printer(states.CUDA)
        kind = f"rw::Strips<{states.truth(team.tier == 'thread')}>"
        lines = [
            f"// The {team.tier} tier, with whole rows in strips.",
            f"using Column = {'i64' if variant.long_rows else 'i32'};",
            f"constexpr int LANES = {team.lanes}, TEAMS = {team.per_block};",
            "const i64 teams = rw::minimum(rows, most_teams), number = i64(blockIdx.x) * TEAMS + threadIdx.x / LANES;",
            "if (number >= teams) return;",
            f"const {kind} near{{shared_memory + {variant.join_bytes}, threadIdx.x / LANES, TEAMS, shared_bytes}};",
        ]
        if variant.has_scratch:
            lines.append(f"const {kind} far{{scratch + {SCRATCH_HEADER}, number, teams, scratch_bytes}};")
        if team.tier == "split":
            meeting = f"reinterpret_cast<u8*>(far.at<u64>({ALIGNMENT}).words)"
            lines.append(f"rw::SplitTeam<LANES> team{{far.at<u64>(0).words, {meeting}}};")
            lines += block("if (launch == 0)", ["if (threadIdx.x == 0) *team.arrivals = 0;", "return;"])
        else:
            lines.append("rw::Team<LANES> team;")
        for number, (word_bytes, is_shared) in enumerate(variant.strips):
            place = "near" if is_shared else "far"
            lines.append(f"const auto strip{number} = {place}.at<u{8 * word_bytes}>(offset{number});")
        lines += self._for_every_row(printer)
        return lines + block("RW_NO_UNROLL for (i64 row = number; row < rows; row += teams)", self._row(printer))

    def _for_every_row(self, printer: Printer) -> list[str]:
        return self._per_row(printer, self.schedule.uniform)

    def _row(self, printer: Printer) -> list[str]:
        lines = self.addresses.row_pointers() + ["i64 rounds_left = round_limit;"] * self.has_limit
        lines += self._passes(printer, Passes(self.schedule.phases, self.schedule.epilogue))
        outputs = enumerate(self.program.outputs)
        stores = [self._store(printer, position, None) for position, output in outputs if not output.per_element]
        stores += ["if (rounds_left < 0) *reinterpret_cast<u32*>(scratch) = 1;"] * self.has_limit
        return lines + (block("if (team.lane() == 0)", stores) if stores else [])

    def _store(self, printer: Printer, position: int, column: str | None) -> str:
        output = self.program.outputs[position]
        value = unless_given_up(printer, output.value, "rounds_left") if self.has_limit else printer.name(output.value)
        return self.addresses.outputs[position].assign(value, column)

    def _passes(self, printer: Printer, passes: Passes) -> list[str]:
        lines = []
        for phase in passes.phases:
            lines += self._per_row(printer, phase.prologue)
            lines += self._phase(printer, phase)
        return lines + self._per_row(printer, passes.epilogue)

    def _per_row(self, printer: Printer, nodes: Sequence[Node]) -> list[str]:
        lines = []
        for node in nodes:
            if isinstance(node, ir.Loop):
                lines += self._loop(printer, node)
            elif isinstance(node, Producer):
                lines += self._before_writing() + self._producer(printer, node) + self._after_writing()
            else:
                lines += self._define(printer, [node])
        return lines

    def _phase(self, printer: Printer, phase: Phase) -> list[str]:
        stages = [row for row in phase.stages if row not in self.uncopied]
        if not (stages or phase.folds or phase.outputs):
            return []
        lines, inner = self._before_writing() if stages else [], printer.scope("x")
        each = [inner.define(row, self._element(row, "column")) for row in phase.restores]
        each += self._define(inner, phase.values)
        each += [f"{self._strip(row)}.set(column, {inner.name(row)});" for row in stages]
        each += [self._store(inner, position, "column") for position in phase.outputs]
        length = f"Column{in_columns(phase.extent)}"
        if phase.folds:
            state = self._struct([folded.monoid for folded in phase.folds])
            total, levels = f"total{len(self.structs) - 1}", self.variant.levels if states.rounds(phase) else 0
            each += [line for pair in enumerate(phase.folds) for line in states.update(inner, *pair)]
            fold = f"rw::fold<{state}, {levels}, {CHAIN}, {RUN}>"
            opening = f"const {state} {total} = {fold}(team, {length}, [&]({state}& state, Column column)"
            printer.names |= states.fields(total, phase)
        else:
            opening = f"rw::for_each(team, {length}, [&](Column column)"
        return lines + block(opening, each, ");") + (self._after_writing() if stages else [])

    def _producer(self, printer: Printer, node: Producer) -> list[str]:
        spares = [f"strip{number}" for number in dict(self.variant.spares)[node]]
        state = self._struct([node.monoid]) if isinstance(node, ir.Scan) else ""
        return call_of(node, self.variant.team.tier, Names(printer.name, self._element, self._strip, spares, state))

    def _loop(self, printer: Printer, loop: ir.Loop) -> list[str]:
        scheduled, lines = self.schedule.loops[loop], []
        numbers = [number for number, extent in enumerate(loop.extents) if extent is None]
        for number in numbers:
            name = printer.names[ir.Final(loop, number)] = f"carried{len(printer.names)}"
            lines.append(
                f"{printer.type_name(loop.initial[number].dtype)} {name} = {printer.name(loop.initial[number])};"
            )
        lines += self._take_rows(printer, loop, scheduled.starts)

        inner, counter = printer.scope("v"), f"round{loop.label}"
        inner.names |= {carried(loop, number): printer.names[ir.Final(loop, number)] for number in numbers}
        inner.names[ir.Round(loop.label)] = counter
        self.is_quiet = False  # An earlier round may have read.
        each = self._passes(inner, scheduled.test)
        cost = cost_of_round(loop, scheduled)
        each.append(f"if (!{inner.name(loop.condition)}{f' || (rounds_left -= {cost}) < 0' * bool(cost)}) break;")
        each += self._passes(inner, scheduled.body)
        each += self._take_rows(inner, loop, scheduled.updates)
        each += [f"const auto next{number} = {inner.name(loop.updates[number])};" for number in numbers]
        each += [f"{inner.name(carried(loop, number))} = next{number};" for number in numbers]
        self.is_quiet = False
        return lines + block(f"RW_NO_UNROLL for (i64 {counter} = 0;; ++{counter})", each)

    def _take_rows(self, printer: Printer, loop: ir.Loop, values: dict[int, RowValue]) -> list[str]:
        copies, stores, strips = [], [], self.schedule.strips
        for number, (source, own) in values.items():
            row, length = carried(loop, number), in_columns(loop.rows[number].extent)
            if strips[source] != strips[row]:
                copies.append(f"rw::copy(team, Column{length}, strip{strips[source]}, strip{strips[row]});")
            for column, value, predicate in (map(printer.name, store) for store in own):
                is_stored = f"{predicate} && rw::inside<i64>({column}, {length})"
                stores.append(f"if ({is_stored}) {self._strip(row)}.set({column}, {value});")
        lines = []
        for writes in filter(None, (copies, stores and block("if (team.lane() == 0)", stores))):
            lines += self._before_writing() + writes + self._after_writing()
        return lines

    def _before_writing(self) -> list[str]:
        is_needed = not self.is_quiet and self.variant.team.tier != "thread"
        return ["team.sync();  // Every lane has read what the strips held."] * is_needed

    def _after_writing(self) -> list[str]:
        self.is_quiet = True
        return ["team.sync();  // The strips are written."] * (self.variant.team.tier != "thread")

    def _struct(self, monoids: Sequence[ir.Monoid]) -> str:
        name = f"State{len(self.structs)}"
        self.structs.append(states.state_struct(name, monoids))
        return name

    def _define(self, printer: Printer, nodes: Sequence[Node]) -> list[str]:
        return printer.define_new(nodes, self._expression)

    def _expression(self, printer: Printer, node: Node) -> str:
        match node:
            case ir.Length(extent):
                return in_columns(extent)
            case ir.Index():
                return "column"
            case ir.Scalar(slot):
                return self.addresses.inputs[slot].scalar()
            case ir.RowInput(slot):
                return self.addresses.inputs[slot].value()
            case ir.Load() | ir.Produced() | ir.CarriedRow():
                return self._element(node, "column")
            case ir.Remap(row, columns):
                return self._element(row, mapped("column", columns)) if columns else "0"
            case ir.Gather(ir.Load(), column):
                return self.addresses.gathered(node, printer.name(column))
            case ir.Gather(ir.Buffer() | ir.Produced() | ir.CarriedRow() as row, column):
                return self._element(row, f"rw::clamp({printer.name(column)}, {in_columns(row.extent)})")
            case ir.Apply() | ir.Buffer() | ir.Constant() | ir.State() | ir.Other() | ir.Fold() | ir.Field():
                return printer.expression(node)
            case ir.Sort() | ir.Scan() | ir.Scatter() | ir.Loop() | ir.Gather():
                raise TypeError(f"{node} is no expression")
            case ir.Carried() | ir.Round() | ir.Final():
                raise TypeError(f"{node} is named by its loop")
            case ir.Surrogate():
                raise TypeError(f"scheduling must replace {node}")
        assert_never(node)

    def _element(self, row: Node, column: str) -> str:
        if isinstance(row, ir.Load):
            return self.addresses.inputs[row.slot].value(column)
        if load := self.uncopied.get(row):
            printer, value = Printer(states.CUDA), row.args[0]
            printer.names[load] = self._element(load, column)
            return printer.name(load) if value is load else printer.expression(value)
        self.is_quiet = False
        return f"{self._strip(row)}[{column}]"

    def _strip(self, row: Node) -> str:
        return f"strip{self.schedule.strips[row]}.as<{Printer(states.CUDA).type_name(row.dtype)}>()"
