"""What `len`, `.size` and `.shape` give a body: a length that is a number only once something needs it to be one.

A `Size` is the quick way to serve every length with one trace, and never the only way: if a trace that was given one
fails, `trace` tries again with real ints.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ir
from ..ir.extent import Extent
from . import ranges
from .stand_ins import stands_in_for
from .subsets import ZERO
from .tape import Tape
from .values import Row, Traced, overload

# Python's ints do not overflow. Below this, a product of five lengths fits int64 too.
_MULTIPLIED_BELOW = 2**12


def size_or_int(tape: Tape, extent: Extent) -> "Size | int":
    if isinstance(extent, int) or tape.assumptions.is_tied:
        return tape.assumptions.fixed(extent)
    tape.gave_sizes = True
    return Size(tape, extent)


@overload("len")
def length_of(row: Row) -> Any:
    """`len(row)`: an int, a `Size`, or for a selection a Python int for each row."""
    if row._subset:
        tape, count = row._tape, row._subset.count
        if ranges.highest(tape, count) is None or not ranges.is_at_most(tape, ZERO, count):
            tape.ranges[count] = 0, row._bound
        return Traced(tape, count, "int64", weak=True)
    return size_or_int(row._tape, row._extent)


@stands_in_for("builtins.len")
def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Traced) and value.ndim else len(value)


def are_static(*values: Any) -> bool:
    """Whether Python's own functions can take all of these."""
    return all(isinstance(each, Size) or not isinstance(each, Traced) for each in values)


def static_extent(value: Any) -> Extent | None:
    """An integer as an extent, unless it is known only when the kernel runs."""
    if not isinstance(value, Traced):
        return operator.index(value)
    if value.ndim or "int" not in value._type.dtype:
        return None
    node = value._node
    return node.value if isinstance(node, ir.Constant) else node.extent if isinstance(node, ir.Length) else None


def _arithmetic(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    function = getattr(operator, name, divmod)

    def apply(size: "Size", other: Any, is_reflected: bool) -> Any:
        pair = (other, size) if is_reflected else (size, other)
        if isinstance(other, Size) or type(other) is int:
            exact = _exact(size._tape, name, *(each._size if isinstance(each, Size) else each for each in pair))
            if exact is not None:
                return exact
        if _stays_traced(name, size, *pair):
            return getattr(Traced, f"__{'r' * is_reflected}{name.rstrip('_')}__")(size, other)
        return function(*(int(each) if isinstance(each, Size) else each for each in pair))

    return lambda size, other: apply(size, other, False), lambda size, other: apply(size, other, True)


def _exact(tape: Tape, name: str, left: Any, right: Any) -> Any:
    """The result, if it is an extent too."""
    tape.charge()
    if name in ("add", "sub"):
        return size_or_int(tape, getattr(operator, name)(left, right))
    if name == "mul" and int in (type(left), type(right)):
        extent, factor = (left, right) if type(right) is int else (right, left)
        return size_or_int(tape, extent * factor) if abs(factor) < 2**20 else None
    if name in ("floordiv", "mod", "divmod") and type(right) is int and 0 < right < 2**20:
        quotient = left // right
        results = size_or_int(tape, quotient), size_or_int(tape, left - quotient * right)
        return results if name == "divmod" else results[name == "mod"]
    return None


def _stays_traced(name: str, size: "Size", left: Any, right: Any) -> bool:
    """Whether 64-bit arithmetic gives Python's answer, or the other operand leaves no choice."""
    if not are_static(left, right):
        return True
    if not all(isinstance(each, Size | int | float | np.number) for each in (left, right)):
        return False
    if name == "truediv":
        return bool(right != 0)
    if any(isinstance(each, float | np.floating) for each in (left, right)):
        return name in ("add", "sub", "mul") or (name == "pow" and left is size and size > 0)
    is_power = name == "pow" and type(right) is int and 0 <= right < 5
    return (is_power or (name == "mul" and type(left) is type(right))) and abs(size) < _MULTIPLIED_BELOW


def _comparison(name: str) -> Callable[..., Any]:
    test = getattr(operator, name)

    def compare(size: "Size", other: Any) -> Any:
        if not are_static(other):
            return getattr(Traced, f"__{name}__")(size, other)
        if not isinstance(other, Size | int | np.integer):
            return test(int(size), other)
        left, right, known = size._size, other._size if isinstance(other, Size) else int(other), size._tape.assumptions
        if name in ("eq", "ne"):
            return known.are_equal(left, right) == (name == "eq")
        return (known.is_less(left, right) if name in ("lt", "ge") else known.is_less(right, left)) == (name[1] == "t")

    return compare


class Size(Traced):
    """A Python int that depends on the row length alone. Comparing it gives a real bool."""

    __slots__ = ("_size",)

    def __init__(self, tape: Tape, extent: Extent) -> None:
        super().__init__(tape, ir.length(extent), "int64", weak=True)
        self._size = extent

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("truediv")
    __floordiv__, __rfloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__ = _arithmetic("mod")
    __divmod__, __rdivmod__ = _arithmetic("divmod")
    __pow__, __rpow__ = _arithmetic("pow")
    __lshift__, __rlshift__ = _arithmetic("lshift")
    __rshift__, __rrshift__ = _arithmetic("rshift")
    __and__, __rand__ = _arithmetic("and_")
    __or__, __ror__ = _arithmetic("or_")
    __xor__, __rxor__ = _arithmetic("xor")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, ("lt", "le", "gt", "ge", "eq", "ne"))

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self != 0)

    def __index__(self) -> int:  # type: ignore[override]
        return self._tape.assumptions.fixed(self._size)

    __int__ = __trunc__ = __index__  # type: ignore[assignment]

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else round(int(self), digits)

    def __float__(self) -> float:  # type: ignore[override]
        return float(int(self))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(int(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:  # type: ignore[override]
        return np.array(int(self), dtype)

    def __repr__(self) -> str:
        return str(int(self))

    __str__ = __repr__

    def __format__(self, spec: str) -> str:
        return format(int(self), spec)
