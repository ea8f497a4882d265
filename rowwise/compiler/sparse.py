"""A program for dense rows, rewritten for the values that sparse rows store.

A fold runs over the stored values, and then joins what one implicit zero gives, as many times as there are of those.
Whatever reads no sparse row, such as the norm of a dense weight, is computed beforehand by a dense program.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from .. import ir
from ..errors import TraceError
from ..ir import Level, Node
from ..ir.branches import without_branches
from ..ir.extent import PRIMARY, size_of
from ..ir.loops import Labels
from ..ir.program import Check, Input, Output, Program, Role
from ..recent import Recent
from .implicit_zeros import AtZeros
from .lengths import for_length

ADVICE = "to run it on each row's stored values alone, pass the matrix's .data with offsets=.indptr; or use .toarray()"
FILLS = f"the body would fill a sparse matrix's zeros with other values: {ADVICE}"
NEEDS_ORDER = f"the body needs a sparse matrix's zeros in their places or in order: {ADVICE}"

# Joining these monoids' states with themselves changes nothing. Of equal values, those that find one take the first.
FINDING = ("argmax", "argmin", "nanargmax", "nanargmin")
IDEMPOTENT = ("max", "min", "shift", *FINDING)


class Source(NamedTuple):
    """Where an input comes from. `number` is a slot of the original program, or an output of the dense one."""

    kind: Literal["stored", "columns", "length", "argument", "dense"]
    number: int = 0


class SparseProgram(NamedTuple):
    stored: Program  # Its rows are the stored values, so they have any length.
    sources: list[Source]
    shapes: tuple[tuple[int, ...] | None, ...]  # As `Programs` has them.
    dense: Program  # It has the original's inputs, and reads no sparse one.
    factors: list[int]  # Inputs that must be finite.
    divisors: list[int]  # Inputs that may be neither zero nor NaN.


def over_stored_values(program: Program, length: int, sparse: frozenset[int], per_row: frozenset[int]) -> SparseProgram:
    """The slots in `per_row` are per element, but have the same value all along a row."""

    def make() -> SparseProgram:
        roots = ir.without_surrogates(for_length(program, length).roots)
        try:
            return _Rewriter(program, length, sparse, per_row).rewritten(roots)
        except TraceError:
            # In a branch, a fold of dense inputs alone cannot be computed beforehand.
            return _Rewriter(program, length, sparse, per_row).rewritten(without_branches(roots))

    known: Recent[Any, SparseProgram] = program.derive("sparse", lambda: Recent(16))
    return known.get(key := (length, sparse, per_row)) or known.put(key, make())


class _Rewriter:
    def __init__(self, program: Program, length: int, sparse: frozenset[int], per_row: frozenset[int]) -> None:
        self._program, self._length, self._sparse, self._per_row = program, length, sparse, per_row
        self._inputs: dict[Source, Input] = {Source("stored"): program.inputs[0]}
        self._hoisted: dict[Node, int] = {}
        self._new: dict[Node, Node] = {}
        self._stored_loads: set[Node] = set()
        self._zeros = AtZeros(self._stored_loads)

    def rewritten(self, roots: Sequence[Node]) -> SparseProgram:
        program, count = self._program, len(self._program.outputs)
        is_dense = self._dense_nodes(roots)
        own_length = [each.per_element and not self._is_whole_row(each) for each in program.outputs]
        wanted = [root for root, is_own in zip(roots, own_length, strict=False) if not is_own] + [*roots[count:]]
        wanted += self._per_row_operands([root for root, is_own in zip(roots, own_length, strict=False) if is_own])
        for node in ir.walk(wanted, lambda node: () if node in is_dense else node.operands):
            self._new[node] = self._hoist(node) if node in is_dense else self._converted(node)

        outputs, by_row = [], {old: new for old, new in self._new.items() if old.level <= Level.ROW}
        for output, root, is_own in zip(program.outputs, roots, own_length, strict=False):
            value = ir.rewrite([root], done=by_row)[0] if is_own else self._new[root]
            if output.per_element and not is_own and not self._zeros.stays_zero(value):
                raise TraceError(FILLS)
            outputs.append(
                output._replace(value=value, extent=size_of(output.extent, self._length) if is_own else PRIMARY)
            )
        checks = [
            each._replace(failed=self._new[root]) for each, root in zip(program.checks, roots[count:], strict=True)
        ]
        checks[:0] = [Check(doubt, TraceError, FILLS) for doubt in self._zeros.doubts]
        stored = Program(tuple(self._inputs.values()), tuple(outputs), checks=tuple(checks), notes=program.notes)
        shapes = tuple(
            (size_of(each.extent, self._length),) if is_own else None if each.per_element else ()
            for each, is_own in zip(program.outputs, own_length, strict=True)
        )
        hoisted = tuple(Output(node, node.dtype, node.level == Level.ELEMENT) for node in self._hoisted)
        dense = replace(program, outputs=hoisted, checks=())
        needs = ([ir.slot_of(load) for load in loads] for loads in (self._zeros.factors, self._zeros.divisors))
        return SparseProgram(stored, list(self._inputs), shapes, dense, *needs)

    def _is_whole_row(self, output: Output) -> bool:
        """An output of a few per-row values is not, even where the matrix has as many columns."""
        nodes = ir.walk([output.value], ir.per_element_operands)
        reads_columns = any(isinstance(node, ir.InMemory | ir.Remap) for node in nodes)
        if reads_columns and size_of(output.extent, self._length) != self._length:
            raise TraceError(NEEDS_ORDER)
        return reads_columns or (output.extent == PRIMARY and self._program.length is None)

    def _per_row_operands(self, roots: list[Node]) -> list[Node]:
        nodes = ir.walk(roots, lambda node: node.args if node.level == Level.ELEMENT else ())
        return [node for node in nodes if node.level <= Level.ROW]

    def _dense_nodes(self, roots: Sequence[Node]) -> set[Node]:
        """Those that read dense columns, and nothing else that differs from row to row."""
        nodes, labels, of_rows, of_columns = ir.walk(roots), Labels(), set[Node](), set[Node]()
        for node in nodes:
            is_load = isinstance(node, ir.Load)
            is_input = isinstance(node, ir.RowInput) or (is_load and ir.slot_of(node) in self._sparse | self._per_row)
            if is_input or not of_rows.isdisjoint(node.args):
                of_rows.add(node)
            elif is_load or isinstance(node, ir.Fold | ir.Producer) or not of_columns.isdisjoint(node.args):
                of_columns.add(node)
        return {n for n in of_columns if n.level < Level.STATE and n.dtype != "state" and not labels[n]}

    def _slot(self, source: Source, declared: Input) -> int:
        self._inputs.setdefault(source, declared)
        return list(self._inputs).index(source)

    def _hoist(self, node: Node) -> Node:
        source, is_row = Source("dense", self._hoisted.setdefault(node, len(self._hoisted))), node.level <= Level.ROW
        slot = self._slot(source, Input(Role.PER_ROW if is_row else Role.ELEMENT, node.dtype))
        return (ir.RowInput if is_row else ir.Load)(slot, node.dtype)

    def _columns(self) -> Node:
        dtype = "int32" if self._length < 2**31 else "int64"
        return ir.Load(self._slot(Source("columns"), Input(Role.ELEMENT, dtype)), dtype)

    def _row_length(self) -> Node:
        return ir.Scalar(self._slot(Source("length"), Input(Role.SCALAR, "int64")), "int64")

    def _converted(self, node: Node) -> Node:
        inputs, new = self._program.inputs, self._new
        match node:
            case ir.Load(slot, dtype) if slot in self._sparse:
                load = ir.Load(self._slot(Source("stored", slot), inputs[slot]), dtype)
                self._stored_loads.add(load)
                return load
            case ir.Load(slot, dtype) | ir.RowInput(slot, dtype):
                declared = Input(Role.PER_ROW, inputs[slot].dtype)
                return ir.RowInput(self._slot(Source("argument", slot), declared), dtype)
            case ir.Scalar(slot, dtype):
                return ir.Scalar(self._slot(Source("argument", slot), inputs[slot]), dtype)
            case ir.Length(extent, dtype) if extent == PRIMARY:
                return ir.cast(self._row_length(), dtype)
            case ir.Index(dtype):
                return ir.cast(self._columns(), dtype)
            case ir.Buffer(value):
                return new[value]
            case ir.Gather(ir.Load(slot, dtype), column) if inputs[slot].role is Role.WHOLE or (
                slot >= self._program.argument_count
            ):
                size = size_of(inputs[slot].extent, self._length)
                declared = Input(Role.WHOLE, inputs[slot].dtype, extent=size, shape=(size,))
                return ir.Gather(ir.Load(self._slot(Source("argument", slot), declared), dtype), new[column])
            case ir.Gather(ir.Load(slot, dtype) as row, column) if slot in self._sparse and node.level == Level.ROW:
                is_there = ir.apply("equal", ir.cast(self._columns(), "int64"), new[column])
                return _total(ir.apply("where", is_there, self._converted(row), ir.constant(0, dtype)))
            case ir.Fold(monoid, extent, contribution, updates) if size_of(extent, self._length) == self._length:
                return ir.Fold(monoid, PRIMARY, new[contribution], tuple(new[each] for each in updates))
            case ir.Field(fold, number):
                return self._with_zeros(new[fold])[number]  # type: ignore[arg-type]
            case ir.Loop() if not ir.rows_of(node):
                return ir.rewrite([node], done=new)[0]
            case ir.Fold() | ir.Remap() | ir.Gather() | ir.Sort() | ir.Scan() | ir.Scatter() | ir.Loop():
                raise TraceError(NEEDS_ORDER)
            case ir.CarriedRow() | ir.Produced():
                raise TraceError(NEEDS_ORDER)
        return ir.rewrite([node], done=new)[0]

    def _with_zeros(self, fold: ir.Fold) -> list[Node]:
        """The state of the whole row."""
        monoid, stored = fold.monoid, ir.fields_of(fold)
        given: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(monoid.identity)}
        if monoid.name in FINDING and self._zeros.exactly([fold.contribution], {})[0].level <= Level.ROW:
            columns = self._columns()
            # The columns rise, so those before the first gap are the ones that equal their positions.
            is_before_gap = ir.apply("equal", columns, ir.Index(columns.dtype))
            given[columns] = _total(ir.cast(is_before_gap, columns.dtype))
        one = self._zeros.exactly(fold.updates, given)
        if any(each.level > Level.ROW for each in one):
            raise TraceError(NEEDS_ORDER)
        count = ir.apply("subtract", self._row_length(), ir.length(PRIMARY))

        def joined(left: Sequence[Node], right: Sequence[Node], if_any: Node | None = None) -> list[Node]:
            sides: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(left)}
            sides |= {ir.Other(at, each.dtype): each for at, each in enumerate(right)}
            both = ir.rewrite(monoid.join, done=sides)
            if if_any is None:
                return both
            has_any = ir.apply("not_equal", if_any, ir.constant(0, "int64"))
            return [ir.apply("where", has_any, *pair) for pair in zip(both, left, strict=True)]

        if monoid.name in IDEMPOTENT:
            return joined(stored, one, count)
        if monoid.name == "sum":
            return joined(stored, [ir.apply("multiply", each, ir.cast(count, each.dtype)) for each in one], count)
        state: list[Node] = [*stored]
        for bit in range(self._length.bit_length()):
            state = joined(state, one, ir.apply("bitwise_and", count, ir.constant(1 << bit, "int64")))
            one = joined(one, one)
        return state


def _total(values: Node) -> Node:
    state, other, add = ir.State(0, values.dtype), ir.Other(0, values.dtype), "add"
    add = "bitwise_or" if values.dtype == "bool" else add
    monoid = ir.Monoid(None, (ir.constant(0, values.dtype),), (ir.apply(add, state, other),))
    return ir.Field(ir.Fold(monoid, PRIMARY, values, (ir.apply(add, state, values),)), 0)
