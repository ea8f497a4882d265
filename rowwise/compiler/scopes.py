"""What belongs inside a loop, and what it needs from outside. Whatever no round changes is outside."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .. import ir
from ..ir import Level, Node
from ..ir.extent import Extent
from ..ir.loops import Labels
from ..ir.stores import Store, stores_of
from .buffers import rows_read


class RowValue(NamedTuple):
    """What a carried row becomes: a row that is in a strip, with some elements replaced, in this order."""

    source: Node
    stores: list[Store]

    @property
    def nodes(self) -> list[Node]:
        return [self.source, *(node for store in self.stores for node in store)]


class Scope(NamedTuple):
    """What some roots need. A per-element value is computed wherever it is used, unless it is read from a strip."""

    nodes: list[Node]  # Computed here, operands first. A loop stands for all that is inside it.
    rows: list[Node]  # Those that it must leave in strips.
    given: list[Node]  # Per-row and uniform values, and rows in strips, that it takes from outside.


class Inside(NamedTuple):
    """A loop. Its carried rows go by their numbers."""

    starts: dict[int, RowValue]
    test: Scope  # Of the condition.
    body: Scope  # Of the updates, which may use whatever the test has computed.
    updates: dict[int, RowValue]
    needs: list[Node]  # What the scope around it must have ready.


class Scopes:
    """`loops` has every loop under the roots, inner ones first."""

    def __init__(self, roots: Sequence[Node]) -> None:
        nodes = ir.walk(roots)
        loops = [node for node in nodes if isinstance(node, ir.Loop)]
        self._labels = Labels()
        self.loops: dict[ir.Loop, Inside] = {}
        for loop in loops:
            self.loops[loop] = self._inside(loop)
        self.outermost = self._scope(roots, lambda node: False) if loops else Scope(nodes, self._stored(nodes), [])

    def args(self, node: Node) -> Sequence[Node]:
        return self.loops[node].needs if isinstance(node, ir.Loop) else node.args

    def rows_read(self, node: Node) -> Sequence[Node]:
        if isinstance(node, ir.Loop):
            return [each for each in self.loops[node].needs if each.level == Level.ELEMENT]
        return rows_read(node)

    def _stored(self, nodes: Iterable[Node]) -> list[Node]:
        rows = dict.fromkeys(row for node in nodes for row in self.rows_read(node))
        return [row for row in rows if not isinstance(row, ir.Load)]

    def _scope(self, roots: Sequence[Node], is_outside: Callable[[Node], bool]) -> Scope:
        """A root that is per element is wanted in a strip, unless the scope is the outermost."""
        given: dict[Node, None] = {}

        def here(nodes: Sequence[Node], in_strips: Sequence[Node]) -> tuple[Node, ...]:
            def is_given(node: Node) -> bool:
                is_kept = node in in_strips or isinstance(node, ir.Produced | ir.CarriedRow)
                return (node.level <= Level.ROW or is_kept) and not isinstance(node, ir.Load) and is_outside(node)

            given.update(dict.fromkeys(filter(is_given, nodes)))
            return tuple(node for node in nodes if not is_given(node))

        own_roots = here(roots, roots)
        nodes = ir.walk(own_roots, lambda node: here(self.args(node), self.rows_read(node)))
        return Scope(nodes, [row for row in self._stored(nodes) if not is_outside(row)], list(given))

    def _inside(self, loop: ir.Loop) -> Inside:
        def is_invariant(node: Node) -> bool:
            return loop.label not in self._labels[node]

        def is_outside(node: Node) -> bool:
            return isinstance(node, ir.InLoop) or is_invariant(node)

        extents = {number: extent for number, extent in enumerate(loop.extents) if extent is not None}
        starts = {number: self._row_value(loop.initial[number], extent) for number, extent in extents.items()}
        updates = {number: self._update(loop, number, extent) for number, extent in extents.items()}

        test = self._scope([loop.condition], is_outside)
        tested = {node for node in test.nodes if node.level <= Level.ROW} | set(test.rows)
        tested |= {row for node in test.nodes for row in ir.rows_of(node)}
        body = self._scope(_ends(loop.updates, updates), lambda node: node in tested or is_outside(node))
        sources = (
            each.source for each in updates.values() if each.source not in tested and not is_outside(each.source)
        )
        body = body._replace(rows=list(dict.fromkeys([*body.rows, *sources])))

        needs = [*_ends(loop.initial, starts), *filter(is_invariant, test.given + body.given)]
        return Inside(starts, test, body, updates, list(dict.fromkeys(needs)))

    def _row_value(self, row: Node, extent: Extent) -> RowValue:
        base, stores = stores_of(row)
        is_stored = isinstance(base, ir.Buffer | ir.Produced | ir.CarriedRow) and base.extent == extent
        return RowValue(base if is_stored else ir.Buffer(base, extent, False), stores)

    def _update(self, loop: ir.Loop, number: int, extent: Extent) -> RowValue:
        """Carried rows are replaced one after another, so none may have its source in the strip of another."""
        update = self._row_value(loop.updates[number], extent)
        origin = update.source
        while isinstance(origin, ir.Produced) and isinstance(origin.producer, ir.Loop):
            origin = self.loops[origin.producer].starts[origin.number].source
        if isinstance(origin, ir.CarriedRow) and origin.label == loop.label and origin.number != number:
            return update._replace(source=ir.Buffer(update.source, extent, False))
        return update


def _ends(values: Sequence[Node], rows: dict[int, RowValue]) -> list[Node]:
    return [node for number, value in enumerate(values) for node in (rows[number].nodes if number in rows else [value])]
