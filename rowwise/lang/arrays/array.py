"""What a body sees of a grid: a number, a row, or an N-d array."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ... import ir
from ...ir import Node
from ...ir.columns import Span
from ..operands import check_cast, name_of, tape_of
from ..promotion import Type
from ..slices import Cut
from ..tape import Tape, fault, untraceable
from ..values import Row, Traced
from ..views import View
from .grids import RAGGED, Grid, assembled, check_count, grid_of, long_axis, objects, spelled
from .memory import Selections
from .tables import N_D


def value_of(grid: Grid) -> Any:
    if grid.ndim > 1:
        return Array(grid)
    if grid.ndim == 0:
        return grid.pieces(None)[()]
    if isinstance(grid.memory, Selections):
        return grid.memory.rows[grid.start]
    return Line(grid)


def lifted(tape: Tape, value: Any) -> Any:
    """`np.asarray(value)`, for real arrays of any shape, and lists that may hold traced values at any depth."""
    return value if isinstance(value, Traced) else value_of(grid_of(tape, value))


def grids_of(*values: Any) -> list[Grid]:
    """Of values that include a traced one."""
    tape = tape_of(*values)
    if tape is None:
        raise untraceable("this argument cannot depend on traced data: if it is the body's own, annotate it rw.Static")
    return [grid_of(tape, value) for value in values]


def check_writable(grid: Grid) -> None:
    if not grid.ghost.flags.writeable:
        raise fault(ValueError, "assignment destination is read-only")


class Line(View):
    """A row that lies in an array's memory, as `m[0]` does. It is a slice of the flat row, which it seldom needs."""

    __slots__ = ("_grid", "_version")

    def __init__(self, grid: Grid) -> None:
        self._grid, self._tape, self._type = grid, grid.tape, Type(grid.memory.dtype)
        self._bound, self._subset, self._key = grid.shape[0], None, slice(None)
        self._version: Any = self

    @property
    def _node(self) -> Node:  # type: ignore[override]
        if self._version is not self._grid.memory.version:
            self._read, self._version = self._grid.pieces(0)[0]._node, self._grid.memory.version
        return self._read

    @property
    def _owner(self) -> Row:
        return self._grid.memory.row._owner

    @property
    def _base(self) -> Row:  # type: ignore[override]
        return self._grid.memory.row

    @property
    def _cut(self) -> Cut:  # type: ignore[override]
        check_writable(self._grid)
        (start, step, size), shift = self._grid.run, self._grid.shift
        if shift is None:
            return Cut(ir.length(start), step or 1, ir.length(size), Span(0, size, start, step or 1))
        return Cut((shift + start)._node, step or 1, ir.length(size))

    def __getitem__(self, key: Any) -> Any:
        return N_D["getitem"](self, key) if type(key) is int else super().__getitem__(key)


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    def update(array: "Array", other: Any) -> "Array":
        result = ufunc(array, other)
        check_cast(name_of(result), name_of(array), " in place: write x = x + y instead")
        array[...] = result
        return array

    return update


class Array(Traced):
    """It behaves as a NumPy array of two dimensions or more."""

    __slots__ = ("_grid",)

    def __init__(self, grid: Grid) -> None:
        self._grid, self._tape, self._type = grid, grid.tape, Type(grid.memory.dtype)

    @property
    def _node(self) -> NoReturn:  # type: ignore[override]
        """Refused, so that no operation that knows only numbers and rows takes it for a number."""
        raise untraceable(
            f"in a body, this operation takes a number or one row, not an array of shape {spelled(self._grid.shape)}: "
            "use .ravel(), or apply it to each row, as in np.stack([f(row) for row in array])"
        )

    @property
    def shape(self) -> tuple[Any, ...]:
        memory = self._grid.memory
        return tuple(
            memory.length if size == RAGGED and isinstance(memory, Selections) else size for size in self._grid.shape
        )

    @property
    def ndim(self) -> int:
        return self._grid.ndim

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def mT(self) -> Any:
        return np.swapaxes(self, -1, -2)

    @property
    def flat_row(self) -> Row:
        """The row that owns the elements: a write gives it a new node."""
        return self._grid.memory.row._owner

    def pieces(self) -> list[Traced]:
        """Its elements if it is small, and otherwise its rows along one axis."""
        return list(self._grid.pieces(long_axis(self._grid.shape)).flat)

    def from_pieces(self, pieces: Sequence[Traced]) -> "Array":
        """An array of this shape, made of other pieces."""
        axis = long_axis(self._grid.shape)
        counts = tuple(1 if each == axis else size for each, size in enumerate(self._grid.shape))
        return Array(assembled(objects(pieces, counts), axis))

    def __repr__(self) -> str:
        return f"<traced {self._type.dtype} array of shape {spelled(self._grid.shape)}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if self._grid.shape[0] == RAGGED:
            raise untraceable("this array's length depends on the data, so it cannot be unpacked: use its columns")
        check_count(self._grid.shape[:1], self._grid.shape)
        return (self[number] for number in range(len(self)))

    def __bool__(self) -> NoReturn:
        if self._grid.ghost.size > 1 and RAGGED not in self._grid.shape:
            raise fault(ValueError, "the truth value of an array with several elements is ambiguous: use .any()")
        super().__bool__()

    __hash__: Any = None
    __iadd__, __isub__, __imul__ = map(_in_place, (np.add, np.subtract, np.multiply))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, (np.divide, np.floor_divide, np.remainder))
    __ipow__, __ilshift__, __irshift__ = map(_in_place, (np.power, np.left_shift, np.right_shift))
    __iand__, __ior__, __ixor__ = map(_in_place, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
    __imatmul__ = _in_place(np.matmul)
