"""Lowering a schedule to one CUDA kernel. Every tier is the same code with another `Mapping`.

A thread takes `STEPS` vectors at a time. With the row in registers those are all that it has of the row, and what a
later pass needs stays in an array that unrolling turns into registers. Otherwise it loops over chunks of that size.
A split row runs the kernel once for each pass, and joins what the earlier launches left in scratch memory.
"""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from .. import ir
from ..compiler.printer import Printer
from ..compiler.schedule import Phase
from ..ir import Node
from ..ir.columns import ColumnMap
from ..ir.extent import Extent, spelled
from . import states
from .access import Access, Vectors
from .addresses import Address, mapped, storage_type
from .footprint import Footprint, Kept, rounds, state_bytes
from .states import block
from .tiers import RUN, Mapping, join_bytes

KERNEL_NAME = "rowwise_kernel"

# The kernel's integer parameters between the operands and their strides.
SIZES = ("rows", "length", "strip_vectors", "parts")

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


def lower(footprint: Footprint, variant: Variant) -> str:
    """The kernel and its structs, without the headers."""
    return "\n".join(_Lowering(footprint, variant).lines()) + "\n"


class _Lowering:
    def __init__(self, footprint: Footprint, variant: Variant) -> None:
        self.footprint, self.variant = footprint, variant
        self.schedule, self.program = footprint.schedule, footprint.schedule.program
        self.vectors, self.mapping = variant.vectors, variant.mapping
        self.inputs = [Address(f"in{slot}", each, self.vectors) for slot, each in enumerate(variant.inputs)]
        self.outputs = [Address(f"out{slot}", each, self.vectors) for slot, each in enumerate(variant.outputs)]
        self.is_split = self.mapping.tier == "split"
        self.loops = self.mapping.row_in != "registers"
        self.thread_rows = self.vectors.width if self.vectors.across else 1
        self.own_row = "e" if self.thread_rows > 1 else "0"
        kept = [] if self.mapping.row_in == "device memory" else footprint.kept
        self.kept = {(each.node, each.extent): (f"kept{number}", each) for number, each in enumerate(kept)}
        self.fields = [node for node in ir.walk(self.program.roots) if isinstance(node, ir.Field)]
        self.printer = Printer(states.CUDA)

    def lines(self) -> list[str]:
        lines = []
        for number, phase in enumerate(self.schedule.phases):
            if phase.folds:
                lines += [*states.state_struct(f"State{number}", phase), ""]
        operands = self.inputs + self.outputs
        parameters = [each.parameter("const ") for each in self.inputs] + [each.parameter("") for each in self.outputs]
        parameters += ["u8* scratch", "i64 pass"] * self.is_split
        parameters += [f"i64 {name}" for name in SIZES]
        parameters += [f"i64 {name}" for each in operands for name in each.stride_parameters()]
        lines.append(f'extern "C" __global__ void __launch_bounds__({self._launch_bounds()}) {KERNEL_NAME}(')
        return lines + block(f"    {', '.join(parameters)})", self._kernel())

    def _launch_bounds(self) -> str:
        """Asked for 512 threads a multiprocessor, ptxas uses up to 128 registers and spills nothing to fit more.

        Left alone, it tries to fit two large blocks, so that one loads while the other computes: 58 registers, not 72,
        for softmax of 16K floats. With float64 it would spill to get there.
        """
        threads = self.mapping.threads
        is_light = all(node.dtype != "float64" for phase in self.schedule.phases for node in phase.values)
        if threads >= 512 and is_light and self.mapping.row_in != "shared memory":
            return str(threads)
        return f"{threads}, {max(512 // threads, 1)}"

    def _kernel(self) -> list[str]:
        mapping, across = self.mapping, self.vectors.across
        lines = [
            f"// The {mapping.tier} tier, with the row in {mapping.row_in}.",
            f"using Column = {'i64' if self.variant.long_rows else 'i32'};",
            f"constexpr int LANES = {mapping.lanes}, TEAMS = {mapping.teams}, STEPS = {mapping.steps};",
            f"constexpr int WIDTH = {self.vectors.width}, ROWS = {self.thread_rows};",
            f"constexpr int SPACING = {'TEAMS' if across else 1};",
            f"const int team = threadIdx.x {'% TEAMS' if across else '/ LANES'};",
            *self._strips(),
            *self._define(self.printer, self.schedule.uniform),
        ]
        rows = "for (i64 first = i64(blockIdx.x) * TEAMS * ROWS; first < rows; first += i64(gridDim.x) * TEAMS * ROWS)"
        return lines + block(f"RW_NO_UNROLL {rows}", self._row())

    def _strips(self) -> list[str]:
        """Lays out shared memory: the room for joins, then each kept value that is not in registers."""
        lines, start = [], f"shared_memory + {join_bytes(self.footprint, self.vectors, self.mapping)}"
        for name, kept in self.kept.values():
            if self._is_shared(kept):
                vector = self._vector_type(kept.dtype)
                lines.append(f"const auto {name} = reinterpret_cast<{vector}*>({start});")
                start = f"{name} + TEAMS * strip_vectors"
        return lines

    def _row(self) -> list[str]:
        lines = [
            "const int lane = rw::thread() / SPACING % LANES;",
            "// A team past the last row has no columns, but takes part in every shuffle and barrier.",
            "const bool live = first + team * ROWS < rows;",
            "const i64 row = live ? first + team * ROWS : 0;",
            *(each.row_pointer() for each in self.inputs + self.outputs if not each.by_value),
        ]
        if self.vectors.peeled:
            lines.append("const int overhang = rw::misalignment<WIDTH>(in0_at);")
        for name, kept in self.kept.values():
            if not self._is_shared(kept):
                lines.append(f"{self._vector_type(kept.dtype)} {name}[STEPS];")
        for number, phase in enumerate(self.schedule.phases):
            lines += ["", f"// Pass {number}."]
            # The row is asked for first, so that it is on its way while a label, say, and its logit are fetched.
            if not self.loops:
                lines += self._fresh_loads(number, phase)
            lines += self._per_row(phase.prologue) + self._phase(number, phase)
        lines += ["", *self._per_row(self.schedule.epilogue)]
        stores = [
            f"{address.element()} = rw::narrow<{storage_type(output.dtype)}>({self.printer.name(output.value)});"
            for address, output in zip(self.outputs, self.program.outputs, strict=True)
            if not output.per_element
        ]
        if stores:
            lines += block(f"if (live && lane == 0{' && blockIdx.y == 0' * self.is_split})", self._each_row(stores))
        if any(kept.in_strip for _, kept in self.kept.values()):
            lines.append("rw::sync_lanes<LANES * SPACING>();  // The next row may overwrite the strips.")
        return lines

    def _per_row(self, nodes: Sequence[Node]) -> list[str]:
        if self.thread_rows == 1 or not nodes:
            return self._define(self.printer, nodes)
        declarations, assignments = [], []
        for node in nodes:
            name = f"r{len(self.printer.names)}"
            declarations.append(f"{self.printer.type_name(node.dtype)} {name}[ROWS];")
            assignments.append(f"{name}[e] = {self._expression(self.printer, node)};")
            self.printer.names[node] = f"{name}[e]"
        return declarations + self._each_row(assignments)

    def _each_row(self, lines: list[str]) -> list[str]:
        return lines if self.thread_rows == 1 else block("RW_UNROLL for (int e = 0; e < ROWS; ++e)", lines)

    def _phase(self, number: int, phase: Phase) -> list[str]:
        total, state = f"total{number}", f"States{number}"
        lines = []
        if phase.folds:
            lines += [f"using {state} = rw::Rows<State{number}, ROWS>;", f"{state} {total} = {state}::identity();"]
        work = self._pass(number, phase)
        if phase.folds:
            work.append(f"{total} = rw::join_lanes<LANES, SPACING>({total});")
        if any(kept.in_strip and kept.first == number for _, kept in self.kept.values()):
            work.append("rw::sync_lanes<LANES * SPACING>();  // The strips are written.")
        for field in self.fields:
            if field.fold in phase.folds:
                holder, fold = f"{total}.row[{self.own_row}]", phase.folds.index(field.fold)
                self.printer.names[field] = states.read(holder, fold, field.number, field.dtype)
        if not self.is_split:
            return lines + block("", work)
        if not phase.folds:
            is_last = number == len(self.schedule.phases) - 1
            return lines + block(f"if (pass == {number})", work + ["continue;"] * (not is_last))
        parts, before = f"parts{number}", sum(map(state_bytes, self.schedule.phases[:number]))
        return [
            *lines,
            f"const auto {parts} = reinterpret_cast<{state}*>(scratch + {before} * parts * rows) + row / ROWS;",
            *block(
                f"if (pass == {number})",
                [*work, f"if (live && lane == 0) {parts}[blockIdx.y * (rows / ROWS)] = {total};", "continue;"],
            ),
            f"{total} = rw::join_parts<LANES, SPACING>({parts}, parts, rows / ROWS);",
        ]

    def _pass(self, number: int, phase: Phase) -> list[str]:
        """A thread's share of one pass over the row. It leaves its states in the phase's total."""
        total, state = f"total{number}", f"States{number}"
        lines = [_end(phase)]
        if not self.loops:
            return lines + self._chunk(number, phase, total)
        start, stride = ("Column(blockIdx.y) * LANES * STEPS", "Column(parts) * ") if self.is_split else ("0", "")
        within = f"{self._column('chunk')} < end"
        loop = f"RW_NO_UNROLL for (Column chunk = {start}; {within}; chunk += {stride}LANES * STEPS)"
        loads = self._fresh_loads(number, phase)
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
        return block(f"RW_UNROLL for (int group = 0; group < STEPS; group += {size})", group)

    def _fresh(self, number: int, phase: Phase) -> dict[Node, str]:
        """The arrays that hold what a pass loads from device memory."""
        nodes = (node for node in self.footprint.fresh(phase) if not self._was_kept(node, number, phase))
        return {node: f"pass{number}_in{ir.slot_of(node)}" for node in nodes}

    def _fresh_loads(self, number: int, phase: Phase) -> list[str]:
        every_step = "RW_UNROLL for (int step = 0; step < STEPS; ++step)"
        scope = [] if self.loops else [_end(phase)]
        return self._loads(self._fresh(number, phase), self.mapping.steps, "step", every_step, scope)

    def _group_size(self, cached: Sequence[Node]) -> int:
        columns = self.vectors.width // self.thread_rows
        vector_bytes = self.footprint.bytes_of(cached) * self.vectors.width
        most = max(min(GROUP_ELEMENTS // columns, GROUP_BYTES // max(vector_bytes, 1), self.mapping.steps), 1)
        return 1 << most.bit_length() - 1

    def _loads(self, arrays: dict[Node, str], count: int, place: str, loop: str, scope: list[str]) -> list[str]:
        declarations, loads = [], []
        for node, name in arrays.items():
            vector, address = self._vector_type(self.footprint.dtype(node)), self.inputs[ir.slot_of(node)]
            declarations.append(f"{vector} {name}[{count}];")
            load = address.load(ir.columns_of(node), self.variant.vector_maps)
            loads.append(f"{name}[{place}] = column < end ? {load} : {vector}{{}};")
        return declarations + block(loop, [*scope, self._position(), *loads]) if loads else []

    def _step(self, number: int, phase: Phase, sources: dict[Node, str], total: str) -> list[str]:
        """Computes one vector."""
        printer = self.printer.scope("x")
        before, reads, each = [self._position()], [], []
        writes: list[str] = []
        after: list[str] = []
        needed = dict.fromkeys([*self.footprint.loads(phase), *phase.restores])
        for position, node in enumerate(needed):
            source = sources.get(node) or f"{self._slot(node, phase)}.again()"
            reads.append(f"const auto read{position} = {source};")
            each.append(printer.define(node, f"read{position}[e]"))
        each += self._define(printer, phase.values)
        if phase.folds:
            updates = [f"auto& state = {total}.row[{self.own_row}];", *states.updates(printer, phase)]
            each += block("if (rw::inside<Column>(column + e, end))", updates) if self.vectors.peeled else updates

        for name, kept in self.kept.values():
            if kept.first == number:
                vector = sources.get(kept.node)
                if vector is None:
                    vector = f"new_{name}"
                    before.append(f"{self._vector_type(kept.dtype)} {vector}{{}};")
                    each.append(f"{vector}.set(e, {printer.name(kept.node)});")
                # Registers are set whether or not the vector is in the row, or they would seem live from the start.
                (writes if self._is_shared(kept) else after).append(f"{self._slot(kept.node, phase)} = {vector};")
        for position in phase.outputs:
            output = self.program.outputs[position]
            reads.append(f"{self._vector_type(output.dtype)} result{position}{{}};")
            each.append(f"result{position}.set(e, {printer.name(output.value)});")
            writes.append(self.outputs[position].store(f"result{position}"))
        elements = block("RW_UNROLL for (int e = 0; e < WIDTH; ++e)", each)
        return before + block("if (column < end)", reads + elements + writes) + after

    def _define(self, printer: Printer, nodes: Sequence[Node]) -> list[str]:
        unnamed = (node for node in nodes if node not in printer.names and not isinstance(node, ir.Constant))
        return [printer.define(node, self._expression(printer, node)) for node in unnamed]

    def _expression(self, printer: Printer, node: Node) -> str:
        match node:
            case ir.Length(extent):
                return _spelled(extent)
            case ir.Index():
                return "column" if self.vectors.across else "column + e"
            case ir.Remap(ir.Buffer() as buffer, columns):
                return self._from_strip(buffer, mapped("column" if self.vectors.across else "(column + e)", columns))
            case ir.Scalar() | ir.Load() | ir.Remap():  # Only those passed by value: other loads come out of vectors.
                return self.inputs[ir.slot_of(node)].scalar()
            case ir.RowInput(slot):
                return self.inputs[slot].value()
            case ir.Gather(ir.Buffer() as buffer, column):
                return self._from_strip(buffer, f"rw::clamp({printer.name(column)}, {_spelled(buffer.extent)})")
            case ir.Gather(_, column):
                slot = ir.slot_of(node)
                table = slot - self.program.argument_count
                length = _spelled(len(self.program.captured[table]) if table >= 0 else self.program.inputs[slot].extent)
                return f"{length} ? {self.inputs[slot].value(f'rw::clamp({printer.name(column)}, {length})')} : 0"
            case ir.Apply() | ir.Buffer() | ir.Constant() | ir.State() | ir.Other() | ir.Fold() | ir.Field():
                return printer.expression(node)
            case ir.Sort() | ir.Scan() | ir.Scatter() | ir.Produced():
                raise TypeError(f"{node} needs whole rows")
            case ir.Loop() | ir.Carried() | ir.CarriedRow() | ir.Round() | ir.Final():
                raise TypeError(f"{node} needs whole rows")
            case ir.Surrogate():
                raise TypeError(f"scheduling must replace {node}")
        assert_never(node)

    def _from_strip(self, buffer: ir.Buffer, column: str) -> str:
        name, kept = self.kept[buffer, buffer.extent]
        if self.vectors.across:
            return f"{name}[{column} * TEAMS + team][{self.own_row}]"
        strip = f"reinterpret_cast<const {storage_type(kept.dtype)}*>({name} + team * strip_vectors)"
        return f"rw::widen({strip}[{column}{' + overhang' * self.vectors.peeled}])"

    def _position(self) -> str:
        vector = f"{'chunk + ' * self.loops}step * LANES + lane"
        return f"const Column vector = {vector}, column = {self._column('vector')};"

    def _column(self, vector: str) -> str:
        return vector if self.vectors.across else f"{vector} * WIDTH{' - overhang' * self.vectors.peeled}"

    def _was_kept(self, node: Node, number: int, phase: Phase) -> bool:
        return (node, phase.extent) in self.kept and self.kept[node, phase.extent][1].first < number

    def _is_shared(self, kept: Kept) -> bool:
        return kept.in_strip or self.mapping.row_in == "shared memory"

    def _slot(self, node: Node, phase: Phase) -> str:
        """Where the thread keeps the vector at hand."""
        name, kept = self.kept[node, phase.extent]
        if not self._is_shared(kept):
            return f"{name}[step]"
        return f"{name}[vector * TEAMS + team]" if self.vectors.across else f"{name}[team * strip_vectors + vector]"

    def _vector_type(self, dtype: str) -> str:
        return f"rw::Vector<{storage_type(dtype)}, WIDTH>"


def _spelled(extent: Extent) -> str:
    return f"({spelled(extent, 'length')})"


def _end(phase: Phase) -> str:
    return f"const Column end = live ? Column{_spelled(phase.extent)} : 0;"
