"""The cases, and each library's form of each operation, as a function of an array and an axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import checking
from ..cases import Case
from ..contenders import LIMIT, ROWWISE, Call

Forms = dict[str, Callable[[Any, int], Any]]
K, WINDOW, ALPHA = 50, 15, 0.1

SHORT, LONG, TALL = ((200_000, 21), "float32", -1), ((1000, 4001), "float32", -1), ((365, 12_000), "float32", 0)
EVERYWHERE = "median nanmedian quantile sort argsort cumsum ewm_mean move_mean move_std move_max move_median"
CASES = (
    *(Case(operation, *layout) for operation in EVERYWHERE.split() for layout in (SHORT, LONG, TALL)),
    Case("median", (21, 200_000), axis=0),
    Case("top_k", (64, 151_936)),
    Case("top_k", (20_000, 256)),
    Case("top_k", (4001, 1000), axis=0),
    Case("cumsum", (4000, 4001)),
)


def data(case: Case) -> np.ndarray:
    return Case("nanmean" if case.operation == "nanmedian" else "sum", case.shape, case.dtype).inputs()[0]


def _moving(library: Any, names: str, **options: Any) -> Forms:
    return {name: partial(getattr(library, name), window=WINDOW, min_count=WINDOW, **options) for name in names.split()}


def with_rowwise() -> Forms:
    import rowwise as rw

    return {
        **{name: getattr(rw, name) for name in ("median", "nanmedian", "sort", "argsort", "cumsum")},
        "quantile": lambda x, axis: rw.quantile(x, 0.9, axis),
        "top_k": lambda x, axis: rw.top_k(x, K, axis=axis).values,
        "ewm_mean": lambda x, axis: rw.ewm_mean(x, ALPHA, axis=axis),
        **_moving(rw, "move_mean move_max move_median"),
        **_moving(rw, "move_std", ddof=1),
    }


def with_numpy() -> Forms:
    def top_k(x: np.ndarray, axis: int) -> np.ndarray:
        return np.flip(np.sort(np.take(np.partition(x, -K, axis), range(-K, 0), axis), axis), axis)

    return {
        **{name: getattr(np, name) for name in ("median", "nanmedian", "sort", "cumsum")},
        "argsort": partial(np.argsort, stable=True),
        "quantile": lambda x, axis: np.quantile(x, 0.9, axis),
        "top_k": top_k,
    }


def with_torch() -> Forms:
    """Its median is the lower of the middle two, so the cases have rows of odd length."""
    import torch

    forms: Forms = {
        "median": lambda x, axis: x.median(axis).values,
        "nanmedian": lambda x, axis: x.nanquantile(0.5, axis),
        "quantile": lambda x, axis: x.quantile(0.9, axis),
        "sort": lambda x, axis: x.sort(axis).values,
        "argsort": lambda x, axis: x.argsort(dim=axis, stable=True),
        "top_k": lambda x, axis: x.topk(K, axis).values,
        "cumsum": torch.cumsum,
    }
    return {name: lambda x, axis, form=form: form(torch.from_numpy(x), axis) for name, form in forms.items()}


def with_jax() -> Forms:
    import jax
    import jax.numpy as jnp

    return {
        **{name: getattr(jnp, name) for name in ("median", "nanmedian", "sort", "argsort", "cumsum")},
        "quantile": lambda x, axis: jnp.quantile(x, 0.9, axis),
        "top_k": lambda x, axis: jnp.moveaxis(jax.lax.top_k(jnp.moveaxis(x, axis, -1), K)[0], -1, axis),
    }


def with_bottleneck() -> Forms:
    import bottleneck

    return {
        "median": bottleneck.median,
        "nanmedian": bottleneck.nanmedian,
        **_moving(bottleneck, "move_mean move_max move_median"),
        **_moving(bottleneck, "move_std", ddof=1),
    }


def with_numbagg() -> Forms:
    import numbagg

    return {
        "nanmedian": lambda x, axis: numbagg.nanquantile(x, 0.5, axis=axis),
        "quantile": lambda x, axis: numbagg.nanquantile(x, 0.9, axis=axis),
        "ewm_mean": lambda x, axis: numbagg.move_exp_nanmean(x, alpha=ALPHA, axis=axis),
        **_moving(numbagg, "move_mean move_std"),
    }


def with_numba() -> Forms:
    from ..contenders.numba_rows import over_rows

    return {
        "median": over_rows(lambda x: np.median(x)),
        "nanmedian": over_rows(lambda x: np.nanmedian(x)),
        "quantile": over_rows(lambda x: np.quantile(x, 0.9)),
        "sort": over_rows(lambda x: np.sort(x)),
        "argsort": over_rows(lambda x: np.argsort(x, kind="mergesort")),
        "cumsum": over_rows(lambda x: np.cumsum(x)),
    }


FORMS = {
    ROWWISE: with_rowwise,
    "numpy": with_numpy,
    "torch": with_torch,
    "jax.jit": with_jax,
    "bottleneck": with_bottleneck,
    "numbagg": with_numbagg,
    "numba": with_numba,
}


def prepare(library: str, case: Case) -> Call | None:
    form = FORMS[ROWWISE if library == LIMIT else library]().get(case.operation)
    if form is None:
        return None
    call = partial(form, data(case), axis=case.axis)
    if library == "jax.jit":
        import jax

        compiled, x = jax.jit(partial(form, axis=case.axis)), jax.device_put(call.args[0])
        return lambda: compiled(x).block_until_ready()
    if library == LIMIT:
        from ..contenders.limit import of_call

        return of_call(partial(lambda x: call(), *call.args))
    return call


def reference(case: Case) -> list[checking.Sample]:
    import pandas as pd

    def smoothed(x: np.ndarray, axis: int) -> np.ndarray:
        columns = pd.DataFrame(np.moveaxis(x, axis, 0))
        return np.moveaxis(columns.ewm(alpha=ALPHA).mean().to_numpy(), 0, axis)

    forms = with_bottleneck() | with_numpy() | {"ewm_mean": smoothed}
    return checking.sample(forms[case.operation](data(case).astype(np.float64), axis=case.axis))
