"""Binding a call's values to a body's parameters, and deciding what each argument is."""

import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import bad_call
from ..ir.dtypes import storage_name
from ..ir.program import Role
from ..lang import Traced
from ..lang.foreign import is_masked, warn_of_own_rules
from ..recent import Recent
from .roles import Mark, mark_of, signature_of

ARRAY_PROTOCOLS = ("__array__", "__dlpack__", "__cuda_array_interface__", "__array_interface__")
DLPACK_GPU_MEMORY = (2, 13)  # CUDA, and CUDA managed.
# Objects that hold an array: their packages, a part of their class's name, and what to write instead.
WRAPPERS = (
    (("xarray", "pandas", "polars"), "GroupBy", "pass the array itself, with its labels as by="),
    (("xarray", "pandas"), "Resample", "pass the array itself, with each entry's period as by="),
    (("xarray",), "Rolling", "call its .reduce(kernel)"),
    (("xarray",), "Coarsen", "call its .reduce(kernel)"),
    (("xarray",), "Weighted", "pass the array and its weights as two arguments"),
    (("pandas",), "Rolling", "use a moving window such as rw.move_mean, or NumPy's sliding_window_view"),
    (("polars",), "Expr", "pass a column, as in frame[name]"),
    (("polars",), "LazyFrame", "collect it, and pass a column"),
    (("anndata",), "AnnData", "pass its .X"),
)


class Options(NamedTuple):
    """The keywords that every kernel takes, and that its body never sees."""

    axis: Any = -1
    keepdims: Any = False
    out: Any = None
    target: Any = None
    # Other libraries' words, which their adapters turn into ours. A body that can take one gets it instead.
    dim: Any = None
    keepdim: Any = None
    keep_attrs: Any = None
    # What a row is, if not a whole axis. Again, a body that can take one gets it instead.
    offsets: Any = None
    by: Any = None


GROUPING_OPTIONS = ("offsets", "by")
BORROWED_OPTIONS = ("dim", "keepdim", "keep_attrs", *GROUPING_OPTIONS)


class WeakInt(np.int64):
    """Stands for a Python int whose value is not known yet. It is a run-time value, and promotes as a Python int."""


class Argument(NamedTuple):
    name: str
    value: Any
    role: Role | None  # None for a static argument.
    # Its position among the values that the caller wrote, keywords after the others. None for a default.
    origin: int | None
    by_keyword: bool  # How the body takes it.

    @property
    def is_weak(self) -> bool:
        return type(self.value) in (float, WeakInt)

    def as_numpy(self) -> np.ndarray:
        return as_numpy(self.value, self.name)


class Binding(NamedTuple):
    """Where each parameter and option comes from, in every call that is spelled one way."""

    places: list[Argument]  # The primary's first. They have no roles yet, and no values but the defaults.
    defaults: Options
    option_origins: dict[str, int]
    may_group: bool  # It has `offsets=` or `by=`, though perhaps as None.


class _Origin(int):
    """Stands, while a binding is made, for the value at this position of a call."""


class Parameters:
    """A body's signature. A built-in's also declares the launch options, so that they can go by position."""

    def __init__(self, body: Callable[..., Any], declares_options: bool = False) -> None:
        self._signature = signature_of(body)
        self._declares_options = declares_options
        self._name = getattr(body, "__name__", "the body")
        namespace = getattr(inspect.unwrap(body), "__globals__", {})
        self._marks = {name: mark_of(each.annotation, namespace) for name, each in self._signature.parameters.items()}
        self.needed_as_values: set[tuple[str, int]] = set()  # Numbers that static code needs, by name and position.
        self._bindings: Recent[tuple[Any, ...], Binding] = Recent(32)

    def defaults(self) -> tuple[list[Any], list[Any]]:
        """Those that reach the body as run-time values, and the static ones."""
        given = [(name, each.default) for name, each in self._signature.parameters.items()]
        roles = [(value, _role_of(value, self._marks.get(name))) for name, value in given]
        return [value for value, role in roles if role], [value for value, role in roles if not role]

    def for_groups(self) -> "Parameters":
        """Each group has columns of its own, so what is per column is, to a group, per element."""
        if Mark.PerColumn not in self._marks.values():
            return self
        other = copy.copy(self)
        other._marks = {name: None if mark is Mark.PerColumn else mark for name, mark in self._marks.items()}
        return other

    def bind(self, count: int, keywords: Iterable[str]) -> Binding:
        """For calls with `count` values by position, and then these keywords."""
        spelling = (count, *keywords)
        return self._bindings.get(spelling) or self._bindings.put(spelling, self._bind(count, tuple(keywords)))

    def arguments(self, binding: Binding, values: Sequence[Any]) -> list[Argument]:
        arguments: list[Argument] = []
        for name, default, _, origin, by_keyword in binding.places:
            value = default if origin is None else values[origin]
            role = _role_of(value, self._marks.get(name)) if arguments else Role.ELEMENT
            if self._declares_options and origin is None and value == 0:
                role = None  # A built-in's default of 0.0 turns its term off, which the trace must see.
            if role is Role.SCALAR and (name, len(arguments)) in self.needed_as_values and is_plain_number(value):
                role = None
            arguments.append(Argument(name, value, role, origin, by_keyword))
        return arguments

    def _takes(self, keyword: str, count: int) -> bool:
        try:
            self._signature.bind_partial(*range(count), **{keyword: None})
        except TypeError:
            return False
        return True

    def _bind(self, count: int, keywords: tuple[str, ...]) -> Binding:
        named = {name: _Origin(count + position) for position, name in enumerate(keywords)}
        declared = self._signature.parameters if self._declares_options else {}
        taken = [*declared, *(name for name in BORROWED_OPTIONS if name in named and self._takes(name, count))]
        options = {name: named.pop(name) for name in Options._fields if name in named and name not in taken}
        if self._declares_options and "keepdims" in options:
            raise bad_call(TypeError, f"{self._name}() takes no keepdims: it is not a reduction")
        try:
            bound = self._signature.bind(*map(_Origin, range(count)), **named)
        except TypeError as error:
            shadowed = [name for name in options if name in self._signature.parameters]
            advice = f"; {shadowed[0]}= is a launch option, so pass the body's own by position" if shadowed else ""
            raise bad_call(TypeError, f"{self._name}(): {error}{advice}") from None
        bound.apply_defaults()
        for name in declared.keys() & Options._fields:
            options[name], bound.arguments[name] = bound.arguments[name], declared[name].default

        places = []
        for name, value in bound.arguments.items():
            kind = self._signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                places += [_place(keyword, each, True) for keyword, each in value.items()]
                self._marks |= {keyword: self._marks[name] for keyword in value if keyword not in self._marks}
            elif kind is inspect.Parameter.VAR_POSITIONAL:
                places += [_place(name, each, False) for each in value]
            else:
                places.append(_place(name, value, kind is inspect.Parameter.KEYWORD_ONLY))
        if not places:
            raise bad_call(TypeError, f"{self._name}() needs an array to run on, as its first argument")
        origins = {name: int(value) for name, value in options.items() if isinstance(value, _Origin)}
        return Binding(places, Options(**options), origins, not origins.keys().isdisjoint(GROUPING_OPTIONS))


