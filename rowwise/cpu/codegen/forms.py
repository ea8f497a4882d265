"""Printing ops in C, with each value in the form in which it is quickest to compute."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from ... import ir
from ...compiler.printer import Dialect, Printer, literal
from ...ir import Node
from ...ir.dtypes import FLOATS, SHORT_NAME, lane_bytes

C = Dialect("c", "v{t}", "splat_{t}({value})")
_COMPARISONS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
_LOGIC = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_ON_SCALARS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (_COMPARISONS | _LOGIC).items()},
    "add": "({t})((u64){0} + (u64){1})",
    "subtract": "({t})((u64){0} - (u64){1})",
    "multiply": "({t})((u64){0} * (u64){1})",
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "where": "{0} ? {1} : {2}",
    "cast": "({t}){0}",
}


class Form(Enum):
    SCALAR = auto()  # An integer or a bool on which all rows agree.
    VECTOR = auto()
    WIDE = auto()  # A wide mask, as `rounds.h` has them.


class Value(NamedTuple):
    text: str
    dtype: str
    form: Form = Form.VECTOR

    @property
    def type_name(self) -> str:
        if self.form is Form.SCALAR:
            return "_Bool" if self.dtype == "bool" else SHORT_NAME[self.dtype]
        return "vi64" if self.form is Form.WIDE else f"v{SHORT_NAME[self.dtype]}"

    def as_(self, form: Form) -> str:
        """Only a value that all rows agree on can be a scalar. The compiler makes each conversion just once."""
        match self.form, form:
            case _ if form is self.form:
                return self.text
            case Form.SCALAR, Form.WIDE:
                return f"splat_i64(-(i64){self.text})"
            case Form.SCALAR, _:
                return f"splat_{SHORT_NAME[self.dtype]}({self.text})"
            case _, Form.SCALAR:
                return f"{self.text}{'.low' * (self.form is Form.WIDE or lane_bytes(self.dtype) == 8)}[0]"
        return f"mask_{64 if form is Form.WIDE else 32}({self.text})"


def constant(node: ir.Constant) -> Value:
    if node.dtype in FLOATS:
        return Value(Printer(C).name(node), node.dtype)
    return Value(f"({literal(node.value, node.dtype)})", node.dtype, Form.SCALAR)


def applied(node: ir.Apply, value_of: Callable[[Node], Value]) -> Value:
    args = [value_of(arg) for arg in node.args]
    forms, dtype = {arg.form for arg in args}, node.dtype
    if forms == {Form.SCALAR} and dtype not in FLOATS and (node.op in _ON_SCALARS or node.op == "invert"):
        spelling = _ON_SCALARS.get(node.op) or ("!{0}" if dtype == "bool" else "~{0}")
        result = Value("", dtype, Form.SCALAR)
        return result._replace(text=spelling.format(*(arg.text for arg in args), t=result.type_name))
    if node.op == "where":
        return _extreme(node, *args[1:]) or selected(*args)
    if node.op in _COMPARISONS and lane_bytes(args[0].dtype) == 8:
        sides = ", ".join(arg.as_(Form.VECTOR) for arg in args)
        return Value(f"wide_{node.op}_{SHORT_NAME[args[0].dtype]}({sides})", dtype, Form.WIDE)
    if Form.WIDE in forms and (node.op in _LOGIC or node.op == "invert"):
        return Value(f"{node.op}_i64({', '.join(arg.as_(Form.WIDE) for arg in args)})", dtype, Form.WIDE)
    if Form.WIDE in forms and node.op == "cast" and lane_bytes(dtype) == 8:
        return selected(args[0], value_of(ir.constant(1, dtype)), value_of(ir.constant(0, dtype)))
    names = {arg: value.as_(Form.VECTOR) for arg, value in zip(node.args, args, strict=True)}
    return Value(Printer(C, names).expression(node), dtype)


def _extreme(choice: ir.Apply, chosen: Value, other: Value) -> Value | None:
    """A `where` that chooses between the two floats that it compares."""
    test, new, old = choice.args
    if ir.op_of(test) != "less" or {*test.args} != {old, new} or choice.dtype not in FLOATS:
        return None
    name = "larger" if test.args[0] is old else "smaller"
    return Value(f"{name}_{SHORT_NAME[choice.dtype]}({other.text}, {chosen.text})", choice.dtype)


def statements(printer: Printer, nodes: Iterable[Node]) -> list[str]:
    """As the printer's own, but a wide mask stays wide until something needs it narrow."""
    wide: dict[Node, Value] = {}

    def value_of(node: Node) -> Value:
        return wide.get(node) or Value(printer.name(node), node.dtype)

    lines = []
    for node in nodes:
        if node in printer.names or isinstance(node, ir.Constant):
            continue
        value = applied(node, value_of) if isinstance(node, ir.Apply) else Value(printer.expression(node), node.dtype)
        named = value._replace(text=f"{printer.prefix}{len(printer.names)}")
        lines.append(
            f"{'RW_MAYBE_UNUSED ' * (node.dtype == 'bool')}const {named.type_name} {named.text} = {value.text};"
        )
        printer.names[node] = named.as_(Form.VECTOR)
        if named.form is Form.WIDE:
            wide[node] = named
    return lines


def selected(mask: Value, chosen: Value, other: Value) -> Value:
    dtype = chosen.dtype
    form = Form.WIDE if dtype == "bool" and Form.WIDE in (mask.form, chosen.form, other.form) else Form.VECTOR
    first, second = chosen.as_(form), other.as_(form)
    if mask.form is Form.SCALAR:
        return Value(f"({mask.text} ? {first} : {second})", dtype, form)
    if form is Form.WIDE or lane_bytes(dtype) == 8:
        t = "i64" if form is Form.WIDE else SHORT_NAME[dtype]
        return Value(f"wide_where_{t}({mask.as_(Form.WIDE)}, {first}, {second})", dtype, form)
    return Value(f"where_{SHORT_NAME[dtype]}({mask.as_(Form.VECTOR)}, {first}, {second})", dtype)
