"""The sums of softmax and its relatives: a row's maximum, and then sums of `exp(z - maximum)`.

Only those built-ins fold with the monoid "shift", which says that any other number would serve. So nothing here touches
a formula of the user's own.
"""

from typing import NamedTuple

from ... import ir
from ...ir import Node
from ...ir.dtypes import NARROW_FLOATS
from ...ir.program import Program

# The monoid whose state is a maximum, the sum of terms that are shifted by it, and perhaps that sum less a term of 1.
SHIFTED_SUMS = "shifted sums"


class Terms(NamedTuple):
    """`exp(z - shift)`."""

    top: ir.Fold
    is_guarded: bool  # The shift is 0 where the maximum is not finite.


def has_narrow_results(program: Program) -> bool:
    """Whether each is rounded to 16 bits or fewer, and so has no use for the last bits of a term."""
    return all(output.dtype in NARROW_FLOATS for output in program.outputs)


def rough_exps(program: Program) -> frozenset[Node]:
    return frozenset(filter(_terms, ir.walk(program.roots)) if has_narrow_results(program) else ())


def in_one_pass(program: Program) -> Program:
    """With each maximum and its sums as one fold, which `rw::shifted_sums` takes a block of elements at a time."""
    sums: dict[ir.Fold, dict[ir.Fold, tuple[int, Terms]]] = {}
    for node in ir.walk(program.roots):
        if isinstance(node, ir.Fold) and node.monoid.name == "sum":
            lesser = _lesser(node.contribution)
            if (terms := _terms(lesser or node.contribution)) and terms.top.extent == node.extent:
                sums.setdefault(terms.top, {})[node] = 2 if lesser else 1, terms
    if not sums:
        return program

    done: dict[Node, Node] = {}
    for top, own in sums.items():  # An earlier one's results may go into a later one's row.
        (row,) = ir.rewrite([top.contribution], done=done)
        fold = _shifted_sums(row, top, 1 + max(field for field, _ in own.values()))
        done[ir.Field(top, 0)] = ir.Field(fold, 0)
        for total, (field, terms) in own.items():
            value = ir.Field(fold, field)
            unguarded = ir.apply("where", _is_finite(ir.Field(fold, 0)), value, ir.constant(float("nan"), value.dtype))
            done[ir.Field(total, 0)] = value if terms.is_guarded else unguarded
    return program.with_roots(ir.rewrite(program.roots, done=done))


def _terms(node: Node) -> Terms | None:
    match node:
        case ir.Apply("exp", [ir.Apply("subtract", [row, shift])]):
            top = shift.args[1] if ir.op_of(shift) == "where" else shift
            if not isinstance(top, ir.Field) or top.number or top.fold.monoid.name not in ("shift", SHIFTED_SUMS):
                return None
            guarded = ir.apply("where", _is_finite(top), top, ir.constant(0, top.dtype))
            return (
                Terms(top.fold, shift is guarded) if row is top.fold.contribution and shift in (top, guarded) else None
            )
    return None


def _lesser(node: Node) -> Node | None:
    """The terms, if the node is those of them that are below 1."""
    match node:
        case ir.Apply("where", [ir.Apply("less", [terms, ir.Constant(1)]), same, ir.Constant(0)]) if same is terms:
            return terms
    return None


def _is_finite(value: Node) -> Node:
    return ir.apply("less", ir.apply("absolute", value), ir.constant(float("inf"), value.dtype))


def _shifted_sums(row: Node, top: ir.Fold, field_count: int) -> ir.Fold:
    dtype = row.dtype
    lowest, zero, one = (ir.constant(number, dtype) for number in (float("-inf"), 0, 1))
    left, right = ([kind(number, dtype) for number in range(field_count)] for kind in (ir.State, ir.Other))
    leads = ir.apply("less_equal", right[0], left[0])
    high = [ir.apply("where", leads, *pair) for pair in zip(left, right, strict=True)]
    low = [ir.apply("where", leads, *pair) for pair in zip(right, left, strict=True)]
    # Equal infinities would give NaN.
    gap = ir.apply("where", ir.apply("equal", left[0], right[0]), zero, ir.apply("subtract", low[0], high[0]))
    rescaled = ir.apply("multiply", low[1], ir.apply("exp", gap))
    join = (ir.apply("maximum", left[0], right[0]), *(ir.apply("add", each, rescaled) for each in high[1:]))

    alone = [row, ir.apply("where", _is_finite(row), one, ir.apply("exp", row)), zero]
    updates = ir.rewrite(join, done=dict(zip(right, alone, strict=False)))
    return ir.Fold(ir.Monoid(SHIFTED_SUMS, (lowest, zero, zero)[:field_count], join), top.extent, row, tuple(updates))
