"""Selections: rows whose length depends on the data, as that of `x[x > 0]` does. `subsets.py` says how one is held.

Elementwise operations and reductions take them as they are. Reading `_extent` of one is refused, so any other operation
must ask here for a row of a fixed length, and say what its result's length is:

    with_subset(np.cumsum(padded(row, 0)), row)                 # The result lies where the elements do.
    first(np.sort(padded(row, np.nan)), count_of(row))          # It lies at the front.
    first(any_causal_filter(compacted(row)), count_of(row))     # Neighbours matter.

Every function here takes a row of a fixed length too, and then costs nothing.
"""

from typing import Any

from .. import ir
from ..ir import Node
from ..ir.extent import Extent
from . import build
from .build import op
from .operands import adopt, count_node, extent_of, name_of, node_as, packed_node
from .promotion import promote
from .sharing import may_share
from .subsets import Subset
from .tape import fault
from .values import Row, Traced


def is_selection(value: Any) -> bool:
    return isinstance(value, Row) and value._subset is not None


def count_of(row: Row) -> Traced:
    """Its length, as a per-row int64."""
    return Traced(row._tape, count_node(row), "int64")


def mask_of(row: Row) -> Row:
    """Which columns of `padded(row, ...)` are elements."""
    return Row(row._tape, row._subset.mask if row._subset else build.TRUE, "bool", extent=row._bound)


def padded(row: Row, fill: Any) -> Row:
    """A row of a fixed length: the elements where they lie, in order, and the number `fill` between them."""
    node = row._node
    if row._subset:
        node = row._subset.filled(node, node_as(adopt(row._tape, fill), name_of(row)))
    return Row(row._tape, node, *row._type, extent=row._bound)


def with_subset(row: Row, model: Row) -> Row:
    """The inverse of `padded`: those columns of `row` at which `model` has its elements."""
    assert row._tape.assumptions.are_equal(row._extent, model._bound)
    return Row(row._tape, row._node, *row._type, extent=extent_of(model))


def compacted(row: Any, fill: Any = None) -> Row:
    """A row of a fixed length that begins with the elements. After them comes `fill`, or anything if that is None."""
    packed = Row(row._tape, packed_node(row, row._bound), row._type.dtype, row._type.weak, row._bound)
    return packed if fill is None or not row._subset else padded(first(packed, count_of(row)), fill)


def first(row: Row, count: Traced) -> Row:
    """The inverse of `compacted`. `count` is a per-row int64, from 0 to the fixed length of `row`."""
    return Row(row._tape, row._node, *row._type, extent=leading(row, count._node))


def leading(row: Row, count: Node) -> Extent | Subset:
    return row._extent if count is ir.length(row._extent) else Subset.run(row._tape, row._extent, count)


def merged(condition: Traced, chosen: Row, other: Row) -> Row:
    """`chosen if condition else other`, for a per-row bool and two rows of any lengths. They promote."""
    tape, (dtype, weak) = condition._tape, promote(chosen._type, other._type)
    one, two = chosen._subset, other._subset
    if extent_of(chosen) == extent_of(other):
        nodes, extent = [chosen._node, other._node], extent_of(chosen)
    elif chosen._bound == other._bound and any(each and each.start is None for each in (one, two)):
        mask = build.where(condition._node, mask_of(chosen)._node, mask_of(other)._node)
        nodes, extent = [chosen._node, other._node], Subset(tape, chosen._bound, mask)
    elif not one and not two and tape.assumptions.are_equal(chosen._extent, other._extent):
        nodes, extent = [chosen._node, other._node], chosen._extent
    else:
        bound = tape.assumptions.most(chosen._bound, other._bound)
        count = build.where(condition._node, count_node(chosen), count_node(other))
        nodes, extent = [packed_node(chosen, bound), packed_node(other, bound)], Subset.run(tape, bound, count)
    arms = (build.convert(node, name_of(row), dtype) for node, row in zip(nodes, (chosen, other), strict=True))
    result = Row(tape, build.where(condition._node, *arms), dtype, weak, extent)
    may_share(result, chosen)
    may_share(result, other)
    return result


def refuse_empty(row: Row, message: str) -> None:
    """A `ValueError` for a row with no elements."""
    if row._subset:
        row._tape.check(op("equal", row._subset.count, 0), ValueError, message)
    else:
        row._tape.refuse_empty(row._extent, message)


def require_one_length(one: Row, other: Row, error: type[Exception], message: str) -> None:
    if not one._subset and not other._subset:
        if not one._tape.assumptions.are_equal(one._extent, other._extent):
            raise fault(error, f"{message}: {len(one)} elements against {len(other)}")
    elif (count := count_node(one)) is not count_node(other):
        one._tape.check(op("not_equal", count, count_node(other)), error, message)


def selected(row: Row, mask: Row) -> Row:
    """`row[mask]`."""
    require_one_length(mask, row, IndexError, "a mask does not match the length of the row that it indexes")
    if extent_of(mask) != extent_of(row) and (row._subset or mask._subset):
        mask = Row(row._tape, moved_to(mask, row), "bool", extent=extent_of(row))
    if mask._node is build.TRUE:
        return row.copy()
    return Row(row._tape, row._node, *row._type, extent=Subset(row._tape, row._bound, padded(mask, False)._node))


def moved_to(row: Row, model: Row) -> Node:
    """The node of `row`, with its elements where those of `model` lie. The two are equally long."""
    if extent_of(row) == extent_of(model) or not (row._subset or model._subset):
        return row._node
    if model._subset:
        return model._subset.spread(packed_node(row, row._bound), row._bound)
    return packed_node(row, model._extent)
