"""What `explain` returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ContextParams:
    """The static half of a `Context`: how the work is cut up."""

    target: str  # "cpu" or "gpu".
    tier: str
    axis: int | tuple[int, ...]  # An int for one reduced axis.
    num_phases: int  # The passes that are made over a row.
    simd_width: int  # Elements in one vector.
    emit_tile_width: int  # Rows whose per-row values are computed and written together.
    accumulator_width: int  # Partial states that one row's reduction keeps side by side.
    block_size: int  # The threads of a GPU block; the threads of the whole call on the CPU.

    def element_alignment(self, dtype: Any, width: int) -> int:
        """The alignment, in elements, that a vector load of `width` elements assumes."""
        return width if self.target == "gpu" else 1


@dataclass(frozen=True)
class Context(ContextParams):
    """How one call would run. Print it for a summary; `source` is the generated code."""

    cached: tuple[str, ...]  # What is staged between phases.
    notes: tuple[str, ...]
    source: str = field(repr=False)

    @property
    def params(self) -> ContextParams:
        return ContextParams(**{name: getattr(self, name) for name in ContextParams.__dataclass_fields__})

    def __str__(self) -> str:
        facts = [*vars(self.params).items(), ("cached", ", ".join(self.cached) or "nothing")]
        facts += [("note", note) for note in self.notes]
        return "\n".join(f"{name:<18} {value}" for name, value in facts)
