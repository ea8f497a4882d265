"""Other libraries' arrays. This module decides which integration takes a call, and imports none until one does.

An integration is a module with the three functions of `Integration`. One that only unwraps its library's arrays calls
`written.kernel` again with what was inside them, and that call is routed afresh.
"""

from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from ..calls.arguments import ARRAY_PROTOCOLS, is_on_gpu
from ..calls.written import Written
from ..errors import bad_call
from ..target.context import Context

# By the package that defines an array's class. Outermost first: a DataArray may hold a Dask array, and a tensor on a
# GPU has to pass through autograd.
BY_PACKAGE = {"pandas": ".pandas", "xarray": ".xarray", "dask": ".dask", "torch": ".torch"}
GPU, DLPACK = ".cuda", ".dlpack"
PRECEDENCE = (*BY_PACKAGE.values(), GPU, DLPACK)

_PLAIN = frozenset({np.ndarray, float, int, bool, str, tuple, type(None)})


class Integration(Protocol):
    def run_call(self, written: Written) -> Any: ...
    def explain_call(self, written: Written) -> Context: ...
    def compile_call(self, written: Written) -> None: ...


def integration_for(values: Sequence[Any]) -> Integration | None:
    """What takes a call with these arguments. None if NumPy can read them all."""
    wanted = [_wanted_by(value) for value in values if type(value) not in _PLAIN]
    for name in PRECEDENCE:
        if name in wanted:
            return _imported(name)
    return None


def is_foreign(value: Any) -> bool:
    """Whether `value` is a DLPack array of another library than NumPy."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def _wanted_by(value: Any) -> str | None:
    kind: type = type(value)
    return _by_package(kind) or (GPU if is_on_gpu(value) else DLPACK if is_foreign(value) else None)


@lru_cache(256)
def _by_package(kind: type) -> str | None:
    if not any(hasattr(kind, protocol) for protocol in ARRAY_PROTOCOLS):
        return None
    if any(base.__name__ == "Tracer" and base.__module__.startswith("jax.") for base in kind.__mro__):
        advice = "call the kernel outside jax.jit, jax.vmap and jax.grad, or through jax.pure_callback"
        raise bad_call(TypeError, f"a JAX tracer has no values to read: {advice}")
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return next((name for package, name in BY_PACKAGE.items() if package in packages), None)


@lru_cache
def _imported(name: str) -> Integration:
    return cast(Integration, import_module(name, __name__))
