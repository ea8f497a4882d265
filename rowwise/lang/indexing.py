"""Reading other columns: indices, slices, and the functions that rearrange a row."""

import operator
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .. import ir
from ..ir import Level, Node
from ..ir.columns import Span, column_map, shift_of
from ..ir.dtypes import FLOATS
from ..ir.extent import PRIMARY, Assumptions, Extent
from ..ir.program import LONG_ROW
from . import build
from .build import op
from .folding import column_numbers
from .operands import (
    as_row,
    check_axis,
    check_cast,
    converted,
    dtype_name,
    extent_of,
    make,
    name_of,
    node_as,
    refuse_out,
    tape_of,
    traced,
    type_of,
)
from .promotion import is_integer, limits, promote
from .selections import selected
from .tape import Tape, fault, untraceable
from .values import Row, Traced, overload


@overload("getitem")
def _getitem(value: Traced, key: Any) -> Any:
    parts = [part for part in (key if isinstance(key, tuple) else (key,)) if part is not Ellipsis]
    if not parts:
        return value
    if len(parts) > 1 or (parts[0] is None) == isinstance(value, Row):
        shape = "a row has one dimension" if isinstance(value, Row) else "this is one number for each row"
        raise untraceable(f"too many indices: {shape}. To work on another axis, pass axis= to the call")
    if not isinstance(value, Row):
        return as_row(value._tape, value)
    (part,) = parts
    if isinstance(part, slice):
        return _view(value, part)
    if isinstance(part, np.ndarray | list) and not tape_of(part) and np.asarray(part).dtype == bool:
        if np.shape(part) != value.shape:
            raise fault(IndexError, f"a mask of shape {np.shape(part)} does not match a row of {len(value)}")
        part = np.flatnonzero(part)
    elif tape_of(part) and name_of(part := traced(value._tape, part)) == "bool":
        if not isinstance(part, Row):
            raise untraceable("one bool as an index would add a dimension: convert it with .astype(int)")
        return selected(value, part)
    return take(value, part)


def _view(row: Row, key: slice) -> Row:
    span = _span_of(key, row._extent, row._tape.assumptions)
    view = _rearranged(row, [span], span.stop)
    row._sharers[:] = [each for each in row._sharers if each() is not None] or [weakref.ref(row)]
    row._sharers.append(weakref.ref(view))
    view._sharers = row._sharers
    return view


