"""Comparing results exactly."""

import numpy as np

from .oracle import is_float, leaves


def assert_same_bits(actual, expected, message=""):
    """Output by output, and but for the sign and payload of a NaN."""
    for mine, theirs in zip(leaves(actual), leaves(expected), strict=True):
        mine, theirs = np.asarray(mine), np.asarray(theirs)
        assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype), message
        same = mine.view(f"u{mine.itemsize}") == theirs.view(f"u{mine.itemsize}")
        if is_float(mine.dtype):
            same |= np.isnan(mine) & np.isnan(theirs)
        assert same.all(), f"{message}: {mine[~same][:4]} is not {theirs[~same][:4]}, first at {np.argwhere(~same)[0]}"
