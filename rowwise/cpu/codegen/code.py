"""Code: what the engine runs for one program. It names views of scratch, and knows no sizes or addresses."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from ...ir import Node
from ...ir.columns import ColumnMap
from ...ir.extent import PRIMARY, Extent
from .steps import AnyStep, FixedStep


class Variant(NamedTuple):
    """What a call's geometry decides about its code."""

    across: bool  # Lanes run across rows, not along one.
    staged: bool
    laneless: frozenset[int]  # The inputs that have one value for all the lanes of a line.
    narrow: frozenset[int] = frozenset()  # The operands of a narrow dtype that a fused step can use where they lie.
    whole: bool = False  # One step takes a block through all of its phases.
    ragged: bool = False  # That step finds each row's first column and length in its tile.
    # It may be written for rows of just this length. Then it can follow column maps along rows or, across them,
    # transpose the `dealt` operands itself.
    length: int = 0
    dealt: frozenset[int] = frozenset()


class Area(IntEnum):
    """The shape of a place in scratch."""

    UNIFORM = auto()  # One value.
    ROW = auto()  # One value for each row of a block.
    TILE = auto()
    LEAVES = auto()  # One state for each leaf of a tile.
    STACK = auto()  # A tile's leaves, above the subtrees that wait for a neighbour.
    STRIP = auto()  # Every column of a block.
    GROUP = auto()  # Every column of the rows that a whole step takes together.
    MOVING = auto()  # None: the engine points the view at what a step is to use.


class View(NamedTuple):
    area: Area
    name: Hashable
    lane_bytes: int
    has_lanes: bool = True
    storage: str | None = None  # A narrow dtype, which the steps themselves convert.
    is_prefetched: bool = False  # A fused step prefetches it.
    is_dealt: bool = False  # It shows rows that lie end to end, which a whole step transposes.
    shift: Extent = 0  # Within a whole step: the column of a strip at which it starts.
    columns: ColumnMap | None = None  # Or a map, for which the step cuts its phase into pieces.

    @property
    def is_as_stored(self) -> bool:
        """Whether the step converts or transposes an array's memory itself."""
        return bool(self.storage) or self.is_dealt


class Port(NamedTuple):
    """The way by which TileIO brings one input in, or takes one output out."""

    operand: int  # An input's slot; the outputs are numbered on from the last of those.
    view: View
    extent: Extent = PRIMARY  # Of the phases that use it.
    columns: ColumnMap | None = None


class StripRead(NamedTuple):
    """A buffer's strip, which TileIO reads through a column map as it would an input."""

    strip: View
    extent: Extent  # Of the strip.
    view: View
    columns: ColumnMap


class StepCall(NamedTuple):
    step: AnyStep | FixedStep
    args: tuple[View, ...]


class Gather(NamedTuple):
    source: int | View  # An input, a strip, or in a whole step the view of an input.
    extent: Extent  # Of a strip.
    columns: View
    result: View
    is_agreed: bool = False  # It is per row, and all rows want the same column.


Picks = list[tuple[View, View]]  # Operands: as the tile has them, and as a chain's body reads them.


class Chain(NamedTuple):
    """A fold that has no step of its own: `body` updates every leaf at once, for each position of the chains."""

    fields: range
    picks: Picks
    body: list["Instruction"]
    join: list["Instruction"]  # For its own fields alone.


class Repeat(NamedTuple):
    """A loop. It ends when `test` leaves no row of the block `active`."""

    test: list["Instruction"]
    body: list["Instruction"]
    active: View
    work: int  # Of one round of a row, phases aside.
    is_branch: bool


class LoadRows(NamedTuple):
    """Points a port's view at all the columns of the block."""

    port: Port


class Field(NamedTuple):
    """A field of a phase's accumulator."""

    identity: Node
    stack: View
    left: View  # Also where a fold writes its leaves, and a join its result.
    right: View
    final: View


@dataclass
class PhaseCode:
    """One phase."""

    extent: Extent
    prologue: list["Instruction"]
    loads: list[Port] = field(default_factory=list)
    stores: list[Port] = field(default_factory=list)
    strip_reads: list[StripRead] = field(default_factory=list)
    strips: list[tuple[View, View]] = field(default_factory=list)  # A window on a strip, and the strip.
    fields: list[Field] = field(default_factory=list)
    body: list["Instruction"] = field(default_factory=list)
    join: list["Instruction"] = field(default_factory=list)
    lane_join: list["Instruction"] = field(default_factory=list)  # If empty, the engine deals lanes out for `join`.
    work: int = 0  # Roughly the additions that one element costs.
    may_end_early: bool = False


Instruction = StepCall | Gather | Chain | Repeat | LoadRows | PhaseCode


@dataclass
class Code:
    variant: Variant
    constants: dict[Node, View] = field(default_factory=dict)  # Extents are among them.
    scalars: list[Port] = field(default_factory=list)
    start: list[Instruction] = field(default_factory=list)
    row_loads: list[Port] = field(default_factory=list)
    phases: list[PhaseCode] = field(default_factory=list)
    inner_phases: list[PhaseCode] = field(default_factory=list)  # Those that are instructions of a `Repeat`.
    walked: list[Port] = field(default_factory=list)  # The inputs whose whole rows a fused loop is given.
    extents: set[Extent] = field(default_factory=set)  # Of the phases, even where one whole step stands for them all.
    epilogue: list[Instruction] = field(default_factory=list)
    checks: list[View] = field(default_factory=list)
    row_stores: list[Port] = field(default_factory=list)
    # The steps of the variant's quickest code, whether or not this code calls them.
    fused: list[AnyStep] = field(default_factory=list)
    missing: list[AnyStep] = field(default_factory=list)  # Those of them that other steps stand in for.
    runs_op_by_op: bool = False  # Somewhere, steps of one op stand in.
    row_work: int = 0
    producers: list[tuple[Extent, int]] = field(default_factory=list)  # The columns of each, and their work.
    # What one row of a block and one element of a tile take in scratch, ports aside.
    row_bytes: int = 0
    tile_bytes: int = 0
