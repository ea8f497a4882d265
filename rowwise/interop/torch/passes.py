"""The forward and backward passes of one call, on tensors. `compiler/gradient.py` derives their programs.

Everything here is itself differentiable, which is how a second derivative is found.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...calls.backward import Frame, terms_by_block, whole_gradients
from ...calls.bodiless import run_program
from ...calls.call import Onward
from ...compiler.gradient import Backward, Gradient, Wanted, gradient_of
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ...ir.program import LONG_ROW, Program, Role
from .tensors import as_array, as_tensor


@dataclass(frozen=True, eq=False)
class Passes:
    """Its methods take the call's tensors, in the order of their slots."""

    program: Program
    wanted: Wanted
    constants: tuple[Any, ...]  # For each run-time input: None for a tensor, and otherwise its value.
    axes: tuple[int, ...]
    length: int  # Of the rows that the program was found for.
    keepdims: bool
    target: str | None
    onward: Onward  # Where the calls of its programs start.

    @cached_property
    def gradient(self) -> Gradient:
        return gradient_of(self.program, self.wanted, "int32" if self.length < LONG_ROW else "int64")

    def inputs(self, tensors: Sequence[Any]) -> list[Any]:
        remaining = iter(tensors)
        return [next(remaining) if constant is None else constant for constant in self.constants]

    def forward(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The outputs, then the values to save."""
        inputs = self.inputs(_unwrapped(tensors))
        results = self._run(self.gradient.forward, inputs, self.axes, self.length, self.keepdims)
        return [_wrapped(result) for result in results]

    def backward(
        self, tensors: Sequence[Tensor], saved: Sequence[Tensor], given: tuple[int, ...], seeds: Sequence[Tensor]
    ) -> list[Tensor]:
        """The wanted gradients, from `seeds`, those of the outputs at `given`. With no `saved`, it recomputes them."""
        backward, frame = self.gradient.backward(given, uses_saved=bool(saved)), Frame(tensors[0].shape, self.axes)
        slots, extras = backward.rows.inputs, [*saved, *seeds]
        if self.keepdims:
            roles = (slot.role for slot in slots[len(self.constants) :])
            extras = [v.squeeze(self.axes) if r is Role.PER_ROW else v for v, r in zip(extras, roles, strict=False)]
        inputs = [*self.inputs(tensors), *extras]

        whole = whole_gradients(backward, frame, self.length, _unwrapped(inputs), self._run)
        found = {slot: _wrapped(result) for slot, result in whole.items()}
        for slot, result in found.items():
            if slots[slot].role in (Role.PER_ROW, Role.SCALAR):
                found[slot] = result.sum_to_size(inputs[slot].shape)
        if backward.block_slots:
            found |= self._by_blocks(backward, inputs, frame)
        return [_shaped_like(inputs[slot], found.get(slot)) for slot, _ in self.wanted]

    def _run(
        self, program: Program, inputs: list[Any], axes: tuple[int, ...], length: int, keepdims: bool = False
    ) -> Sequence[Any]:
        if not program.outputs:
            return ()
        return run_program(self.onward, program, length, inputs, axis=axes, keepdims=keepdims, target=self.target)

    def _by_blocks(self, backward: Backward, inputs: list[Any], frame: Frame) -> dict[int, Tensor]:
        slots, totals = backward.blocks.inputs, {}
        for slot, _ in backward.block_slots:
            dtype = getattr(torch, COMPUTE_DTYPE_OF[slots[slot].dtype])
            totals[slot] = inputs[0].new_zeros(frame.sizes(inputs[slot], slots[slot].role), dtype=dtype)
        for slot, place, term, columns, shape in terms_by_block(backward, frame, self.length, inputs, self._run):
            if columns is not None:
                term = self._scattered(term, columns, shape)
            total = totals[slot][place]
            total += term.sum_to_size(total.shape)
        return totals

    def _scattered(self, values: Tensor, columns: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Zeros, with each value added at its column of its row."""
        last = tuple(range(-len(self.axes), 0))
        total = values.new_zeros(shape).movedim(self.axes, last)
        values, columns = (each.movedim(self.axes, last).flatten(last[0]) for each in (values, columns))
        return total.flatten(last[0]).scatter_add(-1, columns, values).view(total.shape).movedim(last, self.axes)


def _unwrapped(values: Sequence[Any]) -> list[Any]:
    """CPU tensors as arrays, unless autograd is recording. That spares every kernel the way round through PyTorch."""
    if torch.is_grad_enabled() or not all(each.is_cpu for each in values if isinstance(each, Tensor)):
        return list(values)
    return [as_array(each) if isinstance(each, Tensor) else each for each in values]


def _wrapped(result: Any) -> Tensor:
    return result if isinstance(result, Tensor) else as_tensor(result)


def _shaped_like(tensor: Tensor, gradient: Tensor | None) -> Tensor:
    if gradient is None:
        return torch.zeros_like(tensor)
    if gradient.shape != tensor.shape:
        gradient = gradient.reshape(tensor.shape)
    return gradient.to(tensor.device, tensor.dtype)
