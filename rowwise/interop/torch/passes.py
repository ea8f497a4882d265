"""The forward and backward passes of one call, on tensors. `compiler/gradient.py` derives their programs.

The backward pass is made of programs and of PyTorch's operators, so it can itself be differentiated and batched.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from ...calls.backward import Frame, Run, terms_by_block, whole_gradients
from ...calls.bodiless import run_program
from ...calls.call import Onward
from ...calls.outputs import unflattened, with_flat_outputs
from ...compiler.gradient import Backward, Gradient, Wanted, gradient_of
from ...ir.program import LONG_ROW, Program, Role, Structure
from .tensors import as_array, as_tensor
from .watchers import profiled

Seeds = dict[int, Tensor]  # The gradients of those outputs that have one, by position.
Runner = Callable[["Passes", Sequence[Tensor]], Sequence[Tensor]]


@dataclass(frozen=True, eq=False)
class Passes:
    """Its methods take the call's tensors, in the order of their slots."""

    name: str
    program: Program
    constants: tuple[Any, ...]  # For each run-time input: None for a tensor, and otherwise its value.
    axes: tuple[int, ...]
    length: int  # Of the rows that the program was found for.
    keepdims: bool
    target: str | None
    onward: Onward  # The way on from this adapter.
    wanted: Wanted = ()  # The gradients for which `forward` saves values.

    @cached_property
    def tensor_slots(self) -> list[int]:
        return [slot for slot, constant in enumerate(self.constants) if constant is None]

    @cached_property
    def forward_program(self) -> Program:
        if self.wanted:
            return self._gradient(self.wanted).forward
        flat = with_flat_outputs(self.program)
        return flat.derive("as a tuple", lambda: replace(flat, structure=Structure(tuple)))

    def wanted_of(self, tensors: Sequence[Tensor], needs: Sequence[bool]) -> Wanted:
        frame, needed = (
            Frame(tensors[0].shape, self.axes),
            compress(zip(self.tensor_slots, tensors, strict=True), needs),
        )
        return tuple((slot, frame.summed_axes(tensor, self.program.inputs[slot])) for slot, tensor in needed)

    def pack(self, results: Sequence[Tensor]) -> Any:
        return unflattened(results, self.program, self.axes)

    def forward(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The outputs, then the values to save. The tensors must be plain."""
        with profiled(self.name):
            inputs = self.inputs(tensors)
            return self._run(self.forward_program, inputs, self.axes, self.length, keepdims=self.keepdims)

    def backward(
        self,
        tensors: Sequence[Tensor],
        saved: Sequence[Tensor],
        needs: Sequence[bool],
        seeds: Seeds,
        runner: Runner | None = None,
    ) -> list[Tensor]:
        """The gradients of the tensors that `needs` marks. With no `saved`, it recomputes those values.

        Without a `runner` for its programs, the tensors must be plain, and autograd records nothing.
        """
        wanted, frame = self.wanted_of(tensors, needs), Frame(tensors[0].shape, self.axes)
        saved = saved if wanted == self.wanted else ()
        backward = self._gradient(wanted).backward(tuple(seeds), uses_saved=bool(saved))
        extras = [*saved, *seeds.values()]
        if self.keepdims:
            roles = (slot.role for slot in backward.rows.inputs[len(self.constants) :])
            extras = [v.squeeze(self.axes) if r is Role.PER_ROW else v for v, r in zip(extras, roles, strict=False)]
        inputs = [*self.inputs(tensors), *extras]
        if runner:
            found = self._gradients(backward, inputs, frame, partial(self._run_by, runner))
        else:
            with profiled(f"{self.name} backward"):
                found = self._gradients(backward, inputs, frame, self._run)
        return [_shaped_like(inputs[slot], found.get(slot)) for slot, _ in wanted]

    def _gradient(self, wanted: Wanted) -> Gradient:
        return gradient_of(with_flat_outputs(self.program), wanted, "int32" if self.length < LONG_ROW else "int64")

    def inputs(self, tensors: Sequence[Any]) -> list[Any]:
        """The tensors and the constants, in the order of their slots."""
        remaining = iter(tensors)
        return [next(remaining) if constant is None else constant for constant in self.constants]

    def _run(
        self, program: Program, inputs: list[Any], axes: tuple[int, ...], length: int, keepdims: bool = False
    ) -> Sequence[Tensor]:
        if not program.outputs:
            return ()
        if is_on_cpu := all(each.is_cpu for each in inputs if isinstance(each, Tensor)):
            inputs = [as_array(each) if isinstance(each, Tensor) else each for each in inputs]
        results = run_program(self.onward, program, length, inputs, axis=axes, keepdims=keepdims, target=self.target)
        return [*map(as_tensor, results)] if is_on_cpu else results

    def _run_by(
        self, runner: Runner, program: Program, inputs: list[Any], axes: tuple[int, ...], length: int
    ) -> Sequence[Tensor]:
        if not program.outputs:
            return ()
        constants = tuple(None if isinstance(each, Tensor) else each for each in inputs)
        name = f"{self.name} backward"
        passes = Passes(name, program, constants, axes, int(length), False, self.target, self.onward)
        return runner(passes, [each for each in inputs if isinstance(each, Tensor)])

    def _gradients(self, backward: Backward, inputs: list[Any], frame: Frame, run: Run) -> dict[int, Tensor]:
        slots, found = backward.rows.inputs, whole_gradients(backward, frame, self.length, inputs, run)
        for slot, result in found.items():
            if slots[slot].role in (Role.PER_ROW, Role.SCALAR):
                found[slot] = result.sum_to_size(inputs[slot].shape)
        blocks = terms_by_block(backward, frame, self.length, inputs, run) if backward.block_slots else ()
        for slot, place, term, columns, shape in blocks:
            if slots[slot].shape:
                total = found[slot] if slot in found else term.new_zeros(inputs[slot].numel())
                found[slot] = total.index_add(0, columns.flatten(), term.flatten())
                continue
            if columns is not None:
                term = self._scattered(term, columns, shape)
            if slot not in found:  # Made from a term, the total is batched whenever the terms are.
                found[slot] = term.new_zeros(frame.sizes(inputs[slot], slots[slot].role))
            total = found[slot][place]
            total += term.sum_to_size(total.shape)
        return found

    def _scattered(self, values: Tensor, columns: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Zeros, with each value added at its column of its row."""
        last = tuple(range(-len(self.axes), 0))
        total = values.new_zeros(shape).movedim(self.axes, last)
        values, columns = (each.movedim(self.axes, last).flatten(last[0]) for each in (values, columns))
        return total.flatten(last[0]).scatter_add(-1, columns, values).view(total.shape).movedim(last, self.axes)


def _shaped_like(tensor: Tensor, gradient: Tensor | None) -> Tensor:
    if gradient is None:
        return torch.zeros_like(tensor)
    if gradient.shape != tensor.shape:
        gradient = gradient.reshape(tensor.shape)
    return gradient.to(tensor.device, tensor.dtype)
