"""The C++ for a kernel's operands: their parameters, and the expressions that read and write them.

They use the kernel's variables `row`, `column`, `end` and `e`, the position within a vector. In a peeled row, `past` is
how far `column` is beyond that of the thread's first whole vector.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from .. import ir
from ..ir.columns import ColumnMap, FixedMap
from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS, SHORT_NAME
from ..ir.extent import Extent, spelled
from ..ir.program import Program
from .access import Access, Vectors
from .plan import KERNEL_NAME

IS_IN_ROW = "rw::inside<Column>(column + e, end)"


def storage_type(dtype: str) -> str:
    return "b8" if dtype == "bool" else SHORT_NAME[dtype]


class Address(NamedTuple):
    name: str
    access: Access
    vectors: Vectors

    @property
    def by_value(self) -> bool:
        return self.access.kind == "by value"

    def parameter(self, qualifier: str) -> str:
        if self.by_value:
            return f"{'f64' if COMPUTE_DTYPE_OF[self.access.dtype] in FLOATS else 'i64'} {self.name}"
        return f"{qualifier}{storage_type(self.access.dtype)}* {self.name}"

    def stride_parameters(self) -> list[str]:
        access = self.access
        return access.rows.parameters(f"{self.name}_row") + access.columns.parameters(f"{self.name}_column")

    def row_pointer(self) -> str:
        """The statement that finds the thread's row, or the first of its rows."""
        return f"const auto {self.name}_at = {self.name} + ({self.access.rows.offset(f'{self.name}_row', 'row')});"

    def scalar(self) -> str:
        if self.by_value:
            return f"{SHORT_NAME[COMPUTE_DTYPE_OF[self.access.dtype]]}({self.name})"
        return f"rw::widen(*{self.name})"

    def element(self, column: str | None = None) -> str:
        """The stored element at a column of the row that `e` belongs to. A per-row operand has no column."""
        offsets = [self._column_offset(column) if column else "0"]
        if self.vectors.across and self.vectors.width > 1:
            offsets.append(self.access.rows.inner_offset(f"{self.name}_row", "e"))
        return f"{self.name}_at[{' + '.join(offset for offset in offsets if offset != '0') or 0}]"

    def value(self, column: str | None = None) -> str:
        return self.scalar() if self.by_value else f"rw::widen({self.element(column)})"

    def assign(self, value: str, column: str | None = None) -> str:
        return f"{self.element(column)} = rw::narrow<{storage_type(self.access.dtype)}>({value});"

    def load(self, columns: ColumnMap | None, vector_maps: Container[ColumnMap], at_edge: bool = False) -> str:
        """The vector at `column`, or at the column that a map sends it to. One `at_edge` hangs over 0 or `end`."""
        across, width, peeled = self.vectors
        kind, stored = self.access.kind, storage_type(self.access.dtype)
        if columns == ():
            return f"rw::Vector<{stored}, {width}>{{}}"
        if at_edge or (columns and not across and width > 1 and (peeled or columns not in vector_maps)):
            kind = "scattered"
        if kind in ("aligned", "contiguous"):
            function = "load" if kind == "aligned" else "load_anywhere"
            return f"rw::{function}<{width}>({self._vector_address(columns)})"
        element = self.element(mapped("column" if across or kind == "repeated" else "(column + e)", columns))
        if at_edge:
            element = f"{IS_IN_ROW} ? {element} : {stored}()"
        return f"rw::load_each<{width}>([&](int e) {{ return {element}; }})"

    def store(self, vector: str, at_edge: bool = False) -> str:
        across, width, _ = self.vectors
        if self.access.kind in ("aligned", "contiguous") and not at_edge:
            function = "store" if self.access.kind == "aligned" else "store_anywhere"
            return f"rw::{function}({self._vector_address(None)}, {vector});"
        guard = f"if ({IS_IN_ROW}) " * at_edge
        element = self.element("column" if across else "(column + e)")
        return f"RW_UNROLL for (int e = 0; e < {width}; ++e) {guard}{element} = {vector}.stored(e);"

    def _vector_address(self, columns: ColumnMap | None) -> str:
        if self.vectors.peeled:
            return f"{self.name}_own + past"
        return f"{self.name}_at + ({self._column_offset(mapped('column', columns))})"

    def _column_offset(self, column: str) -> str:
        return self.access.columns.offset(f"{self.name}_column", column)


class Addresses:
    """Those of all of a kernel's operands."""

    def __init__(self, program: Program, inputs: Sequence[Access], outputs: Sequence[Access], vectors: Vectors) -> None:
        self._program = program
        self.last_parameters: list[str] = []
        self.inputs = [Address(f"in{slot}", each, vectors) for slot, each in enumerate(inputs)]
        self.outputs = [Address(f"out{slot}", each, vectors) for slot, each in enumerate(outputs)]

    def heading(self, launch_bounds: str, has_scratch: bool, sizes: Sequence[str]) -> str:
        """The kernel's, with the parameters that `Plan` describes."""
        parameters = [each.parameter("const ") for each in self.inputs] + [each.parameter("") for each in self.outputs]
        parameters += ["u8* scratch", "i64 launch"] * has_scratch
        strides = (name for each in self.inputs + self.outputs for name in each.stride_parameters())
        parameters += [f"i64 {name}" for name in ("rows", "length", *sizes, *strides)] + self.last_parameters
        start = f'extern "C" __global__ void __launch_bounds__({launch_bounds}) {KERNEL_NAME}('
        return f"{start}\n    {', '.join(parameters)})"

    def row_pointers(self) -> list[str]:
        return [each.row_pointer() for each in self.inputs + self.outputs if not each.by_value]

    def lane_pointers(self) -> list[str]:
        """To the thread's first whole vector of a peeled row."""
        moved = (each.name for each in self.inputs + self.outputs if each.access.kind in ("aligned", "contiguous"))
        return [f"const auto {name}_own = rw::settled({name}_at + head + lane * WIDTH);" for name in moved]

    def gathered(self, node: ir.Gather, column: str) -> str:
        program, slot = self._program, ir.slot_of(node)
        table = slot - program.argument_count
        length = in_columns(len(program.captured[table]) if table >= 0 else program.inputs[slot].extent)
        return f"{length} ? {self.inputs[slot].value(f'rw::clamp({column}, {length})')} : 0"


def in_columns(extent: Extent) -> str:
    return f"({spelled(extent, 'length')})"


def moves_whole_vectors(columns: FixedMap, width: int) -> bool:
    return all(
        span.step == 1 and not (span.start % width or span.stop % width or span.source % width) for span in columns
    )


def mapped(column: str, columns: ColumnMap | None) -> str:
    """Where a map sends a column. One that it does not cover reads column 0, whose value goes unused."""
    if columns is None:
        return column
    arms = (
        f"{column} >= {start} && {column} < {stop} ? {source} + ({column} - {start}) * {step} : "
        for start, stop, source, step in ([f"Column({spelled(each, 'length')})" for each in span] for span in columns)
    )
    return f"({''.join(arms)}0)"
