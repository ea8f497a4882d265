"""The steps of a `Scan`, which are in `src/cpu/rows/scan.c`. Any other scan has become a loop by now."""

from collections.abc import Iterator

from ... import ir
from ...ir.dtypes import FLOATS, NUMBERS, SHORT_NAME, lane_bytes
from .code import Instruction, StepCall, View
from .routines import Routine
from .steps import FixedStep

_INTEGERS = tuple(dtype for dtype in NUMBERS if dtype not in FLOATS)
_DTYPES = {
    **dict.fromkeys(("sum", "product"), ("float64", *_INTEGERS)),
    **dict.fromkeys(("max", "min"), NUMBERS),
    **dict.fromkeys(("nanmax", "nanmin", "first", "last"), FLOATS),
    "affine": ("float64",),
}


def has_step(node: ir.Scan) -> bool:
    return node.elements[-1].dtype in _DTYPES.get(str(node.monoid.name), ())


def _step(name: str, dtype: str) -> FixedStep:
    is_signless = name in ("sum", "product") and dtype not in FLOATS
    return FixedStep(f"rw_scan_{name}_{f'u{8 * lane_bytes(dtype)}' if is_signless else SHORT_NAME[dtype]}")


def fixed_steps() -> Iterator[FixedStep]:
    return (_step(name, dtype) for name, dtypes in _DTYPES.items() for dtype in dtypes)


_STEPS = frozenset(fixed_steps())


def is_called_by(instruction: Instruction) -> bool:
    return isinstance(instruction, StepCall) and isinstance(instruction.step, FixedStep) and instruction.step in _STEPS


def reading(instruction: Instruction, strip: View, elements: View) -> StepCall | None:
    """If the instruction scans this one strip in place: the same scan, of other elements."""
    match instruction:
        case StepCall(step, [across, size, period, reverse, result, own]) if is_called_by(instruction):
            return StepCall(step, (across, size, period, reverse, result, elements)) if result == own == strip else None
    return None


def lower(routine: Routine, node: ir.Scan) -> None:
    """Of an affine map, only the terms are stored."""
    sizes = map(routine.size, (node.extent, node.period, int(node.reverse)))
    rows = map(routine.strip, (ir.rows_of(node)[-1], *reversed(node.elements)))
    routine.on_rows(_step(str(node.monoid.name), node.elements[-1].dtype), *sizes, *rows)
