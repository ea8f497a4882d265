"""`if isinstance(s, float): s = np.full(len(row), s)`, and the like with `np.asarray`.

A traced value passes such a test, but NumPy lets no class overload those functions. So a function that has both runs
as a copy, in whose globals `np` is a stand-in. Neither NumPy nor the function itself is changed.
"""

import dis
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .values import Row, Traced

_RUN_AS_THEY_ARE = ("numpy", "pandas", "rowwise", "scipy", "torch")  # These want a real array when they ask for one.


def _as_array(original: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(value, Row) or len(args) > 1 or kwargs.keys() - {"dtype"}:
        return original(value, *args, **kwargs)
    dtype = args[0] if args else kwargs.get("dtype")
    if dtype is not None and np.dtype(dtype) != value.dtype:
        return value.astype(dtype)
    return value.copy() if original is np.array else value


def _full(shape: Any, fill_value: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(fill_value, Traced) or fill_value.ndim or args or kwargs:
        return np.full(shape, fill_value, dtype, *args, **kwargs)
    dtype = fill_value.dtype if dtype is None else dtype
    return fill_value.astype(dtype) * np.ones(shape, dtype)


_CONVERSIONS: dict[str, Any] = {
    "full": _full,
    **{name: partial(_as_array, vars(np)[name]) for name in ("array", "asanyarray", "asarray", "ascontiguousarray")},
}


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        return _CONVERSIONS.get(name) or getattr(np, name)


class _Globals(dict[str, Any]):
    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in real.items() if name.startswith("__")})
        self._real = real

    def __missing__(self, name: str) -> Any:
        value = self._real[name]
        if value is np:
            return _NumPy()
        return with_conversions(value) if _converts(value) else value


def with_conversions(function: Any) -> Any:
    """`function`, or a copy if it converts a value after testing it, or names a global function that does."""
    if type(function) is not FunctionType:
        return function
    code, real = function.__code__, function.__globals__
    if not any(map(_converts, (function, *map(real.get, code.co_names)))) or _could_tell(code, real):
        return function
    copy = FunctionType(code, _Globals(real), function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _converts(function: Any) -> bool:
    names = function.__code__.co_names if type(function) is FunctionType else ()
    if "isinstance" not in names or _CONVERSIONS.keys().isdisjoint(names):
        return False
    return str(function.__globals__.get("__name__")).partition(".")[0] not in _RUN_AS_THEY_ARE


def _could_tell(code: CodeType, real: dict[str, Any]) -> bool:
    """Whether the code could tell that it is a copy: it writes a global, or holds a stand-in as a value."""
    if not {"eval", "exec", "globals"}.isdisjoint(code.co_names):
        return True
    for here, after in pairwise(dis.get_instructions(code)):
        if here.opname in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            return True
        if here.opname == "LOAD_GLOBAL":
            value, is_called = real.get(here.argval), "NULL" in here.argrepr
            has_attribute = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if (value is np and not has_attribute) or (_converts(value) and (has_attribute or not is_called)):
                return True
    return any(_could_tell(each, real) for each in code.co_consts if isinstance(each, CodeType))
