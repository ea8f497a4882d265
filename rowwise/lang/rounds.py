"""Loops written with functions, for our own bodies. They stay loops, so the trace does not grow with their count.

    (total,) = repeat(count_of(x), lambda i, total: [0.5 * total + x[i]], [0.0])

A carried value is a number, a per-row value or a row of a fixed length. The dtypes that it holds are promoted.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from .. import ir
from ..ir import Node
from ..ir.dtypes import COMPUTE_DTYPE_OF
from ..ir.extent import Extent
from ..ir.program import Check
from . import build
from .build import op
from .operands import SCALAR, Value, adopt, make, node_as, type_of
from .promotion import Type, promote_pair
from .tape import Tape, untraceable
from .values import Row, Traced


def repeat(count: Any, body: Callable[..., Sequence[Any]], initial: Sequence[Any]) -> list[Traced]:
    """`for i in range(count): carried = body(i, *carried)`."""
    return repeat_while(count._tape, lambda i, *_: i < count, body, initial)


def repeat_while(
    tape: Tape, condition: Callable[..., Any], body: Callable[..., Sequence[Any]], initial: Sequence[Any]
) -> list[Traced]:
    """`while condition(i, *carried): carried = body(i, *carried)`, where `i` counts the rounds."""
    label, first = next(tape.labels), [adopt(tape, value) for value in initial]
    types, count = [type_of(value) for value in first], Traced(tape, ir.Round(label), "int64", weak=True)
    extents = [value._extent if isinstance(value, Row) else None for value in first]

    def values(nodes: Sequence[Node]) -> list[Traced]:
        parts = zip(nodes, types, extents, strict=False)
        return [make(tape, node, each.dtype, SCALAR if size is None else size, each.weak) for node, each, size in parts]

    while True:
        nodes = [_carried(label, number, *each) for number, each in enumerate(zip(types, extents, strict=True))]
        with _own_checks(tape) as in_test:
            goes_on = node_as(adopt(tape, condition(count, *values(nodes))), "bool")
        with _own_checks(tape) as in_body:
            updated = [adopt(tape, value) for value in body(count, *values(nodes))]
        known, types = types, [promote_pair(each, type_of(value)) for each, value in zip(types, updated, strict=True)]
        if types == known:
            break
    if not all(map(lambda value, extent: _fits(tape, value, extent), updated, extents)):
        raise untraceable("a value that a loop carries must keep its length from round to round")

    # A fault ends the loop for its row, and is raised afterwards.
    faults = [ir.Carried(label, number, "bool") for number in range(len(first), len(first) + len(in_body))]
    parts = [goes_on, tape.predicate, *(op("invert", node) for node in (*in_test, *faults))]
    starts, updates = ([node_as(v, each.dtype) for v, each in zip(vs, types, strict=True)] for vs in (first, updated))
    loop = ir.Loop(
        label,
        (*starts, *[build.FALSE] * len(faults), *[ir.constant(0, "int64")] * bool(in_test)),
        reduce(lambda a, b: op("bitwise_and", a, b), parts),
        (*updates, *in_body, *[op("add", count._node, 1)] * bool(in_test)),
        (*extents, *[None] * (len(faults) + bool(in_test))),
    )
    ends = [(ir.Final if extent is None else ir.Produced)(loop, number) for number, extent in enumerate(loop.extents)]
    for failed, check in zip(ends[len(first) :], in_body.values(), strict=False):
        tape.checks[failed] = check._replace(failed=failed, is_shown=False)
    if in_test:  # Its checks are made again, on the values at which the loop ended.
        condition(Traced(tape, ends[-1], "int64", weak=True), *values(ends))
    return values(ends)


def _carried(label: int, number: int, kind: Type, extent: Extent | None) -> Node:
    dtype = COMPUTE_DTYPE_OF[kind.dtype]
    return ir.Carried(label, number, dtype) if extent is None else ir.CarriedRow(label, number, dtype, extent)


def _fits(tape: Tape, value: Value, extent: Extent | None) -> bool:
    return not isinstance(value, Row) or (extent is not None and tape.assumptions.are_equal(value._extent, extent))


@contextmanager
def _own_checks(tape: Tape) -> Iterator[dict[Node, Check]]:
    around, tape.checks = tape.checks, {}
    try:
        yield tape.checks
    finally:
        tape.checks = around
