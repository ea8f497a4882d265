"""The functions that take `axis=`. Along the long axis, each is the 1-D function of every piece."""

import inspect
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..dimensions import rank_of
from ..monoids import as_dtype
from ..operands import dtype_name, name_of, refuse_out, tape_of
from ..promotion import float_for, is_float, limits, sum_dtype
from ..tape import fault, untraceable
from ..values import OVERLOADS, Traced, unsupported
from . import across
from .array import grids_of, value_of
from .elementwise import each_element
from .grids import Grid, along, checked_axes, checked_axis, flattened, long_axis
from .products import outer
from .tables import N_D, n_d

Axes = tuple[int, ...]
# Takes an array, its axes and NumPy's other arguments. The result keeps the axes. None declines.
Across = Callable[..., Any]


def _folded(ufunc: np.ufunc, a: Any, axes: Axes) -> Any:
    """It keeps the axes and the dtype."""
    (grid,) = grids_of(a)
    long = long_axis(grid.shape, [grid])
    if short := tuple(axis for axis in axes if axis != long):
        grid = across.combined(partial(across.in_pairs, ufunc), grid, short, long)
    if long is not None and long in axes:
        options = {"dtype": a.dtype} if ufunc in (np.add, np.multiply) else {}
        grid = along(partial(ufunc.reduce, **options), long, grid).viewed(np.expand_dims, long)
    return value_of(grid)


def _as(a: Any, dtype: str) -> Any:
    return a if name_of(a) == dtype else each_element(partial(as_dtype, dtype=dtype), a)


def _counted(a: Any, where: Any, skips_nan: bool) -> Any:
    """Which elements count: True for all."""
    return where & ~np.isnan(a) if skips_nan and is_float(name_of(a)) else where


def _count(a: Any, axes: Axes, mask: Any) -> Any:
    if mask is True:
        return math.prod(a.shape[axis] for axis in axes)
    return _folded(np.add, _as(mask & np.ones_like(a, bool), "int64"), axes)


def _total(
    ufunc: np.ufunc, skips_nan: bool, a: Any, axes: Axes, dtype: Any = None, initial: Any = None, where: Any = True
) -> Any:
    name, mask = sum_dtype(name_of(a)) if dtype is None else dtype_name(dtype), _counted(a, where, skips_nan)
    a = a if mask is True else np.where(mask, a, ufunc is np.multiply)
    total = _folded(ufunc, _as(a, name), axes)
    return total if initial is None else _as(ufunc(total, initial), name)


def _quotient(total: Any, count: Any) -> Any:
    return _as(total / (_as(count, float_for(name_of(total))) if rank_of(count) else count), name_of(total))


def _mean(skips_nan: bool, a: Any, axes: Axes, dtype: Any = None, where: Any = True) -> Any:
    mask = _counted(a, where, skips_nan)
    total = _total(np.add, False, a, axes, float_for(name_of(a)) if dtype is None else dtype, where=mask)
    return _quotient(total, _count(a, axes, mask))


def _variance(
    is_rooted: bool, skips_nan: bool, a: Any, axes: Axes, ddof: Any = 0, where: Any = True, correction: Any = None
) -> Any:
    mask = _counted(a, where, skips_nan)
    rough = a - _mean(False, a, axes, where=mask)
    deviations = rough - _mean(False, rough, axes, where=mask)  # Less what rounding the mean lost.
    freedom = _count(a, axes, mask) - (ddof if correction is None else correction)
    variance = _quotient(_total(np.add, False, deviations * deviations, axes, where=mask), freedom * (freedom > 0))
    if skips_nan and is_float(name_of(a)):
        variance = np.where(freedom > 0, variance, np.nan)
    return _root(variance) if is_rooted else variance


def _root(squares: Any) -> Any:
    """Its derivative at 0 is 0, as that of a row's norm is."""
    return np.where(squares == 0, 0, np.sqrt(np.where(squares == 0, 1, squares)))


def _extreme(ufunc: np.ufunc, a: Any, axes: Axes, initial: Any = None, where: Any = True) -> Any:
    if initial is None:
        if where is not True:
            raise fault(ValueError, f"{ufunc.__name__} has no identity, so to use where= give initial= too")
        return _folded(ufunc, a, axes)
    if 0 in grids_of(a)[0].shape:
        return None
    neutral = limits(name_of(a))[ufunc in (np.minimum, np.fmin)]
    return _as(ufunc(_folded(ufunc, np.where(where, a, neutral), axes), initial), name_of(a))


def _truth(ufunc: np.ufunc, a: Any, axes: Axes, where: Any = True) -> Any:
    a = _as(a, "bool")
    return _folded(ufunc, a if where is True else np.where(where, a, ufunc is np.logical_and), axes)


