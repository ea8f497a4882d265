"""How a request would run on the CPU."""

from ...compiler.schedule import schedule_of
from ...ir import described
from ...target.context import Context
from ...target.request import Request
from ..codegen.source import source_file
from .fusion import fusion_of
from .run import planner_for


def explain(request: Request) -> Context:
    planner = planner_for(request)
    variant, axes, lanes = planner.variant, request.layout.axes, planner.problem.machine.lanes
    code = fusion_of(request.program, variant).linked.code
    tiling = planner.tiling(code)
    schedule = schedule_of(request.program, variant.staged)
    grain = "op" if code.runs_op_by_op else "phase"
    unfused = (f"runs one {grain} at a time until it is fused; `source` is the fused code",) if code.missing else ()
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
