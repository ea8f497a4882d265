"""A program for a batch of calls, which is what `vmap` asks for: the batch is one more axis of rows."""

from dataclasses import replace

from .. import ir
from ..errors import bad_call
from ..ir.program import Program, Role

# What an input becomes when it differs from one member of a batch to the next.
BATCHED_ROLES = {Role.PER_COLUMN: Role.ELEMENT, Role.SCALAR: Role.PER_ROW}


def varying_by_row(program: Program, slots: tuple[int, ...]) -> Program:
    """`program`, for when the inputs at `slots` differ between rows."""
    if any(program.inputs[slot].shape for slot in slots):
        message = "an rw.Whole argument is the same for every row, so vmap cannot map over it"
        raise bad_call(NotImplementedError, f"{message}: loop over the tables, or pass them as rows and reshape those")

    def per_row(node: ir.Node) -> ir.Node:
        return ir.RowInput(node.slot, node.dtype) if isinstance(node, ir.Scalar) and node.slot in slots else node

    def make() -> Program:
        inputs = tuple(
            each._replace(role=BATCHED_ROLES.get(each.role, each.role)) if slot in slots else each
            for slot, each in enumerate(program.inputs)
        )
        return replace(program.with_roots(ir.rewrite(program.roots, per_row)), inputs=inputs)

    return program.derive(("batched", slots), make)
