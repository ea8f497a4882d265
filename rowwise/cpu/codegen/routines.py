"""Turning a piece of the IR into calls: one fused step if there is such a step, and otherwise one for each op."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ... import ir
from ...ir import Node
from ...ir.dtypes import lane_bytes
from ...ir.extent import Extent
from .code import Area, Chain, Code, Field, Instruction, Picks, StepCall, View
from .steps import (
    Accumulator,
    AnyStep,
    FixedStep,
    Loop,
    Step,
    Varies,
    accumulator_of,
    fold_step,
    index_step,
    join_step,
    lane_step,
    make_step,
    one_op_step,
)

Results = Sequence[tuple[Node, View]]


@dataclass
class Shared:
    """What all the routines of one piece of code have in common."""

    code: Code
    exists: Callable[[AnyStep], bool]
    strips: dict[Node, int]
    homes: dict[Node, View] = field(default_factory=dict)  # Of uniform and per-row values.
    temporaries: set[View] = field(default_factory=set)
    fuses: bool = True  # Not within the stand-in for a fused loop.

    def strip(self, row: Node) -> View:
        return View(Area.STRIP, self.strips[row], lane_bytes(row.dtype))


class Routine:
    """Instructions that run one after another over the same tile, with temporaries in `area`."""

    def __init__(self, shared: Shared, area: Area, known: dict[Node, View] | None = None) -> None:
        self.instructions: list[Instruction] = []
        self.known = known or {}
        self._shared = shared
        self._area = area
        self.across = shared.code.variant.across
        direction = Loop.ACROSS if self.across else Loop.ALONG
        self._loop = direction if area is Area.TILE else Loop.PADDED
        self._taken: Counter[int] = Counter()
        self._free: defaultdict[int, list[View]] = defaultdict(list)

    def compute(self, results: Results, folds: Sequence[ir.Fold] = (), fields: Sequence[Field] = ()) -> None:
        """Stores each value in its view, and folds the tile into the leaves of `fields`."""
        if not results and not folds:
            return
        if not self._shared.fuses:
            self.op_by_op(results)
            return
        step = make_step([node for node, _ in results], accumulator_of(folds), self._loop, self._varies)
        targets = [view for _, view in results]
        step = step.with_storages([view.storage for view in (*map(self.view, step.operands), *targets)])
        targets += [each.left for each in fields]
        self._fused_or(step, targets, lambda: self._compute_unfused(results, folds, fields))

    def join(self, folds: Sequence[ir.Fold], fields: Sequence[Field]) -> None:
        """Joins the right states of `fields` into the left ones."""
        if folds:
            step = self._join_step(accumulator_of(folds), fields)
            self._fused_or(step, [each.left for each in fields], lambda: self._join_apart(folds, fields))

    def join_lanes(self, folds: Sequence[ir.Fold], fields: Sequence[Field]) -> None:
        """Joins the lanes of each row's left states, unless a fold has no step for that."""
        parts = [(together := lane_step(accumulator_of(folds)), range(len(fields)))]
        self._shared.code.fused.append(together)
        if not self._shared.exists(together):
            self._shared.code.missing.append(together)
            parts = [(lane_step(accumulator), own) for accumulator, own in _split(folds)]
        if all(self._shared.exists(step) for step, _ in parts):
            for step, own in parts:
                self._call(step, [fields[number].left for number in own])

    def op_by_op(self, results: Results, keep: Sequence[Node] = ()) -> None:
        """Stores each value in its view, and makes those of `keep` known."""
        ends = [*(node for node, _ in results), *keep]
        nodes = ir.walk(ends, lambda node: () if self.is_known(node) else node.args)
        nodes = [node for node in nodes if not self.is_known(node)]
        uses = Counter(arg for node in nodes for arg in node.args) + Counter(ends)
        computed = set(nodes)
        # An output may be written past the cache, so it is never read back.
        destinations = {node: view for node, view in results if uses[node] == 1 or view.area is not Area.MOVING}
        for node in nodes:
            args = [self.view(arg) for arg in node.args]
            for arg in node.args:
                uses[arg] -= 1
                if not uses[arg] and arg in computed:
                    self._free[lane_bytes(arg.dtype)].append(self.known.pop(arg))
            self.known[node] = destinations.get(node) or self.temporary(node.dtype)
            self.instructions.append(StepCall(self._step_of(node), (*args, self.known[node])))
        for node, view in results:
            if self.view(node) != view:
                self._copy(node.dtype, self.view(node), view)

    def on_rows(self, step: FixedStep, *args: View) -> None:
        """Before its own arguments, such a step is told whether lanes run across rows."""
        across = self.view(ir.constant(self._shared.code.variant.across, "bool"))
        self.instructions.append(StepCall(step, (across, *args)))

    def strip(self, row: Node) -> View:
        return self._shared.strip(row)

    def size(self, extent: Extent) -> View:
        """An int64."""
        node = ir.Length(extent, "int64")
        return self._shared.code.constants.setdefault(node, View(Area.UNIFORM, node, 8, has_lanes=False))

    def held(self, node: Node) -> View:
        """The view of a per-row value, which is computed now unless it is known."""
        if not self.is_known(node):
            self.compute([(node, held := self.temporary(node.dtype))])
            self.known[node] = held
        return self.view(node)

    def view(self, node: Node) -> View:
        if node in self.known:
            return self.known[node]
        if isinstance(node, ir.Constant):
            home = View(Area.UNIFORM, node, lane_bytes(node.dtype), has_lanes=False)
            return self._shared.code.constants.setdefault(node, home)
        home = self._shared.homes[node]
        return home._replace(has_lanes=False) if self._loop is Loop.ALONG else home

    def temporary(self, dtype: str) -> View:
        size = lane_bytes(dtype)
        if self._free[size]:
            return self._free[size].pop()
        self._taken[size] += 1
        view = View(self._area, self._taken[size], size, has_lanes=self._area is not Area.UNIFORM)
        self._shared.temporaries.add(view)
        return view

    def is_known(self, node: Node) -> bool:
        return isinstance(node, ir.Constant) or node in self.known or node in self._shared.homes

    def _varies(self, node: Node) -> Varies | None:
        if not self.is_known(node):
            return None
        view = self.view(node)
        if view.area is Area.UNIFORM:
            return Varies.NEVER
        if view.area is Area.ROW and self._loop is Loop.ACROSS:
            return Varies.WITH_INNER
        if view.is_prefetched:
            return Varies.PREFETCHED
        return Varies.WITH_BOTH if view.has_lanes else Varies.WITH_OUTER

    def _step_of(self, node: Node) -> Step:
        if isinstance(node, ir.Index):
            return index_step(node.dtype, self._loop)
        if isinstance(node, ir.Buffer):
            return one_op_step("copy", node.dtype)
        if isinstance(node, ir.Apply):
            return one_op_step(node.op, node.args[-1].dtype, node.to)
        raise TypeError(f"no step computes {node}: the lowering must give it a view")

    def _call(self, step: Step, targets: Sequence[View]) -> None:
        self.instructions.append(StepCall(step, (*map(self.view, step.operands), *targets)))

    def _copy(self, dtype: str, source: View, target: View) -> None:
        self.instructions.append(StepCall(one_op_step("copy", dtype), (source, target)))

    def _fused_or(self, step: Step, targets: Sequence[View], unfused: Callable[[], None]) -> None:
        code, before, known = self._shared.code, len(self.instructions), dict(self.known)
        code.fused.append(step)
        if self._shared.exists(step):
            self._call(step, targets)
            return
        unfused()
        # What a fused step would have kept in its registers stays unknown, so later steps are the same either way.
        self.known = known
        # Even a lone step is slower over a tile for having to take operands of any kind.
        if self._area is Area.TILE or len(self.instructions) > before + 1:
            code.missing.append(step)

    def _join_apart(self, folds: Sequence[ir.Fold], fields: Sequence[Field]) -> None:
        for accumulator, own in _split(folds):
            step = self._join_step(accumulator, fields[own.start : own.stop])
            targets = [fields[number].left for number in own]
            if self._shared.exists(step):
                self._call(step, targets)
            else:
                self._replace(list(zip(accumulator.join, targets, strict=True)))

    def _join_step(self, accumulator: Accumulator, fields: Sequence[Field]) -> Step:
        for number, each in enumerate(fields):
            self.known[ir.State(number, each.identity.dtype)] = each.left
            self.known[ir.Other(number, each.identity.dtype)] = each.right
        return join_step(accumulator)

    def _replace(self, results: Results) -> None:
        """Stores values in the views that they are computed from, so not until all of them are known."""
        held = [(node, self.temporary(node.dtype)) for node, _ in results]
        known = dict(self.known)
        self.op_by_op(held)
        self.known = known
        for (node, target), (_, view) in zip(results, held, strict=True):
            self._copy(node.dtype, view, target)
            self._free[view.lane_bytes].append(view)

    def _compute_unfused(self, results: Results, folds: Sequence[ir.Fold], fields: Sequence[Field]) -> None:
        self.op_by_op(results, keep=[node for fold in folds for node in self._fold_operands(fold)])
        for fold, (accumulator, own) in zip(folds, _split(folds), strict=True):
            step, leaves = fold_step(accumulator, self._loop), [fields[number].left for number in own]
            if self._shared.exists(step):
                self._call(step, leaves)
            else:
                joining = Routine(self._shared, Area.LEAVES)
                joining._join_apart([fold], fields[own.start : own.stop])
                self.instructions.append(Chain(own, *self._chain(accumulator, step, leaves), joining.instructions))

    def _fold_operands(self, fold: ir.Fold) -> list[Node]:
        step = fold_step(accumulator_of([fold]), self._loop)
        return list(step.operands) if self._shared.exists(step) else _chain_operands(step)

    def _chain(self, accumulator: Accumulator, step: Step, leaves: list[View]) -> tuple[Picks, list[Instruction]]:
        states: list[Node] = [ir.State(number, node.dtype) for number, node in enumerate(accumulator.identity)]
        body = Routine(self._shared, Area.LEAVES, dict(zip(states, leaves, strict=True)))
        # Picking gives 0 beyond the tile, so a picked True tells which lanes have an element.
        is_live: Node = ir.Load(-1, "bool")
        sources = {is_live: ir.constant(True, "bool")} | {node: node for node in _chain_operands(step)}
        body.known |= {node: body.temporary(node.dtype) for node in sources}
        picks = [(self.view(source), body.known[node]) for node, source in sources.items()]
        updates = (ir.apply("where", is_live, *pair) for pair in zip(accumulator.updates, states, strict=True))
        body._replace(list(zip(updates, leaves, strict=True)))
        return picks, body.instructions


def _chain_operands(step: Step) -> list[Node]:
    return [node for node in step.nodes if node in step.operands or isinstance(node, ir.Index)]


def _split(folds: Sequence[ir.Fold]) -> list[tuple[Accumulator, range]]:
    """Each fold by itself, with the positions of its own fields."""
    parts, first = [], 0
    for fold in folds:
        accumulator = accumulator_of([fold])
        parts.append((accumulator, range(first, first + len(accumulator.identity))))
        first += len(accumulator.identity)
    return parts
