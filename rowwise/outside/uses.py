"""Guarding a value that a body *uses*: one that a path ends on, so that the code may do anything with it.

A function is followed in turn, and an array or container is guarded whole. Any other object may come to be held by any
local variable, so the paths that start from one, in whichever function, are all tried on it.
"""

import gc
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, partial
from itertools import filterfalse
from operator import attrgetter, methodcaller
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ..lang.folding import ReduceOp
from . import contents
from .impure import second, tells_the_date
from .libraries import Author, author_of, is_from_python, is_library
from .objects import (
    CONTAINERS,
    defined,
    is_generated,
    is_inert,
    is_method,
    is_ordered_by_fields,
    own_attributes,
)
from .recorder import MAX_FOLLOWED_ITEMS
from .snapshot import MISSING, Snapshot, is_constant
from .walk import ENDED, WRITERS, Walk

MAX_LIBRARY_OBJECTS = 256

_MONOID_METHODS = ("identity", "lift", "join", "accumulate", "finish")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
# Special methods that say nothing of a body's result, but often read every attribute.
_NOT_FOLLOWED = frozenset(
    f"__{name}__"
    for name in "class del delattr getstate hash init_subclass reduce reduce_ex repr setattr setstate str".split()  # noqa: SIM905
) | {"__annotate_func__", "__replace__"}
_CachedFunction = type(cache(id))
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def take_snapshot(body: Callable[..., Any], arguments: Sequence[Any] = (), passed: Sequence[Any] = ()) -> Snapshot:
    """`arguments` are static arguments of a call. `passed` are defaults that reach the body as run-time arrays."""
    return _Walk(passed).run([body, *arguments])


