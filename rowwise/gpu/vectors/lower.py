"""Lowering a schedule to one CUDA kernel. Every tier is the same code with another `Mapping`.

A split row runs the kernel once for each pass, and joins what the earlier launches left in scratch memory.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import cast

from ... import ir
from ...compiler.schedule import Passes, Phase
from ...ir import Node
from ...ir.loops import carried
from .. import states
from ..loops import cost_of_round, is_branch, phases_in
from ..plan import SCRATCH_HEADER, with_headers
from ..states import block, state_bytes
from .footprint import Footprint
from .passes import PassWriter, Variant
from .tiers import join_bytes

SIZES = ("strip_vectors", "parts", "round_limit")


def lower(footprint: Footprint, variant: Variant) -> str:
    return with_headers(("ops", "storage", "joins", "exponentials"), _Lowering(footprint, variant).lines())


class _Lowering(PassWriter):
    def lines(self) -> list[str]:
        lines = []
        for number, phase in enumerate(self.footprint.phases):
            if phase.folds:
                lines += [*states.state_struct(f"State{number}", [folded.monoid for folded in phase.folds]), ""]
        heading = self.addresses.heading(self._launch_bounds(), self.is_split or self.has_limit, SIZES)
        return lines + block(heading, self._kernel())

    def _launch_bounds(self) -> str:
        """Asked for 512 threads a multiprocessor, ptxas uses up to 128 registers and spills nothing to fit more.

        Left alone, it tries to fit two large blocks, so that one loads while the other computes: 58 registers, not 72,
        for softmax of 16K floats. With float64, or in a loop over the row, it would spill to get there.
        """
        threads = self.mapping.threads
        is_light = all(node.dtype != "float64" for phase in self.footprint.phases for node in phase.values)
        if threads >= 512 and is_light and self.mapping.row_in == "registers":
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
            *self.define(self.printer, self.schedule.uniform),
        ]
        rows = "for (i64 first = i64(blockIdx.x) * TEAMS * ROWS; first < rows; first += i64(gridDim.x) * TEAMS * ROWS)"
        return lines + block(f"RW_NO_UNROLL {rows}", self._row())

    def _strips(self) -> list[str]:
        """Lays out shared memory: the room for joins, then each kept value that is not in registers."""
        lines, start = [], f"shared_memory + {join_bytes(self.footprint, self.vectors, self.mapping)}"
        for name, kept in self.kept.values():
            if self.is_shared(kept):
                vector = self.vector_type(kept.dtype)
                lines.append(f"const auto {name} = reinterpret_cast<{vector}*>({start});")
                start = f"{name} + TEAMS * strip_vectors"
        return lines

    def _row(self) -> list[str]:
        lines = [
            "const int lane = rw::thread() / SPACING % LANES;",
            "// A team past the last row has no columns, but takes part in every shuffle and barrier.",
            "const bool live = first + team * ROWS < rows;",
            "const i64 row = live ? first + team * ROWS : 0;",
            *self.addresses.row_pointers(),
        ]
        if self.vectors.peeled:
            lines += ["const int head = rw::head_of<WIDTH>(in0_at);", *self.addresses.lane_pointers()]
        for name, kept in self.kept.values():
            if not self.is_shared(kept):
                lines.append(f"{self.vector_type(kept.dtype)} {name}[STEPS];")
            if self.vectors.peeled and not kept.in_strip:
                lines.append(f"{self.vector_type(kept.dtype)} {name}_edge{{}};")
        if self.has_limit:
            lines += ["i64 rounds_left[ROWS];", *self.each_row([f"rounds_left[{self.own_row}] = round_limit;"])]
        # Only the lane that stores needs the last values, but all must go through a loop, where they may meet.
        epilogue = self.schedule.epilogue
        split = max((at + 1 for at, node in enumerate(epilogue) if isinstance(node, ir.Loop)), default=0)
        lines += self._passes(Passes(self.schedule.phases, epilogue[:split]), "live")
        last = self._per_row(epilogue[split:], "live")
        stores = [
            address.assign(self.result(self.printer, output.value))
            for address, output in zip(self.outputs, self.program.outputs, strict=True)
            if not output.per_element
        ]
        stores += [f"if (rounds_left[{self.own_row}] < 0) *reinterpret_cast<u32*>(scratch) = 1;"] * self.has_limit
        if stores:
            lines += block(
                f"if (live && lane == 0{' && blockIdx.y == 0' * self.is_split})", last + self.each_row(stores)
            )
        if any(kept.in_strip for _, kept in self.kept.values()):
            lines.append("rw::sync_lanes<LANES * SPACING>();  // The next row may overwrite the strips.")
        return lines

    def _passes(self, passes: Passes, active: str) -> list[str]:
        """`active` says whether the row at hand is still going round the loop that these are in."""
        lines = []
        for phase in passes.phases:
            number = self.footprint.phases.index(phase)
            # The row is asked for first, so that it is on its way while a label, say, and its logit are fetched.
            loads = [] if self.loops else self.fresh_loads(number, phase)
            lines += ["", f"// Pass {number}.", *loads, *self._per_row(phase.prologue, active)]
            lines += self._phase(number, phase)
        return [*lines, "", *self._per_row(passes.epilogue, active)]

    def _per_row(self, nodes: Sequence[Node], active: str) -> list[str]:
        lines = []
        for is_loop, group in groupby(nodes, lambda node: isinstance(node, ir.Loop)):
            if is_loop:
                lines += [line for loop in group for line in self._loop(cast(ir.Loop, loop), active)]
            elif self.thread_rows == 1:
                lines += self.define(self.printer, list(group))
            else:
                assignments = []
                for node in (each for each in group if each not in self.printer.names):
                    expression = self.expression(self.printer, node)
                    lines.append(self._declare(node))
                    assignments.append(f"{self.printer.name(node)} = {expression};")
                lines += self.each_row(assignments)
        return lines

    def _declare(self, node: Node) -> str:
        """A variable with a value for each of the thread's rows."""
        name = f"r{len(self.printer.names)}"
        self.printer.names[node] = f"{name}[{self.own_row}]"
        return f"{self.printer.type_name(node.dtype)} {name}[ROWS];"

    def _loop(self, loop: ir.Loop, around: str) -> list[str]:
        """Rows whose threads meet in shuffles or barriers go round together. Those that have finished stand still."""
        scheduled, outer = self.schedule.loops[loop], self.printer
        counter, flags = f"round{loop.label}", f"active{loop.label}"
        finals, active = [ir.Final(loop, number) for number in range(len(loop.initial))], f"{flags}[{self.own_row}]"
        lines = [self._declare(final) for final in finals]
        starts = [
            f"{outer.name(final)} = {outer.name(value)};" for final, value in zip(finals, loop.initial, strict=True)
        ]
        inside = [f"bool {flags}[ROWS];", *self.each_row([f"{active} = {around};", *starts])]

        inner = self.printer = outer.scope("v")
        inner.names |= {carried(loop, final.number): outer.name(final) for final in finals}
        inner.names[ir.Round(loop.label)] = counter
        test, cost = self._passes(scheduled.test, active), cost_of_round(loop, scheduled)
        is_allowed = f" && (rounds_left[{self.own_row}] -= {cost}) >= 0" * bool(cost)
        test += self.each_row([f"{active} = {active} && {inner.name(loop.condition)}{is_allowed};"])
        body = self._passes(scheduled.body, active)
        updates = [f"const auto next{number} = {inner.name(value)};" for number, value in enumerate(loop.updates)]
        updates += [f"if ({active}) {outer.name(final)} = next{final.number};" for final in finals]
        body += self.each_row(updates)
        self.printer = outer

        phases = phases_in(self.schedule, loop)
        goes_on = f"rw::any_row<{'LANES' if phases else 1}, SPACING>({flags})"
        if not is_branch(loop, scheduled):
            each_round = [*test, f"if (!{goes_on}) break;", *body]
            return lines + block("", inside + block(f"RW_NO_UNROLL for (i64 {counter} = 0;; ++{counter})", each_round))
        inside += [f"const i64 {counter} = 0;", *test, *block(f"if (RW_RARELY({goes_on}))", body)]
        if self.is_split and phases:
            inside.append(f"if (launch <= {self.footprint.phases.index(phases[-1])}) continue;")
        return lines + block("", inside)

    def _phase(self, number: int, phase: Phase) -> list[str]:
        total, state = f"total{number}", f"States{number}"
        lines = []
        if phase.folds:
            lines += [f"using {state} = rw::Rows<State{number}, ROWS>;", f"{state} {total} = {state}::identity();"]
        work = self.share(number, phase)
        if phase.folds:
            work.append(f"{total} = rw::join_lanes<LANES, SPACING>({total});")
        if any(kept.in_strip and kept.first == number for _, kept in self.kept.values()):
            work.append("rw::sync_lanes<LANES * SPACING>();  // The strips are written.")
        self.printer.names |= states.fields(f"{total}.row[{self.own_row}]", phase)
        if not self.is_split:
            return lines + block("", work)
        if not phase.folds:
            is_last = number == len(self.footprint.phases) - 1
            return lines + block(f"if (launch == {number})", work + ["continue;"] * (not is_last))
        parts, before = f"parts{number}", sum(map(state_bytes, self.footprint.phases[:number]))
        start = f"scratch + {SCRATCH_HEADER} + {before} * parts * rows"
        return [
            *lines,
            f"const auto {parts} = reinterpret_cast<{state}*>({start}) + row / ROWS;",
            *block(
                f"if (launch == {number})",
                [*work, f"if (live && lane == 0) {parts}[blockIdx.y * (rows / ROWS)] = {total};", "continue;"],
            ),
            f"{total} = rw::join_parts<LANES, SPACING>({parts}, parts, rows / ROWS);",
        ]
