"""Traced values of more than one dimension. docs/arrays.md says what a body may do with them.

memory       holds the elements, as one flat row or as the pieces that it would be made of
grids        are strided views of a memory, which operations cut into pieces and assemble again
array        is what a body sees of a grid
tables       list the functions that the other modules answer

Nothing here makes a node of a new kind, so gradients and both targets need know nothing of it.
"""

from . import across, axes, elementwise, indexing, joining, products, shaping, writing  # noqa: F401
from .array import Array, lifted
from .indexing import looked_up

__all__ = ["Array", "lifted", "looked_up"]
