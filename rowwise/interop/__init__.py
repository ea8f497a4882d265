"""The way from a call to a target, through an adapter for each library whose arrays it has.

An adapter is a module with the function `adapt(call, onward)`, and is imported when a call first needs it. Either it
unwraps its library's arrays, hands the call to `onward` and wraps the results, or it is the last on the way: it
traces the call, and has a target run it.
"""

from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ..calls.arguments import ARRAY_PROTOCOLS, GROUPING_OPTIONS, is_foreign, is_on_gpu, packages_of
from ..calls.call import Call, Onward

# Outermost first. A call only ever moves down this list.
ADAPTERS = (
    "xarray",  # Takes the labels off, and puts them back.
    "pandas",  # Likewise.
    "arrow",  # Views columns as NumPy arrays, and lists as runs of one. It serves polars too.
    "sparse",  # Last: runs a rewritten program on the stored values.
    "grouping",  # Checks `offsets=`, or finds the groups of `by=`. Those below each run groups in their own way.
    "dask",  # Last: builds a graph, whose tasks give requests to a target.
    "torch",  # Records the call for autograd, a transform or a graph, or else views CPU tensors as NumPy arrays.
    "jax",  # Gives the call to jit, vmap or grad as one operation, or else views CPU arrays as NumPy's.
    "cuda",  # Last: launches on arrays that are on a GPU, whoever made them.
    "dlpack",  # Views any other library's arrays as NumPy's.
    "numpy",  # Last: gives a request to a target.
)
# By the package that defines their arrays' classes.
BY_PACKAGE = {name: name for name in ("xarray", "pandas", "dask", "torch", "jax")} | dict.fromkeys(
    ("pyarrow", "polars"), "arrow"
)

_PLAIN = frozenset({np.ndarray, float, int, bool, str, tuple, type(None)})


def hand_on(call: Call, adapters: tuple[str, ...] = ADAPTERS) -> Any:
    """Gives the call to the first of `adapters` that one of its values needs."""
    values = call.values
    if is_grouped := call.is_grouped:  # Whose labels they are does not decide whose results it returns.
        labels = [call.binding.option_origins.get(name) for name in GROUPING_OPTIONS]
        values = tuple(value for origin, value in enumerate(values) if origin not in labels)
    needed = [_needed_by(value, adapters) for value in values if type(value) not in _PLAIN]
    if is_grouped:
        needed.append("grouping")
    for name in adapters if needed else ():
        if name in needed:
            return _adapter(name)(call)
    return _adapter("numpy")(call)


@cache
def _adapter(name: str) -> Onward:
    onward = partial(hand_on, adapters=ADAPTERS[ADAPTERS.index(name) + 1 :])
    return partial(import_module(f".{name}", __name__).adapt, onward=onward)


def _needed_by(value: Any, adapters: tuple[str, ...]) -> str | None:
    kind: type = type(value)
    if (name := _by_package(kind)) in adapters:
        return name
    return "cuda" if is_on_gpu(value) else "dlpack" if is_foreign(value) else None


@lru_cache(256)
def _by_package(kind: type) -> str | None:
    packages = packages_of(kind)
    if "scipy" in packages and hasattr(kind, "tocsr"):
        return "sparse"
    if not any(hasattr(kind, protocol) for protocol in ARRAY_PROTOCOLS):
        return None
    return next((name for package, name in BY_PACKAGE.items() if package in packages), None)
