"""The memory of an N-d value: its elements as one flat row.

Most such values are made of *pieces*, which are per-row numbers or rows of one length, and are only ever read a piece
at a time. So the flat row is built when something asks for it, and until it is written to, reading a piece is free.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ... import ir
from ...ir import Level, Node
from ...ir.dtypes import COMPUTE_DTYPE_OF, FLOATS
from .. import build
from ..build import op
from ..folding import column_numbers
from ..operands import as_row, count_node, dtype_name, extent_of, make, name_of, traced
from ..subsets import refuse_selection
from ..tape import Tape
from ..values import Row, Traced

# An array of up to this many elements is computed an element at a time, and a larger one a row at a time.
SMALL = 64
# Each piece is an operation of its own, so this bounds the time that tracing and compiling take.
MOST_PIECES = 512


class Run(NamedTuple):
    """Evenly spaced elements of a memory. A step of 0 repeats one."""

    start: int
    step: int
    size: int

    @property
    def addresses(self) -> list[int]:
        return [self.start + self.step * each for each in range(self.size)]

    @property
    def as_slice(self) -> slice:
        stop = self.start + self.step * self.size
        return slice(self.start, stop if stop >= 0 else None, self.step)


def fresh(value: Traced) -> Any:
    """The same value, which writes to the original will not reach."""
    return make(value._tape, value._node, name_of(value), extent_of(value))


def counting(tape: Tape, size: int) -> Row:
    """`np.arange(size)`."""
    return column_numbers(Row(tape, build.TRUE, "bool", extent=size))


class Memory:
    """`source` is a row, which it then shares; or its pieces, all of one dtype; or a real, flat array."""

    def __init__(self, tape: Tape, source: Row | list[Any] | np.ndarray) -> None:
        self.tape, self._source, self._born = tape, source, tape.innermost
        self._row = source if isinstance(source, Row) else None
        self._joined: Node | None = None  # What the flat row was when it was made from the source.
        if isinstance(source, list):
            self.dtype, self._width = name_of(source[0]), len(source[0]) if source[0].ndim else 1
        else:
            self.dtype, self._width = name_of(source) if isinstance(source, Row) else dtype_name(source.dtype), 1
        self.size = len(source) * self._width
        # NumPy works out the shapes and strides of views on this array, whose pages are never touched.
        self.ghost = np.empty(self.size, np.int8)

    @property
    def row(self) -> Row:
        if self._row is None:
            source = self._source
            self._row = joined(source) if isinstance(source, list) else as_row(self.tape, source)
            self._joined, self._row._born = self._row._node, self._born
        return self._row

    @property
    def version(self) -> Node | None:
        """It changes with every write."""
        return None if self._row is None or self._row._node is self._joined else self._row._node

    @property
    def pieces(self) -> list[Any]:
        """None of them, unless they are up to date."""
        return self._source if isinstance(self._source, list) and self.version is None else []

    def hold(self, pieces: list[Any]) -> None:
        """Notes that these are the pieces of the flat row as it is now."""
        self._source, self._joined, self._width = pieces, self.row._node, self.size // len(pieces)

    def element(self, address: int) -> Traced:
        if isinstance(self._source, np.ndarray) and self.version is None:
            compute = COMPUTE_DTYPE_OF[self.dtype]
            return Traced(self.tape, ir.constant(self._source[address].astype(compute).item(), compute), self.dtype)
        holder, column = self.row if not self.pieces else None, address
        if holder is None:
            holder, column = self.pieces[address // self._width], address % self._width
        node = self.tape.read_at(holder._node, ir.constant(column, "int64")) if holder.ndim else holder._node
        return Traced(self.tape, node, self.dtype)

    def line(self, run: Run) -> Row:
        if run.size <= 1 or not run.step:
            node = self.element(run.start)._node if run.size else ir.constant(0, COMPUTE_DTYPE_OF[self.dtype])
            return Row(self.tape, node, self.dtype, extent=run.size)
        if pieces := self.pieces:
            number, column = divmod(run.start, self._width)
            if 0 <= column + run.step * (run.size - 1) < self._width:
                return _part(pieces[number], run._replace(start=column), self._width)
            if run.size <= MOST_PIECES and (self._width == 1 or run.size < self.size):
                return joined([*map(self.element, run.addresses)])
        return _part(self.row, run, self.size)

    def at(self, address: Traced) -> Traced:
        """The elements at computed addresses. One beyond the end gives NaN or 0: the caller has made it a check."""
        node, wanted = self.row._node, address._node
        if node.level == wanted.level == Level.ELEMENT and not isinstance(node, ir.InMemory | ir.Remap):
            node = ir.Gather(ir.Buffer(node, self.row._extent, False), wanted)  # Or every piece would be gathered.
        else:
            node = self.tape.read_at(node, wanted)
        node = build.where(op("less", wanted, self.size), node, np.nan if node.dtype in FLOATS else 0)
        return make(self.tape, node, self.dtype, extent_of(address))


class Selections(Memory):
    """Pieces whose one length depends on the data. It has no flat row, and each piece takes a single address."""

    def __init__(self, pieces: list[Row]) -> None:
        super().__init__(pieces[0]._tape, [traced(each._tape, 0) for each in pieces])
        self.dtype, self.rows = name_of(pieces[0]), pieces
        self.length = Traced(self.tape, count_node(pieces[0]), "int64", weak=True)

    @property
    def row(self) -> NoReturn:
        refuse_selection()


def _part(row: Row, run: Run, size: int) -> Row:
    return fresh(row if run == (0, 1, size) else row[run.as_slice])


def joined(pieces: Sequence[Traced]) -> Row:
    """Pieces of one dtype, end to end."""
    tape = pieces[0]._tape
    if pieces[0].ndim:
        return np.hstack(pieces) if len(pieces) > 1 else fresh(pieces[0])  # type: ignore[return-value]
    tape.charge(len(pieces))

    def between(start: int, stop: int) -> Node:
        if stop - start == 1:
            return pieces[start]._node
        middle = (start + stop) // 2
        return build.where(
            op("less", ir.Index(tape.index_dtype), middle), between(start, middle), between(middle, stop)
        )

    return Row(tape, between(0, len(pieces)), name_of(pieces[0]), extent=len(pieces))