def _place(name: str, value: Any, by_keyword: bool) -> Argument:
    return Argument(name, value, None, int(value) if isinstance(value, _Origin) else None, by_keyword)


def spelled(arguments: Sequence[Argument], values: Iterable[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The body's `args` and `kwargs`, given a value for each argument.

    Static defaults are left out where they can be, since NumPy's own functions do not take theirs back.
    """
    pairs = [
        (argument, value, argument.role is None and argument.origin is None)
        for argument, value in zip(arguments, values, strict=True)
    ]
    positional = [(value, is_default) for argument, value, is_default in pairs if not argument.by_keyword]
    while positional and positional[-1][1]:
        positional.pop()
    keywords = {each.name: value for each, value, is_default in pairs if each.by_keyword and not is_default}
    return tuple(value for value, _ in positional), keywords


def _role_of(value: Any, mark: Mark | None) -> Role | None:
    if value is None or mark is Mark.Static:
        return None
    if isinstance(value, Traced):
        return Role.ELEMENT  # Of an inlined kernel. Asking for its shape would tie the trace to one length.
    if mark is Mark.PerColumn:
        return Role.PER_COLUMN
    if isinstance(value, float | complex | np.generic) and not isinstance(value, str):
        return Role.SCALAR
    if mark is Mark.PerRow:
        return Role.PER_ROW
    if isinstance(value, (list | tuple | range) if mark is Mark.Whole else list) or is_array(value):
        role = Role.WHOLE if mark is Mark.Whole else Role.ELEMENT
        return Role.SCALAR if getattr(value, "shape", None) == () else role
    return None


def is_plain_number(value: Any) -> bool:
    return isinstance(value, float | np.number) and type(value) is not WeakInt


def is_array(value: Any) -> bool:
    # Sparse matrices follow no protocol; they count so that they are refused as arrays.
    kind = type(value)
    return any(hasattr(kind, protocol) for protocol in ARRAY_PROTOCOLS) or hasattr(kind, "toarray")


def packages_of(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def is_on_gpu(value: Any) -> bool:
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] in DLPACK_GPU_MEMORY
    return not isinstance(value, type | dict) and hasattr(value, "__cuda_array_interface__")


def is_foreign(value: Any) -> bool:
    """Whether `value` is a DLPack array of another library than NumPy."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | np.generic)


def refuse_wrappers(kind: type, name: str) -> None:
    """NumPy would iterate over these, which can take long, and then fail."""
    for packages, word, advice in WRAPPERS:
        if word in kind.__name__ and not packages_of(kind).isdisjoint(packages):
            raise bad_call(TypeError, f"{name} is a {kind.__name__}, not an array: {advice}")


def as_numpy(value: Any, name: str) -> np.ndarray:
    """`value` as a plain array, without a copy if it is one. What NumPy would misread is refused."""
    if type(value) is not np.ndarray:
        if hasattr(value, "toarray"):
            raise bad_call(TypeError, f"{name!r} is a sparse matrix: pass {name}.toarray()")
        if is_masked(value):
            advice = f"pass {name}.data and ~np.ma.getmaskarray({name}), and reduce with where="
            raise bad_call(TypeError, f"{name!r} is a masked array, whose mask would be ignored: {advice}")
        refuse_wrappers(type(value), repr(name))
        warn_of_own_rules(value, repr(name))
        value = np.asarray(value)
    try:
        storage_name(value.dtype)
    except TypeError as error:
        raise bad_call(TypeError, f"{name!r}: {error}") from None
    return value
