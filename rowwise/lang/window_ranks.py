"""The moving median and rank.

A narrow window is a few shifted copies of the row, which are compared with each other. For a wide one the row is sorted
once, and every window then searches the ranks one bit at a time, as in a wavelet matrix (Claude and Navarro, 2012).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .. import ir
from .folding import column_numbers
from .monoids import as_dtype
from .operands import name_of
from .rounds import repeat
from .scans import previous, running
from .selections import count_of
from .sorting import element_at, in_order
from .values import Row
from .windows import members, moving

# Up to these widths, direct comparison is the quicker.
_NARROW_FOR_MEDIAN, _NARROW_FOR_RANK = 40, 128


def _network(size: int) -> Iterator[tuple[int, int]]:
    """The pairs of Batcher's merge exchange."""
    top = 1 << max(size - 1, 1).bit_length() - 1
    for p in (top >> shift for shift in range(top.bit_length())):
        yield from ((i, i + p) for i in range(size - p) if not i & p)
        for q in (top >> shift for shift in range((top // p).bit_length() - 1)):
            yield from ((i, i + q - p) for i in range(size - q + p) if i & p)


def _middle(low: Any, high: Any) -> Any:
    return np.where(np.isinf(low + high), low / 2 + high / 2, (low + high) / 2)


@moving
def move_median(x: Any, window: int, count: Any) -> Any:
    ranks = (count - 1) >> 1, count >> 1
    if window > _NARROW_FOR_MEDIAN:
        ordered, columns = in_order(x)
        return _middle(
            *(element_at(ordered, as_dtype(each, "int64")) for each in _selected(_inverse(columns), window, ranks))
        )
    values = members(np.where(np.isnan(x), np.inf, x), window, np.inf)
    for i, j in _network(window):
        values[i], values[j] = np.minimum(values[i], values[j]), np.maximum(values[i], values[j])
    lower = list(enumerate(values[: window // 2 + 1]))

    def of_rank(rank: Any) -> Any:
        return reduce(lambda found, own: np.where(rank == own[0], own[1], found), lower[1:], values[0])

    return _middle(*map(of_rank, ranks))


@moving
def move_rank(x: Any, window: int, count: Any) -> Any:
    if window > _NARROW_FOR_RANK:
        ordered, columns = in_order(x)
        # Equal values share a rank, so that they are neither below nor above each other.
        dense = running("sum", as_dtype(ordered != previous(ordered, ordered[0]), name_of(count)))
        below, equal = _compared(element_at(dense, as_dtype(_inverse(columns), "int64")), window)
        balance = 2 * below + equal - count
    else:
        signs = (as_dtype(each < x, "int32") - as_dtype(x < each, "int32") for each in members(x, window, np.nan))
        balance = reduce(np.add, signs)
    return np.where(np.isnan(x), np.nan, as_dtype(balance, name_of(x)) / as_dtype(np.maximum(count - 1, 1), name_of(x)))


def _sent(values: Any, columns: Any) -> Any:
    scatter = ir.Scatter(values._node, as_dtype(columns, "int64")._node, values._extent, values._extent, "last")
    return Row(values._tape, ir.Produced(scatter, 0), name_of(values), extent=values._extent)


def _inverse(columns: Any) -> Any:
    return _sent(column_numbers(columns, columns._tape.index_dtype), columns)


def _searched(
    keys: Any, window: int, starts: Sequence[Sequence[Any]], choose: Callable[..., Sequence[Any]]
) -> list[Any]:
    """Runs searches from the keys' highest bit down. Each is a range of columns, and then values of its own.

    Keys with a 0 at that bit move to the front, in order, so those of a range that agree in it are a range again.
    `choose(bit, zeros, *own)` is told how many of a range have a 0. It says if the search takes the 1s, and
    updates its own.
    """
    dtype, tape, width = name_of(keys), keys._tape, 2 + len(starts[0])
    bits = 1
    while not tape.assumptions.is_less(keys._extent, 1 << bits):
        bits += 1
    columns = column_numbers(keys, dtype)

    def one_bit(done: Any, keys: Any, *searches: Any) -> list[Any]:
        bit = as_dtype(1 << (bits - 1 - done), dtype)
        is_zero = (keys & bit) == 0
        up_to = running("sum", as_dtype(is_zero, dtype))
        total = element_at(up_to, count_of(keys) - 1)
        updated = [_sent(keys, np.where(is_zero, up_to - 1, total + columns - up_to))]
        for low, high, *own in (searches[at : at + width] for at in range(0, len(searches), width)):
            ends = [np.where(end > 0, element_at(up_to, as_dtype(end - 1, "int64")), 0) for end in (low, high)]
            takes_ones, *own = choose(bit, ends[1] - ends[0], *own)
            updated += [
                np.where(takes_ones, total + end - zeros, zeros) for end, zeros in zip((low, high), ends, strict=True)
            ] + own
        return updated

    ranges = [np.maximum(columns + 1 - window, 0), columns + 1]
    count: Any = np.zeros_like(count_of(keys)) + bits
    ended = repeat(count, one_bit, [keys, *(each for own in starts for each in (*ranges, *own))])[1:]
    return [ended[at : at + width] for at in range(0, len(ended), width)]


def _selected(keys: Any, window: int, ranks: Sequence[Any]) -> list[Any]:
    """Each window's keys of these ranks."""

    def choose(bit: Any, zeros: Any, rank: Any, found: Any) -> list[Any]:
        is_beyond = rank >= zeros
        return [is_beyond, np.where(is_beyond, rank - zeros, rank), np.where(is_beyond, found | bit, found)]

    return [each[-1] for each in _searched(keys, window, [(rank, np.zeros_like(keys)) for rank in ranks], choose)]


def _compared(keys: Any, window: int) -> tuple[Any, Any]:
    """How many keys of each window are below its newest, and how many equal it."""

    def choose(bit: Any, zeros: Any, below: Any) -> list[Any]:
        has_one = (keys & bit) != 0
        return [has_one, np.where(has_one, below + zeros, below)]

    ((low, high, below),) = _searched(keys, window, [[np.zeros_like(keys)]], choose)
    return below, high - low
