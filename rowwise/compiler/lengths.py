"""A program for one row length, which is what gradients, Dask and recomputing a buffer work on."""

from dataclasses import replace
from typing import assert_never

from .. import ir
from ..ir import Node
from ..ir.branches import BRANCH
from ..ir.columns import fixed_map
from ..ir.extent import PRIMARY, Extent, Lengths, size_of
from ..ir.program import Program
from ..recent import Recent


def for_length(program: Program, length: int) -> Program:
    """`program` with no extents but constants and the primary's. It is tied to `length`, unless it had no others."""
    if program.length is not None or is_plain(program):
        return program
    tied: Recent[int, Program] = program.derive("by length", lambda: Recent(16))
    return tied.get(length) or tied.put(length, tied_to(program, length))


def is_plain(program: Program) -> bool:
    """Whether it needs no fixing: it serves every length, and so does its gradient."""
    return program.derive("is plain", lambda: _is_plain(program))


def _is_plain(program: Program) -> bool:
    nodes = ir.walk(program.roots)
    extents = [extent for node in nodes for extent in _extents_of(node).values()]
    extents += [output.extent for output in program.outputs]
    needs_length = any(
        isinstance(n, ir.Remap | ir.Scan) or (isinstance(n, ir.Loop) and n.label != BRANCH) for n in nodes
    )
    return (
        program.lengths == Lengths() and not needs_length and all(e == PRIMARY or isinstance(e, int) for e in extents)
    )


def _extents_of(node: Node) -> dict[str, Extent]:
    return {name: getattr(node, name) for name in ("extent", "size") if hasattr(node, name)}


def tied_to(program: Program, length: int) -> Program:
    def fixed(extent: Extent) -> Extent:
        # An extent of 1 stays a number, since it broadcasts.
        return PRIMARY if extent == PRIMARY or size_of(extent, length) == length != 1 else size_of(extent, length)

    def fix(node: Node) -> Node:
        match node:
            case ir.Length(extent, dtype):
                return node if extent == PRIMARY else ir.constant(size_of(extent, length), dtype)
            case ir.Apply("cast", [ir.Constant() as number], dtype):
                return ir.cast(number, dtype)
            case ir.Buffer(value, extent, shared):
                return ir.Buffer(value, fixed(extent), shared)
            case ir.Fold(monoid, extent, contribution, updates):
                return ir.Fold(monoid, fixed(extent), contribution, updates)
            case ir.Sort() | ir.Scan() | ir.Scatter() | ir.CarriedRow():
                return ir.with_fields(node, **{name: fixed(extent) for name, extent in _extents_of(node).items()})
            case ir.Loop():
                return ir.with_fields(
                    node, extents=tuple(None if each is None else fixed(each) for each in node.extents)
                )
            case ir.Remap(row, columns):
                return ir.Remap(row, fixed_map(columns, length))
            case ir.Constant() | ir.Scalar() | ir.RowInput() | ir.Load() | ir.Index() | ir.Apply():
                return node
            case ir.Surrogate() | ir.Gather() | ir.State() | ir.Other() | ir.Field():
                return node
            case ir.Produced() | ir.Carried() | ir.Round() | ir.Final():
                return node
        assert_never(node)

    outputs = tuple(output._replace(extent=fixed(output.extent)) for output in program.outputs)
    return replace(program, outputs=outputs, lengths=Lengths(length, length)).with_roots(ir.rewrite(program.roots, fix))
