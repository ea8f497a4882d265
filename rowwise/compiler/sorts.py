"""Telling each sort what is read of it, so that a target can select a few ranks instead."""

from collections import defaultdict
from itertools import count

from .. import ir
from ..ir import Level, Node
from ..ir.loops import Labels

_MOST_RANKS = 8  # Each pair takes a pass over the row, so for more it is as quick to sort.
_MOST_HINTED = 16  # Each hint takes a walk of the program.


def with_sorts_hinted(roots: list[Node]) -> list[Node]:
    for number in count():
        readers = _readers(roots)
        sorts = [node for node in readers if isinstance(node, ir.Sort) and node.wanted == "all"]
        if not sorts:
            break
        if number < _MOST_HINTED:
            roots = ir.rewrite(roots, done={sorts[0]: _hinted(sorts[0], readers)})
        else:
            roots = ir.rewrite(roots, lambda n: _whole(n) if isinstance(n, ir.Sort) and n.wanted == "all" else n)
    return roots


def _readers(roots: list[Node]) -> dict[Node, list[Node | None]]:
    """None stands for an output."""
    readers: defaultdict[Node, list[Node | None]] = defaultdict(list, {root: [None] for root in roots})
    for node in ir.walk(roots):
        for arg in node.args:
            readers[arg].append(node)
    return dict(readers)


def _whole(node: ir.Sort) -> Node:
    return ir.with_fields(node, wanted="columns", ranks=(ir.length(node.extent),))


def _hinted(node: ir.Sort, readers: dict[Node, list[Node | None]]) -> Node:
    of_values, of_columns = (readers.get(ir.Produced(node, number), []) for number in (0, 1))
    stops = {_stop_of(each) for each in of_values + of_columns}
    if None not in stops and (of_columns or any(isinstance(each, ir.Remap) for each in of_values)):
        return ir.with_fields(node, wanted="columns", ranks=(ir.constant(max(stops), "int64"),))  # type: ignore[type-var,arg-type]
    if of_columns:
        return _whole(node)
    ranks, labels = [each.column for each in of_values if isinstance(each, ir.Gather)], Labels()
    are_early = all(rank.level <= Level.ROW and labels[rank] <= labels[node] for rank in ranks)
    if len(ranks) == len(of_values) <= _MOST_RANKS and are_early and node not in ir.walk(ranks):
        return ir.with_fields(node, wanted="ranks", ranks=tuple(ranks))
    return ir.with_fields(node, wanted="values")


def _stop_of(reader: Node | None) -> int | None:
    """How many of a row's first columns it may read, if that is a constant."""
    match reader:
        case ir.Gather(_, ir.Constant(column)):
            return int(max(column, 0)) + 1
        case ir.Remap(_, spans):
            ends = [
                end for each in spans for end in (each.source, each.source + (each.stop - each.start - 1) * each.step)
            ]
            fixed = [end for end in ends if isinstance(end, int)]
            return max(fixed, default=0) + 1 if fixed == ends else None
    return None
