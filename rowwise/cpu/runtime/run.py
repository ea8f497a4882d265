"""Running a request on the CPU."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...calls import host
from ...calls.arguments import Call
from ...target.request import Request, Result
from ..engine import engine
from ..planning.tables import Tables
from ..planning.tiling import THREAD_SECONDS, choose_tiling, expected_seconds
from ..planning.variants import choose_variant
from .fusion import fusion_of, jit_mode

if TYPE_CHECKING:
    from .._engine import Plan, Shortcuts

Outs = Sequence[np.ndarray | None]
# Where to remember a call, and the call: bound, and as it was written.
Memo = tuple["Shortcuts", Call, tuple[Any, ...], dict[str, Any]]


def run(request: Request, inputs: Sequence[np.ndarray], outs: Outs, memo: Memo | None = None) -> list[np.ndarray]:
    """The results, in `outs` where those are given."""
    given = {position: out for position, out in enumerate(outs) if out is not None}
    clobbering = {at: out for at, out in given.items() if host.clobbers_input(out, at, request, inputs)}
    if clobbering:
        return _run_apart(request, inputs, outs, clobbering)
    shared = [(out, array) for out in given.values() for array in inputs if np.may_share_memory(out, array)]
    plan = _plan(request, in_place=bool(shared))
    if memo and all(out is array for out, array in shared):
        _remember(plan, request, inputs, *memo)
    return plan.run(inputs, outs)


def fuse(request: Request) -> None:
    if jit_mode() != "off":
        variant = choose_variant(request, engine.offered_threads())
        fusion_of(request.program, variant).fuse(request.program, asked_for=True)


def _plan(request: Request, in_place: bool) -> "Plan":
    offered, forced = engine.offered_threads(), engine.teams_are_forced()
    fusion = fusion_of(request.program, choose_variant(request, offered))
    seconds = expected_seconds(request, fusion.linked.code)
    fusion.consider(request.program, seconds)
    linked = fusion.linked
    geometry = (request.inputs, request.outputs, request.results, request.layout.rows_are_adjacent)
    key = (geometry, offered, forced, in_place)
    if plan := linked.plans.get(key):
        return plan
    tables = Tables(request, linked.code, choose_tiling(request, linked.code, offered), linked.address, in_place)
    depends_on = offered if forced or seconds >= 2 * THREAD_SECONDS else 0
    return linked.plans.put(key, engine.Plan(tables, request, seconds, depends_on, linked.meter, linked.batch))


def _run_apart(
    request: Request, inputs: Sequence[np.ndarray], outs: Outs, clobbering: dict[int, np.ndarray]
) -> list[np.ndarray]:
    """Outputs that would overwrite what is yet to be read go through temporaries."""
    layout, operands, blanks, apart = request.layout, list(request.outputs), list(request.results), list(outs)
    for position, out in clobbering.items():
        apart[position] = temporary = np.empty_like(out)
        spanned = range(out.ndim) if out.ndim == len(layout.shape) else layout.kept_axes
        operands[position] = layout.operand(temporary, spanned, request.program.outputs[position].length)
        blanks[position] = Result(temporary.shape, temporary.strides, temporary.dtype)
    results = run(replace(request, outputs=tuple(operands), results=tuple(blanks)), inputs, apart)
    for position, out in clobbering.items():
        out[...] = results[position]
        results[position] = out
    return results


def _remember(
    plan: "Plan",
    request: Request,
    inputs: Sequence[np.ndarray],
    shortcuts: "Shortcuts",
    call: Call,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> None:
    """Leaves a shortcut, if the engine can find every input among the values as they were written."""
    written = (*args, *kwargs.values())
    sources: list[int | np.ndarray] = []
    for argument, array in zip(call.inputs, inputs, strict=True):
        value = argument.value if argument.origin is None else written[argument.origin]
        is_number = type(value) is float or isinstance(value, np.generic)
        if argument.origin is not None and (value is array or (is_number and array.ndim == 0)):
            sources.append(argument.origin)
        elif value is array or type(value) in (int, bool) or (is_number and argument.origin is None):
            sources.append(array)
        else:
            return
    out, out_position = call.options.out, call.option_origins.get("out", -1)
    if type(out) is tuple and any(each is None for each in out):
        return
    read = {source for source in sources if isinstance(source, int)} | {out_position}
    static = [(position, value) for position, value in enumerate(written) if position not in read]
    if any(isinstance(value, np.generic) or _holds_array(value) for _, value in static):
        return
    floats = [(position, value) for position, value in static if type(value) is float]
    structure = request.program.structure
    pack = structure.pack if structure.container else None
    shortcuts.remember(args, kwargs, plan, sources, floats, -1 if out is None else out_position, pack)


def _holds_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (type(value) is tuple and any(map(_holds_array, value)))
