"""How a team runs each kind of producer: the function of `src/cuda` that it calls, and the spare strips that needs."""

from collections.abc import Callable
from typing import NamedTuple, assert_never

from ... import ir
from ...ir import Node
from ...ir.dtypes import FLOATS, lane_bytes
from ...ir.extent import Extent
from .. import states
from ..addresses import in_columns

Producer = ir.Sort | ir.Scan | ir.Scatter


class Spare(NamedTuple):
    """A strip that a producer uses while it runs."""

    word_bytes: int
    extent: Extent


class Names(NamedTuple):
    """The C++ for what a producer is given."""

    value: Callable[[Node], str]  # Of a per-row node.
    element: Callable[[Node, str], str]  # Of a row in memory, at a column.
    strip: Callable[[Node], str]
    spares: list[str]
    state: str  # The struct of its monoid.


def spares_of(node: Producer, tier: str, column_bytes: int) -> list[Spare]:
    match node:
        case ir.Sort():
            return [Spare(lane_bytes(row.dtype), node.extent) for row in node.rows]
        case ir.Scan():
            return []
        case ir.Scatter(combine="last") if tier != "thread":
            return [Spare(column_bytes, node.size)]
        case ir.Scatter():
            return [Spare(column_bytes, node.extent)] * 4 if node.values.dtype in FLOATS and tier != "thread" else []
    assert_never(node)


def call_of(node: Producer, tier: str, names: Names) -> list[str]:
    def reader(row: Node) -> str:
        return f"[&](Column column) {{ return {names.element(row, 'column')}; }}"

    length, results = f"Column{in_columns(node.extent)}", [names.strip(row) for row in ir.rows_of(node)]
    match node:
        case ir.Sort():
            function = f"sort<{states.truth(node.descending)}>"
            arguments = [length, length, reader(node.keys), *results]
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
