"""Binding a call to a body's parameters, and deciding what each argument is."""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import bad_call
from ..ir.program import Role
from ..lang import Traced
from ..recent import Recent
from ..target.layout import Strided
from .roles import Mark, mark_of

OPTION_DEFAULTS = {"axis": -1, "keepdims": False, "out": None, "target": None, "dim": None}
ARRAY_PROTOCOLS = ("__array__", "__dlpack__", "__cuda_array_interface__", "__array_interface__")
DLPACK_GPU_MEMORY = (2, 13)  # CUDA, and CUDA managed.


class Options(NamedTuple):
    axis: Any
    keepdims: bool
    out: Any
    target: str | None
    dim: Any


@dataclass(frozen=True)
class Argument:
    name: str
    value: Any
    role: Role | None  # None for a static argument.
    # Its position among the values that the caller wrote, keywords after the others. None for a default.
    origin: int | None
    by_keyword: bool  # How the body takes it.

    @property
    def is_weak(self) -> bool:
        return type(self.value) is float


@dataclass(frozen=True)
class Call:
    """One call, bound. The first argument is the primary."""

    arguments: tuple[Argument, ...]
    options: Options
    option_origins: dict[str, int]

    @property
    def inputs(self) -> list[Argument]:
        """The run-time arguments, in the order of the program's slots."""
        return [argument for argument in self.arguments if argument.role]

    def spelled(self, values: Iterable[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The body's `args` and `kwargs`, given a value for each argument.

        Static defaults are left out where they can be, since NumPy's own functions do not take theirs back.
        """
        pairs = [
            (argument, value, argument.role is None and argument.origin is None)
            for argument, value in zip(self.arguments, values, strict=True)
        ]
        positional = [(value, is_default) for argument, value, is_default in pairs if not argument.by_keyword]
        while positional and positional[-1][1]:
            positional.pop()
        keywords = {each.name: value for each, value, is_default in pairs if each.by_keyword and not is_default}
        return tuple(value for value, _ in positional), keywords


class _Written(int):
    """Stands, in a binding, for the value at this position of a call."""


class Parameters:
    """A body's signature. A built-in's also declares the launch options, so that they can go by position."""

    def __init__(self, body: Callable[..., Any], declares_options: bool) -> None:
        self._signature = inspect.signature(body)
        self._declares_options = declares_options
        self._name = getattr(body, "__name__", "the body")
        namespace = getattr(inspect.unwrap(body), "__globals__", {})
        self._marks = {name: mark_of(each.annotation, namespace) for name, each in self._signature.parameters.items()}
        self._bindings: Recent[tuple[Any, ...], tuple[list[Argument], dict[str, Any]]] = Recent(32)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        spelling = (len(args), *kwargs)
        slots, options = self._bindings.get(spelling) or self._bindings.put(spelling, self._place(len(args), kwargs))
        written = (*args, *kwargs.values())
        arguments: list[Argument] = []
        for slot in slots:
            value = slot.value if slot.origin is None else written[slot.origin]
            role = _role_of(value, self._marks.get(slot.name)) if arguments else Role.ELEMENT
            if self._declares_options and slot.origin is None and value == 0:
                role = None  # A built-in's default of 0.0 turns its term off, which the trace must see.
            arguments.append(Argument(slot.name, value, role, slot.origin, slot.by_keyword))
        origins = {name: int(value) for name, value in options.items() if isinstance(value, _Written)}
        values = options | {name: written[origin] for name, origin in origins.items()}
        if values["target"] not in (None, "cpu", "gpu"):
            raise bad_call(ValueError, f"target must be 'cpu', 'gpu' or None, not {values['target']!r}")
        return Call(tuple(arguments), Options(**values), origins)

    def _place(self, count: int, keywords: dict[str, Any]) -> tuple[list[Argument], dict[str, Any]]:
        """Where each parameter and option comes from, for every call that is spelled this way."""
        named = {name: _Written(count + position) for position, name in enumerate(keywords)}
        declared = self._signature.parameters if self._declares_options else {}
        options = {name: named.pop(name, default) for name, default in OPTION_DEFAULTS.items() if name not in declared}
        if self._declares_options and isinstance(options.get("keepdims"), _Written):
            raise bad_call(TypeError, f"{self._name}() takes no keepdims: it is not a reduction")
        try:
            bound = self._signature.bind(*map(_Written, range(count)), **named)
        except TypeError as error:
            shadowed = [name for name in options if name in keywords and name in self._signature.parameters]
            advice = f"; {shadowed[0]}= is a launch option, so pass the body's own by position" if shadowed else ""
            raise bad_call(TypeError, f"{self._name}(): {error}{advice}") from None
        bound.apply_defaults()
        for name in declared.keys() & OPTION_DEFAULTS.keys():
            options[name], bound.arguments[name] = bound.arguments[name], declared[name].default

        slots = []
        for name, value in bound.arguments.items():
            kind = self._signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                slots += [_slot(keyword, each, True) for keyword, each in value.items()]
                self._marks |= {keyword: self._marks[name] for keyword in value if keyword not in self._marks}
            elif kind is inspect.Parameter.VAR_POSITIONAL:
                slots += [_slot(name, each, False) for each in value]
            else:
                slots.append(_slot(name, value, kind is inspect.Parameter.KEYWORD_ONLY))
        if not slots:
            raise bad_call(TypeError, f"{self._name}() needs an array to run on, as its first argument")
        return slots, options


def _slot(name: str, value: Any, by_keyword: bool) -> Argument:
    origin = int(value) if isinstance(value, _Written) else None
    return Argument(name, value, None, origin, by_keyword)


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
    if isinstance(value, list) or is_array(value):
        return Role.SCALAR if getattr(value, "shape", None) == () else Role.ELEMENT
    return None


def is_array(value: Any) -> bool:
    # Sparse matrices follow no protocol; they count so that they are refused as arrays.
    kind = type(value)
    return any(hasattr(kind, protocol) for protocol in ARRAY_PROTOCOLS) or hasattr(kind, "toarray")


def is_on_gpu(value: Any) -> bool:
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] in DLPACK_GPU_MEMORY
    return hasattr(value, "__cuda_array_interface__") and not isinstance(value, type)


def with_role(call: Call, name: str, role: Role, value: Any) -> Call:
    """`call` with the argument `name` in another form."""
    arguments = (replace(each, role=role, value=value) if each.name == name else each for each in call.arguments)
    return replace(call, arguments=tuple(arguments))


def named_axes(axis: Any, ndim: int) -> list[int]:
    """The reduced axes, not negative, in the order in which they were named."""
    if axis is None:
        return list(range(ndim))
    named = axis if isinstance(axis, tuple | list) else (axis,)
    if any(isinstance(each, bool) or not hasattr(each, "__index__") for each in named):
        raise bad_call(TypeError, f"axis must be an int, a tuple of ints or None, not {axis!r}")
    axes = [operator.index(each) for each in named]
    if ndim == 0 and axes in ([0], [-1]):
        return []  # As in NumPy, a scalar is a row of one.
    for each in axes:
        if not -ndim <= each < ndim:
            message = f"axis {each} is out of bounds for array of dimension {ndim}"
            raise bad_call(np.exceptions.AxisError, f"{message}: use an axis from {-ndim} to {ndim - 1}, or None")
    axes = [each % ndim for each in axes]
    if len(set(axes)) < len(axes):
        raise bad_call(ValueError, f"duplicate value in 'axis': {axis!r} names an axis twice")
    return axes


def row_length(shape: tuple[int, ...], axes: tuple[int, ...]) -> int:
    return math.prod(shape[axis] for axis in axes)


def check_shape(
    argument: Argument, array: Strided, primary: tuple[int, ...], axes: tuple[int, ...], strict: bool
) -> None:
    """`strict` refuses an array that NumPy would broadcast as one value a row, which is seldom what was meant."""
    reduced = tuple(primary[axis] for axis in axes)
    kept = tuple(size for axis, size in enumerate(primary) if axis not in axes)
    wanted, meaning = {
        Role.PER_COLUMN: (reduced, "is rw.PerColumn, so it must be shaped like the reduced axes,"),
        Role.PER_ROW: (kept, "is rw.PerRow, so it must be shaped like the primary without the reduced axes,"),
    }.get(argument.role or Role.SCALAR, (primary, "must broadcast to the primary's shape,"))
    annotations = f"annotate it rw.PerColumn for shape {reduced}, or rw.PerRow for shape {kept}"
    shape = array.shape
    if strict and argument.role is Role.ELEMENT and axes and len(shape) < len(primary) - axes[0]:
        message = f"{argument.name!r} has shape {shape}, which does not reach axis {axes[0]} of the primary's {primary}"
        raise bad_call(ValueError, f"{message}: {annotations}, or give it every dimension")
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    if len(shape) > len(wanted) or any(size not in (1, full) for size, full in pairs):
        advice = f": pass the larger array first, or {annotations}" if argument.role is Role.ELEMENT else ""
        raise bad_call(ValueError, f"{argument.name!r} {meaning} {wanted}, but has shape {shape}{advice}")
