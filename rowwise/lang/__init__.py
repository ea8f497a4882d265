"""What a body sees: traced values that answer NumPy's calls by building the IR."""

# Importing them fills the overload tables.
from . import (  # noqa: F401
    assignment,
    bits,
    creation,
    editing,
    explicit,
    finding,
    functions,
    indexing,
    quantiles,
    ranks,
    reductions,
    scans,
    sorting,
    stand_ins,
    ufuncs,
)
from .values import Row, Traced

__all__ = ["Row", "Traced"]