def _span_of(key: slice, size: Extent, assumptions: Assumptions) -> Span[Extent]:
    """Python's rules for a slice, on a row whose size may be an expression."""
    step = key.indices(0)[2]
    size = assumptions.fixed(size) if abs(step) >= LONG_ROW else assumptions.simplified(size)
    lowest, highest = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: Any, default: Extent) -> Extent:
        if given is None:
            return default
        column = operator.index(given)
        return assumptions.most(size + column, lowest) if column < 0 else assumptions.least(column, highest)

    first, last = (lowest, highest) if step > 0 else (highest, lowest)
    start, stop = bound(key.start, first), bound(key.stop, last)
    distance = assumptions.most(stop - start if step > 0 else start - stop, 0)
    return Span(0, (distance + abs(step) - 1) // abs(step), start, step)


def _rearranged(row: Row, spans: Iterable[Span[Extent]], extent: Extent) -> Row:
    tape, columns = row._tape, column_map(spans, row._tape.assumptions)
    unmoved = extent == row._extent and shift_of(columns, extent) == 0
    node = row._node if unmoved else tape.rearranged(row._node, row._extent, columns)
    return Row(tape, node, name_of(row), extent=extent)


def take(row: Row, index: Any, mode: str = "raise", staged: bool = False) -> Any:
    """`row` at a static, per-row or per-element index. With `staged`, `row` is a cache, and is read from its strip."""
    tape = row._tape
    index = traced(tape, index)
    if name_of(index) == "bool":
        index = converted(index, "int64")  # As `np.take` reads it.
    if not is_integer(name_of(index)):
        raise fault(IndexError, f"an index must be an integer, not {name_of(index)}: convert it with .astype")
    if index._node.level == Level.STATE:
        raise untraceable("a monoid's running state cannot be an index: index the row with the finished result")
    if isinstance(index, Row) and index._bound == row._extent and index._node is column_numbers(row)._node:
        return make(tape, row._node, name_of(row), extent_of(index))

    wanted = op("minimum", index._node, limits("int64")[1]) if name_of(index) == "uint64" else index._node
    column, inside = _resolve(build.cast(wanted, "int64"), row._extent, mode, tape.assumptions)
    outside = make(tape, op("invert", inside), "bool", extent_of(index))
    if outside._node is build.TRUE and not isinstance(index, Row):
        raise fault(IndexError, f"the index is out of bounds for a row of {len(row)} elements")
    advice = "In a body, both arms of np.where are evaluated, so guard an index with np.take's mode='clip'"
    message = f"an index or class label is out of bounds for its row. {advice}"
    tape.check(outside.any()._node, IndexError, message, is_shown=True)
    node = row._node
    value = ir.Gather(node, column) if staged and isinstance(node, ir.Buffer) else tape.read_at(node, column)
    # The GPU does not wait to raise, so the value itself must show the fault.
    value = build.where(inside, value, np.nan if value.dtype in FLOATS else 0)
    return make(tape, value, name_of(row), extent_of(index))


def _resolve(wanted: Node, extent: Extent, mode: str, assumptions: Assumptions) -> tuple[Node, Node]:
    """The column that an index names, and whether the row has it."""
    size = ir.length(extent)
    if mode == "raise":
        if isinstance(wanted, ir.Constant) and extent != PRIMARY:
            inside = assumptions.is_less(max(wanted.value, -wanted.value - 1), extent)
            fixed = (extent + wanted.value if wanted.value < 0 else wanted.value) if inside else 0
            return ir.length(fixed), ir.constant(inside, "bool")
        if isinstance(wanted, ir.Constant) and wanted.value >= 0:
            return wanted, op("less", wanted, size)
        column = build.where(op("less", wanted, 0), op("add", wanted, size), wanted)
        return column, op("less", build.cast(column, "uint64"), build.cast(size, "uint64"))
    if mode not in ("clip", "wrap"):
        raise fault(ValueError, f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    column = build.clamp(wanted, 0, op("subtract", size, 1)) if mode == "clip" else op("remainder", wanted, size)
    return column, ir.constant(size.value > 0, "bool") if isinstance(size, ir.Constant) else op("less", 0, size)


@overload(np.take)
def _take(a: Traced, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    check_axis(axis)
    refuse_out(out)
    return take(as_row(a._tape, a), indices, mode)


@overload(np.roll)
def _roll(a: Traced, shift: Any, axis: Any = None) -> Any:
    check_axis(axis)
    if not isinstance(a, Row):
        return a
    if isinstance(shift, Traced):
        return take(a, column_numbers(a) - shift, "wrap")
    size, assumptions = a._extent, a._tape.assumptions
    cut = sum(map(operator.index, np.ravel(shift)))
    if assumptions.is_less(size, abs(cut)):
        cut %= max(len(a), 1)
    wrapped = size + cut if cut < 0 else cut
    return _rearranged(a, [Span(0, wrapped, size - wrapped, 1), Span(wrapped, size, 0, 1)], size)


@overload(np.flip)
def _flip(m: Traced, axis: Any = None) -> Any:
    check_axis(axis)
    return m[::-1] if m.ndim else m


@overload(np.array_split)
def _array_split(ary: Row, indices_or_sections: Any, axis: int = 0) -> list[Row]:
    check_axis(axis)
    if np.ndim(indices_or_sections):
        cuts = list(indices_or_sections)
    elif indices_or_sections <= 0:
        raise fault(ValueError, f"a row cannot be split into {indices_or_sections} parts")
    else:
        size, longer = divmod(len(ary), indices_or_sections)
        cuts = [part * size + min(part, longer) for part in range(1, indices_or_sections)]
    return [ary[start:stop] for start, stop in pairwise([None, *cuts, None])]


@overload(np.split)
def _split(ary: Row, indices_or_sections: Any, axis: int = 0) -> list[Row]:
    if not np.ndim(indices_or_sections) and len(ary) % operator.index(indices_or_sections):
        raise fault(ValueError, f"a row of {len(ary)} does not split into {indices_or_sections} equal parts")
    return _array_split(ary, indices_or_sections, axis)


@overload(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    check_axis(axis)
    if n < 0 or np.ndim(a) == 0:
        raise fault(ValueError, f"np.diff needs a per-element value, and an order that is not negative, not {n}")
    if n > 0 and (prepend is not None or append is not None):
        a = np.hstack([part for part in (prepend, a, append) if part is not None])
    for _ in range(n):
        a = a[1:] != a[:-1] if name_of(a) == "bool" else a[1:] - a[:-1]
    return a


@overload(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Row:
    check_axis(axis)
    refuse_out(out)
    if axis is not None and any(not isinstance(part, list | tuple) and np.ndim(part) == 0 for part in arrays):
        raise fault(ValueError, "zero-dimensional values cannot be concatenated: put one in a list, or use np.hstack")
    return _hstack(arrays, dtype=dtype)


@overload(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Row:
    return _concatenate([arr, values], axis)


@overload(np.stack)
def _stack(arrays: Sequence[Any], axis: Any = 0, *, dtype: Any = None) -> Row:
    check_axis(axis)
    if any(isinstance(part, list | tuple) or np.ndim(part) for part in arrays):
        raise untraceable("only per-row values can be stacked, since a body has no 2-D values: return a tuple of rows")
    return _hstack(arrays, dtype=dtype)


@overload(np.hstack)
def _hstack(tup: Sequence[Any], *, dtype: Any = None) -> Row:
    tape = tape_of(*tup)
    assert tape is not None
    parts = [as_row(tape, part) for part in tup]
    name = promote(*map(type_of, parts)).dtype if dtype is None else dtype_name(dtype)
    for part in parts:
        check_cast(name_of(part), name, ": convert the parts with .astype")
    starts: list[Extent] = [0]
    nodes = []
    for part in (each for each in parts if each._extent != 0):
        value, start = converted(part, name, rounds=dtype is not None), starts[-1]
        starts.append(tape.within_limit(start + part._extent))
        columns = column_map([Span(start, starts[-1], 0, 1)], tape.assumptions)
        nodes.append(tape.rearranged(value._node, part._extent, columns))
    result, *later = _sharing_loads(tape, nodes) or [node_as(0, name)]
    for start, node in zip(starts[1:], later, strict=False):
        result = build.where(op("less", ir.Index(tape.index_dtype), ir.length(start, tape.index_dtype)), result, node)
    return Row(tape, result, name, extent=starts[-1])


def _sharing_loads(tape: Tape, parts: list[Node]) -> list[Node]:
    """Parts that cover different columns, rewritten to read each input through one load.

    Whatever they compute alike is then the same node, so rotating the halves of a costly row computes it once.
    """
    walks = [ir.walk([part], ir.per_element_operands) for part in parts]
    tape.charge(sum(map(len, walks)))
    groups: defaultdict[tuple[ir.InMemory, int], list[ir.Remap]] = defaultdict(list)
    for nodes in walks:
        seen: Counter[Node] = Counter()
        for read in (node for node in nodes if isinstance(node, ir.Remap) and node.columns):
            groups[read.row, seen[read.row]].append(read)
            seen[read.row] += 1
    shared: dict[Node, Node] = {}
    for (row, _), reads in groups.items():
        columns = column_map((span for read in reads for span in read.columns), tape.assumptions)
        tape.charge(len(columns))
        shared |= dict.fromkeys(reads, ir.Remap(row, columns))
    return ir.rewrite(parts, done=shared, below=ir.per_element_operands)
