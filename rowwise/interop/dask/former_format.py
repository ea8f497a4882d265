"""Reading the programs inside a Dask array that 26be1ce pickled. There, a node was an op's name and one attribute."""

import io
import pickle
from typing import Any, NamedTuple

from ... import ir
from ...ir import Node
from ...ir.columns import Span
from ...ir.extent import PRIMARY, Extent, Lengths
from ...ir.program import Check, Input, Output, Program, Role
from .packing import Packed


class Portable(Packed):
    def _unpack(self) -> Program:
        listed, inputs, outputs, checks, length, captured = _Unpickler(io.BytesIO(self.pickled)).load()
        nodes: list[Node] = []
        for op, args, dtype, _, attr in listed:
            nodes.append(_node(op, [nodes[arg] for arg in args], dtype, attr, nodes))
        outputs = tuple(Output(nodes[at], dtype, each, _extent(size)) for at, dtype, each, size in outputs)
        checks = tuple(Check(nodes[number], *rest) for number, *rest in checks)
        inputs = tuple(each._replace(extent=_extent(each.extent)) for each in inputs)
        lengths = Lengths() if length is None else Lengths(length, length)
        return Program(inputs, outputs, checks=checks, captured=captured, lengths=lengths)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        ours = {"Input": Input, "Role": Role, "Span": Span, "Level": ir.Level, "Cache": _Cache}
        return ours[name] if module.startswith("rowwise.compiler.") else super().find_class(module, name)


class _Cache(NamedTuple):
    length: int | None
    shared: bool


def _extent(length: Any) -> Extent:
    return PRIMARY if length is None else length


def _node(op: str, args: list[Any], dtype: str, attr: Any, nodes: list[Node]) -> Node:
    match op, attr:
        case "constant" | "scalar" | "row_input" | "state" | "other", _:
            return getattr(ir, op.title().replace("_", ""))(attr, dtype)
        case "length", _:
            return ir.length(PRIMARY)
        case "index", _:
            return ir.Index(dtype)
        case "load", (slot, columns):
            return ir.Load(slot, dtype) if columns is None else ir.Remap(ir.Load(slot, dtype), columns)
        case "gather" | "lookup", slot:
            return ir.Gather(ir.Load(slot, dtype) if op == "gather" else args[0], args[-1])
        case "cache", (length, shared):
            return ir.Buffer(args[0], _extent(length), shared)
        case "fold", (name, identity, join, length):
            monoid = ir.Monoid(name, tuple(nodes[each] for each in identity), tuple(nodes[each] for each in join))
            return ir.Fold(monoid, _extent(length), args[0], tuple(args[1:]))
        case "field", number:
            return ir.Field(args[0], number)
    return ir.apply(op, *args, to=attr)
