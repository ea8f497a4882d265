"""How a kernel reaches its operands: which way its vectors run, how wide they are, and the arithmetic of an address.

What is decided here is compiled into the kernel. Sizes and most strides stay arguments, so few shapes need a new one.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..ir.dtypes import storage_name
from ..target.layout import Dim, Operand

VECTOR_BYTES = 16

# A contiguous row of at least this many vectors is peeled if it is misaligned. A shorter one gets narrower vectors.
SHORTEST_PEELED_ROW = 8

# In place of an operand's alignment: it is one number on the host, and goes to the kernel as an argument.
BY_VALUE = 0


class Vectors(NamedTuple):
    """The elements that a thread takes at a time."""

    across: bool  # They are one column of adjacent rows, not adjacent columns of one row.
    width: int
    peeled: bool  # They follow the primary's alignment, which leaves a few elements over at each edge of a row.


class Indexing(NamedTuple):
    """What is compiled in of the way from a row or column number to an offset, in elements."""

    stride: int | None  # Of the innermost dim: 0, 1, or None for an argument.
    outer_dims: int

    def parameters(self, name: str) -> list[str]:
        outer = [f"{name}{dim}_{part}" for dim in range(self.outer_dims) for part in ("multiplier", "shift", "jump")]
        return [f"{name}_stride"] * (self.stride is None) + outer

    def inner_offset(self, name: str, index: str) -> str:
        return {None: f"{index} * {name}_stride", 0: "0", 1: index}[self.stride]

    def offset(self, name: str, index: str) -> str:
        """Each outer dim adds a jump whenever the dims inside it wrap round, which needs no remainder."""
        outer = (f"{name}{dim}" for dim in range(self.outer_dims))
        jumps = [f"rw::quotient({index}, {dim}_multiplier, {dim}_shift) * {dim}_jump" for dim in outer]
        return " + ".join([self.inner_offset(name, index), *jumps])


class Access(NamedTuple):
    dtype: str
    # How a vector is moved: not at all, in one aligned piece, so if it turns out to be aligned, as one element for
    # all, or element by element.
    kind: Literal["by value", "aligned", "contiguous", "repeated", "scattered"]
    rows: Indexing
    columns: Indexing
    reused: bool  # Neighbouring rows or columns read the same elements, so they come from cache.


def full_width(itemsizes: Sequence[int]) -> int:
    """One access for the primary, which is first, and at most two for any other: more would be too far apart."""
    return min(VECTOR_BYTES // itemsizes[0], 2 * VECTOR_BYTES // max(itemsizes))


def choose_vectors(operands: Sequence[Operand], alignment: int, lengths: Sequence[int], most_rows: int) -> Vectors:
    """`alignment` is the primary's, and `lengths` are the phases'. A thread has registers for `most_rows` states."""
    primary = operands[0]
    size, row, column = primary.dtype.itemsize, primary.rows[-1], primary.columns[-1]
    across = abs(column.stride) != size and 0 < abs(row.stride) < (abs(column.stride) or math.inf)
    width = full_width([size, *(each.dtype.itemsize for each in operands if not _is_reused(each))])

    def fits(width: int) -> bool:
        if across:
            whole = width <= most_rows and all(each.rows[-1].size % width == 0 for each in operands)
        else:
            whole = all(length % width == 0 for length in lengths)
        return whole and _is_aligned(primary, alignment, across, width)

    contiguous = len(primary.columns) == 1 and column.stride == size
    if contiguous and column.size >= SHORTEST_PEELED_ROW * width and not fits(width):
        return Vectors(False, width, True)
    while width > 1 and not fits(width):
        width //= 2
    return Vectors(across, width, False)


def choose_access(operand: Operand, alignment: int, vectors: Vectors) -> Access:
    across, width, peeled = vectors
    dtype, size = storage_name(operand.dtype), operand.dtype.itemsize
    if alignment == BY_VALUE:
        return Access(dtype, "by value", Indexing(0, 0), Indexing(0, 0), True)
    *outer, inner = operand.rows if across else operand.columns
    access = Access(
        dtype, "scattered", _indexing(operand.rows, size), _indexing(operand.columns, size), _is_reused(operand)
    )
    if inner.stride == 0 and (not outer or (inner.size % width == 0 and not peeled)):
        return access._replace(kind="repeated")
    if peeled:
        return access._replace(kind="contiguous") if inner.stride == size and not outer else access
    return access._replace(kind="aligned") if width == 1 or _is_aligned(operand, alignment, across, width) else access


def choose_accesses(operands: Sequence[Operand], alignments: Sequence[int], vectors: Vectors) -> tuple[Access, ...]:
    """Peeling aligns the primary, which is first, and with it any operand whose rows start at the same elements."""

    def starts(operand: Operand) -> list[tuple[int, int]]:
        return [(dim.size, dim.stride // operand.dtype.itemsize) for dim in operand.rows]

    accesses = []
    for slot, (operand, alignment) in enumerate(zip(operands, alignments, strict=True)):
        access = choose_access(operand, alignment, vectors)
        is_in_step = not slot or (alignment == alignments[0] == VECTOR_BYTES and starts(operand) == starts(operands[0]))
        accesses.append(access._replace(kind="aligned") if access.kind == "contiguous" and is_in_step else access)
    return tuple(accesses)


def stride_arguments(operands: Sequence[Operand], alignments: Sequence[int]) -> list[int]:
    """The kernel's last arguments."""
    in_memory = (operand for operand, alignment in zip(operands, alignments, strict=True) if alignment != BY_VALUE)
    return [
        value
        for dtype, rows, columns in in_memory
        for dims in (rows, columns)
        for value in _indexing_arguments(dims, dtype.itemsize)
    ]


def _indexing_arguments(dims: Sequence[Dim], itemsize: int) -> list[int]:
    """The values of `Indexing.parameters`."""
    values = [dims[-1].stride // itemsize] if _indexing(dims, itemsize).stride is None else []
    for position, outer in enumerate(dims[:-1]):
        inner = dims[position + 1]
        jump = (outer.stride - inner.size * inner.stride) // itemsize
        values += [*reciprocal(math.prod(dim.size for dim in dims[position + 1 :])), jump]
    return values


def reciprocal(divisor: int) -> tuple[int, int]:
    """The multiplier, as a signed word, and the shift with which `rw::quotient` divides any index below 2**63."""
    divisor = max(divisor, 2)  # Only an empty array, which is never indexed, has a smaller one.
    shift = (divisor - 1).bit_length() - 1
    return -(-(1 << 64 + shift) // divisor) - (1 << 64), shift


def alignment_of(address: int) -> int:
    return math.gcd(address, VECTOR_BYTES)


def _indexing(dims: Sequence[Dim], itemsize: int) -> Indexing:
    return Indexing({0: 0, itemsize: 1}.get(dims[-1].stride), len(dims) - 1)


def _is_reused(operand: Operand) -> bool:
    return any(dim.stride == 0 and dim.size > 1 for dim in (operand.rows[-1], operand.columns[-1]))


def _is_aligned(operand: Operand, alignment: int, across: bool, width: int) -> bool:
    """Whether every vector of `width` elements is contiguous and starts on a boundary of its size."""
    (*outer, inner), others = (operand.rows, operand.columns) if across else (operand.columns, operand.rows)
    boundary = min(width * operand.dtype.itemsize, VECTOR_BYTES)
    offsets = [alignment, *(dim.stride for dim in (*outer, *others))]
    whole = not outer or inner.size % width == 0
    return inner.stride == operand.dtype.itemsize and whole and all(offset % boundary == 0 for offset in offsets)
