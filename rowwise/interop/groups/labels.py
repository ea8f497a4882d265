"""Offsets and labels from any library. One that can factorise its own labels does."""

import sys
from typing import Any

import numpy as np

from ...calls.arguments import is_on_gpu, packages_of
from ...calls.groups import Groups, from_codes, from_offsets
from ...calls.labels import from_labels
from ...errors import bad_call


def groups_from_offsets(offsets: Any) -> Groups:
    return offsets if isinstance(offsets, Groups) else from_offsets(_on_host(offsets, "offsets"))


def groups_by(labels: Any) -> Groups:
    if isinstance(labels, Groups):
        return labels
    packages = packages_of(type(labels))
    if "pandas" in packages and labels.ndim == 1:
        return _of_pandas(labels)
    if "polars" in packages and hasattr(labels, "rank"):
        return _of_polars(labels)
    if "pyarrow" in packages and hasattr(labels, "dictionary_encode"):
        return _of_arrow(labels)
    if isinstance(labels, str):
        raise bad_call(TypeError, f"by={labels!r} is a name, but this array has no labels of its own: pass the labels")
    if isinstance(labels, list | tuple) and any(isinstance(each, str) for each in labels):
        labels = np.fromiter(labels, object, len(labels))  # NumPy would turn a NaN among them into text.
    return from_labels(_on_host(labels, "by"))


def _of_pandas(labels: Any) -> Groups:
    pd = sys.modules["pandas"]
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biu":
        return from_labels(labels.to_numpy())
    if isinstance(labels.dtype, pd.CategoricalDtype):
        every = pd.Categorical.from_codes(range(len(labels.dtype.categories)), dtype=labels.dtype)
        return from_codes(pd.Categorical(labels).codes, pd.CategoricalIndex(every))
    try:
        return from_codes(*pd.factorize(labels, sort=True))
    except TypeError as error:
        raise bad_call(TypeError, f"by= must have labels that can be hashed and put in order: {error}") from None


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
    values = encoded.dictionary.to_numpy(zero_copy_only=False)
    if encoded.type.ordered:
        return from_codes(codes, values)
    # A dictionary is in no order, and may hold nulls and repeats.
    own = from_labels(np.ma.array(values, mask=encoded.dictionary.is_null().to_numpy(zero_copy_only=False)))
    ranks = np.full(len(values) + 1, -1)
    ranks[:-1][own.runs.columns(0, len(own))] = np.repeat(np.arange(len(own)), np.diff(own.offsets))
    return from_codes(ranks[codes], own.labels)


def _on_host(values: Any, name: str) -> np.ndarray:
    """The groups decide how the work is laid out, so this waits for a GPU, and computes a lazy array."""
    packages = packages_of(type(values))
    if "jax" in packages and isinstance(values, sys.modules["jax"].core.Tracer):
        message = f"{name}= decides the result's shape, so JAX may not trace it"
        raise bad_call(TypeError, f"{message}: let the jitted function capture it, as a NumPy array")
    if is_on_gpu(values):
        from ..cuda.groups import copied_to_host

        return copied_to_host(values)
    return values.numpy(force=True) if "torch" in packages else np.asanyarray(values)
