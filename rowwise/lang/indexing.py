"""Reading other columns: indices, slices, and the functions that rearrange a row."""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .. import ir
from ..ir import Level, Node
from ..ir.columns import Span, column_map
from ..ir.dtypes import FLOATS
from ..ir.extent import PRIMARY, Extent
from ..ir.stores import last_store
from . import build, ranges
from .build import op
from .dimensions import rank_of
from .folding import column_numbers
from .operands import (
    as_row,
    check_axis,
    check_cast,
    converted,
    count_node,
    dtype_name,
    extent_of,
    make,
    name_of,
    node_as,
    packed_node,
    position_node,
    refuse_out,
    tape_of,
    traced,
    type_of,
)
from .promotion import is_integer, promote
from .real_arrays import current
from .selections import mask_of, require_one_length, selected
from .slices import rearranged
from .subsets import ZERO, Subset
from .tape import Tape, fault, untraceable
from .values import Row, Traced, overload
from .views import View


@overload("getitem")
def _getitem(value: Traced, key: Any) -> Any:
    if not isinstance(value, Row) and any(part is None for part in (key if isinstance(key, tuple) else (key,))):
        return as_row(value._tape, value)
    if (part := only_part(value, key)) is None:
        return value
    assert isinstance(value, Row)
    if isinstance(part, slice):
        return View(value, part)
    if not tape_of(part) and not value._subset and np.ndim(part) == 1 and np.asarray(part).dtype == bool:
        require_one_length(as_row(value._tape, part), value, IndexError, "a mask does not match the row's length")
        part = np.flatnonzero(part)
    elif (mask := as_mask(value, part)) is not None:
        return selected(value, mask)
    return take(value, part)


def only_part(value: Traced, key: Any) -> Any:
    """What a key has for the one dimension. None if it takes everything, as `...` does."""
    parts = [current(value._tape, each) for each in (key if isinstance(key, tuple) else (key,)) if each is not Ellipsis]
    if len(parts) > value.ndim or any(part is None for part in parts):
        shape = "a row has one dimension" if value.ndim else "this is one number for each row"
        raise untraceable(f"too many indices: {shape}. To work on another axis, pass axis= to the call")
    return parts[0] if parts else None


def as_mask(row: Row, part: Any) -> Row | None:
    if type(part) is int or name_of(mask := traced(row._tape, part)) != "bool":
        return None
    if not isinstance(mask, Row):
        raise untraceable("one bool as an index would add a dimension: convert it with .astype(int)")
    return mask


def index_of(row: Row, given: Any) -> Traced:
    index = traced(row._tape, np.zeros(0, int) if isinstance(given, list | tuple) and not given else given)
    if name_of(index) == "bool":
        index = converted(index, "int64")  # As `np.take` reads it.
    if not is_integer(name_of(index)):
        raise fault(IndexError, f"an index must be an integer, not {name_of(index)}: convert it with .astype")
    if index._node.level == Level.STATE:
        raise untraceable("a monoid's running state cannot be an index: index the row with the finished result")
    return index


def take(row: Row, index: Any, mode: str = "raise", staged: bool = False) -> Any:
    """`row` at a static, per-row or per-element index. With `staged`, `row` is a cache, and is read from its strip."""
    tape, node, index = row._tape, row._node, index_of(row, index)
    if isinstance(index, Row) and _names_own_columns(index, row):
        return make(tape, node, name_of(row), extent_of(index))
    column, inside = positions_of(row, index, mode, is_shown=True)
    if row._subset and row._subset.start is None and column.level == Level.ELEMENT:
        node = packed_node(row, row._bound)
    elif row._subset:
        column = row._subset.column_of(column)
    value = ir.Gather(node, column) if staged and isinstance(node, ir.Buffer) else _read(tape, node, column)
    # The GPU does not wait to raise, so the value itself must show the fault.
    value = build.where(inside, value, np.nan if value.dtype in FLOATS else 0)
    return make(tape, value, name_of(row), extent_of(index))


def _names_own_columns(index: Row, row: Row) -> bool:
    """Whether each index lies at the element that it names, as those of `rw.index` and `np.nonzero` do."""
    is_within = not row._subset or bool(index._subset and index._subset.is_within(row._subset))
    return index._bound == row._bound and is_within and index._node is column_numbers(row)._node


