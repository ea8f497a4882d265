"""A whole step: the steps of every phase, and those between them, one after another in one function.

It takes a group of rows through all of them before it turns to the next group. A group stays in the first cache, its
trees and per-row values stay in registers or on the stack, and its reading, arithmetic and writing come so close
together that the processor overlaps them.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from ... import ir
from ...ir.columns import edges_of, fixed_map
from ...ir.extent import PRIMARY, Extent, size_of
from .code import Area, Code, Gather, Instruction, PhaseCode, Repeat, StepCall, View
from .loops import Setting, block, memory_type
from .packed import nest
from .steps import Step

MOST_WAITING = 16  # Subtrees on a stack, since a row has fewer than 2**16 leaves.
MOST_LANE_BYTES = 1024  # Of all locals, for each row of a group.


def whole_function(code: Code, prefetched: Sequence[View], is_near: bool) -> tuple[str, tuple[View, ...]]:
    """The step's body, and its arguments. `code` is phase by phase, with every step fused.

    If the prefetching `is_near`, it only brings to the first cache what the hardware has brought to the second.
    """
    function = _WholeFunction(code, prefetched, is_near)
    return "\n".join(function.lines()), tuple(function.arguments)


class _WholeFunction:
    """In the code, `row` is the first of the rows at hand, and `group` their number. Per-row values have a lane each.

    A group is several vectors of short rows. The steps of one vector all wait for each other, and would leave the
    processor half idle.
    """

    def __init__(self, code: Code, prefetched: Sequence[View], is_near: bool) -> None:
        self._code, self._across = code, code.variant.across
        self._prefetched, self._is_near = prefetched, is_near
        self._stacks = {field.left for phase in code.phases + code.inner_phases for field in phase.fields}
        self._unrolls = True  # Not in a branch, which is seldom taken.
        self._locals: dict[View, str] = {}
        self._size_lines: list[str] = []
        self._sizes: dict[Extent, str] = {}
        self.arguments: dict[View, str] = {}

    def lines(self) -> list[str]:
        body = ["const ptrdiff_t group = rw_least(most, rows - row);", "RW_ASSUME(group > 0);", *self._group()]
        lines = [f"const rw_view {name} = tile->views[args[{at}]];" for at, name in enumerate(self.arguments.values())]
        lines += self._size_lines
        # The locals are on the stack, so a step that has very many takes only one vector of rows.
        lane_bytes = sum(view.lane_bytes * self._line_count(view) for view in self._locals)
        lines.append(f"enum {{ MOST = {'RW_LARGEST_GROUP' if lane_bytes <= MOST_LANE_BYTES else 'RW_LANES'} }};")
        lines += [f"RW_MAYBE_UNUSED v{_bits(view)} {name}{self._shape(view)};" for view, name in self._locals.items()]
        lines += ["RW_MAYBE_UNUSED ptrdiff_t patience = RW_PATIENCE;"] * bool(self._code.inner_phases)
        if not self._across:
            lines.append("const ptrdiff_t rows = tile->outer, most = rw_least(tile->group_rows, MOST);")
            return lines + block("for (ptrdiff_t row = 0; row < rows; row += most)", body)
        body.append(f"RW_WORKED({sum(phase.work + 1 for phase in self._code.phases)} * group * tile->outer);")
        lines += ["const ptrdiff_t rows = tile->inner, most = MOST;", "ptrdiff_t due = tile->due;"]
        lines += block("for (ptrdiff_t row = tile->first_row; row < rows; row += most)", body)
        return [*lines, "tile->due = due;"]

    def _group(self) -> list[str]:
        code = self._code
        lines = [self._copy(self._in_block(port.view), self._view(port.view), port.view) for port in code.row_loads]
        # Each phase prefetches its share of the rows to come. Leaving it all to the heaviest was 10 to 30% slower.
        done = list(accumulate((phase.work + 1 for phase in code.phases), initial=0))
        sixteenths = pairwise(round(16 * each / done[-1]) for each in done)
        for phase, (first, stop) in zip(code.phases, sixteenths, strict=True):
            lines += self._per_row(phase.prologue) + self._phase(phase, range(first, stop))
        lines += self._per_row(code.epilogue)
        ends = dict.fromkeys([*(port.view for port in code.row_stores), *code.checks])
        lines += [self._copy(self._view(view), self._in_block(view), view) for view in ends]
        stored = [port.view for phase in code.phases for port in phase.stores if port.view.is_dealt]
        dealing = [self._transposed("deal", view) for view in self._locals if view.is_dealt and view not in stored]
        return [*dealing, *lines, *(self._transposed("collect", view) for view in stored)]

    def _line_count(self, local: View) -> int:
        return MOST_WAITING if local in self._stacks else self._code.variant.length if local.is_dealt else 1

    def _shape(self, local: View) -> str:
        """Its lines, and the vectors of each. Along rows, a stack has a line for each row too."""
        if local in self._stacks and not self._across:
            return f"[MOST + {MOST_WAITING}][1]"
        return f"[{self._line_count(local)}][MOST / RW_LANES]"

    def _argument(self, view: View) -> str:
        return self.arguments.setdefault(view, f"view{len(self.arguments)}")

    def _size(self, extent: Extent) -> str:
        """Even a constant is read when the step runs, so that one step can serve every row length."""
        if length := self._code.variant.length:
            return str(size_of(extent, length))
        if extent not in self._sizes:
            node = ir.Length(extent, "int64")
            view = self._code.constants.setdefault(node, View(Area.UNIFORM, node, 8, has_lanes=False))
            self._sizes[extent] = name = f"size{len(self._sizes)}"
            self._size_lines.append(f"const ptrdiff_t {name} = *(const int64_t *){self._argument(view)}.base;")
        return self._sizes[extent]

    def _in_block(self, view: View) -> str:
        """Where the engine has a per-row value of the rows at hand."""
        return f"RW_FROM({_bits(view)}, {self._argument(view)}, 0, row)"

    def _piece(self, view: View, start: int) -> str:
        """Along rows, the view from a column on, for as long as its map is a shift."""
        if view.columns is not None:
            spans = (
                span for span in fixed_map(view.columns, self._code.variant.length) if span.start <= start < span.stop
            )
            start = next((span.source + start - span.start for span in spans), 0)
        whole = self._view(view._replace(columns=None))
        return f"RW_FROM({_bits(view)}, {whole}, 0, {start})" if start and view.has_lanes else whole

    def _view(self, view: View) -> str:
        """The view, from the rows at hand on."""
        if view.area is Area.ROW or view in self._stacks or view.is_dealt:
            name = self._locals.setdefault(view._replace(has_lanes=True), f"local{len(self._locals)}")
            # A row's stack lies over the entries of later rows, which are not yet in use.
            stride = f"sizeof *{name}" if view.area is not Area.ROW else 0 if view.has_lanes else view.lane_bytes
            return f"RW_LOCAL({name}, {stride}, {int(view.has_lanes)})"
        if view.shift != 0:
            shift = view.shift if isinstance(view.shift, int) else self._size(view.shift)
            place = f"{shift}, 0" if self._across else f"0, {shift}"
            return f"RW_FROM({_bits(view)}, {self._argument(view._replace(shift=0))}, {place})"
        if self._is_ragged(view) or view.area is not Area.MOVING or (self._across and not view.has_lanes):
            return self._argument(view)
        return f"RW_FROM({_bits(view)}, {self._argument(view)}, {'0, row' if self._across else 'row, 0'})"

    def _transposed(self, verb: str, view: View) -> str:
        rows = f"RW_FROM({_bits(view)}, {self._argument(view)}, row, 0)"
        return f"{verb}_rows({self._view(view)}, {rows}, group, {self._size(PRIMARY)}, {view.lane_bytes // 8});"

    def _is_ragged(self, view: View) -> bool:
        return self._code.variant.ragged and view.area is Area.MOVING and view not in self._stacks

    def _copy(self, source: str, target: str, like: View) -> str:
        """Of per-row values, in whole vectors: any lanes beyond the group are later rows', or padding."""
        return f"RW_COPY_LANES({_bits(like)}, {target}, {source}, group);"

    def _inline(self, call: Instruction, outer: str, inner: str, setting: Setting) -> list[str]:
        assert isinstance(call, StepCall)
        assert isinstance(call.step, Step)
        sizes = f"RW_MAYBE_UNUSED const ptrdiff_t outer = {outer}, inner = {inner};"
        setting = setting._replace(ragged_views=[at for at, view in enumerate(call.args) if self._is_ragged(view)])
        return block(
            "", [sizes, *nest(call.step, [self._piece(view, setting.first_column) for view in call.args], setting)]
        )

    def _per_row(self, instructions: list[Instruction]) -> list[str]:
        lines = []
        for each in instructions:
            if isinstance(each, Gather):
                assert isinstance(each.source, View)
                views = ", ".join(map(self._view, (each.result, each.source, each.columns)))
                lines.append(
                    f"RW_GATHER({_bits(each.source)}, {views}, {self._size(PRIMARY)}, group, {self._across:d});"
                )
            elif isinstance(each, Repeat):
                lines += self._repeat(each)
            elif isinstance(each, PhaseCode):
                lines += self._per_row(each.prologue) + self._phase(each, range(0))
            else:
                lines += self._inline(each, "1", "group", Setting(paced=False))
        return lines

    def _repeat(self, loop: Repeat) -> list[str]:
        test, any_row = self._per_row(loop.test), f"any_row({self._view(loop.active)}, group)"
        if loop.is_branch:
            unrolls, self._unrolls = self._unrolls, False
            body, self._unrolls = self._per_row(loop.body), unrolls
            return test + block(f"if (__builtin_expect({any_row}, 0))", body)
        test.append(f"if (!{any_row}) break;")
        phases = (each for each in loop.test + loop.body if isinstance(each, PhaseCode))
        work = "".join(f" + {each.work} * {self._size(each.extent)}" for each in phases)
        return block("for (;;)", [*test, *self._per_row(loop.body), f"RW_LOOPED(({loop.work}{work}) * group);"])

    def _phase(self, phase: PhaseCode, sixteenths: range) -> list[str]:
        columns, length = self._size(phase.extent), self._code.variant.length
        views = (view for call in phase.body if isinstance(call, StepCall) for view in call.args)
        pieces = [(0, columns)]
        if maps := [view.columns for view in views if view.columns is not None]:
            pieces = [(start, str(stop - start)) for start, stop in pairwise(edges_of(maps, length, int(columns)))]
        lines = []
        for start, width in pieces:
            sizes = (width, "group") if self._across else ("group", width)
            setting = Setting(False, self._across, self._unrolls, *self._with_lines(sixteenths, columns, start))
            setting = setting._replace(knows_columns=self._across and self._unrolls and length > 0, first_column=start)
            lines += [line for call in phase.body for line in self._inline(call, *sizes, setting)]
        for call in phase.lane_join:
            lines += self._inline(call, "group", columns, Setting(paced=False))
        return lines + [self._copy(self._view(each.left), self._view(each.final), each.final) for each in phase.fields]

    def _with_lines(self, sixteenths: range, columns: str, start: int) -> tuple[list[str], list[str]]:
        """What comes with each line of a phase from the column `start` on, and with each vector."""
        with_line, with_vector = [], []
        if is_ragged := self._code.variant.ragged:
            with_line.append("const ptrdiff_t first_column = tile->starts[row + o], inner = tile->lengths[row + o];")
        share = f"{'inner' if is_ragged else columns} * {sixteenths.start} / 16 + {start * len(sixteenths) // 16}"
        for number, view in enumerate(self._prefetched if sixteenths else ()):
            t, name = _bits(view), self._argument(view)
            place = f"0, first_column + {share}" if is_ragged else f"row + o, {share}"
            ahead = "RW_NEAR_AHEAD" if self._is_near else "RW_RAGGED_AHEAD" if is_ragged else f"{name}.ahead"
            fetch = "RW_FETCH_NEAR" if self._is_near else "RW_FETCH"
            with_line.append(f"const char *ahead{number} = RW_AT({t}, {name}, {place}) + {ahead};")
            with_vector.append(f"RW_FETCH_SHARE({fetch}, {t}, ahead{number}, {len(sixteenths)}, {{k}});")
        return with_line, with_vector


def _bits(view: View) -> str:
    """The suffix of functions that move a view's elements, whatever they mean."""
    return memory_type(f"int{8 * view.lane_bytes}", view.storage)
