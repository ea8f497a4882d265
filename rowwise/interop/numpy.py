"""NumPy's arrays, and all that NumPy can read: what the targets run on."""

from typing import Any

import numpy as np

from ..calls.arguments import Argument, as_numpy
from ..calls.call import Action, Call, Onward, TracedCall
from ..calls.targets import target_named
from ..cpu import engine
from ..cpu.target import plan_for_class
from ..errors import bad_call
from ..target.overlap import check_writable, clobbers_input
from ..target.request import Request
from .sources import sources_of


def adapt(call: Call, onward: Onward) -> Any:
    if call.is_grouped:
        from .groups import host

        return host.run(call)
    # The kernel has asked too, but only now are other libraries' arrays unwrapped.
    if call.action is Action.RUN and (result := call.traces.shortcuts.run(call.args, call.kwargs)) is not None:
        return result
    traced = call.trace(Argument.as_numpy)
    outs: list[Any] = [None if out is None else _as_out(out) for out in traced.outs]
    inputs, given = traced.arrays, [out for out in outs if out is not None]
    check_writable(given)
    request, target = traced.request(outs), target_named(call.options.target)
    if call.action is Action.EXPLAIN:
        return target.explain(request)
    if call.action is Action.COMPILE:
        return target.compile(request)

    # An output that would overwrite what is yet to be read goes through a temporary.
    shared = [(out, array) for out in given for array in inputs if np.may_share_memory(out, array)]
    stored = [
        np.empty_like(out) if shared and out is not None and clobbers_input(out, at, request, inputs) else out
        for at, out in enumerate(outs)
    ]
    copies = [(out, temporary) for out, temporary in zip(outs, stored, strict=True) if temporary is not out]
    plan = target.plan(traced.request(stored) if copies else request, in_place=bool(shared))
    if isinstance(plan, engine.Plan) and not copies and all(out is array for out, array in shared):
        _leave_shortcut(call, traced, request, plan)
    results = traced.program.structure.pack(plan.run(inputs, stored))
    for out, temporary in copies:
        out[...] = temporary
    return call.wrapped(results, lambda result, _: result if result.ndim else result[()])


def _as_out(out: Any) -> np.ndarray:
    if not isinstance(out, np.ndarray):
        raise bad_call(TypeError, f"out= takes NumPy arrays here, not {type(out).__name__}")
    return as_numpy(out, "out")


def _leave_shortcut(call: Call, traced: TracedCall, request: Request, plan: Any) -> None:
    out, out_position = call.out, call.binding.option_origins.get("out", -1)
    if type(out) is tuple and any(each is None for each in out):
        return
    if (found := sources_of(call, traced.inputs, traced.arrays)) is None:
        return
    sources, floats = found
    structure = traced.program.structure
    pack = structure.pack if structure.container else None
    shortcuts = call.traces.shortcuts
    shortcuts.remember(call.args, call.kwargs, plan, sources, floats, -1 if out is None else out_position, pack)
    # A default or converted array is no part of the key, so the sizes must stay those that it was checked against.
    has_own_sizes = any(isinstance(source, np.ndarray) and source.ndim for source in sources)
    if out is None and not has_own_sizes and shortcuts.wants_class(call.args, call.kwargs):
        shortcuts.remember_class(call.args, call.kwargs, plan_for_class(request, traced.arrays))
