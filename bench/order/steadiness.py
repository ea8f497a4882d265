"""What must not slow these operations down or make them large: a wide window, a patterned input, a long row."""

from functools import partial
from pathlib import Path

import numpy as np

from ..tables import Verdict
from ..timing import seconds_in_turns
from . import forms


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def verdicts() -> list[Verdict]:
    import rowwise as rw

    found, x = [], np.random.default_rng(0).standard_normal((200, 20_000), np.float32)
    for name in ("move_sum", "move_std", "move_max"):
        wide, narrow = seconds_in_turns(*(partial(getattr(rw, name), x, window) for window in (1000, 10)))
        ratio = wide / narrow
        found.append(Verdict(f"{name}, a window of 1,000 over one of 10", f"{ratio:.2f}", "1.5 or less", ratio <= 1.5))

    ramp = np.arange(x.shape[1], dtype=np.float32) + np.zeros_like(x)
    patterns = [ramp, -ramp, 0 * ramp, ramp % 17, np.minimum(ramp, ramp[:, ::-1])]
    for name in ("median", "sort", "argsort", "top_k"):
        form = forms.with_rowwise()[name]
        random, *others = seconds_in_turns(*(partial(form, each, axis=-1) for each in (x, *patterns)))
        ratio = max(others) / random
        found.append(Verdict(f"{name}, the worst pattern over random", f"{ratio:.2f}", "3 or less", ratio <= 3))

    x, extra = np.ones(10**8, np.float32), 0
    for shape, axis in [((100, -1), -1), ((-1, 100), 0), ((1000, -1), 0)]:
        for name in ("median", "sort", "cumsum", "move_std"):
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            before = _peak_bytes()
            size = forms.with_rowwise()[name](x.reshape(shape), axis=axis).nbytes
            extra = max(extra, _peak_bytes() - before - size)
    return [*found, Verdict("Extra memory on 400 MB, the most", f"{extra / 1e6:.0f} MB", "under 64 MB", extra < 64e6)]
