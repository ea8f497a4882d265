"""The steps of a `Scan`, which are in `src/cpu/rows/scan.c`."""

from collections.abc import Iterator

from ... import ir
from ...ir.dtypes import FLOATS, NUMBERS, SHORT_NAME, lane_bytes
from .routines import Routine
from .steps import FixedStep


def _step(dtype: str) -> FixedStep:
    return FixedStep(f"rw_scan_add_{SHORT_NAME[dtype] if dtype in FLOATS else f'u{8 * lane_bytes(dtype)}'}")


def fixed_steps() -> Iterator[FixedStep]:
    return map(_step, NUMBERS)


def lower(routine: Routine, node: ir.Scan) -> None:
    if node.monoid.name != "sum":
        raise TypeError("no step scans this monoid")
    rows = map(routine.strip, (node.elements[0], ir.Produced(node, 0)))
    sizes = map(routine.size, (node.extent, node.period, int(node.reverse)))
    routine.on_rows(_step(node.elements[0].dtype), *rows, *sizes)
