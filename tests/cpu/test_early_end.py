"""`any`, `all`, and the `argmax` and `argmin` of bools stop reading once they know the answer."""

import ctypes
import mmap

import numpy as np
import pytest
from support.processes import isolated
from support.tiers import threads

import rowwise as rw


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("shape", "axis"), [((1, 600_001), 1), ((5, 40_000), 1), ((70, 3000), 1), ((9000, 21), 0)])
def test_the_answer_is_numpys_wherever_it_is_settled(shape, axis, count):
    random, length = np.random.default_rng(0), shape[axis]
    both = rw.kernel(lambda row: (np.any(row == 1), np.all(row != 2)))
    for latest in (1, 20, 600, 9000, length):
        for has_gap in (False, True):
            x = np.zeros(shape, np.uint8)
            rows = np.moveaxis(x, axis, 1)
            for value in (2, 1):
                rows[np.arange(len(rows)), random.integers(min(latest, length), size=len(rows))] = value
            rows[-1] *= not has_gap
            with threads(count):
                found = (rw.any(x, axis), rw.all(x == 0, axis), *both(x, axis=axis))
            np.testing.assert_array_equal(found, [x.any(axis), ~x.any(axis), (x == 1).any(axis), (x != 2).all(axis)])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("shape", "axis"), [((1, 600_001), 1), ((5, 40_000), 1), ((70, 3000), 1), ((9000, 21), 0)])
def test_the_first_of_many_is_found(shape, axis, count):
    random, length = np.random.default_rng(0), shape[axis]
    for latest in (1, 20, 600, 9000, length // 2, 2 * length):
        starts = random.integers(latest // 2, latest, size=(shape[1 - axis], 1))
        x = np.ascontiguousarray(np.moveaxis(np.arange(length) >= starts, 1, axis))
        with threads(count):
            np.testing.assert_array_equal([rw.argmax(x, axis), rw.argmin(~x, axis)], [x.argmax(axis)] * 2)


def settle_before_an_unreadable_half():
    x = np.frombuffer(mmap.mmap(-1, 2**24), bool)
    x[1000] = True
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(x.ctypes.data + 2**23), 2**23, 0) == 0
    assert rw.any(x)
    assert not rw.all(x)
    assert rw.argmax(x) == 1000
    assert rw.min_and_max(x) == (False, True)


def test_what_follows_the_answer_is_not_read():
    isolated(settle_before_an_unreadable_half, OMP_NUM_THREADS=1)


@pytest.mark.parametrize("length", [63, 64, 65, 257, 5000])
def test_rows_that_are_copied(length):
    for place in sorted({0, 62, 63 % length, 64 % length, 256 % length, length - 1}):
        x = np.zeros((37, 2 * length), bool)
        x[:, 1::2], x = True, x[:, ::2]
        x[:-1, place] = True
        np.testing.assert_array_equal([rw.any(x, 1), rw.argmax(x, 1)], [x.any(1), x.argmax(1)])