def _short_only(function: Callable[[list[Any]], Any], a: Any, axes: Axes) -> Any:
    (grid,) = grids_of(a)
    long = long_axis(grid.shape, [grid])
    return None if long in axes else value_of(across.combined(function, grid, axes, long))


def _quantile(skips_nan: bool, scale: float, a: Any, axes: Axes, q: Any = 0.5, method: str = "linear") -> Any:
    lines = math.prod(size for axis, size in enumerate(grids_of(a)[0].shape) if axis not in axes)
    if method != "linear" or type(q) not in (int, float) or lines == 1:
        return None
    return _short_only(partial(across.quantile, q / scale, skips_nan), a, axes)


def _vector_norm(x: Any, axes: Axes, ord: Any = 2) -> Any:
    size = np.abs(_as(x, float_for(name_of(x))))
    if ord in (0, 1):
        return _folded(np.add, size if ord else _as(size != 0, name_of(size)), axes)
    if abs(ord) == np.inf:
        return _folded(np.maximum if ord > 0 else np.minimum, size, axes)
    if ord == 2 and name_of(size) != "float64":
        return _as(_root(_folded(np.add, np.square(_as(size, "float64")), axes)), name_of(size))
    unit = _folded(np.maximum if ord > 0 else np.minimum, size, axes)  # So that no power overflows.
    unit = np.where((unit > 0) & (unit < np.inf), unit, 1)
    total = _folded(np.add, (size / unit) ** ord, axes)
    return (_root(total) if ord == 2 else total ** (1 / ord)) * unit


_ACROSS: dict[str, Across | None] = {
    "count_nonzero": lambda a, axes: _total(np.add, False, _as(a, "bool"), axes),
    "ptp": lambda a, axes: _folded(np.maximum, a, axes) - _folded(np.minimum, a, axes),
    "any": partial(_truth, np.logical_or),
    "all": partial(_truth, np.logical_and),
    "argmax": partial(_short_only, partial(across.first_extreme, operator.gt)),
    "argmin": partial(_short_only, partial(across.first_extreme, operator.lt)),
    "nanargmax": None,
    "nanargmin": None,
    "amax": partial(_extreme, np.maximum),
    "amin": partial(_extreme, np.minimum),
}
for _prefix, _skips in (("", False), ("nan", True)):
    _ACROSS |= {
        f"{_prefix}sum": partial(_total, np.add, _skips),
        f"{_prefix}prod": partial(_total, np.multiply, _skips),
        f"{_prefix}mean": partial(_mean, _skips),
        f"{_prefix}var": partial(_variance, False, _skips),
        f"{_prefix}std": partial(_variance, True, _skips),
        f"{_prefix}max": partial(_extreme, np.fmax if _skips else np.maximum),
        f"{_prefix}min": partial(_extreme, np.fmin if _skips else np.minimum),
        f"{_prefix}median": partial(_quantile, _skips, 1),
        f"{_prefix}quantile": partial(_quantile, _skips, 1),
        f"{_prefix}percentile": partial(_quantile, _skips, 100),
    }


def _bound(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Grid, Any, dict[str, Any]]:
    """The first argument, the axis, and the others that the caller gave, by name."""
    signature = inspect.signature(function)
    given = signature.bind(*args, **kwargs).arguments
    refuse_out(given.pop("out", None))
    first = given.pop(next(iter(signature.parameters)))
    return (
        grids_of(first, *filter(tape_of, given.values()))[0],
        given.pop("axis", signature.parameters["axis"].default),
        given,
    )


def _by_lines(function: Any, grid: Grid, axes: Axes, options: dict[str, Any]) -> Grid:
    """`function` of the elements along `axes`, as one row. What it gives comes after the other axes."""
    spread = [
        name for name in ("where", "weights", "mean", "x") if rank_of(options.get(name)) > (name in ("weights", "x"))
    ]
    spread += ["where"] * ("where" not in spread and rank_of(options.get("where")) > 0)
    grids = [grid, *(each.broadcast_to(grid.shape) for each in grids_of(value_of(grid), *map(options.get, spread))[1:])]
    last = range(grid.ndim - len(axes), grid.ndim)
    grids = [each.viewed(np.moveaxis, axes, last) for each in grids]
    if len(axes) != 1:
        grids = grids_of(*(value_of(each).reshape(*each.shape[: last.start], -1) for each in grids))

    def of_line(row: Any, *others: Any) -> Any:
        return function(row, **options | dict(zip(spread, others, strict=True)))

    return along(of_line, last.start, *grids)


