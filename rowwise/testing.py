"""Checks for code that is written against rowwise."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from .ir.dtypes import COMPUTE_DTYPE_OF, storage_name
from .lang.folding import ReduceOp
from .lang.operands import like_tuple

__all__ = ["check_monoid"]


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


def check_monoid(op: ReduceOp, dtype: Any = np.float64, *, trials: int = 100, seed: int = 0) -> None:
    """Tries a monoid's laws on random data, ties included, and raises `AssertionError` for the first that fails.

    The laws are that `identity` is neutral, even beside itself, that `join` is commutative and associative, and that
    `accumulate` agrees with `join` and `lift`. The methods run on NumPy scalars, and states must agree up to rounding.
    """
    dtype, random = np.dtype(COMPUTE_DTYPE_OF[storage_name(np.dtype(dtype))]), np.random.default_rng(seed)
    tolerance = float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps) ** 0.5
    with np.errstate(all="ignore"):
        for trial in range(trials):
            values = random.normal(size=9) * 3
            if dtype.kind != "f" or trial % 2:
                values = np.rint(values / 2)
            for law, left, right in _laws(op, (np.abs(values) if dtype.kind == "u" else values).astype(dtype), random):
                one, other = np.array(left, np.float64), np.array(right, np.float64)
                if one.shape != other.shape or not np.allclose(one, other, tolerance, tolerance, equal_nan=True):
                    raise AssertionError(f"{type(op).__name__}: {law}: {one.tolist()} against {other.tolist()}")


def _laws(op: ReduceOp, values: np.ndarray, random: "np.random.Generator") -> Iterator[tuple[str, Any, Any]]:
    """Each law's name for its failure, and two states that it makes equal."""
    model = op.identity(values.dtype)

    def state(fields: Any) -> Any:
        return like_tuple(model, (np.asarray(field)[()] for field in fields))

    def join(a: Any, b: Any) -> Any:
        return state(op.join(a, b))

    def accumulate(before: Any, column: np.int64) -> Any:
        return state(op.accumulate(before, values[column], column))

    identity = state(model)
    yield "identity is not neutral beside itself", join(identity, identity), identity
    # Three participants take columns in turn, as lanes do, so their ranges interleave.
    shares = [np.sort(share[: random.integers(1, 4)]) for share in random.permutation(len(values)).reshape(3, -1)]
    a, b, c = (reduce(accumulate, share, identity) for share in shares)
    lifts = type(op).lift is not ReduceOp.lift
    singles = [state(op.lift(values[column], column)) for column in shares[0]] if lifts else []
    for each in (*singles, a):
        yield "identity is not neutral on the left", join(identity, each), each
        yield "identity is not neutral on the right", join(each, identity), each
    yield "join is not commutative", join(a, b), join(b, a)
    yield "join is not associative", join(join(a, b), c), join(a, join(b, c))
    if lifts:
        yield "accumulate disagrees with join and lift", a, reduce(join, singles)
    together = reduce(accumulate, np.sort(np.concatenate(shares[:2])), identity)
    yield "accumulate disagrees with join", together, join(a, b)
