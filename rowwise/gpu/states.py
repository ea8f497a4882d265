"""The C++ for folds: one struct a phase, which holds every field of its folds, and the code that updates it."""

from collections.abc import Sequence

from .. import ir
from ..compiler.printer import Dialect, Printer
from ..compiler.schedule import Phase
from ..ir import Node
from ..ir.dtypes import SHORT_NAME, lane_bytes

CUDA = Dialect("cuda", "{t}", "{t}({value})")


def block(opening: str, lines: Sequence[str], closing: str = "") -> list[str]:
    return [f"{opening} {{" if opening else "{", *(line and f"    {line}" for line in lines), f"}}{closing}"]


def member(fold_number: int, field_number: int) -> str:
    return f"fold{fold_number}_{field_number}"


def read(holder: str, fold_number: int, field_number: int, dtype: str) -> str:
    value = f"{holder}.{member(fold_number, field_number)}"
    return f"bool({value})" if dtype == "bool" else value


def state_struct(name: str, phase: Phase) -> list[str]:
    """Its fields are whole words, the widest first: that is how it is shuffled, and how its size is known."""
    monoids = [folded.monoid for folded in phase.folds]
    fields = [
        (member(fold, number), field.dtype)
        for fold, monoid in enumerate(monoids)
        for number, field in enumerate(monoid.identity)
    ]
    fields.sort(key=lambda field: -lane_bytes(field[1]))
    lines = [f"{'i32' if dtype == 'bool' else SHORT_NAME[dtype]} {field};" for field, dtype in fields]
    identity = [line for fold, monoid in enumerate(monoids) for line in _assign(Printer(CUDA), fold, monoid.identity)]
    join = [line for fold, monoid in enumerate(monoids) for line in _assign(Printer(CUDA), fold, monoid.join)]
    lines += block(f"static RW_INLINE {name} identity()", [f"{name} state;", *identity, "return state;"])
    lines += block(f"static RW_INLINE {name} join({name} state, const {name}& other)", [*join, "return state;"])
    return block(f"struct {name}", lines, ";")


def updates(printer: Printer, phase: Phase) -> list[str]:
    """Folds one element into the variable `state`."""
    return [
        line for fold, folded in enumerate(phase.folds) for line in _assign(printer.scope("t"), fold, folded.updates)
    ]


def _assign(printer: Printer, fold_number: int, values: Sequence[Node]) -> list[str]:
    """Sets a fold's fields in `state`, having read all the old ones first."""
    lines = []
    for node in ir.walk(values, lambda node: () if node in printer.names else node.args):
        if isinstance(node, ir.State | ir.Other):
            holder = "state" if isinstance(node, ir.State) else "other"
            lines.append(printer.define(node, read(holder, fold_number, node.number, node.dtype)))
        else:
            lines += printer.statements([node])
    lines += [f"state.{member(fold_number, number)} = {printer.name(value)};" for number, value in enumerate(values)]
    return block("", lines)
