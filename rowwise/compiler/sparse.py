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
from ..ir.program import Input, Output, Program, Role
from ..recent import Recent
from .implicit_zeros import AtZeros
from .lengths import for_length
from .sparse_folds import joined_repeatedly, state_of_a_zero, total

Shape = tuple[int, ...]

ADVICE = "to run it on each row's stored values alone, pass the matrix's .data with offsets=.indptr; or use .toarray()"
FILLS = f"the body would fill a sparse matrix's zeros with other values: {ADVICE}"
NEEDS_ORDER = f"the body needs a sparse matrix's zeros in their places or in order: {ADVICE}"


class Source(NamedTuple):
    """Where an input comes from. `number` is a slot of the original program, or an output of the dense one."""

    kind: Literal["stored", "columns", "length", "argument", "dense"]
    number: int = 0


class SparseProgram(NamedTuple):
    stored: Program  # Its rows are the stored values, so they have any length. It may have one more output, last.
    sources: list[Source]
    shapes: tuple[Shape | None, ...]  # As `Programs` has them.
    dense: Program  # It has the original's inputs, and reads no sparse one.
    doubts: Program  # It has the inputs of `stored`, but reads no row. If an output is true, the zeros would be filled.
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
        """`roots` are the outputs' values, and then the checks'."""
        program, count = self._program, len(self._program.outputs)
        given = [output._replace(value=root) for output, root in zip(program.outputs, roots[:count], strict=True)]
        shapes = [self._shape_of(each) for each in program.outputs]
        pairs, is_dense = list(zip(given, shapes, strict=True)), self._dense_nodes(roots)
        wanted = [node for output, shape in pairs for node in self._to_convert(output, shape)] + [*roots[count:]]
        for node in ir.walk(wanted, lambda node: () if node in is_dense else node.operands):
            self._new[node] = self._hoist(node) if node in is_dense else self._converted(node)

        outputs = [self._output(output, shape) for output, shape in pairs]
        checks = [
            check._replace(failed=self._new[root]) for check, root in zip(program.checks, roots[count:], strict=True)
        ]
        if checks and all(shape is None for shape in shapes):
            # A row that stores nothing must be checked too, and it is run only if it has something to give.
            outputs.append(Output(ir.constant(False, "bool"), "bool", False))
            shapes.append(())
        stored = Program(tuple(self._inputs.values()), tuple(outputs), checks=tuple(checks), notes=program.notes)
        hoisted = tuple(Output(node, node.dtype, node.level == Level.ELEMENT) for node in self._hoisted)
        dense = replace(program, outputs=hoisted, checks=())
        doubts = Program(stored.inputs, tuple(Output(each, "bool", False) for each in self._zeros.doubts))
        factors, divisors = ([*map(ir.slot_of, loads)] for loads in (self._zeros.factors, self._zeros.divisors))
        return SparseProgram(stored, list(self._inputs), tuple(shapes), dense, doubts, factors, divisors)

    def _shape_of(self, output: Output) -> Shape | None:
        """None for a sparse result. A list of per-row values is not one, even if the matrix has as many columns."""
        if not output.per_element:
            return ()
        nodes, size = ir.walk([output.value], ir.per_element_operands), size_of(output.extent, self._length)
        reads_columns = any(isinstance(node, ir.InMemory | ir.Remap) for node in nodes)
        if reads_columns and size != self._length:
            raise TraceError(NEEDS_ORDER)
        return None if reads_columns or (output.extent == PRIMARY and self._program.length is None) else (size,)

    def _to_convert(self, output: Output, shape: Shape | None) -> list[Node]:
        """The columns of a list of per-row values are not the matrix's, so only those values are converted."""
        if not shape:
            return [output.value]
        nodes = ir.walk([output.value], lambda node: node.args if node.level == Level.ELEMENT else ())
        return [node for node in nodes if node.level <= Level.ROW]

    def _output(self, output: Output, shape: Shape | None) -> Output:
        if shape:
            per_row = {old: new for old, new in self._new.items() if old.level <= Level.ROW}
            return output._replace(value=ir.rewrite([output.value], done=per_row)[0], extent=shape[0])
        if shape is None and not self._zeros.stays_zero(self._new[output.value]):
            raise TraceError(FILLS)
        return output._replace(value=self._new[output.value], extent=PRIMARY)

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
                return total(ir.apply("where", is_there, self._converted(row), ir.constant(0, dtype)))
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
        one = state_of_a_zero(fold, self._zeros, self._columns)
        if any(each.level > Level.ROW for each in one):
            raise TraceError(NEEDS_ORDER)
        count = ir.apply("subtract", self._row_length(), ir.length(PRIMARY))
        return joined_repeatedly(fold, one, count, self._length)
