import numpy as np
import pytest

import rowwise as rw
from rowwise.lang.sorting import in_order


@pytest.mark.parametrize("length", [0, 1, 5, 100])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint32", "int64", "uint64", "bool"])
def test_a_sort_is_stable_in_both_directions(dtype, order, length):
    x = np.random.default_rng(0).integers(-4, 5, (37, length)).astype(dtype, order=order)
    if x.dtype.kind == "f":
        x[x == 4], x[x == -4], x[x == 1] = np.nan, -np.nan, -0.0
    up, columns, down, back = rw.launch(lambda r: (np.sort(r), np.argsort(r), *in_order(r, descending=True)), x)
    np.testing.assert_array_equal(up, np.sort(x), strict=True)
    np.testing.assert_array_equal(columns, np.argsort(x, stable=True), strict=True)
    np.testing.assert_array_equal(down, up[:, ::-1])
    np.testing.assert_array_equal(back, length - 1 - np.argsort(x[:, ::-1], stable=True)[:, ::-1])
