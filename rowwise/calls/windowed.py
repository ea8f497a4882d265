"""The built-ins whose result at a column depends only on the window that ends there. Dask need not rechunk for them."""

from .call import Call
from .traces import Body

# By body, so that `rw.launch(rw.move_mean, ...)` counts too. Each has a parameter called `window`.
WINDOWED_BODIES: list[Body] = []


def window_of(call: Call) -> int | None:
    if not any(call.body is each for each in WINDOWED_BODIES):
        return None
    return next(int(each.value) for each in call.arguments if each.name == "window")
