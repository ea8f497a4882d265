"""Traced values: what a body holds in place of arrays. NumPy's calls on them go to the overload tables."""

import re
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..ir import Node
from ..ir.dtypes import numpy_dtype
from ..ir.extent import PRIMARY, Extent
from . import pytorch
from .dimensions import handler_for, has_dimensions
from .promotion import Type
from .subsets import Subset, refuse_selection
from .tape import Tape, untraceable

if TYPE_CHECKING:
    from .explicit import RowCache
    from .folding import ReduceOp

# Longer rows are not unpacked, since every element would become an operation of its own.
MAX_UNPACKED = 64

_IN_REAL_CODE = (
    "by code that runs as it is: a library's function that rowwise has no version of, or a function whose source "
    "cannot be found, such as one made by exec"
)

_ADVICE = {
    "accumulate": "write a loop, or a rw.ReduceOp for Row.scan",
    "reduce": "write a rw.ReduceOp with this ufunc as its join; for np.logaddexp, there is rw.logsumexp",
}

# By NumPy function; ufuncs, operators, indexing and the explicit layer go by a string. The other modules fill it,
# since they import this one.
OVERLOADS: dict[Any, Callable[..., Any]] = {}


def overload(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(handler: Callable[..., Any]) -> Callable[..., Any]:
        OVERLOADS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def overload_for(key: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What answers a call with these arguments, if anything does."""
    is_n_d = has_dimensions(key, args, kwargs)
    if key in OVERLOADS and not is_n_d:
        return OVERLOADS[key]
    return handler_for(key, is_n_d) or OVERLOADS.get(key) or OVERLOADS["library"](key)


def unsupported(spelling: str) -> Exception:
    general = "compute it outside the body and pass the result as an argument, or write it with supported operations"
    return untraceable(f"{spelling} cannot be used in a body: {_ADVICE.get(spelling.rpartition('.')[2], general)}")


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return overload_for("operator", operands, {})(ufunc, *(operands[::-1] if reflected else operands))

    return method


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(ufunc), _operator(ufunc, reflected=True)


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda row, other: OVERLOADS["in place"](row, ufunc(row, other))


def call_overload(tape: Tape, key: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    tape.charge()
    if isinstance(out := kwargs.get("out"), Row):
        return OVERLOADS["out"](out, call_overload(tape, key, args, kwargs | {"out": None}))
    if (handler := overload_for(key, args, kwargs)) is None:
        raise unsupported(f"{key.__module__.replace('numpy', 'np')}.{key.__name__}")
    try:
        return handler(*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        # The overload never started, so it lacks a parameter that NumPy has.
        name, fault = getattr(key, "__name__", key), str(error).partition("() ")[2]
        reason = f"in a body, {name} takes only its usual arguments, but {fault}"
        raise untraceable(pytorch.advice_for(error) or reason) from None


def _method(key: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: call_overload(args[0]._tape, key, args, kwargs)


def real_class(value: "Traced") -> type:
    """The class of what a traced value stands for."""
    if value.ndim:
        return np.ndarray
    return type(value.dtype.type(0).item()) if value._type.weak else value.dtype.type


class Wrapped:
    """A row with more to it, as a pandas Series is."""

    stands_for: type | None = None
    shape: tuple[Any, ...]

    def unwrapped(self) -> "Row":
        raise NotImplementedError


def unwrapped(value: Any) -> Any:
    """`value` with plain rows in it."""
    if type(value) in (list, tuple) and any(isinstance(each, Wrapped) for each in value):
        return type(value)(map(unwrapped, value))
    if type(value) is dict and any(isinstance(each, Wrapped) for each in value.values()):
        return {key: unwrapped(each) for key, each in value.items()}
    return value.unwrapped() if isinstance(value, Wrapped) else value


class Text(str):
    """A traced value's text. It may be printed, but it does not hold the number."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __float__(self) -> NoReturn:
        raise untraceable(
            "a traced value's text does not hold its number: use the value itself, or annotate it rw.Static"
        )

    __int__ = __float__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and re.fullmatch(r"-?(\d[\d.e+-]*|inf)|nan|True|False", other):
            self.__float__()
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Traced:
    """A value that is known only when the kernel runs. Unless it is a `Row`, it is one number for each row."""

    __slots__ = ("__weakref__", "_node", "_tape", "_type")

    def __init__(self, tape: Tape, node: Node, dtype: str, weak: bool = False) -> None:
        self._tape, self._node, self._type = tape, node, Type(dtype, weak)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` falls back on this, so a body's `isinstance(scale, float)` goes as it does on a real row."""
        # JAX's operators would take a row for one of NumPy's arrays, and so not leave the operation to it.
        needs_truth = str(sys._getframe(1).f_globals.get("__name__")).startswith(("rowwise.", "jax."))
        return type(self) if needs_truth else real_class(self)

    @property
    def dtype(self) -> np.dtype:
        return numpy_dtype(self._type.dtype)

    @property
    def shape(self) -> tuple[Any, ...]:
        return ()

    @property
    def ndim(self) -> int:
        return 0

    @property
    def size(self) -> Any:
        return self.shape[0] if self.ndim else 1

    def __repr__(self) -> str:
        return f"<traced {self._type.dtype} {'row' if self.ndim else 'scalar'}>"

    def __str__(self) -> str:
        return Text(repr(self))

    def __format__(self, spec: str) -> str:
        if spec:
            raise untraceable("a traced value has no number to format: return it, or call kernel.body on a real row")
        return str(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        key, operands = "ufunc" if method == "__call__" else "ufunc method", (*inputs, *kwargs.get("out", ()))
        handler = handler_for(key) if method == "outer" else overload_for(key, operands, kwargs | {"out": None})
        return handler(ufunc, method, inputs, kwargs)  # type: ignore[misc]

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call_overload(self._tape, function, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return pytorch.refuse_function(function)

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)
    __divmod__, __rdivmod__ = _operators(np.divmod)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __lshift__, __rlshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__ = _operators(np.right_shift)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __xor__, __rxor__ = _operators(np.bitwise_xor)
    __lt__, __gt__ = _operators(np.less)
    __le__, __ge__ = _operators(np.less_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.invert)

    sum, prod, mean, var, std = map(_method, (np.sum, np.prod, np.mean, np.var, np.std))
    min, max, argmin, argmax = map(_method, (np.min, np.max, np.argmin, np.argmax))
    any, all, dot, take = map(_method, (np.any, np.all, np.dot, np.take))
    cumsum, cumprod, repeat = map(_method, (np.cumsum, np.cumprod, np.repeat))
    argsort, argpartition, searchsorted = map(_method, (np.argsort, np.argpartition, np.searchsorted))
    astype, clip, round, copy = map(_method, (np.astype, np.clip, np.round, np.copy))
    ravel, nonzero, put, __copy__ = map(_method, (np.ravel, np.nonzero, np.put, np.copy))
    item, tolist, fill, view, compress = map(_method, ("item", "tolist", "fill", "view", "compress"))
    squeeze, swapaxes, diagonal, trace = map(_method, (np.squeeze, np.swapaxes, np.diagonal, np.trace))
    __getitem__, __setitem__ = map(_method, ("getitem", "setitem"))

    @property
    def T(self) -> Any:
        return self.transpose() if self.ndim > 1 else self

    def transpose(self, *axes: Any) -> Any:
        return call_overload(self._tape, np.transpose, (self, axes[0] if len(axes) == 1 else axes or None), {})

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return call_overload(self._tape, np.reshape, (self, shape[0] if len(shape) == 1 else shape), options)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def sort(self, *args: Any, **kwargs: Any) -> None:
        OVERLOADS["in place"](self, call_overload(self._tape, np.sort, (self, *args), kwargs))

    def partition(self, *args: Any, **kwargs: Any) -> None:
        OVERLOADS["in place"](self, call_overload(self._tape, np.partition, (self, *args), kwargs))

    def flatten(self, order: str = "C") -> "Row":
        return self.ravel(order).copy()

    def __getattr__(self, name: str) -> Any:
        if name == "_node":
            raise untraceable(
                "this row may share its memory with one that has been written to since, and the write cannot be "
                "followed through a branch, .view or a reshape: take a .copy() before writing"
            )
        if not name.startswith("_") and (hasattr(np.ndarray, name) or hasattr(real_class(self), name)):
            raise unsupported(f".{name}")
        raise pytorch.missing_attribute(name)

    def __hash__(self) -> NoReturn:
        raise untraceable(
            "a traced value cannot be a key of a dict or a set: write np.select, or rw.strided_load(table, index, 1)"
        )

    def __bool__(self) -> NoReturn:
        raise untraceable(
            f"the truth of a traced value is needed {_IN_REAL_CODE}. "
            "Write np.where(condition, a, b), &, |, ~, np.maximum or np.minimum there"
        )

    def __float__(self, *_: Any) -> NoReturn:
        raise untraceable(
            f"a traced value is needed as a real number {_IN_REAL_CODE}. "
            "Write NumPy's function (np.sqrt, np.round, np.take) or .astype instead, or annotate the argument rw.Static"
        )

    __int__ = __index__ = __round__ = __trunc__ = __float__

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise untraceable(
            f"a traced value is needed as a real array {_IN_REAL_CODE}. Write it with the functions of "
            "docs/functions.md, or compute it outside the body and pass the result as an argument"
        )

    __iter__: Any = None  # Like a number, it is no `Iterable`, although it can be indexed.


class Row(Traced):
    """A value for each element of the row. It behaves as a 1-D NumPy array, and carries the explicit layer."""

    __slots__ = ("_born", "_bound", "_sharers", "_subset")

    def __init__(
        self, tape: Tape, node: Node, dtype: str, weak: bool = False, extent: Extent | Subset = PRIMARY
    ) -> None:
        super().__init__(tape, node, dtype, weak)
        self._subset = extent if isinstance(extent, Subset) else None
        self._bound = extent.bound if isinstance(extent, Subset) else extent
        self._sharers: list[weakref.ref[Row]] = []  # See `sharing.py`.
        self._born = tape.innermost  # A loop with a greater label must carry what it writes here.

    @property
    def is_readable(self) -> bool:
        """False once a write to a row that it may share memory with has outdated it."""
        try:
            return bool(object.__getattribute__(self, "_node"))
        except AttributeError:
            return False

    @property
    def _extent(self) -> Extent:
        """Refused for a selection, so that nothing takes absent columns for elements: see `selections.py`."""
        return refuse_selection() if self._subset else self._bound

    @property
    def _owner(self) -> "Row":
        """The row whose memory it is: itself, unless it is a slice."""
        return self

    @property
    def shape(self) -> tuple[Any, ...]:
        return (OVERLOADS["len"](self),)

    @property
    def ndim(self) -> int:
        return 1

    def __len__(self) -> int:
        return self._tape.assumptions.fixed(self._extent)

    def __iter__(self) -> Iterator[Traced]:
        if len(self) > MAX_UNPACKED:
            raise untraceable(
                f"a row of more than {MAX_UNPACKED} elements cannot be looped over: use whole-row operations, "
                "such as np.sum and np.max in place of Python's sum and max"
            )
        for column in range(len(self)):
            yield self[column]

    __hash__: Any = None  # As for an array.
    __iadd__, __isub__, __imul__ = map(_in_place, (np.add, np.subtract, np.multiply))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, (np.divide, np.floor_divide, np.remainder))
    __ipow__, __ilshift__, __irshift__ = map(_in_place, (np.power, np.left_shift, np.right_shift))
    __iand__, __ior__, __ixor__ = map(_in_place, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))

    def reduce(self, op: "ReduceOp", contribute: Callable[["Row", "Row"], Any] | None = None) -> Any:
        """Folds `contribute(tile, index)`, by default the values, into the monoid, and returns the finished result."""
        return OVERLOADS["reduce"](self, op, contribute)

    def scan(
        self, op: "ReduceOp", contribute: Callable[["Row", "Row"], Any] | None = None, *, reverse: bool = False
    ) -> Any:
        """At each column, what `reduce` would give for the elements up to it, or in `reverse` from it to the end."""
        return OVERLOADS["scan"](self, op, contribute, reverse)

    def moving(self, op: "ReduceOp", window: int, contribute: Callable[["Row", "Row"], Any] | None = None) -> Any:
        """At each column, what `reduce` would give for the `window` elements that end there, or for as many as do."""
        return OVERLOADS["moving"](self, op, window, contribute)

    def elementwise(self, g: Callable[["Row", "Row"], Any]) -> Any:
        """The per-element terminal: `g(tile, index)` at every column."""
        return OVERLOADS["elementwise"](self, g)

    def emit(self, value: Any) -> Any:
        """The per-row terminal: `value`, which must not be per element."""
        return OVERLOADS["once"](value)

    def cache(self, compute: Callable[["Row", "Row"], Any], shared: bool = False) -> "RowCache":
        """`compute(tile, index)`, staged for later phases where it fits and recomputed where it does not."""
        return OVERLOADS["cache"](self, compute, shared)
