"""The CPU, as a `Target`: from a request to the plan that the engine runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ..compiler.schedule import schedule_of
from ..ir import described
from ..target import Plan
from ..target.context import Context
from ..target.layout import Strided
from ..target.ragged import RaggedRequest
from ..target.request import Request
from . import engine, tuning
from .planning.one_row import as_one_row
from .planning.planner import Planner
from .planning.problem import this_machine
from .planning.tables import Tables
from .runtime.fusion import fusion_of, jit_mode

if TYPE_CHECKING:
    from .ragged import Ragged


def planner_for(request: Request) -> Planner:
    return Planner(as_one_row(request, tuning.TUNING), this_machine(), tuning.TUNING)


def compile(request: Request) -> None:
    if jit_mode() != "off":
        planner = planner_for(request)
        fusion_of(planner.program, planner.variant).fuse(planner.program)


def plan(request: Request, in_place: bool = False) -> Plan:
    planner = planner_for(request)
    fusion = fusion_of(planner.program, planner.variant)
    seconds = planner.seconds(fusion.linked.code)
    fusion.consider(planner.program, seconds)
    linked, machine = fusion.linked, planner.problem.machine
    geometry = (request.inputs, request.outputs, request.results, request.layout.rows_are_adjacent)
    key = (geometry, machine, in_place)
    if known := linked.plans.get(key):
        return known
    tables = Tables(planner.problem, linked.code, planner.tiling(linked.code), linked.address, in_place)
    depends_on = machine.threads if planner.could_use_a_team(seconds) else 0
    return linked.plans.put(key, engine.Plan(tables, request, seconds, depends_on, linked.meter, linked.batch))


def plan_for_class(request: Request, arrays: Sequence[Strided]) -> engine.Resizer | None:
    """One that also serves calls of other sizes, whose arguments are laid out like `arrays`."""
    # As one row, a call has no class if threads share that row, or if its per-row results have become elements.
    one_row = request if request.layout.length == 1 else as_one_row(request, tuning.TUNING)
    return _resizer(one_row, arrays) or (None if one_row is request else _resizer(request, arrays))


def _resizer(request: Request, arrays: Sequence[Strided]) -> engine.Resizer | None:
    from .planning.shape_classes import class_of

    planner = Planner(request, this_machine(), tuning.TUNING)
    fusion = fusion_of(planner.program, planner.variant)
    fusion.consider(planner.program, planner.seconds(fusion.linked.code))
    linked = fusion.linked
    if (shapes := class_of(planner, arrays, linked.code, linked.address)) is None:
        return None
    depends_on = planner.problem.machine.threads if planner.could_use_a_team(shapes.seconds) else 0
    plans = [
        engine.Plan(each, request, shapes.seconds, depends_on, linked.meter, linked.batch) for each in shapes.tables
    ]
    return engine.Resizer(shapes, plans[0], plans[-1])


def explain(request: Request) -> Context:
    from .codegen.source import source_file

    planner = planner_for(request)
    variant, axes, lanes = planner.variant, request.layout.axes, planner.problem.machine.lanes
    code = fusion_of(planner.program, variant).linked.code
    tiling = planner.tiling(code)
    schedule = schedule_of(planner.program, variant.staged)
    grain = "one op at a time" if code.runs_op_by_op else "one phase at a time"
    grain = "code for any row length" if code.variant.whole else grain
    unfused = (f"runs {grain} until it is fused; `source` is the fused code",) if code.missing else ()
    return Context(
        target="cpu",
        tier=tiling.tier,
        axis=axes[0] if len(axes) == 1 else axes,
        num_phases=len(schedule.phases),
        simd_width=lanes,
        emit_tile_width=tiling.rows,
        accumulator_width=1 if variant.across else lanes,
        block_size=tiling.threads,
        cached=tuple(f"{described(node)} ({node.dtype})" for node in schedule.strips),
        notes=(*request.program.notes, *unfused),
        source=source_file({f"step{number}": step for number, step in enumerate(code.fused)}),
    )


def run_ragged(request: RaggedRequest) -> list[np.ndarray]:
    return _ragged()(request).run(request, plan)


def explain_ragged(request: RaggedRequest) -> Context:
    context = explain(_ragged()(request).plans.longest_request(request.runs))
    return replace(context, axis=request.axis, notes=(*context.notes, request.note))


def compile_ragged(request: RaggedRequest) -> None:
    if jit_mode() != "off":
        _ragged()(request).plans.compile(request.runs)


@cache
def _ragged() -> Callable[[RaggedRequest], "Ragged"]:
    """Dense calls need not import this, and an import statement would add a tenth to a small call on groups."""
    from .ragged import ragged_for

    return ragged_for


def simd_width(dtypes: Sequence[str]) -> int:
    # A 64-bit dtype takes two registers, so that every dtype in a body has the same lanes.
    return engine.lanes()


def describe() -> str:
    return f"{engine.isa()}, {engine.lanes()} lanes"


@contextmanager
def on_one_thread() -> Iterator[None]:
    was_serial = engine.set_thread_serial(True)
    try:
        yield
    finally:
        engine.set_thread_serial(was_serial)
