"""Lowering a schedule to code: where each value lives, and which routine computes it."""

from collections.abc import Callable, Sequence

from ..compiler import ir
from ..compiler.dtypes import lane_bytes
from ..compiler.ir import Level, Node
from ..compiler.optable import OPS
from ..compiler.program import Program
from ..compiler.schedule import Phase, Schedule, schedule
from .code import Area, Code, Field, Gather, Instruction, Pass, Port, Slot, Variant
from .routines import Results, Routine, Shared
from .steps import Step

# What fetching one element from a computed column costs, in additions of a vector.
GATHER_WORK = 60


def schedule_of(program: Program, staged: bool) -> Schedule:
    return program.derive(("schedule", staged), lambda: schedule(program, staged))


def lower(program: Program, variant: Variant, exists: Callable[[Step], bool]) -> Code:
    """`exists` tells which steps have been compiled. Every one-op step has."""
    return _Lowering(schedule_of(program, variant.staged), variant, exists).code


class _Lowering:
    def __init__(self, plan: Schedule, variant: Variant, exists: Callable[[Step], bool]) -> None:
        self.code = code = Code(variant)
        self._plan = plan
        self._shared = Shared(code, exists)
        self._homes = self._shared.homes
        nodes = ir.walk(plan.program.roots)
        self._exported = self._find_exported(nodes)
        self._lower_uniform()
        for node in nodes:
            if node.op == "row_input":
                code.row_loads.append(Port(node.attr, self._settle(node)))
        code.passes = [self._lower_phase(phase) for phase in plan.phases]
        self._lower_ending()

        buffers = {*self._shared.temporaries, *self._homes.values()}
        code.row_bytes = sum(slot.lane_bytes for slot in buffers if slot.area is Area.ROW)
        code.tile_bytes = sum(slot.lane_bytes for slot in buffers if slot.area is Area.TILE)
        code.row_work = _work([node for node in nodes if node.level == Level.ROW])

    def _find_exported(self, nodes: list[Node]) -> set[Node]:
        """The values that a routine other than their own reads."""
        plan = self._plan
        groups = [plan.uniform, *(phase.prologue for phase in plan.phases), plan.epilogue]
        group_of = {node: number for number, group in enumerate(groups) for node in group}
        read = {arg for node in nodes for arg in ir.operands(node) if group_of.get(arg) != group_of.get(node)}
        return read | set(plan.program.roots)

    def _settle(self, node: Node) -> Slot:
        self._homes[node] = _home(node)
        return self._homes[node]

    def _lower_uniform(self) -> None:
        for node in self._plan.uniform:
            if node.op == "scalar":
                self.code.scalars.append(Port(node.attr, self._settle(node)))
            elif node.op == "length":
                self.code.constants[node] = self._settle(node)
        results = self._exports([node for node in self._plan.uniform if node.op != "constant"])
        routine = Routine(self._shared, Area.UNIFORM)
        routine.op_by_op(results)
        self._homes.update(results)
        self.code.start = routine.instructions

    def _exports(self, group: list[Node]) -> list[tuple[Node, Slot]]:
        return [(node, _home(node)) for node in group if node in self._exported and node not in self._homes]

    def _per_row(self, group: list[Node], more: Results = ()) -> list[Instruction]:
        routine, results = Routine(self._shared, Area.ROW), self._exports(group)
        self._gather(routine, group)
        routine.compute([*results, *more])
        self._homes.update(results)
        return routine.instructions

    def _gather(self, routine: Routine, nodes: list[Node]) -> None:
        """Reading at a computed column is TileIO's job, so it comes between steps."""
        for node in nodes:
            if node.op in ("gather", "lookup"):
                column = node.args[-1]
                if not routine.is_known(column):
                    routine.compute([(column, held := routine.temporary("int64"))])
                    routine.known[column] = held
                cached = node.args[0]
                source, length = (node.attr, None) if node.op == "gather" else (self._strip(cached), cached.attr.length)
                routine.known[node] = routine.temporary(node.dtype)
                routine.instructions.append(Gather(source, length, routine.slot(column), routine.known[node]))

    def _strip(self, node: Node) -> Slot:
        return Slot(Area.STRIP, self._plan.strips[node], lane_bytes(node.dtype))

    def _lower_phase(self, phase: Phase) -> Pass:
        program, variant = self._plan.program, self.code.variant
        lowered = Pass(phase.length, self._per_row(phase.prologue))
        routine = Routine(self._shared, Area.TILE)
        for node in phase.values:
            if node.op == "load":
                operand, columns = node.attr
                laneless = operand in variant.laneless and (variant.across or columns is None)
                routine.known[node] = Slot(Area.MOVING, (node, phase.length), lane_bytes(node.dtype), not laneless)
                lowered.loads.append(Port(operand, routine.known[node], phase.length, columns))

        windows = {node: self._strip(node)._replace(area=Area.MOVING) for node in phase.restores + phase.stages}
        lowered.strips = [(window, self._strip(node)) for node, window in windows.items()]
        routine.known |= {node: windows[node] for node in phase.restores}
        results = [(node, windows[node]) for node in phase.stages]
        for position in phase.outputs:
            value = program.outputs[position].value
            results.append((value, Slot(Area.MOVING, ("output", position), lane_bytes(value.dtype))))
            lowered.stores.append(Port(len(program.inputs) + position, results[-1][1], phase.length))

        for fold in phase.folds:
            for number, identity in enumerate(ir.fold_monoid(fold).identity):
                size, position = lane_bytes(identity.dtype), len(lowered.fields)
                left, right = (Slot(Area.MOVING, (side, position), size) for side in ("left", "right"))
                final = self._settle(ir.field(fold, number))
                lowered.fields.append(Field(identity, Slot(Area.STACK, position, size), left, right, final))

        self._gather(routine, phase.values)
        routine.compute(results, phase.folds, lowered.fields)
        joining = Routine(self._shared, Area.LEAVES)
        joining.join(phase.folds, lowered.fields)
        lowered.body, lowered.join = routine.instructions, joining.instructions
        if phase.folds and not variant.across:
            joining = Routine(self._shared, Area.LEAVES)
            joining.join_lanes(phase.folds, lowered.fields)
            lowered.lane_join = joining.instructions
        updates = [update for fold in phase.folds for update in ir.fold_updates(fold)]
        stateful = ir.walk(updates, lambda node: node.args if node.level == Level.STATE else ())
        lowered.work = _work(phase.values + [node for node in stateful if node.level == Level.STATE]) + len(results)
        return lowered

    def _lower_ending(self) -> None:
        program, code = self._plan.program, self.code
        stored = {position: output.value for position, output in enumerate(program.outputs) if not output.per_element}
        values = [*stored.values(), *(check.failed for check in program.checks)]
        spread = {node: Slot(Area.ROW, node, lane_bytes(node.dtype)) for node in values if node.level == Level.UNIFORM}
        code.epilogue = self._per_row(self._plan.epilogue, list(spread.items()))
        slots = self._homes | spread
        code.row_stores = [Port(len(program.inputs) + position, slots[node]) for position, node in stored.items()]
        code.checks = [slots[check.failed] for check in program.checks]


def _home(node: Node) -> Slot:
    per_row = node.level == Level.ROW
    return Slot(Area.ROW if per_row else Area.UNIFORM, node, lane_bytes(node.dtype), has_lanes=per_row)


def _work(nodes: Sequence[Node]) -> int:
    def cost(node: Node) -> int:
        own = OPS[node.op].cost if node.op in OPS else GATHER_WORK if node.op in ("gather", "lookup") else 1
        return own * lane_bytes(node.dtype) // 4

    return sum(map(cost, nodes))
