"""The way from a call to a target, through an adapter for each library whose arrays it has.

An adapter is a module with the function `adapt(call, onward)`, and is imported when a call first needs it. Either it
unwraps its library's arrays, hands the call to `onward` and wraps the results, or it is the last on the way: it
traces the call, and has a target run it.
"""

from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ..calls.arguments import ARRAY_PROTOCOLS, is_foreign, is_on_gpu, packages_of
from ..calls.call import Call, Onward

# Outermost first. A call only ever moves down this list.
ADAPTERS = (
    "xarray",  # Takes the labels off, and puts them back.
    "pandas",  # Refuses.
    "dask",  # Last: builds a graph, whose tasks give requests to a target.
    "torch",  # Records the call for autograd, a transform or a graph, or else views CPU tensors as NumPy arrays.
    "jax",  # Gives the call to jit, vmap or grad as one operation, or else views CPU arrays as NumPy's.
    "cuda",  # Last: launches on arrays that are on a GPU, whoever made them.
    "dlpack",  # Views any other library's arrays as NumPy's.
    "numpy",  # Last: gives a request to a target.
)
# Those that are named for the package that defines their arrays' classes.
BY_PACKAGE = ADAPTERS[:5]

_PLAIN = frozenset({np.ndarray, float, int, bool, str, tuple, type(None)})


def hand_on(call: Call, adapters: tuple[str, ...] = ADAPTERS) -> Any:
    """Gives the call to the first of `adapters` that one of its values needs."""
    needed = [_needed_by(value, adapters) for value in call.values if type(value) not in _PLAIN]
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
    if not any(hasattr(kind, protocol) for protocol in ARRAY_PROTOCOLS):
        return None
    return next((name for name in BY_PACKAGE if name in packages_of(kind)), None)
