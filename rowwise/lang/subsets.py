"""Which columns a selection has. A selection, such as `x[x > 0]`, is a row whose length differs from row to row.

Its node has a value at every column of a static bound, but only those that a mask marks are elements. The others may be
anything, NaN included. Elementwise work goes on where the elements lie, and they move only once their positions matter.
This module works on nodes; `selections.py` has the same for traced values.
"""

from functools import cached_property
from typing import Any, NoReturn

from .. import ir
from ..ir import Level, Node
from ..ir.columns import Span, column_map
from ..ir.extent import Extent
from . import build
from .build import op
from .promotion import limits
from .tape import Tape, untraceable

ZERO = ir.constant(0, "int64")


def refuse_selection(*_: Any) -> NoReturn:
    raise untraceable(
        "this operation needs a row of a fixed length, but the length of this one depends on the data: "
        "keep every column, as np.where(mask, x, np.nan) does, or reduce with where=mask"
    )


class Subset:
    """It goes wherever an elementwise result's extent does. As a number, or in a node, it is refused."""

    # If the columns are adjacent, the first of them: a per-row int64.
    start: Node | None = None

    def __init__(self, tape: Tape, bound: Extent, mask: Node) -> None:
        if mask.level == Level.STATE:
            raise untraceable("a monoid's running state cannot select elements: use the finished result")
        self._tape, self.bound, self.mask = tape, bound, mask
        self._index = ir.Index(tape.index_dtype)

    @classmethod
    def run(cls, tape: Tape, bound: Extent, count: Node, start: Node = ZERO) -> "Subset":
        """`count` adjacent columns. The caller has kept them within the bound, and neither number is negative."""
        index = ir.Index(tape.index_dtype)
        mask = op("less", index, build.cast(op("add", start, count), index.dtype))
        if start is not ZERO:
            mask = op("bitwise_and", op("less_equal", build.cast(start, index.dtype), index), mask)
        subset = cls(tape, bound, mask)
        subset.start, subset.count = start, count
        return subset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Subset) and self.mask is other.mask and self.bound == other.bound

    __hash__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __floordiv__ = __neg__ = refuse_selection

    @cached_property
    def count(self) -> Node:
        """A per-row int64."""
        return self._counted(self.mask)

    def count_before(self, column: Node) -> Node:
        """How many elements lie before a per-row column, which is no further than the last of them."""
        if self.start is not None:
            return column if self.start is ZERO else op("maximum", op("subtract", column, self.start), 0)
        return self._counted(
            op("bitwise_and", self.mask, op("less", self._index, build.cast(column, self._index.dtype)))
        )

    def column_of(self, position: Node) -> Node:
        """Where the element at a per-row position lies. If there is none, it may be any number."""
        if self.start is not None:
            return op("add", position, self.start)
        if position is ZERO or position is op("add", self.count, -1):
            column = self._end("min" if position is ZERO else "max")
        else:
            column = self._tape.read_at(self.compact(self._index, self.bound), position)
        column = build.cast(column, "int64")
        self._tape.ranges[column] = 0, self.bound - 1
        return column

    def _end(self, name: str) -> Node:
        """The first or the last column. Unlike the others, it takes just a reduction."""
        state, other = ir.State(0, self._index.dtype), ir.Other(0, self._index.dtype)
        neutral = ir.constant(limits(state.dtype)[name == "min"], state.dtype)
        monoid = ir.Monoid(name, (neutral,), (op(f"{name}imum", state, other),))
        columns = self.filled(self._index, neutral)
        return ir.Field(ir.Fold(monoid, self.bound, columns, (op(f"{name}imum", state, columns),)), 0)

    def is_within(self, other: "Subset") -> bool:
        """Whether its columns are sure to be among those of `other`."""
        factors = ir.walk([self.mask], lambda node: node.args if ir.op_of(node) == "bitwise_and" else ())
        return self.bound == other.bound and other.mask in factors

    @cached_property
    def positions(self) -> Node:
        """At each element's column, its position in the selection, in the dtype of column numbers."""
        if self.start is ZERO:
            return self._index
        if self.start is not None:
            return op("subtract", self._index, build.cast(self.start, self._index.dtype))
        ones = build.cast(self.mask, self._index.dtype)
        return op("subtract", ir.Produced(ir.Scan(self._sum, self.bound, (ones,), False, 0), 0), 1)

    def compact(self, value: Node, extent: Extent) -> Node:
        """`value` as a row of `extent` that begins with the elements, or with as many as fit."""
        if value.level < Level.ELEMENT:
            return value
        if value.level == Level.STATE:
            raise untraceable("a monoid mixes the selection that it reduces with a row of another length")
        if self.start is ZERO:
            return resized(self._tape, value, self.bound, extent)
        if self.start is not None:
            return self._tape.read_at(value, op("add", build.cast(self._index, "int64"), self.start))
        columns = build.cast(build.where(self.mask, self.positions, -1), "int64")
        scattered = ir.Produced(ir.Scatter(value, columns, self.bound, self.bound, "last"), 0)
        return resized(self._tape, scattered, self.bound, extent)

    def spread(self, value: Node, extent: Extent) -> Node:
        """The inverse of `compact`: the first elements of a row of `extent`, at these columns."""
        if self.start is ZERO:
            return resized(self._tape, value, extent, self.bound)
        return self._tape.read_at(value, build.cast(self.positions, "int64"))

    def filled(self, value: Node, fill: Node) -> Node:
        """`value`, with `fill` wherever there is no element."""
        return op("bitwise_and", self.mask, value) if fill is build.FALSE else build.where(self.mask, value, fill)

    @property
    def _sum(self) -> ir.Monoid:
        dtype = self._index.dtype
        return ir.Monoid("sum", (ir.constant(0, dtype),), (op("add", ir.State(0, dtype), ir.Other(0, dtype)),))

    def _counted(self, mask: Node) -> Node:
        """The very node of `mask.sum()`, so that a body which has both counts once."""
        update = op("add", ir.State(0, self._index.dtype), build.cast(mask, self._index.dtype))
        return build.cast(ir.Field(ir.Fold(self._sum, self.bound, mask, (update,)), 0), "int64")


def resized(tape: Tape, value: Node, extent: Extent, wanted: Extent) -> Node:
    """A row cut short, or lengthened with columns that may hold anything."""
    if extent == wanted or value.level < Level.ELEMENT:
        return value
    columns = column_map([Span(0, tape.assumptions.least(extent, wanted), 0, 1)], tape.assumptions)
    return tape.rearranged(value, extent, columns) if columns else ir.constant(0, value.dtype)
