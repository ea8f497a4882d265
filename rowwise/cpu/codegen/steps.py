"""Steps: the SIMD loops over a tile that the engine calls. Two steps with the same key are the same code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from typing import NamedTuple

from ... import ir
from ...ir import Level, Node
from ...ir.optable import OPS
from ...recent import cached_property
from .extremes import quick_updates


class Varies(Enum):
    """How an operand changes over a tile. Lanes run along the inner dimension."""

    NEVER = "u"
    WITH_OUTER = "o"
    WITH_INNER = "i"
    WITH_BOTH = "t"
    PREFETCHED = "s"  # With both, and the step prefetches as far ahead as the view says.
    AS_VIEW_SAYS = "a"  # Decided at run time, so that one step serves every case.


class Loop(Enum):
    PADDED = "padded"  # Over scratch that is padded to whole vectors: it needs no tail.
    LANES = "lanes"  # Joins the lanes of `outer` rows' states.
    TILE = "tile"  # Over a tile, with no need to know which dimension is the row.
    ALONG = "along"  # The inner dimension is the columns.
    ACROSS = "across"  # The outer dimension is the columns.


class Accumulator(NamedTuple):
    """One or more folds as a single monoid, whose fields are numbered through."""

    identity: tuple[Node, ...] = ()
    updates: tuple[Node, ...] = ()
    join: tuple[Node, ...] = ()


NO_FOLDS = Accumulator()


def accumulator_of(folds: Sequence[ir.Fold]) -> Accumulator:
    identity: list[Node] = []
    updates: list[Node] = []
    join: list[Node] = []
    for fold in folds:
        monoid = fold.monoid
        updates += _renumbered(quick_updates(fold), len(identity))
        join += _renumbered(monoid.join, len(identity))
        identity += monoid.identity
    return Accumulator(tuple(identity), tuple(updates), tuple(join))


def _renumbered(roots: Sequence[Node], first_field: int) -> Sequence[Node]:
    if not first_field:
        return roots

    def renumber(node: Node) -> Node:
        return type(node)(node.number + first_field, node.dtype) if isinstance(node, ir.State | ir.Other) else node

    return ir.rewrite(roots, renumber, below=ir.stateful_operands)


@dataclass(frozen=True, eq=False)
class Step:
    """Its arguments are views: one for each operand, then each result, then each field of the accumulator.

    A field's view is a stack of states. A fold leaves the tree of its whole tile at the bottom.
    """

    nodes: list[Node]  # Everything that it reads or computes, operands of an op first.
    operands: dict[Node, Varies]
    results: tuple[Node, ...]
    accumulator: Accumulator
    loop: Loop
    # For each operand, then each result: the narrow dtype in which it is read or written. Empty if none has one.
    storages: tuple[str | None, ...] = ()

    @cached_property
    def key(self) -> str:
        number = {node: position for position, node in enumerate(self.nodes)}

        def spell(node: Node) -> str:
            return f"{self.operands[node].value}:{node.dtype}" if node in self.operands else ir.spelled(node, number)

        ends = (self.results, self.accumulator.identity, self.accumulator.updates)
        parts = [self.loop.value, *map(spell, self.nodes), *(str([number[node] for node in end]) for end in ends)]
        parts += [join_step(self.accumulator).key] if self.accumulator.identity else []
        return " ".join([*parts, *map(str, self.storages)])

    def with_storages(self, storages: Sequence[str | None]) -> "Step":
        return replace(self, storages=tuple(storages)) if any(storages) else self

    @property
    def work(self) -> int:
        """Roughly what one vector costs, in additions."""
        ops = sum(ir.cost(node) for node in self.nodes if node not in self.operands)
        return ops + 1 + len(self.results)

    @cached_property
    def counting(self) -> set[Node]:
        """The nodes that only count the links of a chain, and so are constants once it is unrolled."""
        found: set[Node] = set()
        for number, update in enumerate(self.accumulator.updates):
            state = ir.State(number, update.dtype)
            if ir.op_of(update) == "add" and update.args[0] is state and isinstance(update.args[1], ir.Constant):
                found.add(state)
        for node in self.nodes if found else ():
            if isinstance(node, ir.Apply) and all(arg in found or isinstance(arg, ir.Constant) for arg in node.args):
                found.add(node)
        return found


class WholeStep:
    """Every phase of a program, and what comes between them, in one function. Or else every round of a loop.

    Printing it takes as long as tracing the body. If it has an `outline`, so have all steps with the same key, and the
    wheel lists those of its own. That is enough to tell that the wheel lacks most steps.
    """

    def __init__(self, printed: Callable[[], str], nodes: list[Node], outline: str = "") -> None:
        self._printed, self.nodes, self.outline = printed, nodes, outline

    @cached_property
    def key(self) -> str:
        """The function's body."""
        return self._printed()


class FixedStep(NamedTuple):
    """A function of `src/cpu/rows`, which works on the whole rows of a block. The wheel holds them all."""

    key: str  # Its name.


AnyStep = Step | WholeStep


def make_step(
    results: Sequence[Node], accumulator: Accumulator, loop: Loop, varies: Callable[[Node], Varies | None]
) -> Step:
    """The step that computes from the nodes for which `varies` has an answer.

    Constants are part of its code, except the column at which a slice ends: one step serves every row length.
    """
    operands: dict[Node, Varies] = {}
    edges: set[Node] = set()

    def below(node: Node) -> tuple[Node, ...]:
        how = None if isinstance(node, ir.Constant) and node not in edges else varies(node)
        if how is None:
            edges.update(node.args if ir.op_of(node) == "less" and isinstance(node.args[0], ir.Index) else ())
            return node.args
        operands[node] = how
        return ()

    nodes = ir.walk([*results, *accumulator.updates, *accumulator.identity], below)
    has_direction = accumulator.updates or any(isinstance(node, ir.Index) for node in nodes)
    if loop in (Loop.ALONG, Loop.ACROSS) and not has_direction:
        loop = Loop.TILE
    return Step(nodes, operands, tuple(results), accumulator, loop)


@cache
def one_op_step(name: str, dtype: str, to: str | None = None) -> Step:
    """An op of the op table over operands of any kind. The name "copy" makes a copy."""
    dtypes = ["bool", dtype, dtype] if name == "where" else [dtype] * (OPS[name].arity if name in OPS else 1)
    operands: list[Node] = [ir.Load(slot, each) for slot, each in enumerate(dtypes)]
    result = ir.apply(name, *operands, to=to) if name in OPS else operands[0]
    return make_step([result], NO_FOLDS, Loop.TILE, lambda node: Varies.AS_VIEW_SAYS if node in operands else None)


@cache
def index_step(dtype: str, loop: Loop) -> Step:
    return make_step([ir.Index(dtype)], NO_FOLDS, loop, lambda node: None)


def fold_step(accumulator: Accumulator, loop: Loop) -> Step:
    """A fold alone: whatever does not depend on its state is an operand."""

    def varies(node: Node) -> Varies | None:
        return None if node.level == Level.STATE or isinstance(node, ir.Index) else Varies.AS_VIEW_SAYS

    return make_step([], accumulator, loop, varies)


def lane_step(accumulator: Accumulator) -> Step:
    return make_step([], accumulator._replace(updates=()), Loop.LANES, lambda node: None)


def join_step(accumulator: Accumulator) -> Step:
    def varies(node: Node) -> Varies | None:
        return Varies.WITH_BOTH if isinstance(node, ir.State | ir.Other) else None

    return make_step(accumulator.join, NO_FOLDS, Loop.PADDED, varies)
