"""A loop of per-row work as one step, with the loops within it. Lanes run across rows.

for each turn of a few rounds (first)
    for each vector of rows (row)
        load its carried values
        go round, with those in registers, and with any inner loop run to its end
        store them
"""

from collections.abc import Callable
from itertools import count

from ... import ir
from ...compiler.schedule import Schedule
from ...compiler.scopes import RowValue
from ...ir import Level, Node
from ...ir.dtypes import FLOATS, SHORT_NAME, lane_bytes
from ...ir.extent import Extent
from ...ir.loops import carried, conjuncts, is_agreed, linear
from . import forms
from .can_be_fused import extent_of
from .code import View
from .forms import Form, Value
from .loops import block
from .repeats import TRUE, activity, per_row_numbers
from .routines import Routine
from .steps import WholeStep
from .work import round_work


def fused_loop(
    loop: ir.Loop, schedule: Schedule, routine: Routine, around: Node, whole_input: Callable[[ir.Load], View]
) -> tuple[WholeStep, tuple[View, ...]]:
    """The step, and its arguments. The carried values have their homes, and `routine` finds those of all others."""
    function = _LoopFunction(schedule, routine, whole_input)
    text = "\n".join(function.lines(loop, around))
    return WholeStep(lambda: text, function.nodes), tuple(function.arguments)


