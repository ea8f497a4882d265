"""Each library's best way to run each case. A peer's frame or series is built beforehand, and that is not timed."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from .. import checking
from ..cases import Case
from ..contenders import ROWWISE
from .cases import Data, GroupCase, data

Call = Callable[[], Any]
EPS = 1e-3  # A group of one has no spread.


def z_score(x: Any) -> Any:
    return (x - x.mean()) / (x.std() + EPS)


def log_counts(x: Any) -> Any:
    return np.log1p(x / x.sum() * 1e4)


def with_rowwise(case: GroupCase, given: Data) -> Call:
    import rowwise as rw

    body = {"z_score": z_score, "log_counts": log_counts}.get(case.operation)
    kernel = rw.kernel(body) if body else getattr(rw, case.operation)
    if case.kind == "sparse":
        return lambda: kernel(given.x, axis=1).data if body else kernel(given.x, axis=1)
    return partial(kernel, given.x, axis=0, **{case.kind: given.labels if case.kind == "by" else given.offsets})


def from_reductions(operation: str, x: Any, reduced: Callable[[str, Any], Any], spread: Callable[[Any], Any]) -> Any:
    """With a fixed menu of reductions, a transform spreads their results over the elements again."""
    if operation == "z_score":
        return (x - spread(reduced("mean", x))) / spread(reduced("std", x) + EPS)
    if operation == "softmax":
        e = np.exp(x - spread(reduced("max", x)))
        return e / spread(reduced("sum", e))
    return reduced(operation, x)


def with_numpy(case: GroupCase, given: Data) -> Call | None:
    if case.kind != "offsets" or case.operation == "median":
        return None

    def run() -> Any:
        sizes, starts = np.diff(given.offsets), given.offsets[:-1]

        def spread(values: Any) -> Any:
            return np.repeat(values, sizes, 0)

        def reduced(name: str, x: Any) -> Any:
            if name == "std":
                return np.sqrt(reduced("mean", np.square(x - spread(reduced("mean", x)))))
            total = (np.maximum if name == "max" else np.add).reduceat(x, starts)
            return total / sizes if name == "mean" else total

        return from_reductions(case.operation, given.x, reduced, spread)

    return run


def with_flox(engine: str, case: GroupCase, given: Data) -> Call | None:
    import flox
    import pandas as pd

    def reduced(name: str, x: Any) -> Any:
        groups = pd.RangeIndex(case.groups)
        return flox.groupby_reduce(x.T, given.labels, func=name, engine=engine, expected_groups=groups)[0].T

    is_able = case.kind != "sparse" and (engine == "flox" or case.operation != "median")
    return (
        partial(from_reductions, case.operation, given.x, reduced, lambda each: each[given.labels]) if is_able else None
    )


def with_numbagg(case: GroupCase, given: Data) -> Call | None:
    import numbagg

    def reduced(name: str, x: Any) -> Any:
        options = {"ddof": 0} if name == "std" else {}
        return getattr(numbagg, f"group_nan{name}")(x.T, given.labels, axis=-1, num_labels=case.groups, **options).T

    is_able = case.kind != "sparse" and case.operation != "median"
    return (
        partial(from_reductions, case.operation, given.x, reduced, lambda each: each[given.labels]) if is_able else None
    )


def with_pandas(case: GroupCase, given: Data) -> Call | None:
    import pandas as pd

    def run() -> Any:
        grouped = table(given.x).groupby(given.labels)

        def reduced(name: str, x: Any) -> Any:
            own = grouped if x is given.x else table(x).groupby(given.labels)
            return (own.std(ddof=0) if name == "std" else own.agg(name)).to_numpy()

        return from_reductions(case.operation, given.x, reduced, lambda each: each[given.labels])

    table = partial(pd.Series if len(case.shape) == 1 else pd.DataFrame, copy=False)
    return None if case.kind == "sparse" else run


def with_polars(case: GroupCase, given: Data) -> Call | None:
    import polars as pl

    if case.kind == "sparse" or len(case.shape) > 1:
        return None
    frame, x = pl.DataFrame({"x": given.x, "key": given.labels}), pl.col("x")
    frame = frame.set_sorted("key") if case.kind == "offsets" else frame
    if case.operation == "z_score":
        return lambda: frame.select((x - x.mean().over("key")) / (x.std(0).over("key") + EPS))["x"].to_numpy()
    if case.operation == "softmax":
        shifted = frame.lazy().with_columns((x - x.max().over("key")).exp())
        return lambda: shifted.select(x / x.sum().over("key")).collect()["x"].to_numpy()
    reduced = x.std(0) if case.operation == "std" else getattr(x, case.operation)()
    return lambda: frame.group_by("key").agg(reduced).sort("key")["x"].to_numpy()


def with_scipy(case: GroupCase, given: Data) -> Call | None:
    matrix = given.x
    if case.kind != "sparse":
        return None

    def normalised() -> Any:
        result = matrix.copy()
        result.data *= np.repeat(1e4 / matrix.sum(1), np.diff(matrix.indptr))
        return np.log1p(result.data, out=result.data)

    def std() -> Any:
        squares = type(matrix)((np.square(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        return np.sqrt(squares.sum(1) / matrix.shape[1] - np.square(matrix.sum(1) / matrix.shape[1]))

    return {"sum": lambda: matrix.sum(1), "std": std, "log_counts": normalised}[case.operation]


def with_numba(case: GroupCase, given: Data) -> Call:
    from . import by_hand

    return by_hand.call_for(case, given, EPS)


FORMS: dict[str, Callable[[GroupCase, Data], Call | None]] = {
    ROWWISE: with_rowwise,
    "numpy": with_numpy,
    "flox": partial(with_flox, "flox"),
    "flox on numpy-groupies": partial(with_flox, "numpy"),
    "numbagg": with_numbagg,
    "pandas": with_pandas,
    "polars": with_polars,
    "scipy": with_scipy,
    "numba": with_numba,
}


def prepare(library: str, case: Case) -> Call | None:
    return FORMS[library](cast(GroupCase, case), data(cast(GroupCase, case)))


def reference(case: Case) -> list[checking.Sample]:
    assert isinstance(case, GroupCase)
    given = data(case)
    call = (with_scipy if case.kind == "sparse" else with_pandas)(case, given._replace(x=given.x.astype(np.float64)))
    assert call
    return checking.sample(call())
