"""A row's bits: `.view(dtype)`, `np.packbits`, `np.unpackbits` and the bitwise reductions."""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import ir
from ..ir.dtypes import numpy_dtype
from .creation import arange
from .folding import ReduceOp, State, fold
from .operands import (
    as_row,
    broadcast,
    check_axis,
    converted,
    dtype_name,
    extent_of,
    make,
    name_of,
    tape_of,
    traced,
)
from .promotion import is_float
from .reductions import UFUNC_REDUCTIONS
from .selections import compacted, count_of, first
from .sharing import may_share
from .sizes import size_or_int
from .tape import fault, untraceable
from .values import Row, Traced, overload
from .views import is_strided

_SAME_BITS = {"float32": "int32", "float64": "int64", "int32": "float32", "int64": "float64"}
# A float16's exponent and fraction, moved up to a float32's, are too small by this much.
_HALF_BIAS = 2.0**112


def _reinterpreted(value: Any) -> Any:
    dtype = _SAME_BITS[name_of(value)]
    return make(value._tape, ir.apply("reinterpret", value._node, to=dtype), dtype, extent_of(value))


def _bits_of(value: Any) -> Any:
    """As an unsigned integer of the same width."""
    dtype = name_of(value)
    if dtype in ("float16", "bfloat16"):
        wide = converted(value.astype(dtype), "float32")
        bits = _reinterpreted(wide)
        scaled = _reinterpreted(abs(wide) * (1 / _HALF_BIAS))
        half = np.where(np.isfinite(wide), scaled, bits) >> 13 & 0x7FFF | bits >> 16 & 0x8000
        value = half if dtype == "float16" else bits >> 16
    elif is_float(dtype):
        value = _reinterpreted(value)
    return value.astype(f"u{numpy_dtype(dtype).itemsize}")


def _from_bits(bits: Any, dtype: str) -> Any:
    if dtype == "bfloat16":
        return converted(_reinterpreted(bits.astype(np.int32) << 16), dtype)
    if dtype == "float16":
        moved = (bits.astype(np.int32) & 0x7FFF) << 13
        size = np.where(moved < 0x7C00 << 13, _reinterpreted(moved) * _HALF_BIAS, _reinterpreted(moved | 0x7F800000))
        return converted(np.where(bits < 0x8000, size, -size), dtype)
    return _reinterpreted(bits.astype(_SAME_BITS[dtype])) if is_float(dtype) else bits.astype(dtype)


def _split(words: Row, parts: int, width: int, is_big: bool = False) -> Any:
    """Each word as `parts` fields of `width` bits, with whatever lies above them."""
    columns = arange(traced(words._tape, words.size * parts))
    field = (~columns if is_big else columns) & (parts - 1)
    return np.take(words, columns >> parts.bit_length() - 1, mode="clip") >> (field * width).astype(words.dtype)


def _packed(fields: Row, parts: int, width: int, dtype: Any, is_big: bool = False) -> Any:
    """The inverse of `_split`. The last word is filled up with zeros."""
    tape = fields._tape
    padded = np.concatenate([compacted(fields, False), np.zeros(parts - 1, fields.dtype)]).astype(dtype)
    count = size_or_int(tape, (fields._bound + parts - 1) // parts)
    shifts = range(0, parts * width, width)[:: -1 if is_big else 1]
    words = reduce(operator.or_, (padded[at::parts][:count] << shift for at, shift in enumerate(shifts)))
    return first(words, (count_of(fields) + parts - 1) // parts) if fields._subset else words


@overload("view")
def _view(value: Traced, dtype: Any = None) -> Any:
    value = traced(value._tape, value)
    if dtype is None or dtype is np.ndarray or (name := dtype_name(dtype)) == name_of(value):
        return value
    if "float8_e4m3fn" in (name, name_of(value)) or (name != dtype and not np.dtype(dtype).isnative):
        raise untraceable(".view takes neither float8 nor another byte order in a body: view the array before the call")
    own, wanted, bits = value.dtype.itemsize, numpy_dtype(name).itemsize, _bits_of(value)
    if own != wanted and (not isinstance(value, Row) or is_strided(value)):
        raise fault(ValueError, "to view a dtype of another size, the elements must be those of a contiguous row")
    if wanted < own:
        bits = _split(bits, own // wanted, 8 * wanted).astype(f"u{wanted}")
    elif wanted > own:
        message = f"the row's bytes do not divide into elements of {name}"
        if isinstance(is_ragged := value.size % (wanted // own) != 0, Traced):
            value._tape.check(is_ragged._node, ValueError, message)
        elif is_ragged:
            raise fault(ValueError, message)
        bits = _packed(bits, wanted // own, 8 * own, f"u{wanted}")
    viewed = _from_bits(bits, name)
    if isinstance(value, Row):
        may_share(viewed, value)
    return viewed


def _is_big(bitorder: str) -> bool:
    if bitorder not in ("big", "little"):
        raise fault(ValueError, f"bitorder must be 'big' or 'little', not {bitorder!r}")
    return bitorder == "big"


@overload(np.packbits)
def _packbits(a: Traced, /, axis: Any = None, bitorder: str = "big") -> Any:
    check_axis(axis)
    if is_float(name_of(a)):
        raise fault(TypeError, "np.packbits takes integers or bools: compare the row with something first")
    return _packed(as_row(a._tape, a) != 0, 8, 1, np.uint8, _is_big(bitorder))


@overload(np.unpackbits)
def _unpackbits(a: Traced, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Any:
    check_axis(axis)
    if name_of(a) != "uint8":
        raise fault(TypeError, f"np.unpackbits takes uint8, not {name_of(a)}")
    bits = _split(as_row(a._tape, a), 8, 1, _is_big(bitorder)) & 1
    if count is None:
        return bits
    if (count := operator.index(count)) < -len(bits):
        raise fault(ValueError, "-count is larger than the number of bits")
    return np.concatenate([bits, np.zeros(max(count - len(bits), 0), np.uint8)])[:count]


class _Bitwise(ReduceOp):
    def __init__(self, ufunc: np.ufunc, neutral: Any) -> None:
        self._ufunc, self._start = ufunc, neutral

    def identity(self, dtype: np.dtype) -> State:
        return (dtype.type(self._start),)

    def lift(self, x: Any, index: Any) -> State:
        return (x,)

    def join(self, a: Any, b: Any) -> State:
        return (self._ufunc(a[0], b[0]),)


def _reduce_bits(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    check_axis(axis)
    tape = tape_of(a, where, initial)
    assert tape is not None
    row, mask = broadcast(as_row(tape, a), where)
    row = row.astype(bool if ufunc is np.logical_xor else row.dtype if dtype is None else dtype)
    if is_float(name_of(row)) or (ufunc is np.logical_xor and dtype is not None and dtype_name(dtype) != "bool"):
        raise fault(TypeError, f"np.{ufunc.__name__}.reduce takes integers or bools: convert with .astype")
    neutral = np.array(ufunc.identity).astype(row.dtype)[()]
    (result,) = fold(np.where(mask, row, neutral), _Bitwise(ufunc, neutral))
    result = converted(result, name_of(row))
    if initial is not None:
        result = ufunc(result, traced(row._tape, initial).astype(row.dtype))
    return as_row(row._tape, result) if keepdims and np.ndim(a) else result


for _ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor):
    UFUNC_REDUCTIONS[_ufunc] = f"{_ufunc.__name__}.reduce"
    overload(UFUNC_REDUCTIONS[_ufunc])(partial(_reduce_bits, _ufunc))
