"""The C source of steps. The same text is compiled for every ISA, into the wheel or by the user's compiler."""

from collections.abc import Mapping

from .loops import Setting, block
from .packed import nest
from .steps import AnyStep, Loop, Step

INCLUDES = '#include "deal.h"\n#include "rounds.h"\n#include "stored.h"\n'


def source_file(steps: Mapping[str, AnyStep]) -> str:
    """A translation unit that defines each step under its name."""
    lines = [INCLUDES]
    for name, step in steps.items():
        body = _over_a_tile(step) if isinstance(step, Step) else step.key.splitlines()
        body.insert(0, "RW_MAYBE_UNUSED int needs_guards = 0;")
        lines += [*block(f"void {name}(rw_tile *tile, const int32_t *args)", body), ""]
    return "\n".join(lines)


def _over_a_tile(step: Step) -> list[str]:
    count, paced = len(step.operands) + len(step.results), step.loop not in (Loop.PADDED, Loop.LANES)
    views = [f"tile->views[args[{position}]]" for position in range(count + len(step.accumulator.identity))]
    lines = ["RW_MAYBE_UNUSED const ptrdiff_t outer = tile->outer, inner = tile->inner;"]
    loops = nest(step, views, Setting(paced))
    return lines + (["ptrdiff_t due = tile->due;", *loops, "tile->due = due;"] if paced else loops)