def _read(tape: Tape, node: Node, column: Node) -> Node:
    """An unrolled loop reads what it has stored at static columns, and would otherwise grow with their square."""
    while isinstance(column, ir.Constant) and (last := last_store(node)) and isinstance(last[1].column, ir.Constant):
        before, store = last
        if store.column is column and store.predicate is build.TRUE:
            return store.value
        if store.column is column:
            return build.where(store.predicate, store.value, _read(tape, before, column))
        node = before
    return tape.read_at(node, column)


def positions_of(row: Row, index: Traced, mode: str = "raise", is_shown: bool = False) -> tuple[Node, Node]:
    """The positions that an index names, and whether the row has each. One that it lacks is an `IndexError`."""
    tape, wanted, size = row._tape, position_node(index), count_node(row)
    if mode == "raise":
        position, inside = _resolve(row, wanted, index._bound if isinstance(index, Row) else None)
    elif mode in ("clip", "wrap"):
        position = build.clamp(wanted, 0, op("subtract", size, 1)) if mode == "clip" else op("remainder", wanted, size)
        inside = ir.constant(size.value > 0, "bool") if isinstance(size, ir.Constant) else op("less", 0, size)
    else:
        raise fault(ValueError, f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    outside = make(tape, op("invert", inside), "bool", extent_of(index))
    if outside._node is build.TRUE and not isinstance(index, Row):
        raise fault(IndexError, f"the index is out of bounds for a row of {len(row)} elements")
    advice = "In a body, both arms of np.where are evaluated, so guard an index with np.take's mode='clip'"
    message = f"an index or class label is out of bounds for its row. {advice}"
    tape.check(outside.any()._node, IndexError, message, is_shown=is_shown)
    return position, inside


def _resolve(row: Row, wanted: Node, columns: Extent | None) -> tuple[Node, Node]:
    tape, size = row._tape, count_node(row)
    if isinstance(wanted, ir.Constant):
        if not row._subset and (row._extent != PRIMARY or tape.assumptions.is_tied):
            inside = tape.assumptions.is_less(max(wanted.value, -wanted.value - 1), row._extent)
            fixed = (row._extent + wanted.value if wanted.value < 0 else wanted.value) if inside else 0
            return ir.length(fixed), ir.constant(inside, "bool")
        if wanted.value >= 0:
            return wanted, op("less", wanted, size)
        position = op("add", size, wanted)
    elif not ranges.is_at_most(tape, ZERO, wanted, columns=columns):
        position = build.where(op("less", wanted, 0), op("add", wanted, size), wanted)
    elif ranges.is_at_most(tape, wanted, size, by=1, columns=columns):
        return wanted, build.TRUE
    else:
        position = wanted
    return position, op("less", build.cast(position, "uint64"), build.cast(size, "uint64"))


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
    if a._subset or isinstance(shift, Traced):
        return take(a, column_numbers(a) - (shift if isinstance(shift, Traced) else np.sum(shift)), "wrap")
    size, assumptions = a._extent, a._tape.assumptions
    cut = sum(map(operator.index, np.ravel(shift)))
    if assumptions.is_less(size, abs(cut)):
        cut %= max(len(a), 1)
    wrapped = size + cut if cut < 0 else cut
    return rearranged(a, [Span(0, wrapped, size - wrapped, 1), Span(wrapped, size, 0, 1)], size)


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
    if any(map(rank_of, arrays)):
        raise fault(ValueError, "all input arrays must have the same shape")
    return _hstack(arrays, dtype=dtype)


@overload(np.hstack)
def _hstack(tup: Sequence[Any], *, dtype: Any = None) -> Row:
    tape = tape_of(*tup)
    assert tape is not None
    parts = [as_row(tape, part) for part in tup]
    name = promote(*map(type_of, parts)).dtype if dtype is None else dtype_name(dtype)
    for part in parts:
        check_cast(name_of(part), name, ": convert the parts with .astype")
    if any(part._subset for part in parts):
        # The masks are joined as the elements are, so nothing has to be moved up.
        subset = Subset(tape, (mask := _hstack([*map(mask_of, parts)]))._extent, mask._node)
        subset.count = reduce(partial(op, "add"), map(count_node, parts))
        spread = [Row(tape, part._node, *part._type, extent=part._bound) for part in parts]
        return Row(tape, _hstack(spread, dtype=dtype)._node, name, extent=subset)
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
