"""NumPy's, SciPy's and pandas' larger functions, each as a short body. docs/functions.md lists them.

Importing this registers them as stand-ins. That waits until a body calls a function that nothing else answers.
"""

import sys
from collections.abc import Callable
from typing import Any

from ..stand_ins import registered_for
from . import (  # noqa: F401
    binning,
    convolution,
    correlation,
    descriptive,
    distances,
    distributions,
    linear_algebra,
    numerical,
    peaks,
    polynomials,
    recursive,
    resizing,
    robust,
    significance,
    smoothing,
    special,
)


def stand_in_of(function: Any) -> Callable[..., Any] | None:
    if "pandas" in sys.modules:
        from . import frames  # noqa: F401
    return registered_for(function) or distributions.stand_in_of(function)
