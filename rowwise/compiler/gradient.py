"""The backward pass of a program, as more programs.

1. `Gradient.forward` is the program itself, which also stores the results of the folds and loops that the others need.
2. `Backward.rows` runs over the same rows. It gives the gradients of full-sized, per-row and scalar inputs.
3. A broadcast input's gradient is a sum over the axes that it lacks. `Backward.sums` reduce over those axes instead,
   and read the per-row values that `rows` has stored. Nothing of the primary's size is written.
4. Those terms that depend on their column's position cannot be summed that way. `Backward.blocks` stores them, and is
   run on a few rows at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from .. import ir
from ..ir import Level, Node
from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS
from ..ir.extent import PRIMARY
from ..ir.loops import Labels
from ..ir.program import Input, Output, Program, Role, Structure
from .buffers import without_buffers
from .derivatives import Term, fold_of
from .gradient_sweep import Sweep
from .unrolling import with_loops_unrolled

# For each input whose gradient is wanted: its slot, and the primary's axes along which a row-shaped one is broadcast.
Wanted = tuple[tuple[int, tuple[int, ...]], ...]


class Sums(NamedTuple):
    """Its inputs are the primary and the `reads`, each with the primary's dimensions."""

    program: Program
    axes: tuple[int, ...]
    reads: tuple[int, ...]  # Positions among the inputs of `Backward.rows`, followed by its outputs.
    slots: tuple[int, ...]  # Whose gradients its outputs are.


class Backward(NamedTuple):
    """`rows` and `blocks` take the forward arguments, then the saved values, then the gradients of the outputs."""

    rows: Program
    row_slots: tuple[int, ...]  # Whose gradients its first outputs are. A per-row one is not yet summed over rows.
    sums: tuple[Sums, ...]
    blocks: Program
    # Whose terms its outputs are. Where the flag is set, the next output has the columns at which to add them.
    block_slots: tuple[tuple[int, bool], ...]


def is_differentiable(dtype: str) -> bool:
    return COMPUTE_DTYPE_OF[dtype] in FLOATS


def gradient_of(program: Program, wanted: Wanted, index_dtype: str = "int32") -> "Gradient":
    return program.derive(("gradient", wanted, index_dtype), lambda: Gradient(program, wanted, index_dtype))


