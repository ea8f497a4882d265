import numpy as np
import pytest

import rowwise as rw
from rowwise import ir
from rowwise.lang import Row


def scatter(combine, size):
    def body(values, columns):
        node = ir.Scatter(values._node, columns._node, values._extent, size, combine)
        return Row(values._tape, ir.Produced(node, 0), values._type.dtype, extent=size)

    return body


@pytest.mark.parametrize("length", [3, 100])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("combine", ["add", "last"])
def test_values_go_to_their_columns_and_strays_are_dropped(combine, dtype, order, length):
    rng = np.random.default_rng(0)
    values = np.asarray(rng.integers(-9, 9, (37, length)), dtype, order=order)
    columns = rng.integers(-2, 9, values.shape)
    expected = np.zeros((37, 7), dtype)
    for (row, at), column in np.ndenumerate(columns):
        if 0 <= column < 7:
            expected[row, column] = values[row, at] + expected[row, column] * (combine == "add")

    def body(values, columns):
        row = scatter(combine, 7)(values, columns)
        return row, row[::-1], row[2], row.sum()

    row, backwards, third, total = rw.kernel(body)(values, columns)
    np.testing.assert_array_equal(row, expected)
    np.testing.assert_array_equal(backwards, expected[:, ::-1])
    np.testing.assert_array_equal(third, expected[:, 2])
    np.testing.assert_array_equal(total, expected.sum(-1))
