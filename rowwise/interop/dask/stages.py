"""Cutting a program into stages that each see one chunk of a row. It is the `split` tier, across machines.

For each round of folds, one stage folds a chunk into a partial state, and another joins partial states. Later stages
read the joined states as per-row inputs. A chunk's position is a run-time input, so one program serves every chunk.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ... import ir
from ...compiler.schedule import schedule_of
from ...ir import Level, Node
from ...ir.program import Check, Input, Output, Program, Role


class Source(NamedTuple):
    """Where an input of a stage comes from.

    | kind     | number       | what it is                                                                  |
    | -------- | ------------ | --------------------------------------------------------------------------- |
    | `input`  | slot         | a chunk of an input of the whole program                                    |
    | `table`  | slot         | all of a captured array                                                     |
    | `state`  | round        | one `field` of that round's states                                          |
    | `length` |              | the length of the whole row                                                 |
    | `offset` |              | the column at which the chunk starts                                        |
    | `skip`   | reduced axis | for each step along that axis, the columns passed over in the other chunks  |
    """

    kind: Literal["input", "table", "state", "length", "offset", "skip"]
    number: int = 0
    field: str = ""


PRIMARY = Source("input", 0)


class Stage(NamedTuple):
    program: Program
    sources: tuple[Source, ...]  # One for each input but the captured ones.
    record: np.dtype | None = None  # If its outputs are a state: a dtype with a field for each.


class Round(NamedTuple):
    fold: Stage
    join: Stage


class Split(NamedTuple):
    rounds: tuple[Round, ...]
    per_row: Stage  # Reads only states and per-row inputs: its primary gives it no more than a shape.
    per_element: Stage


def unsplit(program: Program) -> Stage:
    count = len(program.inputs) - len(program.captured)
    return Stage(program, tuple(Source("input", slot) for slot in range(count)))


def split(program: Program, skipping_axes: tuple[int, ...]) -> Split | None:
    """None for a body that reads other columns, and so needs whole rows.

    `skipping_axes` are the reduced axes along which a step leaves the chunk's run of consecutive columns.
    """

    def make() -> Split | None:
        uncached = schedule_of(program, staged=False).program
        return None if _needs_whole_rows(uncached) else _Splitter(uncached, skipping_axes).split()

    return program.derive(("split", skipping_axes), make)


def _is_captured(program: Program, slot: int) -> bool:
    return slot >= len(program.inputs) - len(program.captured)


def _needs_whole_rows(program: Program) -> bool:
    return any(output.length is not None for output in program.outputs) or any(
        (node.op == "load" and node.attr[1] is not None)
        or (node.op == "gather" and node.level == Level.ELEMENT and not _is_captured(program, node.attr))
        or (node.op == "fold" and ir.fold_length(node) is not None)
        for node in ir.walk(program.roots)
    )


class _Splitter:
    """Rewrites every node for a chunk. Until a stage is assembled, a `Source` stands in the place of each slot."""

    def __init__(self, program: Program, skipping_axes: tuple[int, ...]) -> None:
        self._program = program
        self._skipping_axes = skipping_axes
        self._inputs: dict[Source, Input] = {PRIMARY: program.inputs[0]}
        self._folds: defaultdict[int, list[Node]] = defaultdict(list)
        self._local: dict[Node, Node] = {}

    def split(self) -> Split:
        joined: dict[Node, list[Node]] = {}
        rounds: dict[Node, int] = {}
        for node in ir.walk(self._program.roots):
            number = rounds[node] = max((rounds[arg] for arg in node.args), default=0)
            if node.op == "field":
                self._local[node] = joined[node.args[0]][node.attr]
                continue
            args = tuple(self._local[arg] for arg in node.args)
            if node.op == "fold":
                joined[node] = self._joined(ir.with_args(node, args), number)
                rounds[node] += 1
            elif node.op == "gather" and not _is_captured(self._program, node.attr):
                self._local[node] = self._joined(self._pick(node, args[0]), number)[1]
                rounds[node] += 1
            else:
                self._local[node] = self._in_chunk(node, args)
        return Split(tuple(map(self._round, sorted(self._folds))), self._ending(False), self._ending(True))

    def _in_chunk(self, node: Node, args: tuple[Node, ...]) -> Node:
        match node.op:
            case "load":
                return ir.load(self._input(node.attr[0]), node.dtype)
            case "scalar" | "row_input":
                return ir.make(node.op, (), node.dtype, node.level, self._input(node.attr))
            case "gather":
                table = self._declare(Source("table", node.attr), self._program.inputs[node.attr])
                return ir.gather(table, node.dtype, args[0])
            case "length":
                return ir.scalar(self._declare(Source("length"), Input(Role.SCALAR, "int64")), "int64")
            case "index":
                return self._column(node.dtype)
        return ir.with_args(node, args)

    def _declare(self, source: Source, spec: Input) -> Any:
        self._inputs[source] = spec
        return source

    def _input(self, slot: int) -> Any:
        return self._declare(Source("input", slot), self._program.inputs[slot])

    def _column(self, dtype: str) -> Node:
        """The column's number in the whole row."""
        offset = ir.scalar(self._declare(Source("offset", field=dtype), Input(Role.SCALAR, dtype)), dtype)
        column = ir.apply("add", ir.index(dtype), offset)
        for axis in self._skipping_axes:
            skip = self._declare(Source("skip", axis, dtype), Input(Role.ELEMENT, dtype))
            column = ir.apply("add", column, ir.load(skip, dtype))
        return column

    def _pick(self, gather: Node, column: Node) -> Node:
        """Reading one column of each row, as a fold whose state is whether it has been met, and its value."""
        dtype = gather.dtype
        value, is_here = ir.load(self._input(gather.attr), dtype), ir.apply("equal", self._column("int64"), column)

        def either(found: Node, rival: Node) -> tuple[Node, Node]:
            return ir.apply("bitwise_or", ir.state(0, "bool"), found), ir.apply(
                "where", found, rival, ir.state(1, dtype)
            )

        identity = ir.constant(False, "bool"), ir.constant(0, dtype)
        monoid = ir.Monoid(None, identity, either(ir.other(0, "bool"), ir.other(1, dtype)))
        return ir.fold(monoid, value, either(is_here, value), None)

    def _joined(self, fold: Node, number: int) -> list[Node]:
        """Adds a fold to a round, and gives its fields as later stages read them."""
        folds = self._folds[number]
        folds.append(fold)
        return [
            ir.row_input(self._declare(Source("state", number, name), Input(Role.PER_ROW, field.dtype)), field.dtype)
            for name, field in _fields(fold, len(folds) - 1).items()
        ]

    def _round(self, number: int) -> Round:
        folds = self._folds[number]
        fields = {name: field for position, fold in enumerate(folds) for name, field in _fields(fold, position).items()}
        record = np.dtype([(name, field.dtype) for name, field in fields.items()], align=True)
        folding = self._stage([Output(field, field.dtype, False) for field in fields.values()], ())
        sources = tuple(Source("state", number, name) for name in fields)
        return Round(folding._replace(record=record), Stage(_joining(folds), sources, record))

    def _ending(self, per_element: bool) -> Stage:
        local = self._program.with_roots([self._local[root] for root in self._program.roots])
        return self._stage([output for output in local.outputs if output.per_element == per_element], local.checks)

    def _stage(self, outputs: Sequence[Output], checks: tuple[Check, ...]) -> Stage:
        """Gives a slot to each source that is read, and to no other, so that no task waits for a chunk in vain."""
        unnumbered = Program((), tuple(outputs), checks=checks)
        nodes = ir.walk(unnumbered.roots)
        read = dict.fromkeys([PRIMARY, *filter(None, map(_source_of, nodes))])
        sources, tables = [s for s in read if s.kind != "table"], [s for s in read if s.kind == "table"]
        slots = {source: slot for slot, source in enumerate(sources + tables)}
        numbered: dict[Node, Node] = {}
        for node in nodes:
            attr = node.attr
            if source := _source_of(node):
                attr = (slots[source], None) if node.op == "load" else slots[source]
            numbered[node] = ir.make(node.op, tuple(numbered[arg] for arg in node.args), node.dtype, node.level, attr)
        ended = unnumbered.with_roots([numbered[root] for root in unnumbered.roots])
        captured = tuple(self._program.captured[table.number - len(self._program.inputs)] for table in tables)
        inputs = tuple(self._inputs[source] for source in slots)
        return Stage(Program(inputs, ended.outputs, checks=ended.checks, captured=captured), tuple(sources))


