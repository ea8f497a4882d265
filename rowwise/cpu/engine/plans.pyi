from collections.abc import Sequence

import numpy as np

from ...target.request import Request
from ..planning.tables import Tables

LARGEST_GROUP: int
LINE: int
MOST_FETCHES: int
KINDS: dict[str, int]
STORAGES: dict[str, int]

class Meter:
    seconds_left: float

class Plan:
    def __init__(
        self, source: Tables, request: Request, seconds: float, offered: int, meter: Meter | None, steps: object
    ) -> None: ...
    def run(self, inputs: Sequence[np.ndarray], outs: Sequence[np.ndarray | None]) -> list[np.ndarray]: ...
