"""The plan of a kernel that keeps whole rows in strips."""

from collections.abc import Sequence

from ... import ir
from ...compiler.schedule import schedule_of
from ...compiler.sorts import with_sorts_hinted
from ...ir.program import Program
from ...target.context import Context
from ...target.request import Request
from .. import plan
from ..access import choose_access, stride_arguments
from ..loops import has_limit, round_limit
from ..plan import SCRATCH_HEADER, Grid, Launches, Plan, counts_like
from ..tuning import RUN, Machine, cascade_levels
from . import teams
from .lower import CHAIN, ONE_AT_A_TIME, Variant, lower, uncopied


class StripPlan(Plan):
    def __init__(self, request: Request, program: Program, alignments: Sequence[int], machine: Machine) -> None:
        self.request = request
        length, row_count, operands = request.layout.length, request.layout.row_count, request.inputs + request.outputs
        program = program.derive("sorts hinted", lambda: program.with_roots(with_sorts_hinted(program.roots)))
        # A strip may be in device memory, so recomputing a value is cheaper than staging it.
        self._rows = rows = teams.Rows(schedule_of(program, staged=False), length)
        self.team = team = teams.choose_team(rows, row_count, machine)
        is_long = max(rows.longest, length) >= plan.LONG_ROW
        strips, spares = rows.strips(team, 8 if is_long else 4)
        self.places = places = teams.place(rows, strips, team, machine)
        self._most_teams = teams.most_teams(team, places, machine)

        self.has_limit = has_limit(rows.schedule)
        chains = -(-rows.longest // (team.lanes * team.parts * CHAIN))
        accesses = tuple(choose_access(*each, ONE_AT_A_TIME) for each in zip(operands, alignments, strict=True))
        self._variant = Variant(
            team._replace(parts=1),
            accesses[: len(request.inputs)],
            accesses[len(request.inputs) :],
            tuple(zip((strip.word_bytes for strip in strips), places.is_shared, strict=True)),
            tuple(spares.items()),
            rows.join_bytes(team),
            cascade_levels(chains // RUN) if chains > 1 else 0,
            is_long,
            bool(places.scratch_bytes) or self.has_limit,
        )

        self.threads = team.threads
        self.shared_bytes = rows.join_bytes(team) + team.per_block * places.shared_bytes
        own = (self._most_teams, round_limit(length, machine.tuning), places.shared_bytes, places.scratch_bytes)
        self.sizes = (length, *own, *places.offsets, *stride_arguments(operands, alignments))
        splitting = [machine.multiprocessors // 2 + 1] * (rows.longest >= machine.tuning.split_length)
        self.row_counts = counts_like(row_count, (row_count, row_count + 1) if team.tier == "split" else splitting)

    @property
    def source(self) -> str:
        schedule = self._rows.schedule
        return schedule.program.derive(("cuda", self._variant), lambda: lower(schedule, self._variant))

    def launches(self, rows: int) -> Launches:
        team, count = self.team, min(rows, self._most_teams)
        scratch_bytes = (SCRATCH_HEADER + count * self.places.scratch_bytes) * self._variant.has_scratch
        if team.tier == "split":  # The first launch only resets the barriers.
            return Launches((Grid(count), Grid(count, team.parts, is_cooperative=True)), scratch_bytes)
        return Launches((Grid(-(-count // team.per_block)),), scratch_bytes)

    def context(self) -> Context:
        schedule, team = self._rows.schedule, self.team
        unused = {
            *uncopied(schedule, self._variant),
            *(row for sort in self._rows.producers if isinstance(sort, ir.Sort) for row in ir.rows_of(sort)[2:]),
        }
        return Context(
            target="gpu",
            tier=team.tier,
            axis=self.axis,
            num_phases=max(len(schedule.phases), 1),
            simd_width=1,
            emit_tile_width=team.per_block,
            accumulator_width=team.lanes * team.parts,
            block_size=team.threads,
            cached=tuple(
                f"{ir.described(row)} ({row.dtype}) in {'shared' if self.places.is_shared[strip] else 'device'} memory"
                for row, strip in schedule.strips.items()
                if not isinstance(row, ir.CarriedRow) and row not in unused
            ),
            notes=self.request.program.notes,
            source=self.source,
        )
