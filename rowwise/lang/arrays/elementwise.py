"""Operators, ufuncs and the other elementwise functions, with NumPy's broadcasting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..dimensions import rank_of
from ..operands import check_cast, map_values, name_of, refuse_out, tape_of
from ..values import OVERLOADS, Traced, call_overload
from .array import grids_of, value_of
from .grids import Grid, broadcast_shape, grid_of, mapped
from .tables import ANY_RANK, N_D, n_d


def each_element(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function` takes numbers and rows. It is given pieces of the arrays, and the other arguments as they are."""
    values = [*args, *kwargs.values()]
    tape = tape_of(*values)
    assert tape is not None
    places = [place for place, value in enumerate(values) if rank_of(value)]

    def on_pieces(*pieces: Traced) -> Any:
        given = dict(enumerate(values)) | dict(zip(places, pieces, strict=True))
        ordered = list(given.values())
        return function(*ordered[: len(args)], **dict(zip(kwargs, ordered[len(args) :], strict=True)))

    results = mapped(on_pieces, [grid_of(tape, values[place]) for place in places])
    return value_of(results) if isinstance(results, Grid) else map_values(value_of, results)


def _on_pieces(function: Any, *args: Any, **kwargs: Any) -> Any:
    return call_overload(tape_of(*args, *kwargs.values()), function, args, kwargs)  # type: ignore[arg-type]


for _name in ("where", "clip", "round", "around", "nan_to_num", "isclose", "isposinf", "isneginf", "astype", "copy"):
    N_D[getattr(np, _name)] = partial(each_element, partial(_on_pieces, getattr(np, _name)))
N_D["each element"] = each_element


@n_d(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    return each_element(np.where, condition, *choices) if choices else np.nonzero(condition)


@n_d(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    count = len(condlist)
    return each_element(
        lambda *all_: np.select(all_[:count], all_[count:-1], all_[-1]), *condlist, *choicelist, default
    )


@n_d(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    return np.all(N_D[np.isclose](a, b, rtol, atol, equal_nan))


@n_d(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a1, a2 = map(value_of, grids := grids_of(a1, a2))
    if grids[0].shape != grids[1].shape:
        return False
    return np.array_equal(a1.ravel(), a2.ravel(), equal_nan)


@n_d("operator")
def _operator(ufunc: np.ufunc, *inputs: Any) -> Any:
    if ufunc is np.matmul:
        return N_D[ufunc](*inputs)
    return each_element(partial(OVERLOADS["operator"], ufunc), *inputs)


@n_d("ufunc")
def _ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    out, *others = kwargs.pop("out", (None,))
    if not isinstance(out, Traced) or others:
        for each in (out, *others):
            refuse_out(each)
        handler = N_D.get(ufunc) or ANY_RANK.get(ufunc) or partial(each_element, ufunc)
        return handler(*inputs, **kwargs)
    mask = kwargs.pop("where", True)
    result = ufunc(*inputs, **kwargs) if tape_of(*inputs) else value_of(grid_of(out._tape, ufunc(*inputs, **kwargs)))
    check_cast(name_of(result), name_of(out), " in place")
    broadcast_shape(*(grid.shape for grid in grids_of(result, out)))
    out[...] = result if mask is True else np.where(mask, result.astype(out.dtype), out)
    return out
