"""The C of a whole step, which takes a group of rows through every phase before it turns to the next group.

A group stays in the first cache, its trees and per-row values stay in registers or on the stack, and its reading,
arithmetic and writing come so close together that the processor overlaps them. The trees are those that the engine
builds from the other steps' leaves.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ... import ir
from ...compiler.printer import Printer
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.dtypes import SHORT_NAME
from .code import Area, StepCall, View
from .loops import LEAF_ALONG, C, Loops, assigned, block, joined, memory_type, states_of
from .steps import Accumulator, Loop, Step, Varies, WholeStep, accumulator_of, make_step

# A larger body gains little from having no engine between its phases, and one function of it compiles slowly.
MOST_NODES = 600
MOST_FIELDS = 16  # Of a phase. Each takes up to 4 KB of the stack.


class Places(NamedTuple):
    """Where a whole step finds each operand, and leaves each result."""

    homes: Mapping[Node, View]  # Uniform values, and per-row inputs.
    loads: Mapping[Node, View]
    strips: Mapping[Node, View]
    outputs: Mapping[int, View]  # Per element, by position.
    row_results: Mapping[Node, View]
    prefetched: Sequence[Node]  # Among `loads`.


def can_be_whole(schedule: Schedule, across: bool) -> bool:
    """Every phase must span the primary's columns, and only a per-row value may come from a computed column."""
    program, nodes = schedule.program, ir.walk(schedule.program.roots)

    def is_within_reach(node: Node) -> bool:
        match node:
            case ir.Gather(ir.Load(slot)):
                return node.level == Level.ROW and slot < program.argument_count and program.inputs[slot].length is None
            case ir.Remap():  # Along rows, inputs are read in place, and only a copy can follow a column map.
                return across
        return node.kind.reach is not ir.Reach.OTHER_COLUMNS

    def fits(phase: Phase) -> bool:
        return phase.length is None and len(_fields(phase)) <= MOST_FIELDS

    is_small = bool(schedule.phases) and len(nodes) <= MOST_NODES
    return is_small and all(map(is_within_reach, nodes)) and all(map(fits, schedule.phases))


def whole_call(schedule: Schedule, across: bool, places: Places) -> StepCall:
    return _WholeFunction(schedule, across, places).call()


