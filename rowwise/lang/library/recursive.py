"""scipy.signal's recursive filters. Each is a loop in SciPy's own form, since a scan of a high order loses digits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..monoids import as_dtype
from ..operands import check_axis, name_of
from ..promotion import Type, float_for, promote
from ..rounds import repeat
from ..selections import compacted
from ..stand_ins import stands_in_for
from .arguments import all_traced, element_at, fail_if, floating, is_shorter, one_of, refuse, rows, size_of, static
from .convolution import convolve
from .resizing import cut_as

Section = tuple[list[Any], list[Any]]  # `b` and `a`, equally long, and divided by `a[0]`.


def _step(sections: list[Section], state: tuple[Any, ...], value: Any) -> tuple[list[Any], Any]:
    """One element through the transposed direct form II. `state` has the delays of each section in turn."""
    updated: list[Any] = []
    for b, a in sections:
        first, *later = state[len(updated) :][: len(a) - 1]
        result = first + b[0] * value
        fed = [value * each for each in b[1:]]
        fed[:-1] = map(np.add, later, fed)
        updated += [each - result * feedback for each, feedback in zip(fed, a[1:], strict=True)]
        value = result
    return updated, value


def _filtered(sections: list[Section], x: Any, state: Sequence[Any]) -> tuple[Any, list[Any]]:
    packed = compacted(x)

    def advance(i: Any, y: Any, *state: Any) -> list[Any]:
        updated, value = _step(sections, state, element_at(packed, i))
        y[i] = value
        return [y, *updated]

    y, *final = repeat(size_of(x), advance, [np.zeros_like(packed), *state])
    return cut_as(y, x), final


def _in_common_dtype(*values: Any) -> list[Any]:
    """Rows, or None."""
    found = rows(*values)
    dtype = float_for(promote(*(Type(name_of(each)) for each in found if each is not None)).dtype)
    return [None if each is None else as_dtype(each, dtype) for each in found]


@stands_in_for("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    check_axis(axis)
    taps, _, row, start = _in_common_dtype(b, a, x, zi)
    zero = all_traced(row.dtype.type(0), row)[0]
    b, a = ([each + zero for each in _numbers(given)] for given in (b, a))
    if len(a) == 1:
        # With no feedback, a NaN spoils only the windows that hold it.
        full = convolve(row, taps / a[0])
        if zi is not None:
            full = np.concatenate([full[: len(start)] + start, full[len(start) :]])
        y = full[: 1 - len(b) or None]
        return y if zi is None else (y, full[::-1][: len(b) - 1][::-1])
    fail_if(a[0] == 0, ValueError, "a filter's a[0] cannot be 0")
    size = max(len(a), len(b))
    b, a = ([each / a[0] for each in given] + [zero] * (size - len(given)) for given in (b, a))
    state = [zero] * (size - 1) if zi is None else list(start)
    fail_if(len(state) != size - 1, ValueError, f"zi must have {size - 1} elements")
    y, state = _filtered([(b, a)], row, state)
    return y if zi is None else (y, np.stack(state))


def _numbers(coefficients: Any) -> list[Any]:
    if isinstance(coefficients, list | tuple):
        return [*coefficients]
    return [*np.atleast_1d(coefficients)]


def _sections(sos: Any, x: Any) -> tuple[list[Section], Any]:
    sos = np.atleast_2d(static(sos, "sos"))
    fail_if(sos.ndim != 2 or sos.shape[1] != 6 or np.any(sos[:, 3] != 1), ValueError, "sos is not n lines of b and a")
    row = floating(_in_common_dtype(x, sos[0])[0])
    return [([*line[:3]], [*line[3:]]) for line in sos.astype(row.dtype)], row


@stands_in_for("scipy.signal.sosfilt")
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    check_axis(axis)
    refuse("sosfilt", zi=zi is not None)
    sections, row = _sections(sos, x)
    return _filtered(sections, row, [0.0] * 2 * len(sections))[0]


def _there_and_back(run: Callable[[Any], Any], x: Any, padtype: Any, margin: int) -> Any:
    margin = static(margin, "padlen") if one_of(padtype, "padtype", "odd", "even", "constant", None) else 0
    fail_if(is_shorter(x, margin + 1), ValueError, f"the row must be longer than padlen, which is {margin}")
    before, after = x[1 : margin + 1][::-1], x[::-1][1 : margin + 1]
    if padtype == "odd":
        before, after = 2 * x[0] - before, 2 * x[-1] - after
    elif padtype == "constant":
        before, after = np.full_like(before, x[0]), np.full_like(after, x[-1])
    return run(run(np.concatenate([before, x, after]))[::-1])[::-1][margin : -margin or None]


@stands_in_for("scipy.signal.filtfilt")
def filtfilt(
    b: Any,
    a: Any,
    x: Any,
    axis: Any = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: str = "pad",
    irlen: Any = None,
) -> Any:
    from scipy import signal

    check_axis(axis)
    refuse("filtfilt", method=method != "pad")
    b, a = np.atleast_1d(static(b, "b"), static(a, "a"))
    at_rest, margin = signal.lfilter_zi(b, a), 3 * max(len(a), len(b)) if padlen is None else padlen
    return _there_and_back(lambda row: lfilter(b, a, row, zi=at_rest * row[0])[0], rows(x)[0], padtype, margin)


@stands_in_for("scipy.signal.sosfiltfilt")
def sosfiltfilt(sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    from scipy import signal

    check_axis(axis)
    sections, row = _sections(sos, x)
    at_rest = signal.sosfilt_zi(sos).ravel()
    first_orders = min(sum(section[part][2] == 0 for section in sections) for part in (0, 1))
    margin = 3 * (len(at_rest) + 1 - first_orders) if padlen is None else padlen

    def run(y: Any) -> Any:
        return _filtered(sections, y, [each * y[0] for each in at_rest])[0]

    return _there_and_back(run, row, padtype, margin)
