"""Looking into an object without running any of its code."""

import io
import os
import threading
from collections import OrderedDict, deque
from types import CellType, FunctionType, MappingProxyType
from typing import Any

import numpy as np

from ..lang import Traced
from .libraries import is_library, package_of
from .snapshot import MISSING

CONTAINERS = (OrderedDict, dict, MappingProxyType, list, tuple, deque, set, frozenset)
# A body reports to these packages' objects, or waits on them, but takes no values from them.
_SINKS = ("concurrent", "logging", "queue", "rich", "threading", "tqdm", "unittest")


def is_inert(value: Any) -> bool:
    """Whether a change in `value` would not change what a body computes."""
    kind = type(value)
    is_sink = package_of(kind) in _SINKS and kind is not threading.Event
    return is_sink or issubclass(kind, Traced | np.ufunc | io.IOBase)


def is_plain_mapping(value: Any) -> bool:
    kind = type(value)
    if not issubclass(kind, dict):
        return value is os.environ
    return is_library(kind) or all(
        defined(kind, name) is vars(dict)[name] for name in ("__getitem__", "__contains__", "get")
    )


def is_method(value: Any) -> bool:
    return hasattr(type(value), "__get__") and (callable(value) or isinstance(value, classmethod))


def is_generated(method: Any) -> bool:
    """A dataclass's `__eq__` and its kin read every field, and few bodies call them."""
    return isinstance(method, FunctionType) and method.__code__.co_qualname.startswith("__create_fn__.")


def is_ordered_by_fields(kind: type) -> bool:
    """Whether it is a dataclass whose fields may change, and which sorting or a lookup in a dict reads whole."""
    options = defined(kind, "__dataclass_params__")
    return options is not MISSING and (options.order or options.unsafe_hash)


def defined(kind: type, name: str) -> Any:
    """What a class or one of its bases holds under this name."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def may_have(value: Any, name: Any) -> bool:
    kinds = (*type(value).__mro__, *(value.__mro__ if issubclass(type(value), type) else ()))
    return name in own_attributes(value) or any(name in vars(kind) or "__getattr__" in vars(kind) for kind in kinds)


def own_attributes(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return MappingProxyType({})


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
