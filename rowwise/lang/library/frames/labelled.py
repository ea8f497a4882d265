"""What makes a Series more than its values: labels, which indexing goes by and arithmetic aligns on."""

import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, NoReturn, Self, TypeVar

import numpy as np

from ....errors import TraceError
from ...folding import column_numbers
from ...operands import extent_of, map_values, name_of, tape_of
from ...promotion import is_integer
from ...tape import untraceable
from ...values import Row, Wrapped, unwrapped
from ..arguments import fail_if, paired, rows

T = TypeVar("T")

_TO_ARRAY = "take .to_numpy() of it first"
# NumPy hands these to the method of the same name, so they skip NaN. Each has the defaults that differ from pandas'.
_AS_METHODS: dict[str, dict[str, Any]] = {
    **{name: {} for name in "sum prod mean min max any all argmin argmax cumsum cumprod clip round".split()},  # noqa: SIM905
    **{name: {"ddof": 0} for name in ("std", "var")},
}
_KEEPING_LABELS = ("argsort", "flip", "repeat", "take", "squeeze", "transpose", "split", "array_split")


def with_known_options(cls: type[T]) -> type[T]:
    """Its methods take only the first few of pandas' parameters. Any other is refused by name."""

    def checked(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                inspect.signature(method).bind(*args, **kwargs)
            except TypeError as error:
                raise untraceable(f"in a body, .{method.__name__} has only its usual options, but {error}") from None
            return method(*args, **kwargs)

        return call

    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, checked(method))
    return cls


def _operators(name: str) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    function = getattr(operator, name)

    def in_place(series: "Labelled", other: Any) -> Any:
        result = series._applied(function, series, other)._row
        if result.dtype != series.dtype:
            raise untraceable("an in-place operator cannot change the dtype of a Series: write s = s + other")
        series._row[...] = result
        return series

    return lambda a, b: a._applied(function, a, b), lambda a, b: a._applied(function, b, a), in_place


