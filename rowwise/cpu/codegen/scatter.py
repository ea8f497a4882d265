"""The steps of a `Scatter`, which are in `src/cpu/rows/scatter.c`."""

from collections.abc import Iterator

from ... import ir
from ...ir.dtypes import FLOATS, NUMBERS, SHORT_NAME, lane_bytes
from .routines import Routine
from .steps import FixedStep


def _step(combine: str, dtype: str) -> FixedStep:
    name = SHORT_NAME[dtype] if combine == "add" and dtype in FLOATS else f"u{8 * lane_bytes(dtype)}"
    return FixedStep(f"rw_scatter_{combine}_{name}")


def fixed_steps() -> Iterator[FixedStep]:
    return (_step(combine, dtype) for combine in ("add", "last") for dtype in NUMBERS)


def lower(routine: Routine, node: ir.Scatter) -> None:
    rows = map(routine.strip, (node.values, node.columns, ir.Produced(node, 0)))
    routine.on_rows(_step(node.combine, node.values.dtype), *rows, routine.size(node.extent), routine.size(node.size))
