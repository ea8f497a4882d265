"""NumPy, with SciPy's softmax."""

import numpy as np
from scipy import special

from ..cases import Case
from . import Call
from .formulas import Array, Formulas


class NumPy(Formulas):
    xp = np

    def softmax(self, x: Array, axis: int) -> Array:
        return self.cast(special.softmax(self.widened(x), axis), x.dtype)

    def logsumexp(self, x: Array, axis: int) -> Array:
        # SciPy's makes several more passes than this does.
        top = x.max(axis, keepdims=True)
        shifted = x - top
        return np.log(np.exp(shifted, out=shifted).sum(axis)) + top.squeeze(axis)

    def sum(self, x: Array, axis: int) -> Array:
        return x.sum(axis, np.float32).astype(x.dtype) if x.dtype == np.float16 else x.sum(axis)

    def dot(self, a: Array, b: Array) -> Array:
        return np.vecdot(a, b)


def prepare(case: Case) -> Call:
    return NumPy().bind(case, case.inputs())
