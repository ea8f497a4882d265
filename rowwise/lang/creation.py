"""New rows: `np.zeros`, `np.arange`, `np.asarray` and their kin, where a length or a value is traced."""

from functools import partial
from typing import Any

import numpy as np

from .. import ir
from ..ir import Node
from ..ir.dtypes import STORAGE_DTYPES, numpy_dtype
from ..ir.extent import Extent
from . import build, ranges
from .assignment import fitted
from .build import op
from .dimensions import in_n_d
from .operands import (
    adopt,
    as_row,
    converted,
    dtype_name,
    extent_of,
    name_of,
    position_node,
    stored,
    tape_of,
    traced,
    type_of,
)
from .promotion import Type, is_float, is_integer, promote
from .sizes import static_extent
from .slices import difference, steps_in
from .stand_ins import stands_in_for
from .subsets import Subset
from .tape import Tape, fault, untraceable
from .values import Row, Traced, overload
from .views import is_strided


def _tape(*values: Any) -> Tape:
    tape = tape_of(*values)
    assert tape is not None
    return tape


def _room_for(tape: Tape, count: Node) -> Subset:
    """`count` columns, a per-row int64 that is not negative."""
    if (most := ranges.highest(tape, count)) is None:
        raise untraceable(
            "this row's length depends on the data, and nothing limits it, so there is no telling how much room it "
            "needs. Give it a limit, as in min(count, len(x)), or annotate an argument that it comes from rw.Static"
        )
    return Subset.run(tape, tape.within_limit(tape.assumptions.most(most, 0)), count)


def extent_for(tape: Tape, length: Any) -> Extent | Subset:
    if isinstance(length, Traced) and (length.ndim or not is_integer(name_of(length))):
        raise fault(TypeError, "a length must be one integer: convert it with int() or .astype(int)")
    message = "negative dimensions are not allowed"
    if (extent := static_extent(length)) is not None:
        if tape.assumptions.is_less(extent, 0):
            raise fault(ValueError, message)
        return tape.within_limit(extent)
    count = position_node(length)
    if (possible := steps_in(tape, count, 1)) is not count:
        tape.check(op("less", count, 0), ValueError, message)
    return _room_for(tape, possible)


def _filled(model: Traced, fill_value: Any, dtype: str, rounds: bool) -> Traced:
    tape, fill = model._tape, adopt(model._tape, fill_value)
    is_weak = type_of(fill).weak
    fill = traced(tape, numpy_dtype(dtype).type(fill) if is_integer(dtype) and isinstance(fill, int) else fill)
    fill = converted(fill, dtype, rounds) if rounds or is_weak else stored(fill, dtype)
    if isinstance(model, Row):
        return Row(tape, fitted(fill, model), dtype, extent=extent_of(model))
    if isinstance(fill, Row) and extent_of(fill) != 1:
        raise fault(ValueError, "a row cannot be broadcast to one element: write it as the first argument")
    return fill[0] if fill.ndim else fill


@stands_in_for("numpy.full")
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    tape = _tape(shape, fill_value)
    lengths = shape if isinstance(shape, tuple | list) else [shape]
    name = name_of(traced(tape, fill_value)) if dtype is None else dtype_name(dtype)
    if len(lengths) > 1:
        return in_n_d("full", tape, lengths, fill_value, name)
    model = Row(tape, build.FALSE, "bool", extent=extent_for(tape, lengths[0])) if lengths else traced(tape, False)
    return _filled(model, fill_value, name, rounds=dtype is not None)


