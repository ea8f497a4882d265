"""The plan of a kernel that only folds and maps."""

from collections.abc import Sequence

from ... import ir
from ...compiler.buffers import without_buffers
from ...compiler.schedule import Schedule, schedule_of
from ...ir.columns import fixed_map
from ...ir.extent import size_of
from ...ir.program import Program
from ...target.context import Context
from ...target.request import Request
from .. import plan
from ..access import BY_VALUE, choose_accesses, choose_vectors, stride_arguments
from ..addresses import moves_whole_vectors
from ..loops import has_limit, is_branch, phases_in, round_limit
from ..plan import SCRATCH_HEADER, Grid, Launches, Plan, counts_like
from ..states import state_bytes
from ..tuning import RUN, Machine, cascade_levels
from . import tiers
from .exponentials import in_one_pass, rough_exps
from .footprint import Footprint
from .lower import lower
from .passes import Variant
from .tiers import Mapping, Work


class VectorPlan(Plan):
    def __init__(self, request: Request, program: Program, alignments: Sequence[int], machine: Machine) -> None:
        self.request, self._alignments, self._machine = request, alignments, machine
        length = request.layout.length
        work, mapping = self._mapped(program)
        if tiers.fills_a_multiprocessor(work, mapping, machine.tuning) or mapping.row_in == "device memory":
            fewer = program.derive("in one pass", lambda: in_one_pass(program))
            # Joining its states costs more, which pays only if that spares a read of the row, or the room to keep it.
            if fewer is not program and (
                mapping.row_in == "device memory" or len(_schedules(fewer, length)[0].phases) == 1
            ):
                work, mapping = self._mapped(fewer)
        self.work, self.mapping, self.footprint = work, mapping, work.footprint(mapping)
        self._parts = tiers.grid(work, work.team_count, mapping, machine)[1]

        self.has_limit = has_limit(self.footprint.schedule)
        self.threads, self.shared_bytes = mapping.threads, tiers.shared_bytes(work, mapping)
        strides = stride_arguments(request.inputs + request.outputs, alignments)
        self.sizes = (length, tiers.strip_vectors(work), self._parts, round_limit(length, machine.tuning), *strides)
        rows = request.layout.row_count
        is_exact = work.vectors.across or mapping.tier == "split"
        self.row_counts = counts_like(rows, (rows, rows + 1) if is_exact else tiers.row_thresholds(mapping, machine))

    def _mapped(self, program: Program) -> tuple[Work, Mapping]:
        request, alignments, machine = self.request, self._alignments, self._machine
        layout, operands = request.layout, request.inputs + request.outputs
        plain, staged = _schedules(program, layout.length)
        lengths = [size_of(phase.extent, layout.length) for phase in plain.all_phases + staged.all_phases]
        most_rows = machine.tuning.most_state_bytes // max([1, *map(state_bytes, plain.all_phases)])
        in_memory = [operand for operand, alignment in zip(operands, alignments, strict=True) if alignment != BY_VALUE]
        vectors = choose_vectors(in_memory, alignments[0], lengths, most_rows)
        accesses = choose_accesses(operands, alignments, vectors)
        self._inputs, self._outputs = accesses[: len(request.inputs)], accesses[len(request.inputs) :]

        self._longest, width = max(lengths, default=0), vectors.width
        if vectors.across:
            counts = layout.row_count // width, self._longest
        else:  # A peeled row's edges take two lanes.
            counts = layout.row_count, max(self._longest // width, 2 * vectors.peeled)
        footprints = Footprint(plain, self._inputs), Footprint(staged, self._inputs)
        work = Work(vectors, operands[0].dtype.itemsize, *counts, *footprints)
        return work, tiers.choose_mapping(work, machine)

    @property
    def is_possible(self) -> bool:
        """A split row has a launch for each pass, so its passes cannot repeat."""
        schedule = self.footprint.schedule
        repeating = (loop for loop, scheduled in schedule.loops.items() if not is_branch(loop, scheduled))
        return self.mapping.tier != "split" or not any(phases_in(schedule, loop) for loop in repeating)

    @property
    def source(self) -> str:
        work, mapping, schedule, length = self.work, self.mapping, self.footprint.schedule, self.request.layout.length
        runs = tiers.chunk_count(work, mapping) // (self._parts * RUN)
        levels = 0 if mapping.row_in == "registers" else cascade_levels(runs)
        maps = {node.columns for phase in schedule.all_phases for node in phase.values if isinstance(node, ir.Remap)}
        whole = frozenset(each for each in maps if moves_whole_vectors(fixed_map(each, length), work.vectors.width))
        is_long = max(self._longest, length) >= plan.LONG_ROW
        variant = Variant(work.vectors, mapping, self._inputs, self._outputs, whole, levels, is_long)
        return schedule.program.derive(("cuda", variant), lambda: lower(self.footprint, variant))

    def launches(self, rows: int) -> Launches:
        team_count = self.work.team_count if self.work.vectors.across else rows
        blocks, parts = tiers.grid(self.work, team_count, self.mapping, self._machine)
        if self.mapping.tier != "split":
            return Launches((Grid(blocks),), SCRATCH_HEADER * self.has_limit)
        phases = self.footprint.phases
        # One more launch joins the last pass's states, and writes the per-row outputs.
        grids = (Grid(blocks, parts),) * len(phases) + (Grid(blocks),) * bool(phases[-1].folds)
        return Launches(grids, SCRATCH_HEADER + sum(map(state_bytes, phases)) * parts * rows)

    def context(self) -> Context:
        (across, width, _), mapping = self.work.vectors, self.mapping
        kept = [] if mapping.row_in == "device memory" else self.footprint.kept
        return Context(
            target="gpu",
            tier=mapping.tier,
            axis=self.axis,
            num_phases=max(len(self.footprint.schedule.phases), 1),
            simd_width=width,
            emit_tile_width=mapping.teams * (width if across else 1),
            accumulator_width=mapping.lanes * self._parts,
            block_size=mapping.threads,
            cached=tuple(
                f"{ir.described(each.node)} ({each.dtype}) in {'shared memory' if each.in_strip else mapping.row_in}"
                for each in kept
            ),
            notes=self.request.program.notes,
            source=self.source,
        )


def _schedules(program: Program, length: int) -> tuple[Schedule, Schedule]:
    """The one that keeps only inputs between passes, and the one that keeps costly values too."""
    is_rough = program.derive("has rough exps", lambda: bool(rough_exps(program)))
    unbuffered = without_buffers(program, length)
    plain = schedule_of(unbuffered, staged=False)
    # A rough exp costs three instructions, and keeping it would take twice the registers of its input.
    return plain, schedule_of(unbuffered if plain.loops else program, staged=not is_rough)
