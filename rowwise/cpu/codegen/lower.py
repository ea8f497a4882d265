"""Lowering a schedule to code: where each value lives, and which routine computes it."""

from collections.abc import Callable
from functools import cache

from ... import ir
from ...compiler.schedule import Passes, Phase, Schedule, schedule_of
from ...ir import Level, Node
from ...ir.columns import shift_of
from ...ir.dtypes import lane_bytes
from ...ir.extent import PRIMARY, Extent
from ...ir.loops import is_agreed
from ...ir.program import Program, Role
from .. import tuning
from . import repeats
from .can_be_fused import can_be_fused, extent_of
from .can_be_whole import can_be_whole, needs_cuts
from .code import Area, Code, Field, Gather, Instruction, LoadRows, PhaseCode, Port, StepCall, StripRead, Variant, View
from .producers import PRODUCERS
from .routines import Results, Routine, Shared
from .steps import AnyStep, WholeStep
from .work import element_work, is_light, phase_work, producer_work, work_of


def lower(program: Program, variant: Variant, exists: Callable[[AnyStep], bool]) -> Code:
    """`exists` tells which steps have been compiled. Every one-op step has."""
    schedule = schedule_of(program, variant.staged)
    plain = Variant(variant.across, variant.staged, variant.laneless)
    # Steps that are whole, or convert narrow dtypes, have no stand-ins of one op: the code has all of them or none.
    quickest = cache(lambda: _Lowering(schedule, variant, lambda step: True).code)
    fused: list[AnyStep] = []
    if variant.whole:
        fused = [WholeStep(lambda: quickest().fused[0].key, ir.walk(schedule.program.roots), _outline(schedule))]
    elif variant != plain:
        fused = quickest().fused
    if variant != plain and all(map(exists, fused)):
        return quickest()
    if variant.length:
        whole = can_be_whole(schedule, variant.across)
        code = lower(program, variant._replace(whole=whole, length=0, dealt=frozenset()), exists)
    else:
        code = _Lowering(schedule, plain, exists).code
        code.runs_op_by_op = bool(code.missing)
    if variant != plain:
        code.fused, code.missing = fused, [step for step in fused if not exists(step)]
    return code


def _outline(schedule: Schedule) -> str:
    """The ops that a whole step computes outside its folds and loops."""
    nodes = [node for phase in schedule.phases for node in phase.prologue + phase.values] + schedule.epilogue
    return " ".join(["outline", *sorted(node.op for node in nodes if isinstance(node, ir.Apply))])


