"""Choosing which rows to store. A value that is read at other columns is either kept in a buffer, or recomputed there.

While a body is traced, every costly value that a column map reaches gets a buffer. Once all of its reads are known,
those that do not pay are dropped. A target that has no room for the rest recomputes them too.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable

from .. import ir
from ..errors import TraceError, bad_call
from ..ir import Level, Node
from ..ir.columns import ColumnMap
from ..ir.extent import Assumptions, size_of
from ..ir.program import Program
from ..ir.reindex import read_at
from .lengths import for_length

# A value that costs this many additions to recompute is worth a store and a load.
STAGING_COST = 8
# Recomputing a buffer copies its expression for each way that it is read, so a chain of them can grow exponentially.
MAX_RECOMPUTED = 120_000


class Costs:
    """Finds the costly values. Each costs nothing to those above it, since they would read it from memory."""

    def __init__(self) -> None:
        self._costs: dict[Node, int] = {}

    def is_costly(self, value: Node) -> bool:
        costs = self._costs
        for node in ir.walk([value], lambda node: () if node in costs else _computed_from(node)):
            if node not in costs:
                below = sum(costs[each] for each in set(_computed_from(node)) if costs[each] < STAGING_COST)
                costs[node] = ir.cost(node) + below if node.level == Level.ELEMENT else 0
        return costs[value] >= STAGING_COST


def _computed_from(node: Node) -> tuple[Node, ...]:
    return (node.value,) if isinstance(node, ir.Surrogate) else ir.per_element_operands(node)


def buffers_read(nodes: Iterable[Node]) -> list[ir.Buffer]:
    """The buffers that `nodes` read at other columns, which therefore need a strip whatever they cost."""
    rows = dict.fromkeys(row for node in nodes for row in rows_read(node))
    return [row for row in rows if isinstance(row, ir.Buffer)]


def rows_read(node: Node) -> tuple[Node, ...]:
    """The rows that must be complete, and in memory, before a node is computed."""
    if isinstance(node, ir.Producer):
        return tuple(arg for arg in node.args if isinstance(arg, ir.Buffer | ir.Produced))
    return node.args[:1] if node.kind.reach is ir.Reach.OTHER_COLUMNS else ()


def with_rows_stored(node: Node) -> Node:
    """A producer that finds each of its rows in a strip. Any other node is left as it is."""

    def stored(row: Node) -> Node:
        assert isinstance(node, ir.Sort | ir.Scan | ir.Scatter)
        is_stored = isinstance(row, ir.Buffer | ir.Produced) and row.extent == node.extent
        return row if is_stored else ir.Buffer(row, node.extent, False)

    match node:
        case ir.Sort():
            return ir.with_fields(node, keys=stored(node.keys))
        case ir.Scan():
            return ir.with_fields(node, elements=tuple(map(stored, node.elements)))
        case ir.Scatter():
            return ir.with_fields(node, values=stored(node.values), columns=stored(node.columns))
    return node


def _repeats(program: Program, length: int) -> dict[ir.Buffer, float]:
    """For each buffer that is read at other columns, how many times over its value would be computed without it."""
    nodes = ir.walk(program.roots)
    used_in_place = {*program.roots, *(arg for n in nodes if not isinstance(n, ir.Buffer) for arg in n.operands)}
    columns: Counter[Node] = Counter()
    for node in nodes:
        match node:
            case ir.Remap(row, spans):
                columns[row] += sum(size_of(span.stop - span.start, length) for span in spans)
            case ir.Gather(ir.Buffer() as row) if node.level >= Level.ELEMENT:
                columns[row] += size_of(row.extent, length)
    return {
        buffer: columns[buffer] / max(size_of(buffer.extent, length), 1) + bool({buffer, buffer.value} & used_in_place)
        for buffer in buffers_read(nodes)
    }


def work_saved(program: Program, length: int) -> float:
    """At least what the buffers spare, in additions for each element."""
    repeats = _repeats(program, length).items()
    return sum(max(times - 1, 0) * max(ir.cost(buffer.value), STAGING_COST) for buffer, times in repeats)


def without_idle_buffers(program: Program, assumptions: Assumptions) -> Program:
    """Drops the buffers of column maps that would compute most columns only once, as that of `np.exp(x)[1:]` would."""
    mapped = {node.row for node in ir.walk(program.roots) if isinstance(node, ir.Remap)}
    if not any(isinstance(row, ir.Buffer) for row in mapped):
        return program
    # The trace may have been made for a short row, and go on to serve long ones, where the choice matters.
    length = min(max(assumptions.length, 4096), assumptions.lengths.longest)
    idle = {buffer for buffer, times in _repeats(program, length).items() if buffer in mapped and times < 1.5}
    return _recomputing(program, idle, assumptions)


def without_buffers(program: Program, length: int) -> Program:
    """Composing column maps compares extents, so if a map reads a buffer, the result serves this length alone."""
    if program.derive("maps buffers", lambda: _maps_buffers(program)):
        program = for_length(program, length)

    def recomputed() -> Program | None:
        buffers = {node for node in ir.walk(program.roots) if isinstance(node, ir.Buffer)}
        return _recomputing(program, buffers, Assumptions(length)) if buffers else None

    return program.derive("without buffers", recomputed) or program


def _maps_buffers(program: Program) -> bool:
    return any(isinstance(node, ir.Remap) and isinstance(node.row, ir.Buffer) for node in ir.walk(program.roots))


def _recomputing(program: Program, buffers: Container[Node], assumptions: Assumptions) -> Program:
    moved_to: defaultdict[Node | ColumnMap, dict[Node, Node]] = defaultdict(dict)
    done: dict[Node, Node] = {}
    copies = 0
    for node in ir.walk(program.roots):
        if node in buffers:
            done[node] = done[node.args[0]]
        elif isinstance(node, ir.Remap | ir.Gather) and node.row in buffers:
            columns = node.columns if isinstance(node, ir.Remap) else done[node.column]
            copies -= len(moved := moved_to[columns])
            done[node] = read_at(done[node.row], columns, assumptions, moved)
            copies += len(moved)
        else:
            ir.rewrite([node], done=done)
        if copies > MAX_RECOMPUTED:
            raise bad_call(
                TraceError,
                f"recomputing the values that the body reads at other columns passes the limit of {MAX_RECOMPUTED:,} "
                "operations. They are recomputed for the GPU, gradients and Dask, and where they cannot be stored: "
                "take fewer steps in the body, and loop around the kernel instead",
            )
    return program.with_roots([done[root] for root in program.roots])