def _reduce(function: Any, formula: Across | None, *args: Any, **kwargs: Any) -> Any:
    grid, axis, options = _bound(function, args, kwargs)
    axes, keepdims = tuple(sorted(checked_axes(axis, grid.ndim))), options.pop("keepdims", False)
    long = long_axis(grid.shape, [grid])
    is_one_row = len(axes) == grid.ndim and long is not None and not grid.memory.pieces and grid.ghost.flags.forc
    if formula and not is_one_row and axes != (long,) and _takes(formula, options):
        result = formula(value_of(grid), axes, **options)
        if result is not None:
            return result if keepdims else np.squeeze(result, axes)
    lines = _by_lines(function, grid, axes, options)
    own = lines.ndim - (grid.ndim - len(axes))  # A list of quantiles comes first.
    lines = lines.viewed(np.moveaxis, range(lines.ndim - own, lines.ndim), range(own))
    return value_of(lines.viewed(np.expand_dims, [own + each for each in axes]) if keepdims else lines)


def _takes(formula: Across, options: dict[str, Any]) -> bool:
    return options.keys() <= inspect.signature(formula).parameters.keys()


for _name, _formula in _ACROSS.items():
    N_D[getattr(np, _name)] = partial(_reduce, getattr(np, _name), _formula)
N_D[np.linalg.vector_norm] = partial(_reduce, np.linalg.vector_norm, _vector_norm)


@n_d(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = value_of(grids_of(x)[0])
    axes = checked_axes(axis, x.ndim)
    if len(axes) > 2 and (ord, axis) != (None, None):
        raise fault(ValueError, "np.linalg.norm takes one or two axes")
    if ord is None or len(axes) == 1 or ord == "fro":
        return np.linalg.vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)
    if ord not in (1, -1, np.inf, -np.inf):
        raise untraceable(f"a matrix's norm of order {ord!r} needs its singular values, which a body cannot find")
    summed, compared = axes if abs(ord) == 1 else axes[::-1]
    totals = np.linalg.vector_norm(x, axis=summed, keepdims=True, ord=1)
    result = (np.max if ord > 0 else np.min)(totals, compared, keepdims=True)
    return result if keepdims else np.squeeze(result, axes)


