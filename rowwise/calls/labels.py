"""Finding the groups of a NumPy array of labels."""

from typing import Any

import numpy as np

from ..cpu import engine
from ..errors import bad_call
from .groups import Groups, as_codes, dealer_of, from_codes, from_dealer

SAMPLED = 1024
SMALL_SPAN = 2**12  # Integers within this span, or within a few for each label, are counted and need no sort.
SPAN_PER_LABEL = 2


def from_labels(labels: np.ndarray) -> Groups:
    """NaN, NaT, None and what is masked are missing."""
    if labels.ndim != 1:
        advice = "combine several keys with np.ravel_multi_index, pd.MultiIndex.from_frame or polars' .to_struct()"
        raise bad_call(ValueError, f"by= must have one label for each column, but has shape {labels.shape}: {advice}")
    if labels.dtype.kind not in "biufmMSUTO":
        raise bad_call(TypeError, f"by= takes integers, strings, dates or categories, not {labels.dtype}")
    values = np.asarray(labels)
    missing = _missing(labels, values)
    if missing is not None and missing.any():
        codes = np.full(len(values), -1, np.int64)
        unique, codes[~missing] = _factorised(values[~missing])
        return from_codes(codes, unique)
    if counted := _counted(values):
        return counted
    unique, codes = _factorised(values)
    return from_codes(codes, unique)


def unsortable(error: TypeError) -> TypeError:
    return bad_call(TypeError, f"by= must have labels that can be hashed and put in order: {error}")


def _missing(labels: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    kind = labels.dtype.kind
    missing = np.isnan(values) if kind in "fmM" else None
    if kind == "O" or hasattr(values.dtype, "na_object"):
        missing = np.fromiter(map(_is_missing, values.tolist()), bool, len(values))
    if labels is not values and np.ma.isMaskedArray(labels):
        return np.ma.getmaskarray(labels) | (False if missing is None else missing)
    return missing


def _is_missing(label: Any) -> bool:
    # pandas' NA, compared with itself, is neither true nor false.
    return label is None or not (type(same := label == label) in (bool, np.bool_) and same)


def _counted(values: np.ndarray) -> Groups | None:
    """For integers and dates that lie close together."""
    if values.dtype.kind not in "biumM" or not len(values) or not values.dtype.isnative:
        return None
    codes = as_codes(values.view(np.int64) if values.dtype.kind in "mM" else values)
    # The bounds of a sample, with a margin, nearly always hold, and spare a pass.
    for step in (len(codes) // SAMPLED + 1, 1):
        lowest, highest = engine.bounds(codes, step)
        margin = (highest - lowest) // 64 + 16 if step > 1 else 0
        lowest, span = lowest - margin, highest - lowest + 1 + 2 * margin
        if span > max(SMALL_SPAN, SPAN_PER_LABEL * len(codes)) or not -(2**63) <= lowest <= 2**63 - 1 - span:
            return None
        dealer = dealer_of(codes, lowest, span)
        if dealer.offsets[-1] == len(codes):
            if values.dtype.kind == "u" and lowest + dealer.used[0] < 0:  # The largest have wrapped round.
                return None
            return from_dealer(dealer, len(codes), (dealer.used + lowest).astype(values.dtype, copy=False))
    return None


def _factorised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels in order, and the position of each value among them."""
    if values.dtype.kind not in "OT":
        unique = np.unique(values)
        return unique, np.searchsorted(unique, values)
    listed = values.tolist()  # Comparing objects is so slow that only the distinct ones are sorted.
    try:
        distinct = sorted(set(listed))
    except TypeError as error:
        raise unsortable(error) from None
    positions = {label: position for position, label in enumerate(distinct)}
    codes = np.fromiter(map(positions.__getitem__, listed), np.int64, len(listed))
    return np.fromiter(distinct, object, len(distinct)).astype(values.dtype), codes
