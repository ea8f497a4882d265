"""Bottleneck and numbagg. On inputs with no NaN, their NaN-skipping forms stand for the plain reductions too."""

from functools import partial
from importlib import import_module

from ..cases import Case
from . import Call

FUNCTIONS = {"sum": "nansum", "var": "nanvar", "argmax": "nanargmax", "nanmean": "nanmean", "nanstd": "nanstd"}


def _prepare(library: str, case: Case) -> Call | None:
    # Neither has float16 loops.
    if case.operation not in FUNCTIONS or case.dtype == "float16":
        return None
    options = {"ddof": 0} if case.operation in ("var", "nanstd") else {}
    function = getattr(import_module(library), FUNCTIONS[case.operation])
    return partial(function, *case.inputs(), axis=case.axis, **options)


bottleneck = partial(_prepare, "bottleneck")
numbagg = partial(_prepare, "numbagg")