class Gradient:
    def __init__(self, program: Program, wanted: Wanted, index_dtype: str) -> None:
        self._wanted, self._index_dtype = dict(wanted), index_dtype
        self._arguments = program.inputs[: program.argument_count]
        count = len(program.outputs)
        # Models may have folds of their own, whose fields are saved like any other.
        labels, results = Labels(), (node for node in ir.walk(program.roots) if isinstance(node, ir.Field | ir.Final))
        fields = ir.without_surrogates(node for node in results if not labels[node])
        # As outputs, the fields can be recognised after the buffers have been replaced.
        self._plain = without_buffers(replace(program, outputs=program.outputs + _per_row(fields)), program.length or 0)
        self._plain = with_loops_unrolled(self._plain, self._wanted)
        originals = {output.value: field for output, field in zip(self._plain.outputs[count:], fields, strict=True)}

        self._saved: list[Node] = []
        # A body that has no derivative may still run forward. Nothing is saved, and `backward` raises.
        with suppress(NotImplementedError):
            sweep = self._sweep(tuple(p for p, output in enumerate(program.outputs) if is_differentiable(output.dtype)))
            roots = [*sweep.gradients.values(), *(n for each in sweep.scatters for n in (each.value, each.column))]
            needed = ir.walk(ir.without_surrogates(roots), lambda node: () if node in originals else node.args)
            self._saved = [node for node in needed if node in originals]
        outputs = program.outputs + _per_row(originals[node] for node in self._saved)
        self.forward = replace(program, outputs=outputs, structure=Structure(tuple))

    def backward(self, given: tuple[int, ...], uses_saved: bool = True) -> Backward:
        """For when only the outputs at the positions `given` have a gradient.

        Programs that are to be differentiated in turn must not use saved values, which would be constants.
        """
        saved = self._saved if uses_saved else []
        return self.forward.derive(("backward", given, bool(saved)), lambda: self._backward(given, saved))

    def _seed_inputs(self, given: tuple[int, ...]) -> list[Input]:
        outputs = (self._plain.outputs[position] for position in given)
        return [Input(Role.ELEMENT if o.per_element else Role.PER_ROW, o.dtype, extent=o.extent) for o in outputs]

    def _sweep(self, given: tuple[int, ...]) -> Sweep:
        """The gradients of the outputs are read from slots beyond the program's own."""
        seeds = {
            position: (ir.Load if seed.role is Role.ELEMENT else ir.RowInput)(slot, COMPUTE_DTYPE_OF[seed.dtype])
            for slot, (position, seed) in enumerate(
                zip(given, self._seed_inputs(given), strict=True), len(self._plain.inputs)
            )
        }
        return Sweep(self._plain, self._wanted, seeds, self._index_dtype)

    def _backward(self, given: tuple[int, ...], saved: list[Node]) -> Backward:
        plain, sweep = self._plain, self._sweep(given)
        run_time = (*self._arguments, *(Input(Role.PER_ROW, n.dtype) for n in saved), *self._seed_inputs(given))
        inputs = run_time + plain.inputs[len(self._arguments) :]
        placed = self._placer(saved, len(run_time))

        direct: dict[int, Output] = {}
        summed: defaultdict[tuple[int, ...], dict[int, Node]] = defaultdict(dict)
        blockwise: list[Output] = []
        block_slots: list[tuple[int, bool]] = []
        scattered = {scatter.slot for scatter in sweep.scatters}
        for slot, node in sorted(sweep.gradients.items()):
            node, axes = placed(node), self._wanted[slot]
            if inputs[slot].role in (Role.PER_ROW, Role.SCALAR):
                direct[slot] = Output(node, node.dtype, False)
            elif slot in scattered or (
                axes and not (inputs[slot].extent == PRIMARY and _ignores_position(node, run_time))
            ):
                blockwise.append(Output(node, node.dtype, True, inputs[slot].extent))
                block_slots.append((slot, False))
            elif axes:
                summed[axes][slot] = node
            else:
                direct[slot] = Output(node, inputs[slot].dtype, True, inputs[slot].extent)
        for slot, value, column, spread in sweep.scatters:
            extent = PRIMARY if spread == "row" else spread
            blockwise += [Output(placed(node), node.dtype, spread != "row", extent) for node in (value, column)]
            block_slots.append((slot, True))

        leaves = _leaves(node for terms in summed.values() for node in terms.values())
        exported = [leaf for leaf in leaves if leaf.level < Level.ELEMENT]
        places: dict[Node, int] = {leaf: leaf.slot for leaf in leaves if isinstance(leaf, ir.Load)}
        places |= {node: place for place, node in enumerate(exported, len(run_time) + len(direct))}

        def over_rows(outputs: Iterable[Output]) -> Program:
            return Program(inputs, tuple(outputs), Structure(tuple), captured=plain.captured, lengths=plain.lengths)

        sums = tuple(_sums(terms, axes, places, inputs) for axes, terms in summed.items())
        rows = over_rows([*direct.values(), *_per_row(exported)])
        return Backward(rows, tuple(direct), sums, over_rows(blockwise), tuple(block_slots))

    def _placer(self, fields: list[Node], run_time_count: int) -> Callable[[Node], Node]:
        """Makes a node of the sweep read the saved values, and the slots of the backward programs."""
        arguments, captured = len(self._arguments), len(self._plain.captured)
        done: dict[Node, Node] = {node: ir.RowInput(slot, node.dtype) for slot, node in enumerate(fields, arguments)}
        # The sweep has the arguments, the captured arrays, and then the outputs' gradients.
        slots = [*range(arguments), *range(run_time_count, run_time_count + captured)]
        slots += range(arguments + len(fields), run_time_count)

        def placed(root: Node) -> Node:
            # With saved values there is no further derivative, so nothing need be kept for the models.
            roots = ir.without_surrogates([root]) if fields else [root]
            return ir.with_slots(roots, dict(enumerate(slots)), done)[0]

        return placed


def _per_row(nodes: Iterable[Node]) -> tuple[Output, ...]:
    return tuple(Output(node, node.dtype, False) for node in nodes)


def _leaves(roots: Iterable[Node]) -> list[Node]:
    """What per-element terms read: inputs, column numbers and per-row values."""

    def is_leaf(node: Node) -> bool:
        return node.level < Level.ELEMENT or node.kind.reach is not ir.Reach.NONE

    nodes = ir.walk(roots, lambda node: () if is_leaf(node) else node.args)
    return [node for node in nodes if is_leaf(node) and not isinstance(node, ir.Constant)]


def _ignores_position(term: Node, run_time: Sequence[Input]) -> bool:
    alike = {slot for slot, each in enumerate(run_time) if not each.shape}  # Captured arrays and tables are not.
    return all(
        leaf.level < Level.ELEMENT or (isinstance(leaf, ir.Load) and leaf.slot in alike) for leaf in _leaves([term])
    )


def _sums(terms: dict[int, Node], axes: tuple[int, ...], places: dict[Node, int], known: Sequence[Input]) -> Sums:
    leaves = [leaf for leaf in _leaves(terms.values()) if places[leaf]]
    loads: dict[Node, Node] = {leaf: ir.Load(slot, leaf.dtype) for slot, leaf in enumerate(leaves, 1)}
    dtypes = (known[places[leaf]].dtype if isinstance(leaf, ir.Load) else leaf.dtype for leaf in leaves)
    inputs = (known[0], *(Input(Role.ELEMENT, dtype) for dtype in dtypes))
    outputs = tuple(
        Output(fold_of("add", Term(ir.rewrite([term], done=loads)[0]), PRIMARY).node, known[slot].dtype, False)
        for slot, term in terms.items()
    )
    return Sums(Program(inputs, outputs, Structure(tuple)), axes, tuple(places[leaf] for leaf in leaves), tuple(terms))
