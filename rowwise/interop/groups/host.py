"""Groups of NumPy arrays."""

from typing import Any

import numpy as np

from ...calls.arguments import Argument
from ...calls.call import Action, Call
from ...calls.grouped import GroupedCall, trace_groups
from ...calls.targets import target_named
from ...cpu import engine
from ...ir.program import Role
from ...target import Target
from .results import finished

# A group's elements lie all over a long row, so reading them in place costs a cache line for each. Dealing them into
# order first takes half as long. But it copies them, so it is only for a single long row, of few bytes a column.
SHORTEST_DEALT, MOST_DEALT_BYTES = 2**16, 32


def run(call: Call) -> Any:
    grouped, target = trace_groups(call, Argument.as_numpy), target_named(call.options.target)
    if call.action is not Action.RUN:
        request = grouped.request(grouped.groups.dealt)
        return target.explain_ragged(request) if call.action is Action.EXPLAIN else target.compile_ragged(request)
    if _is_worth_dealing(grouped):
        return finished(call, grouped, _run_dealt(grouped, target))
    return finished(call, grouped, target.run_ragged(grouped.request(grouped.groups.runs)))


def _is_worth_dealing(grouped: GroupedCall) -> bool:
    primary, size, programs = grouped.arrays[0], grouped.groups.size, grouped.programs
    pairs = zip(grouped.inputs, grouped.arrays, strict=True)
    moved = [array for each, array in pairs if each.role is Role.ELEMENT]
    if grouped.groups.dealer is None or size < SHORTEST_DEALT or primary.size != size:
        return False
    copied = sum(array.itemsize for array in moved) + 8 * programs.shapes.count(None)
    return copied <= MOST_DEALT_BYTES and all(array.flags.aligned for array in moved)


def _run_dealt(grouped: GroupedCall, target: Target) -> list[np.ndarray]:
    dealer, size, programs = grouped.groups.dealer, grouped.groups.size, grouped.programs
    assert dealer

    def moved(array: np.ndarray, move: Any) -> np.ndarray:
        result = engine.new_array(array.shape, (array.itemsize,) * array.ndim, array.dtype)
        move(array.reshape(-1), result.reshape(-1))
        return result

    pairs = zip(grouped.inputs, grouped.arrays, strict=True)
    dealt = [moved(a, dealer.deal_out) if each.role is Role.ELEMENT and a.size == size else a for each, a in pairs]
    results = target.run_ragged(grouped.request(grouped.groups.dealt)._replace(arrays=dealt))
    del dealt
    return [
        moved(each, dealer.collect) if own is None else each for each, own in zip(results, programs.shapes, strict=True)
    ]
