"""From a request to the plan that the engine runs."""

from ...target import Plan
from ...target.request import Request
from .. import engine, tuning
from ..planning.planner import Planner
from ..planning.problem import this_machine
from ..planning.tables import Tables
from .fusion import fusion_of, jit_mode


def planner_for(request: Request) -> Planner:
    return Planner(request, this_machine(), tuning.TUNING)


def fuse(request: Request) -> None:
    if jit_mode() != "off":
        fusion_of(request.program, planner_for(request).variant).fuse(request.program, asked_for=True)


def plan(request: Request, in_place: bool = False) -> Plan:
    planner = planner_for(request)
    fusion = fusion_of(request.program, planner.variant)
    seconds = planner.seconds(fusion.linked.code)
    fusion.consider(request.program, seconds)
    linked, machine = fusion.linked, planner.problem.machine
    geometry = (request.inputs, request.outputs, request.results, request.layout.rows_are_adjacent)
    key = (geometry, machine, in_place)
    if known := linked.plans.get(key):
        return known
    tables = Tables(planner.problem, linked.code, planner.tiling(linked.code), linked.address, in_place)
    depends_on = machine.threads if planner.could_use_a_team(seconds) else 0
    return linked.plans.put(key, engine.Plan(tables, request, seconds, depends_on, linked.meter, linked.batch))
