"""From a request to the plan that the engine runs."""

from ...target import Plan
from ...target.request import Request
from .. import engine
from ..planning.tables import Tables
from ..planning.tiling import THREAD_SECONDS, choose_tiling, expected_seconds
from ..planning.variants import choose_variant
from .fusion import fusion_of, jit_mode


def fuse(request: Request) -> None:
    if jit_mode() != "off":
        variant = choose_variant(request, engine.offered_threads())
        fusion_of(request.program, variant).fuse(request.program, asked_for=True)


def plan(request: Request, in_place: bool = False) -> Plan:
    offered, forced = engine.offered_threads(), engine.teams_are_forced()
    fusion = fusion_of(request.program, choose_variant(request, offered))
    seconds = expected_seconds(request, fusion.linked.code)
    fusion.consider(request.program, seconds)
    linked = fusion.linked
    geometry = (request.inputs, request.outputs, request.results, request.layout.rows_are_adjacent)
    key = (geometry, offered, forced, in_place)
    if known := linked.plans.get(key):
        return known
    tables = Tables(request, linked.code, choose_tiling(request, linked.code, offered), linked.address, in_place)
    depends_on = offered if forced or seconds >= 2 * THREAD_SECONDS else 0
    return linked.plans.put(key, engine.Plan(tables, request, seconds, depends_on, linked.meter, linked.batch))
