"""Whose code a function or a class is."""

import os
import sys
from enum import Enum
from functools import lru_cache
from types import FunctionType, ModuleType

import numpy as np

# What these do for a body depends on their arguments, and their code is long. The standard library is one of them.
_TRUSTED = frozenset(
    "_pytest astropy cupy dask jax matplotlib ml_dtypes numba numpy pandas pydantic rich rowwise scipy sklearn "  # noqa: SIM905
    "sympy torch tqdm xarray".split()
)


_IMMUTABLE_TYPE = 1 << 8  # Among a class's flags.


class Author(Enum):
    USER = "always followed"
    PACKAGE = "any other installed package, which may be the user's own: followed for a while"
    LIBRARY = "never followed"


def author_of(thing: FunctionType | type | ModuleType) -> Author:
    if isinstance(thing, FunctionType):
        # Not `__module__`, which a decorator copies from the function that it wraps.
        return _author(str(thing.__globals__.get("__name__")), thing.__globals__.get("__file__"))
    if isinstance(thing, ModuleType):
        return _author(str(vars(thing).get("__name__")), vars(thing).get("__file__"))
    module = str(getattr(thing, "__module__", "builtins"))
    # A class that is made at run time, as by `dataclasses.make_dataclass`, may name a module that does not have it.
    is_made_up = getattr(sys.modules.get(module), thing.__qualname__.partition(".")[0], None) is None
    if is_made_up and module in ("abc", "builtins", "types") and not thing.__flags__ & _IMMUTABLE_TYPE:
        return Author.USER
    return _author(module, getattr(sys.modules.get(module), "__file__", None))


def package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def is_library(thing: FunctionType | type | ModuleType) -> bool:
    return author_of(thing) is Author.LIBRARY


def is_fixed(value: object) -> bool:
    """Whether `value` is a library's class, ufunc or dtype, which a body may take for a constant."""
    if isinstance(value, type):
        return is_library(value)
    if isinstance(value, np.ufunc):
        return not is_from_python(value)
    return (type(value).__module__, type(value).__name__) == ("torch", "dtype")


def is_from_python(ufunc: np.ufunc) -> bool:
    """Whether `np.frompyfunc` made it."""
    return ufunc.__name__.endswith("(vectorized)")


@lru_cache(maxsize=256)
def _author(module: str, file: str | None) -> Author:
    package = module.partition(".")[0]
    if package in _TRUSTED:
        return Author.LIBRARY
    if file and ("site-packages" in file or "dist-packages" in file):
        return Author.PACKAGE
    # A user's module may have the name of a standard one.
    is_standard = package in sys.stdlib_module_names and (not file or file.startswith(os.path.dirname(os.__file__)))
    return Author.LIBRARY if is_standard else Author.USER
