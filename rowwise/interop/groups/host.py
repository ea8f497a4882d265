"""Groups of NumPy arrays."""

from functools import partial
from typing import Any

import numpy as np

from ...calls.arguments import Argument
from ...calls.call import Action, Call
from ...calls.grouped import trace_groups
from ...calls.groups import Groups
from ...calls.targets import target_named
from ...cpu import engine
from ...ir.program import Program, Role
from ...target import Target
from ...target.ragged import RaggedRequest
from .repeats import Repeats
from .results import finished

# A group's elements lie all over a long row, so reading them in place costs a cache line for each. Dealing them into
# order first takes half as long. But it copies them, so it is only for a single long row, of few bytes a column.
SHORTEST_DEALT, MOST_DEALT_BYTES = 2**16, 32


def run(call: Call) -> Any:
    repeats = call.traces.group_repeats = call.traces.group_repeats or Repeats(partial(_run, target_named("cpu")))
    # The kernel has asked too, but only now are other libraries' arrays and labels unwrapped.
    if call.action is Action.RUN and (result := repeats.run(call)) is not None:
        return result
    grouped, target = trace_groups(call, Argument.as_numpy), target_named(call.options.target)
    request = grouped.request(grouped.groups.dealt)
    if call.action is not Action.RUN:
        return target.explain_ragged(request) if call.action is Action.EXPLAIN else target.compile_ragged(request)
    if call.options.target != "gpu":
        repeats.remember(call, grouped)
    return _run(target, call, grouped.model, grouped.groups, request)


def _run(target: Target, call: Call, model: Program, groups: Groups, request: RaggedRequest) -> Any:
    """`request` has the caller's arrays, but the groups as they would be once those were dealt."""
    programs, _, arrays, axis = request
    if groups.dealer and _is_worth_dealing(request):
        flat = _run_dealt(target, groups.dealer, request)
    else:
        flat = target.run_ragged(RaggedRequest(programs, groups.runs, arrays, axis))
    return finished(call, model, axis, flat)


def _is_worth_dealing(request: RaggedRequest) -> bool:
    primary = request.arrays[0]
    if primary.size < SHORTEST_DEALT or primary.size != primary.shape[request.axis]:
        return False
    moved = [array for role, array in zip(request.roles, request.arrays, strict=True) if role is Role.ELEMENT]
    copied = sum(array.itemsize for array in moved) + 8 * request.programs.shapes.count(None)
    return copied <= MOST_DEALT_BYTES and all(array.flags.aligned for array in moved)


def _run_dealt(target: Target, dealer: engine.Dealer, request: RaggedRequest) -> list[np.ndarray]:
    def moved(array: np.ndarray, move: Any) -> np.ndarray:
        result = engine.new_array(array.shape, (array.itemsize,) * array.ndim, array.dtype)
        move(array.reshape(-1), result.reshape(-1))
        return result

    size, pairs = request.arrays[0].size, zip(request.roles, request.arrays, strict=True)
    dealt = [moved(a, dealer.deal_out) if role is Role.ELEMENT and a.size == size else a for role, a in pairs]
    results = target.run_ragged(request._replace(arrays=dealt))
    del dealt
    shapes = request.programs.shapes
    return [moved(each, dealer.collect) if own is None else each for each, own in zip(results, shapes, strict=True)]
