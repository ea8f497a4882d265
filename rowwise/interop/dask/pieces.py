"""Cutting a program into pieces that each see one chunk of a row. It is the `split` tier, across machines.

For each round of folds, one piece folds a chunk into a partial state, and another joins partial states. Later pieces
read the joined states as per-row inputs. A scan is alike, but each chunk gets the join of those before it.
A chunk's position is a run-time input, so one program serves every chunk.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, assert_never

import numpy as np

from ... import ir
from ...compiler.buffers import without_buffers
from ...compiler.schedule import schedule_of
from ...ir import Level, Node, Reach
from ...ir.branches import without_branches
from ...ir.extent import PRIMARY
from ...ir.program import Check, Input, Output, Program, Role


class Source(NamedTuple):
    """Where an input of a piece comes from.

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


class Piece(NamedTuple):
    program: Program
    sources: tuple[Source, ...]  # One for each input but the captured ones.
    record: np.dtype | None = None  # If its outputs are a state: a dtype with a field for each.


class Round(NamedTuple):
    number: int  # Of its state. A scan has a round to itself, with a negative one.
    fold: Piece
    join: Piece  # For a scan, it gives the running join.
    scan: ir.Scan | None = None


CARRIES = "carries"  # The field of a scan's state that says whether any chunk comes before.


class Split(NamedTuple):
    rounds: tuple[Round, ...]
    per_row: Piece  # Reads only states and per-row inputs: its primary gives it no more than a shape.
    per_element: Piece


def unsplit(program: Program) -> Piece:
    return Piece(program, tuple(Source("input", slot) for slot in range(program.argument_count)))


def split(program: Program, skipping_axes: tuple[int, ...], may_scan: bool = False) -> Split | None:
    """None for a body that reads other columns, and so needs whole rows.

    `skipping_axes` are the reduced axes along which a step leaves the chunk's run of consecutive columns.
    """

    def make() -> Split | None:
        # No chunk can tell whether its row takes a branch, so the state of each holds both arms.
        flat = program.with_roots(without_branches(program.roots))
        uncached = schedule_of(without_buffers(flat, program.length or 0), staged=False).program
        return None if _needs_whole_rows(uncached, may_scan) else _Splitter(uncached, skipping_axes).split()

    return program.derive(("split", skipping_axes, may_scan), make)


def _needs_whole_rows(program: Program, may_scan: bool) -> bool:
    def is_within_a_chunk(node: Node) -> bool:
        match node:
            case ir.Gather(ir.Load(slot)):
                return node.level == Level.ROW or slot >= program.argument_count
            case ir.Fold():
                return node.extent == PRIMARY
            case ir.Scan():
                return may_scan and node.extent == PRIMARY and not node.period
            case ir.Produced(ir.Scan()):
                return True
        return node.kind.reach in (Reach.NONE, Reach.OWN_COLUMN, Reach.COLUMN_NUMBER)

    other_extents = {each.extent for each in program.inputs}.union(each.extent for each in program.outputs) - {PRIMARY}
    return bool(other_extents) or not all(map(is_within_a_chunk, ir.walk(program.roots)))


