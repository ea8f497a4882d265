"""The expression printer that both targets share: one C statement for each node."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from .. import ir
from ..ir import Node
from ..ir.dtypes import FLOATS, SHORT_NAME
from ..ir.optable import OPS


@dataclass(frozen=True)
class Dialect:
    """What differs between the targets' languages. The formats take `{t}`, a short dtype name."""

    spelling: Literal["c", "cuda"]  # Which of the op table's spellings it uses.
    type_name: str
    constant: str  # Wraps `{value}`, a scalar literal.


def literal(value: bool | float, dtype: str) -> str:
    """An exact scalar literal. Each target's headers define RW_INFINITY and RW_NAN."""
    if dtype == "bool":
        return str(int(value))
    if dtype in FLOATS:
        if math.isfinite(value):
            return f"{value!r}{'f' if dtype == 'float32' else ''}"
        return ("-" if math.copysign(1, value) < 0 else "") + ("RW_NAN" if math.isnan(value) else "RW_INFINITY")
    suffix = {"int32": "", "uint32": "U", "int64": "LL", "uint64": "ULL"}[dtype]
    # C reads the most negative integer as the negation of one that is too large.
    return f"({value + 1}{suffix} - 1)" if value in (-(2**31), -(2**63)) else f"{value}{suffix}"


@dataclass
class Printer:
    """Prints nodes of the op table. The target first binds, in `names`, the leaves that they read."""

    dialect: Dialect
    names: dict[Node, str] = field(default_factory=dict)
    prefix: str = "v"

    def scope(self, prefix: str) -> "Printer":
        """A printer that sees the names so far, and keeps its own to itself."""
        return Printer(self.dialect, dict(self.names), prefix)

    def type_name(self, dtype: str) -> str:
        return self.dialect.type_name.format(t=SHORT_NAME[dtype])

    def name(self, node: Node) -> str:
        if isinstance(node, ir.Constant) and node not in self.names:
            return self.dialect.constant.format(t=SHORT_NAME[node.dtype], value=literal(node.value, node.dtype))
        return self.names[node]

    def define_new(self, nodes: Iterable[Node], expression: Callable[["Printer", Node], str]) -> list[str]:
        """The lines for those that have no name yet. A constant needs none."""
        unnamed = (node for node in nodes if node not in self.names and not isinstance(node, ir.Constant))
        return [self.define(node, expression(self, node)) for node in unnamed]

    def define(self, node: Node, expression: str) -> str:
        """The statement that gives `node` a new name and this value."""
        self.names[node] = f"{self.prefix}{len(self.names)}"
        return f"const {self.type_name(node.dtype)} {self.names[node]} = {expression};"

    def expression(self, node: Node) -> str:
        if isinstance(node, ir.Buffer):
            return self.name(node.value)
        if not isinstance(node, ir.Apply):
            raise TypeError(f"{node} is not an op, so the target must say how it is read")
        dtype = node.args[-1].dtype
        spelling: str = getattr(OPS[node.op], self.dialect.spelling)
        return spelling.format(
            *map(self.name, node.args),
            t=SHORT_NAME[dtype],
            to=SHORT_NAME.get(node.to or ""),
            f="f" if dtype == "float32" else "",
        )

    def statements(self, nodes: Iterable[Node]) -> list[str]:
        """Defines, in order, those of `nodes` that have no name yet."""
        unnamed = (node for node in nodes if node not in self.names and not isinstance(node, ir.Constant))
        return [self.define(node, self.expression(node)) for node in unnamed]
