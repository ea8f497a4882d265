"""Reading a slice, and writing one back. A slice of a selection, or one with a per-row bound, is a selection."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import ir
from ..ir import Level, Node
from ..ir.columns import Span, column_map, shift_of
from ..ir.extent import Assumptions, Extent
from ..ir.program import LONG_ROW
from . import build, ranges
from .build import op
from .folding import column_numbers
from .operands import count_node, extent_of, name_of, packed_node, position_node
from .promotion import is_integer
from .selections import compacted, first, mask_of
from .sizes import Size, static_extent
from .subsets import ZERO, Subset
from .tape import Tape, fault, untraceable
from .values import Row, Traced

_BEYOND = 2**60  # Past the end of any row, and safe to add to.
# A window is gathered if the row is this many times as long. Otherwise the whole row is read, under a mask.
_GATHERED_WITHIN = 8


class Cut(NamedTuple):
    """A slice, as positions in a row: `size` of them, from `start`, which means nothing if there are none."""

    start: Node
    step: int
    size: Node
    span: Span[Extent] | None = None  # The same, if all of it is static.
    most: int | None = None  # A bound of the size that does not grow with the row.


def cut_of(row: Row, key: slice) -> Cut:
    tape, step = row._tape, _step_of(key.step)
    given = [_bound_of(tape, each) for each in (key.start, key.stop)]
    if not row._subset and not any(isinstance(each, ir.Interned) for each in given):
        span = _span_of(given[0], given[1], step, row._extent, tape.assumptions)
        return Cut(ir.length(span.source), step, ir.length(span.stop), span)

    size = count_node(row)
    start, stop = (ir.length(each) if isinstance(each, Extent) else each for each in given)
    # Going backwards, both bounds are taken one further on, so that they too lie from 0 to the size.
    low, high = (start, stop) if step > 0 else (stop, start)
    begin = ZERO if low is None else _at_least_zero(tape, _position(tape, low, size, step < 0))
    end = size if high is None else _position(tape, high, size, step < 0)
    end = end if ranges.is_at_most(tape, end, size) else op("minimum", end, size)
    count = size if (begin, end, abs(step)) == (ZERO, size, 1) else steps_in(tape, difference(end, begin), abs(step))
    if step < 0:
        return Cut(_plus(end, -1), step, count)
    return Cut(begin, step, count, most=_widest(tape, low, high, step))


def steps_in(tape: Tape, distance: Node, step: int) -> Node:
    """`len(range(0, distance, step))`."""
    distance = _at_least_zero(tape, distance)
    return distance if step == 1 else op("floor_divide", _plus(distance, step - 1), step)


def _step_of(step: Any) -> int:
    if isinstance(step, Traced) and not isinstance(step, Size):
        raise untraceable("the step of a slice cannot depend on the data: write x[rw.index(x) % step == 0]")
    return max(min(slice(None, None, step).indices(0)[2], _BEYOND), -_BEYOND)


def _bound_of(tape: Tape, given: Any) -> Any:
    """None, an extent, or a per-row int64."""
    if isinstance(given, Traced) and (given.ndim or not is_integer(name_of(given))):
        raise fault(TypeError, "slice indices must be integers: convert this one with int() or .astype(int)")
    if given is None:
        return None
    if (extent := static_extent(given)) is not None:
        return max(min(extent, _BEYOND), -_BEYOND) if isinstance(extent, int) else extent
    if given._node.level == Level.STATE:
        raise untraceable("a monoid's running state cannot bound a slice: use the finished result")
    return position_node(given)


def _position(tape: Tape, bound: Node, size: Node, is_backwards: bool) -> Node:
    """Where a bound points, counting a negative one from the end. It is near enough to 0 to subtract from."""
    if isinstance(bound, ir.Constant):
        return _plus(size if bound.value < 0 else ZERO, bound.value + is_backwards)
    if not ranges.is_at_most(tape, ZERO, bound):
        bound = build.where(op("less", bound, 0), op("maximum", op("add", bound, size), -1), bound)
    if not ranges.is_at_most(tape, bound, size):
        bound = op("minimum", bound, size)
    return _plus(bound, is_backwards)


def _at_least_zero(tape: Tape, value: Node) -> Node:
    return value if ranges.is_at_most(tape, ZERO, value) else op("maximum", value, 0)


def _plus(value: Node, number: int) -> Node:
    """Numbers are gathered, so that the lengths of `kept[2:]` and `kept[1:-1]` are one node, and need no check."""
    match value:
        case ir.Constant(own):
            return ir.constant(own + number, "int64")
        case ir.Apply("add", [rest, ir.Constant(own)]):
            return op("add", rest, own + number)
    return op("add", value, int(number))


def difference(value: Node, other: Node) -> Node:
    return _plus(value, -other.value) if isinstance(other, ir.Constant) else op("subtract", value, other)


def _widest(tape: Tape, low: Node | None, high: Node | None, step: int) -> int | None:
    low = ZERO if low is None else low
    if high is None:
        return -(low.value // step) if isinstance(low, ir.Constant) and low.value < 0 else None
    # Otherwise the upper bound alone may be negative, and count from the end.
    is_ordered = ranges.is_at_most(tape, ZERO, high) or ranges.is_at_most(tape, low, high)
    width = ranges.highest(tape, high, low) if is_ordered else None
    return -(-max(width, 1) // step) if isinstance(width, int) else None


def _span_of(start: Any, stop: Any, step: int, size: Extent, assumptions: Assumptions) -> Span[Extent]:
    """Python's rules for a slice, where the bounds and the row's size may be expressions."""
    size = assumptions.fixed(size) if abs(step) >= LONG_ROW else assumptions.simplified(size)
    lowest, highest = (0, size) if step > 0 else (-1, size - 1)

    def bound(column: Extent | None, default: Extent) -> Extent:
        if column is None:
            return default
        if assumptions.is_less(column, 0):
            return assumptions.most(size + column, lowest)
        return assumptions.least(column, highest)

    start, stop = bound(start, lowest if step > 0 else highest), bound(stop, highest if step > 0 else lowest)
    distance = assumptions.most(stop - start if step > 0 else start - stop, 0)
    return Span(0, (distance + abs(step) - 1) // abs(step), start, step)


def rearranged(row: Row, spans: Iterable[Span[Extent]], extent: Extent) -> Row:
    tape, columns = row._tape, column_map(spans, row._tape.assumptions)
    unmoved = extent == row._extent and shift_of(columns, extent) == 0
    node = row._node if unmoved else tape.rearranged(row._node, row._extent, columns)
    return Row(tape, node, name_of(row), extent=extent)


def sliced(row: Row, cut: Cut) -> Row:
    """A row of its own, which later writes to `row` do not change."""
    tape, dtype = row._tape, name_of(row)
    if cut.span:
        return rearranged(row, [cut.span], cut.span.stop)
    if abs(cut.step) == 1 and cut.size is count_node(row):
        return Row(tape, row._node, dtype, extent=extent_of(row)) if cut.step > 0 else _reversed(row)
    packed = compacted(row)
    if isinstance(cut.start, ir.Constant) and cut.step > 0:
        stop = None if cut.most is None else cut.start.value + cut.most * cut.step
        span = _span_of(cut.start.value, stop, cut.step, row._bound, tape.assumptions)
        return first(rearranged(packed, [span], span.stop), Traced(tape, cut.size, "int64"))
    if cut.most is not None and tape.assumptions.is_less(cut.most * _GATHERED_WITHIN, row._bound):
        bound: Extent = cut.most
    elif cut.step == 1:
        return Row(tape, packed._node, dtype, extent=Subset.run(tape, row._bound, cut.size, cut.start))
    else:
        bound = _span_of(None, None, abs(cut.step), row._bound, tape.assumptions).stop
    columns = position_in_row(cut, ir.cast(ir.Index(tape.index_dtype), "int64"))
    return Row(tape, tape.read_at(packed._node, columns), dtype, extent=Subset.run(tape, bound, cut.size))


def position_in_row(cut: Cut, position: Node) -> Node:
    return op("add", cut.start, op("multiply", position, cut.step))


def _reversed(row: Row) -> Row:
    """The elements and their mask turn round together, so none has to be moved up."""
    tape, bound, subset = row._tape, row._bound, row._subset
    spans = [Span(0, bound, bound - 1, -1)]
    node = rearranged(Row(tape, row._node, name_of(row), extent=bound), spans, bound)._node
    if subset and subset.start is not None:
        start = difference(ir.length(bound), op("add", subset.start, subset.count))
        turned = Subset.run(tape, bound, subset.count, start)
    else:
        turned = Subset(tape, bound, rearranged(mask_of(row), spans, bound)._node)
        turned.count = count_node(row)
    return Row(tape, node, name_of(row), extent=turned)


def with_slice(row: Row, cut: Cut, part: Row) -> Node:
    """The node of `row`, with `part` in place of a slice that is as long."""
    tape = row._tape
    if cut.step == 1 and cut.size is count_node(row) and extent_of(part) == extent_of(row):
        return part._node
    is_packed = not row._subset or row._subset.start is ZERO
    if cut.step == 1 and is_packed and part._subset == Subset.run(tape, row._bound, cut.size, cut.start):
        return part._subset.filled(part._node, row._node)

    positions, end = column_numbers(row)._node, position_in_row(cut, _plus(cut.size, -1))
    low, high = (cut.start, end) if cut.step > 0 else (end, cut.start)
    inside = op("bitwise_and", op("less_equal", low, positions), op("less_equal", positions, high))
    offset = steps = difference(positions, cut.start) if cut.step > 0 else difference(cut.start, positions)
    if abs(cut.step) > 1:
        steps = op("floor_divide", offset, abs(cut.step))
        inside = op("bitwise_and", inside, op("equal", op("multiply", steps, abs(cut.step)), offset))

    value = packed_node(part, part._bound)
    if cut.span and abs(cut.step) == 1:
        count, source = cut.span.stop, cut.span.source
        lowest = source if cut.step > 0 else source + 1 - count
        back = Span(lowest, lowest + count, 0 if cut.step > 0 else count - 1, cut.step)
        moved = column_map([back], tape.assumptions)
        return build.where(inside, tape.rearranged(value, count, moved), row._node) if moved else row._node
    if tape.assumptions.is_less(part._bound, 1):
        return row._node
    return build.where(inside, tape.read_at(value, steps), row._node)