class _Walk(Walk):
    def use(self, value: Any) -> None:
        if not is_constant(value) and value is not ENDED:
            self._snapshot.uses.append((self._record.path, value))
            self._once(self._use, value)

    def _use_each(self, values: Iterable[Any]) -> None:
        for value in values:
            self._record.note(value)
            self.use(value)

    def _use(self, value: Any) -> None:
        kind = type(value)
        if tells_the_date(value):
            self._record.compare(second)  # Two traces in a row may well see the same date.
        elif kind is FunctionType:
            self._once(self._follow_function, value, MISSING)
            if vars(value) and not is_library(value):
                self._expose(value)
        elif kind is MethodType:
            self._record.note(value.__func__)
            self._record.note(value.__self__)
            self._call_descriptor(value.__func__, value.__self__, type(value.__self__))
        elif kind in (BuiltinMethodType, MethodWrapperType):
            owner = value.__self__
            if not (issubclass(type(owner), ModuleType) or (type(owner) in CONTAINERS and value.__name__ in WRITERS)):
                self.use(owner)
        elif kind is partial:
            self._use_each([value.func, *value.args])
            self._use_defaults((), value.keywords)
        elif kind is weakref.ref:
            self.use(self._record.fetch(id(value), value))
        elif issubclass(kind, _DICT_VIEWS) or (kind is np.ufunc and is_from_python(value)):
            self._use_each(gc.get_referents(value))  # There is no public way to the dict, or to the function.
        elif kind in (attrgetter, methodcaller):
            self._reflect()
        elif kind is ContextVar:
            self.use(self._record.fetch(id(value), partial(_context_value, value)))
        elif reader := contents.reader_for(value):
            self._record.compare(reader, value)
            if not issubclass(kind, np.ndarray):
                self._tables.append(value)
                self._try_beside([value], self._loose.values())
            if kind is np.ndarray and value.dtype == object and not contents.is_sampled(value):
                self._use_each(value.flat)
            elif issubclass(kind, np.ndarray) and (own := own_attributes(value)):  # Such as a mask, or a unit.
                for each in filter(contents.reader_for, self._record.items(own, dict)):
                    self.use(each)
        elif issubclass(kind, ModuleType):
            self._expose(value)
        elif issubclass(kind, type):
            if not is_library(value):
                self._expose(value)
                self._follow_special_methods(value, MISSING)
                if is_dataclass(value):
                    self._use_each(each.default_factory for each in fields(value) if callable(each.default_factory))
        elif not is_inert(value):
            self._use_instance(value)

    def _use_instance(self, value: Any) -> None:
        kind, own = type(value), own_attributes(value)
        if kind is _CachedFunction:
            for result in self._record.cached_results(value):
                self.use(result)
        if "__wrapped__" in own and is_library(kind):  # A kernel, or what a library's decorator has made.
            self._use_each([own["__wrapped__"]])
            return
        if kind not in CONTAINERS:
            self._expose(value)
            self._follow_special_methods(kind, value)
        is_namespace = kind is SimpleNamespace or kind.__module__ == "argparse"
        if (
            issubclass(kind, Collection | ReduceOp)
            or (is_library(kind) and not is_namespace)
            or is_ordered_by_fields(kind)
        ):
            self._once(self._use_all_of, value)

    def _use_compared(self, value: Any) -> None:
        """A dataclass's own `==` is not followed, since it reads every field and few bodies call it."""
        kind = type(value)
        if is_dataclass(kind) or kind is SimpleNamespace:
            self._once(self._use_all_of, value)
        elif kind in (list, tuple) and len(value) <= MAX_FOLLOWED_ITEMS:
            for item in filterfalse(is_constant, value):
                self._once(self._use_compared, item)

    def _use_memo(self, entries: dict[Any, Any]) -> None:
        for item in self._record.memo(entries):
            self.use(item)

    def _expose(self, value: Any) -> None:
        self._objects.append(value)
        self._try([value], self._loose.values())
        self._record.length(own_attributes(value))  # A new attribute may be one that a path names.
        if self._reflects:
            self._once(self._use_by_any_name, value)

    def _use_by_any_name(self, value: Any) -> None:
        """As `getattr(self, self.mode)` may, which can name a method too."""
        self._once(self._use_all_of, value)
        for base in (base for base in type(value).__mro__ if not is_library(base)):
            for name in [name for name in vars(base) if not name.startswith(("__", "_abc_"))]:
                self.use(self._attribute(value, name, True))

    def _follow_special_methods(self, kind: type, receiver: Any) -> None:
        """Those that Python, PyTorch or rowwise calls, where the code does not name them."""
        names = ["forward", *(_MONOID_METHODS if issubclass(kind, ReduceOp) else ())]
        forward = defined(kind, "forward")
        if receiver is not MISSING and isinstance(forward, FunctionType) and is_library(forward):
            self._once(self._use_all_of, receiver)
        for base in (base for base in kind.__mro__ if not is_library(base)):
            for name, method in list(vars(base).items()):
                is_special = name in names or (name.startswith("__") and name.endswith("__"))
                is_skipped = name in _NOT_FOLLOWED or (name in _CONSTRUCTORS and receiver is not MISSING)
                if is_special and not is_skipped and is_method(method) and not is_generated(method):
                    self._record.definition(kind, name)
                    self._call_descriptor(method, receiver, kind)

    def _use_all_of(self, value: Any) -> None:
        """Every item and attribute, for code that cannot be followed, or that computes their names."""
        kind = type(value)
        if container := next((each for each in CONTAINERS if issubclass(kind, each)), None):
            self._use_items(value, container)
        if kind in CONTAINERS or is_constant(value) or is_inert(value):
            return
        if issubclass(kind, type | ModuleType):
            if author_of(value) is Author.USER:
                for name in [name for name in vars(value) if not name.startswith("__")]:
                    self.use(self._attribute(value, name, True))
            return
        self._library_objects += is_library(kind)
        if self._library_objects > MAX_LIBRARY_OBJECTS and is_library(kind):
            return
        if type(own := own_attributes(value)) is dict:
            self._use_items(own, dict)
        for base in kind.__mro__:
            for name, found in list(vars(base).items()):
                is_slot = type(found) is MemberDescriptorType and not name.startswith("__")
                is_plain = not (is_library(base) or name.startswith("_") or hasattr(type(found), "__get__"))
                if is_slot or is_plain:
                    self.use(self._evaluate(value, name))
        if kind is defaultdict:
            self.use(value.default_factory)

    def _use_items(self, container: Any, base: type) -> None:
        for item in self._record.items(container, base):
            self.use(item)


def _context_value(variable: ContextVar[Any]) -> Any:
    try:
        return variable.get()
    except LookupError:
        return MISSING