class Labelled(Wrapped):
    """`labels` is a row, or None for 0, 1, 2 and so on. With `names`, a real pandas index, they are places in that."""

    def __init__(self, row: Any, labels: Any = None, names: Any = None) -> None:
        self._row: Any = row
        self._labels, self._names = labels, names

    def unwrapped(self) -> Row:
        row: Row = self._row
        return row

    @property
    def stands_for(self) -> type:  # type: ignore[override]
        series: type = sys.modules["pandas"].Series
        return series

    def _like(self, row: Any) -> Self:
        return type(self)(row, self._labels, self._names)

    def _at(self, key: Any) -> Self:
        return type(self)(self._row[key].copy(), self._places[key], self._names)

    @property
    def _places(self) -> Any:
        return column_numbers(self._row) if self._labels is None else self._labels

    @property
    def index(self) -> Any:
        if self._names is None:
            return self._places
        if self._labels is None:
            return self._names
        if self._names.dtype.kind not in "iuf":
            raise untraceable("a label that depends on the data must be a number: use .argmax() for the position")
        return rows(self._names.to_numpy(), self._row)[0][self._labels]

    def _aligned(self, other: Any) -> Any:
        """The values of an operand, which must have the labels of this Series if it has any."""
        advice = f"in a body, two Series must have the same labels: {_TO_ARRAY}"
        if not isinstance(other, Labelled):
            if type(other).__module__.startswith("pandas") and hasattr(other, "index"):
                if self._labels is not None or list(other.index) != list(
                    self.index if self._names is not None else range(len(self))
                ):
                    raise untraceable(advice)
                return other.to_numpy()
            return other
        if self._names is not other._names and (self._names is None or not self._names.equals(other._names)):
            raise untraceable(advice)
        mine, theirs = self._places, other._places
        if mine._node is not theirs._node or extent_of(mine) != extent_of(theirs):
            fail_if(np.not_equal(*paired(mine, theirs, error=TraceError)), TraceError, advice)
        return other._row

    def _applied(self, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        return map_values(self._like, function(*map(self._aligned, operands), **options))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or "out" in options:
            raise untraceable(f"np.{ufunc.__name__} cannot be used so on a Series in a body: {_TO_ARRAY}")
        return np.dot(*map(self._aligned, inputs)) if ufunc is np.matmul else self._applied(ufunc, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = {"amin": "min", "amax": "max", "around": "round"}.get(function.__name__, function.__name__)
        if args and args[0] is self and name in _AS_METHODS:
            return getattr(self, name)(*args[1:], **_AS_METHODS[name] | kwargs)
        if args and args[0] is self and name in _KEEPING_LABELS:
            raise untraceable(f"np.{name} of a Series cannot be used in a body: {_TO_ARRAY}")
        return function(*unwrapped(args), **unwrapped(kwargs))

    def _position(self, key: Any) -> Any:
        """From a key as `series[key]` reads it to one as `series.iloc[key]` does."""
        key = self._aligned(key)
        if isinstance(key, slice) and all(each is None or is_integer(name_of(each)) for each in (key.start, key.stop)):
            return key
        if not isinstance(key, slice) and name_of(key) == "bool":
            return key
        if self._names is not None and not tape_of(key) and not isinstance(key, slice):
            key = [*map(self._names.get_loc, key)] if np.ndim(key) else self._names.get_loc(key)
        elif self._names is not None or isinstance(key, slice) or (self._labels is not None and np.ndim(key)):
            raise untraceable("in a body, a Series cannot be indexed by such labels: use .iloc")
        if self._labels is None:
            fail_if((np.asarray(key) if isinstance(key, list) else key) < 0, KeyError, "a Series has no negative label")
            return key
        is_there = self._labels == key
        fail_if(~np.any(is_there), KeyError, "the Series has no such label: to go by position, use .iloc")
        return np.sum(np.where(is_there, column_numbers(is_there), 0))

    def __getitem__(self, key: Any) -> Any:
        return self.iloc[self._position(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.iloc[self._position(key)] = value

    @property
    def iloc(self) -> "_ByPosition":
        return _ByPosition(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._names is not None and name in self._names:
            return self[name]
        raise untraceable(f"in a body, a Series has no .{name}: {_TO_ARRAY}, and use NumPy")

    values = property(lambda self: self._row.copy())
    dtype, size, shape, ndim = (
        property(operator.attrgetter(f"_row.{name}")) for name in ("dtype", "size", "shape", "ndim")
    )
    empty = property(lambda self: self._row.size == 0)

    def __len__(self) -> int:
        return len(self._row)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._row)

    def __bool__(self) -> NoReturn:
        raise ValueError("the truth value of a Series is ambiguous: use .any(), .all() or .empty")

    def __contains__(self, label: Any) -> NoReturn:
        raise untraceable("`in` tests the labels of a Series, not its values: write (series == value).any()")

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return self._row.__array__()

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("and_")
    __or__, __ror__, __ior__ = _operators("or_")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lt__, __gt__, _ = _operators("lt")
    __le__, __ge__, _ = _operators("le")
    __eq__, __ne__ = _operators("eq")[0], _operators("ne")[0]
    __hash__: Any = None

    def __neg__(self) -> Self:
        return self._like(~self._row if self.dtype == bool else -self._row)

    def __invert__(self) -> Self:
        return self._like(~self._row)

    def __abs__(self) -> Self:
        return self._like(abs(self._row))

    def __matmul__(self, other: Any) -> Any:
        return np.dot(self._row, self._aligned(other))


class _ByPosition:
    def __init__(self, series: Labelled) -> None:
        self._series = series

    def __getitem__(self, key: Any) -> Any:
        found = self._series._row[key := unwrapped(key)]
        return self._series._at(key) if isinstance(found, Row) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        series = self._series
        if isinstance(value, Labelled):
            raise untraceable(f"in a body, a Series cannot be assigned to part of another: {_TO_ARRAY}")
        if np.result_type(series.dtype, value) != series.dtype and series.dtype.kind != "f":
            raise untraceable(f"this value may not fit a Series of {series.dtype}: convert that with .astype first")
        series._row[unwrapped(key)] = value
