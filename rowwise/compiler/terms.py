"""Nodes with Python's arithmetic, for the formulas that the compiler writes itself."""

from dataclasses import dataclass

from .. import ir
from ..ir import Node


@dataclass(frozen=True)
class Term:
    node: Node

    def op(self, name: str, *others: "Term | float") -> "Term":
        return Term(ir.apply(name, self.node, *(self.like(other).node for other in others)))

    def like(self, value: "Term | float") -> "Term":
        return value if isinstance(value, Term) else Term(ir.constant(value, self.node.dtype))

    def to(self, dtype: str) -> "Term":
        return Term(ir.cast(self.node, dtype))

    def equals(self, other: "Term | float") -> "Term":
        return self.op("equal", other)

    def differentiated_as(self, model: "Term") -> "Term":
        return Term(ir.Surrogate(self.node, model.node, self.like(1).node))

    def __lt__(self, other: "Term | float") -> "Term":
        return self.op("less", other)

    def __neg__(self) -> "Term":
        return self.op("negative")

    def __add__(self, other: "Term | float") -> "Term":
        return self.op("add", other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.op("subtract", other)

    def __rsub__(self, other: float) -> "Term":
        return self.like(other) - self

    def __mul__(self, other: "Term | float") -> "Term":
        return self.op("multiply", other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.op("divide", other)

    def __rtruediv__(self, other: float) -> "Term":
        return self.like(other) / self


def where(condition: Term, chosen: Term | float, other: Term | float) -> Term:
    model = next(each for each in (chosen, other) if isinstance(each, Term))
    return Term(ir.apply("where", condition.node, model.like(chosen).node, model.like(other).node))