class _WholeFunction:
    """In the code, `row` is the first of the rows at hand. Along rows, there are `outer` of them; across, a vector.

    Either way, a per-row value is one vector, with a lane for each of those rows.
    """

    def __init__(self, schedule: Schedule, across: bool, places: Places) -> None:
        self._schedule, self._across, self._places = schedule, across, places
        self._views: dict[View, str] = {}
        self._rows = Printer(C, prefix="r")
        self._steps = {phase: self._step_of(phase) for phase in schedule.phases}

    def call(self) -> StepCall:
        roots, nodes = self._schedule.program.roots, ir.walk(self._schedule.program.roots)
        read = {*roots, *(arg for node in nodes if node.level > Level.UNIFORM for arg in node.args)}
        lines = [
            self._rows.define(node, f"broadcast_{_t(node)}({self._view(view)}.base)")
            for node, view in self._places.homes.items()
            if node.level == Level.UNIFORM and node in read
        ]
        if self._across:
            worked = f"RW_WORKED({sum(step.work for step in self._steps.values())} * RW_LANES * outer);"
            lines += ["const ptrdiff_t outer = tile->outer, rows = tile->inner;", "ptrdiff_t due = tile->due;"]
            lines += block(
                "for (ptrdiff_t row = tile->first_row; row < rows; row += RW_LANES)", [*self._body(), worked]
            )
            lines.append("tile->due = due;")
        else:
            count = ["const ptrdiff_t outer = rw_least(group, rows - row);", "RW_ASSUME(outer > 0);"]
            lines.append("const ptrdiff_t rows = tile->outer, inner = tile->inner, group = tile->group_rows;")
            lines += block("for (ptrdiff_t row = 0; row < rows; row += group)", count + self._body())
        views = [f"const rw_view {name} = tile->views[args[{at}]];" for at, name in enumerate(self._views.values())]
        return StepCall(WholeStep("\n".join(views + lines), nodes), tuple(self._views))

    def _view(self, view: View) -> str:
        return self._views.setdefault(view, f"view{len(self._views)}")

    def _from_row(self, node: Node, view: View) -> str:
        """The view, from the rows at hand on. A strip holds no others."""
        name = self._view(view)
        if view.area is Area.GROUP or (self._across and not view.has_lanes):
            return name
        return f"RW_FROM({memory_type(node, view.storage)}, {name}, {'0, row' if self._across else 'row, 0'})"

    def _body(self) -> list[str]:
        lines, rows = [], self._rows
        some, count = ("", "") if self._across else ("_first", ", outer")

        def address(node: Node, view: View) -> str:
            return f"RW_AT({_t(node)}, {self._view(view)}, 0, row)"

        for node, view in self._places.homes.items():
            if node.level == Level.ROW:
                lines.append(rows.define(node, f"load{some}_{_t(node)}({address(node, view)}{count})"))
        # Each phase prefetches its share of the rows to come. Leaving it all to the heaviest was 10 to 30% slower.
        done = list(accumulate((step.work for step in self._steps.values()), initial=0))
        sixteenths = pairwise(round(16 * each / done[-1]) for each in done)
        for phase, (first, stop) in zip(self._schedule.phases, sixteenths, strict=True):
            lines += self._per_row(phase.prologue) + self._phase(phase, range(first, stop))
        lines += self._per_row(self._schedule.epilogue)
        for node, view in self._places.row_results.items():
            lines.append(f"store{some}_{_t(node)}({address(node, view)}, {rows.name(node)}{count});")
        return lines

    def _per_row(self, nodes: list[Node]) -> list[str]:
        lines = []
        for node in nodes:
            if isinstance(node, ir.Gather):
                view = self._places.loads[node.row]
                source = f"{memory_type(node, view.storage)}, {self._from_row(node, view)}"
                extent = "outer, RW_LANES, 1" if self._across else "inner, outer, 0"
                lines.append(self._rows.define(node, f"RW_GATHER({source}, {self._rows.name(node.column)}, {extent})"))
            else:
                lines += self._rows.statements([node])
        return lines

    def _step_of(self, phase: Phase) -> Step:
        def varies(node: Node) -> Varies | None:
            if node.level < Level.ELEMENT:
                return Varies.NEVER if node.level == Level.UNIFORM or self._across else Varies.WITH_OUTER
            view = self._source(phase, node)
            return view and (Varies.WITH_BOTH if view.has_lanes else Varies.WITH_OUTER)

        results = self._results(phase)
        loop = Loop.ACROSS if self._across else Loop.ALONG
        step = make_step([node for node, _ in results], accumulator_of(phase.folds), loop, varies)
        views = [*(self._source(phase, node) for node in step.operands), *(view for _, view in results)]
        return step.with_storages([view.storage if view else None for view in views])

    def _source(self, phase: Phase, node: Node) -> View | None:
        return self._places.strips[node] if node in phase.restores else self._places.loads.get(node)

    def _results(self, phase: Phase) -> list[tuple[Node, View]]:
        outputs = [(self._schedule.program.outputs[at].value, self._places.outputs[at]) for at in phase.outputs]
        return [(node, self._places.strips[node]) for node in phase.stages] + outputs

    def _prefetching(self, sixteenths: range) -> tuple[list[str], list[str]]:
        """The statements for the start of each row, and for each vector, of which `{k}` is the place in its chain."""
        with_row, with_vector = [], []
        for number, node in enumerate(self._places.prefetched if sixteenths else ()):
            view = self._places.loads[node]
            t, name = memory_type(node, view.storage), self._view(view)
            start = f"RW_AT({t}, {name}, row + o, inner * {sixteenths.start} / 16) + {name}.ahead"
            with_row.append(f"const char *ahead{number} = {start};")
            with_vector.append(f"RW_FETCH_SHARE({t}, ahead{number}, {len(sixteenths)}, {{k}});")
        return with_row, with_vector

    def _phase(self, phase: Phase, sixteenths: range) -> list[str]:
        with_row, with_vector = self._prefetching(sixteenths)
        loops = Loops(self._steps[phase], with_vector)
        printer, lines = Printer(C, loops.state_names()), []
        for node, name in loops.inputs.items():
            if source := self._source(phase, node):
                lines.append(f"const rw_view {name} = {self._from_row(node, source)};")
            elif loops.step.operands[node] is Varies.NEVER:
                printer.names[node] = self._rows.name(node)
            else:
                lines.append(f"RW_LINE_BY_LINE({_t(node)}, {name}, {self._rows.name(node)});")
        for (name, node), (_, view) in zip(loops.outputs, self._results(phase), strict=True):
            lines.append(f"const rw_view {name} = {self._from_row(node, view)};")

        finals = {node: f"r{len(self._rows.names) + at}" for at, node in enumerate(_fields(phase))}
        self._rows.names |= finals
        if self._across:
            lines += _down_columns(loops, printer, list(finals.values()))
        else:
            lines += _along_rows(loops, printer, list(finals.values()), with_row)
        return [*(f"RW_MAYBE_UNUSED v{_t(node)} {name};" for node, name in finals.items()), *block("", lines)]


