"""A plan: the kernel for one request, and all that its launch needs but addresses. Making one takes no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from .. import ir
from ..compiler.buffers import without_buffers
from ..compiler.schedule import Schedule, schedule_of
from ..ir.columns import fixed_map
from ..ir.extent import size_of
from ..ir.program import Program
from ..resources import headers
from ..target.context import Context
from ..target.request import Request
from . import tiers
from .access import BY_VALUE, choose_access, choose_vectors, indexing_arguments
from .addresses import moves_whole_vectors
from .footprint import Footprint, state_bytes
from .lower import Variant, lower
from .tiers import Machine, Work

# Column numbers are 32-bit below this length, which leaves a grid room to step past the end of a row.
LONG_ROW = 2**30


@dataclass(frozen=True)
class Plan:
    request: Request
    variant: Variant
    footprint: Footprint
    grids: tuple[tuple[int, int], ...]  # One for each launch.
    shared_bytes: int
    scratch_bytes: int  # Only a split row has scratch, and then the kernel takes it and the launch's number.
    sizes: tuple[int, ...]  # The kernel's last arguments.

    @property
    def kernel(self) -> str:
        """The generated code, without the headers."""
        program = self.footprint.schedule.program
        return program.derive(("cuda", self.variant), lambda: lower(self.footprint, self.variant))

    def context(self) -> Context:
        program, axes = self.request.program, self.request.layout.axes
        (across, width, _), mapping = self.variant.vectors, self.variant.mapping
        kept = [] if mapping.row_in == "device memory" else self.footprint.kept
        return Context(
            target="gpu",
            tier=mapping.tier,
            axis=axes[0] if len(axes) == 1 else axes,
            num_phases=max(len(self.footprint.schedule.phases), 1),
            simd_width=width,
            emit_tile_width=mapping.teams * (width if across else 1),
            accumulator_width=mapping.lanes * max((parts for _, parts in self.grids), default=1),
            block_size=mapping.threads,
            cached=tuple(
                f"{ir.described(each.node)} ({each.dtype}) in {'shared memory' if each.in_strip else mapping.row_in}"
                for each in kept
            ),
            notes=program.notes,
            source=prelude() + self.kernel,
        )


@cache
def prelude() -> str:
    """The headers, pasted in so that the source compiles by itself and is its own cache key."""
    return "".join((headers("cuda") / f"{name}.cuh").read_text() + "\n" for name in ("ops", "storage", "joins"))


def make_plan(request: Request, alignments: Sequence[int], machine: Machine) -> Plan:
    """`alignments` are those of the inputs' and then the outputs' addresses."""
    program, layout, operands = request.program, request.layout, request.inputs + request.outputs
    plain, staged = _schedules(program, layout.length)
    lengths = [size_of(phase.extent, layout.length) for phase in plain.phases + staged.phases]
    most_rows = machine.tuning.most_state_bytes // max([1, *map(state_bytes, plain.phases)])
    in_memory = [operand for operand, alignment in zip(operands, alignments, strict=True) if alignment != BY_VALUE]
    vectors = choose_vectors(in_memory, alignments[0], lengths, most_rows)
    accesses = tuple(choose_access(*each, vectors) for each in zip(operands, alignments, strict=True))
    inputs, outputs = accesses[: len(request.inputs)], accesses[len(request.inputs) :]

    longest, width = max(lengths, default=0), vectors.width
    if vectors.across:
        counts = layout.row_count // width, longest
    else:
        counts = layout.row_count, -(-(longest + (width - 1) * vectors.peeled) // width)
    work = Work(vectors, operands[0].dtype.itemsize, *counts, Footprint(plain, inputs), Footprint(staged, inputs))
    mapping = tiers.choose_mapping(work, machine)
    blocks, parts = tiers.grid(work, mapping, machine)
    footprint = work.footprint(mapping)
    phases = footprint.schedule.phases

    grids, scratch_bytes = [(blocks, parts)], 0
    if mapping.tier == "split":
        # One more launch joins the last pass's states, and writes the per-row outputs.
        grids = grids * len(phases) + [(blocks, 1)] * bool(phases[-1].folds)
        scratch_bytes = max(sum(map(state_bytes, phases)) * parts * layout.row_count, 1)
    runs = tiers.chunk_count(work, mapping) // (parts * tiers.RUN)
    levels = 0 if mapping.row_in == "registers" else -(-max(runs.bit_length(), 1) // 6) * 6
    maps = {node.columns for phase in phases for node in phase.values if isinstance(node, ir.Remap)}
    vector_maps = frozenset(each for each in maps if moves_whole_vectors(fixed_map(each, layout.length), width))
    variant = Variant(vectors, mapping, inputs, outputs, vector_maps, levels, max(longest, layout.length) >= LONG_ROW)

    sizes = [layout.row_count, layout.length, tiers.strip_vectors(work), parts]
    for operand in in_memory:
        sizes += indexing_arguments(operand.rows, operand.dtype.itemsize)
        sizes += indexing_arguments(operand.columns, operand.dtype.itemsize)
    launches = tuple(grids) if blocks else ()
    return Plan(request, variant, footprint, launches, tiers.shared_bytes(work, mapping), scratch_bytes, tuple(sizes))


def _schedules(program: Program, length: int) -> tuple[Schedule, Schedule]:
    # Raising would mean waiting for the kernel. Where a check fails, the IR itself gives NaN, 0 or -1.
    unchecked = program.derive("unchecked", lambda: replace(program, checks=()))
    return schedule_of(without_buffers(unchecked, length), staged=False), schedule_of(unchecked, staged=True)
