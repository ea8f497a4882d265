"""NumPy 2's type promotion, by dtype name, so that it is the same whichever versions are installed."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..ir.dtypes import FLOATS, NARROW_FLOATS


class Type(NamedTuple):
    dtype: str
    # A Python scalar. Its dtype is bool, int64 or float64, but it takes that of what it meets, if the kind allows.
    weak: bool = False


def is_float(dtype: str) -> bool:
    return dtype in FLOATS or dtype in NARROW_FLOATS


def is_integer(dtype: str) -> bool:
    return "int" in dtype


def _rank(dtype: str) -> int:
    return 2 if is_float(dtype) else int(is_integer(dtype))


@cache
def promote_pair(first: Type, second: Type) -> Type:
    if first.weak or second.weak:
        # Of two of the same kind, the strong one wins.
        winner = max(first, second, key=lambda each: (_rank(each.dtype), not each.weak))
        return Type(winner.dtype, first.weak and second.weak)
    dtypes = {first.dtype, second.dtype}
    narrow = [dtype for dtype in NARROW_FLOATS if dtype in dtypes]
    if len(narrow) == 2:
        return Type("float32" if "float16" in narrow else "bfloat16")
    # Against any other dtype, ml_dtypes' floats promote as float16 does.
    result = np.result_type(*("float16" if dtype in narrow else dtype for dtype in dtypes)).name
    return Type(narrow[0] if result == "float16" else result)


def promote(*types: Type) -> Type:
    # Promotion is not associative. Floats first and weak types last gives NumPy's answer.
    result, *others = sorted(types, key=lambda each: (each.weak, not is_float(each.dtype)))
    for other in others:
        result = promote_pair(result, other)
    return result


def float_for(dtype: str) -> str:
    """What a built-in or a mean gives for this dtype: itself if it is a float, and otherwise float64."""
    return dtype if is_float(dtype) else "float64"


def sum_dtype(dtype: str) -> str:
    return dtype if is_float(dtype) else "uint64" if dtype.startswith("u") else "int64"


@cache
def limits(dtype: str) -> tuple[Any, Any]:
    """The lowest and the highest value of a dtype."""
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype == "bool" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