@stands_in_for("numpy.zeros", "numpy.empty")
def _zeros(shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _full(shape, 0, float if dtype is None else dtype)


@stands_in_for("numpy.ones")
def _ones(shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _full(shape, 1, float if dtype is None else dtype)


@overload(np.full_like)
def _full_like(a: Traced, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    name = name_of(a) if dtype is None else dtype_name(dtype)
    if shape is not None:
        return _full(shape, traced(a._tape, fill_value), name)
    return _filled(a, fill_value, name, rounds=dtype is not None)


@stands_in_for("numpy.full_like")
def _full_like_any(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> Any:
    """NumPy dispatches on `a` alone."""
    model = a if isinstance(a, Traced) else traced(_tape(a, fill_value, *kwargs.values()), a)
    return np.full_like(model, fill_value, *args, **kwargs)


@overload(np.zeros_like, np.empty_like)
def _zeros_like(a: Traced, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    return _full_like(a, False, dtype, shape=shape)


@overload(np.ones_like)
def _ones_like(a: Traced, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Any:
    return _full_like(a, True, dtype, shape=shape)


@stands_in_for("numpy.arange")
def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Row:
    tape, step = _tape(start, stop, step), 1 if step is None else step
    start, stop = (0, start) if stop is None else (start, stop)
    name = promote(Type("int64"), *(Type(name_of(each)) for each in (start, stop, step))).dtype
    start, stop, step = map(_whole, (start, stop, step))
    if not isinstance(step := static_extent(step), int):
        raise untraceable("the step of np.arange cannot depend on the data: write start + step * np.arange(count)")
    if step == 0:
        raise fault(ZeroDivisionError, "the step of np.arange is zero")
    first, last = (traced(tape, each) for each in (start, stop))
    low, high = (first, last) if step > 0 else (last, first)
    extent: Extent | Subset
    if (lowest := static_extent(low)) is not None and (highest := static_extent(high)) is not None:
        extent = tape.within_limit((tape.assumptions.most(highest - lowest, 0) + abs(step) - 1) // abs(step))
    else:
        extent = _room_for(tape, steps_in(tape, difference(position_node(high), position_node(low)), abs(step)))
    columns = ir.cast(ir.Index(tape.index_dtype), "int64")
    values = Row(tape, op("add", op("multiply", columns, step), position_node(first)), "int64", extent=extent)
    return converted(values, name if dtype is None else dtype_name(dtype), rounds=True)  # type: ignore[return-value]


def _whole(bound: Any) -> Any:
    """A bound of `np.arange` as an integer, if it is sure to be a whole number."""
    if isinstance(bound, Traced) and bound.ndim:
        raise fault(TypeError, "np.arange takes numbers, not rows")
    if not is_float(name_of(bound)):
        return converted(bound, "int64") if isinstance(bound, Traced) and name_of(bound) == "bool" else bound
    if not isinstance(bound, Traced) and float(bound).is_integer():
        return int(bound)
    if isinstance(bound, Traced) and ir.op_of(bound._node) == "cast" and is_integer(bound._node.args[0].dtype):
        return converted(Traced(bound._tape, bound._node.args[0], bound._node.args[0].dtype), "int64")
    raise untraceable("np.arange needs whole numbers if any depends on the data: write start + step * np.arange(count)")


@stands_in_for("numpy.array")
def _array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: int = 0) -> Any:
    items = object if isinstance(object, list | tuple) else ()
    is_nested = any(isinstance(each, list | tuple) or np.ndim(each) for each in items)
    if is_nested or ndmin > 1 or not (items or (isinstance(object, Traced) and object.ndim <= 1)):
        return in_n_d("array", _tape(object), object, dtype, copy, ndmin)
    tape = _tape(object)
    if items and dtype is not None:
        object = [traced(tape, each).astype(dtype) for each in items]
    value = (as_row if ndmin else traced)(tape, object)
    if dtype is not None and dtype_name(dtype) != name_of(value):
        return value.astype(dtype)
    return value.copy() if copy else value


@stands_in_for("numpy.asarray", "numpy.asanyarray")
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy)


@stands_in_for("numpy.ascontiguousarray", "numpy.asfortranarray")
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    row = _array(a, dtype, copy=None, ndmin=1)
    return row.copy() if is_strided(row) else row


def _number(dtype: str, value: Any) -> Any:
    return _array(value, dtype, copy=None)


for _name in STORAGE_DTYPES:
    stands_in_for(f"numpy.{_name}", f"ml_dtypes.{_name}")(partial(_number, _name))
