"""Normalisations, quantisation, and the fusions of RMS norm with what usually comes before and after it."""

from typing import Any

import numpy as np

from ..calls.roles import PerColumn, Static
from ..dispatch.kernels import builtin
from ..lang.functions import LARGEST, rsqrt
from ..lang.monoids import as_dtype
from ..lang.norms import scaled_centre, scaled_norm, scaled_squares
from ..lang.operands import dtype_name, name_of
from ..lang.promotion import float_for
from ..lang.slopes import differentiated_as
from ..lang.tape import fault
from .mixups import looks_like, weight_is_no_shape
from .shared import count_like, is_static_zero, like, number, widened


@builtin(check=looks_like(1, "ddof", "axis"))
def standardize(x: Any, ddof: Any = 0, *, axis: Any = -1, out: Any = None, target: Any = None) -> Any:
    """`(x - mean(x)) / std(x, ddof=ddof)`. A constant row gives NaN."""
    z = widened(x)
    (deviations, m2), _ = scaled_centre(z, count_like(z))
    return like(x, deviations * rsqrt(m2 / (count_like(z) - like(z, number("ddof", ddof)))))


@builtin(check=looks_like(2, "eps", "axis"))
def normalize(x: Any, ord: Static = 2, eps: Any = 1e-12, *, axis: Any = -1, out: Any = None, target: Any = None) -> Any:
    """`x / max(vector_norm(x, ord), eps)`, without overflow or underflow in the norm."""
    z = widened(x)
    size, scale = scaled_norm(z, float(number("ord", ord)))
    # Two products, since the reciprocal of an extreme norm would be infinite or subnormal.
    return like(x, z * scale * (1 / np.maximum(size, like(z, number("eps", eps)) * scale)))


@builtin(check=weight_is_no_shape)
def layer_norm(
    x: Any,
    weight: PerColumn = None,
    bias: PerColumn = None,
    eps: Any = 1e-5,
    *,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`. A large offset does not spoil it."""
    z = widened(x)
    (deviations, m2), scale = scaled_centre(z, count_like(z))
    y = deviations * rsqrt(m2 / count_like(z) + like(z, number("eps", eps)) * scale * scale)
    if weight is not None:
        y = y * like(z, weight)
    if bias is not None:
        y = y + like(z, bias)
    return like(x, y)


def _rms_norm(x: Any, z: Any, weight: Any, eps: Any, weight_offset: Any, multiply_before_cast: bool) -> Any:
    """The norm of `z`, in `z`'s dtype. The cast that may come before the weight is to `x`'s."""
    squares, scale = scaled_squares(z)
    y = z * (rsqrt(squares / count_like(z) + like(z, number("eps", eps)) * scale * scale) * scale)
    offset = number("weight_offset", weight_offset)
    if weight is None:
        return y
    if not multiply_before_cast:
        y = like(z, y.astype(float_for(name_of(x))))
    return y * (like(z, weight) if is_static_zero(offset) else like(z, weight) + like(z, offset))


@builtin(check=weight_is_no_shape)
def rms_norm(
    x: Any,
    weight: PerColumn = None,
    eps: Any = 1e-6,
    weight_offset: Any = 0.0,
    multiply_before_cast: Static = True,
    *,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """`x / sqrt(mean(x * x) + eps) * (weight + weight_offset)`.

    Without `multiply_before_cast`, a narrow float is rounded before the weight is applied, as well as after.
    """
    return like(x, _rms_norm(x, widened(x), weight, eps, weight_offset, multiply_before_cast))


@builtin
def add_rms_norm(
    x: Any,
    residual: Any,
    weight: PerColumn,
    *,
    eps: Any = 1e-6,
    weight_offset: Any = 0.0,
    multiply_before_cast: Static = True,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """The pair `(rms_norm(x + residual, ...), x + residual)`."""
    total = x + residual
    return like(x, _rms_norm(x, widened(total), weight, eps, weight_offset, multiply_before_cast)), total


@builtin
def rms_norm_rope(
    x: Any,
    weight: PerColumn,
    cos: Any,
    sin: Any,
    *,
    eps: Any = 1e-6,
    weight_offset: Any = 0.0,
    multiply_before_cast: Static = True,
    axis: Any = -1,
    out: Any = None,
    target: Any = None,
) -> Any:
    """`h * cos + rotate_half(h) * sin` for `h = rms_norm(x, ...)`, where `rotate_half([a, b])` is `[-b, a]`."""
    half, odd = divmod(len(x), 2)
    if odd:
        raise fault(ValueError, f"rms_norm_rope rotates the halves of a row, so its length must be even, not {len(x)}")
    h = _rms_norm(x, widened(x), weight, eps, weight_offset, multiply_before_cast)
    return like(x, h * like(h, cos) + np.concatenate([-h[half:], h[:half]]) * like(h, sin))


def _quantize(z: Any, dtype: Any) -> tuple[Any, Any]:
    name = dtype_name(dtype)
    if name not in ("int8", "float8_e4m3fn"):
        raise fault(TypeError, f"dtype must be int8 or float8_e4m3fn, not {name}")
    largest = 127 if name == "int8" else LARGEST[name]
    scale = np.max(np.abs(z), initial=0) / largest
    scale = np.where(scale == 0, 1, scale)
    # Integers are cheaper to clip than floats, which may be NaN.
    steps = np.rint(z / scale).astype(np.int32) if name == "int8" else z / scale
    # The clip only undoes rounding, so the largest element is no tie with it.
    return as_dtype(differentiated_as(np.clip(steps, -largest, largest), steps), name), scale


@builtin
def quantize(x: Any, dtype: Any, *, axis: Any = -1, keepdims: bool = False, out: Any = None, target: Any = None) -> Any:
    """The pair `(q, scale)`, with `x` close to `q * scale`. `dtype` is int8 or float8_e4m3fn.

    `scale` is `max(abs(x)) / largest(dtype)`, float32 or wider, and 1 for a row of zeros. `q` rounds to even and clips.
    """
    return _quantize(widened(x), dtype)


@builtin
def rms_norm_quantize(
    x: Any,
    weight: PerColumn,
    dtype: Any,
    *,
    eps: Any = 1e-6,
    weight_offset: Any = 0.0,
    multiply_before_cast: Static = True,
    axis: Any = -1,
    keepdims: bool = False,
    out: Any = None,
    target: Any = None,
) -> Any:
    """`quantize(rms_norm(x, ...), dtype)`, with no rounding in between."""
    return _quantize(_rms_norm(x, widened(x), weight, eps, weight_offset, multiply_before_cast), dtype)
