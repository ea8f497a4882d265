"""From the gradients of a producer's rows to those of its operands."""

from collections.abc import Iterator, Mapping
from typing import assert_never

from .. import ir
from ..ir import Node
from ..ir.extent import Assumptions
from ..ir.reindex import read_at
from .derivatives import Term, where
from .scan_gradients import through_scan
from .unrolling import MOST_NODES


def through_producer(
    node: ir.Producer, gradients: Mapping[int, Term], index: Term, assumptions: Assumptions
) -> Iterator[tuple[Node, Term]]:
    match node:
        case ir.Sort(keys, extent):
            origins = ir.cast(ir.Produced(node, 1), "int64")
            yield keys, Term(ir.Produced(ir.Scatter(gradients[0].node, origins, extent, extent, "last"), 0))
        case ir.Scatter(values, columns, extent, size, combine):
            arrived = Term(ir.apply("less", ir.cast(columns, "uint64"), ir.cast(ir.length(size), "uint64")))
            target = where(arrived, Term(columns), 0).node
            if combine == "last":
                winners = ir.Produced(ir.Scatter(index.node, columns, extent, size, "last"), 0)
                arrived = arrived.op("bitwise_and", index.equals(Term(ir.Gather(winners, target))))
            yield values, where(arrived, Term(read_at(gradients[0].node, target, assumptions)), 0)
        case ir.Scan():
            yield from through_scan(node, gradients, index, assumptions)
        case ir.Loop():
            raise NotImplementedError(
                "a gradient goes through a loop by unrolling it, but this body has one whose rounds depend on data, "
                f"or take over {MOST_NODES:,} operations. Give it a fixed limit, as in `for _ in range(50)` with a "
                "`break`, or use rw.linear_recurrence or Row.scan"
            )
        case _:
            assert_never(node)
