"""A whole step: the steps of every phase, and those between them, one after another in one function.

It takes a group of rows through all of them before it turns to the next group. A group stays in the first cache, its
trees and per-row values stay in registers or on the stack, and its reading, arithmetic and writing come so close
together that the processor overlaps them.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from ... import ir
from ...compiler.schedule import Phase, Schedule
from ...ir import Level, Node
from ...ir.extent import PRIMARY, Extent
from ...ir.program import Role
from .. import tuning
from .code import Area, Code, Gather, Instruction, PhaseCode, Repeat, StepCall, View
from .loops import Setting, block, memory_type
from .packed import nest
from .steps import Step, WholeStep

MOST_FIELDS = 16  # Of a phase. Each takes up to 4 KB of the stack.


def can_be_whole(schedule: Schedule, across: bool) -> bool:
    """A buffer may only be shifted. Only a per-row value may come from a computed column, of an argument.

    Along rows, a full-sized input may only be shifted too: a whole step would have to copy it, which took up to 1.7
    times as long for `rms_norm_rope` as reading each span in place, phase by phase.
    """
    program, nodes = schedule.program, ir.walk(schedule.program.roots)

    def is_within_reach(node: Node) -> bool:
        match node:
            case ir.Gather(ir.Load(slot)) if node.level == Level.ROW:
                return slot < program.argument_count and program.inputs[slot].extent == PRIMARY
            case ir.Remap():
                return True
            case ir.Loop():  # One with no phases is quicker as a step of its own.
                _, test, body, _ = schedule.loops[node]
                return not ir.rows_of(node) and bool(test.phases or body.phases)
        return node.kind.reach is not ir.Reach.OTHER_COLUMNS and not isinstance(node, ir.Producer)

    def may_be_copied(row: Node) -> bool:
        return isinstance(row, ir.Load) and (across or program.inputs[row.slot].role is Role.PER_COLUMN)

    def fits(phase: Phase) -> bool:
        only_shifts = all(ir.is_shifted(node, phase.extent) or may_be_copied(node.args[0]) for node in phase.values)
        return only_shifts and sum(len(fold.updates) for fold in phase.folds) <= MOST_FIELDS

    is_small = bool(schedule.phases) and len(nodes) <= tuning.TUNING.most_whole_nodes
    return is_small and all(map(is_within_reach, nodes)) and all(map(fits, schedule.all_phases))


def whole_step(code: Code, nodes: list[Node], prefetched: Sequence[View]) -> tuple[WholeStep, tuple[View, ...]]:
    """The step, and its arguments. `code` is phase by phase, with every step fused."""
    function = _WholeFunction(code, prefetched)
    return WholeStep("\n".join(function.lines()), nodes), tuple(function.arguments)


class _WholeFunction:
    """In the code, `row` is the first of the rows at hand, and `group` their number. Across rows, that is a vector.

    Either way, a per-row value is one vector, with a lane for each of those rows.
    """

    def __init__(self, code: Code, prefetched: Sequence[View]) -> None:
        self._code, self._across, self._prefetched = code, code.variant.across, prefetched
        self._stacks = {field.left for phase in code.phases + code.inner_phases for field in phase.fields}
        self._unrolls = True  # Not in a branch, which is seldom taken.
        self._locals: dict[View, str] = {}
        self._size_lines: list[str] = []
        self._sizes: dict[Extent, str] = {}
        self.arguments: dict[View, str] = {}

    def lines(self) -> list[str]:
        code = self._code
        body = [self._copy(self._in_block(port.view), self._view(port.view), port.view) for port in code.row_loads]
        # Each phase prefetches its share of the rows to come. Leaving it all to the heaviest was 10 to 30% slower.
        done = list(accumulate((phase.work + 1 for phase in code.phases), initial=0))
        sixteenths = pairwise(round(16 * each / done[-1]) for each in done)
        for phase, (first, stop) in zip(code.phases, sixteenths, strict=True):
            body += self._per_row(phase.prologue) + self._phase(phase, range(first, stop))
        body += self._per_row(code.epilogue)
        ends = dict.fromkeys([*(port.view for port in code.row_stores), *code.checks])
        body += [self._copy(self._view(view), self._in_block(view), view) for view in ends]

        if self._across:
            loop = "for (ptrdiff_t row = tile->first_row; row < rows; row += RW_LANES)"
            body = ["const ptrdiff_t group = RW_LANES;", *body, f"RW_WORKED({done[-1]} * RW_LANES * tile->outer);"]
            start, end = "const ptrdiff_t rows = tile->inner;", ["tile->due = due;"]
        else:
            loop = "for (ptrdiff_t row = 0; row < rows; row += most)"
            body = ["const ptrdiff_t group = rw_least(most, rows - row);", "RW_ASSUME(group > 0);", *body]
            start, end = "const ptrdiff_t rows = tile->outer, most = tile->group_rows;", []
        lines = [f"const rw_view {name} = tile->views[args[{at}]];" for at, name in enumerate(self.arguments.values())]
        lines += self._size_lines
        for view, name in self._locals.items():
            vectors = "RW_LANES + RW_MOST_WAITING" if view in self._stacks else "1"
            lines.append(f"RW_MAYBE_UNUSED v{_bits(view)} {name}[{vectors}];")
        lines += ["RW_MAYBE_UNUSED ptrdiff_t patience = RW_PATIENCE;"] * bool(code.inner_phases)
        return [*lines, start, *["ptrdiff_t due = tile->due;"] * self._across, *block(loop, body), *end]

    def _argument(self, view: View) -> str:
        return self.arguments.setdefault(view, f"view{len(self.arguments)}")

    def _size(self, extent: Extent) -> str:
        """Even a constant is read when the step runs, so that one step serves every row length."""
        if extent not in self._sizes:
            node = ir.Length(extent, "int64")
            view = self._code.constants.setdefault(node, View(Area.UNIFORM, node, 8, has_lanes=False))
            self._sizes[extent] = name = f"size{len(self._sizes)}"
            self._size_lines.append(f"const ptrdiff_t {name} = *(const int64_t *){self._argument(view)}.base;")
        return self._sizes[extent]

    def _in_block(self, view: View) -> str:
        """Where the engine has a per-row value of the rows at hand."""
        return f"RW_FROM({_bits(view)}, {self._argument(view)}, 0, row)"

    def _view(self, view: View) -> str:
        """The view, from the rows at hand on."""
        if view.area is Area.ROW or view in self._stacks:
            name = self._locals.setdefault(view._replace(has_lanes=True), f"local{len(self._locals)}")
            # A row's stack lies over the entries of later rows, which are not yet in use.
            stride = f"sizeof *{name}" if view in self._stacks else 0 if view.has_lanes else view.lane_bytes
            return f"RW_LOCAL({name}, {stride}, {int(view.has_lanes)})"
        if view.shift != 0:
            shift = view.shift if isinstance(view.shift, int) else self._size(view.shift)
            place = f"{shift}, 0" if self._across else f"0, {shift}"
            return f"RW_FROM({_bits(view)}, {self._argument(view._replace(shift=0))}, {place})"
        if self._is_ragged(view) or view.area is not Area.MOVING or (self._across and not view.has_lanes):
            return self._argument(view)
        return f"RW_FROM({_bits(view)}, {self._argument(view)}, {'0, row' if self._across else 'row, 0'})"

    def _is_ragged(self, view: View) -> bool:
        return self._code.variant.ragged and view.area is Area.MOVING and view not in self._stacks

    def _copy(self, source: str, target: str, like: View) -> str:
        t = _bits(like)
        if self._across:
            return f"store_{t}({target}.base, load_{t}({source}.base));"
        return f"store_first_{t}({target}.base, load_first_{t}({source}.base, group), group);"

    def _inline(self, call: Instruction, outer: str, inner: str, setting: Setting) -> list[str]:
        assert isinstance(call, StepCall)
        assert isinstance(call.step, Step)
        sizes = f"RW_MAYBE_UNUSED const ptrdiff_t outer = {outer}, inner = {inner};"
        setting = setting._replace(ragged_views=[at for at, view in enumerate(call.args) if self._is_ragged(view)])
        return block("", [sizes, *nest(call.step, [self._view(view) for view in call.args], setting)])

    def _per_row(self, instructions: list[Instruction]) -> list[str]:
        lines = []
        for each in instructions:
            if isinstance(each, Gather):
                assert isinstance(each.source, View)
                read = "load" if each.columns.area is Area.ROW else "broadcast"
                source = f"{_bits(each.source)}, {self._view(each.source)}, {read}_i64({self._view(each.columns)}.base)"
                target = f"{self._view(each.result)}.base"
                lines.append(f"RW_GATHER({target}, {source}, {self._size(PRIMARY)}, group, {int(self._across)});")
            elif isinstance(each, Repeat):
                lines += self._repeat(each)
            elif isinstance(each, PhaseCode):
                lines += self._per_row(each.prologue) + self._phase(each, range(0))
            else:
                lines += self._inline(each, "1", "RW_LANES", Setting(paced=False))
        return lines

    def _repeat(self, loop: Repeat) -> list[str]:
        test, count = self._per_row(loop.test), "rows - row" if self._across else "group"
        any_row = f"any_lane(load_bool({self._view(loop.active)}.base) & first_lanes({count}))"
        if loop.is_branch:
            unrolls, self._unrolls = self._unrolls, False
            body, self._unrolls = self._per_row(loop.body), unrolls
            return test + block(f"if (__builtin_expect({any_row}, 0))", body)
        test.append(f"if (!{any_row}) break;")
        phases = (each for each in loop.test + loop.body if isinstance(each, PhaseCode))
        work = "".join(f" + {each.work} * {self._size(each.extent)}" for each in phases)
        return block("for (;;)", [*test, *self._per_row(loop.body), f"RW_LOOPED(({loop.work}{work}) * group);"])

    def _phase(self, phase: PhaseCode, sixteenths: range) -> list[str]:
        with_line, with_vector, columns = [], [], self._size(phase.extent)
        if is_ragged := self._code.variant.ragged:
            with_line.append("const ptrdiff_t first_column = tile->starts[row + o], inner = tile->lengths[row + o];")
        for number, view in enumerate(self._prefetched if sixteenths else ()):
            t, name, share = _bits(view), self._argument(view), f"inner * {sixteenths.start} / 16"
            start = f"RW_AT({t}, {name}, row + o, {share}) + {name}.ahead"
            start = f"RW_AT({t}, {name}, 0, first_column + {share}) + RW_RAGGED_AHEAD" if is_ragged else start
            with_line.append(f"const char *ahead{number} = {start};")
            with_vector.append(f"RW_FETCH_SHARE({t}, ahead{number}, {len(sixteenths)}, {{k}});")
        sizes = (columns, "group") if self._across else ("group", columns)
        setting = Setting(False, self._across, self._unrolls, with_line, with_vector)
        lines = [line for call in phase.body for line in self._inline(call, *sizes, setting)]
        lines += [line for call in phase.lane_join for line in self._inline(call, *sizes, Setting(paced=False))]
        for field in phase.fields:
            self._view(field.final)
            lines.append(f"{self._locals[field.final]}[0] = {self._locals[field.left]}[0];")
        return lines


def _bits(view: View) -> str:
    """The suffix of functions that move a view's elements, whatever they mean."""
    return memory_type(f"int{8 * view.lane_bytes}", view.storage)