class _Lowering:
    def __init__(self, schedule: Schedule, variant: Variant, exists: Callable[[AnyStep], bool]) -> None:
        self.code = code = Code(variant)
        self._schedule = schedule
        self._shared = Shared(code, exists, schedule.strips)
        self._strip = self._shared.strip
        self._homes = self._shared.homes
        nodes = ir.walk(schedule.program.roots)
        self._exported = self._find_exported(nodes)
        self._lower_uniform()
        for node in nodes:
            if isinstance(node, ir.RowInput):
                code.row_loads.append(Port(node.slot, self._settle(node)))
        self._loads: list[Port] = []  # Of the phase at hand.
        self._active = repeats.TRUE  # Which rows are going round the loop at hand.
        code.phases = [self._lower_phase(phase) for phase in schedule.phases]
        code.extents |= {phase.extent for phase in schedule.all_phases}
        code.extents |= {row.extent for row in schedule.strips if isinstance(row, ir.Produced)}
        self._lower_ending()
        if variant.whole:
            self._make_whole(nodes)

        views = {*self._shared.temporaries, *self._homes.values()}
        code.row_bytes = sum(view.lane_bytes for view in views if view.area is Area.ROW)
        code.tile_bytes = sum(view.lane_bytes for view in views if view.area is Area.TILE)
        code.producers = [(n.extent, producer_work(n)) for n in nodes if isinstance(n, ir.Sort | ir.Scan | ir.Scatter)]
        code.row_work = work_of([node for node in nodes if node.level == Level.ROW])

    def _find_exported(self, nodes: list[Node]) -> set[Node]:
        """The values that a routine other than their own reads."""
        schedule = self._schedule
        per_row = [*(phase.prologue for phase in schedule.all_phases), schedule.epilogue]
        per_row += [part.epilogue for loop in schedule.loops.values() for part in (loop.test, loop.body)]
        groups = [schedule.uniform, *(part for each in per_row for part in _apart_from_loops(each))]
        group_of = {node: number for number, group in enumerate(groups) for node in group}
        read = {arg for node in nodes for arg in node.operands if group_of.get(arg) != group_of.get(node)}
        return {node for node in read if not isinstance(node, ir.Producer)} | set(schedule.program.roots)

    def _settle(self, node: Node) -> View:
        self._homes[node] = _home(node)
        return self._homes[node]

    def _lower_uniform(self) -> None:
        for node in self._schedule.uniform:
            if isinstance(node, ir.Scalar):
                self.code.scalars.append(Port(node.slot, self._settle(node)))
            elif isinstance(node, ir.Length):
                self.code.constants[node] = self._settle(node)
        results = self._exports([node for node in self._schedule.uniform if not isinstance(node, ir.Constant)])
        routine = Routine(self._shared, Area.UNIFORM)
        routine.op_by_op(results)
        self._homes.update(results)
        self.code.start = routine.instructions

    def _exports(self, group: list[Node]) -> list[tuple[Node, View]]:
        return [(node, _home(node)) for node in group if node in self._exported and node not in self._homes]

    def _per_row(self, nodes: list[Node], more: Results = ()) -> list[Instruction]:
        *parts, last = _apart_from_loops(nodes)
        instructions: list[Instruction] = []
        for part in filter(None, parts):
            instructions += self._lower_loop(part[0]) if isinstance(part[0], ir.Loop) else self._routine(part)
        return instructions + self._routine(last, more)

    def _lower_loop(self, loop: ir.Loop) -> list[Instruction]:
        shared, code, scheduled = self._shared, self.code, self._schedule.loops[loop]
        start, fuses = repeats.start(shared, loop, scheduled, self._active), shared.fuses
        if fuses and can_be_fused(loop, self._schedule):
            from .fused_loop import fused_loop

            ports: dict[ir.Load, Port] = {}

            def whole_input(row: ir.Load) -> View:
                port = self._port(row, extent_of(row, self._schedule.program))
                return ports.setdefault(row, port._replace(view=port.view._replace(storage=None))).view

            step, args = fused_loop(loop, self._schedule, Routine(shared, Area.ROW), self._active, whole_input)
            code.fused.append(step)
            if shared.exists(step):
                code.walked += ports.values()
                code.extents |= {PRIMARY} if ports else set()
                return [*start, *map(LoadRows, ports.values()), StepCall(step, args)]
            code.missing.append(step)
            shared.fuses = False
        repeat = repeats.repeat(shared, loop, scheduled, self._lower_passes)
        shared.fuses = fuses
        return [*start, repeat]

    def _lower_passes(self, passes: Passes, active: Node, more: Results) -> list[Instruction]:
        around, self._active = self._active, active
        phases = [self._lower_phase(phase) for phase in passes.phases]
        self.code.inner_phases += phases
        instructions = [*phases, *self._per_row(passes.epilogue, more)]
        self._active = around
        return instructions

    def _routine(self, group: list[Node], more: Results = ()) -> list[Instruction]:
        routine, results = Routine(self._shared, Area.ROW), self._exports(group)
        self._gather(routine, group)
        routine.compute([*results, *more])
        self._homes.update(results)
        return routine.instructions

    def _gather(self, routine: Routine, nodes: list[Node]) -> None:
        """Producers, and reads at a computed column, come between steps. Only a whole step reads without TileIO."""
        for node in nodes:
            if isinstance(node, ir.Producer):
                PRODUCERS[type(node)].lower(routine, node)
            elif isinstance(node, ir.Gather):
                row, column = node.row, routine.held(node.column)
                source, extent = (row.slot, PRIMARY) if isinstance(row, ir.Load) else (self._strip(row), row.extent)
                source = self._load(row, PRIMARY) if self.code.variant.whole else source
                routine.known[node] = routine.temporary(node.dtype)
                agreed = node.level == Level.ROW and is_agreed(node.column)
                routine.instructions.append(Gather(source, extent, column, routine.known[node], agreed))

    def _is_cut(self, read: ir.Remap, extent: Extent) -> bool:
        variant = self.code.variant
        return variant.whole and needs_cuts(read, extent, self._schedule.program, variant.across)

    def _load(self, node: Node, extent: Extent) -> View:
        if isinstance(node, ir.Remap) and self._is_cut(node, extent):
            return self._load(node.row, extent_of(node.row, self._schedule.program))._replace(columns=node.columns)
        self._loads.append(self._port(node, extent))
        return self._loads[-1].view

    def _port(self, node: Node, extent: Extent) -> Port:
        slot, columns, variant = ir.slot_of(node), ir.columns_of(node), self.code.variant
        spec, has_lanes = self._schedule.program.inputs[slot], slot not in variant.laneless
        has_lanes |= not variant.across and columns is not None
        storage = spec.dtype if slot in variant.narrow and ir.is_shifted(node, extent) else None
        is_prefetched = variant.across and not variant.whole and has_lanes and spec.role is Role.ELEMENT
        view = View(Area.MOVING, (node, extent), lane_bytes(node.dtype), has_lanes, storage, is_prefetched)
        view = view._replace(is_dealt=slot in variant.dealt and (columns, extent) == (None, PRIMARY))
        return Port(slot, view, extent, columns)

    def _read_strip(self, lowered: PhaseCode, node: ir.Remap, buffer: ir.Buffer | ir.Produced | ir.CarriedRow) -> View:
        if self._is_cut(node, lowered.extent):
            return self._strip(buffer)._replace(area=Area.GROUP, columns=node.columns)
        if self.code.variant.whole:
            return self._strip(buffer)._replace(area=Area.GROUP, shift=shift_of(node.columns, lowered.extent) or 0)
        view = View(Area.MOVING, (node, lowered.extent), lane_bytes(node.dtype))
        lowered.strip_reads.append(StripRead(self._strip(buffer), buffer.extent, view, node.columns))
        return view

    def _store(self, lowered: PhaseCode, position: int) -> View:
        output, operand = self._schedule.program.outputs[position], len(self._schedule.program.inputs) + position
        storage = output.dtype if operand in self.code.variant.narrow else None
        view = View(Area.MOVING, ("output", position), lane_bytes(output.value.dtype), storage=storage)
        view = view._replace(is_dealt=operand in self.code.variant.dealt)
        lowered.stores.append(Port(operand, view, lowered.extent))
        return view

    def _make_whole(self, nodes: list[Node]) -> None:
        from .whole import whole_function

        code, inputs = self.code, self._schedule.program.inputs
        phases = code.phases + code.inner_phases
        loads = list(dict.fromkeys([*(port for phase in phases for port in phase.loads), *self._loads]))
        by_slot = {port.operand: port.view for port in reversed(loads) if port.view.has_lanes}
        fresh = [view for slot, view in sorted(by_slot.items()) if inputs[slot].role is Role.ELEMENT]
        is_near = is_light(self._schedule, tuning.TUNING.light_work)
        text, args = whole_function(code, [] if code.variant.across else fresh, is_near)
        step = WholeStep(lambda: text, nodes, _outline(self._schedule))
        stores = [port for phase in code.phases for port in phase.stores]
        work = element_work(self._schedule)
        code.phases = [PhaseCode(PRIMARY, [], loads, stores, body=[StepCall(step, args)], work=work)]
        code.epilogue, code.inner_phases, code.fused = [], [], [step]
        code.extents.add(PRIMARY)

    def _lower_phase(self, phase: Phase) -> PhaseCode:
        variant, lowered = self.code.variant, PhaseCode(phase.extent, self._per_row(phase.prologue))
        routine = Routine(self._shared, Area.TILE)
        routine.known |= {node: self._load(node, phase.extent) for node in phase.values if ir.is_load(node)}
        lowered.loads, self._loads = self._loads, []
        for node in phase.values:
            if isinstance(node, ir.Remap) and not isinstance(node.row, ir.Load):
                routine.known[node] = self._read_strip(lowered, node, node.row)

        area = Area.GROUP if variant.whole else Area.MOVING
        windows = {node: self._strip(node)._replace(area=area) for node in phase.restores + phase.stages}
        lowered.strips = [(window, self._strip(node)) for node, window in windows.items()]
        routine.known |= {node: windows[node] for node in phase.restores}
        results = [(node, windows[node]) for node in phase.stages]
        results += [(self._schedule.program.outputs[at].value, self._store(lowered, at)) for at in phase.outputs]

        for fold in phase.folds:
            for number, identity in enumerate(fold.monoid.identity):
                size, position = lane_bytes(identity.dtype), len(lowered.fields)
                left, right = (View(Area.MOVING, (side, position), size) for side in ("left", "right"))
                final = self._settle(ir.Field(fold, number))
                lowered.fields.append(Field(identity, View(Area.STACK, position, size), left, right, final))

        self._gather(routine, phase.values)
        routine.compute(results, phase.folds, lowered.fields)
        joining = Routine(self._shared, Area.LEAVES)
        joining.join(phase.folds, lowered.fields)
        lowered.body, lowered.join = routine.instructions, joining.instructions
        if phase.folds and not variant.across:
            joining = Routine(self._shared, Area.LEAVES)
            joining.join_lanes(phase.folds, lowered.fields)
            lowered.lane_join = joining.instructions
        lowered.work, lowered.may_end_early = phase_work(phase), phase.may_end_early
        return lowered

    def _lower_ending(self) -> None:
        program = self._schedule.program
        outputs = enumerate(program.outputs, len(program.inputs))
        stored = {operand: output.value for operand, output in outputs if not output.per_element}
        failures = [check.failed for check in program.checks]
        uniform = (node for node in (*stored.values(), *failures) if node.level == Level.UNIFORM)
        spread = {node: View(Area.ROW, node, lane_bytes(node.dtype)) for node in uniform}
        self.code.epilogue = self._per_row(self._schedule.epilogue, list(spread.items()))
        views = self._homes | spread
        self.code.row_stores = [Port(operand, views[node]) for operand, node in stored.items()]
        self.code.checks = [views[node] for node in failures]


def _apart_from_loops(nodes: list[Node]) -> list[list[Node]]:
    """Each loop by itself, and the nodes before, between and after them."""
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if isinstance(node, ir.Loop):
            parts += [[node], []]
        else:
            parts[-1].append(node)
    return parts


def _home(node: Node) -> View:
    per_row = node.level == Level.ROW
    return View(Area.ROW if per_row else Area.UNIFORM, node, lane_bytes(node.dtype), has_lanes=per_row)
