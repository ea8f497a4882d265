"""Assigning to a row: `out[key] = value`, in-place operators, and NumPy's functions that write to an argument."""

from typing import Any

import numpy as np

from .. import ir
from ..ir import Level, Node
from . import build
from .build import op
from .folding import column_numbers
from .indexing import as_mask, index_of, only_part, positions_of, take
from .operands import (
    adopt,
    as_row,
    check_axis,
    check_cast,
    converted,
    count_node,
    extent_of,
    make,
    name_of,
    node_as,
    stored,
    tape_of,
    traced,
    type_of,
)
from .promotion import is_float, is_integer, promote
from .real_arrays import refuse_write
from .selections import mask_of, moved_to, require_one_length, selected
from .subsets import ZERO
from .tape import fault, untraceable
from .values import Row, Traced, overload, unsupported
from .views import View, overwrite, store_element


@overload("setitem")
def assign(row: Traced, key: Any, value: Any) -> None:
    if not isinstance(row, Row):
        raise fault(TypeError, "this is one number for each row, so it has no elements to assign")
    if isinstance(value, View) and value._base is row and value._key is key:
        return  # The end of `row[a:b] += v`, which has written through the view.
    part, value = only_part(row, key), _converted_for(row, value)
    if part is None:
        overwrite(row, fitted(value, row))
    elif isinstance(part, slice):
        view = View(row, part)
        overwrite(view, fitted(value, view))
    elif (mask := as_mask(row, part)) is not None:
        target = selected(row, mask)
        overwrite(row, build.where(mask_of(target)._node, fitted(value, target), row._node))
    elif isinstance(index := index_of(row, part), Row):
        overwrite(row, _scattered_into(row, index, value))
    elif value.ndim:
        raise fault(ValueError, "setting an array element with a sequence: this index names one element")
    else:
        position, is_there = positions_of(row, index)
        store_element(row, position, value._node, is_there)


def _converted_for(row: Row, value: Any) -> Traced:
    """NumPy casts whatever is assigned, but checks that one number fits."""
    tape, dtype = row._tape, name_of(row)
    if isinstance(value, list | tuple | int | float | np.number) and not tape_of(value):
        holder = np.zeros(np.shape(value), row.dtype)
        try:
            holder[()] = value
        except (ValueError, OverflowError) as error:
            raise fault(type(error), str(error)) from None
        value = holder
    value = adopt(tape, value)
    assert isinstance(value, Traced)
    if value._node.level == Level.STATE:
        raise untraceable("a monoid's running state cannot be stored in a row: store the finished result")
    if not value.ndim and is_float(name_of(value)) and is_integer(dtype):
        tape.check(node_as(np.isnan(value), "bool"), ValueError, "cannot convert float NaN to integer")
    return stored(value, dtype)


def fitted(value: Traced, target: Row) -> Node:
    """The node of `value`, broadcast to the length of `target`, with its elements where those of `target` lie."""
    tape, equal = target._tape, target._tape.assumptions.are_equal
    if not isinstance(value, Row) or extent_of(value) == extent_of(target):
        return value._node
    if not value._subset and not target._subset and equal(value._extent, target._extent):
        return value._node
    if not value._subset and equal(value._extent, 1):
        return tape.read_at(value._node, ZERO)
    if not value._subset and not target._subset:
        raise fault(ValueError, f"could not broadcast {len(value)} elements into {len(target)}")
    node, own = moved_to(value, target), count_node(value)
    if own is count_node(target):
        return node
    differs = op("bitwise_and", op("not_equal", own, count_node(target)), op("not_equal", own, 1))
    tape.check(differs, ValueError, "could not broadcast: the elements to be assigned are too many or too few")
    if not value._subset:
        return node
    return build.where(op("equal", own, 1), tape.read_at(value._node, value._subset.column_of(ZERO)), node)


def _sent(row: Row, index: Row, positions: Node, values: Node, combine: Any = "last") -> Node:
    """Zeros where the elements of `row` lie, to which `values` have gone."""
    columns = index._subset.filled(positions, ir.constant(-1, "int64")) if index._subset else positions
    arrived = ir.Produced(ir.Scatter(values, columns, index._bound, row._bound, combine), 0)
    return row._subset.spread(arrived, row._bound) if row._subset else arrived


def _scattered_into(row: Row, index: Row, value: Traced) -> Node:
    values, positions = fitted(value, index), positions_of(row, index)[0]
    if index._bound == row._bound and positions is column_numbers(row)._node and not row._subset:
        return build.where(mask_of(index)._node, values, row._node)  # As from np.nonzero: each is at its own column.
    was_sent = op("not_equal", _sent(row, index, positions, ir.constant(1, "int32")), 0)
    arrived = _sent(row, index, positions, values) if values.level == Level.ELEMENT else values
    return build.where(was_sent, arrived, row._node)


@overload("in place")
def store_result(row: Row, result: Traced, where: Any = True) -> Row:
    """An in-place operator, or `out=`. The elements outside `where` stay as they are."""
    if row._type.weak:
        return result  # type: ignore[return-value]
    check_cast(name_of(result), name_of(row), " in place: write x = x + y instead")
    _store_where(row, stored(result, name_of(row)), where)
    return row


