"""Holding each library's results against NumPy's in float64."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cases import Case

FOLDER = Path(__file__).parent
CACHE = FOLDER / ".cache"
SAMPLE_SIZE = 20_000
# Relative to an element's magnitude plus its output's root mean square.
ROWWISE_TOLERANCE = {"float16": 1e-3, "float32": 5e-5, "float64": 1e-12}
PEER_TOLERANCE = {"float16": 5e-2, "float32": 1e-2, "float64": 1e-6}


class Sample(NamedTuple):
    """What is kept of an output: its shape, and its values at the ends and at seeded places between."""

    shape: tuple[int, ...]
    values: np.ndarray


def leaves(result: Any) -> list[Any]:
    if isinstance(result, dict):
        return list(result.values())
    return list(result) if isinstance(result, tuple | list) else [result]


def sample(result: Any) -> list[Sample]:
    samples = []
    for output in map(np.asarray, leaves(result)):
        places = np.r_[0, np.random.default_rng(0).integers(output.size, size=SAMPLE_SIZE), output.size - 1]
        samples.append(Sample(output.shape, output.flat[places]))
    return samples


def reference(case: Case) -> list[Sample]:
    """Kept on disk for as long as the modules that decide it stay the same."""
    from .contenders.with_numpy import NumPy

    sources = ("cases.py", "checking.py", "contenders/formulas.py", "contenders/with_numpy.py")
    digest = hashlib.sha256(b"".join((FOLDER / source).read_bytes() for source in sources)).hexdigest()[:16]
    path = CACHE / digest / f"{case.name}.npz"
    if not path.exists():
        inputs = [each.astype(np.float64) if each.dtype.kind == "f" else each for each in case.inputs()]
        shapes, values = zip(*sample(NumPy().bind(case, inputs)()), strict=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path.with_suffix(".partial.npz"), *shapes, *values)
        path.with_suffix(".partial.npz").replace(path)
    with np.load(path) as saved:
        arrays = list(saved.values())
    count = len(arrays) // 2
    return [Sample(tuple(shape), values) for shape, values in zip(arrays[:count], arrays[count:], strict=True)]


def error(got: list[Sample], want: list[Sample]) -> float:
    """The largest relative error: infinite for a wrong shape, integer or NaN."""
    if [each.shape for each in got] != [each.shape for each in want]:
        return np.inf
    return max(_error(a.values, b.values) for a, b in zip(got, want, strict=True))


def _error(got: np.ndarray, want: np.ndarray) -> float:
    difference = np.abs(got.astype(np.float64) - want)
    if want.dtype.kind != "f":
        # A quantised value that is close to a tie may round either way.
        return 0.0 if difference.max() <= (want.dtype == np.int8) else np.inf
    if not np.array_equal(np.isnan(got), np.isnan(want)):
        return np.inf
    return float(np.nanmax(difference / (np.abs(want) + np.sqrt(np.nanmean(want**2)))))
