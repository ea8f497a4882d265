"""Letting a call's own arrays stand in for strips, where steps can use their memory as it is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ... import ir
from ...target.request import Request
from ..codegen import scan
from ..codegen.code import Area, Code, Gather, Instruction, LoadRows, PhaseCode, Port, Repeat, StepCall, View
from ..codegen.steps import Step
from .operands import is_native, lies_in_lines


def strips_in_outputs(request: Request, code: Code, segment: int) -> dict[View, Port]:
    """Strips that can lie in an output until it is written, which keeps one copy fewer in cache.

    The last phase must be a single step, since a step reads a vector before it writes one. The output must be memory
    that steps can use as it is, in every block of a `segment` of rows.
    """
    if not code.phases or len(code.phases[-1].body) != 1 or not isinstance(code.phases[-1].body[0], StepCall):
        return {}
    last = code.phases[-1]
    phases = code.phases + code.inner_phases
    routines = [code.epilogue, *(routine for each in phases for routine in (each.prologue, each.body))]
    for routine in routines:  # It grows, to take in loops at any depth.
        routines += [each.test + each.body for each in routine if isinstance(each, Repeat)]
    unfit = {each.source for routine in routines for each in routine if isinstance(each, Gather)}
    calls = [each for routine in routines for each in routine if isinstance(each, StepCall)]
    # Of the steps that take whole rows, only a scan along them keeps within their ends.
    scans = [each for phase in code.phases for each in phase.prologue if scan.is_called_by(each)]
    fit = scans if code.extents == {last.extent} else []
    unfit |= {view for each in calls if not any(each is other for other in fit) for view in each.args}
    unfit |= {strip for each in code.inner_phases for _, strip in each.strips}
    unfit |= {read.strip for each in phases for read in each.strip_reads}
    unfit |= {strip for each in code.phases if each.extent != last.extent for _, strip in each.strips}
    strips = [strip for _, strip in last.strips if strip not in unfit]
    hosts = {}
    for port in last.stores:
        operand = request.outputs[port.operand - len(request.inputs)]
        fitting = [strip for strip in strips if strip.lane_bytes == port.view.lane_bytes and strip not in hosts]
        if fitting and is_native(operand) and lies_in_lines(operand, code.variant.across, segment):
            hosts[fitting[0]] = port
    return hosts


def with_hosts(lowered: PhaseCode, hosts: dict[View, Port]) -> PhaseCode:
    """The phase, with the outputs that host strips in place of those."""

    def prologue() -> Iterator[Instruction]:
        for each in lowered.prologue:
            if isinstance(each, StepCall):
                moved = {view: view._replace(area=Area.MOVING, name=view) for view in each.args if view in hosts}
                yield from (LoadRows(hosts[strip]._replace(view=view)) for strip, view in moved.items())
                each = each._replace(args=tuple(moved.get(view, view) for view in each.args))
            yield each

    own = [(window, strip) for window, strip in lowered.strips if strip not in hosts]
    hosted = [hosts[strip]._replace(view=window) for window, strip in lowered.strips if strip in hosts]
    # If the strip is the result, all that is left of the phase would copy the output to itself.
    is_done = len(hosted) == len(lowered.stores) == 1 and _is_copy(lowered.body, hosted[0].view, lowered.stores[0].view)
    body = [] if is_done else lowered.body
    return replace(lowered, prologue=list(prologue()), strips=own, stores=lowered.stores + hosted, body=body)


def with_inputs_scanned(request: Request, code: Code, segment: int) -> list[PhaseCode]:
    """The phases. One that only copies an input, for a scan along rows to overwrite, leaves the scan to read that."""
    phases = list(code.phases)
    for at, (copying, after) in enumerate(pairwise(code.phases)):
        if code.variant.across or len(copying.loads) != 1 or len(copying.strips) != 1 or not after.prologue:
            continue
        load, (window, strip), (first, *rest) = copying.loads[0], copying.strips[0], after.prologue
        operand = request.inputs[load.operand]
        is_plain = load.columns is None and is_native(operand) and lies_in_lines(operand, False, segment)
        if is_plain and _is_copy(copying.body, load.view, window) and (call := scan.reading(first, strip, load.view)):
            phases[at] = replace(phases[at], loads=[], strips=[], body=[])
            phases[at + 1] = replace(after, prologue=[LoadRows(load), call, *rest])
    return phases


def _is_copy(routine: list[Instruction], source: View, target: View) -> bool:
    match routine:
        case [StepCall(Step() as step, args)]:
            computed = (node for node in step.nodes if node not in step.operands)
            return args == (source, target) and all(isinstance(node, ir.Buffer) for node in computed)
    return False
