"""A program as plain data, which pickles without the body, its derived plans or any recursion."""

import hashlib
import pickle
from typing import NamedTuple

from ... import ir
from ...ir import Node
from ...ir.program import Check, Output, Program
from ...recent import Recent

_unpacked: Recent[str, Program] = Recent(128)


class Portable(NamedTuple):
    digest: str  # The same in every process.
    pickled: bytes

    @property
    def program(self) -> Program:
        """Rebuilt once in each process, so all of its tasks share the plans and the fused steps."""
        return _unpacked.get(self.digest) or _unpacked.put(self.digest, _unpack(self.pickled))


def portable(program: Program) -> Portable:
    return program.derive("portable", lambda: _pack(program))


def _below(node: Node) -> tuple[Node, ...]:
    if node.op != "fold":
        return node.args
    monoid = ir.fold_monoid(node)
    return (*node.args, *monoid.identity, *monoid.join)


def _pack(program: Program) -> Portable:
    numbers = {node: number for number, node in enumerate(ir.walk(program.roots, _below))}
    nodes = []
    for node in numbers:
        attr = node.attr
        if node.op == "fold":
            (name, identity, join), length = attr
            attr = name, [numbers[each] for each in identity], [numbers[each] for each in join], length
        nodes.append((node.op, [numbers[arg] for arg in node.args], node.dtype, node.level, attr))
    outputs = [(numbers[output.value], *output[1:]) for output in program.outputs]
    checks = [(numbers[check.failed], *check[1:]) for check in program.checks]
    plain = nodes, program.inputs, outputs, checks, program.length
    # Not of the pickle, whose bytes depend on which equal objects are the same object.
    digest = hashlib.sha256(repr(plain).encode())
    for array in program.captured:
        digest.update(hashlib.sha256(array.tobytes()).digest())
    return Portable(digest.hexdigest(), pickle.dumps((*plain, program.captured)))


def _unpack(pickled: bytes) -> Program:
    listed, inputs, outputs, checks, length, captured = pickle.loads(pickled)
    nodes: list[Node] = []
    for op, args, dtype, level, attr in listed:
        if op == "fold":
            name, identity, join, columns = attr
            attr = ir.Monoid(name, tuple(nodes[n] for n in identity), tuple(nodes[n] for n in join)), columns
        nodes.append(ir.make(op, tuple(nodes[arg] for arg in args), dtype, level, attr))
    return Program(
        inputs,
        tuple(Output(nodes[number], *rest) for number, *rest in outputs),
        checks=tuple(Check(nodes[number], *rest) for number, *rest in checks),
        captured=captured,
        length=length,
    )
