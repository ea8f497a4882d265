"""The groups that `offsets=` or `by=` make of an axis."""

from typing import Any

import numpy as np

from ..cpu import engine
from ..errors import bad_call
from ..recent import cached_property
from ..target.ragged import Runs

# A *dealer* is a counting sort, which deals the columns into a pile for each label. Each of its threads takes a part of
# them and keeps its own count for every pile, so a part must be long enough to repay both the counts and the thread.
ELEMENTS_PER_PILE, SMALLEST_PART = 4, 2**15

CAPTURE_REFUSED = "groups are laid out on the host, so a CUDA graph cannot capture offsets= or by=: call it outside"


class Groups:
    """Checked, and ready for any array whose grouped axis has `size` columns."""

    def __init__(self, offsets: np.ndarray, size: int, labels: Any = None, dealer: engine.Dealer | None = None) -> None:
        self.offsets, self.size = offsets, size
        self.labels = labels  # Of the groups. None if they came from offsets.
        self.dealer = dealer  # None if the columns are in order as they are, or `runs` has their order.
        self.lengths, self.counts = engine.tally_lengths(offsets)
        self.dealt = Runs(offsets, None, self.lengths, self.counts)  # Of an array that the dealer has put in order.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def runs(self) -> Runs:
        if self.dealer is None:
            return self.dealt
        order = engine.new_array((self.size,), (8,), np.dtype(np.int64))
        dealer, self.dealer = self.dealer, None  # It reads the caller's labels, which may change from now on.
        dealer.number(order)
        return Runs(self.offsets, order, self.lengths, self.counts)

    def check_size(self, size: int, axis: int) -> None:
        if size != self.size:
            given = f"offsets= ends at {self.size}" if self.labels is None else f"by= has {self.size} labels"
            raise bad_call(ValueError, f"{given}, but axis {axis} of the array has length {size}")


def from_offsets(given: np.ndarray) -> Groups:
    if given.ndim != 1 or not len(given):
        message = "offsets= must have one axis, with an entry for each row and one more"
        raise bad_call(ValueError, f"{message}, but has shape {given.shape}")
    if given.dtype.kind not in "iu":
        raise bad_call(TypeError, f"offsets= must be integers, not {given.dtype}")
    if given[0] != 0:
        raise bad_call(ValueError, f"offsets= must start at 0, not {given[0]}")
    offsets = np.array(given, np.int64)  # A backward pass or a lazy array may use them after the caller has moved on.
    groups = Groups(offsets, int(offsets[-1]))
    if groups.lengths[:1] == [-1]:
        at = int(np.argmax(offsets[1:] < offsets[:-1]))
        raise bad_call(ValueError, f"offsets= must never fall, but goes from {given[at]} to {given[at + 1]} at {at}")
    return groups


def from_codes(codes: np.ndarray, labels: Any) -> Groups:
    """`codes` are positions in `labels`, or -1 for a missing label. A label that does not occur makes no group."""
    dealer = dealer_of(as_codes(codes), 0, len(labels))
    return from_dealer(dealer, len(codes), labels[dealer.used])


def as_codes(integers: np.ndarray) -> np.ndarray:
    """As a dealer takes them."""
    is_narrow = integers.itemsize < 4 or (integers.itemsize == 4 and integers.dtype.kind == "i")
    codes = np.ascontiguousarray(integers, np.int32 if is_narrow else np.int64)
    return codes if codes.flags.aligned else codes.copy()


def dealer_of(codes: np.ndarray, lowest: int, span: int) -> engine.Dealer:
    threads = engine.offered_threads()
    parts = min(threads, len(codes) // max(ELEMENTS_PER_PILE * span, SMALLEST_PART))
    return engine.Dealer(codes, lowest, span, threads if engine.teams_are_forced() else max(parts, 1))


def from_dealer(dealer: engine.Dealer, size: int, labels: Any) -> Groups:
    return Groups(dealer.offsets, size, labels, None if dealer.is_in_order else dealer)
