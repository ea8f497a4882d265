"""What must not slow groups down: skewed lengths, and the width of a sparse matrix."""

import tracemalloc
from dataclasses import replace

from ..tables import Verdict
from ..timing import seconds_in_turns
from . import forms
from .cases import GroupCase, N, data


def verdicts() -> list[Verdict]:
    found = []
    for operation, length in (("sum", 20), ("softmax", 20), ("softmax", 500)):
        even = GroupCase(operation, (N,), groups=N // length, skew=0)
        skewed, alike = seconds_in_turns(
            *(forms.with_rowwise(each, data(each)) for each in (replace(even, skew=3), even))
        )
        name = f"Skewed lengths over even ones: {operation}, {length} on average"
        found.append(Verdict(name, f"{skewed / alike:.2f}", "1.5 or less", skewed <= 1.5 * alike))

    # The wide one would take 800 GB as a dense array, and the narrow one 4 GB.
    cases = [GroupCase("std", (200_000, columns), kind="sparse", groups=N) for columns in (1_000_000, 5000)]
    calls = [forms.with_rowwise(each, data(each)) for each in cases]
    wide, narrow = seconds_in_turns(*calls)
    found.append(
        Verdict("Sparse, 200 times as wide: time", f"{wide / narrow:.2f}", "1.5 or less", wide <= 1.5 * narrow)
    )
    tracemalloc.start()
    calls[0]()
    per_row = tracemalloc.get_traced_memory()[1] / cases[0].shape[0]
    return [*found, Verdict("Sparse: bytes allocated for each row", f"{per_row:.0f}", "32 or less", per_row <= 32)]
