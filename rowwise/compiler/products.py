"""Products that neither overflow nor underflow on the way: their exponents are added up apart, as integers."""

import math
from typing import NamedTuple

import numpy as np

from .. import ir
from ..ir import Node
from ..ir.extent import Extent
from .terms import Term, where

_BITS = {"float32": "int32", "float64": "int64"}


class Unbounded(NamedTuple):
    """`fraction * 2**exponent`. The fraction's size is from 1 to 2, unless it is 0, infinite or NaN."""

    fraction: Term
    exponent: Term  # An int64.

    def times(self, other: "Unbounded") -> "Unbounded":
        product = self.fraction * other.fraction
        fits = product.op("absolute") < 2
        return Unbounded(where(fits, product, product * 0.5), self.exponent + other.exponent + (1 - fits.to("int64")))

    def over(self, other: "Unbounded") -> Term:
        return Unbounded(self.fraction / other.fraction, self.exponent - other.exponent).rounded()

    def rounded(self) -> Term:
        """By two factors, each of which is a normal number, so that only the second rounds."""
        dtype = self.fraction.node.dtype
        info = np.finfo(dtype)
        exponent = self.exponent.op("maximum", 2 * info.minexp).op("minimum", 2 * info.maxexp - 2).to(_BITS[dtype])
        half = exponent.op("right_shift", 1)
        first, second = ((each + (info.maxexp - 1)).op("left_shift", info.nmant) for each in (half, exponent - half))
        return self.fraction * _as(first, dtype) * _as(second, dtype)


def _as(value: Term, dtype: str) -> Term:
    return Term(ir.apply("reinterpret", value.node, to=dtype))


def unbounded(x: Term) -> Unbounded:
    dtype, size = x.node.dtype, x.op("absolute")
    info = np.finfo(dtype)
    is_subnormal = size < float(info.smallest_normal)
    bits = _as(where(is_subnormal, x * 2.0**info.nmant, x), _BITS[dtype])
    field, one = (2 * info.maxexp - 1) << info.nmant, (info.maxexp - 1) << info.nmant
    exponent = (bits.op("bitwise_and", field) - one).op("right_shift", info.nmant)
    fraction = _as(bits.op("bitwise_and", ~field).op("bitwise_or", one), dtype)
    is_ordinary = (size.like(0) < size).op("bitwise_and", size < math.inf)
    return Unbounded(where(is_ordinary, fraction, x), where(is_subnormal, exponent - info.nmant, exponent).to("int64"))


def unbounded_product(x: Term, extent: Extent) -> Unbounded:
    def nodes(state: Unbounded) -> tuple[Node, ...]:
        return tuple(each.node for each in state)

    dtypes = list(enumerate((x.node.dtype, "int64")))
    left, right = (Unbounded(*(Term(side(*each)) for each in dtypes)) for side in (ir.State, ir.Other))
    monoid = ir.Monoid(None, (x.like(1).node, ir.constant(0, "int64")), nodes(left.times(right)))
    return Unbounded(*map(Term, ir.fields_of(ir.Fold(monoid, extent, x.node, nodes(left.times(unbounded(x)))))))
