"""Second passes, for just the rows whose first has left the range of its dtype.

Each is a branch that works on the row times a power of two. These functions take real values as well as traced ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ir
from ..compiler.products import unbounded_product
from ..compiler.terms import Term
from ..ir.branches import branch
from ..ir.dtypes import COMPUTE_DTYPE_OF, FLOATS
from .operands import name_of, node_as
from .selections import padded
from .slopes import differentiated_as, stop_gradient
from .values import Traced

# Times this, a sum of up to 2**64 terms is finite.
SUMS_SCALE = 2.0**-64
# Times this, so is one of 2**50 squares. Where the squares overflowed, the largest of them are still far from 0.
SQUARES_SCALE = {"float32": 2.0**-90, "float64": 2.0**-600}


def can_overflow(source: str, dtype: str) -> bool:
    """Whether values of the dtype `source` are large enough for sums of them, or of their squares, to leave `dtype`."""
    return COMPUTE_DTYPE_OF[dtype] in FLOATS and COMPUTE_DTYPE_OF[source] in (COMPUTE_DTYPE_OF[dtype], "float64")


def overflowed(total: Any) -> Any:
    """Whether a sum is infinite, or is a NaN that infinities may have made."""
    if not isinstance(total, Traced):
        return ~np.isfinite(total)
    return Traced(total._tape, ir.apply("overflowed", total._node), "bool")


def rescued(is_needed: Any, scale: float, again: Callable[[Any], Sequence[Any]], plain: Sequence[Any]) -> list[Any]:
    """`again(scale) if is_needed else plain`, as constants: the caller says what their derivatives are.

    `scale` has the dtype of the first plain value. For other rows it is 1, which makes no slow subnormal numbers.
    """
    if not isinstance(is_needed, Traced):
        return list(again(np.asarray(plain[0]).dtype.type(scale)) if is_needed else plain)
    tape, dtype = is_needed._tape, plain[0]._node.dtype
    chosen = ir.apply("where", is_needed._node, ir.constant(scale, dtype), ir.constant(1, dtype))

    def nodes(values: Sequence[Any]) -> list[ir.Node]:
        return [node_as(value, dtype) for value in values]

    ends = branch(is_needed._node, [chosen], lambda node: nodes(again(Traced(tape, node, dtype))), nodes(plain))
    return [stop_gradient(Traced(tape, node, name_of(plain[0]))) for node in ends]


def with_rescue(plain: Any, is_needed: Any, scale: float, again: Callable[[Any], Any]) -> Any:
    """One value, whose derivatives do not depend on it, and so are those of `plain` in either case."""
    return differentiated_as(rescued(is_needed, scale, lambda factor: [again(factor)], [plain])[0], plain)


def product_of(row: Any, plain: Traced) -> Traced:
    """The product of a row of floats, given the plain one. A partial product may have reached 0 or infinity."""
    size, dtype = np.abs(plain), plain._node.dtype

    def again(one: Traced) -> Traced:
        product = unbounded_product(Term(padded(row * one, 1)._node), row._bound)
        return Traced(row._tape, product.rounded().node, dtype)

    has_partials = Traced(row._tape, ir.apply("less", ir.constant(1, "int64"), ir.length(row._bound)), "bool")
    is_out_of_range = overflowed(plain) | (size < float(np.finfo(dtype).smallest_normal))
    return with_rescue(plain, is_out_of_range & has_partials, 1, again)
