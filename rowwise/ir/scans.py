"""The scans that have a name. A target may have code of its own for each, and reads the join of any other."""

from collections.abc import Callable

import numpy as np

from .. import ir
from . import Node
from .dtypes import FLOATS
from .extent import Extent


def _is_nan(value: Node) -> Node:
    return ir.apply("not_equal", value, value)


def _unless_nan(chosen: Node, other: Node) -> Node:
    return ir.apply("where", _is_nan(chosen), other, chosen)


def _better(is_first: Node, a: Node, b: Node) -> Node:
    return ir.apply("where", ir.apply("bitwise_or", is_first, _is_nan(b)), a, b)


# The last four skip NaN.
_JOINS: dict[str, Callable[[Node, Node], Node]] = {
    "sum": lambda a, b: ir.apply("add", a, b),
    "product": lambda a, b: ir.apply("multiply", a, b),
    "max": lambda a, b: ir.apply("maximum", a, b),
    "min": lambda a, b: ir.apply("minimum", a, b),
    "nanmax": lambda a, b: _better(ir.apply("less", b, a), a, b),
    "nanmin": lambda a, b: _better(ir.apply("less", a, b), a, b),
    "first": _unless_nan,
    "last": lambda a, b: _unless_nan(b, a),
}


def _identity(name: str, dtype: str) -> float:
    if name in ("max", "min"):
        limits = (-np.inf, np.inf) if dtype in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return limits[name == "min"]
    return {"sum": 0, "product": 1}.get(name, np.nan)


def scanned(name: str, row: Node, extent: Extent, reverse: bool = False, period: int = 0) -> Node:
    dtype = row.dtype
    join = _JOINS[name](ir.State(0, dtype), ir.Other(0, dtype))
    monoid = ir.Monoid(name, (ir.constant(_identity(name, dtype), dtype),), (join,))
    return ir.Produced(ir.Scan(monoid, extent, (row,), reverse, period), 0)


def scaled(value: Node, factor: Node) -> Node:
    """A product in which zero times anything is zero."""
    product, zero = ir.apply("multiply", value, factor), ir.constant(0, value.dtype)
    has_zero = ir.apply("bitwise_or", *(ir.apply("equal", each, zero) for each in (value, factor)))
    return ir.apply("where", ir.apply("bitwise_and", _is_nan(product), has_zero), zero, product)


def recurrence(factors: Node, terms: Node, extent: Extent, reverse: bool = False) -> Node:
    """`y[i] = factors[i] * y[i - 1] + terms[i]`, from 0, in float64. In reverse it reads `y[i + 1]`."""
    earlier, later = (ir.Other, ir.State) if reverse else (ir.State, ir.Other)
    factor, term = later(0, "float64"), later(1, "float64")
    join = scaled(earlier(0, "float64"), factor), ir.apply("add", scaled(earlier(1, "float64"), factor), term)
    monoid = ir.Monoid("affine", (ir.constant(1, "float64"), ir.constant(0, "float64")), join)
    return ir.Produced(ir.Scan(monoid, extent, (factors, terms), reverse, 0), 1)
