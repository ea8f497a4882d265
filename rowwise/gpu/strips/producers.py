"""How a team runs each kind of producer: the function of `src/cuda` that it calls, and the spare strips that needs."""

from collections.abc import Callable
from typing import NamedTuple, assert_never, cast

from ... import ir
from ...compiler.schedule import Schedule
from ...ir import Node
from ...ir.dtypes import FLOATS, lane_bytes
from ...ir.extent import size_of
from .. import states
from ..addresses import in_columns

Producer = ir.Sort | ir.Scan | ir.Scatter

BIN_WORDS = 256 + 3  # As in `src/cuda/select.cuh`.


class Names(NamedTuple):
    """The C++ for what a producer is given."""

    value: Callable[[Node], str]  # Of a per-row node.
    element: Callable[[Node, str], str]  # Of a row in memory, at a column.
    strip: Callable[[Node], str]
    spares: list[str]
    state: str  # The struct of its monoid.


def _selects(node: ir.Sort, tier: str) -> bool:
    """A thread's row is too short to gain by it, and a split team's atomics would all go to a few words of memory."""
    if node.wanted == "columns":  # On a warp, merging only the first of each run takes fewer instructions.
        return tier == "block" and isinstance(node.ranks[0], ir.Constant)
    return node.wanted == "ranks" and tier in ("warp", "block")


def room_for(row: ir.Produced, tier: str, length: int) -> int:
    """The columns of its strip that a producer writes."""
    node, columns = row.args[0], size_of(row.extent, length)
    if not isinstance(node, ir.Sort) or node.wanted != "columns":
        return columns
    if row.number == 2:  # Only the CPU works in that one.
        return 0
    return min(columns, int(cast(ir.Constant, node.ranks[0]).value)) if _selects(node, tier) else columns


def spares_of(node: Producer, tier: str, length: int, column_bytes: int) -> list[tuple[int, int]]:
    """The strips that it uses while it runs: the bytes of each one's words, and its columns."""
    columns = size_of(node.extent, length)
    match node:
        case ir.Sort():
            keys, origins = lane_bytes(node.keys.dtype), lane_bytes(node.index_dtype)
            if not _selects(node, tier):
                return [(size, columns) for size in [origins] * (len(node.rows) == 1) + [keys, origins]]
            chosen = [(size, room_for(ir.Produced(node, 0), tier, length)) for size in (keys, origins, column_bytes)]
            return [*chosen * (node.wanted == "columns"), (column_bytes, BIN_WORDS)]
        case ir.Scan():
            return []
        case ir.Scatter(combine="last") if tier != "thread":
            return [(column_bytes, size_of(node.size, length))]
        case ir.Scatter():
            return [(column_bytes, columns)] * 4 if node.values.dtype in FLOATS and tier != "thread" else []
    assert_never(node)


def call_of(node: Producer, tier: str, names: Names) -> list[str]:
    def reader(row: Node) -> str:
        return f"[&](Column column) {{ return {names.element(row, 'column')}; }}"

    length, results = f"Column{in_columns(node.extent)}", [names.strip(row) for row in ir.rows_of(node)]
    match node:
        case ir.Sort():
            ranks = [f"i64({names.value(rank)})" for rank in node.ranks]
            wanted = f"Column(rw::minimum<i64>({ranks[0]}, {length}))" if node.wanted == "columns" else length
            name = "sort" if not _selects(node, tier) else "select_first" if len(results) > 1 else "select_ranks"
            function = f"{name}<{states.truth(node.descending)}>"
            wanted = f"{{{', '.join(ranks)}}}" if name == "select_ranks" else wanted
            arguments = [length, wanted, reader(node.keys), *results[:2]]
        case ir.Scan():
            function = f"scan<{states.truth(node.reverse)}, {node.period}>"
            arguments = [length, *_scan_functions(node, names, results)]
        case ir.Scatter():
            adding = "floats" if node.values.dtype in FLOATS else "integers"
            together = "scatter_last" if node.combine == "last" else f"scatter_add_{adding}"
            function = f"scatter_alone<{states.truth(node.combine == 'add')}>" if tier == "thread" else together
            arguments = [length, f"Column{in_columns(node.size)}", reader(node.values), reader(node.columns), *results]
        case _:
            assert_never(node)
    *leading, last = ["team", *arguments, *names.spares]
    return [f"rw::{function}(", *(f"    {each}," for each in leading), f"    {last});"]


def _scan_functions(node: ir.Scan, names: Names, results: list[str]) -> list[str]:
    """One that reads the state of a column, and one that writes it."""
    fields = list(enumerate(node.elements))
    reads = (f"state.{states.member(0, number)} = {names.element(row, 'column')};" for number, row in fields)
    writes = (f"{results[number]}.set(column, {states.read('state', 0, number, row.dtype)});" for number, row in fields)
    return [
        f"[&](Column column) {{ {names.state} state; {' '.join(reads)} return state; }}",
        f"[&](Column column, const {names.state}& state) {{ {' '.join(writes)} }}",
    ]


def read_in_place(schedule: Schedule) -> set[ir.Buffer]:
    """The copies of inputs, perhaps in another dtype, that only producers read. Those can read the inputs instead."""
    # A producer that runs after the outputs are stored might find one of them in an input's place.
    late = schedule.epilogue if any(output.per_element for output in schedule.program.outputs) else []
    nodes = ir.walk(schedule.program.roots)
    needed = {arg for node in nodes if not isinstance(node, Producer) or node in late for arg in node.args}
    needed |= {
        each.source for loop in schedule.loops.values() for each in (*loop.starts.values(), *loop.updates.values())
    }
    needed |= {*schedule.program.roots, *(row for phase in schedule.all_phases for row in phase.restores)}
    return {node for node in nodes if isinstance(node, ir.Buffer) and node not in needed and input_of(node)}


def input_of(copy: ir.Buffer) -> ir.Load | None:
    value = copy.value.args[0] if ir.op_of(copy.value) == "cast" else copy.value
    return value if isinstance(value, ir.Load) else None
