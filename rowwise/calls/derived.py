"""Kernels for programs that the compiler has derived. They have no body, but take the same paths as any other call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..dispatch.kernels import Kernel
from ..errors import bad_call
from ..ir.program import LONG_ROW, Program
from ..recent import cached_property
from ..target.layout import Strided
from .arguments import Call, check_shape, row_length
from .traces import Traces


def kernel_of(program: Program, length: int) -> Kernel:
    """Takes one argument for each run-time input, and `axis=` as a sorted tuple. `length` is that of a usual row."""
    has_long_rows = length >= LONG_ROW
    return program.derive(("kernel", has_long_rows), lambda: _Derived(program, has_long_rows))


def _inputs(*inputs: Any) -> None:
    """Gives a derived kernel its signature."""


class _OneProgram(Traces):
    def __init__(self, program: Program, has_long_rows: bool) -> None:
        super().__init__(_inputs)
        self._program, self._has_long_rows = program, has_long_rows

    def program(
        self, body: Callable[..., Any], call: Call, arrays: Sequence[Strided]
    ) -> tuple[Program, tuple[int, ...]]:
        # A graph that PyTorch has compiled for symbolic shapes may bring any.
        shape, axes = arrays[0].shape, call.options.axis
        for argument, array, slot in zip(call.inputs, arrays, self._program.inputs, strict=False):
            check_shape(replace(argument, role=slot.role), array, resized(shape, axes, slot.length), axes, strict=False)
        if row_length(shape, axes) >= LONG_ROW and not self._has_long_rows:
            raise bad_call(ValueError, f"this graph was compiled for rows of fewer than {LONG_ROW} elements")
        return self._program, axes


class _Derived(Kernel):
    def __init__(self, program: Program, has_long_rows: bool) -> None:
        super().__init__(_inputs)
        self._program, self._has_long_rows = program, has_long_rows

    @cached_property
    def _traces(self) -> Traces:
        return _OneProgram(self._program, self._has_long_rows)


def resized(shape: Sequence[int], axes: tuple[int, ...], length: int | None) -> tuple[int, ...]:
    """The primary's shape, with rows of `length` if that is given."""
    return tuple(size if length is None or axis not in axes else length for axis, size in enumerate(shape))
