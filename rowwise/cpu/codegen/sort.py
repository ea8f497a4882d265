"""The steps of a `Sort`, which are in `src/cpu/rows/sort.c`."""

from collections.abc import Iterator

from ... import ir
from ...ir.dtypes import NUMBERS, SHORT_NAME
from .routines import Routine
from .steps import FixedStep


def _step(dtype: str) -> FixedStep:
    # A true lane has every bit set, so bools are in order as unsigned numbers.
    return FixedStep(f"rw_sort_{SHORT_NAME['uint32' if dtype == 'bool' else dtype]}")


def fixed_steps() -> Iterator[FixedStep]:
    return map(_step, NUMBERS)


def lower(routine: Routine, node: ir.Sort) -> None:
    rows = map(routine.strip, (node.keys, *ir.rows_of(node)))
    flags = (routine.view(ir.constant(flag, "bool")) for flag in (node.descending, node.index_dtype == "int64"))
    routine.on_rows(_step(node.keys.dtype), *rows, routine.size(node.extent), *flags)