class _Splitter:
    """Rewrites every node for a chunk. What a chunk needs besides the program's inputs gets further slots."""

    def __init__(self, program: Program, skipping_axes: tuple[int, ...]) -> None:
        self._program = program
        self._skipping_axes = skipping_axes
        self._inputs = {Source("input", slot): spec for slot, spec in enumerate(program.inputs)}
        self._folds: defaultdict[int, list[ir.Fold]] = defaultdict(list)
        self._scans: list[tuple[int, ir.Scan]] = []  # Each with the round that it goes beside.
        self._fields: dict[Node, list[Node]] = {}
        self._rounds: dict[Node, int] = {}  # How many rounds of folds must be joined before each node is known.
        self._local = program.with_roots(ir.rewrite(program.roots, self._for_a_chunk))

    def split(self) -> Split:
        rounds = [(number, self._round(number)) for number in self._folds]
        rounds += [(number, self._scan_round(~at, scan)) for at, (number, scan) in enumerate(self._scans)]
        in_order = tuple(each for _, each in sorted(rounds, key=lambda pair: pair[0]))
        return Split(in_order, self._ending(False), self._ending(True))

    def _for_a_chunk(self, node: Node) -> Node:
        self._rounds[node] = number = max((self._rounds.get(arg, 0) for arg in node.args), default=0)
        match node:
            case ir.Length(_, dtype):
                return ir.Scalar(self._declare(Source("length"), Input(Role.SCALAR, dtype)), dtype)
            case ir.Index(dtype):
                return self._column(dtype)
            case ir.Fold():
                self._fields[node] = self._joined(node, number)
                return node
            case ir.Scan():
                self._fields[node] = self._carried_on(node, number)
                return node
            case ir.Field(fold, field) | ir.Produced(fold, field):
                return self._fields[fold][field]
            case ir.Gather(ir.Load(slot, dtype), column) if slot >= self._program.argument_count:
                table = ir.Load(self._declare(Source("table", slot), self._program.inputs[slot]), dtype)
                self._rounds[looked_up := ir.Gather(table, column)] = number
                return looked_up
            case ir.Gather(row, column):
                return self._joined(self._pick(row, column), number)[1]
            case ir.Constant() | ir.Scalar() | ir.RowInput() | ir.Load() | ir.Apply() | ir.State() | ir.Other():
                return node
            case ir.Buffer():
                return node
            case ir.Remap() | ir.Sort() | ir.Scatter():
                raise TypeError(f"{node} needs whole rows")
            case ir.Loop() | ir.Carried() | ir.CarriedRow() | ir.Round() | ir.Final():
                raise TypeError(f"{node} needs whole rows")
            case ir.Surrogate():
                raise TypeError(f"scheduling must replace {node}")
        assert_never(node)

    def _declare(self, source: Source, spec: Input) -> int:
        self._inputs[source] = spec
        return list(self._inputs).index(source)

    def _column(self, dtype: str) -> Node:
        """The column's number in the whole row."""
        offset = ir.Scalar(self._declare(Source("offset", field=dtype), Input(Role.SCALAR, dtype)), dtype)
        column = ir.apply("add", ir.Index(dtype), offset)
        for axis in self._skipping_axes:
            skip = self._declare(Source("skip", axis, dtype), Input(Role.ELEMENT, dtype))
            column = ir.apply("add", column, ir.Load(skip, dtype))
        return column

    def _pick(self, value: Node, column: Node) -> ir.Fold:
        """Reading one column of each row, as a fold whose state is whether it has been met, and its value."""
        dtype, is_here = value.dtype, ir.apply("equal", self._column("int64"), column)

        def either(found: Node, rival: Node) -> tuple[Node, Node]:
            return ir.apply("bitwise_or", ir.State(0, "bool"), found), ir.apply(
                "where", found, rival, ir.State(1, dtype)
            )

        identity = ir.constant(False, "bool"), ir.constant(0, dtype)
        monoid = ir.Monoid(None, identity, either(ir.Other(0, "bool"), ir.Other(1, dtype)))
        return ir.Fold(monoid, PRIMARY, value, either(is_here, value))

    def _joined(self, fold: ir.Fold, number: int) -> list[Node]:
        """Adds a fold to a round, and gives its fields as later pieces read them."""
        folds = self._folds[number]
        folds.append(fold)
        joined: list[Node] = [
            ir.RowInput(self._declare(Source("state", number, name), Input(Role.PER_ROW, field.dtype)), field.dtype)
            for name, field in _fields(fold, len(folds) - 1).items()
        ]
        self._rounds |= dict.fromkeys(joined, number + 1)
        return joined

    def _carried_on(self, scan: ir.Scan, number: int) -> list[Node]:
        """The rows of a chunk's own scan, joined to the state of the chunks before."""
        state, own = ~len(self._scans), ir.rows_of(scan)
        self._scans.append((number, scan))

        def field(name: str, dtype: str) -> Node:
            return ir.RowInput(self._declare(Source("state", state, name), Input(Role.PER_ROW, dtype)), dtype)

        before = [field(f"scan{at}", each.dtype) for at, each in enumerate(own)]
        left, right = (own, before) if scan.reverse else (before, own)
        sides: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(left)}
        sides |= {ir.Other(at, each.dtype): each for at, each in enumerate(right)}
        pairs = zip(ir.rewrite(scan.monoid.join, done=sides), own, strict=True)
        rows = [ir.apply("where", field(CARRIES, "bool"), joined, alone) for joined, alone in pairs]
        self._rounds |= dict.fromkeys(rows, number + 1)
        return rows

    def _scan_round(self, number: int, scan: ir.Scan) -> Round:
        last = ir.constant(0, "int64") if scan.reverse else ir.length(PRIMARY - 1)
        totals = [ir.Gather(ir.Produced(scan, at), last) for at in range(len(scan.elements))]
        record = np.dtype([(f"scan{at}", each.dtype) for at, each in enumerate(totals)], align=True)
        folding = self._piece([Output(each, each.dtype, False) for each in totals], ())
        loads = tuple(ir.Load(at, each.dtype) for at, each in enumerate(totals))
        running = ir.rows_of(ir.Scan(scan.monoid, PRIMARY, loads, scan.reverse, 0))
        inputs = tuple(Input(Role.ELEMENT, each.dtype) for each in loads)
        joining = Program(inputs, tuple(Output(each, each.dtype, True) for each in running))
        sources = tuple(Source("state", number, name) for name in record.names or ())
        return Round(number, folding._replace(record=record), Piece(joining, sources), scan)

    def _round(self, number: int) -> Round:
        folds = self._folds[number]
        fields = {name: field for position, fold in enumerate(folds) for name, field in _fields(fold, position).items()}
        record = np.dtype([(name, field.dtype) for name, field in fields.items()], align=True)
        folding = self._piece([Output(field, field.dtype, False) for field in fields.values()], ())
        sources = tuple(Source("state", number, name) for name in fields)
        return Round(number, folding._replace(record=record), Piece(_joining(folds), sources, record))

    def _ending(self, per_element: bool) -> Piece:
        outputs = [output for output in self._local.outputs if output.per_element == per_element]
        return self._piece(outputs, self._local.checks)

    def _piece(self, outputs: Sequence[Output], checks: tuple[Check, ...]) -> Piece:
        """Gives a slot to each source that is read, and to no other, so that no task waits for a chunk in vain."""
        piece, known = Program((), tuple(outputs), checks=checks), list(self._inputs)
        read = dict.fromkeys([0, *(node.slot for node in ir.walk(piece.roots) if isinstance(node, ir.InputRead))])
        order = sorted(read, key=lambda slot: known[slot].kind == "table")
        sources = [known[slot] for slot in order]
        tables = [each.number - self._program.argument_count for each in sources if each.kind == "table"]
        piece = replace(
            piece.with_roots(ir.with_slots(piece.roots, {slot: new for new, slot in enumerate(order)})),
            inputs=tuple(self._inputs[source] for source in sources),
            captured=tuple(self._program.captured[number] for number in tables),
        )
        return Piece(piece, tuple(sources[: piece.argument_count]))


def _fields(fold: ir.Fold, position: int) -> dict[str, Node]:
    return {f"fold{position}_{field.number}": field for field in ir.fields_of(fold)}


def _joining(folds: Sequence[ir.Fold]) -> Program:
    """Folds partial states that lie side by side, one input for each field, with the monoids' joins as the updates."""
    inputs: list[Input] = []
    outputs: list[Output] = []
    for monoid in (fold.monoid for fold in folds):
        dtypes = list(enumerate(each.dtype for each in monoid.identity))
        loads: dict[Node, Node] = {ir.Other(at, dtype): ir.Load(len(inputs) + at, dtype) for at, dtype in dtypes}
        first = ir.Load(len(inputs), monoid.identity[0].dtype)
        fold = ir.Fold(monoid._replace(name=None), PRIMARY, first, tuple(ir.rewrite(monoid.join, done=loads)))
        inputs += [Input(Role.ELEMENT, dtype) for _, dtype in dtypes]
        outputs += [Output(field, field.dtype, False) for field in ir.fields_of(fold)]
    return Program(tuple(inputs), tuple(outputs))
