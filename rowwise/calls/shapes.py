"""The axes of a call, the shapes that its arguments may have, and how they broadcast."""

import math
import operator
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..errors import bad_call
from ..ir.extent import PRIMARY, Extent, size_of
from ..ir.program import Role
from ..target.layout import spanned_axes
from .arguments import Argument


def named_axes(axis: Any, ndim: int) -> list[int]:
    """The reduced axes, not negative, in the order in which they were named."""
    if axis is None:
        return list(range(ndim))
    named = axis if isinstance(axis, tuple | list) else (axis,)
    if any(isinstance(each, bool) or not hasattr(each, "__index__") for each in named):
        raise bad_call(TypeError, f"axis must be an int, a tuple of ints or None, not {axis!r}")
    axes = [operator.index(each) for each in named]
    if ndim == 0 and axes in ([0], [-1]):
        return []  # As in NumPy, a scalar is a row of one.
    for each in axes:
        if not -ndim <= each < ndim:
            message = f"axis {each} is out of bounds for array of dimension {ndim}"
            raise bad_call(np.exceptions.AxisError, f"{message}: use an axis from {-ndim} to {ndim - 1}, or None")
    axes = [each % ndim for each in axes]
    if len(set(axes)) < len(axes):
        raise bad_call(ValueError, f"duplicate value in 'axis': {axis!r} names an axis twice")
    return axes


def row_length(shape: tuple[int, ...], axes: tuple[int, ...]) -> int:
    return math.prod(shape[axis] for axis in axes)


def resized(shape: Sequence[int], axes: tuple[int, ...], extent: Extent) -> tuple[int, ...]:
    """The primary's shape, with rows of another extent."""
    if extent == PRIMARY:
        return tuple(shape)
    return tuple(size_of(extent, size) if axis in axes else size for axis, size in enumerate(shape))


def is_one(size: Any) -> bool:
    """A symbolic size never counts as 1, and comparing one that depends on data would be an error."""
    return isinstance(size, (int, np.integer)) and bool(size == 1)


def own_extent(role: Role, shape: tuple[int, ...], primary: tuple[int, ...], axes: tuple[int, ...]) -> Extent:
    """The columns of a kernel's argument. Along a single axis, a row need not be as long as the primary's."""
    if role is Role.WHOLE:
        return math.prod(shape)
    if role is Role.ELEMENT and len(axes) == 1 and (axis := axes[0] + len(shape) - len(primary)) >= 0:
        return PRIMARY if shape[axis] in (1, primary[axes[0]]) else shape[axis]
    return PRIMARY


def check_shape(
    name: str, role: Role, shape: tuple[int, ...], primary: tuple[int, ...], axes: tuple[int, ...], strict: bool
) -> None:
    """`strict` refuses an array that NumPy would broadcast as one value a row, which is seldom what was meant."""

    def shape_of(role: Role) -> tuple[int, ...]:
        return tuple(primary[axis] for axis in spanned_axes(role, len(primary), axes))

    def annotations() -> str:
        per_column, per_row = shape_of(Role.PER_COLUMN), shape_of(Role.PER_ROW)
        return f"annotate it rw.PerColumn for shape {per_column}, rw.PerRow for shape {per_row}, or rw.Whole for any"

    if role is Role.WHOLE:
        return
    if strict and role is Role.ELEMENT and axes and len(shape) < len(primary) - axes[0]:
        message = f"{name!r} has shape {shape}, which does not reach axis {axes[0]} of the primary's {primary}"
        raise bad_call(ValueError, f"{message}: {annotations()}, or give it every dimension")
    wanted = shape_of(role)
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    if len(shape) > len(wanted) or any(size not in (1, full) for size, full in pairs):
        meaning = {
            Role.PER_COLUMN: "is rw.PerColumn, so it must be shaped like the reduced axes,",
            Role.PER_ROW: "is rw.PerRow, so it must be shaped like the primary without the reduced axes,",
        }.get(role, "must broadcast to the primary's shape,")
        advice = f": {annotations()}" if role is Role.ELEMENT else ""
        raise bad_call(ValueError, f"{name!r} {meaning} {wanted}, but has shape {shape}{advice}")


class Broadcasting(NamedTuple):
    """How a built-in's arguments broadcast, beyond what any kernel's do."""

    both_ways: tuple[str, ...] = ()  # The primary is broadcast to these arguments, as well as they to it.
    weights: str | None = None  # This one is shaped like the primary or like its reduced axes.

    def apply(self, arguments: list[Argument], arrays: list[Any], axis: Any) -> None:
        """Changes the roles in `arguments`, and puts views in `arrays`, which has one for each run-time argument."""
        for slot, position in enumerate(at for at, argument in enumerate(arguments) if argument.role):
            argument, primary, shape = arguments[position], arrays[0], arrays[slot].shape
            if argument.role is not Role.ELEMENT:
                continue
            if argument.name in self.both_ways and (both := _grown(primary.shape, shape)):
                arrays[0] = _broadcast(primary, both)
            elif argument.name == self.weights and (len(shape), shape) != (len(primary.shape), primary.shape):
                arguments[position] = argument._replace(role=Role.PER_COLUMN)
                arrays[slot] = _along_axes(arrays[slot], primary.shape, axis)


def with_rows_of_all(arguments: Sequence[Argument], arrays: Sequence[Any], axis: Any) -> Any:
    """A kernel's primary, broadcast to the rows of its other arguments, as in a gufunc.

    It gains axes only if the reduced ones are counted from the end, since the arguments are lined up there.
    """
    primary, roles = arrays[0], [argument.role for argument in arguments if argument.role]
    for role, array in zip(roles[1:], arrays[1:], strict=True):
        if role is Role.ELEMENT and primary.shape and _grown(primary.shape, array.shape):
            axes = [each - len(primary.shape) for each in named_axes(axis, len(primary.shape))]
            rows = tuple(1 if at in axes else size for at, size in enumerate(array.shape, -len(array.shape)))
            may_gain = axis is not None and all(np.ravel(axis) < 0)
            if (both := _grown(primary.shape, rows)) and (may_gain or len(both) == len(primary.shape)):
                primary = _broadcast(primary, both)
    return primary


def _broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    has_own_way = hasattr(array, "broadcast_to")  # Dask takes over NumPy's function, and stays lazy.
    return array.broadcast_to(shape) if has_own_way else np.broadcast_to(array, shape)


def _grown(primary: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...] | None:
    """The shape that the primary must be broadcast to, if that is not its own."""
    pairs = [*zip_longest(reversed(primary), reversed(other), fillvalue=1)][::-1]
    grows = len(other) > len(primary) or any(is_one(own) and not is_one(size) for own, size in pairs)
    return tuple(size if is_one(own) else own for own, size in pairs) if grows else None


def _along_axes(weights: Any, shape: tuple[int, ...], axis: Any) -> Any:
    """Weights that are shaped like the reduced axes in the order they were named, as `np.average` takes them."""
    if axis is None:
        raise bad_call(TypeError, "axis must be given when the shapes of the array and its weights differ")
    axes = named_axes(axis, len(shape))
    if weights.shape != (wanted := tuple(shape[each] for each in axes)):
        raise bad_call(ValueError, f"weights must have shape {shape} or {wanted}, not {weights.shape}")
    return weights if axes == sorted(axes) else weights.transpose(np.argsort(axes).tolist())
