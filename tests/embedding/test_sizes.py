"""More than 2^31 elements. Pages that were never written all read as one page of zeros, so inputs cost no memory."""

import numpy as np
import pytest
from support.tiers import threads

import rowwise as rw

SIZE = 2**31 + 2**17
# Where the bytes that are not zero lie. An offset that wrapped at 2^31 would find the first two again.
MARKS = {5: 1, 70_001: 2, 2**31 - 1: 4, 2**31: 8, 2**31 + 70_003: 32, SIZE - 1: 16}


@pytest.fixture(scope="module")
def marked():
    x = np.zeros(SIZE, np.uint8)
    x[list(MARKS)] = list(MARKS.values())
    return x


@pytest.mark.parametrize(("tier", "count"), [("row", 1), ("split", 2)])
def test_in_one_row(marked, tier, count):
    kernel = rw.kernel(lambda x, column: (np.argmax(x), np.count_nonzero(x == 0), x[column], x[-1]))
    with threads(count):
        assert kernel.explain(marked, np.int64(2**31)).tier == tier
        kernel.compile(marked, np.int64(2**31))
        assert kernel(marked, np.int64(2**31)) == (2**31 + 70_003, SIZE - len(MARKS), 8, 16)


@pytest.mark.parametrize(
    ("tier", "columns", "axis"), [("row", 1024, 1), ("short", 32, 1), ("tiled", 2**14, 0), ("split", 16, 0)]
)
def test_in_all(marked, tier, columns, axis):
    x, expected = marked.reshape(-1, columns), {}
    for position, value in sorted(MARKS.items(), key=lambda mark: mark[1]):
        expected[divmod(position, columns)[1 - axis]] = value
    with threads(2):
        assert rw.max.explain(x, axis=axis).tier == tier
        result = rw.max(x, axis=axis)
    assert np.count_nonzero(result) == len(expected)
    assert result[list(expected)].tolist() == list(expected.values())


def test_in_an_output(marked):
    result = rw.launch(lambda x: x, marked)
    assert np.count_nonzero(result) == len(MARKS)
    assert result[list(MARKS)].tolist() == list(MARKS.values())


def test_as_many_rows(marked):
    result = rw.max(marked[:, None], axis=1)
    assert np.count_nonzero(result) == len(MARKS)
    assert result[list(MARKS)].tolist() == list(MARKS.values())


def test_a_float_mean_of_more_than_two_to_the_32():
    assert rw.mean(np.broadcast_to(np.float32(3), (2**32 + 2**20,))) == 3
