"""Quantiles at an array of `q`. As in NumPy, its axes come first in the result, whichever axes are reduced.

Each `q` is a run-time number and gives a per-row output, so one trace serves any values, and the outputs are stacked.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ParamSpec

import numpy as np

from ..calls.arguments import packages_of
from ..calls.shapes import Broadcasting
from ..dispatch.kernels import Builtin
from ..errors import bad_call
from ..lang.operands import tape_of
from ..lang.quantiles import range_error

P = ParamSpec("P")

# A trace grows with each `q`, so a longer list is taken in parts, each of which sorts again.
MOST_AT_ONCE = 48


def _each(
    function: Callable[..., Any],
    /,
    a: Any,
    *q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: str = "linear",
    keepdims: bool = False,
    weights: Any = None,
    target: Any = None,
) -> tuple[Any, ...]:
    return tuple(function(a, each, method=method, weights=weights) for each in q)


class Quantiles(Builtin[P]):
    def __init__(self, body: Callable[P, Any], function: Callable[..., Any], whole: int) -> None:
        super().__init__(body, Broadcasting(weights="weights"))
        self._whole, self._names = whole, tuple(inspect.signature(body).parameters)
        each = partial(_each, function)
        vars(each).update(__name__=self.__name__)
        self._each: Builtin[Any] = Builtin(each, self._broadcasting)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        q = args[1] if len(args) > 1 else kwargs.get("q", 0)
        if isinstance(q, int | float) and not tape_of(q) and not 0 <= q <= self._whole:
            raise bad_call(ValueError, range_error(self._whole))
        if not _is_several(q) or tape_of(*args, *kwargs.values()):
            return self._run(args, kwargs)

        options = self._by_name(args, kwargs)
        a, q, out = options.pop("a"), self._checked(options.pop("q")), options.pop("out", None)
        flat = list(q.reshape(-1)) or [q.sum()]
        parts = -(-len(flat) // MOST_AT_ONCE)
        size = -(-len(flat) // parts)
        padded = flat + flat[-1:] * (parts * size - len(flat))
        results = [
            each for at in range(0, len(padded), size) for each in self._each(a, *padded[at : at + size], **options)
        ]
        return _written(_stacked(results[: len(flat)], a, q, self.__name__.removeprefix("nan"), options), out)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], action: Any) -> Any:
        """`explain` and `compile` take an array of `q` too."""
        options = self._by_name(args, kwargs)
        if not _is_several(options.get("q")):
            return super()._call(args, kwargs, action)
        options.pop("out", None)
        a, q = options.pop("a"), self._checked(options.pop("q"))
        return self._each._call((a, *q.reshape(-1)[:MOST_AT_ONCE]), options, action)

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(**dict(zip(self._names, args, strict=False)), **kwargs)

    def _checked(self, q: Any) -> Any:
        """A tensor or a JAX array may be under a transform, so the kernel is left to check its values."""
        if not {"torch", "jax", "jaxlib"} & packages_of(type(q)):
            q = np.asarray(q)
            if not np.all((q >= 0) & (q <= self._whole)):
                raise bad_call(ValueError, range_error(self._whole))
        return q


def _is_several(q: Any) -> bool:
    return isinstance(q, list | tuple | range) or getattr(q, "ndim", 0) > 0


def _stacked(results: list[Any], a: Any, q: Any, name: str, options: dict[str, Any]) -> Any:
    """`results` has an entry even for no `q`, to give the shape."""
    like, count = results[0], len(q.reshape(-1))
    is_pandas = "pandas" in packages_of(type(a)) and hasattr(a, "iloc")  # An Index has no labels.
    if q.ndim > 1 and (is_pandas or hasattr(like, "dims")):
        raise bad_call(ValueError, f"for a labelled array, q must be a number or have one dimension, not {q.ndim}")
    if hasattr(like, "dims"):
        only_reduced = {"data_vars": _reduced_variables(like, a, options)} if hasattr(a, "data_vars") else {}
        stacked = sys.modules["xarray"].concat(results, name, **only_reduced)
        return stacked.isel({name: slice(count)}).assign_coords({name: q})
    if is_pandas:
        return _stacked_in_pandas(results, a, np.asarray(q), name)
    library = sys.modules["torch"] if "torch" in packages_of(type(like)) else _namespace(like)
    return library.stack(results)[:count].reshape((*q.shape, *like.shape))


def _stacked_in_pandas(results: list[Any], a: Any, q: np.ndarray, name: str) -> Any:
    """As in pandas' own, `q` is the index."""
    pd, like = sys.modules["pandas"], results[0]
    labels = pd.Index(q if len(q) else [0.0], name=name)
    if like.ndim == 2:
        stacked = pd.concat(results, keys=labels)
    elif like.ndim == 1:
        stacked = pd.DataFrame(results, labels)
    else:
        stacked = pd.Series(results, labels, name=a.name if a.ndim == 1 else None)
    return stacked if len(q) else stacked.iloc[:0]


def _reduced_variables(result: Any, dataset: Any, options: dict[str, Any]) -> list[Any]:
    """A Dataset's variables that lack the dimension stay as they are."""
    if (dims := options.get("dim")) is None:
        by = options["by"]
        dims = (dataset[by] if isinstance(by, str) else by).dims
    dims = dataset.dims if dims is ... else [dims] if isinstance(dims, str) or not isinstance(dims, Iterable) else dims
    return [name for name in result.data_vars if not set(dataset[name].dims).isdisjoint(dims)]


def _written(stacked: Any, out: Any) -> Any:
    if out is None:
        return stacked
    if not hasattr(out, "shape") or tuple(out.shape) != tuple(stacked.shape):
        raise bad_call(ValueError, f"out= must be an array of the result's shape, {tuple(stacked.shape)}")
    if isinstance(out, np.ndarray):
        np.copyto(out, stacked)
    else:
        out[...] = stacked
    return out


def _namespace(array: Any) -> Any:
    """Dask and CuPy take over NumPy's functions."""
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np
