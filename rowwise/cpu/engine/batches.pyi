from collections.abc import Sequence

from .plans import Plan

class BatchPlan:
    def __init__(
        self,
        lengths: range,
        plan: Plan,
        longer: Plan,
        most_rows: int,
        packed: Sequence[tuple[int, int, int]],
        packed_bytes: int,
    ) -> None: ...
