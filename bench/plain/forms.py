"""The cases, and how each library runs a body."""

from functools import partial

import numpy as np

from .. import checking
from ..cases import Case
from ..contenders import ROWWISE, Call
from .bodies import BODIES

LAYOUTS = (((10_000, 365), "float64", -1), ((365, 10_000), "float64", 0))
CASES = tuple(Case(name, *layout) for name in BODIES for layout in LAYOUTS)


def data(case: Case) -> np.ndarray:
    """One value in twenty is NaN."""
    return Case("nanmean", case.shape, case.dtype).inputs()[0]


def prepare(library: str, case: Case) -> Call:
    body, x = BODIES[case.operation], data(case)
    if library == "numba":
        from ..contenders.numba_rows import over_rows

        return partial(over_rows(body), x, case.axis)
    import rowwise as rw

    kernel = rw.kernel(body)
    if library == ROWWISE:
        kernel.compile(x, axis=case.axis)
    return partial(kernel, x, axis=case.axis)


def looped(case: Case) -> Call:
    return partial(np.apply_along_axis, BODIES[case.operation], case.axis, data(case))


def reference(case: Case) -> list[checking.Sample]:
    return checking.sample(looped(case)())
