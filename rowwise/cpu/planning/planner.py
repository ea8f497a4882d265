"""The planner: every decision about a CPU call, for any machine. It runs nothing, and reads no state of the process."""

from dataclasses import replace

from ... import ir
from ...compiler.buffers import without_buffers, work_saved
from ...compiler.one_pass import with_variances_in_one_pass
from ...compiler.schedule import Schedule, schedule_of
from ...ir.extent import PRIMARY
from ...ir.program import Role
from ...target.request import Request
from ..codegen.can_be_whole import can_be_whole
from ..codegen.code import Code, Variant
from ..codegen.lower import lower
from ..codegen.preparing import prepared
from ..codegen.work import chain_work, element_work
from ..tuning import Tuning
from .operands import bytes_moved, is_native, is_same_for_every_row, lies_end_to_end, lies_in_lines
from .prefetch import with_prefetching
from .problem import Machine, Problem, round_up
from .tiling import Tiling, for_a_whole_step, has_too_few_rows, phase_by_phase


class Planner:
    """It chooses the `variant` at once. The tiling depends on which of the variant's steps have been compiled."""

    def __init__(self, request: Request, machine: Machine, tuning: Tuning) -> None:
        if (program := prepared(request.program)) is not request.program:
            request = replace(request, program=program)
        problem = Problem(request, machine, tuning)
        # This changes a result's bits, so it follows from the length and the direction alone.
        longest = tuning.longest_two_passes_across if problem.across else tuning.longest_two_passes
        if request.layout.length > longest and (one_pass := with_variances_in_one_pass(program)) is not program:
            request = replace(request, program=one_pass)
            problem = Problem(request, machine, tuning)
        staged = _stages(problem)
        if not staged:
            request = replace(request, program=without_buffers(request.program, request.layout.length))
            problem = Problem(request, machine, tuning)
        self.problem, self.program = problem, request.program
        laneless = frozenset(slot for slot in range(1, len(request.inputs)) if _is_laneless(problem, slot))
        fresh = _fresh(request, laneless)
        in_place = [at for at in fresh if lies_in_lines(problem.operands[at], problem.across, problem.segment)]
        narrow = frozenset(at for at in in_place if not is_native(problem.operands[at]))
        self.variant = by_phase = Variant(problem.across, staged, laneless, narrow)
        whole = _suits_a_whole_step(problem, by_phase, fresh, in_place) and _whole(problem, by_phase, fresh)
        if whole and not self._is_better_split(by_phase):
            self.variant = whole

    def tiling(self, code: Code) -> Tiling:
        problem, machine, tuning = self.problem, self.problem.machine, self.problem.tuning
        repaid = max(int(self.seconds(code) / tuning.thread_seconds), 1)
        threads = machine.threads if machine.forces_team else min(machine.threads, repaid)
        tiling = (for_a_whole_step if code.variant.whole else phase_by_phase)(problem, code, threads)
        moved = problem.layout.row_count * problem.longest_phase(code) * sum(bytes_moved(problem.request, code))
        last_caches = -(-tiling.threads // machine.caches.sharers)
        if moved <= last_caches * machine.caches.last * tuning.last_share:
            return tiling
        return replace(with_prefetching(problem, code, tiling), bypasses=True)

    def seconds(self, code: Code) -> float:
        """A rough guess at one thread's time, if everything is in cache."""
        problem, lanes, tuning = self.problem, self.problem.machine.lanes, self.problem.tuning
        row = sum((each.work + chain_work(each) + 1) * problem.columns(each.extent) for each in code.phases)
        row += code.row_work + sum(work * problem.columns(extent) for extent, work in code.producers)
        rows, looping = problem.layout.row_count, problem.looping
        work = (
            rows * (row + looping.element_work + tuning.row_vectors * lanes) + round_up(rows, lanes) * looping.row_work
        )
        # A brief call does not listen for Ctrl-C.
        return max(work / lanes / tuning.vectors_per_second, tuning.teams.brief_seconds * looping.may_not_end)

    def could_use_a_team(self, seconds: float) -> bool:
        """If not, the plan serves whatever number of threads is on offer."""
        return self.problem.machine.forces_team or seconds >= 2 * self.problem.tuning.thread_seconds

    def _is_better_split(self, variant: Variant) -> bool:
        """Rows too few for the threads on offer give up their whole step, but only if the tiling does split them."""
        problem, program = self.problem, self.program
        if not has_too_few_rows(problem, problem.layout.row_count, problem.machine.threads):
            return False
        fused = program.derive(("cpu fused", variant), lambda: lower(program, variant, lambda step: True))
        return self.tiling(fused).tier == "split"


def _is_laneless(problem: Problem, slot: int) -> bool:
    role, operand = problem.request.program.inputs[slot].role, problem.request.inputs[slot]
    if not problem.across:
        return role in (Role.ELEMENT, Role.PER_COLUMN) and not any(dim.stride for dim in operand.columns)
    one_value = operand.rows[-1].stride == 0 and operand.rows[-1].size >= problem.segment
    return role is Role.PER_COLUMN or (role is Role.ELEMENT and one_value and problem.layout.row_count > 1)


def _fresh(request: Request, laneless: frozenset[int]) -> list[int]:
    """The primary, and the other operands that have new elements for every row."""
    program = request.program
    arrays = [slot for slot, each in enumerate(program.inputs) if each.role is Role.ELEMENT and slot not in laneless]
    inputs = [slot for slot in arrays if not slot or not is_same_for_every_row(request.inputs[slot])]
    return inputs + [at for at, each in enumerate(program.outputs, len(program.inputs)) if each.per_element]


def _stages(problem: Problem) -> bool:
    """Strips should fit in cache. If only those of a narrow block do, they must spare more than its short runs cost.

    If none do, buffers that spare enough work spill to memory.
    """
    program = problem.request.program
    schedule = schedule_of(program, staged=True)
    row_bytes = problem.longest(phase.extent for phase in schedule.all_phases) * sum(schedule.strip_bytes)

    def fit(rows: int) -> bool:
        return round_up(rows, problem.row_multiple) * row_bytes <= problem.strip_budget

    if fit(problem.rows_for_long_runs):
        return True
    tuning, saved = problem.tuning, work_saved(program, problem.layout.length)
    if not fit(problem.fewest_rows):
        return saved > tuning.spill_work and round_up(problem.fewest_rows, problem.row_multiple) <= tuning.spilled_rows
    if saved > tuning.short_runs_work:
        return True  # Asked first, since recomputing a long chain of buffers is slow to plan, and may be refused.
    recomputing = schedule_of(without_buffers(program, problem.layout.length), staged=False)
    return element_work(recomputing) - element_work(schedule) > tuning.short_runs_work


def _suits_a_whole_step(problem: Problem, variant: Variant, fresh: list[int], in_place: list[int]) -> bool:
    schedule = schedule_of(problem.request.program, variant.staged)
    length = problem.longest([PRIMARY, *(phase.extent for phase in schedule.all_phases)])
    if problem.layout.rows_are_adjacent or not problem.layout.length or length > problem.tuning.longest_whole_row:
        return False
    if length >= problem.tuning.shortest_early_end and all(phase.may_end_early for phase in schedule.phases):
        return False
    # Along rows it needs every column at once of whatever is copied. A copy takes at most 8 bytes for each.
    copies_fit = 8 * length * _copies(problem, schedule, fresh) <= problem.strip_budget
    return problem.across or (in_place == fresh and copies_fit)


def _whole(problem: Problem, by_phase: Variant, fresh: list[int]) -> Variant | None:
    """A large call gets a step for just its own length, if that can then transpose its rows or follow their maps."""
    program, tuning, across, length = problem.request.program, problem.tuning, problem.across, problem.layout.length
    schedule, is_large = schedule_of(program, by_phase.staged), problem.layout.row_count * length >= tuning.large_call
    whole = by_phase._replace(whole=True, narrow=frozenset() if across else by_phase.narrow)
    if not can_be_whole(schedule, across):
        is_cut = is_large and length <= tuning.longest_cut_row and can_be_whole(schedule, across, length)
        return whole._replace(length=length) if is_cut else None
    if (
        is_large
        and 1 < length <= tuning.longest_dealt_row
        and len(ir.walk(program.roots)) * length <= tuning.most_unrolled_nodes
    ):
        dealt = frozenset(at for at in fresh if lies_end_to_end(problem.operands[at], length, problem.segment))
        return whole._replace(length=length, dealt=dealt) if dealt else whole
    return whole


def _copies(problem: Problem, schedule: Schedule, fresh: list[int]) -> int:
    """The rows that TileIO would copy for a whole step, from the inputs that all rows share."""
    loads = {(node, phase.extent) for phase in schedule.all_phases for node in phase.values if ir.is_load(node)}
    shared = [(problem.operands[ir.slot_of(n)], ir.is_shifted(n, e)) for n, e in loads if ir.slot_of(n) not in fresh]
    return sum(
        any(dim.stride for dim in operand.columns)
        and not (is_shifted and is_native(operand) and lies_in_lines(operand, False, 1))
        for operand, is_shifted in shared
    )
