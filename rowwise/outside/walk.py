"""Following a body's paths through the objects that they lead to, without running the body or any code of the user's.

A path such as `config.scale` guards just its steps. What it ends on is *used*, which is the subject of `uses.py`.
"""

import builtins
import os
import re
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial, partialmethod, singledispatchmethod
from importlib.util import resolve_name
from types import (
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from . import contents
from .impure import parses_the_date, second
from .libraries import Author, author_of, is_library
from .objects import (
    CONTAINERS,
    cell_contents,
    defined,
    is_inert,
    is_plain_mapping,
    may_have,
    own_attributes,
)
from .paths import Item, Path, Root, Step, reads_of
from .recorder import Recorder
from .snapshot import MISSING, Key, Snapshot, constant_key, is_constant

# These bound the time of a walk, and of the check on every call.
MAX_STEPS = 30_000  # A step is a task, a value that is read, or about as much other work.
MAX_PACKAGE_FUNCTIONS = 64
MAX_PACKAGE_STEPS = 5_000  # Of those, on the paths of packages that the body is not from.
_SMALL_STEP = 1 / 8

ENDED = object()  # In place of the next value on a path, where there is no telling it.
# Methods that put something into a container, and tell nothing of what is there.
WRITERS = frozenset({"add", "append", "appendleft", "clear", "discard", "extend", "insert", "update"})
_HOLDS_FUNCTIONS = {
    property: ("fget",),
    cached_property: ("func",),
    partialmethod: ("func", "args", "keywords"),
    singledispatchmethod: ("dispatcher",),
}


class Walk(ABC):
    def __init__(self, passed: Sequence[Any]) -> None:
        self._record = Recorder(MAX_STEPS)
        self._snapshot = self._record.snapshot
        self._tasks: deque[tuple[Path | None, Callable[..., None], tuple[Any, ...]]] = deque()
        self._done: dict[Hashable, Any] = {}
        self._passed = [id(each) for each in passed]
        self._objects: list[Any] = []  # Those that a local variable may hold.
        self._loose: dict[Hashable, Path] = {}  # The paths that start from a local variable.
        self._reflects = False
        self._tables: list[Any] = []  # And tensors. A local variable may hold these too.
        self._package_functions = self._library_objects = 0

    def run(self, roots: Sequence[Any]) -> Snapshot:
        snapshot = self._snapshot
        snapshot.roots = roots
        self._record.steps_left += 2 * len(roots)  # The key must name them all.
        self._use_each(roots)
        package_steps = 0.0
        while self._tasks and (steps_left := self._record.steps_left) > 0:
            self._record.path, task, operands = self._tasks.popleft()
            is_packages = snapshot.is_in_a_package(self._record.path)
            if is_packages and package_steps > MAX_PACKAGE_STEPS:
                snapshot.is_complete = False
                continue
            self._record.steps_left -= 1
            try:
                task(*operands)
            except Exception:  # An odd object must not fail a call that can be traced. The user is warned instead.
                snapshot.is_complete = False
            package_steps += is_packages * (steps_left - self._record.steps_left)
        snapshot.is_complete &= self._record.steps_left > 0
        snapshot.key = Key(tuple(part for _, part in snapshot.parts))
        self._tasks.clear()
        return snapshot

    def _once(self, task: Callable[..., None], *operands: Any) -> None:
        """A queue, since a chain of objects may be longer than Python's stack."""
        self._record.spend(_SMALL_STEP)
        key = (task.__name__, *map(id, operands))
        if key not in self._done:
            self._done[key] = operands  # Alive, so that no other object takes their ids.
            self._tasks.append((self._record.path, task, operands))

    @abstractmethod
    def use(self, value: Any) -> None: ...
    @abstractmethod
    def _use_each(self, values: Iterable[Any]) -> None: ...
    @abstractmethod
    def _use_all_of(self, value: Any) -> None: ...
    @abstractmethod
    def _use_by_any_name(self, value: Any) -> None: ...
    @abstractmethod
    def _use_compared(self, value: Any) -> None: ...
    @abstractmethod
    def _use_memo(self, entries: dict[Any, Any]) -> None: ...

    def _follow_function(self, function: FunctionType, receiver: Any, attribute: str | None = None) -> None:
        """`receiver` is what its first parameter holds, or MISSING. A `__getattr__` is asked for `attribute`."""
        if not self._may_follow(function):
            self._look_behind(function)
            if type(wrapped := vars(function).get("__wrapped__")) is FunctionType:
                self._once(self._follow_function, wrapped, receiver)
            elif receiver is not MISSING:
                self._once(self._use_all_of, receiver)
            return
        self._snapshot.functions.append(function)
        reads = reads_of(self._record.attribute(function, "__code__"), _module_of(function), attribute)
        self._record.spend(len(reads.paths) * _SMALL_STEP)
        self._snapshot.handling.update(reads.handling)
        self._snapshot.type_tests += reads.type_tests
        if function.__defaults__:
            self._use_defaults(self._record.attribute(function, "__defaults__"), {})
        if function.__kwdefaults__:
            self._use_defaults((), self._record.attribute(function, "__kwdefaults__"))
        if receiver is not MISSING and not function.__code__.co_argcount:
            self.use(receiver)  # It arrives in *args, as in a decorator's wrapper.
        if not (is_own := self._is_users_own(function)):
            self._snapshot.package_files.add(function.__code__.co_filename)
        if reads.reflects and is_own:
            self._reflect()
        elif reads.reflects and receiver is not MISSING:
            self._once(self._use_all_of, receiver)
        for path in reads.paths:
            self._record.path = path
            if path.root is Root.UNKNOWN or (path.root is Root.RECEIVER and receiver is MISSING):
                self._loosen(path, path.steps)
            else:
                self._follow(receiver if path.root is Root.RECEIVER else self._start(function, path), path, True)

    def _is_users_own(self, function: FunctionType) -> bool:
        """An installed package counts if the body is from it."""
        packages = {_module_of(each).partition(".")[0] for each in (function, self._snapshot.functions[0])}
        return author_of(function) is Author.USER or len(packages) == 1

    def _reflect(self) -> None:
        """From now on, any attribute of any object in use may be read."""
        if not self._reflects:
            self._reflects = True
            for each in self._objects:
                self._once(self._use_by_any_name, each)

    def _use_defaults(self, positional: Sequence[Any], keywords: dict[str, Any]) -> None:
        self._record.add((len(positional), *keywords))
        for value in positional:
            self._record.note(value)
        for value in (*positional, *(self._record.item(keywords, name) for name in list(keywords))):
            if id(value) in self._passed:
                self._passed.remove(id(value))  # The body's own come first. A helper's default is not passed.
            else:
                self.use(value)

    def _may_follow(self, function: FunctionType) -> bool:
        author = author_of(function)
        self._package_functions += author is Author.PACKAGE
        return author is Author.USER or (author is Author.PACKAGE and self._package_functions <= MAX_PACKAGE_FUNCTIONS)

    def _look_behind(self, function: FunctionType) -> None:
        """A library's function may be a decorator's wrapper round one of the user's."""
        held = [*map(cell_contents, function.__closure__ or ()), vars(function).get("__wrapped__")]
        for each in filter(callable, held):
            self._record.note(each)
            self.use(each)
        if type(registry := vars(function).get("registry")) is MappingProxyType:  # Of functools.singledispatch.
            self.use(registry)

    def _start(self, function: FunctionType, path: Path) -> Any:
        namespace = function.__globals__
        if path.root is Root.CELL:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(path.name)]
            is_empty = cell_contents(cell) is MISSING
            reader = partial(cell_contents, cell) if is_empty else partial(getattr, cell, "cell_contents")
            return self._record.fetch(id(cell), reader)
        if path.root is Root.IMPORT:
            with suppress(ImportError):
                name = resolve_name(path.name, namespace.get("__package__"))
                self.use(self._record.item(sys.modules, name.partition(".")[0]))
                return self._record.item(sys.modules, name)
            return MISSING
        if path.name in ("eval", "globals"):
            # Following all of a module would lead everywhere, so only the names that it has as text are followed.
            self._record.items(namespace, dict)
            for name in re.findall(r"\w+", " ".join(each for each in path.code.co_consts if type(each) is str)):
                self.use(namespace.get(name))
        found = self._record.item(namespace, path.name)
        return vars(builtins).get(path.name, MISSING) if found is MISSING else found

    def _follow(self, value: Any, path: Path, is_certain: bool) -> None:
        """`is_certain` is False where `value` is only one of the objects that the path may start from."""
        for position, step in enumerate(path.steps):
            if is_constant(value):
                return
            if path.literals and position == len(path.steps) - 1 and step == "get" and is_plain_mapping(value):
                step = Item(path.literals[0])
                if value is os.environ:
                    value = os.getenv
                    break
            if isinstance(step, Item):
                value = self._item(value, step.key)
            else:
                value = self._attribute(value, step, is_certain or position > 0)
            if value is ENDED:
                self._loosen(path, path.steps[position + 1 :])
                return
        if value is os.getenv and path.literals:
            for literal in path.literals:  # With keywords, any of them may be the name.
                self._item(os.environ, str(literal))
        elif path.is_memo and type(value) is dict:
            self._once(self._use_memo, value)
        elif path.is_read:
            self.use(os.environ if value is os.getenv else value)
            if path.is_compared and not is_constant(value):
                self._once(self._use_compared, value)
            if parses_the_date(value, path):
                self._record.compare(second)

    def _loosen(self, path: Path, steps: Sequence[Step]) -> None:
        """Tries `steps` on every object that is in use. Containers are guarded whole, so leading items need no try."""
        while steps and isinstance(steps[0], Item):
            steps = steps[1:]
        key = (repr(steps), path.is_read, repr(path.literals), path.is_compared, path.is_memo)
        if steps and key not in self._loose:
            loose = self._loose[key] = path if steps == path.steps else path._replace(name="", steps=tuple(steps))
            self._try(self._objects, [loose])
            self._try_beside(self._tables, [loose])

    def _try(self, objects: Collection[Any], paths: Collection[Path]) -> None:
        self._record.spend(len(objects) * len(paths) * _SMALL_STEP)
        self._tasks += [
            (path, self._follow, (each, path, False))
            for each in objects
            for path in paths
            if may_have(each, path.steps[0])
        ]

    def _try_beside(self, tables: Collection[Any], paths: Iterable[Path]) -> None:
        """Their values are guarded whole, so few paths lead anywhere new."""
        self._try(tables, [path for path in paths if path.steps[0] in ("attrs", "grad")])

    def _item(self, owner: Any, key: Any) -> Any:
        kind = type(owner)
        with suppress(IndexError, TypeError):
            if owner is os.environ:
                self._record.compare(_environment_variable, key)
                return None
            if is_plain_mapping(owner) and (key in owner or not hasattr(kind, "__missing__")):
                return self._record.item(owner, key)
            if kind in (list, tuple) and type(key) is int:
                return self._record.fetch((id(owner), Item(key)), partial(owner.__getitem__, key))
            if kind is np.ndarray and type(key) is int and owner.nbytes > contents.MAX_COMPARED_BYTES:
                self._record.compare(contents.geometry, owner)
                self._record.note(view := owner[key, ...])
                self.use(view)
                return ENDED
        self.use(owner)
        return ENDED

    def _attribute(self, owner: Any, name: str, is_certain: bool) -> Any:
        self._record.spend(_SMALL_STEP)
        kind = type(owner)
        if issubclass(kind, ModuleType):
            if name in vars(owner):
                return self._record.item(vars(owner), name)
            if is_library(owner) or "__getattr__" not in vars(owner):
                return self._evaluate(owner, name) if is_certain else MISSING
            self.use(vars(owner)["__getattr__"])
            return ENDED
        if contents.reader_for(owner):
            if contents.keeps_beside(owner, name):
                return self._record.attribute(owner, name)
            if name in contents.GEOMETRY and hasattr(kind, "dtype"):
                self._record.compare(contents.geometry, owner)
            else:
                self.use(owner)
            return ENDED
        if is_inert(owner):
            return self._record.attribute(owner, name) if name in own_attributes(owner) else ENDED
        if name in WRITERS and issubclass(kind, CONTAINERS) and type(defined(kind, name)) is MethodDescriptorType:
            return ENDED
        if issubclass(kind, type):
            return self._class_attribute(owner, name, is_certain)
        return self._instance_attribute(owner, name, is_certain)

    def _class_attribute(self, owner: type, name: str, is_certain: bool) -> Any:
        if is_library(owner):
            return getattr(owner, name, MISSING) if is_certain else MISSING
        if not is_certain and defined(owner, name) is MISSING:
            return MISSING
        found = self._record.definition(owner, name)
        if found is MISSING:
            return self._instance_attribute(owner, name, is_certain)  # Of its metaclass.
        if not hasattr(type(found), "__get__"):
            return found
        self._call_descriptor(found, MISSING, owner)
        return ENDED

    def _instance_attribute(self, owner: Any, name: str, is_certain: bool) -> Any:
        kind, own = type(owner), own_attributes(owner)
        found = defined(kind, name)
        if name == "__dict__" or isinstance(defined(kind, "__getattribute__"), FunctionType):
            self.use(owner)
            self._once(self._use_all_of, owner)
            return ENDED
        is_computed = hasattr(type(found), "__set__" if name in own else "__get__")
        if not is_computed and (name in own or found is not MISSING):
            return self._record.attribute(owner, name)
        if isinstance(found, MemberDescriptorType | GetSetDescriptorType):
            return self._evaluate(owner, name)
        if found is MISSING:
            return self._fallback(owner, name, is_certain)
        self._snapshot.uses.append((self._record.path, owner))
        self._record.definition(kind, name)
        if not is_library(kind):
            self._record.attribute(owner, "__class__")
        if type(own) is dict:
            self._record.item(own, name)
        # A path from a local value may be one from `super()`, which leads to the definitions that this one hides.
        for base in kind.__mro__:
            if name in vars(base) and (vars(base)[name] is found or not is_certain):
                self._call_descriptor(vars(base)[name], owner, kind)
        return ENDED

    def _fallback(self, owner: Any, name: str, is_certain: bool) -> Any:
        """An attribute that neither the object nor its class holds."""
        handler = defined(type(owner), "__getattr__")
        if handler is MISSING:
            return self._evaluate(owner, name) if is_certain else MISSING
        if isinstance(handler, FunctionType) and not is_library(handler):
            self._once(
                self._follow_function, handler, owner, name if is_certain and self._is_users_own(handler) else None
            )
        elif handler in (dict.__getitem__, dict.get):
            return self._item(owner, name)
        elif isinstance(owner, Collection):
            self._once(self._use_all_of, owner)
        elif is_certain or hasattr(owner, name):  # A PyTorch module keeps its parameters and children aside.
            return self._evaluate(owner, name)
        return ENDED

    def _evaluate(self, owner: Any, name: str) -> Any:
        """An attribute that a library computes. It can be guarded if it is the same object each time."""
        with suppress(Exception):
            if getattr(owner, name, MISSING) is getattr(owner, name, MISSING):
                return self._record.attribute(owner, name)
            if is_constant(found := getattr(owner, name)):
                self._record.compare(_constant_attribute, owner, name)
            elif type(found) is MethodType:
                self.use(found)
        self._once(self._use_all_of, owner)
        return ENDED

    def _call_descriptor(self, descriptor: Any, receiver: Any, kind: type) -> None:
        """A method or property of `receiver`, which is MISSING where it is read from the class."""
        if isinstance(descriptor, FunctionType):
            self._once(self._follow_function, descriptor, receiver)
        elif isinstance(descriptor, staticmethod):
            self.use(descriptor.__func__)
        elif isinstance(descriptor, classmethod):
            self._call_descriptor(descriptor.__func__, kind, type(kind))
        elif holder := next(filter(partial(isinstance, descriptor), _HOLDS_FUNCTIONS), None):
            function, *others = (getattr(descriptor, name) for name in _HOLDS_FUNCTIONS[holder])
            self._call_descriptor(function, receiver, kind)
            self._use_each(others)
        else:
            self.use(descriptor)
            if receiver is not MISSING:
                self.use(receiver)
                if not hasattr(descriptor, "__wrapped__"):
                    self._once(self._use_all_of, receiver)


def _module_of(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


def _environment_variable(name: str) -> str | None:
    return os.environ.get(name)


def _constant_attribute(owner: Any, name: str) -> Hashable:
    return constant_key(getattr(owner, name))
