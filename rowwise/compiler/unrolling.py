"""Unrolling the loops that a gradient has to go through, for one row length. One that only its data ends is left."""

from collections.abc import Collection

import numpy as np

from .. import ir
from ..ir import Node
from ..ir.branches import BRANCH
from ..ir.dtypes import FLOATS
from ..ir.extent import Assumptions, size_of
from ..ir.loops import Labels, carried
from ..ir.program import Program
from ..ir.reindex import read_at
from ..ir.stores import last_store

MOST_NODES = 120_000

_TRUE, _FALSE = ir.constant(True, "bool"), ir.constant(False, "bool")
_EXACT = "add subtract multiply negative maximum minimum less less_equal equal not_equal floor_divide remainder invert"


class _Endless(Exception):
    pass


def with_loops_unrolled(program: Program, wanted: Collection[int]) -> Program:
    if not any(isinstance(node, ir.Loop) and node.label != BRANCH for node in ir.walk(program.roots)):
        return program
    return program.with_roots(ir.rewrite(program.roots, _Unroller(program.length or 0, wanted).rule))


class _Unroller:
    def __init__(self, length: int, wanted: Collection[int]) -> None:
        self._assumptions, self._wanted = Assumptions(length), wanted
        self._labels, self._spent = Labels(), 0
        self._ends: dict[Node, list[Node]] = {}
        self._moved: dict[object, dict[Node, Node]] = {}

    def rule(self, node: Node) -> Node:
        match node:
            case ir.Loop(label) if label != BRANCH and not self._labels[node] and self._is_differentiated(node):
                try:
                    self._ends[node] = self._unrolled(node)
                except _Endless:
                    return node
            case ir.Final(loop, number) if loop in self._ends:
                return self._ends[loop][number]
            case ir.Produced(loop, number) if loop in self._ends:
                return self._ends[loop][number]
            case ir.Gather(row, column) if not isinstance(row, ir.InMemory):
                return self._element(row, column)
            case ir.Remap(row, columns) if not isinstance(row, ir.InMemory):
                return read_at(row, columns, self._assumptions, self._moved.setdefault(columns, {}))
        return node

    def _is_differentiated(self, loop: ir.Loop) -> bool:
        reads = (node.slot for node in ir.walk([loop]) if isinstance(node, ir.InputRead))
        return any(each.dtype in FLOATS for each in loop.initial) and any(slot in self._wanted for slot in reads)

    def _element(self, row: Node, column: Node) -> Node:
        while isinstance(column, ir.Constant) and (last := last_store(row)) and isinstance(last[1].column, ir.Constant):
            if last[1].column is column and last[1].predicate is _TRUE:
                return last[1].value
            if last[1].column is column:
                break
            row = last[0]
        known = len(moved := self._moved.setdefault(column, {}))
        value = read_at(row, column, self._assumptions, moved)
        self._spent += len(moved) - known
        return value

    def _unrolled(self, loop: ir.Loop) -> list[Node]:
        values, active = [self._known(each) for each in loop.initial], _TRUE
        counts = ir.Round(loop.label) in ir.walk([loop.condition, *loop.updates])
        for number in range(MOST_NODES):
            done = {carried(loop, at): value for at, value in enumerate(values)}
            done[ir.Round(loop.label)] = ir.constant(number, "int64")
            active = self._folded(ir.apply("bitwise_and", active, self._in_round([loop.condition], loop, done)[0]))
            if active is _FALSE:
                return values
            updates = self._in_round(list(loop.updates), loop, done)
            self._spent += len(done)
            if self._spent > MOST_NODES or not (counts or any(isinstance(each, ir.Constant) for each in updates)):
                break
            values = [
                new if active is _TRUE else ir.apply("where", active, new, old)
                for new, old in zip(updates, values, strict=True)
            ]
            flags = [at for at, each in enumerate(updates) if isinstance(each, ir.Constant) and each.dtype == "bool"]
            if flags and self._stops(loop, {carried(loop, at): updates[at] for at in flags}):
                return values
        raise _Endless

    def _stops(self, loop: ir.Loop, known: dict[Node, Node]) -> bool:
        """Whether no row that has been through this round goes on."""
        return self._in_round([loop.condition], loop, known)[0] is _FALSE

    def _in_round(self, roots: list[Node], loop: ir.Loop, done: dict[Node, Node]) -> list[Node]:
        return ir.rewrite(roots, lambda node: self._folded(self.rule(node)), done, self._labels.inside(loop.label))

    def _known(self, node: Node) -> Node:
        """A constant, if it follows from constants and the length."""
        if node.level > ir.Level.UNIFORM or isinstance(node, ir.Constant):
            return node
        folded = ir.rewrite([node], self._folded)[0]
        return folded if isinstance(folded, ir.Constant) else node

    def _folded(self, node: Node) -> Node:
        if isinstance(node, ir.Length):
            return ir.constant(size_of(node.extent, self._assumptions.length), node.dtype)
        if not isinstance(node, ir.Apply):
            return node
        args = [
            self._known(each) if node.level > ir.Level.UNIFORM or isinstance(each, ir.Length) else each
            for each in node.args
        ]
        numbers = [each.value for each in args if isinstance(each, ir.Constant)]
        if node.op == "where" and isinstance(args[0], ir.Constant):
            return args[1] if args[0].value else args[2]
        if node.op in ("bitwise_and", "bitwise_or") and node.dtype == "bool" and numbers and node.level <= ir.Level.ROW:
            constant, other = args if isinstance(args[0], ir.Constant) else args[::-1]
            return other if (constant is _TRUE) == (node.op == "bitwise_and") else constant
        if len(numbers) == len(args) and (node.op in _EXACT.split() or (node.op, node.dtype) == ("cast", "int64")):
            with np.errstate(all="ignore"):
                typed = [np.dtype(each.dtype).type(value) for each, value in zip(args, numbers, strict=True)]
                is_cast = node.op == "cast"
                if not is_cast or args[0].dtype not in FLOATS:
                    return ir.constant(
                        typed[0].astype("int64") if is_cast else getattr(np, node.op)(*typed), node.dtype
                    )
        return node
