"""What the library's functions do with their arguments: make rows of them, check them, and refuse options."""

from typing import Any

import numpy as np

from ... import ir
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ...ir.extent import Extent
from ..monoids import as_dtype
from ..operands import adopt, as_row, broadcast, extent_of, make, name_of, node_as, tape_of, traced, type_of
from ..promotion import float_for, promote
from ..selections import count_of, is_selection, require_one_length
from ..tape import Tape, fault, untraceable
from ..values import Row, Traced


def tape_among(*values: Any) -> Tape:
    tape = tape_of(*values)
    if tape is None:
        raise untraceable("this function's option cannot depend on traced data: annotate the argument rw.Static")
    return tape


def all_traced(*values: Any) -> list[Any]:
    """Numbers, lists and arrays as traced values, of which one is that already. None stays None."""
    tape = tape_among(*values)
    return [None if value is None else traced(tape, value) for value in values]


def rows(*values: Any) -> list[Any]:
    """Likewise, with a number as a row of one."""
    return [None if value is None else as_row(value._tape, value) for value in all_traced(*values)]


def paired(*values: Any, error: type[Exception] = ValueError) -> list[Any]:
    """Likewise, as rows that must have one length."""
    found = rows(*values)
    first, *others = given = [each for each in found if each is not None]
    message = "these rows must have the same length"
    for other in others:
        if is_selection(first) or is_selection(other):
            require_one_length(first, other, error, message)
        else:
            fail_if(not first._tape.assumptions.are_equal(first._extent, other._extent), error, message)
    together = iter(broadcast(*given))
    return [None if each is None else next(together) for each in found]


def size_of(row: Any) -> Any:
    """A row's length, as a traced int64."""
    return count_of(row)


def is_shorter(row: Any, size: int) -> Any:
    """A Python bool, unless the row is a selection."""
    return size_of(row) < size if is_selection(row) else row._tape.assumptions.is_less(row._extent, size)


def columns(tape: Tape, extent: Extent) -> Any:
    """`np.arange(extent)`."""
    return Row(tape, ir.cast(ir.Index(tape.index_dtype), "int64"), "int64", extent=tape.within_limit(extent))


def element_at(row: Any, column: Any) -> Any:
    """`row[column]` of a fixed row, with no check: the caller has kept the traced column within it."""
    return make(row._tape, row._tape.read_at(row._node, column._node), name_of(row), extent_of(column))


def fail_if(failed: Any, error: type[Exception], message: str) -> None:
    """Raises at once, or for a traced condition when the kernel meets a row that has it anywhere."""
    if isinstance(failed, Traced):
        failed._tape.check(node_as(np.any(failed), "bool"), error, message)
    elif np.any(failed):
        raise fault(error, message)


def one_of(value: Any, name: str, *choices: Any) -> Any:
    fail_if(value not in choices, ValueError, f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def refuse(function: str, **given: Any) -> None:
    """Each keyword is an option of the original that we lack, and says whether the caller has used it."""
    for option, is_given in given.items():
        if is_given:
            raise untraceable(f"{option}= of {function} cannot be used so in a body: leave it out, or call it outside")


def static(value: Any, name: str) -> Any:
    """An argument that decides what is computed, and so must be known while tracing."""
    if tape_of(value):
        raise untraceable(f"{name} cannot depend on traced data: if it is an argument, annotate it rw.Static")
    return value


def float_dtype(*values: Any) -> str:
    """The float dtype that these values promote to. Python's numbers give way, as they do in NumPy."""
    tape = tape_among(*values)
    return float_for(promote(*(type_of(adopt(tape, each)) for each in values if each is not None)).dtype)


def floating(value: Any) -> Any:
    """In the float dtype that it is computed in."""
    return as_dtype(value, COMPUTE_DTYPE_OF[float_for(name_of(value))])


def double(value: Any) -> Any:
    return as_dtype(value, "float64")
