"""Calls with `offsets=` or `by=`. This adapter only finds the groups, which the one for the arrays' library then runs.

The offsets and labels may be any library's. One that can factorise its own labels does.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..calls.arguments import is_array, is_on_gpu, packages_of
from ..calls.call import Call, Onward
from ..calls.groups import Groups, from_codes, from_offsets
from ..calls.labels import from_labels, unsortable
from ..errors import bad_call


def adapt(call: Call, onward: Onward) -> Any:
    return onward(with_groups(call, groups_of(call.options.offsets, call.options.by)))


def with_groups(call: Call, groups: Groups) -> Call:
    """The call, with the groups in the place of the offsets or labels that they came from."""
    return call.with_options(offsets=groups) if call.options.by is None else call.with_options(by=groups)


def groups_of(offsets: Any, by: Any) -> Groups:
    if offsets is not None and by is not None:
        raise bad_call(ValueError, "give offsets= or by=, not both")
    if isinstance(given := offsets if by is None else by, Groups):
        return given
    return from_offsets(_on_host(offsets, "offsets")) if by is None else _of_labels(by)


def _of_labels(labels: Any) -> Groups:
    packages = packages_of(type(labels))
    if "pandas" in packages and getattr(labels, "ndim", None) == 1:
        return _of_pandas(labels)
    if "polars" in packages and hasattr(type(labels), "dtype"):
        return _of_polars(labels)
    if "pyarrow" in packages and hasattr(labels, "dictionary_encode"):
        return _of_arrow(labels)
    if isinstance(labels, str):
        raise bad_call(TypeError, f"by={labels!r} is a name, but this array has no labels of its own: pass the labels")
    if isinstance(labels, list | tuple):
        return from_labels(_exactly(labels))
    if not is_array(labels) and not is_on_gpu(labels) and not isinstance(labels, Sequence):
        raise bad_call(TypeError, f"by= takes an array or a list of labels, not a {type(labels).__name__}")
    return from_labels(_on_host(labels, "by"))


def _exactly(labels: Sequence[Any]) -> np.ndarray:
    """NumPy would turn a NaN among strings into text, and round large integers that are beside a NaN."""
    if not any(isinstance(each, str) for each in labels):
        array = np.asarray(labels)
        if array.dtype.kind != "f" or not (np.abs(array) >= 2**53).any():
            return array
    return np.fromiter(labels, object, len(labels))


def _of_pandas(labels: Any) -> Groups:
    pd = sys.modules["pandas"]
    labels = labels.to_numpy() if type(labels) is pd.arrays.NumpyExtensionArray else labels
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biu":
        return from_labels(np.asarray(labels))
    if isinstance(labels, pd.MultiIndex):
        grouped = pd.Series(0, labels).groupby(level=[*range(labels.nlevels)], observed=True)
        return from_codes(grouped.ngroup().fillna(-1).to_numpy(np.int64), grouped.size().index)
    if isinstance(labels.dtype, pd.CategoricalDtype):
        every = pd.Categorical.from_codes(range(len(labels.dtype.categories)), dtype=labels.dtype)
        return from_codes(pd.Categorical(labels).codes, pd.CategoricalIndex(every))
    try:
        return from_codes(*pd.factorize(labels, sort=True))
    except TypeError as error:
        raise unsortable(error) from None


def _of_polars(labels: Any) -> Groups:
    if labels.dtype.is_integer() and not labels.has_nulls():
        return from_labels(labels.to_numpy())
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    unique = labels.drop_nulls().unique().sort()
    codes = labels.rank("dense").cast(int).fill_null(0) - 1
    return from_codes(codes.to_numpy(), unique.to_numpy())


def _of_arrow(labels: Any) -> Groups:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_integer(labels.type) and not labels.null_count:
        return from_labels(np.asarray(labels))
    encoded = labels.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    codes = pc.fill_null(encoded.indices.cast(pa.int64()), -1).to_numpy()
    # A dictionary may hold nulls and repeats. Beside a null, NumPy would get large integers as rounded floats.
    entries = np.flatnonzero(encoded.dictionary.is_valid().to_numpy(zero_copy_only=False))
    values = encoded.dictionary.drop_null().to_numpy(zero_copy_only=False)
    ranks = np.full(len(encoded.dictionary) + 1, -1)  # The last is for the code -1.
    if encoded.type.ordered:
        ranks[entries] = np.arange(len(entries))
        return from_codes(ranks[codes], values)
    own = from_labels(values)
    ranks[entries[own.runs.columns(0, len(own))]] = np.repeat(np.arange(len(own)), np.diff(own.offsets))
    return from_codes(ranks[codes], own.labels)


def _on_host(values: Any, name: str) -> np.ndarray:
    """The groups decide how the work is laid out, so this waits for a GPU, and computes a lazy array."""
    packages = packages_of(type(values))
    if "jax" in packages and isinstance(values, sys.modules["jax"].core.Tracer):
        message = f"{name}= decides the result's shape, so JAX may not trace it"
        raise bad_call(TypeError, f"{message}: let the jitted function capture it, as a NumPy array")
    if is_on_gpu(values):
        from .cuda.groups import copied_to_host

        return copied_to_host(values)
    return values.numpy(force=True) if "torch" in packages else np.asanyarray(values)
