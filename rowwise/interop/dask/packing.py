"""A program as plain data, which pickles without the body, its derived plans or any recursion."""

import hashlib
import pickle
from typing import NamedTuple

from ... import ir
from ...ir import Node
from ...ir.program import Program
from ...recent import Recent

_unpacked: Recent[str, Program] = Recent(128, weigh=lambda program: program.nbytes)


class Packed(NamedTuple):
    digest: str  # The same in every process.
    pickled: bytes

    @property
    def program(self) -> Program:
        """Rebuilt once in each process, so all of its tasks share the plans and the fused steps."""
        return _unpacked.get(self.digest) or _unpacked.put(self.digest, self._unpack())

    def _unpack(self) -> Program:
        return Program(**pickle.loads(self.pickled)[1])


def packed(program: Program) -> Packed:
    return program.derive("packed", lambda: _pack(program))


def _below(node: Node) -> tuple[Node, ...]:
    monoid = getattr(node, "monoid", None)
    return (*node.args, *monoid.identity, *monoid.join) if monoid else node.args


def _pack(program: Program) -> Packed:
    numbers = {node: number for number, node in enumerate(ir.walk(program.roots, _below))}
    parts = {name: getattr(program, name) for name in ("inputs", "outputs", "checks", "lengths")}
    # Not of the pickle, whose bytes depend on which equal objects are the same object.
    spelling = [ir.spelled(node, numbers) for node in numbers], [numbers[root] for root in program.roots], parts
    digest = hashlib.sha256(repr(spelling).encode())
    for array in program.captured:
        digest.update(hashlib.sha256(array.tobytes()).digest())
    # With every node listed after its arguments, pickle never goes deeper than one.
    return Packed(digest.hexdigest(), pickle.dumps((list(numbers), parts | {"captured": program.captured})))
