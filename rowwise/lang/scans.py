"""NumPy's running totals."""

from typing import Any

import numpy as np

from .. import ir
from ..ir.dtypes import COMPUTE_DTYPE_OF
from .operands import as_row, check_axis, converted, dtype_name, name_of, refuse_out
from .promotion import is_float, sum_dtype
from .values import Row, overload


@overload(np.cumsum)
def _cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    check_axis(axis)
    refuse_out(out)
    row = as_row(a._tape, a)
    name = sum_dtype(name_of(row)) if dtype is None else dtype_name(dtype)
    if name == "bool":
        return _cumsum(converted(row, "bool")) > 0
    wide = "float64" if is_float(name) else COMPUTE_DTYPE_OF[name]
    join = ir.apply("add", ir.State(0, wide), ir.Other(0, wide))
    elements = (converted(converted(row, name, rounds=dtype is not None), wide)._node,)
    scan = ir.Scan(ir.Monoid("sum", (ir.constant(0, wide),), (join,)), row._extent, elements, False, 0)
    return converted(Row(row._tape, ir.Produced(scan, 0), wide, extent=row._extent), name)