class _LoopFunction:
    def __init__(self, schedule: Schedule, routine: Routine, whole_input: Callable[[ir.Load], View]) -> None:
        self._schedule, self._routine, self._whole_input = schedule, routine, whole_input
        self._values: dict[Node, Value] = {}
        self._rows: dict[tuple[View, Extent], str] = {}
        self._prefetched: set[View] = set()
        self._numbers = count()
        self._once: list[str] = []  # What comes before any loop.
        self._for_each_vector: list[str] = []
        self._mask_form = Form.VECTOR  # Of the bools that are carried.
        self._label = 0
        self.arguments: dict[View, str] = {}
        self.nodes: list[Node] = []

    def lines(self, loop: ir.Loop, around: Node) -> list[str]:
        state = [carried(loop, number) for number in per_row_numbers(loop)]
        self._mask_form = Form.WIDE if any(lane_bytes(each.dtype) == 8 for each in loop.initial) else Form.VECTOR
        self._label, active = loop.label, activity(loop)
        places = {node: self._place(node) for node in (active, *state)}
        loaded = {node: Value(f"load_{SHORT_NAME[node.dtype]}({at})", node.dtype) for node, at in places.items()}
        turn = [self._variable(active, Value(f"{loaded[active].text} & first_lanes(count)", "bool"))]
        turn.append(f"if (!{self._any(active)}) continue;")
        rounds = [self._variable(node, loaded[node]) for node in state]
        self._values[ir.Round(loop.label)] = Value("round", "int64", Form.SCALAR)
        rounds += block(
            "for (i64 round = first; round < first + RW_ROUNDS; round++)", self._round(loop, around is TRUE)
        )
        turn = ["const int count = (int)rw_least(RW_LANES, rows - row);", *turn, *self._for_each_vector, *rounds]
        turn += [f"store_{SHORT_NAME[n.dtype]}({at}, {self._values[n].as_(Form.VECTOR)});" for n, at in places.items()]
        work = f"{round_work(self.nodes)} * RW_LANES * RW_ROUNDS"
        turn += [f"goes_on |= {self._any(active)};", f"RW_WORKED({work});", f"RW_LOOPED({work});"]
        turns = ["goes_on = 0;", *block("for (ptrdiff_t row = 0; row < rows; row += RW_LANES)", turn)]
        return [
            *(f"const rw_view {name} = tile->views[args[{at}]];" for at, name in enumerate(self.arguments.values())),
            *self._once,
            "const ptrdiff_t rows = tile->inner;",
            "ptrdiff_t due = tile->due, patience = RW_PATIENCE;",
            *block("for (i64 first = 0, goes_on = 1; goes_on; first += RW_ROUNDS)", turns),
            "tile->due = due;",
        ]

    def _round(self, loop: ir.Loop, all_begin: bool) -> list[str]:
        """Unless `all_begin`, some rows may be inactive from the start."""
        scheduled, active = self._schedule.loops[loop], activity(loop)
        variable = self._values[active]
        lines = self._statements(scheduled.test.epilogue, active, all_begin=False)
        tests = [self._value(node) for node in conjuncts(loop.condition, within=scheduled.test.epilogue)]
        if agreed := " && ".join(each.text for each in tests if each.form is Form.SCALAR):
            nobody = forms.constant(ir.Constant(False, "bool")).as_(variable.form)
            lines += block(f"if (!({agreed}))", [f"{variable.text} = {nobody};", "break;"])
        own = [each for each in tests if each.form is not Form.SCALAR]
        t = "i64" if variable.form is Form.WIDE else "bool"
        lines += [f"{variable.text} = bitwise_and_{t}({variable.text}, {each.as_(variable.form)});" for each in own]
        lines += [f"if (!{self._any(active)}) break;"] * bool(own)

        all_go_on = all_begin and not own
        lines += self._statements(scheduled.body.epilogue, active, all_go_on)
        lines += self._stores(loop, scheduled.updates, TRUE if all_go_on else active)
        changes = []  # An update may be another value's old one, so none is assigned until all are known.
        for number in per_row_numbers(loop):
            old, new = self._values[carried(loop, number)], self._value(loop.updates[number])
            value = forms.selected(variable, new, old) if own else new
            lines.append(f"const {old.type_name} next_{old.text} = {value.as_(old.form)};")
            changes.append(f"{old.text} = next_{old.text};")
        return lines + changes

    def _statements(self, nodes: list[Node], active: Node, all_begin: bool) -> list[str]:
        lines = []
        for node in nodes:
            if isinstance(node, ir.Loop):
                lines += self._inner(node, active, all_begin)
            elif isinstance(node, ir.Gather):
                lines += [*self._prefetch(node), self._define(node, self._read(node.row, node.column))]
            elif isinstance(node, ir.Apply):
                lines.append(self._define(node, forms.applied(node, self._value)))
        self.nodes += [node for node in nodes if isinstance(node, ir.Apply | ir.Gather)]
        return lines

    def _inner(self, loop: ir.Loop, around: Node, all_begin: bool) -> list[str]:
        initial = {carried(loop, number): loop.initial[number] for number in per_row_numbers(loop)}
        lines = [
            self._variable(node, self._value(first)) for node, first in {activity(loop): around, **initial}.items()
        ]
        lines += self._stores(loop, self._schedule.loops[loop].starts, TRUE if all_begin else around)
        self._values |= {
            ir.Final(loop, number): self._values[carried(loop, number)] for number in per_row_numbers(loop)
        }
        name, before = f"round{next(self._numbers)}", len(self.nodes)
        self._values[ir.Round(loop.label)] = Value(name, "int64", Form.SCALAR)
        body = self._round(loop, all_begin)
        body.append(f"RW_LOOPED({round_work(self.nodes[before:])} * RW_LANES);")
        return lines + block(f"for (i64 {name} = 0;; {name}++)", body)

    def _stores(self, loop: ir.Loop, rows: dict[int, RowValue], active: Node) -> list[str]:
        lines = []
        for number, (_, stores) in rows.items():
            row = carried(loop, number)
            assert isinstance(row, ir.CarriedRow)
            for column, stored, predicate in stores:
                value, masks = (
                    self._value(stored),
                    [self._value(each) for each in (active, predicate) if each is not TRUE],
                )
                start = f"{SHORT_NAME[row.dtype]}({self._rows_of(row)}, row, count"
                if is_agreed(column):
                    for mask in masks:
                        value = forms.selected(mask, value, self._read(row, column))
                    place = f"write_column_{start}, {self._value(column).as_(Form.SCALAR)}"
                    lines.append(f"{place}, {value.as_(Form.VECTOR)});")
                else:
                    mask_text = " & ".join(each.as_(Form.VECTOR) for each in masks) or "splat_bool(1)"
                    place = f"write_columns_{start}, {self._value(column).as_(Form.VECTOR)}"
                    lines.append(f"{place}, {value.as_(Form.VECTOR)}, {mask_text});")
        return lines

    def _read(self, row: ir.InMemory, column: Node) -> Value:
        name, form = ("read_column", Form.SCALAR) if is_agreed(column) else ("read_columns", Form.VECTOR)
        args = f"{self._rows_of(row)}, row, count, {self._value(column).as_(form)}"
        return Value(f"{name}_{SHORT_NAME[row.dtype]}({args})", row.dtype)

    def _prefetch(self, read: ir.Gather) -> list[str]:
        """An input that the outermost loop walks is fetched a turn ahead."""
        view, form = self._view_of(read.row), linear(read.column)
        if not view.is_prefetched or view in self._prefetched or not form or list(form.slopes) != [self._label]:
            return []
        self._prefetched.add(view)
        column, ahead = self._value(read.column).as_(Form.SCALAR), f"{self._argument(view)}.ahead"
        at = f"RW_IN_ROWS({self._rows_of(read.row)}, row, {column}) + {form.slopes[self._label]} * {ahead}"
        return [f"RW_FETCH_BYTES(RW_FETCH, {at}, RW_VECTOR_BYTES({SHORT_NAME[read.dtype]}));"]

    def _view_of(self, row: ir.InMemory) -> View:
        return self._whole_input(row) if isinstance(row, ir.Load) else self._routine.strip(row)

    def _rows_of(self, row: ir.InMemory) -> str:
        view, extent = key = self._view_of(row), extent_of(row, self._schedule.program)
        if key not in self._rows:
            self._rows[key] = name = f"rows{len(self._rows)}"
            size = f"*(const i64 *){self._argument(self._routine.size(extent))}.base"
            layout = f"{int(self._routine.across)}, {view.lane_bytes * view.has_lanes}"
            self._once.append(f"const rw_rows {name} = rw_rows_of({self._argument(view)}, {size}, {layout});")
        return self._rows[key]

    def _value(self, node: Node) -> Value:
        """What the loop has not computed, it reads from its home."""
        if isinstance(node, ir.Constant):
            return forms.constant(node)
        if node not in self._values:
            t, base = SHORT_NAME[node.dtype], f"{self._argument(self._routine.view(node))}.base"
            if is_agreed(node) and node.dtype not in FLOATS:
                self._once.append(self._define(node, Value(f"*(const lane_{t} *){base}", node.dtype, Form.SCALAR)))
            elif node.level == Level.UNIFORM:
                self._once.append(self._define(node, Value(f"broadcast_{t}({base})", node.dtype)))
            else:
                self._for_each_vector.append(self._define(node, Value(f"load_{t}({self._place(node)})", node.dtype)))
        return self._values[node]

    def _define(self, node: Node, value: Value) -> str:
        self._values[node] = named = value._replace(text=f"v{next(self._numbers)}")
        # The parts of a condition are tested one by one, and the whole may then go unused.
        mark = "RW_MAYBE_UNUSED " * (ir.op_of(node) == "bitwise_and")
        return f"{mark}const {named.type_name} {named.text} = {value.text};"

    def _variable(self, node: Node, first: Value) -> str:
        form = self._mask_form if node.dtype == "bool" else Form.VECTOR
        name = "active" if isinstance(node, ir.Carried) and node.number < 0 else "c"
        self._values[node] = variable = Value(f"{name}{next(self._numbers)}", node.dtype, form)
        return f"{variable.type_name} {variable.text} = {first.as_(form)};"

    def _any(self, mask: Node) -> str:
        value = self._values[mask]
        return f"any_{'wide_' * (value.form is Form.WIDE)}lane({value.text})"

    def _place(self, node: Node) -> str:
        return f"RW_AT({SHORT_NAME[node.dtype]}, {self._argument(self._routine.view(node))}, 0, row)"

    def _argument(self, view: View) -> str:
        return self.arguments.setdefault(view, f"view{len(self.arguments)}")