def _source_of(node: Node) -> Source | None:
    source = node.attr[0] if node.op == "load" else node.attr
    return source if isinstance(source, Source) else None


def _fields(fold: Node, position: int) -> dict[str, Node]:
    count = len(ir.fold_monoid(fold).identity)
    return {f"fold{position}_{number}": ir.field(fold, number) for number in range(count)}


def _joining(folds: Sequence[Node]) -> Program:
    """Folds partial states that lie side by side, one input for each field, with the monoids' joins as the updates."""
    inputs: list[Input] = []
    outputs: list[Output] = []
    for monoid in map(ir.fold_monoid, folds):
        loads = [ir.load(len(inputs) + number, each.dtype) for number, each in enumerate(monoid.identity)]
        updated: dict[Node, Node] = {}
        for node in ir.walk(monoid.join):
            args = tuple(updated[arg] for arg in node.args)
            updated[node] = loads[node.attr] if node.op == "other" else ir.with_args(node, args)
        fold = ir.fold(monoid._replace(name=None), loads[0], [updated[node] for node in monoid.join], None)
        inputs += [Input(Role.ELEMENT, load.dtype) for load in loads]
        outputs += [Output(ir.field(fold, number), load.dtype, False) for number, load in enumerate(loads)]
    return Program(tuple(inputs), tuple(outputs))
