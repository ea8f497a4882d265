"""Converting each array of a call's results, or of its `out=`, whatever container they are in."""

from collections.abc import Callable, Hashable
from typing import Any


def map_outputs(convert: Callable[[Any, Hashable], Any], outputs: Any, out: Any = None) -> Any:
    """`convert(array, name)` for each array; the name is its key or field, if it has one.

    Where the caller gave an array in `out`, that array stands instead.
    """

    def one(array: Any, name: Hashable, given: Any) -> Any:
        return convert(array, name) if given is None else given

    if isinstance(outputs, dict):
        return {key: one(array, key, out and out[key]) for key, array in outputs.items()}
    if not isinstance(outputs, tuple | list):
        return one(outputs, None, out[0] if isinstance(out, tuple) else out)
    nothing, fields = [None] * len(outputs), getattr(outputs, "_fields", None)
    converted = map(one, outputs, fields or nothing, out or nothing)
    return type(outputs)(*converted) if fields else type(outputs)(converted)
