"""What a body sees: traced values that answer NumPy's calls by building the IR."""

from . import explicit, functions, indexing, reductions, sorting, ufuncs  # noqa: F401 (importing them fills the overload tables)
from .values import Row, Traced

__all__ = ["Row", "Traced"]
