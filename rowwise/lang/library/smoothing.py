"""SciPy's filters over a sliding window, and detrending. As there, they compute in float64."""

from typing import Any

import numpy as np

from ..folding import column_numbers
from ..monoids import as_dtype
from ..operands import check_axis, dtype_name, name_of
from ..stand_ins import stands_in_for
from .arguments import double, fail_if, is_shorter, one_of, refuse, rows, size_of, static
from .convolution import MAX_UNROLLED, slid, window_at
from .resizing import cut_as, extended

# np.pad's name for each of scipy.ndimage's modes.
_MODES = {
    **dict.fromkeys(["reflect", "grid-mirror"], "symmetric"),
    **dict.fromkeys(["constant", "grid-constant"], "constant"),
    **dict.fromkeys(["wrap", "grid-wrap"], "wrap"),
    "nearest": "edge",
    "mirror": "reflect",
}


def _with_margins(row: Any, size: int, mode: Any, cval: Any, origin: Any) -> Any:
    """The row in float64, with as much beyond each end as a window of this size sees."""
    before = size // 2 + static(origin, "origin")
    fail_if(size < 1, RuntimeError, "a filter's size must be positive")
    fail_if(not 0 <= before < size, ValueError, "a filter's origin must lie within it")
    fail_if(not isinstance(mode, str) or mode not in _MODES, RuntimeError, f"{mode!r} is not a mode of scipy.ndimage")
    return extended(double(row), before, size - 1 - before, _MODES[mode], cval)


def _output(result: Any, row: Any, axis: Any, output: Any) -> Any:
    check_axis(axis)
    refuse("a filter", output=isinstance(output, np.ndarray) or hasattr(output, "_tape"))
    return as_dtype(cut_as(result, row), name_of(row) if output is None else dtype_name(output))


@stands_in_for("scipy.ndimage.correlate1d")
def correlate1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    (row,), weights = rows(input), np.asarray(static(weights, "weights"), float)
    size = len(weights)
    padded = _with_margins(row, size, mode, cval, origin)
    if size % 2 == 0 or size > MAX_UNROLLED or not np.allclose(weights, weights[::-1], 0, np.finfo(float).eps):
        return _output(slid(padded, weights), row, axis, output)
    # Half the products. It is SciPy's order too, which shows when the result is cut to an integer.
    shifted = [window_at(padded, place, size) for place in range(size)]
    pairs = ((shifted[place] + shifted[-1 - place]) * weights[place] for place in range(size // 2))
    return _output(sum(pairs, shifted[size // 2] * weights[size // 2]), row, axis, output)


@stands_in_for("scipy.ndimage.convolve1d")
def convolve1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    return correlate1d(input, weights[::-1], axis, output, mode, cval, len(weights) % 2 - 1 - origin)


@stands_in_for("scipy.ndimage.gaussian_filter1d")
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Any:
    from scipy import ndimage

    sigma = static(sigma, "sigma")
    radius = int(static(truncate, "truncate") * float(sigma) + 0.5) if radius is None else static(radius, "radius")
    impulse = np.pad([1.0], radius)
    response = ndimage.gaussian_filter1d(impulse, sigma, order=order, mode="constant", radius=radius)
    return convolve1d(input, response, axis, output, mode, cval)


@stands_in_for("scipy.ndimage.gaussian_filter")
def gaussian_filter(input: Any, sigma: Any, order: int = 0, output: Any = None, *args: Any, **options: Any) -> Any:
    refuse("gaussian_filter", axes=options.pop("axes", None) is not None)
    if (sigma := np.asarray(static(sigma, "sigma")).item()) <= 1e-15:
        return correlate1d(input, [1.0], -1, output)
    return gaussian_filter1d(input, sigma, -1, order, output, *args, **options)


@stands_in_for("scipy.ndimage.uniform_filter1d")
def uniform_filter1d(
    input: Any,
    size: int,
    axis: Any = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """A running total, as in SciPy: so a NaN spoils all that follows it."""
    (row,), size = rows(input), static(size, "size")
    padded = _with_margins(row, size, mode, cval, origin)
    totals = np.cumsum(np.hstack([np.sum(padded[:size]), padded[size:] - padded[:-size]]))
    return _output(totals / size, row, axis, output)


@stands_in_for("scipy.ndimage.uniform_filter")
def uniform_filter(input: Any, size: Any = 3, *args: Any, **options: Any) -> Any:
    refuse("uniform_filter", axes=options.pop("axes", None) is not None)
    return uniform_filter1d(input, np.asarray(static(size, "size")).item(), -1, *args, **options)


@stands_in_for("scipy.signal.savgol_filter")
def savgol_filter(
    x: Any,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: str = "interp",
    cval: Any = 0.0,
) -> Any:
    from scipy import signal

    one_of(mode, "mode", "interp", "mirror", "constant", "nearest", "wrap")
    (row,), size = rows(x), static(window_length, "window_length")
    row = row if name_of(row) == "float32" else double(row)
    design = size, static(polyorder, "polyorder"), static(deriv, "deriv"), static(delta, "delta")
    smooth = convolve1d(row, signal.savgol_coeffs(*design), axis, None, mode.replace("interp", "constant"), cval)
    if mode != "interp" or size == 1:
        return smooth
    fail_if(is_shorter(row, size), ValueError, "in the mode 'interp', the window cannot be longer than the row")
    # Near an end, the result is a fixed mixture of that end's window. Filtering each unit vector gives its weights.
    mixtures, half = signal.savgol_filter(np.eye(size), *design), size // 2

    def edge(start: int, weights: Any) -> Any:
        window = [double(row[start + place]) for place in range(size)]
        fail_if(~np.isfinite(sum(window)), ValueError, "as in SciPy, savgol_filter fits no infinity or NaN at an end")
        return as_dtype(sum(map(np.multiply, window, weights)), name_of(row))

    return np.concatenate([edge(0, mixtures[:, :half]), smooth[half:-half], edge(-size, mixtures[:, -half:])])


@stands_in_for("scipy.signal.detrend")
def detrend(data: Any, axis: Any = -1, type: str = "linear", bp: Any = 0, overwrite_data: bool = False) -> Any:
    check_axis(axis)
    refuse("detrend", bp=np.any(static(bp, "bp")), overwrite_data=overwrite_data)
    (row,) = rows(data)
    if one_of(type, "type", "linear", "l", "constant", "c") in ("constant", "c"):
        return row - np.mean(row)
    fail_if(~np.isfinite(row), ValueError, "as in SciPy, a linear trend cannot be fitted to an infinity or NaN")
    n, y = double(size_of(row)), double(row)
    time, deviations = column_numbers(y) - (n - 1) / 2, y - np.mean(y)
    slope = np.sum(time * deviations) / np.maximum(n * (n * n - 1) / 12, 0.5)
    return as_dtype(deviations - slope * time, "float32" if name_of(row) == "float32" else "float64")