def _t(node: Node) -> str:
    return SHORT_NAME[node.dtype]


def _fields(phase: Phase) -> list[Node]:
    return [field for fold in phase.folds for field in ir.fields_of(fold)]


def _down_columns(loops: Loops, printer: Printer, finals: list[str]) -> list[str]:
    if not finals:
        return block("for (ptrdiff_t o = 0, i = 0; o < outer; o++)", loops.vector(printer, tail=False))
    chain = loops.chain_across(printer, tail=False, unrolled=False)
    full = ["const ptrdiff_t stop = first + RW_CHAIN_ACROSS;", *chain]
    tree = _tree(loops.step.accumulator, "RW_CHAIN_ACROSS", "outer", full, chain)
    return ["RW_MAYBE_UNUSED const ptrdiff_t i = 0;", *tree, *assigned(finals, states_of(loops.step.accumulator))]


def _along_rows(loops: Loops, printer: Printer, finals: list[str], with_row: list[str]) -> list[str]:
    each_row, accumulator = "for (ptrdiff_t o = 0; o < outer; o++)", loops.step.accumulator
    if not finals:
        return block(each_row, with_row + loops.map_line(printer, paced=False))
    arrays = {f"lanes{field}": _t(node) for field, node in enumerate(accumulator.identity)}

    def entries(position: str) -> list[str]:
        return [f"{array}[{position}]" for array in arrays]

    def side(name: str) -> list[str]:
        return [f"{name}_lanes_{t}({array}[2 * k], {array}[2 * k + 1])" for array, t in arrays.items()]

    row = with_row + loops.reads(printer, Varies.WITH_OUTER)
    row += _tree(accumulator, LEAF_ALONG, "inner", loops.full_chain_along(printer), loops.chain_along(printer))
    lines = [f"v{t} {array}[RW_LANES + 1];" for array, t in arrays.items()]
    lines += block(each_row, row + assigned(entries("o"), states_of(accumulator)))
    lines += assigned(entries("outer"), entries("0"))  # An odd number of rows ends in half a pair.
    pair = joined(accumulator, side("even"), side("odd"), entries("k"))
    level = block("for (size_t k = 0; k * RW_LANES < count; k++)", pair)
    lines += block("for (size_t count = outer * RW_LANES / 2; count >= (size_t)outer; count /= 2)", level)
    return lines + assigned(finals, entries("0"))


def _tree(accumulator: Accumulator, leaf: str, length: str, full: list[str], last: list[str]) -> list[str]:
    """Leaves the root in the state. `full` and `last` are the chains, of which only the last may be short.

    Subtrees of equal size join, as the bits of a counter carry. The last leaf joins all that still wait.
    """
    states = states_of(accumulator)
    waiting = [f"waiting{field}[depth]" for field in range(len(states))]
    join = ["depth--;", *joined(accumulator, waiting, states, states)]
    carry = block(f"for (size_t carry = (size_t)first / ({leaf}); carry & 1; carry >>= 1)", join)
    push = [*full, *carry, *assigned(waiting, states), "depth++;"]
    lines = [f"v{_t(node)} waiting{field}[RW_MOST_WAITING];" for field, node in enumerate(accumulator.identity)]
    lines += [f"const ptrdiff_t last = ({length} - 1) & -({leaf});", "ptrdiff_t depth = 0;"]
    lines += block(f"for (ptrdiff_t first = 0; first < last; first += {leaf})", push)
    return [*lines, f"const ptrdiff_t first = last, stop = {length};", *last, *block("while (depth)", join)]