@n_d(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    grid, scale = grids_of(a, 1.0 if weights is None else weights)
    a, axes = value_of(grid), checked_axes(axis, grid.ndim)
    if weights is not None and scale.shape != grid.shape:
        if axis is None or scale.shape != tuple(grid.shape[each] for each in axes):
            raise fault(
                TypeError if axis is None else ValueError, "the weights must be shaped like the array, or its axes"
            )
        scale = scale.viewed(np.transpose, np.argsort(axes))
        scale = scale.viewed(np.expand_dims, [each for each in range(grid.ndim) if each not in axes])
    shares = np.ones_like(a, float_for(name_of(a))) * (1 if weights is None else value_of(scale))
    total = np.sum(shares, axes, keepdims=keepdims)
    mean = np.where(total == 0, np.nan, np.sum(a * shares, axes, keepdims=keepdims) / total)
    return (mean, total) if returned else mean


def _transform(function: Any, formula: Callable[..., list[Any]] | None, *args: Any, **kwargs: Any) -> Any:
    """For a function whose result takes the axis's place."""
    grid, axis, options = _bound(function, args, kwargs)
    if axis is None:
        return function(value_of(flattened(grid)), **options)
    axis = checked_axis(axis, grid.ndim)
    if formula and not options and axis != long_axis(grid.shape, [grid]):
        return across.changed(formula, grid, axis)
    lines = _by_lines(function, grid, (axis,), options)
    return value_of(lines.viewed(np.moveaxis, -1, axis) if lines.ndim == grid.ndim else lines)


def _running(ufunc: np.ufunc, skips_nan: bool, pieces: list[Any]) -> list[Any]:
    pieces = [np.where(np.isnan(each), ufunc is np.multiply, each) if skips_nan else each for each in pieces]
    return across.running(ufunc, [as_dtype(each, sum_dtype(name_of(each))) for each in pieces])


for _function, _across in {
    np.sort: across.in_order,
    np.cumsum: partial(_running, np.add, False),
    np.cumprod: partial(_running, np.multiply, False),
    np.nancumsum: partial(_running, np.add, True),
    np.nancumprod: partial(_running, np.multiply, True),
    **dict.fromkeys((np.argsort, np.partition, np.argpartition, np.unwrap)),
}.items():
    N_D[_function] = partial(_transform, _function, _across)


@n_d(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = value_of(grids_of(a, *filter(tape_of, (prepend, append)))[0])
    before = (slice(None),) * checked_axis(axis, a.ndim)
    if n < 0:
        raise fault(ValueError, f"np.diff needs an order that is not negative, not {n}")
    if n > 0 and (prepend is not None or append is not None):
        edge = [1 if each == len(before) else size for each, size in enumerate(a.shape)]
        parts = [value_of(grid) for grid in grids_of(*(each for each in (prepend, a, append) if each is not None))]
        a = np.concatenate([each if each.ndim else np.broadcast_to(each, edge) for each in parts], axis)
    for _ in range(n):
        a = (np.not_equal if name_of(a) == "bool" else np.subtract)(a[(*before, np.s_[1:])], a[(*before, np.s_[:-1])])
    return a


@n_d(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, x_or_dx = map(value_of, grids_of(y, dx if x is None else x))
    y = np.moveaxis(y, axis, -1)
    if x is not None:
        dx = np.diff(x_or_dx if x_or_dx.ndim == 1 else np.moveaxis(x_or_dx, axis, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, -1)


@n_d(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    (grid,) = grids_of(f)
    axes = checked_axes(axis, grid.ndim)
    if len(varargs) not in (0, 1, len(axes)):
        raise fault(TypeError, "np.gradient takes one spacing, or one for each axis")
    spacings = [varargs] * len(axes) if len(varargs) < 2 else [(each,) for each in varargs]
    results = tuple(
        value_of(along(lambda row, own=own: np.gradient(row, *own, edge_order=edge_order), each, grid))
        for each, own in zip(axes, spacings, strict=True)
    )
    return results if len(results) > 1 else results[0]


def _of_all(function: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("axis") is not None or kwargs.get("return_inverse") or any(rank_of(each) > 1 for each in args):
        raise untraceable(f"in a body, np.{function.__name__} takes an N-d array only as its elements: use .ravel()")
    flat = {name: np.ravel(each) if rank_of(each) > 1 else each for name, each in kwargs.items()}
    return function(value_of(flattened(grids_of(a, *filter(tape_of, args))[0])), *args, **flat)


for _function in (np.unique, np.histogram, np.flatnonzero, np.ediff1d):
    N_D[_function] = partial(_of_all, _function)


@n_d("kernel")
def _kernel(on_row: Callable[[Any], Any], a: Any, axis: Any, keepdims: bool) -> Any:
    """Another kernel, inlined."""
    (grid,) = grids_of(a)
    axes = tuple(sorted(checked_axes(axis, grid.ndim)))

    def one_result(row: Any) -> Any:
        if not isinstance(result := on_row(row), Traced) or result.ndim > 1:
            raise untraceable(
                "inside a body, a kernel on an N-d array must give a number or a row: call it on each row"
            )
        return result

    lines = _by_lines(one_result, grid, axes, {})
    if lines.ndim + len(axes) == grid.ndim:
        return value_of(lines.viewed(np.expand_dims, axes) if keepdims else lines)
    sizes = [grid.shape[each] for each in axes] if len(axes) > 1 else [-1]
    return np.moveaxis(value_of(lines).reshape(*lines.shape[:-1], *sizes), range(-len(axes), 0), axes)


@n_d(np.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    return np.unravel_index(np.flatnonzero(a), a.shape)


@n_d("ufunc method")
def _ufunc_method(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method == "outer":
        return outer(ufunc, *inputs, **kwargs)
    if method not in ("reduce", "accumulate"):
        raise unsupported(f"np.{ufunc.__name__}.{method}")
    (grid,), axis = grids_of(*inputs), kwargs.pop("axis", 0)
    long, options = long_axis(grid.shape, [grid]), {name: each for name, each in kwargs.items() if each is not None}
    if ufunc in (np.add, np.multiply) and method == "reduce":
        return OVERLOADS["ufunc method"](
            ufunc, method, (value_of(grid),), options | {"axis": checked_axes(axis, grid.ndim)}
        )
    if ufunc in (np.add, np.multiply):
        return (np.cumsum if ufunc is np.add else np.cumprod)(value_of(grid), axis, **options)
    axes, keepdims = checked_axes(axis, grid.ndim), options.pop("keepdims", False)
    if long in axes or options:
        lines = _by_lines(getattr(ufunc, method), grid, axes, options)
        result = value_of(lines if method == "reduce" else lines.viewed(np.moveaxis, -1, axis))
        return np.expand_dims(result, axes) if keepdims else result
    if method == "accumulate":
        return across.changed(partial(across.running, ufunc), grid, axes[0])
    result = value_of(across.combined(lambda pieces: across.running(ufunc, pieces)[-1], grid, axes, long))
    return result if keepdims else np.squeeze(result, axes)
