"""The forward and backward passes of one call, on tensors. `compiler/gradient.py` derives their programs.

Everything here is itself differentiable, which is how a second derivative is found.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...calls.bodiless import run_program
from ...calls.call import Onward
from ...calls.shapes import resized, row_length
from ...compiler.gradient import Backward, Gradient, Wanted, gradient_of
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ...ir.program import LONG_ROW, Input, Program, Role
from ...target.layout import spanned_axes
from .tensors import as_array, as_tensor

# Terms that are stored before they are summed come in this many blocks of rows, unless those would be tiny.
BLOCKS, SMALLEST_BLOCK = 16, 2**18


class Frame:
    """The axes of a call, and where each kind of input lies along them."""

    def __init__(self, shape: Sequence[int], axes: tuple[int, ...]) -> None:
        self.shape, self.axes = tuple(shape), axes
        self.kept = spanned_axes(Role.PER_ROW, len(shape), axes)

    def sizes(self, value: Any, role: Role) -> list[int]:
        """The shape of an input, with a 1 for each of the primary's axes that it lacks."""
        sizes = [1] * len(self.shape)
        for axis, size in zip(
            reversed(spanned_axes(role, len(self.shape), self.axes)), reversed(value.shape), strict=False
        ):
            sizes[axis] = size
        return sizes

    def summed_axes(self, tensor: Tensor, slot: Input) -> tuple[int, ...]:
        if slot.role in (Role.PER_ROW, Role.SCALAR):
            return ()
        pairs = zip(self.sizes(tensor, slot.role), resized(self.shape, self.axes, slot.length), strict=True)
        return tuple(axis for axis, (size, full) in enumerate(pairs) if size == 1 and full != 1)

    def cut(self, value: Any, role: Role, axis: int | None, rows: slice) -> Any:
        """The part of an input that goes with some rows."""
        spanned = spanned_axes(role, len(self.shape), self.axes)
        if axis is None or axis not in spanned or self.sizes(value, role)[axis] == 1:
            return value
        return value[(..., rows, *(slice(None) for each in spanned if each > axis))]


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

        values = _unwrapped(inputs)
        results = self._run(backward.rows, values, self.axes, self.length)
        found = {slot: _wrapped(result) for slot, result in zip(backward.row_slots, results, strict=False)}
        for slot, result in found.items():
            if slots[slot].role in (Role.PER_ROW, Role.SCALAR):
                found[slot] = result.sum_to_size(inputs[slot].shape)
        values = [*values, *results]
        for sums in backward.sums:
            roles = (slots[place].role if place < len(inputs) else Role.PER_ROW for place in sums.reads)
            reads = [values[p].reshape(frame.sizes(values[p], r)) for p, r in zip(sums.reads, roles, strict=True)]
            totals = self._run(sums.program, [values[0], *reads], sums.axes, row_length(frame.shape, sums.axes))
            found.update(zip(sums.slots, map(_wrapped, totals), strict=True))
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
        axis = max(frame.kept, key=frame.shape.__getitem__, default=None)
        count = 1 if axis is None else frame.shape[axis]
        blocks = min(math.prod(frame.shape) // SMALLEST_BLOCK + 1, BLOCKS)
        step = max(-(-count // blocks), 1)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            block = [frame.cut(value, slot.role, axis, rows) for value, slot in zip(inputs, slots, strict=False)]
            terms = iter(self._run(backward.blocks, block, self.axes, self.length))
            for slot, is_scattered in backward.block_slots:
                term, total = next(terms), frame.cut(totals[slot], Role.ELEMENT, axis, rows)
                if is_scattered:
                    term = self._scattered(term, next(terms), resized(block[0].shape, self.axes, slots[slot].length))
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
