"""Keeping pickles good. A pickle names the module of each class and function in it, and modules move."""

import sys
from types import ModuleType

from ..calls import roles
from ..dispatch import settings
from ..target import context

# What 26be1ce's pickles name. They also name `dispatch`, and modules of `lang`, `ops` and `interop.dask`.
FORMER_MODULES = {"rowwise.context": context, "rowwise.roles": roles, "rowwise.settings": settings}


def name_publicly(package: ModuleType) -> None:
    """Has new pickles name each public class and function by its public path, and lets old ones find theirs."""
    sys.modules.update(FORMER_MODULES)
    for public in (getattr(package, name) for name in package.__all__):
        if hasattr(public, "__qualname__") and public.__module__.startswith("rowwise."):
            public.__module__ = "rowwise"
    for monoid, name in (("MinMax", "Extremes"), ("ArgMax", "Located"), ("Welford", "Moments")):
        result = getattr(getattr(package, monoid), name)
        result.__module__, result.__qualname__ = "rowwise", f"{monoid}.{name}"
