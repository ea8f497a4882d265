"""What a body sees: traced values that answer NumPy's calls by building the IR."""

# Importing them fills the overload tables.
from . import explicit, functions, indexing, quantiles, ranks, reductions, scans, sorting, stand_ins, ufuncs  # noqa: F401  # noqa: F401
from .values import Row, Traced

__all__ = ["Row", "Traced"]
