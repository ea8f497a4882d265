"""The C++ for monoids: one struct for a phase's folds or for a scan, with every field, and the code that updates it."""

from collections.abc import Sequence

from .. import ir
from ..compiler.printer import Dialect, Printer
from ..compiler.schedule import Phase
from ..ir import Node
from ..ir.dtypes import FLOATS, SHORT_NAME, lane_bytes

CUDA = Dialect("cuda", "{t}", "{t}({value})")


def block(opening: str, lines: Sequence[str], closing: str = "") -> list[str]:
    return [f"{opening} {{" if opening else "{", *(line and f"    {line}" for line in lines), f"}}{closing}"]


def truth(value: bool) -> str:
    return str(value).lower()


def member(fold_number: int, field_number: int) -> str:
    return f"fold{fold_number}_{field_number}"


def read(holder: str, fold_number: int, field_number: int, dtype: str) -> str:
    value = f"{holder}.{member(fold_number, field_number)}"
    return f"bool({value})" if dtype == "bool" else value


def fields(holder: str, phase: Phase) -> dict[Node, str]:
    """Where the results of a phase's folds are."""
    pairs = ((number, field) for number, folded in enumerate(phase.folds) for field in ir.fields_of(folded))
    return {field: read(holder, number, field.number, field.dtype) for number, field in pairs}


def state_struct(name: str, monoids: Sequence[ir.Monoid]) -> list[str]:
    """Its fields are whole words, the widest first: that is how it is shuffled, and how its size is known."""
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


def update(printer: Printer, fold_number: int, folded: ir.Fold) -> list[str]:
    """Folds one element into the variable `state`."""
    updates = folded.updates
    match folded.monoid.name, updates:
        # An addition that may be skipped is one instruction. The sum starts from +0, so adding 0 changes no bit.
        case "sum", [ir.Apply("add", [ir.State() as total, ir.Apply("where", [counts, term, ir.Constant(0)])])]:
            if counts in printer.names and term in printer.names:  # Not so if the `where` was staged.
                updates = (ir.apply("where", counts, ir.apply("add", total, term), total),)
    return _assign(printer.scope("t"), fold_number, updates)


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


def size_of_state(monoids: Sequence[ir.Monoid]) -> int:
    """At least the size of the struct."""
    size = sum(lane_bytes(field.dtype) for monoid in monoids for field in monoid.identity)
    return size + size % 8


def state_bytes(phase: Phase) -> int:
    return size_of_state([folded.monoid for folded in phase.folds])


def rounds(phase: Phase) -> bool:
    """Whether the order in which a phase's states are joined can change their error."""
    joins = ir.walk(join for folded in phase.folds for join in folded.monoid.join)
    exact = (None, "where", "maximum", "minimum", "absolute", "negative")
    return any(node.dtype in FLOATS and ir.op_of(node) not in exact for node in joins)


def blank(dtype: str) -> Node:
    """What a row gives where the CPU would raise."""
    return ir.constant(float("nan") if dtype in FLOATS else 0, dtype)