def _store_where(row: Row, value: Traced, where: Any) -> None:
    mask = traced(row._tape, where)
    if name_of(mask) != "bool":
        raise fault(TypeError, f"where= must be bool, not {name_of(mask)}: write where=mask != 0")
    overwrite(row, build.where(fitted(mask, row), fitted(value, row), row._node))


@overload("out")
def _store_in_out(out: Row, result: Any) -> Row:
    """`out=` of a function that is no ufunc. Some compute in the dtype of `out`, and none but np.clip broadcasts."""
    if not isinstance(result, Row) or name_of(result) != name_of(out):
        raise untraceable("here, out= needs a row with the result's own length and dtype: assign the result to a name")
    require_one_length(out, result, ValueError, "out= does not have the length of the result")
    return store_result(out, result)


def _writable(target: Any, function: str) -> Row:
    if isinstance(target, np.ndarray):
        refuse_write(function)
    if not isinstance(target, Row):
        raise fault(TypeError, f"{function} writes to its first argument, which must be an array")
    return target


@overload("fill")
def _fill(row: Traced, value: Any) -> None:
    if isinstance(value, list | tuple) or np.ndim(value):
        raise fault(ValueError, "setting an array element with a sequence: fill takes one number")
    assign(row, ..., value)


@overload(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    row = _writable(dst, "np.copyto")
    value = adopt(row._tape, src)
    is_weak = not isinstance(value, Traced) or value._type.weak
    source = np.result_type(row, value) if is_weak else value.dtype  # type: ignore[union-attr]
    if not np.can_cast(source, row.dtype, casting):
        raise fault(TypeError, f"cannot cast {source} to {row.dtype} according to the rule {casting!r}")
    _store_where(row, _converted_for(row, value), where)


def _cycled(row: Row, values: Any, model: Row) -> Any:
    """`values`, repeated or cut short to the length of `model`."""
    values = as_row(row._tape, _converted_for(row, values))
    if extent_of(values) == extent_of(model):
        return values
    if extent_of(values) == 1:
        return values[0]
    return take(values, column_numbers(model), "wrap")


def _truth(row: Row, mask: Any, function: str) -> Row:
    truth = converted(as_row(row._tape, mask), "bool")
    assert isinstance(truth, Row)
    require_one_length(row, truth, ValueError, f"{function}: the mask and the data must be the same size")
    return Row(row._tape, moved_to(truth, row), "bool", extent=extent_of(row))


@overload(np.putmask)
def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    row = _writable(a, "np.putmask")
    if isinstance(values, Row | np.ndarray) and not np.can_cast(values.dtype, row.dtype):
        raise fault(TypeError, f"np.putmask cannot safely cast {values.dtype} to {row.dtype}")
    _store_where(row, _cycled(row, values, row), _truth(row, mask, "np.putmask"))


@overload(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    row = _writable(arr, "np.place")
    if isinstance(vals, Row | np.ndarray) and not np.can_cast(vals.dtype, row.dtype):
        raise fault(TypeError, f"np.place cannot safely cast {vals.dtype} to {row.dtype}")
    truth = _truth(row, mask, "np.place")
    assign(row, truth, _cycled(row, vals, selected(row, truth)))


@overload(np.put)
def _put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    row = _writable(a, "np.put")
    index = as_row(row._tape, index_of(row, ind))
    if mode != "raise":
        index = Row(row._tape, positions_of(row, index, mode)[0], "int64", extent=extent_of(index))
    assign(row, index, _cycled(row, v, index))


@overload(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    check_axis(axis)
    row = _writable(arr, "np.put_along_axis")
    if np.ndim(indices) != 1:
        raise fault(ValueError, "`indices` and `arr` must have the same number of dimensions")
    assign(row, index_of(row, indices), values)


@overload("ufunc at")
def _at(ufunc: np.ufunc, a: Any, key: Any, *operands: Any) -> None:
    """Unlike `a[key] += b`, it applies every index, however often that occurs."""
    row = _writable(a, f"np.{ufunc.__name__}.at")
    tape, part, own = row._tape, only_part(row, key), name_of(row)
    may_repeat = not (part is None or isinstance(part, slice) or as_mask(row, part) is not None)
    if not may_repeat or not isinstance(index := index_of(row, part), Row):
        assign(row, key, stored(ufunc(row[key], *operands), own))
        return
    if ufunc not in (np.add, np.subtract, np.maximum, np.minimum):
        raise unsupported(f"np.{ufunc.__name__}.at")
    value = adopt(tape, operands[0])
    dtype = promote(row._type, type_of(value)).dtype
    if own == "bool" or is_float(dtype) != is_float(own):
        raise untraceable(f"np.{ufunc.__name__}.at would cast to {own} after each element: use a row of {dtype}")
    value = make(tape, node_as(value, dtype), dtype, extent_of(value))
    values: Any = Row(tape, fitted(value, index), dtype, extent=extent_of(index))
    if ufunc in (np.add, np.subtract):
        sums = _sent(row, index, positions_of(row, index)[0], values._node, "add")
        updated: Any = ufunc(row, Row(tape, sums, dtype, extent=extent_of(row)))
        overwrite(row, stored(updated, own)._node)
    else:
        # Of the values that meet, the last is kept, so the best goes last. So does NaN.
        order = np.argsort(values if ufunc is np.maximum else -values if is_float(dtype) else ~values)
        assign(row, index[order], ufunc(row[index[order]], values[order]))
