"""The steps of a `Sort`, which are in `src/cpu/rows/sort.c`."""

from collections.abc import Iterator

from ... import ir
from ...ir.dtypes import NUMBERS, SHORT_NAME
from .routines import Routine
from .steps import FixedStep


def _step(wanted: str, dtype: str) -> FixedStep:
    # A true lane has every bit set, so bools are in order as unsigned numbers.
    return FixedStep(f"rw_sort_{wanted}_{SHORT_NAME['uint32' if dtype == 'bool' else dtype]}")


def fixed_steps() -> Iterator[FixedStep]:
    return (_step(wanted, dtype) for wanted in ("values", "ranks", "columns") for dtype in NUMBERS)


def lower(routine: Routine, node: ir.Sort) -> None:
    keys, values, *others = map(routine.strip, (node.keys, *ir.rows_of(node)))
    args = [keys, values, routine.size(node.extent), routine.view(ir.constant(node.descending, "bool"))]
    if node.wanted == "ranks":
        args += [routine.size(len(node.ranks)), *map(routine.held, node.ranks)]
    elif node.wanted == "columns":
        is_wide = routine.view(ir.constant(node.index_dtype == "int64", "bool"))
        args += [others[0], is_wide, others[1], routine.held(node.ranks[0])]
    routine.on_rows(_step(node.wanted, node.keys.dtype), *args)
