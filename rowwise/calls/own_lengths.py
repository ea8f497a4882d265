"""Whether an output has a value for each of the primary's columns, or just happens to have as many values."""

from collections.abc import Callable
from contextlib import suppress

from .. import ir
from ..ir.extent import size_of
from ..ir.program import Output, Program


def follows_the_primary(program: Program, length: int, trace: Callable[[int], Program]) -> tuple[bool, ...]:
    """For each output, where rows have this length. `trace` gives the same body's program for another."""
    matches = [
        each.per_element and not each.shape and size_of(each.extent, length) == length for each in program.outputs
    ]
    if program.length is None or not any(matches):
        return tuple(
            is_as_long and not isinstance(each.extent, int)
            for is_as_long, each in zip(matches, program.outputs, strict=True)
        )

    def probed() -> tuple[bool, ...]:
        """A trace for one length cannot tell. Twice the length suits any reshaping that the body does."""
        with suppress(Exception):
            pairs = zip(matches, trace(2 * length).outputs, strict=True)
            return tuple(is_as_long and size_of(each.extent, 2 * length) == 2 * length for is_as_long, each in pairs)
        return tuple(
            is_as_long and _reads_columns(each) for is_as_long, each in zip(matches, program.outputs, strict=True)
        )

    return program.derive("follows the primary", probed)


def _reads_columns(output: Output) -> bool:
    """Twelve monthly means do not: they are per-row values in a list, or sums scattered into bins."""

    def below(node: ir.Node) -> tuple[ir.Node, ...]:
        is_carried_on = node.level >= ir.Level.ELEMENT or isinstance(node, ir.Sort | ir.Scan | ir.Loop)
        return node.args if is_carried_on else ()

    return any(isinstance(node, ir.Load) and node.slot == 0 for node in ir.walk([output.value], below))
