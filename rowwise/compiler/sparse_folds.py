"""The part of a fold that a sparse row's implicit zeros contribute."""

from collections.abc import Callable, Sequence

from .. import ir
from ..ir import Level, Node
from ..ir.extent import PRIMARY
from .implicit_zeros import AtZeros

FINDING = ("argmax", "argmin", "nanargmax", "nanargmin")  # Of equal values, these take the first.
IDEMPOTENT = ("max", "min", "shift", *FINDING)  # Joining one of their states with itself changes nothing.


def state_of_a_zero(fold: ir.Fold, zeros: AtZeros, load_columns: Callable[[], Node]) -> list[Node]:
    """It is still per element if it differs from zero to zero."""
    given: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(fold.monoid.identity)}
    if fold.monoid.name in FINDING and zeros.exactly([fold.contribution], {})[0].level <= Level.ROW:
        # Only the first zero counts. The columns rise, so those before it are the ones that equal their positions.
        columns = load_columns()
        is_before_gap = ir.apply("equal", columns, ir.Index(columns.dtype))
        given[columns] = total(ir.cast(is_before_gap, columns.dtype))
    return zeros.exactly(fold.updates, given)


def joined_repeatedly(fold: ir.Fold, other: Sequence[Node], count: Node, most: int) -> list[Node]:
    """The fold's state, joined with `count` copies of another. `most` bounds that count."""
    monoid = fold.monoid
    state: list[Node] = [*ir.fields_of(fold)]
    if monoid.name in IDEMPOTENT:
        return _joined_if(count, monoid, state, other)
    if monoid.name in ("sum", "dot", "deviations"):
        multiple = [ir.apply("multiply", each, ir.cast(count, each.dtype)) for each in other]
        return _joined_if(count, monoid, state, multiple)
    for bit in range(most.bit_length()):  # As a power is found by squaring.
        state = _joined_if(ir.apply("bitwise_and", count, ir.constant(1 << bit, "int64")), monoid, state, other)
        other = _joined(monoid, other, other)
    return state


def total(values: Node) -> Node:
    """Over the stored values alone."""
    state, other = ir.State(0, values.dtype), ir.Other(0, values.dtype)
    add = "bitwise_or" if values.dtype == "bool" else "add"
    monoid = ir.Monoid(None, (ir.constant(0, values.dtype),), (ir.apply(add, state, other),))
    return ir.Field(ir.Fold(monoid, PRIMARY, values, (ir.apply(add, state, values),)), 0)


def _joined(monoid: ir.Monoid, left: Sequence[Node], right: Sequence[Node]) -> list[Node]:
    sides: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(left)}
    sides |= {ir.Other(at, each.dtype): each for at, each in enumerate(right)}
    return ir.rewrite(monoid.join, done=sides)


def _joined_if(count: Node, monoid: ir.Monoid, left: Sequence[Node], right: Sequence[Node]) -> list[Node]:
    has_any = ir.apply("not_equal", count, ir.constant(0, "int64"))
    return [ir.apply("where", has_any, *pair) for pair in zip(_joined(monoid, left, right), left, strict=True)]
